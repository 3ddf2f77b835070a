"""The trainable function from reduced features to real outputs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .._kernels.arrays import Array
from .._util.memory import require_memory


@runtime_checkable
class Map(Protocol):
    """A differentiable function that `HDMLHasher(map=...)` can train.

    A map holds no weights: the hasher keeps them, updates them and passes them in. Its input is
    a dense float32 batch, centred and with a mean variance of 1. It needs no output bias and no
    particular output scale, since the hasher standardises each output.

    Examples
    --------
    >>> class Sines:
    ...     def initialize(self, n_inputs, n_outputs, rng):
    ...         return [rng.normal(0, n_inputs**-0.5, (n_inputs, n_outputs))]
    ...
    ...     def forward(self, weights, x):
    ...         angles = x @ weights[0]
    ...         return np.sin(angles), (x, angles)
    ...
    ...     def backward(self, weights, memo, gradient):
    ...         x, angles = memo
    ...         return [x.T @ (gradient * np.cos(angles))]
    >>> isinstance(Sines(), Map)
    True
    """

    def initialize(
        self, n_inputs: int, n_outputs: int, rng: np.random.Generator, /
    ) -> Sequence[Array]:
        """The starting weights.

        Parameters
        ----------
        n_inputs, n_outputs : int
        rng : numpy.random.Generator

        Returns
        -------
        sequence of arrays
        """
        ...

    def forward(self, weights: Sequence[Array], x: Array, /) -> tuple[Array, Any]:
        """The outputs, and whatever `backward` will need.

        Parameters
        ----------
        weights : sequence of arrays
        x : float32 array of shape (n, n_inputs)

        Returns
        -------
        outputs : array of shape (n, n_outputs)
        memo : object
        """
        ...

    def backward(self, weights: Sequence[Array], memo: Any, gradient: Array, /) -> Sequence[Array]:
        """The gradient of each weight, given that of the outputs.

        Parameters
        ----------
        weights : sequence of arrays
        memo : object
            From `forward`.
        gradient : array of shape (n, n_outputs)

        Returns
        -------
        sequence of arrays, of the shapes of `weights`
        """
        ...


class Perceptron:
    """Rectified hidden layers, then a linear one. With none hidden it is the linear map.

    The weights are a matrix and a bias for each hidden layer, and then the last matrix.
    """

    def __init__(self, hidden_layer_sizes: Sequence[int] = ()) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes

    def initialize(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> list[Array]:
        shapes = list(pairwise([n_inputs, *self.hidden_layer_sizes, n_outputs]))
        require_memory(32 * sum(a * b for a, b in shapes), "Training a net of this size")
        weights = []
        for a, b in shapes:
            weights += [rng.normal(0, a**-0.5, (a, b)), np.zeros(b)]
        return weights[:-1]

    def forward(self, weights: Sequence[Array], x: Array) -> tuple[Array, list[Array]]:
        inputs = [x]
        for matrix, bias in zip(weights[:-1:2], weights[1::2], strict=True):
            hidden = inputs[-1] @ matrix
            hidden += bias
            inputs.append(np.maximum(hidden, 0, out=hidden))
        return inputs[-1] @ weights[-1], inputs

    def backward(
        self, weights: Sequence[Array], inputs: list[Array], gradient: Array
    ) -> list[Array]:
        gradients = [inputs[-1].T @ gradient]
        for layer in range(len(inputs) - 1, 0, -1):
            gradient = gradient @ weights[2 * layer].T
            gradient *= inputs[layer] > 0
            gradients += [gradient.sum(axis=0), inputs[layer - 1].T @ gradient]
        return gradients[::-1]


class Standardised:
    """A map whose outputs are standardised over the batch, shifted and scaled.

    That balances the bits, and it stops training from shrinking the bound by mere scaling. The
    last weight is the shift, in standard deviations. A `scale` of None only adds the shift.
    """

    def __init__(self, inner: Map, scale: float | None) -> None:
        self.inner, self.scale = inner, scale

    def forward(self, weights: Sequence[Array], x: Array) -> tuple[Array, Any]:
        outputs, memo = self.inner.forward(weights[:-1], x)
        if np.shape(outputs) != (len(x), len(weights[-1])):
            raise ValueError(
                f"The map's forward gave outputs of shape {np.shape(outputs)}, "
                f"not {(len(x), len(weights[-1]))}."
            )
        outputs = np.asarray(outputs, x.dtype, order="C")
        if self.scale is None:
            return outputs + weights[-1], (memo, None, None)
        unit = outputs - outputs.mean(axis=0)
        deviation = np.sqrt(_column_means(unit, unit) + 1e-12)
        unit /= deviation
        return (unit + weights[-1]) * self.scale, (memo, unit, deviation)

    def backward(self, weights: Sequence[Array], memo: Any, gradient: Array) -> list[Array]:
        memo, unit, deviation = memo
        shift = gradient.sum(axis=0)
        if self.scale is not None:
            gradient = gradient - shift / len(unit) - unit * _column_means(gradient, unit)
            gradient *= self.scale / deviation
            shift *= self.scale
        gradients = [*self.inner.backward(weights[:-1], memo, gradient), shift]
        if [np.shape(g) for g in gradients] != [w.shape for w in weights]:
            raise ValueError("The map's backward must give one gradient in each weight's shape.")
        return gradients

    def freeze(self, weights: Sequence[Array], outputs: Array) -> tuple[Array, Array]:
        """The gain and offset that standardise these outputs of the inner map, for good."""
        if self.scale is None:
            return np.ones_like(weights[-1]), weights[-1]
        gain = self.scale / np.sqrt(outputs.var(axis=0, dtype=np.float64) + 1e-12)
        offset = weights[-1] * self.scale - gain * outputs.mean(axis=0, dtype=np.float64)
        return gain.astype(np.float32), offset.astype(np.float32)


def _column_means(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b) / len(a)

"""Hamming distance metric learning, as an estimator."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._kernels.arrays import Array, Floats, Matrix, Places
from .._util.blas import one_blas_thread
from .._util.estimators import (
    check_features,
    generator_from,
    is_mapped,
    sample_rows,
    unchanged_on_error,
)
from .._util.labels import as_indicator, encode_classes, is_label_matrix
from .._util.threads import chunks, resolve_threads
from .._util.validation import Auto, check_choice, check_int, check_real, is_auto
from ..io.format import Field
from ..search.codes import check_n_bits
from ..vectors import CodeMap, Layer
from ._base import Hasher
from ._baselines import ITQ_ROWS, itq_rotation
from ._maps import Map, Perceptron, Standardised
from ._reduction import Reduction, fit_reduction
from ._settings import Supervision, resolve_settings
from ._sources import BatchSource, ClassSource, LabelSetSource, NeighborSource, TripletSource
from ._subspace import WIDE
from ._training import Trainer, diverged

_CACHE_BYTES = 2**30  # the most reduced rows that are kept in memory
_POOL_BYTES = 2**26  # the same, for the sample among which neighbours are found
_FINAL_ROWS = 8192  # the sample that fixes each output's mean and scale


class HDMLHasher(Hasher, name="HDMLHasher"):
    """Learn codes whose Hamming distances put similar rows before dissimilar ones.

    This is Hamming distance metric learning (Norouzi, Fleet and Salakhutdinov, 2012). What is
    similar comes from labels, from triplets, or from the neighbours in X itself; see `fit`.

    Parameters
    ----------
    n_bits : int
    hidden_layer_sizes : sequence of int
        The rectified hidden layers of f. With none, f is linear.
    map : Map, optional
        An f of your own, in place of those.
    metric : {"euclidean", "cosine"}
        The neighbours to keep where there are no labels. "cosine" divides every row by its
        length, with or without labels.
    n_components : int, "auto" or None
        f sees at most this many components of X. "auto" is from 256 to 1,024, more for long
        codes and very wide X. None passes the centred and scaled features themselves.
    objective : {"auto", "smooth", "bound", "softmax"}
        "bound" is the paper's upper bound on the triplet loss, and "smooth" is that loss on tanh
        codes. "softmax" weighs all of a batch's triplets at once, and has no margin. "auto" is
        "smooth" with labels or triplets, and "softmax" without.
    margin : float or "auto"
        By how many bits a dissimilar row should be farther than a similar one.
    output_scale : float or None
        The standard deviation that each output is held at. None leaves the outputs free.
    noise : float or "auto"
        Gaussian noise on the inputs of f, as a share of their scale. "auto" is larger where
        there are few rows for each input.
    n_steps : int or "auto"
        "auto" grows slowly with the rows: about 4,000 for 60,000, and more for a net.
    batch_size : int
    optimizer : {"adam", "sgd"}
    learning_rate : float or "auto"
        The peak rate, which then falls linearly to zero.
    momentum : float
    weight_decay : float
    early_stopping : bool
        Hold out a share of the rows (or triplets), wind training down once their score stops
        rising, and keep the best weights.
    validation_fraction : float
    n_iter_no_change : int
        How many scores in a row may fail to rise. A full run has 25.
    warm_start : bool
        Make a second `fit` go on from the weights and the reduction of the first.
    n_threads : int, optional
        For `fit`. The default is every CPU that the process may use.
    random_state : int, RandomState or None
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    history_ : dict of arrays
        "step", and at each of those steps the mean triplet "loss" and its "bound" on the batch.
    validation_scores_ : array
        With early stopping, the held-out mean average precision (or share of triplets right).
    n_steps_ : int
        The steps that the last `fit` took.
    n_bits_, n_features_in_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> hasher = HDMLHasher(32, n_steps=200, random_state=0).fit(X, y)
    >>> hasher.encode(X).shape
    (1797, 1)
    """

    _training_reduction_: Annotated[Reduction, Field("training_reduction", Reduction, apart=True)]
    _weights_: Annotated[list[Array], Field("weights", [np.ndarray])]
    # Where f is not linear: the user's map, if any, and the gain and offset of its outputs.
    _head_: Annotated[tuple[Any, ...] | None, Field("head", tuple | None)]
    _softness_: Annotated[float, Field("softness")]
    n_steps_: Annotated[int, Field("n_steps")]
    history_: Annotated[dict[str, Array], Field("history", dict)]
    validation_scores_: Annotated[Array, Field("validation_scores", np.ndarray)]

    def __init__(
        self,
        n_bits: int = 64,
        *,
        hidden_layer_sizes: Sequence[int] = (),
        map: Map | None = None,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        n_components: int | Auto | None = "auto",
        objective: Literal["auto", "smooth", "bound", "softmax"] = "auto",
        margin: float | Auto = "auto",
        output_scale: float | None = 3.0,
        noise: float | Auto = "auto",
        n_steps: int | Auto = "auto",
        batch_size: int = 512,
        optimizer: Literal["adam", "sgd"] = "adam",
        learning_rate: float | Auto = "auto",
        momentum: float = 0.9,
        weight_decay: float = 0.03,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ):
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, *, triplets: ArrayLike | None = None) -> Self:
        """Learn the codes. With neither `y` nor `triplets`, they keep the neighbours in X.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            A memory-mapped array is read in batches.
        y : class labels of shape (n,), or a 0/1 matrix of shape (n, n_labels), optional
        triplets : int array of shape (m, 3), optional
            Rows of X, as (anchor, similar, dissimilar).

        Returns
        -------
        self
        """
        n_threads = resolve_threads(self.n_threads)
        with (
            one_blas_thread(),
            unchanged_on_error(self),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            self._fit(X, y, triplets, n_threads)
        return self

    def query_weights(self, X: Any) -> Floats:
        """The queries for `search_asymmetric`: tanh of the outputs, softened.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float32 array of shape (n, n_bits)
        """
        return np.tanh(self.project(X) * self._softness_)

    def _fit(self, X: Any, y: Any, triplets: ArrayLike | None, n_threads: int) -> None:
        warm = self.warm_start and hasattr(self, "_weights_")
        n_bits, inner = check_n_bits(self.n_bits), self._choose_map()
        linear = isinstance(inner, Perceptron) and not inner.hidden_layer_sizes
        unit_rows = check_choice(self.metric, "metric", ("euclidean", "cosine")) == "cosine"
        share = check_real(self.validation_fraction, "validation_fraction", 0, 0.5, above=True)
        X = check_features(self, X, reset=not warm, min_rows=2)
        n_rows, rng = X.shape[0], generator_from(self.random_state)
        supervision, source = _given_source(n_rows, y, triplets, linear)
        settings_for = partial(
            resolve_settings, self.get_params(False), supervision, n_bits, linear
        )
        settings_for(X.shape)  # a bad parameter is reported before any long work
        if self.early_stopping and source is not None:
            source.hold_out(share, rng)

        if warm:
            reduction = self._training_reduction_
        else:
            n_components = self._choose_components(X.shape[1], n_bits)
            similar = None if source is None else source.similar_sets
            reduction = fit_reduction(X, n_components, rng, unit=unit_rows, similar=similar)
        settings = settings_for((n_rows, reduction.n_outputs))
        weights = _random_weights(inner, reduction.n_outputs, n_bits, rng)
        if warm:
            weights = self._warm_weights(weights, unit_rows)
        features: Callable[[Places], Floats]
        if source is None:
            n_pool = np.clip(_POOL_BYTES // (4 * reduction.n_outputs), 2**12, 2**16)
            pool = reduction.of_rows(X, sample_rows(n_rows, int(n_pool), rng))
            source, features = NeighborSource(pool, rng, n_threads, self.verbose), pool.__getitem__
            n_rows = len(pool)
            if self.early_stopping:
                source.hold_out(share, rng)
            if linear and not warm and self.n_components is not None:
                weights[0] = _itq_weights(pool, n_bits, rng)
        else:
            features = _feature_reader(X, reduction)

        network = Standardised(inner, settings.output_scale)
        trainer = Trainer(network, weights, features, source, settings, rng)
        before = trainer.score()
        trainer.run(self.verbose)
        sample = sample_rows(n_rows, _FINAL_ROWS, rng)
        outputs = np.vstack(
            [inner.forward(weights[:-1], features(sample[s]))[0] for s in chunks(len(sample), 1024)]
        )
        gain, offset = network.freeze(weights, outputs)
        _check_outcome(outputs * gain + offset, trainer, before)

        self.n_bits_, self.n_steps_ = n_bits, trainer.n_steps
        self._training_reduction_, self._weights_ = reduction, weights
        if linear:  # one matrix product then encodes a row
            self._reduction_, self._head_ = reduction.then(weights[0] * gain, offset), None
        else:
            self._reduction_, self._head_ = reduction, (self.map, gain, offset)
        # Neighbours are ranked best by the outputs nearly as they are, classes by soft signs.
        self._softness_ = 0.05 if supervision == "neighbors" else 0.5
        history = np.array(trainer.history).reshape(-1, 3).T
        self.history_ = {"step": history[0].astype(int), "loss": history[1], "bound": history[2]}
        self.validation_scores_ = np.array(trainer.validation_scores)

    def _outputs(self, reduced: Floats) -> Array:
        if self._head_ is None:
            return reduced
        own_map, gain, offset = self._head_
        inner = Perceptron() if own_map is None else own_map
        return np.asarray(
            inner.forward(self._weights_[:-1], reduced)[0] * gain + offset, np.float32
        )

    def _code_map(self) -> CodeMap:
        first, later = super()._code_map(), []
        if self._head_ is not None:
            own_map, gain, offset = self._head_
            if own_map is not None:
                raise TypeError(
                    "A VectorIndex cannot hold a hasher with a map of your own, as that is code. "
                    "Add hasher.encode(vectors) to a FlatIndex instead."
                )
            *hidden, last, _ = (w.copy() for w in self._weights_)  # a warm start changes them
            later = [Layer(w, b, True) for w, b in zip(hidden[::2], hidden[1::2], strict=True)]
            later.append(Layer(last * gain, offset.copy()))
        return replace(first, layers=first.layers + later, softness=float(self._softness_))

    def _choose_map(self) -> Map:
        given = self.hidden_layer_sizes
        given = given if np.iterable(given) else [given]
        sizes = [check_int(n, "hidden_layer_sizes", 1) for n in given]
        if self.map is None:
            return Perceptron(sizes)
        if not isinstance(self.map, Map):
            raise TypeError("map must have the methods initialize, forward and backward.")
        if sizes:
            raise ValueError("Give either map or hidden_layer_sizes, not both.")
        return self.map

    def _choose_components(self, n_features: int, n_bits: int) -> int | None:
        if is_auto(self.n_components):
            return min(1024, max(512 if n_features > WIDE else 256, 2 * n_bits))
        if self.n_components is None:
            return None
        return check_int(self.n_components, "n_components", 1)

    def _warm_weights(self, fresh: list[Array], unit_rows: bool) -> list[Array]:
        same_shapes = [w.shape for w in fresh] == [w.shape for w in self._weights_]
        if not same_shapes or unit_rows != self._reduction_.unit_rows:
            raise ValueError("warm_start needs the n_bits, the map and the metric of the last fit.")
        return [np.array(w) for w in self._weights_]


def _given_source(
    n_rows: int, y: Any, triplets: ArrayLike | None, linear: bool
) -> tuple[Supervision, BatchSource | None]:
    if y is not None and triplets is not None:
        raise ValueError("Give either y or triplets, not both.")
    if triplets is not None:
        return "triplets", TripletSource(triplets, n_rows)
    if y is None:
        return "neighbors", None
    # A linear map cannot fold a whole class onto one code, so it is asked only for near rows.
    n_candidates = 64 if linear else 4
    if is_label_matrix(y):
        return "labels", LabelSetSource(as_indicator(y, n_rows), n_candidates)
    return "labels", ClassSource(encode_classes(y, n_rows)[1], n_candidates)


def _feature_reader(X: Matrix, reduction: Reduction) -> Callable[[Places], Floats]:
    """A function from rows to a fresh array of their reduced features."""
    if is_mapped(X) or 4 * X.shape[0] * reduction.n_outputs > _CACHE_BYTES:
        return lambda rows: reduction(X[rows])
    return reduction.of_rows(X, np.arange(X.shape[0])).__getitem__


def _random_weights(
    inner: Map, n_inputs: int, n_bits: int, rng: np.random.Generator
) -> list[Array]:
    # Planes through the mean see only angles, so bits beyond the dimensions start off it.
    shift = rng.normal(0, 0.7 * max(0, 1 - 4 * n_inputs / n_bits), n_bits)
    return [np.array(w, np.float32) for w in [*inner.initialize(n_inputs, n_bits, rng), shift]]


def _itq_weights(components: Floats, n_bits: int, rng: np.random.Generator) -> Array:
    leading = components[sample_rows(len(components), ITQ_ROWS // 2, rng), :n_bits]
    rotation = itq_rotation(leading, n_bits, 30, rng)
    rotation /= (leading @ rotation).std(axis=0) + 1e-6
    return np.pad(rotation, ((0, components.shape[1] - len(rotation)), (0, 0)))


def _check_outcome(outputs: Array, trainer: Trainer, before: float | None) -> None:
    if not np.isfinite(outputs).all():
        raise diverged(trainer.n_steps)
    bits = outputs > 0
    n_constant = int((bits == bits[0]).all(axis=0).sum())
    cure = "Lower learning_rate or weight_decay, and check that X can predict what is similar."
    if n_constant == bits.shape[1]:
        raise ValueError(f"Training collapsed: every row has the same code. {cure}")
    after = trainer.score()
    if not trainer.history:
        problem = "Training found no triplet in its batches. It needs more rows that are similar."
    elif 2 * n_constant > bits.shape[1]:
        problem = f"Training collapsed in part: {n_constant} of the bits are constant. {cure}"
    elif before is not None and after is not None and after < 0.9 * before:
        problem = f"Training made the ranking worse, from {before:.2f} to {after:.2f}. {cure}"
    else:
        return
    warnings.warn(problem, ConvergenceWarning, stacklevel=4)

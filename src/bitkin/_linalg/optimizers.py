"""Rules that update weights in place from their gradients."""

from collections.abc import Sequence

import numpy as np

from .._kernels.arrays import Array

Arrays = Sequence[Array]


class Momentum:
    """Gradient descent. With no momentum it is the paper's update, w -= rate * (g + decay * w)."""

    def __init__(self, weights: Arrays, momentum: float, decay: float) -> None:
        self.weights, self.momentum, self.decay = weights, momentum, decay
        self.velocities = [np.zeros_like(w) for w in weights]

    def step(self, gradients: Arrays, rate: float) -> None:
        for w, velocity, gradient in zip(self.weights, self.velocities, gradients, strict=True):
            velocity *= self.momentum
            velocity += gradient + self.decay * w
            w -= rate * velocity


class Adam(Momentum):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

    floor = 1e-16  # added to each squared gradient

    def __init__(self, weights: Arrays, momentum: float, decay: float) -> None:
        super().__init__(weights, momentum, decay)
        self.squares = [np.zeros_like(w) for w in weights]
        self.n_steps = 0

    def step(self, gradients: Arrays, rate: float) -> None:
        self.n_steps += 1
        # The two averages are kept as decayed sums, and rescaled here.
        unbias = (1 - self.momentum) / (1 - self.momentum**self.n_steps)
        unbias *= ((1 - 0.99**self.n_steps) / 0.01) ** 0.5
        states = zip(self.weights, self.velocities, self.squares, gradients, strict=True)
        for w, velocity, square, gradient in states:
            # The small terms keep the sums of an idle weight clear of slow subnormal numbers.
            velocity *= self.momentum
            velocity += gradient
            velocity += 1e-30
            update = np.square(gradient)
            update += self.floor
            square *= 0.99
            square += update
            np.divide(velocity, np.sqrt(square, out=update), out=update)
            update *= rate * unbias
            w *= 1 - rate * self.decay
            w -= update


OPTIMIZERS = {"adam": Adam, "sgd": Momentum}

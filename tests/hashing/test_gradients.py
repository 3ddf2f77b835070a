"""Every gradient against central differences, in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bitkin._linalg.optimizers import Adam, Momentum
from bitkin.hashing._maps import Perceptron, Standardised
from bitkin.hashing._objectives import (
    smooth_triplet_loss,
    softmax_loss,
    triplet_bound,
    triplet_loss,
)

RNG = np.random.default_rng(0)
TRIPLETS = RNG.integers(12, size=(30, 3))
RELATION = RNG.choice(np.int8([-1, 0, 1]), (12, 12))
OBJECTIVES = {
    "bound": lambda outputs: triplet_bound(outputs, TRIPLETS, 2),
    "smooth": lambda outputs: smooth_triplet_loss(outputs, TRIPLETS, 1),
    "softmax": lambda outputs: softmax_loss(outputs, RELATION),
}


def differences(function, x):
    gradient = np.empty_like(x)
    for place in np.ndindex(x.shape):
        middle, values = x[place], []
        for x[place] in middle + 1e-6, middle - 1e-6, middle:
            values.append(function())
        gradient[place] = (values[0] - values[1]) / 2e-6
    return gradient


@pytest.mark.parametrize("scale", [None, 2.5])
@pytest.mark.parametrize("hidden", [(), (6,), (6, 5)])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_objective_through_each_map(name, hidden, scale):
    rng, objective = np.random.default_rng(1), OBJECTIVES[name]
    x, network = rng.normal(size=(12, 4)), Standardised(Perceptron(hidden), scale)
    weights = [*network.inner.initialize(4, 7, rng), np.zeros(7)]
    weights = [w + rng.normal(0, 0.3, w.shape) for w in weights]
    outputs, memo = network.forward(weights, x)
    gradients = network.backward(weights, memo, objective(outputs)[1])
    assert abs(gradients[0]).max() > 1e-3
    for w, gradient in zip(weights, gradients, strict=True):
        numeric = differences(lambda: objective(network.forward(weights, x)[0])[0], w)
        assert_allclose(gradient, numeric, atol=1e-6)


def test_with_large_outputs_the_bound_and_the_relaxation_become_the_loss():
    outputs = np.random.default_rng(2).choice([-50.0, 50.0], (12, 9))
    loss = triplet_loss(outputs, TRIPLETS, 2)
    assert loss > 1
    assert triplet_bound(outputs, TRIPLETS, 2)[0] == pytest.approx(loss)
    assert smooth_triplet_loss(outputs, TRIPLETS, 2)[0] == pytest.approx(loss)


def test_plain_descent_is_the_papers_update():
    w = np.array([2.0])
    Momentum([w], momentum=0, decay=0.5).step([np.array([3.0])], rate=0.1)
    assert w == pytest.approx(2 - 0.1 * 3 - 0.1 * 0.5 * 2)


def test_adam_matches_its_textbook_form():
    gradients = np.random.default_rng(3).normal(size=(5, 4))
    w, expected, m, v = np.ones(4), np.ones(4), 0, 0
    adam = Adam([w], momentum=0.9, decay=0.2)
    for t, g in enumerate(gradients, 1):
        adam.step([g], rate=0.1)
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
        expected -= 0.1 * (m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.99**t)) + 0.2 * expected)
    assert_allclose(w, expected)

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import loss_augmented_inference


def gap(g, g_pos, g_neg):
    return (g != g_pos).sum(axis=-1) - (g != g_neg).sum(axis=-1)


def hinge(q, margin):
    return np.maximum(0, np.arange(-q, q + 1) + margin)


def value(outputs, codes, loss):
    return loss[outputs.shape[2] + gap(*codes)] + np.einsum(
        "tnq,tnq->n", outputs, codes, dtype=float
    )


def brute_force(outputs, loss):
    q = outputs.shape[2]
    codes = np.array(list(itertools.product([-1, 1], repeat=3 * q))).reshape(-1, 3, q)
    scores = np.einsum("tnq,ctq->nc", outputs, codes, dtype=float)
    return (scores + loss[q + gap(*codes.swapaxes(0, 1))]).max(axis=1)


@st.composite
def batches(draw, max_bits):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    outputs = rng.normal(
        0, draw(st.sampled_from([0.1, 1, 4])), (3, 20, draw(st.integers(1, max_bits)))
    )
    if draw(st.booleans()):
        outputs = np.round(2 * outputs) / 2  # ties and zeros
    return outputs.astype(draw(st.sampled_from([np.float32, np.float64])))


margins = st.sampled_from([1, 0, -1, 2.5, 40])
methods = st.sampled_from(["dp", "linear"])


@given(batches(4), margins, methods)
def test_both_methods_find_the_maximum_of_the_hinge(outputs, margin, method):
    codes = np.array(loss_augmented_inference(*outputs, margin=margin, method=method))
    assert codes.dtype == np.int8
    assert_array_equal(abs(codes), 1)
    loss = hinge(outputs.shape[2], margin)
    assert_allclose(value(outputs, codes, loss), brute_force(outputs, loss), atol=1e-5)


@given(batches(4), st.integers(0, 1000))
def test_the_programme_finds_the_maximum_of_any_loss(outputs, seed):
    loss = np.random.default_rng(seed).normal(0, 5, 2 * outputs.shape[2] + 1)
    codes = np.array(loss_augmented_inference(*outputs, loss=loss))
    assert_allclose(value(outputs, codes, loss), brute_force(outputs, loss), atol=1e-5)


@given(batches(150), margins)
def test_the_methods_agree_and_the_bound_is_never_below_the_loss(outputs, margin):
    q = outputs.shape[2]
    loss = hinge(q, margin)
    slow, fast = (
        value(outputs, np.array(loss_augmented_inference(*outputs, margin=margin, method=m)), loss)
        for m in ("dp", "linear")
    )
    assert_allclose(fast, slow, atol=1e-4)
    bound = fast - abs(outputs).sum(axis=(0, 2), dtype=float)
    assert (bound >= loss[q + gap(*(outputs > 0))] - 1e-4).all()


@pytest.mark.parametrize("method", ["dp", "linear"])
def test_threads_layout_and_empty_batches(tiny_steps, method):
    outputs = np.random.default_rng(0).normal(size=(3, 101, 9))
    expected = loss_augmented_inference(*outputs, method=method, n_threads=1)
    strided = np.asfortranarray(outputs)
    assert_array_equal(loss_augmented_inference(*strided, method=method, n_threads=3), expected)
    assert loss_augmented_inference(*outputs[:, :0], method=method)[0].shape == (0, 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"f": np.ones((2, 3))}, "one shape"),
        ({"f_neg": [[1, 1], [1, np.nan]]}, "f_neg contains NaN in row 1"),
        ({"f": [[1, 1], [1, 1e300]]}, "Scale it down"),
        ({"margin": np.nan}, "margin"),
        ({"method": "fast"}, "method must be one of"),
        ({"loss": [0, 1, 2]}, "5 values"),
        ({"loss": [0, 1, 2, 3, np.inf]}, "infinity"),
        ({"loss": range(5), "method": "linear"}, "only the hinge"),
        ({"method": "dp", **dict.fromkeys(["f", "f_pos", "f_neg"], np.ones((1, 5000)))}, "4,096"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    valid = dict.fromkeys(["f", "f_pos", "f_neg"], np.ones((2, 2)))
    with pytest.raises(ValueError, match=message):
        loss_augmented_inference(**{**valid, **arguments})

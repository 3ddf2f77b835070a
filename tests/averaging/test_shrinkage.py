import tracemalloc

import numpy as np
import pytest
import risk
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bitkin import (
    MultiTaskAveraging,
    multi_task_average,
    neighbor_similarity,
    parent_similarity,
    two_task_similarity,
)


def laplacian(A):
    A = (A + A.T) / 2
    return np.diag(A.sum(axis=1)) - A


def closed_form(y, v, A, gamma):
    return np.linalg.solve(np.eye(len(y)) + gamma / len(y) * v[:, None] * laplacian(A), y)


@given(st.integers(2, 40), st.sampled_from([0, 0.3, 1, 50]), st.integers(0, 99))
def test_every_form_equals_a_dense_solve(n, gamma, seed):
    rng = np.random.default_rng(seed)
    y, v = rng.normal(size=n), rng.random(n) * (rng.random(n) < 0.9)
    A, ones = rng.random((n, n)) * (rng.random((n, n)) < 0.3), np.ones((n, n))
    cases = [
        (A, A),
        (scipy.sparse.coo_matrix(A), A),
        ("constant", 2 / (((y[:, None] - y) ** 2).sum() / (n * n - n)) * ones),
        ("minimax", 2 / np.ptp(y) ** 2 * ones),
    ]
    for given_as, matrix in cases:
        found = multi_task_average(y, v, given_as, gamma=gamma)
        assert_allclose(found, closed_form(y, v, matrix, gamma), rtol=0, atol=1e-9)


def test_the_default_is_the_closed_form_at_its_own_similarity():
    rng = np.random.default_rng(0)
    m = MultiTaskAveraging(gamma=2).fit(rng.normal(size=200), rng.integers(30, size=200))
    expected = closed_form(m.sample_means_, m.variances_, np.full((30, 30), m.similarity_), 2)
    assert_allclose(m.means_, expected, atol=1e-9)


def test_the_two_task_similarity_has_the_least_risk():
    truth, v = np.array([0, 1.5]), np.array([0.5, 2])

    def exact_risk(A):
        smoother = multi_task_average(np.eye(2), np.tile(v[:, None], 2), A)
        return ((smoother @ truth - truth) ** 2).sum() + (smoother**2 @ v).sum()

    best = two_task_similarity(-1.5)
    assert exact_risk(best) < min(exact_risk(best * 1.05), exact_risk(best / 1.05))


@pytest.mark.parametrize("n_groups", [2, 3, 5, 50])
def test_the_default_gains_where_means_are_close_and_costs_little_elsewhere(n_groups):
    changes = [risk.simulated_change(n_groups, spread, 2000 // n_groups) for spread in (0, 1.5, 30)]
    assert changes[0] < (0 if n_groups < 50 else -85)
    assert max(changes) < 2


@pytest.mark.parametrize("spread", [0.2, 1, 5])
def test_intervals_cover(spread):
    assert 92 < risk.coverage(spread, 10, unequal=True) < 98


@pytest.mark.parametrize("kind", ["neighbors", "parents"])
def test_a_true_structure_beats_the_default_and_sparse_agrees_with_dense(kind):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(300), 3)
    x = rng.random(300) if kind == "neighbors" else rng.integers(12, size=300)
    similarity = (neighbor_similarity if kind == "neighbors" else parent_similarity)(x)
    truth = np.sin(6 * x) + rng.normal(0, 0.1, 300)
    values = rng.normal(truth[groups])
    plain, sparse, dense = (
        MultiTaskAveraging(s, gamma="auto").fit(values, groups)
        for s in ("auto", similarity, similarity.toarray())
    )
    assert ((sparse.means_ - truth) ** 2).sum() < 0.4 * ((plain.means_ - truth) ** 2).sum()
    assert_allclose(sparse.means_, dense.means_, atol=0.1)
    exact = np.linalg.inv(
        np.diag(1 / sparse.variances_) + sparse.gamma_ / 300 * laplacian(similarity.toarray())
    )
    assert_allclose(sparse.std_errors_, np.diag(exact) ** 0.5, rtol=0.3)


def test_large_families_stay_sparse_and_no_square_array_is_formed():
    n = 20_000
    tracemalloc.start()
    similarity = parent_similarity([None, *np.arange(n - 1) % 2])
    multi_task_average(np.arange(n) % 7, np.ones(n), similarity, gamma=n)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 4
    assert_allclose(similarity.sum(axis=1), np.arange(n) > 0, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"means": [1, np.nan]}, "means contains NaN in row 1"),
        ({"variances": [1, -1]}, "variances is negative in row 1"),
        ({"variances": [1]}, "must match"),
        ({"similarity": [[0, 1], [-1, 0]]}, "similarity is negative in row 1"),
        (
            {"similarity": scipy.sparse.csr_array([[0, 0], [np.nan, 0]])},
            "NaN or too large in row 1",
        ),
        ({"similarity": np.ones((3, 3))}, "3 rows, for 2 groups"),
        ({"similarity": "best"}, "similarity must be one of"),
        ({"gamma": -1}, "gamma"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        multi_task_average(**{"means": [1, 2], "variances": [1, 1], **arguments})

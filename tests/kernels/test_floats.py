import numpy as np
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bitkin._kernels.linalg import linear
from bitkin._kernels.linalg.scoring import score_and_select
from bitkin._kernels.tagging.admm import admm_update
from bitkin._linalg.products import Operator, csr_parts
from bitkin._util.simd import wide_vectors


@given(st.integers(1, 200) | st.just(40_001), st.sampled_from([0, 0.3, 10]))
def test_the_admm_step_matches_its_definition(tier, n, threshold):
    XH, state = np.random.default_rng(n).standard_normal((2, n), np.float32)
    old_D = np.clip(state, -threshold, threshold).astype(float)
    old_Z = state - old_D
    Z = np.sign(XH + old_D) * np.maximum(abs(XH + old_D) - threshold, 0)
    D = old_D + XH - Z
    expected = ((XH - Z) ** 2).sum(), ((Z - old_Z) ** 2).sum()
    assert_allclose(admm_update(wide_vectors(), XH, state, threshold), expected, 1e-5, 1e-6)
    assert_allclose([XH, state], [Z - D, Z + D], atol=1e-6)


@given(st.integers(0, 30), st.integers(1, 150), st.sampled_from([0, 0.3]))
def test_the_sparse_product_matches_scipy(tier, n, width, density):
    rng = np.random.default_rng(width)
    dense = rng.standard_normal((n, 17), np.float32) * (rng.random((n, 17)) < density)
    columns = rng.standard_normal((17, width), np.float32)
    assert_allclose(Operator(scipy.sparse.csr_array(dense)) @ columns, dense @ columns, atol=1e-5)


@given(st.integers(1, 40))
def test_the_steps_of_conjugate_gradients_match_numpy(width):
    rng = np.random.default_rng(width)
    x, p, q, r = 1 + rng.random((4, 9, width), np.float32)
    steps, ratios, shifts = rng.random((3, width), np.float32) / 4
    diagonal, sums = 1 + rng.random(9, np.float32), np.zeros((2, width), np.float32)
    scale, new_q = diagonal[:, None] + shifts, q + shifts * p
    new_r = r - steps * new_q
    expected = x + steps * p, ratios * p + new_r / scale, new_q, new_r
    expected_sums = (p * new_q).sum(axis=0), (new_r**2 / scale).sum(axis=0)
    linear.add_shifts(q, p, shifts, sums[0])
    linear.step_residual(r, q, steps, diagonal, shifts, sums[1])
    linear.step_direction(x, p, r, steps, ratios, diagonal, shifts)
    assert_allclose([x, p, q, r], expected, 1e-5)
    assert_allclose(sums, expected_sums, 1e-5)
    norms = np.zeros((2, width))
    linear.add_column_norms(x - 2, *norms)
    assert_allclose(norms, [abs(x - 2).sum(axis=0), ((x - 2) ** 2).sum(axis=0)], 1e-5)


@given(st.integers(1, 40), st.integers(0, 40))
def test_scoring_matches_a_stable_sort(n_labels, k):
    rng, k = np.random.default_rng(n_labels), min(k, n_labels)
    X, H, scores = (
        np.float32(rng.integers(-1, 2, s)) for s in [(7, 5), (5, n_labels), (7, n_labels)]
    )
    expected, best, labels = (
        scores + X @ H,
        np.empty((7, k), np.float32),
        np.empty((7, k), np.int64),
    )
    score_and_select(*csr_parts(X), *csr_parts(H), scores, best, labels)
    assert_array_equal(scores, expected)
    assert_array_equal(labels, np.argsort(-expected, kind="stable")[:, :k])
    assert_array_equal(best, -np.sort(-expected)[:, :k])

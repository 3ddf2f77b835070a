import numpy as np
import pytest
import scipy.sparse
from napkinxc import metrics as napkin
from numpy.testing import assert_allclose

from bitkin import metrics

RNG = np.random.default_rng(0)
Y = RNG.random((200, 30)) < np.geomspace(0.3, 0.002, 30)
SETS = [np.flatnonzero(row).tolist() for row in Y]
TOP = np.argsort(-(Y + 2 * RNG.random(Y.shape)))[:, :5]
FORMS = {
    "dense": (Y, TOP),
    "sparse": (scipy.sparse.coo_matrix(Y), TOP),
    "numbers": (SETS, TOP),
    "names": ([[str(label) for label in row] for row in SETS], TOP.astype(str)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["precision_at_k", "recall_at_k", "ndcg_at_k", "coverage_at_k"])
def test_each_measure_is_napkinxcs(name, form):
    ours = [getattr(metrics, name)(*FORMS[form], k) for k in range(1, 6)]
    assert_allclose(ours, getattr(napkin, name)(SETS, TOP.tolist(), k=5))


@pytest.mark.parametrize("form", FORMS)
def test_propensity_scored_precision_is_napkinxcs(form):
    inverse = napkin.Jain_et_al_inverse_propensity(scipy.sparse.csr_matrix(Y.astype(float)))
    assert_allclose(1 / metrics.label_propensities(Y), inverse)
    truth, top = FORMS[form]
    ours = [
        metrics.psprecision_at_k(truth, top, k, metrics.label_propensities(truth))
        for k in range(1, 6)
    ]
    assert_allclose(ours, napkin.psprecision_at_k(SETS, TOP.tolist(), inverse, k=5))


def test_empty_places_are_misses():
    assert metrics.precision_at_k([[0, 1], [1, 1]], [[1, -1, -1], [-1, -1, -1]], 3) == 1 / 6
    assert metrics.precision_at_k([["a"]], [["a", None, None]], 3) == 1 / 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.precision_at_k(Y, TOP, 6), "k must be from 1 to 5"),
        (lambda: metrics.precision_at_k(Y, TOP[1:], 1), "200 rows"),
        (lambda: metrics.precision_at_k(Y, TOP / 2, 1), "second array"),
        (lambda: metrics.precision_at_k(Y, TOP + 30, 1), "30 columns"),
        (lambda: metrics.precision_at_k([["a"]], [[0]], 1), "text"),
        (lambda: metrics.precision_at_k([["a"]], [["a", "a"]], 2), "twice"),
        (lambda: metrics.psprecision_at_k(Y, TOP, 1, np.full(30, 2)), "inverses"),
        (lambda: metrics.psprecision_at_k(Y, TOP, 1, [0.5]), "one value a label"),
        (lambda: metrics.topk_scorer("psprecision"), "propensities"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()

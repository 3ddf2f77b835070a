"""The Tagger's kernels against NumPy."""

import numpy as np
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from bitkin._linalg.products import csr_parts
from bitkin.multilabel.tagger._names import Stems
from bitkin.multilabel.tagger._sparse import SparseRows
from bitkin.multilabel.tagger._svms import OneVsRestSVMs

RNG = np.random.default_rng(0)
A, B = (
    np.float32(RNG.integers(1, 9, shape) * (RNG.random(shape) < 0.3))
    for shape in [(20, 30), (30, 200)]
)
CHOSEN = RNG.permuted(np.tile(np.arange(200), (20, 1)), axis=1)[:, :9].copy()


def test_products():
    expected, rows = A @ B, csr_parts(A)
    for lists in SparseRows(B), SparseRows.by_column(scipy.sparse.csr_array(B.T)):
        scores, columns = lists.top(rows, 7)
        assert_array_equal(columns, np.argsort(-expected, kind="stable")[:, :7])
        assert_array_equal(scores, -np.sort(-expected)[:, :7])
        both = [
            np.take_along_axis(each, CHOSEN, 1)
            for each in (expected, (A[..., None] * B).max(axis=1))
        ]
        assert_array_equal(lists.tally(rows, CHOSEN), np.dstack(both))
    assert_array_equal(SparseRows(B.T).products(rows, CHOSEN), both[0])


def test_a_budget_reads_the_largest_entries():
    column = np.float32(RNG.permutation(1000) + 1)[:, None] ** 2
    scores, _ = SparseRows.by_column(scipy.sparse.csr_array(column)).top(
        csr_parts(np.ones((1, 1))), 300, 68
    )
    assert np.count_nonzero(scores) == 100
    assert scores[0, 0] == 1e6


def test_margins_minimise_the_squared_hinge():
    X, signs = A / np.linalg.norm(A, axis=1, keepdims=True), RNG.choice([-1, 1], 20)
    Y, negatives = (scipy.sparse.csr_array(np.float32(signs[:, None] == each)) for each in (1, -1))

    def cost(w):
        return 2 * w @ w + np.sum(np.maximum(1 - signs * (X @ w - 1), 0) ** 2)

    found = OneVsRestSVMs.zeros(1, 30).trained(X, Y, negatives, 2, 1).weights.toarray()[0]
    assert_allclose(found, scipy.optimize.minimize(cost, np.zeros(30)).x, atol=0.03)


def test_stems_are_found_as_a_search_of_the_text_finds_them():
    words = sorted({"".join(RNG.choice([*"abc"], RNG.integers(2, 9))) for _ in range(80)})
    texts = [" ".join(RNG.choice(words, 4)) + "b" for _ in range(30)]
    (starts, found, scores), _, _ = Stems(np.array(words, object)).found_in(texts)
    matrix = scipy.sparse.csr_array((scores, found, starts), (30, len(words))).toarray()
    stems = [w[: max(4, -(-3 * len(w) // 4))] if len(w) > 3 else f" {w} " for w in words]
    assert_array_equal(matrix > 0, [[stem in f" {text} " for stem in stems] for text in texts])
    assert_array_equal(matrix == 1, [[word in text.split() for word in words] for text in texts])

import itertools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from bitkin.metrics import mean_average_precision, neighbor_precision, neighbor_recall


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2)), max_size=5), st.integers(0, 2))
def test_average_precision_is_the_mean_over_all_orders_of_the_database(rows, distance):
    rows, precisions = [*rows, (True, distance)], []
    for order in itertools.permutations(rows):
        ranks = 1 + np.flatnonzero([hit for hit, _ in sorted(order, key=lambda row: row[1])])
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    relevant, distances = zip(*rows, strict=True)
    assert mean_average_precision([relevant], [distances]) == pytest.approx(np.mean(precisions))


def test_without_ties_it_is_scikit_learns_and_skips_queries_with_nothing_relevant():
    rng = np.random.default_rng(0)
    relevant, distances = rng.random((6, 300)) < 0.1, rng.random((6, 300))
    relevant[0] = False
    expected = average_precision_score(relevant[1:], -distances[1:], average="samples")
    assert mean_average_precision(relevant, distances) == pytest.approx(expected)


def test_recall_ignores_empty_places():
    assert (
        neighbor_recall([[1, 2], [3, -1], [-1, -1]], [[2, 9, 1], [-1, 5, 3], [1, 2, 3]], 2) == 0.25
    )


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix])
def test_precision_with_label_sets_counts_any_shared_label(form):
    labels = form([[1, 0, 0], [0, 0, 1], [1, 1, 0]])
    assert neighbor_precision(form([[0, 1, 1]]), labels, [[0, 1, 2, -1]]) == 0.5
    assert neighbor_precision(np.array([[0, 1, 1]]), labels, [[1, 0]], k=1) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: neighbor_recall([[1]], [[1], [2]]), "one row a query"),
        (lambda: neighbor_recall([[1]], [[1]], k=2), "k must be from 1 to 1"),
        (lambda: neighbor_precision(["1"], [1, 2], [[0]]), "one kind"),
        (lambda: neighbor_precision([1], [1, 2], [[2]]), "ids holds 2"),
        (lambda: mean_average_precision([[3, 5]], [[1, 0]]), "swapped"),
        (lambda: mean_average_precision([[0, 0]], [[1, 0]]), "undefined"),
        (lambda: mean_average_precision([[1, 0]], [[1, np.nan]]), "NaN"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

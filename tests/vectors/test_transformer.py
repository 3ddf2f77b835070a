import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_digits, make_blobs
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitkin import NeighborsTransformer


@parametrize_with_checks([NeighborsTransformer()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_graph_is_scikit_learns(mode, metric):
    X = reference.embeddings(200, 20)[0]
    ours, theirs = (
        kind(n_neighbors=4, mode=mode, metric=metric).fit(X[:150]).transform(X)
        for kind in (NeighborsTransformer, KNeighborsTransformer)
    )
    assert_array_equal(ours.indices, theirs.indices)
    assert_allclose(ours.data, theirs.data, atol=1e-5)


def test_before_tsne(tiny_lists):
    X = load_digits().data[:400]
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=300, random_state=0)
    places = make_pipeline(NeighborsTransformer(31), tsne).fit_transform(X)
    assert trustworthiness(X, places) > 0.95


def test_before_dbscan():
    X = make_blobs(5000, 20, centers=7, random_state=0)[0]
    ours, theirs = (
        make_pipeline(kind(n_neighbors=15), DBSCAN(7, metric="precomputed")).fit_predict(X)
        for kind in (NeighborsTransformer, KNeighborsTransformer)
    )
    assert adjusted_rand_score(theirs, ours) > 0.98


def test_too_many_neighbours_are_refused():
    with pytest.raises(ValueError, match="needs 6 fitted rows"):
        NeighborsTransformer().fit_transform(np.eye(5))

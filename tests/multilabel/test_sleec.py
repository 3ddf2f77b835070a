import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

from bitkin import SLEECClassifier
from bitkin.multilabel.sleec._local import cluster, embed_labels, nearest_centre


def test_the_embedding_keeps_near_cosines_better_than_the_best_global_one(topics):
    Y = topics.Y[topics.Y.any(axis=1)]
    cosines = normalize(Y) @ normalize(Y).T
    near = cosines > np.sort(cosines)[:, [-31]] + 1e-6
    Z = embed_labels(scipy.sparse.csr_array(Y, dtype="f"), 8, 30, np.random.default_rng(0))
    values, vectors = np.linalg.eigh(cosines)
    plain = vectors[:, -8:] * np.sqrt(values[-8:])
    ours, theirs = (np.square(z @ z.T - cosines)[near].sum() for z in (Z, plain))
    assert ours < theirs


def test_clusters_follow_the_directions_of_the_rows():
    rng = np.random.default_rng(0)
    X = np.float32(np.repeat(np.eye(2), 50, axis=0) + 0.05 * rng.normal(size=(100, 2)))
    owners = nearest_centre(X, cluster(X, 2, rng))
    assert_array_equal(owners == owners[0], np.arange(100) < 50)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_an_ensemble_beats_one_learner_and_threads_change_nothing(topics, form):
    def scores(**params):
        model = SLEECClassifier(n_clusters=3, random_state=0, **params).fit(
            form(topics.X), topics.Y
        )
        return model.decision_function(form(topics.X_test)) + model.threshold_

    one, five = scores(n_learners=1), scores(n_threads=1)
    assert np.square(five - topics.Y_test).sum() < np.square(one - topics.Y_test).sum()
    assert_array_equal(scores(n_threads=3), five)


def test_the_l1_term_zeroes_coordinates_of_the_embedding(topics):
    def share_near_zero(gamma):
        model = SLEECClassifier(10, gamma=gamma, alpha=0.01, random_state=0)
        points = model.fit(topics.X[:80], topics.Y[:80])._clusters_[0][0].points
        return (abs(points) < 0.01).mean()

    assert share_near_zero(1) > share_near_zero(0) + 0.2


def test_more_clusters_and_voters_than_rows(topics):
    model = SLEECClassifier(n_clusters=99, n_neighbors=99, random_state=0).fit(np.eye(5), np.eye(5))
    assert_allclose((model.decision_function(np.eye(5)) + model.threshold_).sum(axis=1), 1, 1e-5)

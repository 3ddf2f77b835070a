import pickle
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import releases
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_circles
from sklearn.preprocessing import MultiLabelBinarizer

import bitkin
from bitkin import REMLClassifier, Tagger, metrics
from bitkin.multilabel.core import LandmarkFit, Problem, Ridge, choose_weighting, left_out_scores
from bitkin.multilabel.tagger._reranker import fit_reranker, sigmoid


def documents(n_rows, seed):
    """Word counts. 150 labels follow a power law; each has 6 words, among words of no meaning."""
    rng, words = np.random.default_rng(seed), np.random.default_rng(0).integers(900, size=(150, 6))
    Y = rng.random((n_rows, 150)) < 0.6 / np.arange(2, 152)
    X = rng.poisson(0.02, (n_rows, 900))
    rows, labels = np.nonzero(Y)
    for _ in range(2):
        np.add.at(X, (rows, words[labels, rng.integers(6, size=len(rows))]), 1)
    return scipy.sparse.csr_array(X), scipy.sparse.csr_array(Y & (rng.random(Y.shape) < 0.9))


(X, Y), (X_TEST, Y_TEST) = documents(1200, 1), documents(1500, 2)
AFFORDABLE = "bitkin.multilabel.tagger._fitting.is_affordable"


@pytest.fixture(scope="module", params=["small", "large"])
def fitted(request):
    """A large problem has no regression."""
    with mock.patch(AFFORDABLE, return_value=request.param == "small"):
        return Tagger(random_state=0).fit(X, Y)


@pytest.fixture
def model(fitted):
    yield fitted
    fitted.set_params(tail_weight=0.2, threshold="auto")


def calibration_error(scores, hits):
    return (
        np.abs(np.bincount((10 * scores).astype(int).ravel(), (hits - scores).ravel())).sum()
        / hits.size
    )


def test_it_beats_the_linear_model_and_is_calibrated(model):
    scores, labels = model.predict_topk(X_TEST, 5)
    linear = REMLClassifier(random_state=0).fit(X, Y).predict_topk(X_TEST, 5)[1]
    assert metrics.ndcg_at_k(Y_TEST, labels, 5) > metrics.ndcg_at_k(Y_TEST, linear, 5) + 0.02
    assert calibration_error(scores, np.take_along_axis(Y_TEST.toarray(), labels, 1)) < 0.03
    assert model.predict_proba(X_TEST).sum() == pytest.approx(Y_TEST.nnz, rel=0.1)


def test_tail_weight_trades_common_labels_for_rare_ones_without_a_new_fit(model):
    counts, probabilities = Y.sum(axis=0), model.predict_proba(X_TEST[:9])
    tops = [model.set_params(tail_weight=t).predict_topk(X_TEST, 3)[1] for t in (0, 0.5, 1)]
    assert (np.diff([counts[top].mean() for top in tops]) < 0).all()
    assert_array_equal(model.predict_proba(X_TEST[:9]), probabilities)
    assert_array_equal(model.set_params(tail_weight=0).decision_function(X_TEST[:9]), probabilities)


def test_a_threshold_gives_the_precision_asked_for(model):
    found = model.set_params(threshold=model.threshold_for(0.78)).predict(X_TEST).toarray()
    assert Y_TEST.toarray()[found > 0].mean() == pytest.approx(0.78, abs=0.03)
    with pytest.raises(ValueError, match="The best is 0"):
        model.threshold_for(1)


def test_an_update_is_nearly_as_good_as_a_whole_fit_and_a_failed_one_changes_nothing(model):
    with mock.patch(AFFORDABLE, return_value=bool(model._model_.regression)):
        updated = Tagger(random_state=0).fit(X[:1080], Y[:1080, :140])
        before = pickle.dumps(updated)
        with (
            mock.patch("bitkin.multilabel.tagger._svms.fit_svms", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            updated.partial_fit(X[1080:], Y[1080:])
        assert pickle.dumps(updated) == before
        updated.partial_fit(X[1080:], Y[1080:])
    ours, whole = (
        metrics.ndcg_at_k(Y_TEST, m.predict_topk(X_TEST, 5)[1], 5) for m in (updated, model)
    )
    assert ours > whole - 0.02


@pytest.mark.slow
def test_nothing_costs_rows_times_labels():
    labels = scipy.sparse.csr_array((Y.data, Y.indices * 2000, Y.indptr), (1200, 300_000))
    tracemalloc.start()
    found = Tagger(random_state=0, n_threads=1).fit(X, labels).predict(X_TEST)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1200 * 300_000 / 3
    assert found[:, ::2000].multiply(Y_TEST).sum() > 0.6 * found.sum() > 0


def test_wide_dense_rows_and_rows_of_zeros_go_through_a_vector_index(monkeypatch):
    monkeypatch.setattr("bitkin.multilabel.tagger._neighbors._MAX_SCANNED", 50)
    monkeypatch.setattr("bitkin.multilabel.tagger._neighbors._MAX_WIDTH", 64)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6, 100))[classes := rng.integers(6, size=300)] + rng.normal(
        size=(300, 100)
    )
    rows[:5] = 0
    model = pickle.loads(pickle.dumps(Tagger(random_state=0).fit(rows[:200], classes[:200])))
    assert model._model_.voters.rows.index.dim == 64
    assert model.score(rows[200:], classes[200:]) > 0.95


def test_a_released_tagger_refuses_updates():
    model = bitkin.load(releases.FOLDER / "1/Tagger-dense.bitkin")
    with pytest.raises(ValueError, match="Fit it again"):
        model.partial_fit(releases.MEASURES[:2], [["tag 1"]] * 2)


def test_the_threshold_can_be_set(model):
    found = model.set_params(threshold=0.8).predict(X_TEST).toarray()
    assert_array_equal(found, model.decision_function(X_TEST) > 0.8)
    assert Y_TEST.toarray()[found > 0].mean() > 0.8


def test_a_row_scores_the_same_alone_and_dense(model):
    alone = [model.decision_function(X_TEST[[row]].toarray())[0] for row in range(20)]
    assert_allclose(alone, model.decision_function(X_TEST[:20]), atol=1e-3)


def test_a_row_with_no_known_feature_gets_the_labels_frequencies():
    padded = scipy.sparse.hstack([X[:200] + scipy.sparse.eye(200, 900), np.zeros((200, 1))], "csr")
    model, rows = Tagger(random_state=0).fit(padded, Y[:200]), np.zeros((2, 901))
    rows[1, -1] = 3
    assert_allclose(model.predict_proba(rows), [Y[:200].mean(axis=0)] * 2, atol=1e-3)
    assert model.explain(rows[1], k=1)[0].neighbors == []


def test_an_explanation_has_the_labels_words_and_rows_that_have_the_label(model):
    words, x = np.random.default_rng(0).integers(900, size=(150, 6))[4], np.zeros(900)
    x[words[:3]] = x[0] = 1
    explanations = model.explain(x, n_features=3, feature_names=[f"w{i}" for i in range(900)])
    scores, labels = model.predict_topk([x], 5)
    assert [(e.score, e.label) for e in explanations] == list(
        zip(scores[0], labels[0], strict=True)
    )
    assert explanations[0].label == 4
    assert {name for name, _ in explanations[0].features} == {f"w{i}" for i in words[:3]}
    assert len(explanations[0].neighbors) == 3
    assert all(Y[row, e.label] for e in explanations for row, _ in e.neighbors)
    with pytest.raises(ValueError, match="one row"):
        model.explain(X[:2])


def test_measurements_on_any_scale_with_a_curved_boundary():
    points, inner = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    frame = pd.DataFrame(points * [1e4, 1e-3] + [1e6, 0], columns=["a", "b"])
    model = Tagger(random_state=0).fit(frame[:300], inner[:300])
    assert model.weighting_ == "standardised"
    assert model.score(frame[300:], inner[300:]) > 0.97
    reasons = [model.explain(row, k=1)[0] for _, row in frame[:20].iterrows()]
    assert {name for why in reasons for name, _ in why.features} == {"a", "b"}
    assert all(len(why.neighbors) == 3 for why in reasons)


def test_among_rare_labels_a_weighting_that_finds_useless_neighbours_loses():
    """Unless rows are of one length, every row's nearest are the short, unlabelled ones."""
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(10**5, size=(3000, 1)), rng.integers(10**5, 10**6, (3000, 12))
    X = MultiLabelBinarizer(sparse_output=True).fit_transform(
        [*np.hstack([labels, noise]), *noise[:30, :1]]
    )
    Y = MultiLabelBinarizer(sparse_output=True).fit_transform([*labels, *[[]] * 30])
    X, Y = (scipy.sparse.csr_array(each, dtype=np.float32) for each in (X, Y))
    assert choose_weighting(X, Y, 1, rng).unit


@pytest.mark.parametrize("n_labels", [1, 150])
def test_twenty_rows(n_labels):
    model = Tagger(random_state=0).fit(X[:20], Y[:20, :n_labels])
    scores, labels = model.predict_topk(X_TEST, 1)
    hits = np.take_along_axis(Y_TEST.toarray(), labels, 1)
    assert hits.mean() > 0.25
    assert abs(scores.mean() - hits.mean()) < 0.2


def test_left_out_ridge_scores_are_those_of_a_fit_without_the_row(topics):
    def problem(rows):
        labels = scipy.sparse.csr_array(topics.Y[rows], dtype=np.float32)
        return Problem.of(topics.X[rows], labels, "eigen", 2**28, 1, np.random.default_rng(0))

    whole, rest = problem(slice(50)), problem(slice(1, 50))
    expected = Ridge.fit(rest.solver(1), rest.Y, 0.5, False, False).scores(topics.X[:1])
    found = left_out_scores(whole.solver(1), whole.Y, 0.5, np.array([0]))
    assert_allclose(found, expected, atol=1e-5)


def test_left_out_kernel_scores_know_nothing_of_labels_that_are_noise(topics):
    noise = scipy.sparse.csr_array(np.random.default_rng(0).random((600, 8)) < 0.3, dtype="f")
    fit = LandmarkFit(topics.X.astype("f"), True, noise, 600, np.random.default_rng(0))
    scores = (
        fit.model.scores(fit.landmarks.similarities(topics.X.astype("f"))),
        fit.left_out_scores(np.arange(600), scipy.sparse.eye_array(600, format="csr")),
    )
    inside, outside = (np.corrcoef(s.ravel(), noise.toarray().ravel())[0, 1] for s in scores)
    assert inside > 0.1
    assert abs(outside) < 0.06


def test_the_reranker_has_a_hidden_layer_where_that_pays():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((2000, 10, 3), np.float32)
    logits = 2 * features[..., 1] * features[..., 2]
    truth = np.float32(rng.random(logits.shape) < sigmoid(logits))
    reranker, _ = fit_reranker([*"abc"], features, truth, rng)
    assert np.abs(sigmoid(reranker(features)) - sigmoid(logits)).mean() < 0.05
    assert not fit_reranker([*"abc"], features[:20], np.float32(logits[:20] > 0), rng)[
        0
    ].output.size


@pytest.mark.parametrize("name", ["Tagger", "SLEECClassifier"])
@pytest.mark.slow
def test_the_published_figures_of_the_trees_on_bibtex(real_data, name):
    train = bitkin.io.read_multilabel(real_data / "bibtex/train.txt.gz")
    test = bitkin.io.read_multilabel(real_data / "bibtex/test.txt.gz", like=train)
    assert getattr(bitkin, name)(random_state=0).fit(train.X, train.Y).score(test.X, test.Y) > 0.634

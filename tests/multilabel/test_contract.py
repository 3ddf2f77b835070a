"""What holds for every tagger."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bitkin
from bitkin.metrics import precision_at_k, topk_scorer

LINEAR = [
    "REMLClassifier",
    "DivideAndConquerREML",
    "PLSTClassifier",
    "CPLSTClassifier",
    "LEMLClassifier",
]
NAMES = [*LINEAR, "SLEECClassifier", "Tagger"]
TAGGERS = [getattr(bitkin, name)(random_state=0) for name in NAMES]


@pytest.fixture(params=TAGGERS, ids=NAMES)
def tagger(request):
    return clone(request.param)


@pytest.fixture(scope="module")
def fits():
    return {}


@pytest.fixture
def fitted(tagger, topics, fits):
    """Each kind is fitted once, and each test gets a copy."""
    if type(tagger) not in fits:
        fits[type(tagger)] = pickle.dumps(clone(tagger).fit(topics.X, topics.Y))
    return pickle.loads(fits[type(tagger)])


@pytest.fixture(params=LINEAR)
def linear(request):
    return getattr(bitkin, request.param)(random_state=0)


def set_if_known(tagger, **params):
    return tagger.set_params(**{k: v for k, v in params.items() if k in tagger.get_params()})


def cut_of(tagger):
    return tagger.threshold_ if isinstance(tagger, bitkin.Tagger) else 0


def as_names(Y):
    return [[f"tag {label:02}" for label in np.flatnonzero(row)] for row in Y]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(TAGGERS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_linear_scores_follow_from_the_parts(linear, topics, form):
    X, model = topics.X_test, linear.fit(topics.X, topics.Y)
    parts = X @ model.encoder_ @ model.decoder_ + X @ model.tail_weights_ + model.intercept_
    assert_allclose(model.decision_function(form(X)) + model.threshold_, parts, atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_three_outputs_agree(fitted, topics, tiny_steps, form):
    X = np.tile(topics.X_test, (8, 1))
    tagger = fitted.set_params(n_threads=2)
    scores = tagger.decision_function(form(X))
    best, labels = tagger.predict_topk(form(X), 26)
    assert_array_equal(np.take_along_axis(scores, labels[:, :24], 1), best[:, :24])
    assert_array_equal(np.sort(labels[:, :24]), np.indices(scores.shape)[1])
    assert_array_equal(best[:, :24], -np.sort(-scores))
    assert (labels[:, 24:] == -1).all()
    assert_array_equal(tagger.predict(form(X)), scores > cut_of(tagger))
    assert tagger.predict(form(X[:0])).shape == (0, 24)


def test_it_beats_the_commonest_labels_and_its_threshold_is_near_the_best(fitted, topics):
    scores = fitted.decision_function(topics.X_test)
    assert fitted.score(topics.X_test, topics.Y_test) > topics.Y_test.mean(axis=0).max() + 0.05
    best = max(
        f1_score(topics.Y_test, scores > t, average="micro") for t in np.arange(-0.2, 0.6, 0.02)
    )
    assert f1_score(topics.Y_test, fitted.predict(topics.X_test), average="micro") > best - 0.02


def test_labels_come_back_in_the_form_given(tagger, topics):
    X, Y = topics.X[:150], topics.Y[:150]
    expected = tagger.fit(X, Y).predict(topics.X_test)
    for form in scipy.sparse.csr_matrix, scipy.sparse.csr_array:
        found = tagger.fit(X, form(Y)).predict(topics.X_test)
        assert type(found) is form
        assert_array_equal(found.toarray(), expected)
    for names in as_names(Y), pd.Series(map(set, as_names(Y))):
        assert tagger.fit(X, names).predict(topics.X_test) == as_names(expected)
    assert tagger.predict_topk(topics.X[:1], 25)[1][0, -1] is None
    assert tagger.predict(topics.X[:0]) == []


@pytest.mark.parametrize("n_rows", [600, 80])
def test_the_two_solvers_agree(linear, topics, n_rows):
    X, Y = topics.X[:n_rows], topics.Y[:n_rows]
    a, b = (linear.set_params(solver=s).fit(X, Y).decision_function(X) for s in ("eigen", "cg"))
    assert_allclose(a, b, atol=0.03)


def test_threads_and_the_scale_of_x_change_nothing(tagger, topics):
    Y = np.tile(topics.Y, 3)
    set_if_known(tagger, solver="cg")
    one, three = (
        tagger.set_params(n_threads=n).fit(topics.X, Y).decision_function(topics.X) for n in (1, 3)
    )
    assert_array_equal(one, three)
    for factor in 1e-6, 1e6:
        gaps = abs(tagger.fit(topics.X * factor, Y).decision_function(topics.X * factor) - one)
        assert gaps.mean() < 0.01
        assert gaps.max() < (0.03 if hasattr(tagger, "solver") else 0.15)


def test_untidy_sparse_input_empty_rows_unseen_labels_and_a_large_rank(tagger, topics):
    X, Y = topics.X.copy(), np.pad(topics.Y, ((0, 0), (0, 2)))
    X[:5], Y[3:9] = 0, 0
    tidy = scipy.sparse.csr_array(X)
    rows = np.split(np.arange(tidy.nnz), tidy.indptr[1:-1])
    order = np.concatenate([np.r_[row[::-1], row] for row in rows])
    parts = (
        tidy.data[order] / 2,
        tidy.indices[order].astype(np.int64),
        2 * tidy.indptr.astype(np.int64),
    )
    untidy = scipy.sparse.csr_array(parts, X.shape)
    before = pickle.dumps(untidy)
    expected = set_if_known(tagger, rank=1000).fit(tidy, Y).decision_function(tidy)
    assert_allclose(tagger.fit(untidy, Y).decision_function(untidy), expected, atol=1e-4)
    assert_allclose(expected[:, -2:], cut_of(tagger) - tagger.threshold_, atol=0.02)
    assert pickle.dumps(untidy) == before


@pytest.mark.parametrize("solver", ["eigen", "cg"])
@pytest.mark.parametrize(
    ("X", "Y"),
    [
        ([[1.0]], [["a"]]),
        (np.zeros((30, 2)), [["a"], ["a", "b"], ["a"]] * 10),
        (np.eye(12), [["a"]] * 12),
    ],
)
def test_degenerate_problems_give_the_common_label(tagger, solver, X, Y):
    assert (set_if_known(tagger, solver=solver).fit(X, Y).predict_topk(X, 1)[1] == "a").all()


def test_saving_and_pickling_keep_everything(tagger, topics, tmp_path):
    bitkin.save(tagger.fit(topics.X, as_names(topics.Y)), path := tmp_path / "model")
    for twin in bitkin.load(path), bitkin.load(path, mmap=True), pickle.loads(pickle.dumps(tagger)):
        assert vars(twin).keys() == vars(tagger).keys()
        assert twin.predict(topics.X_test) == tagger.predict(topics.X_test)


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        (np.eye(2), [[0, 1], [2, 2]], "row 1 holds 2"),
        (np.eye(2), np.array([[0, 1], [-1, 1]]), "row 1 holds -1"),
        (np.eye(2), scipy.sparse.csr_array([[0, np.nan], [1, 0]]), "row 0 holds nan"),
        (np.eye(2), np.eye(3), "X has 2 rows, but y has 3"),
        (np.eye(2), [["a"]] * 3, "X has 2 rows, but y has 3"),
        (np.eye(2), [["a"], "b"], "Row 1 of y is 'b'"),
        (np.eye(2), [["a"], [None, "b"]], "None in row 1"),
        (np.eye(2), [[], []], "No row of y has a label"),
        ([[1], [np.nan]], np.eye(2), "NaN in row 1"),
        ([[1], [1e30]], np.eye(2), "Scale it down"),
    ],
)
def test_a_failed_fit_names_the_cause_and_changes_nothing(tagger, X, Y, message):
    before = pickle.dumps(tagger.fit(np.eye(3), np.eye(3)))
    with pytest.raises(ValueError, match=message):
        tagger.fit(X, Y)
    assert pickle.dumps(tagger) == before


def test_a_grid_search_over_a_pipeline_of_text(tagger):
    rng, words = np.random.default_rng(0), np.array(["ant", "bee", "cat", "dog", "eel", "fox"])
    tags = [rng.choice(words, rng.integers(1, 3), replace=False).tolist() for _ in range(90)]
    texts = ["on the " + " and ".join(row) for row in tags]
    pipeline = Pipeline([("words", TfidfVectorizer()), ("tagger", tagger)])
    scorer = topk_scorer("recall", 2)
    search = GridSearchCV(
        pipeline,
        {"tagger__alpha" if "alpha" in tagger.get_params() else "tagger__beta": [0.1]},
        scoring=scorer,
        cv=KFold(2),
    ).fit(texts, tags)
    assert min(search.best_score_, scorer(search, texts, tags)) > 0.99
    assert search.predict(["on the fox and bee"]) == [["bee", "fox"]]
    best = search.best_estimator_
    assert precision_at_k(tags, best[-1].predict_topk(best[0].transform(texts), 1)[1], 1) == 1

import tracemalloc

import numpy as np
import pytest
import reml_reference
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from bitkin import (
    CPLSTClassifier,
    DivideAndConquerREML,
    LEMLClassifier,
    PLSTClassifier,
    REMLClassifier,
    metrics,
)
from bitkin.io import read_multilabel
from bitkin.multilabel import TagPipeline
from bitkin.multilabel.core import _admm


@pytest.mark.parametrize("gamma", [0, 0.01, 0.1, 0.5])
def test_reml_reaches_an_independent_solvers_minimum_and_never_rises(gamma):
    X, Y = reml_reference.small_problem()
    best = None
    for how in {"solver": "eigen"}, {"solver": "cg"}, {"memory_mb": 0.006}:
        model = REMLClassifier(3, alpha=2, beta=1, gamma=gamma, random_state=0, **how).fit(X, Y)
        best = best or reml_reference.minimum(
            reml_reference.with_intercept(X, model), Y, 3, 2, 1, gamma
        )
        assert model.objective_history_[-1] == pytest.approx(best, rel=1e-3)
        assert (np.diff(model.objective_history_) <= 0).all()


def test_the_history_ends_with_the_objective_of_the_stored_parts(topics):
    m = REMLClassifier(gamma=0.05, prune=0.2, random_state=0).fit(topics.X, topics.Y)
    X = reml_reference.with_intercept(topics.X, m)
    U = np.vstack([m.encoder_, m.encoder_intercept_ / m.intercept_scale_])
    H = np.vstack([m.tail_weights_.toarray(), m.tail_intercept_ / m.intercept_scale_])
    value = ((topics.Y - X @ U @ m.decoder_ - X @ H) ** 2).sum() + m.gamma_ * abs(X @ H).sum()
    value += m.alpha_ * (H**2).sum() + m.beta_ * ((U**2).sum() + (m.decoder_**2).sum())
    assert m.objective_history_[-1] == pytest.approx(value, rel=1e-5)
    assert m.tail_weights_.nnz < 0.5 * H.size


def test_the_sparse_part_finds_planted_labels():
    rng = np.random.default_rng(0)
    topics, rare = rng.random((1500, 3)) < 0.4, rng.random((1500, 6)) < 0.02
    X = np.hstack([topics, rare, rng.random((1500, 30)) < 0.1]).astype(float)
    Y = np.hstack([np.repeat(topics, 10, axis=1), rare])
    model = REMLClassifier(3, alpha=0.1, beta=0.1, gamma=0.3, random_state=0).fit(X, Y)
    tail = X @ model.tail_weights_ + model.tail_intercept_
    assert np.array_equal(tail > 0.3, np.hstack([np.zeros((1500, 30)), rare]))
    low_rank = LEMLClassifier(3, random_state=0).fit(X, Y)
    assert low_rank.decision_function(X)[:, 30:][rare].mean() + low_rank.threshold_ < 0.1


def test_the_default_runs_admm_and_says_what_it_chose(topics, monkeypatch, tmp_path):
    thresholds, update = [], _admm.admm_update
    monkeypatch.setattr(_admm, "admm_update", lambda *a: thresholds.append(a[-1]) or update(*a))
    chosen = (model := REMLClassifier(random_state=0).fit(topics.X, topics.Y)).chosen_
    assert chosen[:4] == (model.rank_, model.alpha_, model.beta_, model.gamma_)
    assert thresholds[-1] == chosen.gamma / 4 > 0
    ridge, leml = ({"alpha": 1, "beta": 1e9}, {"alpha": 1e9, "beta": 1})
    shares = [REMLClassifier(4, **p).fit(topics.X, topics.Y).chosen_[4:] for p in (ridge, leml)]
    assert np.allclose(shares, [(0, 1), (1, 0)], atol=0.01)


@pytest.mark.parametrize("prune", [0, 1])
def test_the_tail_is_saved_in_its_smaller_form(topics, prune):
    model = REMLClassifier(2, alpha=1, beta=1, prune=prune).fit(topics.X, topics.Y)
    H, saved = model.tail_weights_, model.__getstate__()["tail_weights"]
    assert isinstance(saved, np.ndarray) == (2 * H.nnz > np.prod(H.shape)) == (not prune)


def test_a_larger_gamma_makes_the_sparse_scores_sparser():
    X, Y = reml_reference.small_problem()
    models = (
        REMLClassifier(3, alpha=2, beta=1, gamma=g, random_state=0).fit(X, Y)
        for g in (0.01, 0.1, 0.5)
    )
    zeros = [np.mean(abs(X @ m.tail_weights_ + m.tail_intercept_) < 0.002) for m in models]
    assert zeros[0] + 0.05 < zeros[1] < zeros[2] - 0.05


def test_auto_settings_follow_the_noise(topics):
    noise = np.random.default_rng(0).permutation(topics.Y)
    clean, noisy = (REMLClassifier(random_state=0).fit(topics.X, Y) for Y in (topics.Y, noise))
    assert noisy.alpha_ > 4 * clean.alpha_


@pytest.mark.parametrize(
    "model", [REMLClassifier(gamma=0.5), LEMLClassifier(), DivideAndConquerREML(gamma=0.5)]
)
def test_an_unmet_tolerance_warns(topics, model):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        model.set_params(max_iter=1, tol=1e-9, random_state=0).fit(topics.X, topics.Y)


def test_no_array_of_rows_by_labels_exists():
    rng, n = np.random.default_rng(0), 8000
    X = scipy.sparse.csr_array(
        (np.ones(3 * n), rng.integers(100, size=3 * n), 3 * np.arange(n + 1))
    )
    Y = scipy.sparse.csr_array((np.ones(n), rng.permutation(n), np.arange(n + 1)))
    tracemalloc.start()
    REMLClassifier(4, alpha=1, memory_mb=16, random_state=0).fit(X, Y).predict_topk(X, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n * 4 / 5


@pytest.mark.parametrize("model", [PLSTClassifier, CPLSTClassifier])
def test_plst_and_cplst_match_their_formulas(topics, model):
    fitted = model(5, alpha=2, random_state=0).fit(topics.X, topics.Y)
    X, means = reml_reference.with_intercept(topics.X, fitted), topics.Y.mean(axis=0)
    Y = topics.Y - means
    ridge = X @ np.linalg.solve(X.T @ X + 2 * np.eye(121), X.T @ Y)
    V = np.linalg.eigh(Y.T @ (Y if model is PLSTClassifier else ridge))[1][:, -5:]
    assert_allclose(
        fitted.decision_function(topics.X) + fitted.threshold_, ridge @ V @ V.T + means, atol=1e-3
    )


def test_leml_reaches_an_independent_solvers_minimum():
    X, Y = reml_reference.small_problem()
    model = LEMLClassifier(3, beta=1, random_state=0).fit(X, Y)
    best = reml_reference.minimum(
        reml_reference.with_intercept(X, model), Y - Y.mean(axis=0), 3, 1e5, 1, 0
    )
    assert model.objective_history_[-1] == pytest.approx(best, rel=1e-3)


def test_each_way_of_combining_blocks(topics):
    settings = {"rank": 3, "alpha": 300, "beta": 2, "random_state": 0}  # little help from H
    models = [
        DivideAndConquerREML(4, combine=way, **settings).fit(topics.X, topics.Y)
        for way in ("concatenate", "refit", "project")
    ]
    errors = [
        ((m.decision_function(topics.X) + m.threshold_ - topics.Y) ** 2).sum() for m in models
    ]
    assert errors[0] < min(errors[1:])
    assert [m.rank_ for m in models] == [12, 3, 3]
    whole, projected = (
        (topics.X @ m.encoder_ + m.encoder_intercept_) @ m.decoder_ for m in models[::2]
    )
    first = topics.X @ models[2].encoder_ + models[2].encoder_intercept_
    assert_allclose(projected, first @ np.linalg.lstsq(first, whole)[0], atol=1e-4)


def test_one_block_is_reml_and_jobs_change_nothing(topics):
    def scores(model):
        model.set_params(random_state=0).fit(topics.X, topics.Y)
        return model.decision_function(topics.X) + model.threshold_

    assert_allclose(scores(DivideAndConquerREML(1)), scores(REMLClassifier()), atol=0.01)
    assert_allclose(
        scores(DivideAndConquerREML(99, n_jobs=2)), scores(DivideAndConquerREML(24)), atol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rank", 0),
        ("alpha", 0),
        ("beta", "best"),
        ("gamma", -1),
        ("solver", "lu"),
        ("n_blocks", 0),
        ("combine", "mean"),
    ],
)
def test_a_bad_parameter_is_named(topics, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        DivideAndConquerREML(**{name: value}).fit(topics.X, topics.Y)


@pytest.mark.slow
def test_the_default_on_bibtex(real_data):
    train = read_multilabel(real_data / "bibtex/train.txt.gz")
    test = read_multilabel(real_data / "bibtex/test.txt.gz", like=train)
    model = TagPipeline(REMLClassifier(random_state=0)).fit(train)
    assert model.tagger_.score(model.transform(test.X), test.Y) > 0.64


@pytest.mark.parametrize(("n_causes", "lead"), [(3, 0.03), (60, -0.001)])
def test_reml_beats_ridge_where_labels_go_together_and_else_keeps_up(n_causes, lead):
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((3000, 100)), rng.standard_normal((100, n_causes)) / 10
    mixture = np.eye(60) if n_causes == 60 else rng.standard_normal((3, 60)) / 3**0.5
    Y = X @ weights @ mixture + rng.standard_normal((3000, 60)) > 1.5

    def precision(model):
        model.set_params(random_state=0).fit(X[:500], Y[:500])
        return metrics.precision_at_k(Y[500:], model.predict_topk(X[500:], 5)[1], 5)

    assert precision(REMLClassifier()) > precision(REMLClassifier(1, beta=1e9)) + lead

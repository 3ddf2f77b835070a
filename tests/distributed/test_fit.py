import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.preprocessing import normalize

import bitkin
from bitkin import DivideAndConquerREML, MultiTaskAveraging, REMLClassifier
from bitkin.distributed import DataLostError, _spread, fit

X, Y = make_multilabel_classification(1600, 40, n_classes=12, length=15, random_state=0)
X = normalize(X)
QUICK = {"alpha": 1, "tol": 1e-3, "random_state": 0}


def chunked(array, size=500, form=np.asarray):
    return da.from_array(array, (size, -1)).map_blocks(form)


def assert_same_model(client, model, X_chunks, Y_chunks, X=X, Y=Y):
    expected, found = clone(model).fit(X, Y), fit(model, X_chunks, Y_chunks, client)
    assert found is model
    assert vars(found).keys() == vars(expected).keys()
    assert_array_equal(found.classes_, expected.classes_)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-3)
    assert type(found.predict(X[:3])) is type(expected.predict(X[:3]))
    assert b"distributed" not in pickle.dumps(found)


@pytest.mark.parametrize(
    "model",
    [
        REMLClassifier(tol=1e-3, random_state=0),
        REMLClassifier(solver="cg", **QUICK),
        REMLClassifier(memory_mb=0.1, solver="eigen", **QUICK),
        DivideAndConquerREML(n_jobs=2, combine="project", **QUICK),
        bitkin.PLSTClassifier(4, alpha=1, random_state=0),
        bitkin.CPLSTClassifier(4, alpha=1, random_state=0),
        bitkin.LEMLClassifier(4, tol=1e-3, random_state=0),
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_model_is_that_of_one_machine(client, model):
    assert_same_model(client, model, chunked(X), chunked(Y, 700))


@pytest.mark.parametrize("form", [scipy.sparse.csr_matrix, scipy.sparse.csr_array])
def test_sparse_chunks(client, form):
    chunks = chunked(X, 900, form), chunked(Y, 500, form)
    assert_same_model(client, REMLClassifier(**QUICK), *chunks, form(X), form(Y))


def test_a_data_frame_with_names_that_differ_between_chunks(client):
    frame = pd.DataFrame(X).add_prefix("word ")
    names = [[f"tag {j}" for j in np.flatnonzero(row)] for row in Y]
    names[-1].append("only here")
    chunks = dd.from_pandas(frame, npartitions=3)
    assert_same_model(client, REMLClassifier(**QUICK), chunks, names, frame, names)


def test_more_features_than_rows_in_delayed_chunks(client):
    model = REMLClassifier(memory_mb=0.01, solver="eigen", gamma=0, rank=1, **QUICK | {"tol": 0.1})
    chunks = [dask.delayed(X[rows]) for rows in (slice(12), slice(0), slice(12, 20))]
    assert_same_model(client, model, chunks, Y[:20, :2], X[:20], Y[:20, :2])


def test_a_failed_fit_names_the_row_and_changes_nothing(client):
    model, spoilt = REMLClassifier(**QUICK).fit(X[:50], Y[:50]), X.copy()
    before, spoilt[1234, 5] = pickle.dumps(model), np.nan
    for features, labels, message in [
        (chunked(spoilt), Y, "NaN in row 1234"),
        (chunked(X), Y[1:], "X has 1,600 rows, but Y has 1,599"),
        (chunked(X), 0 * Y, "No row of y has a label"),
        ([dask.delayed(X[:9]), dask.delayed(X[9:, 1:])], Y, "differ in their columns"),
        (chunked(X, 800), [dask.delayed(Y[:800]), dask.delayed(Y[800:, 1:])], "form or width"),
        (X, Y, "own fit"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fit(model, features, labels, client)
        assert pickle.dumps(model) == before
    with pytest.raises(TypeError, match="not a Tagger"):
        fit(bitkin.Tagger(), chunked(X), Y, client)


@pytest.fixture
def kill_in_admm(killer, monkeypatch):
    mapped = _spread.Spread.mapped

    def killing(spread, function, n_results, state, threshold):
        results = mapped(spread, function, n_results, state, threshold)
        if state is not None:
            killer()
        return results

    monkeypatch.setattr(_spread.Spread, "mapped", killing)


def test_a_fit_outlives_a_worker(client, kill_in_admm):
    assert_same_model(client, REMLClassifier(gamma=0.02, **QUICK), chunked(X, 400), chunked(Y, 400))


def test_scattered_rows_that_are_lost_are_an_error(client, killer):
    homes = list(client.nthreads())
    chunks = [client.scatter(x, workers=[w]) for x, w in zip(np.split(X, 2), homes, strict=True)]
    killer()
    with pytest.raises(DataLostError, match="chunk of the rows is lost"):
        fit(REMLClassifier(**QUICK), chunks, Y, client)


def test_divide_and_conquer_runs_its_blocks_on_the_workers(client):
    model = DivideAndConquerREML(4, **QUICK)
    expected = model.fit(X, Y).decision_function(X)
    with joblib.parallel_config(backend="dask"):
        found = clone(model).fit(X, Y).decision_function(X)
    assert_allclose(found, expected, atol=1e-5)
    ran = client.run(
        lambda dask_worker: any("_solve_block" in str(e) for e in dask_worker.state.log)
    )
    assert any(ran.values())


@pytest.mark.parametrize("kind", ["arrays", "frame"])
def test_group_means_are_those_of_one_machine(client, kind):
    rng = np.random.default_rng(0)
    groups, weights = np.sort(rng.integers(50, size=2000)), rng.integers(3, size=2000)
    values = 1e6 + groups % 5 + rng.normal(size=2000)
    chunks = [da.from_array(a, size) for a, size in [(values, 170), (groups, 333), (weights, 170)]]
    if kind == "frame":
        groups = groups.astype(str)
        frame = dd.from_pandas(
            pd.DataFrame({"v": values, "g": groups, "w": weights}), npartitions=5
        )
        chunks = frame["v"], frame["g"], frame["w"]
    expected = MultiTaskAveraging().fit(values, groups, weights)
    found = fit(MultiTaskAveraging(), *chunks[:2], client, sample_weight=chunks[2])
    assert_array_equal(found.groups_, expected.groups_)
    assert_allclose(found.interval(), expected.interval(), rtol=0, atol=1e-8)

"""REML and its relatives, beside omikuji and napkinXC, on one thread."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import reml_reference
import scipy.sparse
import tagging
from matplotlib.figure import Figure
from tagging import generated, measured

from bitkin import (
    CPLSTClassifier,
    LEMLClassifier,
    PLSTClassifier,
    REMLClassifier,
    Tagger,
)
from bitkin._kernels.tagging.admm import admm_update
from bitkin._linalg.products import Operator
from bitkin._util.simd import wide_vectors

PLOT = Path(__file__).parents[1] / "build" / "rare-labels.png"


@cache
def reml(name):
    return tagging.Ours(tagging.load(name), REMLClassifier())


@pytest.mark.parametrize("name", tagging.SETS)
def test_beside_the_peers(race, report, real_data, tmp_path, name):
    data = tagging.load(name)
    ours, theirs = reml(name), tagging.Omikuji(data, tmp_path)
    seconds = race(ours.fit, theirs.fit, rounds=3 if name == "bibtex" else 1)
    report(name, {"model": "REML", **measured(data, ours, seconds[0])})
    report("REML's fit", {"set": name, "over omikuji's time": f"{np.divide(*seconds):.2f}"})
    others = {
        "ridge": REMLClassifier(1, beta=1e9, gamma=0),  # UV is then zero
        "LEML, rank 128": LEMLClassifier(128),
        "CPLST, rank 128": CPLSTClassifier(128),
        "PLST, rank 128": PLSTClassifier(128),
    }
    for title, model in others.items():
        report(name, {"model": title, **measured(data, tagging.Ours(data, model))})
    report(name, {"model": "omikuji", **measured(data, theirs, seconds[1])})
    report(name, {"model": "napkinXC", **measured(data, tagging.NapkinXC(data, tmp_path))})


def test_rare_labels(report, real_data):
    data, ours = tagging.load("citeulike_t"), reml("citeulike_t")
    models = {
        "REML": ours if hasattr(ours.model, "classes_") else ours.fit(),
        "LEML, rank 256": tagging.Ours(data, LEMLClassifier(256)).fit(),
    }
    counts = data.Y.sum(axis=0, dtype=int)
    rare = np.argsort(np.argsort(counts, kind="stable")) < 0.8 * len(counts)
    edges = np.array([0, 6, 10, 20, 40, 80, 160, 320, np.inf])
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for title, model in models.items():
        labels = model.predict()
        recall = f"{100 * data.recall(labels, rare):.2f}"
        report(
            "citeulike_t: recall at 5 of the rarest 80% of labels", {"model": title, "%": recall}
        )
        bins = np.digitize(counts, edges) - 1
        axes.plot(
            [100 * data.recall(labels, bins == b) for b in range(len(edges) - 1)], "o-", label=title
        )
    ticks = [f"{a:.0f}–{b - 1:.0f}".replace("–inf", "+") for a, b in pairwise(edges)]
    axes.set_xticks(range(len(ticks)), ticks)
    axes.set(xlabel="training rows with the label", ylabel="recall at 5, %", title="citeulike_t")
    axes.grid(alpha=0.3)
    axes.legend()
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=100)


def test_two_threads(race, report, real_data):
    data = tagging.load("citeulike_t")
    Y = data.Y[:, :1500]
    two, one = (partial(REMLClassifier(random_state=0, n_threads=n).fit, data.X, Y) for n in (2, 1))
    fast, slow = race(two, one, rounds=2)
    report("Two threads against one, 1,500 labels of citeulike_t", {"ratio": f"{slow / fast:.2f}"})


@pytest.mark.parametrize(
    ("model", "weighting"), [(REMLClassifier(), "tf-idf"), (Tagger(), "as it is")], ids=str
)
def test_memory(report, real_data, model, weighting):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        peak = pool.submit(tagging.peak_megabytes, "citeulike_t", model, weighting).result()
    report(
        "Peak memory of a process that reads, fits and predicts",
        {"data": "citeulike_t", "model": model, "MB": f"{peak:.0f}"},
    )


@pytest.mark.parametrize(
    ("small", "large"), [((10_000, 1000), (100_000, 1000)), ((10_000, 5000), (10_000, 50_000))]
)
def test_ten_times_the_size(race, report, small, large):
    model, cases = (
        REMLClassifier(random_state=0, n_threads=1),
        [generated(*large), generated(*small)],
    )
    slow, fast = race(lambda: model.fit(*cases[0]), lambda: model.fit(*cases[1]), rounds=1)
    row = {"rows, labels": small, "s": f"{fast:.1f}", "then": large, "then, s": f"{slow:.1f}"}
    report("Ten times the size, 5,000 features", row | {"ratio": f"{slow / fast:.1f}"})


def test_admm_kernel(race, report):
    XH, Z, D, out, work, state = np.random.default_rng(0).standard_normal(
        (6, 20_000 * 32), np.float32
    )

    def in_numpy():
        """In place, with no temporary array."""
        np.add(XH, D, out=work)
        np.clip(work, -0.5, 0.5, out=D)
        np.subtract(work, D, out=work)
        np.subtract(XH, work, out=out)
        primal = out @ out
        np.subtract(work, Z, out=out)
        dual = out @ out
        Z[:] = work
        np.subtract(Z, D, out=out)
        return primal, dual

    def as_written():
        total = XH + D
        new_Z = np.sign(total) * np.maximum(np.abs(total) - 0.5, 0)
        return new_Z - (total - new_Z), np.sum((XH - new_Z) ** 2), np.sum((new_Z - Z) ** 2)

    product = XH.copy()
    kernel = partial(admm_update, wide_vectors(), product, state, 0.5)
    ours, *theirs = race(kernel, as_written, in_numpy, rounds=100)
    for how, seconds in zip(["as written", "in place"], theirs, strict=True):
        report(
            "Kernels", {"kernel": f"ADMM, against NumPy {how}", "ratio": f"{seconds / ours:.1f}"}
        )


def test_sparse_product(race, report):
    X = generated(20_000, 1000, 20_000)[0].astype(np.float32)
    operator, columns = Operator(X), np.ones((20_000, 32), np.float32)
    ours, theirs = race(lambda: operator @ columns, lambda: X @ columns, rounds=50)
    report("Kernels", {"kernel": "sparse × dense, against SciPy", "ratio": f"{theirs / ours:.1f}"})


@pytest.mark.parametrize("gamma", [0.01, 0.1, 0.5])
def test_objective(report, gamma):
    X, Y = reml_reference.small_problem()
    model = REMLClassifier(3, alpha=2, beta=1, gamma=gamma, random_state=0).fit(X, Y)
    best = reml_reference.minimum(reml_reference.with_intercept(X, model), Y, 3, 2, 1, gamma)
    excess = f"{100 * (model.objective_history_[-1] / best - 1):.3f}"
    report("REML's objective above that of L-BFGS", {"gamma": gamma, "%": excess})


def spoiled(Y, harm, rng):
    """The training labels, with half of them missing or a third wrong."""
    Y = scipy.sparse.coo_array(Y)
    rows, columns, chance = Y.row, Y.col.copy(), rng.random(Y.nnz)
    if harm == "a third wrong":
        columns[chance < 1 / 3] = rng.integers(Y.shape[1], size=(chance < 1 / 3).sum())
    kept = chance < (0.5 if harm == "half missing" else 1)
    return scipy.sparse.csr_array((Y.data[kept] > 0, (rows[kept], columns[kept])), Y.shape)


@pytest.mark.parametrize("harm", ["none", "a fifth of the rows", "half missing", "a third wrong"])
@pytest.mark.parametrize("name", tagging.SETS)
def test_beside_ridge_and_leml(report, real_data, name, harm):
    data, rng = tagging.load(name), np.random.default_rng(0)
    rows = rng.permutation(data.X.shape[0])[:: 5 if "rows" in harm else 1]
    data = replace(data, X=data.X[rows], Y=spoiled(data.Y[rows], harm, rng))
    models = REMLClassifier(), REMLClassifier(1, beta=1e9, gamma=0), LEMLClassifier(128)
    ours, *others = (data.numbers(tagging.Ours(data, m).fit().predict())[0] for m in models)
    row = {"set": name, "harm": harm, "REML": f"{ours:.1f}"}
    row |= {"ridge": f"{others[0]:.1f}", "LEML": f"{others[1]:.1f}"}
    chosen = models[0].chosen_
    report("P@1", row | {"gamma": chosen.gamma, "low-rank share": f"{chosen.low_rank_share:.2f}"})
    assert harm != "none" or ours >= max(others) - 0.3

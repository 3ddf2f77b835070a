"""The quality of learned codes, beside faiss. Nothing here is timed, so it uses every CPU."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import retrieval
from joblib import Parallel, delayed
from matplotlib.figure import Figure

from bitkin import HDMLHasher, ITQHasher, LSHHasher
from bitkin.metrics import neighbor_recall

pytestmark = pytest.mark.usefixtures("real_data")

LENGTHS, SEEDS = [16, 32, 64, 128, 256], range(3)
PLOT = Path(__file__).parents[1] / "build" / "quality.png"
HASHERS = {
    "HDML, net": lambda **params: HDMLHasher(hidden_layer_sizes=(512,), n_threads=1, **params),
    "HDML, linear": lambda **params: HDMLHasher(n_threads=1, **params),
    "ITQ": ITQHasher,
    "LSH": LSHHasher,
}
PEERS = {
    "faiss ITQ": lambda n_bits, _: f"ITQ{n_bits},LSH",
    # PQ cuts a vector into equal parts, one a byte, so it may need padding with zeros.
    "faiss PQ": lambda n_bits, width: f"Pad{width + -width % (n_bits // 8)},PQ{n_bits // 8}np",
}


def neighbors(data, method, n_bits, seed=0, training=None, labelled=True):
    """The 100 nearest by each way of searching that the method has."""
    if method == "float vectors":
        return [data.search_floats()]
    if method in PEERS:
        return [data.search_faiss(PEERS[method](n_bits, data.X.shape[1]))]
    training = training or data
    hasher = HASHERS[method](n_bits=n_bits, random_state=seed)
    hasher.fit(training.X, training.y if labelled else None)
    return [data.search(hasher), data.search(hasher, asymmetric=True)]


def scores(name, *arguments):
    data = retrieval.load(name)
    return [data.score(ids) for ids in neighbors(data, *arguments)]


def in_parallel(function, cases):
    return dict(
        zip(
            cases,
            Parallel(-1, "multiprocessing", batch_size=1)(
                delayed(function)(*case) for case in cases
            ),
            strict=True,
        )
    )


@cache
def curves(name):
    """{method: array of [length, seed, symmetric or asymmetric, error or precision]}"""
    seeds = {method: SEEDS if "HDML" in method else [0] for method in [*HASHERS, *PEERS]}
    cases = [(name, m, n_bits, s) for m in seeds for n_bits in LENGTHS for s in seeds[m]]
    found = in_parallel(scores, cases)
    return {m: np.array([[found[name, m, n, s] for s in seeds[m]] for n in LENGTHS]) for m in seeds}


def cell(runs):
    """Error and precision, with half the range where there are several seeds."""
    means, spreads = runs.mean(axis=0), np.ptp(runs, axis=0) / 2
    if len(runs) == 1:
        return f"{means[0]:.2f}, {means[1]:.1f}"
    return f"{means[0]:.2f} ±{spreads[0]:.2f}, {means[1]:.1f} ±{spreads[1]:.1f}"


@pytest.mark.parametrize("name", retrieval.VOTERS)
def test_quality_against_bits(report, name):
    title = f"{name}: kNN error, precision at 100"
    for method, curve in curves(name).items():
        for way, suffix in enumerate(["", ", asymmetric"][: 2 if "HDML" in method else 1]):
            cells = {n: cell(runs[:, way]) for n, runs in zip(LENGTHS, curve, strict=True)}
            report(title, {"bits": method + suffix, **cells})
    report(title, {"bits": "float vectors", 64: cell(np.array(scores(name, "float vectors", 0)))})


def test_plot():
    figure = Figure(figsize=(10, 7), layout="constrained")
    for column, name in zip(figure.subplots(2, 2, sharex=True).T, retrieval.VOTERS, strict=True):
        floats = scores(name, "float vectors", 0)[0]
        for measure, axes in enumerate(column):
            for method, curve in curves(name).items():
                runs = curve[:, :, 0, measure]
                style = "o-" if "HDML" in method else ".--"
                (line,) = axes.plot(LENGTHS, runs.mean(axis=1), style, label=method)
                axes.fill_between(
                    LENGTHS,
                    runs.min(axis=1),
                    runs.max(axis=1),
                    color=line.get_color(),
                    alpha=0.2,
                    lw=0,
                )
            axes.axhline(floats[measure], color="black", ls=":", label="float vectors")
            axes.set_xscale("log", base=2)
            axes.set_xticks(LENGTHS, map(str, LENGTHS))
            axes.grid(alpha=0.3)
        column[0].set(title=name, ylabel="kNN error, % (lower is better)", yscale="log")
        ticks = [
            t for t in (1, 2, 3, 5, 7, 10, 15, 20, 30, 50) if np.clip(t, *column[0].get_ylim()) == t
        ]
        column[0].set_yticks(ticks, map(str, ticks))
        column[0].minorticks_off()
        column[1].set(xlabel="bits", ylabel="precision at 100, % (higher is better)")
    figure.legend(*column[0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=100)
    assert PLOT.stat().st_size


def unlabelled_neighbors(name, method, n_bits):
    return neighbors(retrieval.load(name), method, n_bits, labelled=False)


@pytest.mark.parametrize("name", retrieval.VOTERS)
def test_without_labels(report, name):
    truth = retrieval.load(name).search_floats(10)
    methods = ["HDML, linear", "ITQ", "faiss ITQ", "faiss PQ"]
    found = in_parallel(unlabelled_neighbors, [(name, m, n) for m in methods for n in (256, 64)])
    for n_bits in 64, 256:
        row = {"data": name, "bits": n_bits}
        for method in methods:
            recalls = [100 * neighbor_recall(truth, ids) for ids in found[name, method, n_bits]]
            row[method] = " / ".join(f"{recall:.2f}" for recall in recalls)
        report(
            "No labels: the 10 true neighbours found in the top 100 (symmetric / asymmetric)", row
        )


def with_classes(data, keep):
    rows, queries = keep(data.y), keep(data.query_labels)
    return replace(
        data,
        X=data.X[rows],
        y=data.y[rows],
        queries=data.queries[queries],
        query_labels=data.query_labels[queries],
    )


def unseen_scores(name, method, labelled):
    data = retrieval.load(name)
    seen, unseen = (
        with_classes(data, lambda y: y % 2 == 0),
        with_classes(data, lambda y: y % 2 == 1),
    )
    return unseen.score(neighbors(unseen, method, 64, 0, seen, labelled)[0])


def test_unseen_classes(report):
    methods = [
        ("float vectors", False),
        ("ITQ", False),
        ("faiss PQ", False),
        ("HDML, linear", False),
        ("HDML, linear", True),
        ("HDML, net", True),
    ]
    found = in_parallel(unseen_scores, [(name, *m) for name in retrieval.VOTERS for m in methods])
    for method in methods:
        row = {name: cell(np.array([found[name, *method]])) for name in retrieval.VOTERS}
        title = "Fitted on the even classes, searched among the odd ones, 64 bits"
        report(title, {"method": method[0], "labels": method[1], **row})


@pytest.mark.parametrize("layers", [(), (512,)], ids=["linear", "net"])
@pytest.mark.parametrize("name", retrieval.VOTERS)
def test_ending_on_the_bound(report, name, layers):
    data, row = retrieval.load(name), {"data": name, "layers": layers}
    for objective in "auto", "smooth":
        options = {"objective": objective, "hidden_layer_sizes": layers, "n_threads": 1}
        hashers = (HDMLHasher(random_state=seed, **options).fit(data.X, data.y) for seed in SEEDS)
        row[objective] = cell(np.array([data.score(data.search(hasher)) for hasher in hashers]))
    report("64 bits: the default, and the smooth loss throughout", row)


@pytest.mark.parametrize("name", retrieval.VOTERS)
def test_a_capped_loss_with_wrong_labels(report, name):
    """The codes learn from labels of which a fifth are wrong, and are judged by the right ones."""
    data, rng, hinge = (
        retrieval.load(name),
        np.random.default_rng(0),
        (np.arange(-64, 65) + 4).clip(0),
    )
    y = np.where(rng.random(len(data.y)) < 0.2, rng.permutation(data.y), data.y)
    ways = {"default": {}, "hinge": {"loss": hinge}}
    ways |= {f"capped at {cap}": {"loss": hinge.clip(max=cap)} for cap in (8, 3)}
    row = {"data": name}
    for way, options in ways.items():
        hasher = HDMLHasher(random_state=0, n_threads=1, **options).fit(data.X, y)
        row[way] = cell(np.array([data.score(data.search(hasher))]))
    report("A fifth of the labels wrong, 64 bits", row)

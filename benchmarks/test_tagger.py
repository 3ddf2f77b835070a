"""Tagger and SLEEC on the files as they are, beside omikuji and napkinXC, on one thread."""

import os
from pathlib import Path

import numpy as np
import pytest
import retrieval
import scipy.sparse
import tagging
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize
from tagging import measured, timed

import bitkin
from bitkin import SLEECClassifier, Tagger

OTHERS = {
    "medical": ("medical-train.arff", "medical.xml"),
    "music": ("Music.arff", None),
    "yeast": ("yeast_test.txt", None),
    "banking77": None,
}


def footprint(model):
    latency = np.median([timed(model.one_row(row))[1] for row in range(300)])
    size = sum(path.stat().st_size for path in model.save().rglob("*") if path.is_file())
    return {"one row, ms": f"{1000 * latency:.2f}", "saved, MB": f"{size / 1e6:.1f}"}


def calibration_error(data, model):
    """Over each row's top 5, in ten bins of equal width."""
    scores, labels = model.predict_topk(data.X_test, 5)
    hits = data.Y_test[np.arange(len(labels))[:, None], labels].toarray()
    gaps = np.bincount((10 * scores).astype(int).clip(0, 9).ravel(), (hits - scores).ravel())
    return f"{np.abs(gaps).sum() / hits.size:.3f}"


@pytest.mark.parametrize("name", tagging.SETS)
def test_beside_the_peers(race, report, real_data, tmp_path_factory, name):
    data, weighted, folder = (
        tagging.load(name, "as it is"),
        tagging.load(name),
        tmp_path_factory.mktemp,
    )
    ours, theirs = tagging.Ours(data, Tagger(), folder("t")), tagging.Omikuji(weighted, folder("t"))
    seconds = race(ours.fit, theirs.fit, rounds=1)
    models = {
        "Tagger": (ours, seconds[0]),
        "omikuji, tf-idf": (theirs, seconds[1]),
        "napkinXC, tf-idf": (tagging.NapkinXC(weighted, folder("t")), None),
        "SLEEC": (tagging.Ours(data, SLEECClassifier(), folder("t")), None),
    }
    for title, (model, fit) in models.items():
        report(
            f"{name}: Tagger", {"model": title, **measured(data, model, fit), **footprint(model)}
        )
    for weight in 0, 0.2, 0.5, 1:
        error = calibration_error(data, ours.model.set_params(tail_weight=weight))
        row = {"data": name, "tail_weight": weight, **data.figures(ours.predict())}
        report("Tagger's dial", row | {"calibration error": error})


@pytest.mark.parametrize("name", tagging.SETS)
def test_the_peers_on_unit_rows(report, real_data, tmp_path, name):
    data = tagging.load(name, "unit rows")
    for peer in tagging.Omikuji, tagging.NapkinXC:
        row = {"model": f"{peer.__name__}, unit rows", **measured(data, peer(data, tmp_path))}
        report(f"{name}: Tagger", row)


def splits(name):
    """Five folds of a small set; banking77 has its own test set."""
    if OTHERS[name] is None:
        data = retrieval.load(name)
        Y, Y_test = (scipy.sparse.csr_array(np.eye(77)[y]) for y in (data.y, data.query_labels))
        return [
            tagging.Data(
                scipy.sparse.csr_array(data.X), Y, scipy.sparse.csr_array(data.queries), Y_test
            )
        ]
    path, labels = (f and Path(os.environ["BITKIN_DATA"], "formats", f) for f in OTHERS[name])
    data = bitkin.io.read_multilabel(path, labels=labels)
    folds = KFold(5, shuffle=True, random_state=0).split(data.X)
    return [tagging.Data(data.X[a], data.Y[a], data.X[b], data.Y[b]) for a, b in folds]


@pytest.mark.parametrize("name", OTHERS)
def test_other_data(report, real_data, tmp_path_factory, name):
    found = {"Tagger": [], "omikuji": [], "napkinXC": []}
    for data in splits(name):
        unit = tagging.Data(normalize(data.X), data.Y, normalize(data.X_test), data.Y_test)
        peers = (p(unit, tmp_path_factory.mktemp("t")) for p in (tagging.Omikuji, tagging.NapkinXC))
        for title, model in zip(found, [tagging.Ours(data, Tagger()), *peers], strict=True):
            model.fit()
            found[title].append(data.numbers(model.predict()))
    cells = {
        title: " / ".join(f"{v:.2f}" for v in np.mean(runs, 0)) for title, runs in found.items()
    }
    report(
        "Other data: P@1 / P@3 / P@5 / PSP@5, with the peers on unit rows", {"data": name, **cells}
    )


def test_ten_times_the_rows(race, report):
    model, small, large = (
        Tagger(random_state=0, n_threads=1),
        *map(tagging.generated, (10**4, 10**5), (1000, 1000)),
    )
    slow, fast = race(lambda: model.fit(*large), lambda: model.fit(*small), rounds=1)
    row = {"10,000 rows, s": f"{fast:.1f}", "100,000": f"{slow:.1f}", "ratio": f"{slow / fast:.1f}"}
    report("Tagger at ten times the rows", row)

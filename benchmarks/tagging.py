"""The real data sets for tagging, and the peers behind bitkin's interface."""

import os
import re
import time
import warnings
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import omikuji
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import bitkin
from bitkin import metrics

with warnings.catch_warnings(action="ignore"):  # its source has an invalid escape sequence
    from napkinxc.models import PLT

SETS = ["bibtex", "delicious", "citeulike_t"]


@dataclass
class Data:
    X: Any
    Y: Any
    X_test: Any
    Y_test: Any

    def numbers(self, labels):
        """P@1, P@3, P@5 and PSP@5, in percent."""
        precisions = [metrics.precision_at_k(self.Y_test, labels, k) for k in (1, 3, 5)]
        scored = metrics.psprecision_at_k(
            self.Y_test, labels, 5, metrics.label_propensities(self.Y)
        )
        return 100 * np.array([*precisions, scored])

    def figures(self, labels):
        *precisions, scored = (f"{value:.2f}" for value in self.numbers(labels))
        return {"P@1 / P@3 / P@5": " / ".join(precisions), "PSP@5": scored}

    def recall(self, labels, chosen):
        """The share of the test set's assignments of the chosen labels that are in `labels`."""
        rows = np.repeat(np.arange(len(labels)), labels.shape[1])
        hits = self.Y_test[rows, labels.ravel()] * chosen[labels.ravel()]
        return hits.sum(dtype=float) / self.Y_test.sum(axis=0, dtype=float)[chosen].sum()


@cache
def load(name, weighting="tf-idf"):
    """As "tf-idf" rows of unit length, as "unit rows", or "as it is"."""
    train = bitkin.io.read_multilabel(Path(os.environ["BITKIN_DATA"], name, "train.txt.gz"))
    test = bitkin.io.read_multilabel(
        Path(os.environ["BITKIN_DATA"], name, "test.txt.gz"), like=train
    )
    if weighting == "as it is":
        return Data(train.X, train.Y, test.X, test.Y)
    weights = TfidfTransformer(use_idf=weighting == "tf-idf").fit(train.X)
    return Data(weights.transform(train.X), train.Y, weights.transform(test.X), test.Y)


def as_matrix(X):
    """As napkinXC takes it. Labels out of order can crash it."""
    X = scipy.sparse.csr_matrix(X, dtype=np.float32).sorted_indices()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def rows_of(X):
    return [
        list(zip(i.tolist(), v.tolist(), strict=True))
        for i, v in zip(
            np.split(X.indices, X.indptr[1:-1]), np.split(X.data, X.indptr[1:-1]), strict=True
        )
    ]


class Omikuji:
    """Its input is prepared beforehand, so that only its own work is timed."""

    def __init__(self, data, folder):
        self.folder, self.rows = folder, rows_of(data.X_test)
        lines = [f"{data.X.shape[0]} {data.X.shape[1]} {data.Y.shape[1]}"]
        for labels, row in zip(rows_of(data.Y), rows_of(data.X), strict=True):
            lines.append(
                ",".join(str(j) for j, _ in labels) + "".join(f" {j}:{v:.7g}" for j, v in row)
            )
        Path(self.folder, "train").write_text("\n".join(lines) + "\n")

    def fit(self):
        self.model = omikuji.Model.train_on_data(f"{self.folder}/train", n_threads=1)
        self.model.init_prediction_thread_pool(1)

    def predict(self):
        found = ([j for j, _ in self.model.predict(row, top_k=5)] for row in self.rows)
        return np.array(list(found))

    def one_row(self, row):
        return partial(self.model.predict, self.rows[row], top_k=5)

    def save(self):
        self.model.save(f"{self.folder}/model")
        return Path(self.folder, "model")


class NapkinXC:
    def __init__(self, data, folder):
        self.folder = folder
        self.X, self.Y, self.X_test = map(as_matrix, (data.X, data.Y, data.X_test))

    def fit(self):
        self.model = PLT(str(self.folder), threads=1, seed=0)
        self.model.fit(self.X, self.Y)
        self.model.load()

    def predict(self):
        return np.array(self.model.predict(self.X_test, top_k=5))

    def one_row(self, row):
        return partial(self.model.predict, self.X_test[[row]], top_k=5)

    def save(self):
        return self.folder


class Ours:
    def __init__(self, data, model, folder=None):
        self.data, self.model = data, model.set_params(random_state=0, n_threads=1)
        self.folder = folder

    def fit(self):
        self.model.fit(self.data.X, self.data.Y)
        return self

    def predict(self):
        return self.model.predict_topk(self.data.X_test, 5)[1]

    def one_row(self, row):
        return partial(self.model.predict_topk, self.data.X_test[[row]], 5)

    def save(self):
        bitkin.save(self.model, self.folder / "model.bitkin")
        return self.folder


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def measured(data, model, fit_seconds=None):
    fit_seconds = fit_seconds or timed(model.fit)[1]
    labels, seconds = timed(model.predict)
    return data.figures(labels) | {"fit, s": f"{fit_seconds:.1f}", "predict, s": f"{seconds:.2f}"}


def peak_megabytes(name, model, weighting):
    Ours(load(name, weighting), model).fit().predict()
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def generated(n_rows, n_labels, n_features=5000, seed=0):
    """Three labels a row, drawn by a power law. Each label sets 4 of its own 12 features."""
    rng = np.random.default_rng([seed, 1])
    chances = 1 / np.arange(10, n_labels + 10) ** 0.8
    labels = rng.choice(n_labels, (n_rows, 3), p=chances / chances.sum())
    features = np.random.default_rng(0).integers(n_features, size=(n_labels, 12))[
        labels[:, :, None], rng.integers(12, size=(n_rows, 3, 4))
    ]
    X, Y = (
        scipy.sparse.csr_array(
            (np.ones(a.size), a.ravel(), np.arange(n_rows + 1) * (a.size // n_rows)), (n_rows, n)
        )
        for a, n in [(features, n_features), (labels, n_labels)]
    )
    X.sum_duplicates()
    Y.sum_duplicates()
    return normalize(X), Y > 0

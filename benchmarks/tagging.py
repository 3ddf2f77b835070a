"""The real data sets for tagging, and the peers behind bitkin's interface."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import omikuji
import scipy.sparse
from napkinxc.models import PLT
from sklearn.feature_extraction.text import TfidfTransformer

import bitkin
from bitkin import metrics

SETS = ["bibtex", "delicious", "citeulike_t"]


@dataclass
class Data:
    X: Any
    Y: Any
    X_test: Any
    Y_test: Any

    def figures(self, labels):
        precisions = (100 * metrics.precision_at_k(self.Y_test, labels, k) for k in (1, 3, 5))
        scored = metrics.psprecision_at_k(
            self.Y_test, labels, 5, metrics.label_propensities(self.Y)
        )
        return {
            "P@1 / P@3 / P@5": " / ".join(f"{p:.2f}" for p in precisions),
            "PSP@5": f"{100 * scored:.2f}",
        }

    def recall(self, labels, chosen):
        """The share of the test set's assignments of the chosen labels that are in `labels`."""
        rows = np.repeat(np.arange(len(labels)), labels.shape[1])
        hits = self.Y_test[rows, labels.ravel()] * chosen[labels.ravel()]
        return hits.sum(dtype=float) / self.Y_test.sum(axis=0, dtype=float)[chosen].sum()


@cache
def load(name):
    """Tf-idf rows of unit length."""
    train = bitkin.io.read_multilabel(Path(os.environ["BITKIN_DATA"], name, "train.txt.gz"))
    test = bitkin.io.read_multilabel(
        Path(os.environ["BITKIN_DATA"], name, "test.txt.gz"), like=train
    )
    weights = TfidfTransformer().fit(train.X)
    return Data(weights.transform(train.X), train.Y, weights.transform(test.X), test.Y)


def as_matrix(X):
    X = scipy.sparse.csr_matrix(X, dtype=np.float32)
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
        return np.array([[j for j, _ in self.model.predict(row, top_k=5)] for row in self.rows])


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


class Ours:
    def __init__(self, data, model):
        self.data, self.model = data, model.set_params(random_state=0, n_threads=1)

    def fit(self):
        self.model.fit(self.data.X, self.data.Y)
        return self

    def predict(self):
        return self.model.predict_topk(self.data.X_test, 5)[1]


def peak_megabytes(name):
    Ours(load(name), bitkin.REMLClassifier()).fit().predict()
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

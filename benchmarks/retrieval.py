"""The real data sets for hashing, and how codes are scored on them.

The database is the training set, and the queries are the test set.
"""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import faiss
import numpy as np

import bitkin
from bitkin.metrics import neighbor_precision

VOTERS = {"mnist": 3, "banking77": 10}


@dataclass
class Data:
    X: np.ndarray
    y: np.ndarray
    queries: np.ndarray
    query_labels: np.ndarray
    voters: int

    def score(self, ids):
        """The kNN error, with a tied vote going to the nearest, and precision at 100: percent."""
        votes = self.y[ids[:, : self.voters]]
        winners = (votes[:, :, None] == votes[:, None, :]).sum(axis=2).argmax(axis=1)
        error = np.mean(votes[np.arange(len(votes)), winners] != self.query_labels)
        return 100 * error, 100 * neighbor_precision(self.query_labels, self.y, ids, 100)

    def search(self, hasher, asymmetric=False):
        index = bitkin.FlatIndex(hasher.n_bits)
        index.add(hasher.encode(self.X))
        if asymmetric:
            return index.search_asymmetric(hasher.query_weights(self.queries), 100)[1]
        return index.search(hasher.encode(self.queries), 100)[1]

    def search_floats(self, k=100):
        """Exact Euclidean neighbours."""
        half_lengths = np.einsum("ij,ij->i", self.X, self.X) / 2
        found = []
        for block in np.array_split(self.queries, len(self.queries) // 500 + 1):
            distances = half_lengths - block @ self.X.T
            near = np.argpartition(distances, k)[:, :k]
            found.append(
                np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(), 1)
            )
        return np.vstack(found)

    def train_faiss(self, description):
        index = faiss.index_factory(self.X.shape[1], description)
        index.train(self.X)
        return index

    def search_faiss(self, description):
        index = self.train_faiss(description)
        index.add(self.X)
        return index.search(self.queries, 100)[1]


@cache
def load(name):
    with np.load(Path(os.environ["BITKIN_DATA"], name, f"{name}.npz")) as file:
        X, queries = (file[key].astype(np.float32) for key in ("X_train", "X_test"))
        return Data(X, file["y_train"], queries, file["y_test"], VOTERS[name])

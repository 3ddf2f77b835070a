"""Rows and queries as users really have them, made from the real sets, and the true neighbours."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from vector_peers import vector_set

import bitkin

N_ROWS, N_QUERIES = 60_000, 1000


@dataclass
class Case:
    index: bitkin.VectorIndex
    rows: np.ndarray  # by id
    queries: np.ndarray
    options: dict = field(default_factory=dict)  # of each search
    hidden: np.ndarray | None = None  # the ids that those leave out

    def __post_init__(self):
        """Similarities are in float64, as float32 cannot order tight families."""
        is_cosine = self.index.metric == "cosine"
        self.rows, points = (
            unit(each) if is_cosine else each for each in (self.rows, self.queries)
        )
        self.points, best = points.astype(float), np.full((len(points), 100), -np.inf)
        for first in range(0, len(self.rows), 8192):
            similarities = self.points @ self.rows[first : first + 8192].T
            if self.hidden is not None:
                similarities[
                    :, np.isin(first + np.arange(similarities.shape[1]), self.hidden)
                ] = -np.inf
            best = np.partition(np.hstack([best, similarities]), -100)[:, -100:]
        self.best = -np.sort(-best)

    def recall(self, ids):
        """A result counts if it is no farther than the true k-th."""
        similarities = np.einsum("qd,qkd->qk", self.points, self.rows[ids])
        kth = self.best[:, ids.shape[1] - 1, None]
        return float(((similarities >= kth - 1e-7 * np.abs(kth)) & (ids >= 0)).mean())


def unit(vectors):
    vectors = vectors.astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def indexed(*parts, metric="cosine"):
    index = bitkin.VectorIndex(parts[0].shape[1], metric)
    for part in parts:
        index.add(part.astype(np.float32, copy=False))
    return index


def sample(name, n=N_ROWS):
    data, rng = vector_set(name), np.random.default_rng(0)
    return data.base[rng.choice(len(data.base), n, replace=False)], data.queries[:N_QUERIES], rng


def nudged(rows, size, rng):
    """Each moved by about this share of the rows' spread."""
    noise = rng.standard_normal(rows.shape, np.float32) * rows.std(axis=0)
    return rows + np.float32(size) * noise


def plain(rows, queries):
    return Case(indexed(rows), rows, queries)


def clean(name):
    data = vector_set(name)
    metric = "inner_product" if name == "attention" else "cosine"
    return Case(indexed(data.base, metric=metric), data.base, data.queries[:N_QUERIES])


def revisions(name):
    rows, queries, rng = sample(name, N_ROWS // 5)
    return plain(nudged(rows.repeat(5, axis=0), 0.1, rng), queries)


def embedded_twice(name):
    rows, queries, _ = sample(name, N_ROWS // 2)
    return plain(np.vstack([rows, rows.astype(np.float16)]), queries)


def new_topic(name):
    """The old rows are the sixth that is nearest to a few rows. The new come in steps."""
    data, rng = vector_set(name), np.random.default_rng(0)
    centre = data.base.mean(axis=0)
    seeds = (data.base[rng.choice(len(data.base), 3)] - centre).T
    order = np.argsort(-(data.base @ seeds).max(axis=1))
    old = data.base[rng.permutation(order[: len(order) // 6])[: N_ROWS * 5 // 6]]
    new = data.base[rng.choice(order[len(order) // 2 :], len(old) // 5 + N_QUERIES, replace=False)]
    index = indexed(old, *np.array_split(new[N_QUERIES:], 4))
    return Case(index, np.vstack([old, new[N_QUERIES:]]), new[:N_QUERIES])


def popular_rows(name):
    rows, queries, rng = sample(name, N_ROWS // 3)
    repeats = np.minimum(rng.zipf(1.3, 2 * len(rows)), len(rows)) - 1
    return plain(rng.permutation(np.vstack([rows, rows[repeats]])), queries)


def nearest_hidden(name):
    """A filter hides the 300 nearest of each query. So that one filter serves, the queries are in
    clusters."""
    data, (rows, _, rng) = vector_set(name), sample(name)
    queries = data.queries[np.argsort(-data.queries[:8] @ data.queries.T)[:, :25].ravel()]
    hidden = np.unique(np.argpartition(-queries @ rows.T, 300)[:, :300])
    index, queries = indexed(rows), nudged(queries.repeat(5, axis=0), 0.3, rng)
    return Case(index, rows, queries, {"excluded": index.filter(hidden)}, hidden)


def one_topic_allowed(name):
    rows, queries, _ = sample(name)
    order, index = np.argsort(-rows @ (rows[0] - rows.mean(axis=0))), indexed(rows)
    allowed, hidden = np.split(order, [len(rows) * 3 // 10])
    return Case(index, rows, queries, {"allowed": index.filter(allowed)}, hidden)


def calibrated_on_rows(name):
    rows, queries, _ = sample(name)
    (index := indexed(rows)).calibrate(rows[:500])
    return Case(index, rows, queries)


def tight_families(name):
    families, _, rng = sample(name, N_ROWS // 20)
    points = nudged(families[rng.integers(len(families), size=N_ROWS + N_QUERIES)], 0.003, rng)
    return plain(points[N_QUERIES:], points[:N_QUERIES])


def random_queries(name):
    """The worst that we know: each is equally far from most of the lists."""
    rows, queries, rng = sample(name)
    return plain(rows, rng.standard_normal(queries.shape, np.float32))


def titles_against_abstracts(name):
    pairs = np.load(Path(os.environ["BITKIN_VECTORS"], "title_abstract.npz"))
    return plain(pairs["train_rows"], pairs["test_queries"][::21][:N_QUERIES])


def calibrated(name):
    case = clean(name)
    case.index.calibrate(np.load(vector_set(name).folder / "past_queries.npy")[:1000])
    return case


ON_EVERY_SET = [
    *(clean, revisions, embedded_twice, new_topic, popular_rows, nearest_hidden),
    *(one_topic_allowed, calibrated_on_rows, tight_families, random_queries),
]

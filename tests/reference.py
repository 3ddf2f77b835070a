"""Plain NumPy twins of the kernels."""

import numpy as np


def distances(a, b):
    """Between rows of unpacked bits."""
    a, b = a.astype(np.float32), b.astype(np.float32)
    return (a @ (1 - b).T + (1 - a) @ b.T).astype(np.int32)


def lowest(values, k, missing):
    order = np.argsort(values, axis=1, kind="stable")[:, :k]
    padding = (0, 0), (0, k - order.shape[1])
    return (
        np.pad(np.take_along_axis(values, order, 1), padding, constant_values=missing),
        np.pad(order, padding, constant_values=-1),
    )


def search(database, queries, k):
    return lowest(distances(queries, database), k, 2**31 - 1)


def range_search(database, queries, radius):
    found = distances(queries, database)
    query, row = np.nonzero(found <= radius)
    order = np.lexsort((row, found[query, row], query))
    offsets = np.searchsorted(query, np.arange(len(queries) + 1))
    return offsets, found[query, row][order], row[order]


def near_duplicates(database, radius):
    offsets, found, b = range_search(database, database, radius)
    a = np.repeat(np.arange(len(database)), np.diff(offsets))
    return a[a < b], b[a < b], found[a < b]


def search_asymmetric(database, weights, k):
    costs, rows = lowest(np.float32(weights @ (1.0 - 2 * database).T), k, np.inf)
    return -costs, rows


KINDS = ("uniform", "clustered", "opposite", "sparse", "dense")


def random_bits(rng, n, n_bits, kind="uniform"):
    """Bits of several kinds: full of ties, of complements, or of extreme distances."""
    noise = rng.random((n, n_bits), np.float32)
    if kind == "clustered":
        centres = np.random.default_rng(0).random((5, n_bits)) < 0.5
        return centres[rng.integers(5, size=n)] ^ (noise < 1 / n_bits)
    if kind == "opposite":
        centre = np.random.default_rng(0).random(n_bits) < 0.5
        return centre ^ (rng.random((n, 1)) < 0.02) ^ (noise < 1 / n_bits)
    return noise < {"uniform": 0.5, "sparse": 0.02, "dense": 0.98}[kind]


def float_distances(queries, vectors, metric):
    q, v = np.asarray(queries, float), np.asarray(vectors, float)
    if metric == "euclidean":
        q, v = (each - (np.median(v, axis=0) if len(v) else 0) for each in (q, v))
        return np.sqrt(np.maximum((q * q).sum(1)[:, None] + (v * v).sum(1) - 2 * q @ v.T, 0))
    if metric == "cosine":
        q, v = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (q, v))
    return (metric == "cosine") - q @ v.T


def recall(distances, columns):
    """The share of these columns that are as near as each row's true k-th."""
    kth = np.partition(distances, columns.shape[1] - 1, axis=1)[:, columns.shape[1] - 1, None]
    found = np.take_along_axis(distances, columns, 1)
    return ((found <= kth + 1e-6 * np.abs(kth)) & (columns >= 0)).mean()


def embeddings(n, dim, seed=0, n_topics=60):
    """Like real ones: overlapping topics, weak and strong directions, and a mean that is not 0.

    Returns the rows and their topics. Every seed has the same topics.
    """
    common, rng = np.random.default_rng(dim), np.random.default_rng(seed)
    centres, mixing = common.normal(0.4, 1, (n_topics, dim)), common.normal(size=(dim, dim))
    topics = rng.integers(n_topics, size=n)
    noise = rng.normal(size=(n, dim)) / np.sqrt(np.arange(1, dim + 1)) @ mixing
    return (centres[topics] + 0.5 * noise).astype(np.float32), topics

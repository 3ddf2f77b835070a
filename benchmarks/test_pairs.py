"""Codes that are learned from queries and the rows that they should find."""

import os
import time
from functools import cache
from pathlib import Path

import faiss
import numpy as np
import pytest
from vector_peers import needs_vectors

import bitkin
from bitkin.metrics import neighbor_recall

pytestmark = [needs_vectors, pytest.mark.filterwarnings("ignore:Training learned nothing")]
FLOORS = {64: 42, 128: 57, 256: 65, 512: 67.5}


class Pairs:
    def __init__(self, name):
        if not (path := Path(os.environ["BITKIN_VECTORS"], f"{name}.npz")).exists():
            pytest.skip(f"{path.name} is not in BITKIN_VECTORS")
        arrays = np.load(path)
        self.queries, self.X, self.rows = (
            arrays[n] for n in ("train_queries", "train_rows", "test_rows")
        )
        self.own = np.arange(0, len(self.rows), len(self.rows) // 3000)
        self.asked = arrays["test_queries"][self.own]

    def share(self, ids):
        """Of the test queries that have their row in the top 10, in percent."""
        return 100 * (ids == self.own[:, None]).any(axis=1).mean()

    def by_hasher(self, hasher):
        (index := bitkin.FlatIndex(hasher.n_bits)).add(hasher.encode(self.rows))
        return self.share(index.search_asymmetric(hasher.query_weights(self.asked), 10)[1])

    def by_floats(self, queries, rows):
        return self.share(faiss.knn(queries, rows, 10, faiss.METRIC_INNER_PRODUCT)[1])

    def by_faiss(self, recipe):
        index = faiss.index_factory(self.X.shape[1], recipe, faiss.METRIC_INNER_PRODUCT)
        index.train(self.X[::4])
        index.add(self.rows)
        return self.share(index.search(self.asked, 10)[1])

    def fitted(self, n_bits, chosen=slice(None), seed=0):
        rows = np.arange(len(self.X))[chosen]
        hasher = bitkin.HDMLHasher(n_bits, n_threads=1, random_state=seed)
        return hasher.fit(self.X, queries=self.queries[rows], relevant=rows)


pairs = cache(Pairs)


def unit(rows):
    return np.ascontiguousarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def adapted_and_quantised(data, adapter, n_bits):
    """The adapter is a hasher's real outputs, and each reconstruction is scaled to length 1."""
    quantiser = faiss.ProductQuantizer(adapter.n_bits, n_bits // 8, 8)
    quantiser.train(unit(adapter.project(data.X[::4])))
    rows = quantiser.decode(quantiser.compute_codes(unit(adapter.project(data.rows))))
    return data.by_floats(adapter.query_weights(data.asked), unit(rows))


@pytest.mark.parametrize("n_bits", FLOORS)
def test_beside_the_floats_and_faiss(report, n_bits):
    data, start = pairs("title_abstract"), time.perf_counter()
    hashers = [data.fitted(n_bits, seed=seed) for seed in range(3)]
    seconds, ours = (time.perf_counter() - start) / 3, [*map(data.by_hasher, hashers)]
    adapters = hashers[0], data.fitted(min(256, 2 * n_bits))
    figures = {
        "ITQ": data.by_hasher(bitkin.ITQHasher(n_bits, random_state=0).fit(data.X)),
        "PQ": data.by_faiss(f"PQ{n_bits // 8}np"),
        "RaBitQ": data.by_faiss(
            {256: "RaBitQ", 512: "RaBitQ2"}.get(n_bits, f"PCAR{n_bits},RaBitQ")
        ),
        "adapter and PQ": max(adapted_and_quantised(data, each, n_bits) for each in adapters),
        "floats": data.by_floats(data.asked, data.rows),
    }
    row = {"bits": n_bits, "HDML": f"{np.mean(ours):.1f} ±{np.ptp(ours) / 2:.1f}"}
    row |= {name: f"{share:.1f}" for name, share in figures.items()}
    report("Pairs", row | {"fit, s": f"{seconds:.0f}", "method": hashers[0].method_})
    assert np.mean(ours) >= FLOORS[n_bits]
    assert seconds <= 30


def test_another_encoder(report):
    data = pairs("minilm_pairs")
    floats, ours = (
        data.by_floats(data.asked, data.rows),
        [data.by_hasher(data.fitted(n)) for n in (128, 256)],
    )
    report(
        "Another encoder", {"floats": f"{floats:.1f}", 128: f"{ours[0]:.1f}", 256: f"{ours[1]:.1f}"}
    )
    assert ours[0] >= floats - 3
    assert ours[1] > floats


@pytest.mark.parametrize("n_bits", [64, 256])
@pytest.mark.parametrize("name", ["title_abstract", "minilm_pairs"])
def test_few_pairs_do_no_harm(report, name, n_bits):
    data, rng = pairs(name), np.random.default_rng(0)
    itq = data.by_hasher(bitkin.ITQHasher(n_bits, random_state=0).fit(data.X))
    chosen = {f"first {n}": slice(n) for n in (300, 3000)}
    chosen |= {f"random {n}": rng.choice(len(data.X), n, replace=False) for n in (300, 3000)}
    ours = {how: data.by_hasher(data.fitted(n_bits, each)) for how, each in chosen.items()}
    row = {"set": name, "bits": n_bits, "ITQ": f"{itq:.1f}"}
    report("Few pairs", row | {how: f"{share:.1f}" for how, share in ours.items()})
    assert min(ours.values()) >= itq


@pytest.mark.parametrize("n_pairs", [300, 3000])
@pytest.mark.parametrize("n_bits", [64, 256])
def test_lopsided_triplets_do_no_harm(report, n_bits, n_pairs):
    """The first pairs of the file, which are from one source, with random dissimilar rows."""
    data, rng = pairs("title_abstract"), np.random.default_rng(0)
    X, own = np.vstack([data.X, data.queries[:n_pairs]]), np.arange(n_pairs).repeat(10)
    triplets = np.column_stack(
        [len(data.X) + own, own, rng.integers(n_pairs, len(data.X), len(own))]
    )
    hasher = bitkin.HDMLHasher(n_bits, random_state=0).fit(X, triplets=triplets)
    ours, itq = map(data.by_hasher, (hasher, bitkin.ITQHasher(n_bits, random_state=0).fit(X)))
    row = {"bits": n_bits, "pairs": n_pairs, "HDML": f"{ours:.1f}", "ITQ": f"{itq:.1f}"}
    report("Lopsided triplets", row | {"method": hasher.method_})
    assert ours >= itq - 1


@pytest.mark.parametrize("n_bits", FLOORS)
def test_without_pairs(report, n_bits):
    """The share of each row's 10 nearest that are its 10 nearest codes too."""
    data, row, found = pairs("title_abstract"), {"bits": n_bits}, []
    queries, rows = data.rows[::20], np.delete(data.rows, np.s_[::20], axis=0)
    truth = faiss.knn(queries, rows, 10)[1]
    for kind in bitkin.HDMLHasher, bitkin.ITQHasher:
        hasher, index = kind(n_bits, random_state=0).fit(data.X), bitkin.FlatIndex(n_bits)
        index.add(hasher.encode(rows))
        ids = (
            index.search(hasher.encode(queries), 10),
            index.search_asymmetric(hasher.query_weights(queries), 10),
        )
        found.append([100 * neighbor_recall(truth, each[1]) for each in ids])
        row[kind.__name__] = "{:.1f}, {:.1f}, {:.1f}".format(*found[-1], data.by_hasher(hasher))
    report("Without pairs: neighbours by codes, by weights, and titles' rows", row)
    assert (np.subtract(*found) > 0).all()

"""The real sets of vectors, and the peers' indexes of them.

A peer takes minutes to build, so each is kept beside its set, with the CPU time that it took. Run
this module to build them all beforehand.
"""

import json
import os
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import faiss
import numpy as np
import pytest

SETS = ["minilm", "titles", "words", "states"]
K = 10

needs_vectors = pytest.mark.skipif(
    "BITKIN_VECTORS" not in os.environ, reason="set BITKIN_VECTORS to the folder of vector sets"
)


@dataclass(frozen=True)
class VectorSet:
    folder: Path
    base: np.ndarray
    queries: np.ndarray
    tenth: np.ndarray  # each query's similarity to its true tenth neighbour

    def recall(self, ids):
        """A result counts if it is as near as the true tenth."""
        similarities = np.einsum("qd,qkd->qk", self.queries[: len(ids)], self.base[ids])
        return float(((similarities >= self.tenth[: len(ids), None] - 1e-6) & (ids >= 0)).mean())


@cache
def vector_set(name):
    folder = Path(os.environ["BITKIN_VECTORS"], name)
    base, queries, truth = (np.load(folder / f"{n}.npy") for n in ("base", "queries", "truth"))
    return VectorSet(folder, base, queries, np.einsum("qd,qd->q", queries, base[truth[:, K - 1]]))


class Searcher:
    """`ladders` lists sequences of settings, each from the least effort to the most."""

    def seconds(self, setting):
        """For all the queries: one by one, and in a batch."""
        search, times = self.searcher(setting), [time.perf_counter()]
        for query in self.data.queries[:, None]:
            search(query)
        times.append(time.perf_counter())
        search(self.data.queries)
        return np.diff([*times, time.perf_counter()])


class Peer(Searcher):
    def __init__(self, data):
        self.data, self.path = data, data.folder / type(self).__name__
        if not (record := self.path.with_suffix(".json")).exists():
            start = time.process_time()
            save = self.build(data.base)
            seconds = time.process_time() - start
            save()
            record.write_text(json.dumps(seconds))
        self.build_seconds = json.loads(record.read_text())
        self.n_bytes = sum(f.stat().st_size for f in [self.path, *self.path.glob("*")])
        self.index = self.load()


def steps(low, high):
    return sorted(set(np.geomspace(low, high, int(4 * np.log2(high / low))).astype(int).tolist()))


class SymphonyQG(Peer):
    name, ladders = "SymphonyQG", [steps(10, 6000)]

    def build(self, base):
        from rabitqlib import SymqgIndex

        index = SymqgIndex(base.shape[1], seed=0)
        index.add(base, num_threads=1)
        return lambda: index.save(self.path)

    def load(self):
        from rabitqlib import SymqgIndex

        return SymqgIndex.load(self.path)

    def searcher(self, ef):
        search = self.index.search
        return lambda queries: search(queries, K, ef, num_threads=1)[0]


class ScaNN(Peer):
    name = "ScaNN"
    ladders = [[(n, rescored) for n in steps(2, 1000)] for rescored in (30, 60, 120, 300)]

    def build(self, base):
        import scann

        builder = scann.scann_ops_pybind.builder(base, K, "dot_product").set_n_training_threads(1)
        builder.tree(len(base) // 250, 50, 150_000, quantize_centroids=True, soar_lambda=1.5)
        index = builder.score_ah(2, anisotropic_quantization_threshold=0.2).reorder(100).build()
        self.path.mkdir(exist_ok=True)
        return lambda: index.serialize(str(self.path))

    def load(self):
        import scann

        return scann.scann_ops_pybind.load_searcher(str(self.path))

    def searcher(self, setting):
        leaves, rescored = setting

        def search(queries):
            if len(queries) == 1:
                return self.index.search(queries[0], K, rescored, leaves)[0][None]
            return self.index.search_batched(queries, K, rescored, leaves)[0]

        return search


class FaissPeer(Peer):
    def build(self, base):
        faiss.omp_set_num_threads(1)
        index = faiss.index_factory(base.shape[1], self.recipe(base), faiss.METRIC_INNER_PRODUCT)
        index.train(base[:: len(base) // 100_000])
        index.add(base)
        return lambda: faiss.write_index(index, str(self.path))

    def load(self):
        return faiss.read_index(str(self.path))

    def searcher(self, setting):
        faiss.ParameterSpace().set_index_parameters(self.index, setting)
        return lambda queries: self.index.search(queries, K)[1]


class FaissHNSW(FaissPeer):
    name, ladders = "faiss HNSW", [[f"efSearch={ef}" for ef in steps(10, 4000)]]

    def recipe(self, base):
        return "HNSW24"


class FaissIVF(FaissPeer):
    name = "faiss IVF-PQ"
    ladders = [[f"nprobe={n},k_factor_rf={f}" for n in steps(2, 1000)] for f in (3, 6, 12, 30)]

    def recipe(self, base):
        return f"IVF{int(3 * len(base) ** 0.5)},PQ{base.shape[1] // 2}x4fsr,RFlat"


PEERS = [SymphonyQG, ScaNN, FaissHNSW, FaissIVF]

if __name__ == "__main__":
    for peer in PEERS:
        for name in SETS:
            print(name, peer.name, f"{peer(vector_set(name)).build_seconds:.0f} s", flush=True)

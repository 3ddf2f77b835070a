"""bitkin demo"""

import time
import timeit
from typing import Any

import numpy as np

import bitkin

from .._util.config import cpu_name
from .._util.simd import tier_name
from ._options import Args, add_command

_BITS, _NEIGHBORS, _FOLDS = 32, 3, 3


def register(commands: Any) -> None:
    add_command(commands, "demo", demo)


def demo(args: Args) -> None:
    """Search embeddings, learn codes for handwritten digits, and search a million codes."""
    _embeddings(args.progress)
    _learn(args.progress)
    _search()


def _embeddings(progress: bool) -> None:
    rng, n, dim = np.random.default_rng(0), 100_500, 128
    topics = rng.standard_normal((1000, dim), np.float32)
    details = rng.standard_normal((n, 24), np.float32) @ rng.standard_normal((24, dim), np.float32)
    vectors = topics[rng.integers(len(topics), size=n)] + 0.4 * details
    queries, vectors = np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), [500])
    print(f"Finding the 10 nearest of {len(vectors):,} generated embeddings of {dim} dimensions")
    print(f"(one thread, one call a query)\n\n{'':26}{'recall':>8}{'us a query':>13}", flush=True)
    index = bitkin.VectorIndex(dim, verbose=progress)
    index.add(vectors)
    truth = [np.argpartition(vectors @ -query, 10)[:10] for query in queries]
    for recall in 0.9, 0.95, 0.99:
        start = time.perf_counter()
        found = [index.search(query, 10, recall=recall)[1] for query in queries]
        microseconds = 1e6 * (time.perf_counter() - start) / len(queries)
        true_recall = bitkin.metrics.neighbor_recall(np.array(truth), np.array(found))
        print(f"{f'VectorIndex, recall={recall}':26}{true_recall:8.3f}{microseconds:13.0f}")
    print(flush=True)


def _learn(progress: bool) -> None:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier

    X, y = load_digits(return_X_y=True)
    models = {"float vectors": KNeighborsClassifier(_NEIGHBORS)}
    for name, hasher in [
        ("random projections", bitkin.LSHHasher(_BITS, random_state=0)),
        ("ITQ codes", bitkin.ITQHasher(_BITS, random_state=0)),
        ("HDML codes", bitkin.HDMLHasher(_BITS, random_state=0, verbose=progress)),
    ]:
        models[name] = bitkin.HammingNeighborsClassifier(hasher, _NEIGHBORS)
    print(f"Classifying {len(X):,} handwritten digits by their {_NEIGHBORS} nearest neighbours")
    print(f"({_FOLDS}-fold cross-validation)\n\n{'':20}{'bytes':>8}{'error':>9}")
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
    for name, model in models.items():
        error = 1 - cross_val_score(model, X, y, cv=folds, error_score="raise").mean()
        n_bytes = _BITS // 8 if hasattr(model, "hasher") else 4 * X.shape[1]
        print(f"{name:20}{n_bytes:8}{error:9.1%}", flush=True)


def _search() -> None:
    rng = np.random.default_rng(0)
    codes, queries = (rng.integers(0, 2**64, (n, 1), np.uint64) for n in (1_000_000, 200))
    index = bitkin.FlatIndex(64)
    index.add(codes)
    seconds = min(timeit.repeat(lambda: index.search(queries, 10, n_threads=1), number=1, repeat=5))
    print(f"\nFinding the 10 nearest of {len(index):,} random codes, for {len(queries)} queries")
    print(f"(64 bits, one thread, the {tier_name()} tier, {cpu_name()})\n")
    rate = len(index) * len(queries) / seconds / 1e9
    print(f"{1000 * seconds:.0f} ms in all, or {rate:.1f} billion comparisons a second")

"""Indexes, with their codes and some queries, for the benchmarks of search."""

from functools import lru_cache

import numpy as np
import retrieval

import bitkin

N, N_QUERIES = 1_000_000, 200


@lru_cache(1)
def random_case(n_bits, n=N):
    codes = np.random.default_rng(n_bits).integers(
        0, 2**64, (n + N_QUERIES, n_bits // 64), np.uint64
    )
    index = bitkin.FlatIndex(n_bits)
    index.add(codes[:n])
    return index, codes[:n], codes[n:]


@lru_cache(1)
def learned_case():
    """A million digits: MNIST's, moved by up to two pixels each way."""
    data = retrieval.load("mnist")
    hasher = bitkin.HDMLHasher(hidden_layer_sizes=(256,), n_steps=2000, random_state=0)
    hasher.fit(data.X, data.y)
    moves = sorted(np.ndindex(5, 5), key=lambda move: abs(np.subtract(move, 2)).sum())[:17]
    images = data.X.reshape(-1, 28, 28)
    moved = (np.roll(images, np.subtract(move, 2), (1, 2)).reshape(-1, 784) for move in moves)
    codes, index = np.vstack([hasher.encode(X) for X in moved])[:N], bitkin.FlatIndex(64)
    index.add(codes)
    return index, codes, hasher.encode(data.queries[:N_QUERIES])

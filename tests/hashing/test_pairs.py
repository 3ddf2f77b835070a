"""Codes from queries and the rows that they should find."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import bitkin
from bitkin.cli import main

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 24)) / np.arange(1, 25) ** 0.5
# A query speaks of its row in other terms.
QUERIES = X @ np.linalg.qr(RNG.normal(size=(24, 24)))[0] + 0.1 * RNG.normal(size=X.shape) + 0.3
KNOWN, NEW = np.arange(2000), np.arange(2000, 3000)


def fit(queries, relevant, X=X, **options):
    hasher = bitkin.HDMLHasher(48, n_steps=20, random_state=0, **options)
    return hasher.fit(X, queries=queries, relevant=relevant)


@cache
def fitted():
    return fit(QUERIES[KNOWN], KNOWN)


def found(hasher, asymmetric=True):
    (index := bitkin.FlatIndex(48)).add(hasher.encode(X))
    if asymmetric:
        return index.search_asymmetric(hasher.query_weights(QUERIES[NEW]), 10)
    return index.search(hasher.encode_queries(QUERIES[NEW]), 10)


def share(ids):
    return (ids == NEW[:, None]).any(axis=1).mean()


def test_queries_find_their_rows_where_the_floats_cannot():
    assert share(np.argsort(-QUERIES[NEW] @ X.T)[:, :10]) < 0.1
    assert share(found(fitted())[1]) > share(found(fitted(), asymmetric=False)[1]) > 0.8
    assert fitted().n_steps_ == 20


def test_a_vector_index_and_a_saved_hasher_use_the_queries_map(tmp_path):
    (index := bitkin.VectorIndex(24, hasher=fitted(), store=None)).add(X)
    for name, saved in {"index": index, "hasher": fitted()}.items():
        bitkin.save(saved, tmp_path / name)
    ids = bitkin.load(tmp_path / "index").search(QUERIES[NEW], 10, recall=1)[1]
    assert (ids == found(bitkin.load(tmp_path / "hasher"))[1]).mean() > 0.98


def test_dask_arrays_use_it_too():
    lazy = pytest.importorskip("dask.array").from_array(QUERIES[:50], 20)
    assert_array_equal(fitted().encode_queries(lazy), fitted().encode_queries(QUERIES[:50]))
    assert_allclose(fitted().query_weights(lazy), fitted().query_weights(QUERIES[:50]), atol=1e-6)


def test_so_does_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, array in {"X": X, "known": QUERIES[KNOWN], "new": QUERIES[NEW]}.items():
        np.save(name, array)
    Path("clicks.csv").write_text(pd.Series(KNOWN, name="row").to_csv(index=False))
    for line in (
        "hash fit X.npy --queries known.npy --relevant clicks.csv --bits 48 --steps 20 -o hasher",
        "hash encode hasher X.npy -o codes.npy",
        "index build codes.npy -o index",
        "index search index new.npy --model hasher",
    ):
        assert main(line.split()) == 0
    ids = pd.read_csv(io.StringIO(capsys.readouterr().out))["id"].to_numpy().reshape(-1, 10)
    assert_array_equal(ids, found(fitted(), asymmetric=False)[1])


def test_repeats_of_wrong_pairs_prove_nothing():
    queries = QUERIES[:12].repeat(200, axis=0) * (1 + 1e-7 * RNG.normal(size=(2400, 24)))
    hasher = fit(queries, np.arange(100, 112).repeat(200))
    assert hasher.method_ == fit(QUERIES[KNOWN], RNG.permutation(KNOWN)).method_ == "itq"
    assert_array_equal(hasher.encode(X), bitkin.ITQHasher(48, random_state=0).fit(X).encode(X))


def test_a_query_may_have_several_rows_or_none():
    relevant = [[row, row + 3000] if row % 9 else [] for row in KNOWN]
    assert share(found(fit(QUERIES[KNOWN], relevant, np.vstack([X, X + 0.01])))[1]) > 0.8


def test_sparse_rows_and_a_later_fit_without_pairs():
    hasher = fit(scipy.sparse.csr_array(QUERIES[KNOWN]), KNOWN, scipy.sparse.csr_array(X))
    assert share(found(hasher)[1]) > 0.8
    assert_array_equal(hasher.fit(X).encode_queries(X), hasher.encode(X))


@pytest.mark.parametrize(
    ("queries", "relevant", "options", "message"),
    [
        (QUERIES[:3], None, {}, "both queries and relevant"),
        (QUERIES[:3], [0, 1], {}, "each of 3 queries"),
        (QUERIES[:3], [0, 1, 3000], {}, "Query 2 has the row 3000"),
        (QUERIES[:3], ["a", "b", "c"], {}, "numbers of rows"),
        (QUERIES[:3, :5], [0, 1, 2], {}, "24 features"),
        (np.nan * QUERIES[:3], [0, 1, 2], {}, "queries contains NaN"),
        (QUERIES[:3], [0, 1, 2], {"hidden_layer_sizes": (9,)}, "linear"),
    ],
)
def test_bad_pairs_are_named(queries, relevant, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(queries, relevant, **options)


@pytest.mark.parametrize("n_pairs", [1, 2, 7])
def test_a_handful_of_pairs(n_pairs):
    assert fit(QUERIES[:n_pairs], range(n_pairs)).method_ == "itq"

"""Columns of any library, wild values, and texts in any script."""

import tracemalloc
import unicodedata

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import bitkin
from bitkin.multilabel import TextTagger

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(5, size=300)
X = (
    (1.5 * RNG.normal(size=(5, 20))[CLASSES] + RNG.normal(size=(300, 20)))
    .astype(ml_dtypes.bfloat16)
    .astype("f")
)
FORMS = {
    "bfloat16": X.astype(ml_dtypes.bfloat16),
    "pandas lists": pd.Series(list(X)),
    "pandas frame of lists": pd.DataFrame({"v": X.tolist()}),
    "nullable": pd.DataFrame(X).convert_dtypes(),
    "polars lists": pl.Series(X.tolist()),
    "polars frame": pl.DataFrame(X),
    "Arrow lists": pa.array(X.tolist()),
    "Arrow table": pa.table({str(j): column for j, column in enumerate(X.T)}),
    "nothing masked": np.ma.array(X),
}


def nearest(x):
    (index := bitkin.VectorIndex(20)).add(x)
    return index.search(x, 2)[1]


USES = bitkin.pack_bits, nearest, lambda x: bitkin.LSHHasher(random_state=0).fit(x).encode(x)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_vectors_gives_the_same(form):
    for use in USES:
        assert_array_equal(use(FORMS[form]), use(X))


@pytest.mark.parametrize(
    "x",
    [
        np.ma.masked_equal(X, X[7, 3]),
        pd.DataFrame(X).convert_dtypes().mask(np.arange(300)[:, None] == np.full(20, 7)),
        pa.array([None if row == 7 else each for row, each in enumerate(X.tolist())]),
    ],
    ids=["masked", "NA", "null"],
)
def test_a_gap_is_refused(x):
    for use in USES:
        with pytest.raises(ValueError, match=r"(?i)row \d+"):
            use(x)


def test_no_id_passes_through_a_float():
    ids = bitkin.FlatIndex(8).add(np.uint8([[1], [2]]), [np.uint64(2**62 + 1), 5])
    assert ids.tolist() == [2**62 + 1, 5]


def test_one_long_label_does_not_cost_every_row_its_length():
    labels = ["x" * 20_000, *map(str, np.tile(CLASSES, 10)[1:])]
    tracemalloc.start()
    bitkin.LEMLClassifier().fit(np.tile(X, (10, 1)), labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_whole_floats_are_labels_and_lists_of_one_number_are_no_matrix():
    assert bitkin.LEMLClassifier().fit(X[:4], [(0.0, 2.0), (1.0,)] * 2).classes_.tolist() == [
        0,
        1,
        2,
    ]
    assert bitkin.metrics.precision_at_k([[0], [1], [1]], [[0], [0], [0]], 1) == 1 / 3


@pytest.mark.parametrize(
    "hasher", [bitkin.ITQHasher(32), bitkin.LSHHasher(32), bitkin.HDMLHasher(32, n_steps=50)]
)
def test_a_hasher_names_a_wild_row_and_survives_it(hasher):
    wild = np.vstack([X[:3], np.full(20, -9999), X[3:]])
    with pytest.warns(UserWarning, match=r"Rows \[3\] of X"):
        assert len(np.unique(hasher.fit(wild).encode(X))) > 100
    with pytest.warns(UserWarning, match="Column 20 of X"):
        hasher.fit(np.column_stack([X, 1e6 * RNG.random(300)]))


def test_a_tagger_names_a_wild_row_or_column():
    with pytest.warns(UserWarning, match=r"Rows \[0\] of X"):
        bitkin.Tagger().fit(np.vstack([1e6 * X[0], X[1:]]), CLASSES)
    with pytest.warns(UserWarning, match="Column 20 of X"):
        bitkin.LEMLClassifier().fit(np.column_stack([X, np.full(300, 1.7e9)]), CLASSES)


def test_columns_that_no_row_uses_change_nothing():
    narrow = scipy.sparse.csr_array(np.rint(X) * (X > 2.5))
    wide = scipy.sparse.csr_array((narrow.data, narrow.indices * 5000, narrow.indptr), (300, 10**5))
    scores = [
        bitkin.REMLClassifier(random_state=0).fit(x, CLASSES).decision_function(x)
        for x in (narrow, wide)
    ]
    assert_allclose(*scores, atol=0.01)


@pytest.mark.parametrize(
    ("texts", "queries"),
    [
        (["दिल", "दाल"], ["दिल", "दाल"]),
        (["crème", "pâté"], [unicodedata.normalize("NFD", word) for word in ("CRÈME", "pâté")]),
        (["今日は天気がいい", "猫が魚を食べる"], ["明日の天気", "魚と猫"]),
        (["แมวกินปลา", "อากาศดี"], ["ปลา", "อากาศร้อน"]),
    ],
)
def test_words_in_any_script(texts, queries):
    model = TextTagger().fit(texts * 10, [["a"], ["b"]] * 10)
    assert model.predict(queries) == [["a"], ["b"]]

"""Common slips in Python are refused, and never give a wrong answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsTransformer

import bitkin

RNG = np.random.default_rng(0)
CODES, VECTORS = RNG.integers(256, size=(20, 8), dtype=np.uint8), RNG.normal(size=(20, 8))


def test_masks_sets_and_empty_batches(kind):
    (index := kind.new()).add(rows := kind.rows(CODES))
    mask = np.arange(20) % 2
    for call in index.filter, lambda ids: index.search(rows, 1, excluded=ids):
        with pytest.raises(ValueError, match=r"mask="):
            call(mask)
    for change in index.add, index.upsert:
        with pytest.raises(TypeError, match="no order"):
            change(rows[:2], {30, 31})
        change([], [])
    assert len(index) == 20


@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize("bad", [None, [], [1.0]])
@pytest.mark.parametrize("form", [list, pd.Series])
def test_one_bad_row_is_named(form, bad, row):
    rows = VECTORS.tolist()
    rows[row] = bad
    for call, name in (bitkin.VectorIndex(8).add, "vectors"), (bitkin.LSHHasher().fit, "X"):
        with pytest.raises(ValueError, match=f"Row {row} of {name} "):
            call(form(rows))


def test_signs_are_not_bytes_and_tiny_weights_not_zeros():
    index, signs = bitkin.FlatIndex(64), np.sign(VECTORS).astype(np.int8)
    for call in index.add, bitkin.hamming_distances:
        with pytest.raises(ValueError, match="pack_bits"):
            call(signs)
    with pytest.raises(ValueError, match="Scale it up"):
        index.search_asymmetric(np.full(64, 1e-50), 1)


@pytest.mark.parametrize("printed", [str, lambda row: str(np.array(row)), lambda row: str((*row,))])
def test_printed_lists_are_not_labels(printed):
    labels = [*map(printed, [["cat"], ["cat", "pet"], [], ["dog"]] * 5)]
    with pytest.raises(ValueError, match="printed as text"):
        bitkin.Tagger().fit(VECTORS, labels)


@pytest.mark.parametrize("span", [2e3, 3e7])
def test_float64_rows_far_from_zero(tmp_path, span):
    times = 1.7e9 + np.repeat(span * RNG.random(40), 20) + 5 * RNG.random(800)
    events = np.column_stack([times, RNG.normal(0, 0.1, 800)])
    with pytest.raises(ValueError, match="Subtract their mean"):
        bitkin.VectorIndex(2, "euclidean").add(events)
    ours, theirs = bitkin.NeighborsTransformer(9), KNeighborsTransformer(n_neighbors=9)
    assert_allclose(ours.fit_transform(events).data, theirs.fit_transform(events).data, atol=1e-6)
    bitkin.save(ours, tmp_path / "a")
    found = bitkin.load(tmp_path / "a").transform(events[:9] + 1)
    assert_allclose(found.data, theirs.transform(events[:9] + 1).data, atol=1e-6)
    assert ours.fit(VECTORS).index_ is not None


def test_places_in_a_town_are_not_too_far_from_zero():
    places = np.array([60.17, 24.94]) + RNG.normal(0, 0.02, (3000, 2))
    assert len(bitkin.VectorIndex(2, "euclidean").add(places.repeat(2, axis=0))) == 6000

"""`excluded=`, and filters that are made from masks."""

import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, TanimotoIndex, VectorIndex
from bitkin.storage import Snapshot, selection_of

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 2**64, (700, 1), np.uint64)
WEIGHTS, CHANCES = RNG.normal(size=(5, 64)), RNG.random(700)


def filled(kind, dtype):
    """Some of its rows are under tombstones."""
    index, rows, ids = kind.new(), kind.rows(CODES), np.arange(700).astype(dtype)
    index.add(rows[:640], None if dtype is int else ids[:640])
    index.remove(ids[:640:11])
    return index, rows, ids


def answers(index, rows, **filters):
    """Of each of its exact searches."""
    if isinstance(index, VectorIndex):
        yield from index.search(rows[:5], 20, recall=1, **filters)
        yield from index.search(rows[0], 20, recall=1, **filters)
        yield from index.range_search(rows[:5], 5.2, recall=1, **filters)
        return
    yield from index.search(rows[:5], 20, **filters)
    yield from index.search(rows[0], 20, **filters)
    if isinstance(index, TanimotoIndex):
        yield from index.range_search(rows[:5], 0.4, **filters)
    else:
        yield from index.range_search(rows[:5], 27, **filters)
        yield from index.search_asymmetric(WEIGHTS, 20, **filters)


def assert_as_if_allowed(index, rows, expected, **filters):
    pairs = answers(index, rows, **filters), answers(index, rows, allowed=expected)
    for ours, theirs in zip(*pairs, strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [int, str])
@pytest.mark.parametrize("share", [0, 0.02, 0.6, 1])
def test_excluding_some_ids_is_allowing_the_others(kind, dtype, share):
    index, rows, ids = filled(kind, dtype)
    unwanted, others = ids[share > CHANCES], ids[share <= CHANCES]
    for excluded in unwanted, set(unwanted.tolist()), index.filter(unwanted):
        assert_as_if_allowed(index, rows, others, excluded=excluded)
    for some in ids[:30], ids[::2]:
        for form in np.asarray, index.filter:
            filters = {"allowed": form(some), "excluded": form(unwanted)}
            assert_as_if_allowed(index, rows, np.intersect1d(some, others), **filters)


def test_a_search_by_default_returns_no_excluded_id(kind):
    index, rows, _ = filled(kind, int)
    nearest = index.search(rows[:9], 10)[1]
    for queries in rows[:9], rows[1]:
        found = index.search(queries, 10, excluded=nearest.ravel())[1]
        assert (found >= 0).all()
        assert not np.isin(found, nearest).any()


def test_excluded_ids_of_the_other_type_are_named(kind):
    index, rows, _ = filled(kind, int)
    for excluded in ["a"], kind.new().filter(["a"]):
        with pytest.raises(TypeError, match="excluded holds 'a'"):
            index.search(rows[0], 1, excluded=excluded)


@pytest.mark.parametrize("dtype", [int, str])
@pytest.mark.parametrize("share", [0, 0.02, 0.6, 1])
def test_a_mask_gives_the_filter_of_its_ids_through_every_change(kind, dtype, share):
    index, rows, ids = filled(kind, dtype)
    mask = CHANCES[: len(index)] < share
    chosen = index.ids[mask]
    used, *unused = (index.filter(mask=mask) for _ in range(5))
    mask[:] = ~mask
    assert repr(used) == f"<Filter of {len(chosen)} ids>"
    for change in (
        lambda: None,
        lambda: index.remove(ids[1:640:11]),
        lambda: index.upsert(rows[640:], np.r_[ids[:30], ids[670:]]),
        lambda: index.remove(index.ids[:-60]),
    ):
        change()
        assert_as_if_allowed(index, rows, chosen, allowed=used)
        assert_as_if_allowed(index, rows, np.setdiff1d(ids, chosen), excluded=unused.pop())
    assert pickle.loads(pickle.dumps(used)).ids.tolist() == chosen.tolist()
    assert not used.ids.flags.writeable


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65])
@pytest.mark.parametrize("form", [list, pd.Series, pd.array, pl.Series, pa.array, np.ma.array])
def test_a_mask_may_be_any_column_of_booleans(form, size):
    index, mask = FlatIndex(64), np.arange(size) % 3 == 0
    index.add(CODES[:size])
    assert index.filter(mask=form(mask)).ids.tolist() == [*range(0, size, 3)]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"mask": [True]}, ValueError, r"each of the index's 2 ids, but has shape \(1,\)"),
        ({"mask": [[True, False]]}, ValueError, r"shape \(1, 2\)"),
        ({"mask": True}, ValueError, r"shape \(\)"),
        ({"mask": [0, 1]}, TypeError, r"dtype int64.*filter\(ids\)"),
        ({"mask": pd.array([True, None])}, TypeError, "Row 1 of mask is <NA>"),
        ({"mask": np.ma.array([True, True], mask=[0, 1])}, ValueError, "masked in row 1"),
        ({"ids": [True, False]}, TypeError, r"filter\(mask="),
        ({"ids": [0], "mask": [True, False]}, TypeError, "either ids or mask"),
        ({}, TypeError, "either ids or mask"),
    ],
)
def test_a_wrong_mask_is_refused(kind, arguments, error, message):
    (index := kind.new()).add(kind.rows(CODES[:2]))
    with pytest.raises(error, match=message):
        index.filter(**arguments)


def test_a_mask_looks_up_no_id_and_keeps_no_snapshot_alive(monkeypatch):
    index = FlatIndex(64)
    index.add(CODES, np.arange(700).astype(str))
    index.remove("0")
    old = weakref.ref(index.snapshot())
    with monkeypatch.context() as patch:
        patch.delattr(Snapshot, "find")
        patch.delattr(type(old().id_map), "at")
        allowed = index.filter(mask=np.arange(699) < 3)
        assert selection_of(old(), allowed).rows.tolist() == [1, 2, 3]
    index.remove("2")
    assert old() is None
    assert selection_of(index.snapshot(), allowed).rows.tolist() == [1, 3]

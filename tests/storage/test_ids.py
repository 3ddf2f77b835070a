"""Text ids, `in`, and single queries."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, load, save

CODES = np.uint64([[1], [3], [7]])


@pytest.fixture
def rows(kind):
    return kind.rows(CODES)


@pytest.fixture
def index(kind, rows):
    index = kind.new()
    index.add(rows, ["a", "bc", "7"])
    return index


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        np.array,
        lambda ids: list(np.array(ids)),
        lambda ids: np.array(ids, object),
        lambda ids: np.array(ids, np.dtypes.StringDType()),
        lambda ids: pd.Series(ids, index=[5, 4, 3], dtype="string"),
        lambda ids: pd.Series(ids, dtype="category"),
    ],
)
def test_texts_in_any_container_come_back_as_plain_str(kind, rows, form):
    index = kind.new()
    assert index.add(rows, form(["a", "bc", "7"])).dtype == object
    found = index.search(rows[0], 4, allowed=form(["7", "a", "z"]))[1]
    assert found.tolist() == ["a", "7", None, None]
    assert type(found[0]) is str


def test_a_set_a_single_text_and_a_searchs_result_are_ids(index, rows):
    assert_array_equal(index.get("bc"), rows[[1]])
    index.remove("bc")
    found = index.search(rows[0], 3)[1]
    assert index.search(rows[2], 2, allowed=found)[1].tolist() == ["7", "a"]
    index.remove({"a", "7"})
    assert pickle.loads(pickle.dumps(index)).search(rows[0], 1)[1].tolist() == [None]


@pytest.mark.parametrize("how", ["pickle", "load", "map"])
def test_any_text_survives_saving_and_costs_only_its_length(kind, tmp_path, how):
    odd = ["", "\0", "a", "a\0", "\U0001f600", "\ud83d\ude00", "\udcff", "x" * 100_000]
    index, ids = kind.new(), [*odd, *map(str, range(200))]
    index.add(rows := kind.rows(np.arange(208, dtype=np.uint64)[:, None]), ids)
    save(index, path := tmp_path / "index")
    assert path.stat().st_size < 150_000 + 2 * rows.nbytes
    index = pickle.loads(pickle.dumps(index)) if how == "pickle" else load(path, mmap=how == "map")
    assert index.ids.tolist() == ids
    assert_array_equal([index.get(each)[0] for each in odd], rows[:8])


def test_saved_ends_that_do_not_fit_the_bytes_are_refused(index):
    state = index.__getstate__()
    state["ids"]["ends"] = np.array([3, 1, 4])
    with pytest.raises(ValueError, match="do not fit"):
        index.__setstate__(state)


@pytest.mark.parametrize(
    ("ids", "error", "message"),
    [
        (["x", 1], TypeError, "both 'x' and 1"),
        ([1, "x"], TypeError, "both 1 and 'x'"),
        ([1, 2], TypeError, "ids are text"),
        ([b"x", b"y"], TypeError, "integers or text"),
        (["x", None], ValueError, "Row 1 of ids is None"),
        ([np.nan, "x"], ValueError, "Row 0 of ids is nan"),
        (pd.Series(["x", None], dtype="string"), ValueError, "Row 1 of ids"),
        (pd.Series([1, None], dtype="Int64"), ValueError, "Row 1 of ids"),
        (["x", "7"], ValueError, "'7' is already"),
        (None, ValueError, "Pass ids"),
    ],
)
def test_bad_ids_are_named_and_change_nothing(index, rows, ids, error, message):
    with pytest.raises(error, match=message):
        index.add(rows[:2], ids)
    assert index.ids.tolist() == ["a", "bc", "7"]
    assert "x" not in index


def test_a_value_of_the_wrong_kind_is_not_in_an_index(kind, index, rows):
    numbered = kind.new()
    numbered.add(rows, [1, 7, 2**63 - 1])
    assert all(each in numbered for each in (7, np.uint8(7), 2**63 - 1))
    assert not any(each in numbered for each in ("7", 7.0, True, -1, 2**64, None, [7]))
    assert "7" in index
    assert not any(each in index for each in (7, b"7", None, ["7"]))
    with pytest.raises(TypeError, match="ids are whole numbers"):
        numbered.search(rows, 1, allowed=index.filter("7"))


def test_a_single_query_gives_flat_results(index, rows):
    for single, batch in zip(index.search(rows[1], 4), index.search(rows[1:2], 4), strict=True):
        assert_array_equal(single, batch[0], strict=True)


def test_so_does_a_single_code_in_the_other_searches():
    (index := FlatIndex(64)).add(CODES, ["a", "bc", "7"])
    weights, search = np.linspace(-1, 1, 64), index.search_asymmetric
    for single, batch in zip(search(weights, 4), search(weights[None], 4), strict=True):
        assert_array_equal(single, batch[0], strict=True)
    offsets, _, ids = index.range_search(CODES[2].view(np.uint8), 1)
    assert (offsets.tolist(), ids.tolist()) == ([0, 2], ["7", "bc"])
    with pytest.raises(ValueError, match=r"queries.reshape\(-1, 1\)"):
        index.search(CODES.ravel(), 1)

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from bitkin import MultiTaskAveraging, average

RNG = np.random.default_rng(0)
SHOPS = RNG.zipf(1.3, 4000) % 120
ROWS = pd.DataFrame({"country": SHOPS // 40, "city": SHOPS // 8 % 5, "shop": SHOPS % 8}).astype(str)
TRUTH = RNG.normal(size=15).repeat(8) + RNG.normal(0, 0.2, 120)
ROWS["score"], ROWS["spend"] = RNG.normal(TRUTH[SHOPS], 2), RNG.lognormal(TRUTH[SHOPS] / 2)
ROWS["bought"] = RNG.random(4000) < 0.2 + TRUTH[SHOPS] / 20
BY, RESULTS = ["country", "city", "shop"], ["count", "mean", "estimate", "std_error", "low", "high"]


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table])
def library(request):
    return request.param


@pytest.mark.parametrize("value", ["score", "spend", "bought"])
def test_it_gives_the_estimators_answer_in_the_same_library(library, value):
    frame = library(ROWS.to_dict("list"))
    found, model = (
        average(frame, BY, value, level=0.8),
        MultiTaskAveraging().fit(ROWS[value], SHOPS),
    )
    assert type(found) is type(frame)
    found = nw.from_native(found)
    assert found.columns == BY + RESULTS
    assert found.select(BY).rows() == sorted(set(ROWS[BY].itertuples(index=False, name=None)))
    expected = [
        model.counts_,
        model.sample_means_,
        model.means_,
        model.std_errors_,
        *model.interval(0.8),
    ]
    assert_allclose(found.select(RESULTS).to_numpy().T, expected, rtol=1e-6)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("value", ["score", "spend", "bought"])
def test_totals_give_the_same_as_rows(value, nested):
    expected = average(ROWS, BY, value, nested=nested)
    halves = ROWS.assign(half=np.arange(4000) % 2).groupby([*BY, "half"], as_index=False)[value]
    totals = halves.agg(["sum", "mean", "std", "size"])
    ways = [{"mean": "mean", "sd": "std", "n": "size"}, {"successes": "sum", "trials": "size"}]
    for way in ways[: 1 + (value == "bought")]:
        pd.testing.assert_frame_equal(average(totals, BY, **way, nested=nested), expected)


def test_nesting_helps_where_the_hierarchy_is_real_in_either_order():
    flat, nested = (average(ROWS, BY, "score", nested=each) for each in (False, True))
    errors = [((each.estimate - TRUTH) ** 2).mean() for each in (flat, nested)]
    assert errors[1] < 0.5 * errors[0]
    assert ((nested.low < TRUTH) & (nested.high > TRUTH)).mean() > 0.9
    upwards = ROWS.assign(shop=SHOPS, city=SHOPS // 8)
    assert_allclose(average(upwards, BY[::-1], "score", nested=True).estimate, nested.estimate)


def test_a_level_with_one_member_each_changes_nothing():
    rows = ROWS.assign(id=SHOPS, copy=SHOPS, world="earth")
    expected = average(rows, "id", "score").estimate
    for by in ["id"], ["world", "id"], ["world", "id", "copy"]:
        assert_allclose(average(rows, by, "score", nested=True).estimate, expected, atol=1e-6)


def test_missing_values_are_left_out_and_the_count_shows_it(library):
    columns = {
        "shop": [*"aabbbc", None, "d", "d"],
        "spend": [1.0, 3, None, 4, 7, None, 9, 2, np.nan],
    }
    found = nw.from_native(average(library(columns), "shop", "spend"))
    assert found["shop"].to_list() == [*"abcd"]
    assert found["count"].to_list() == [2, 2, 0, 1]
    assert found["mean"].is_null().to_list() == [False, False, True, False]
    assert found["low"][2] < 2 < found["estimate"][2] < 5.5 < found["high"][2]


def test_n_repeats_rows():
    rows = ROWS.assign(times=np.arange(4000) % 3 + 1)
    repeated = average(rows.loc[rows.index.repeat(rows.times)], "city", "score")
    assert_allclose(average(rows, "city", "score", n="times")[RESULTS], repeated[RESULTS])


@pytest.mark.parametrize(
    "key",
    [
        pd.Series(SHOPS.astype("M8[D]")).dt.tz_localize("Asia/Tokyo"),
        pd.Series(SHOPS.astype("M8[D]")).dt.to_period("M"),
        pd.Series(SHOPS.astype("M8[D]")).dt.date,
        pd.cut(SHOPS, [5, 20, 200, 300]),
        pd.Categorical.from_codes(SHOPS % 3, ["low", "middle", "high"]),
        [(int(shop) % 3, "a") for shop in SHOPS],
        pd.array(np.where(SHOPS > 9, SHOPS + 2**60, None), "Int64"),
    ],
)
def test_groups_and_their_order_are_pandas(key):
    rows = ROWS.assign(key=key).set_index("shop")
    expected = rows.groupby("key", observed=True, as_index=False).score.mean()
    found = average(rows, "key", "score")
    pd.testing.assert_series_equal(found.key, expected.key)
    assert_allclose(found["mean"], expected.score)


TOTALS = {
    "g": [*"abc"],
    "hits": [1, 5, 2],
    "tries": [4, 4, 4],
    "bad": [1, 1, -1],
    "big": [1.0, 1e200, 1],
}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"successes": "hits", "trials": "tries"},
            "'hits' has 5 in row 1, which is more than its 'tries'",
        ),
        ({"successes": "hits", "trials": "bad"}, "'bad' has -1 in row 2, but cannot be negative"),
        ({"mean": "hits", "sd": "bad", "n": "tries"}, "'bad' has -1 in row 2"),
        ({"value": "hits", "weight": "bad"}, "'bad' has -1 in row 2"),
        ({"value": "big"}, r"'big' has 1e\+200 in row 1"),
        ({"value": "g"}, "'g' (must hold numbers|has 'a' in row 0)"),
        ({"value": "Hits"}, "value='Hits' names no column"),
        ({"value": "hits", "by": ["g", "h"]}, "by='h' names no column"),
        ({"value": "hits", "by": ["g", "g"]}, "distinct"),
        ({"value": "hits", "successes": "hits", "trials": "tries"}, "one way.*value='hits', succ"),
        ({"mean": "hits", "n": "tries"}, "one way"),
        ({}, "This has none"),
        ({"value": "hits", "level": 95}, "level"),
    ],
)
def test_mistakes_name_the_column_and_the_row(library, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        average(library(TOTALS), **{"by": "g"} | options)

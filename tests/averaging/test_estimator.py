import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from bitkin import MultiTaskAveraging, load, multi_task_average, parent_similarity, save
from bitkin.averaging._moments import Moments

RNG = np.random.default_rng(0)
GROUPS = RNG.integers(20, size=150)
VALUES = RNG.normal(GROUPS % 3)
FORMS = {
    "small": lambda g: g.astype(np.uint8),
    "scattered": lambda g: (g - 10) * 2**58,
    "floats": lambda g: g / 4,
    "dates": lambda g: g.astype("M8[D]"),
    "text": lambda g: np.char.zfill(g.astype(str), 3),
    "list": lambda g: [f"é{i:02}" for i in g],
    "series": lambda g: pd.Series([f"{i:02}" for i in g]),
    "sliced": lambda g: pd.Series(["x", *(f"{i:02}" for i in g)])[1:],
    "nullable": lambda g: pd.array(g, "Int64"),
    "categorical": lambda g: pd.Categorical(g, np.arange(30)[::-1]),
    "Python dates": lambda g: g.astype("M8[D]").tolist(),
    "time zone": lambda g: pd.Series(g.astype("M8[D]")).dt.tz_localize("Europe/Helsinki"),
    "periods": lambda g: pd.Series(g.astype("M8[D]")).dt.to_period("D"),
    "durations": lambda g: pd.Series(g.astype("m8[h]")).astype(object),
    "bins": lambda g: pd.cut(g, np.arange(-1, 30)),
    "decimals": lambda g: [Decimal(int(i)) / 10 for i in g],
    "tuples": lambda g: [(int(i) // 4, f"{i % 4}") for i in g],
    "MultiIndex": lambda g: pd.MultiIndex.from_arrays([g // 4, g % 4]),
    "frame": lambda g: pd.DataFrame({"day": (g // 4).astype("M8[D]"), "shop": g % 4}),
    "polars text": lambda g: pl.Series([f"{i:02}" for i in g]),
    "polars categorical": lambda g: pl.Series([f"{i:02}" for i in g], dtype=pl.Categorical),
    "polars zone": lambda g: pl.Series(g.astype("M8[D]").astype("M8[us]")).dt.replace_time_zone(
        "UTC"
    ),
    "Arrow dictionary": lambda g: pa.array([f"{i:02}" for i in g]).dictionary_encode(),
    "Arrow dates": lambda g: pa.chunked_array([g.astype("M8[D]")]),
}


def fit(*data, **params):
    return MultiTaskAveraging(**params).fit(*data)


def assert_same(a, b):
    for name in "groups_", "counts_", "sample_means_", "means_", "std_errors_", "overall_mean_":
        assert_allclose(getattr(a, name), getattr(b, name), rtol=1e-9, atol=1e-12)


@given(st.integers(2, 3000), st.sampled_from([1, 2**40]), st.sampled_from([np.float32, np.float64]))
def test_the_moments_match_numpy(n_groups, stride, dtype):
    rng = np.random.default_rng(n_groups)
    groups = rng.permutation(np.arange(4 * n_groups) % n_groups)
    values = rng.normal(size=(len(groups), 2)).astype(dtype)
    model = fit(values, groups * stride, variances="sample")
    rows = values[np.argsort(groups)].reshape(n_groups, 4, 2).astype(float)
    assert_array_equal(model.groups_, np.arange(n_groups) * stride)
    assert_allclose(model.sample_means_, rows.mean(axis=1), atol=1e-12)
    assert_allclose(model.variances_, rows.var(axis=1, ddof=1) / 4, atol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_groups_of_any_type_fit_predict_and_save(form, tmp_path):
    expected, model = fit(VALUES, GROUPS), fit(VALUES, FORMS[form](GROUPS))
    save(model, tmp_path / "model")
    for twin in model, load(tmp_path / "model", mmap=True), pickle.loads(pickle.dumps(model)):
        assert_allclose(
            twin.predict(FORMS[form](np.array([3, 25]))), [expected.means_[3], VALUES.mean()]
        )
        assert_allclose(twin.interval(0.5), expected.interval(0.5))


def test_a_known_time_is_found_in_any_form_and_another_kind_is_refused():
    days = (GROUPS % 2).astype("M8[D]")
    forms = (
        days,
        days.astype("M8[ns]"),
        days.tolist(),
        pd.Series(days).astype(object),
        pl.Series(days),
    )
    for known in forms:
        model = fit(VALUES, known)
        for asked in forms:
            assert_array_equal(model.predict(asked), model.means_[GROUPS % 2])
            assert len(fit(VALUES, known).partial_fit(VALUES, asked).groups_) == 2
        for other in [1], ["1970-01-02"], [pd.Timestamp("1970-01-02", tz="UTC")]:
            with pytest.raises(TypeError, match="Convert them"):
                model.predict(other)


@pytest.mark.parametrize(
    "groups",
    [
        pa.array(["a", None, "b"]).dictionary_encode(),
        pl.Series([2**60, None, 2**60 + 1]),
        pd.array([2**60, None, 2**60 + 1], "Int64"),
        np.ma.masked_equal([1, 2, 3], 2),
        [("a", 1), ("a", None), ("b", 1)],
    ],
)
def test_a_null_joins_no_group(groups):
    with pytest.raises(ValueError, match=r"missing.*row 1"):
        fit([1, 2, 3], groups)


def test_a_labelled_similarity_is_matched_by_label(tmp_path):
    matrix, order = RNG.random((22, 22)), RNG.permutation(22)
    names = np.array([f"{i:02}" for i in range(22)])
    frame = pd.DataFrame(matrix, names, names).iloc[order, order[::-1]]
    expected = fit(VALUES, GROUPS, similarity=matrix[:20, :20])
    save(fit(VALUES, names[GROUPS], similarity=frame), tmp_path / "model")
    assert_allclose(load(tmp_path / "model").fit(VALUES, names[GROUPS]).means_, expected.means_)
    means, variances = (
        pd.Series(a, names[:20]) for a in (expected.sample_means_, expected.variances_)
    )
    assert_allclose(multi_task_average(means[::-1], variances, frame), expected.means_[::-1])
    with pytest.raises(ValueError, match="has no label '07'"):
        fit(VALUES, names[GROUPS], similarity=frame.drop(index="07", columns="07"))


def test_partial_fit_joins_each_group_only_a_few_times(monkeypatch):
    sizes, merged, model = [], Moments.merged, MultiTaskAveraging()
    monkeypatch.setattr(
        Moments, "merged", lambda m, *a: sizes.append(len(m.weight)) or merged(m, *a)
    )
    for chunk in range(200):
        model.partial_fit(VALUES, GROUPS + 20 * chunk)
    assert len(model.means_) == 4000
    assert sum(sizes) < 4 * 4000


def test_texts_that_share_a_hash_stay_apart(monkeypatch):
    monkeypatch.setattr("bitkin.averaging._groups.hash_texts", lambda *args: args[-1].fill(7))
    assert fit([1, 2, 3], pd.Series(["b", "", "b"])).counts_.tolist() == [1, 2]


def test_columns_are_independent():
    both = fit(np.column_stack([VALUES, VALUES**2]), GROUPS)
    assert_allclose(both.means_.T, [fit(v, GROUPS).means_ for v in (VALUES, VALUES**2)])
    assert both.predict([1, 99, 2]).shape == (3, 2)


def test_whole_weights_are_repeats_and_small_ones_have_no_scale():
    weights = RNG.integers(4, size=150) * (GROUPS != 5)
    assert_same(
        fit(VALUES, GROUPS, weights), fit(np.repeat(VALUES, weights), np.repeat(GROUPS, weights))
    )
    assert_allclose(*(fit(VALUES, GROUPS, weights / scale).interval() for scale in (3, 3000)))


@pytest.mark.filterwarnings("ignore:No group has two")
@pytest.mark.parametrize("similarity", ["auto", "minimax", parent_similarity(np.arange(20) % 3)])
def test_partial_fits_equal_one_fit(similarity, tmp_path):
    model, weights = MultiTaskAveraging(similarity), RNG.random(150) * 2
    for rows in np.split(np.arange(150), [1, 1, 9, 70]):
        save(model.partial_fit(VALUES[rows], GROUPS[rows], weights[rows]), tmp_path / "model")
        model = load(tmp_path / "model", mmap=True)
    assert_same(model, fit(VALUES, GROUPS, weights, similarity=similarity))


def test_a_matrix_waits_for_all_its_groups():
    with pytest.raises(NotFittedError, match="Only 1 of"):
        MultiTaskAveraging(np.ones((2, 2))).partial_fit([1], [1]).predict([1])


@pytest.mark.filterwarnings("ignore:No group has two")
@pytest.mark.parametrize("similarity", ["auto", "constant", "minimax", "matrix"])
@pytest.mark.parametrize(
    ("values", "groups", "expected"),
    [
        ([5], [0], [5]),
        ([1, 2, 6], [0, 0, 0], [3]),
        ([2, 2, 2], [0, 1, 2], [2, 2, 2]),
        ([1, 1, 4, 4], [0, 0, 1, 1], [1, 4]),
        ([1, 3, 0, 4], [0, 0, 1, 1], [2, 2]),
    ],
)
def test_degenerate_groups(similarity, values, groups, expected):
    matrix = np.ones((len(expected),) * 2)
    model = fit(
        values, groups, similarity=matrix if similarity == "matrix" else similarity, gamma="auto"
    )
    assert_allclose(model.means_, expected)
    assert (model.std_errors_ > 0).all() if np.ptp(values) else np.isnan(model.std_errors_).all()


def test_groups_of_one_row_shrink_and_have_errors():
    with pytest.warns(UserWarning, match="variance cannot be known.*successes and trials"):
        model = fit(VALUES, np.arange(150))
    assert model.means_.std() < VALUES.std() / 2
    assert (model.std_errors_ > 0).all()


def test_values_near_1e9_keep_their_spread():
    near = np.round(VALUES * 2**20) / 2**20
    small, large = fit(near, GROUPS), fit(near + 1e9, GROUPS)
    assert_allclose(large.variances_, small.variances_, rtol=1e-12)
    assert_allclose(large.means_ - 1e9, small.means_, atol=1e-6)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (([1, np.nan], [0, 1]), "values contains NaN in row 1"),
        (([1, 2], [0]), "2 rows, but groups has 1"),
        (([1, 2], [0, np.nan]), "missing.*row 1"),
        (([1, 2], pd.Series(["a", None])), "missing.*row 1"),
        (([1, 2], ["a", 1]), "uniformly strings or numbers"),
        (([1, 2], ["a", "b"]), "groups so far"),
        ((["x", "y"], [0, 1]), "must hold numbers"),
        (([1, 2], [0, 1], [1, -1]), "sample_weight is negative in row 1"),
        (([1, 2], [0, 1], [1]), "sample_weight has shape"),
        (([[1, 2]], [0]), "unlike the rows so far"),
    ],
)
def test_a_failed_partial_fit_names_the_cause_and_changes_nothing(data, message):
    model = fit(VALUES, GROUPS)
    before = pickle.dumps(model)
    with pytest.raises((TypeError, ValueError), match=message):
        model.partial_fit(*data)
    assert pickle.dumps(model) == before

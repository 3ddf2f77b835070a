"""The default is right for values of any shape."""

import numpy as np
import pytest
import risk
from numpy.testing import assert_allclose

from bitkin import MultiTaskAveraging


@pytest.mark.filterwarnings("ignore:The values of")
@pytest.mark.parametrize("shape", risk.SHAPES)
def test_estimates_are_unbiased_and_close_and_intervals_cover(shape):
    level, coverage, error = risk.simulated(risk.SHAPES[shape], n_seeds=6, typical_rows=40)
    assert level == pytest.approx(1, abs=0.1 if "0.1%" in shape else 0.05)
    assert 0.92 < coverage <= (1 if "0.1%" in shape else 0.98)
    assert error < 1.1


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 0), (0, 100), (5, 1), (-1, 1)])
def test_a_rare_value_leaves_the_mean_and_intervals_within_the_two(low, high):
    rng = np.random.default_rng(0)
    groups, values = rng.integers(500, size=20_000), np.where(rng.random(20_000) < 0.02, high, low)
    model = MultiTaskAveraging().fit(values, groups)
    assert (model.means_.mean() - low) / (values.mean() - low) == pytest.approx(1, abs=0.03)
    ends = (np.array(model.interval()) - low) / (high - low)
    assert ends.min() >= 0
    assert np.mean((ends.min(axis=0) < 0.02) & (ends.max(axis=0) > 0.02)) > 0.92


@pytest.mark.parametrize("shape", ["rates of 2.0%", "counts of 0.2", "amounts, 90% zeros"])
def test_intervals_are_lopsided_away_from_zero_and_mirror_with_the_values(shape):
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(300), 40)
    values = 1.0 * risk.SHAPES[shape](rng, 300)[2](groups)
    model = MultiTaskAveraging().fit(values, groups)
    low, high = model.interval()
    assert (low > 0).all()
    assert (high - model.means_ > 1.1 * (model.means_ - low)).all()
    mirrored = 1 if "rates" in shape else 0
    assert_allclose(
        MultiTaskAveraging().fit(mirrored - values, groups).interval(),
        mirrored - np.array([high, low]),
    )


@pytest.mark.parametrize("typos", [[100], [1e9], [1e3, -1e5, 1e3]])
def test_wild_values_are_named_and_leave_the_other_groups_alone(typos):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(200), 8)
    values = rng.normal(size=200)[groups] + rng.normal(size=1600)
    clean = MultiTaskAveraging().fit(values, groups)
    values[: 8 * len(typos) : 8] += typos
    with pytest.warns(UserWarning, match=r"The values of (\d, )*0"):
        model = MultiTaskAveraging().fit(values, groups)
    assert_allclose(model.means_[3:], clean.means_[3:], atol=0.03)
    assert_allclose(model.std_errors_[3:], clean.std_errors_[3:], rtol=0.05)


def test_a_small_shop_is_not_lifted_by_large_ones():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(100), 50)
    truth = np.geomspace(10, 10_000, 100)
    model = MultiTaskAveraging().fit(truth[groups] * rng.gamma(4, 1 / 4, 5000), groups)
    assert_allclose(model.means_, truth, rtol=0.25)


@pytest.mark.parametrize("value", [0, 1])
def test_no_event_at_all_still_has_an_error_bar(value):
    model = MultiTaskAveraging().fit(np.full(300, value), np.arange(300) % 3)
    assert_allclose(model.means_, value)
    assert (np.diff(model.interval(), axis=0) > 0.002).all()
    assert (np.diff(model.interval(), axis=0) < 0.05).all()

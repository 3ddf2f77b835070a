import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitkin import MTATargetEncoder, MultiTaskAveraging, load, save

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"shop": RNG.choice(["a", "b", "c", None], 200), "floor": RNG.choice([1, 2, np.nan], 200)}
)
SIGNAL = RNG.normal(size=200) + (X["shop"] == "a").to_numpy() - X["floor"].isna().to_numpy()
TARGETS = {
    "continuous": SIGNAL,
    "binary": np.where(SIGNAL > 0, "yes", "no"),
    "multiclass": np.digitize(SIGNAL, [-1, 1]),
}
NEW = pd.DataFrame({"shop": ["c", "new", None], "floor": [np.nan, 2, 7]})


@parametrize_with_checks([MTATargetEncoder(random_state=0)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", TARGETS)
def test_with_fixed_smoothing_it_is_target_encoder(kind, tmp_path):
    ours, theirs = (
        cls(smooth=5, random_state=0).set_output(transform="pandas")
        for cls in (MTATargetEncoder, TargetEncoder)
    )
    pd.testing.assert_frame_equal(*(e.fit_transform(X, TARGETS[kind]) for e in (ours, theirs)))
    pd.testing.assert_frame_equal(ours.transform(NEW), theirs.transform(NEW))
    assert ours.target_type_ == kind
    save(ours, tmp_path / "encoder")
    pd.testing.assert_frame_equal(load(tmp_path / "encoder").transform(NEW), theirs.transform(NEW))


def test_each_fold_is_multi_task_averaging_of_the_others():
    weights, shops = RNG.integers(1, 4, 200), X["shop"].fillna("none")
    encoded = MTATargetEncoder(cv=KFold(3)).fit_transform(X, SIGNAL, sample_weight=weights)
    for train, test in KFold(3).split(X):
        model = MultiTaskAveraging().fit(SIGNAL[train], shops[train], weights[train])
        assert_allclose(encoded[test, 0], model.predict(shops[test]))


def test_a_rows_own_target_does_not_leak():
    ids, y = np.arange(1000)[:, None] // 2, RNG.normal(size=1000)
    encoder = MTATargetEncoder(random_state=0)
    assert np.corrcoef(encoder.fit_transform(ids, y)[:, 0], y)[0, 1] < 0.1
    assert np.corrcoef(encoder.transform(ids)[:, 0], y)[0, 1] > 0.5


def test_given_categories_and_a_column_transformer():
    encoder = MTATargetEncoder([["b", "a", "z"]]).fit(X[["shop"]], SIGNAL)
    assert_allclose(encoder.transform(pd.DataFrame({"shop": ["c", "z"]})), SIGNAL.mean())
    both = make_column_transformer((MTATargetEncoder(), ["shop"]), verbose_feature_names_out=False)
    assert_array_equal(
        both.fit(X, TARGETS["multiclass"]).get_feature_names_out(), ["shop_0", "shop_1", "shop_2"]
    )


@pytest.mark.parametrize("routed", [False, True])
def test_rows_of_one_group_do_not_leak_into_each_other(routed):
    patients = np.arange(200) // 10
    y, encoder = RNG.normal(size=20)[patients], MTATargetEncoder(random_state=0)
    with config_context(enable_metadata_routing=routed):
        model = make_pipeline(encoder, "passthrough") if routed else encoder
        encoded = model.fit_transform(patients[:, None], y, groups=patients)
    assert np.corrcoef(encoded[:, 0], y)[0, 1] < 0


@pytest.mark.parametrize("n_prices", [20, 200])
def test_whole_prices_point_to_target_type(n_prices):
    prices = 200_000 + 137 * (np.arange(200) % n_prices)
    with pytest.warns(UserWarning, match="target_type"):
        MTATargetEncoder().fit(X, prices)
    assert MTATargetEncoder(target_type="continuous").fit_transform(X, prices).shape == (200, 2)


def test_rare_rates_are_encoded_without_bias():
    ads, clicks = RNG.integers(500, size=(20_000, 1)), RNG.random(20_000) < 0.02
    encoded = MTATargetEncoder().fit_transform(ads, clicks)
    assert encoded.mean() == pytest.approx(clicks.mean(), rel=0.03)


def test_a_polars_frame_keeps_each_columns_type():
    frame = pl.DataFrame(
        {"id": np.arange(200) % 4 + 2**60, "day": X["floor"].astype("M8[ns]").to_numpy()}
    )
    encoder = MTATargetEncoder().fit(frame, SIGNAL)
    assert [len(each) for each in encoder.categories_] == [4, 3]
    assert len(np.unique(encoder.transform(frame)[:, 1])) == 3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold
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

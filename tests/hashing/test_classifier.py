import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from bitkin import HammingNeighborsClassifier, LSHHasher, load, save


@pytest.mark.parametrize("asymmetric", [False, True])
def test_the_vote_matches_a_plain_count_with_ties_to_the_nearest(digits, asymmetric):
    hasher = LSHHasher(16, random_state=0).fit(digits.X)
    model = HammingNeighborsClassifier(FrozenEstimator(hasher), 4, asymmetric=asymmetric)
    model.fit(digits.X, digits.y)
    queries = (hasher.query_weights if asymmetric else hasher.transform)(digits.X_test)
    scores = np.float32(queries.astype(float) @ hasher.transform(digits.X).T)
    votes = digits.y[np.argsort(-scores, kind="stable")[:, :4]].tolist()
    assert model.predict(digits.X_test).tolist() == [max(row, key=row.count) for row in votes]
    shares = [np.bincount(row, minlength=10) / 4 for row in votes]
    assert_allclose(model.predict_proba(digits.X_test), shares, atol=1e-9)


def test_it_saves_with_its_hasher_and_the_names_of_its_classes(digits, tmp_path):
    names = np.char.add("número ", digits.y.astype(str))
    model = HammingNeighborsClassifier(LSHHasher(random_state=0)).fit(digits.X, names)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict(digits.X_test), model.predict(digits.X_test), strict=True)
    assert repr(loaded) == repr(model)


def test_a_grid_search_reaches_the_hashers_parameters(digits):
    model = HammingNeighborsClassifier(LSHHasher(random_state=0))
    search = GridSearchCV(model, {"hasher__n_bits": [4, 128]}, cv=2).fit(digits.X, digits.y)
    assert search.best_params_ == {"hasher__n_bits": 128}

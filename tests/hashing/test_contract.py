"""What holds for every hasher."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitkin import (
    HammingNeighborsClassifier,
    HDMLHasher,
    ITQHasher,
    LSHHasher,
    load,
    pack_bits,
    save,
)

HASHERS = {
    "linear": HDMLHasher(20, n_steps=30, batch_size=64, random_state=0),
    "net": HDMLHasher(20, hidden_layer_sizes=(9, 7), n_steps=30, batch_size=64, random_state=0),
    "itq": ITQHasher(20, n_iter=5, random_state=0),
    "lsh": LSHHasher(20, random_state=0),
}


@pytest.fixture(params=HASHERS)
def hasher(request):
    return clone(HASHERS[request.param])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        *HASHERS.values(),
        HammingNeighborsClassifier(HASHERS["linear"]),
        HammingNeighborsClassifier(LSHHasher(random_state=0), asymmetric=True),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_bits", [1, 20, 130])
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_four_outputs_agree(hasher, digits, n_bits, labelled):
    hasher.set_params(n_bits=n_bits).fit(digits.X, digits.y if labelled else None)
    outputs, weights = hasher.project(digits.X_test), hasher.query_weights(digits.X_test)
    assert (outputs.shape, outputs.dtype, weights.dtype) == ((898, n_bits), np.float32, np.float32)
    assert_array_equal(hasher.encode(digits.X_test), pack_bits(outputs))
    assert_array_equal(hasher.transform(digits.X_test), np.where(outputs > 0, 1, -1))
    assert_array_equal(weights > 0, outputs > 0)
    assert hasher.encode(digits.X[:0]).shape == (0, -(-n_bits // 64))
    assert abs((outputs > 0).mean() - 0.5) < 0.2


@pytest.mark.parametrize(
    "form",
    [
        np.uint8,
        np.float16,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        scipy.sparse.coo_matrix,
        scipy.sparse.csr_array,
    ],
)
def test_every_form_of_x_gives_the_same_outputs(hasher, digits, form):
    expected = hasher.fit(digits.X, digits.y).project(digits.X)
    assert_allclose(hasher.project(form(digits.X)), expected, atol=1e-3)
    assert (
        abs(digits.score(clone(hasher).fit(form(digits.X), digits.y)) - digits.score(hasher)) < 0.08
    )


@pytest.mark.parametrize(
    "change", [lambda X: X + 1e9, lambda X: X * 1e-60, lambda X: X * 1e60, lambda X: np.tile(X, 30)]
)
def test_offsets_units_and_repeated_features_do_no_harm(hasher, digits, change):
    expected = digits.score(hasher.fit(digits.X, digits.y))
    assert digits.score(hasher.fit(change(digits.X), digits.y), change) > expected - 0.1


def test_a_seed_repeats_the_fit_and_another_does_not(hasher, digits):
    a, b, c = (
        hasher.set_params(random_state=seed).fit(digits.X, digits.y).project(digits.X)
        for seed in (1, 1, 2)
    )
    assert_array_equal(a, b)
    assert not np.array_equal(a, c)


@pytest.mark.parametrize("mmap", [False, True])
def test_saving_and_pickling_keep_everything(hasher, digits, tmp_path, mmap):
    frame = pd.DataFrame(digits.X).add_prefix("píxel ")
    hasher.set_params(random_state=np.random.RandomState(0)).fit(frame, digits.y)
    save(hasher, tmp_path / "model")
    for twin in load(tmp_path / "model", mmap=mmap), pickle.loads(pickle.dumps(hasher)):
        assert vars(twin).keys() == vars(hasher).keys()
        assert_array_equal(twin.feature_names_in_, frame.columns)
        assert_array_equal(twin.query_weights(frame), hasher.query_weights(frame))
        assert_array_equal(
            clone(twin).fit(frame, digits.y).encode(frame),
            clone(hasher).fit(frame, digits.y).encode(frame),
        )


def test_an_unfitted_hasher_says_so(hasher, digits, tmp_path):
    with pytest.raises(NotFittedError):
        hasher.encode(digits.X)
    with pytest.raises(NotFittedError):
        save(hasher, tmp_path / "model")


def with_value(value, form=np.asarray):
    X = np.ones((40, 3))
    X[:20], X[17, 1] = 0, value
    return form(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (with_value(np.nan), "NaN in row 17"),
        (with_value(-np.inf, scipy.sparse.csr_array), "infinity in row 17"),
        (1e200 * with_value(1.0), "too large"),
        (np.full((40, 3), 0.1), "all have one value"),
    ],
)
def test_a_failed_fit_changes_nothing(hasher, digits, X, message):
    before = pickle.dumps(hasher.fit(digits.X, digits.y))
    with pytest.raises(ValueError, match=message):
        hasher.fit(X, np.arange(40) % 2)
    assert pickle.dumps(hasher) == before


def test_encode_names_what_is_wrong_with_x(hasher, digits):
    hasher.fit(digits.X, digits.y)
    with pytest.raises(ValueError, match=r"63 features.*expecting 64"):
        hasher.encode(digits.X[:, 1:])
    for factor, message in (np.nan, "NaN in row 1"), (1e100, "Row 1 of X is so much larger"):
        with pytest.raises(ValueError, match=message):
            hasher.encode(digits.X[:2] * [[1], [factor]])


@pytest.mark.filterwarnings("ignore:Training learned nothing")
def test_a_mapped_x_is_never_copied_whole(hasher, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (1_000_000, 48))
    np.random.default_rng(0).standard_normal(dtype=np.float32, out=X)
    y = X[:, 0] > 0
    tracemalloc.start()
    hasher.fit(np.load(tmp_path / "x.npy", mmap_mode="r"), y).encode(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_verbose_shows_a_bar_and_quiet_shows_nothing(hasher, digits, capsys):
    hasher.fit(digits.X, digits.y).encode(digits.X)
    assert capsys.readouterr() == ("", "")
    hasher.set_params(verbose=True).encode(digits.X)
    assert "encoding" in capsys.readouterr().err

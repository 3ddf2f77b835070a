import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_multilabel_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from bitkin import (
    HammingNeighborsClassifier,
    HDMLHasher,
    ITQHasher,
    LSHHasher,
    hamming_distances,
    load,
    save,
)
from bitkin.hashing import _objectives
from bitkin.metrics import neighbor_precision, neighbor_recall


def quick(n_bits=32, **params):
    defaults = {"n_steps": 300, "batch_size": 256, "random_state": 0, "n_threads": 1}
    return HDMLHasher(n_bits, **defaults | params)


def nearest(hasher, X, queries, k):
    distances = hamming_distances(hasher.encode(queries), hasher.encode(X))
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


class Tanh:
    def initialize(self, n_inputs, n_outputs, rng):
        return [rng.normal(0, 0.1, (n_inputs, 50)), rng.normal(0, 0.1, (50, n_outputs))]

    def forward(self, weights, x):
        hidden = np.tanh(x @ weights[0])
        return hidden @ weights[1], (x, hidden)

    def backward(self, weights, memo, gradient):
        x, hidden = memo
        return [x.T @ (gradient @ weights[1].T * (1 - hidden**2)), hidden.T @ gradient]


PAPER = {
    "objective": "bound",
    "margin": 1,
    "optimizer": "sgd",
    "momentum": 0,
    "output_scale": None,
    "noise": 0,
    "weight_decay": 1e-4,
    "learning_rate": 3,
    "n_steps": 1000,
}


@pytest.mark.parametrize(
    ("params", "least"),
    [
        ({}, 0.85),
        ({"objective": "bound"}, 0.8),
        ({"objective": "softmax"}, 0.85),
        ({"hidden_layer_sizes": (64,)}, 0.93),
        ({"map": Tanh()}, 0.9),
        ({"n_components": None}, 0.85),
        ({"metric": "cosine"}, 0.8),
        (PAPER, 0.72),
    ],
)
def test_labels_give_better_neighbors_than_the_pixels(digits, params, least):
    assert digits.score(quick(**params).fit(digits.X, digits.y)) > least


def test_the_bound_falls_and_stays_above_the_loss(digits, tier):
    history = quick(objective="bound").fit(digits.X, digits.y).history_
    assert history["step"].tolist() == list(range(0, 300, 20))
    assert (history["bound"] >= history["loss"]).all()
    assert history["bound"][-1] < history["bound"][0] / 2


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y.astype(str),
        lambda y: y.astype(float)[:, None],
        lambda y: y.astype(object),
        lambda y: pd.Series(y.astype(str), dtype="category"),
        lambda y: np.eye(10)[y],
        lambda y: scipy.sparse.csr_matrix(np.eye(10, dtype=bool)[y]),
    ],
)
def test_classes_in_any_form_give_the_same_codes(digits, form):
    a, b = (quick(n_steps=20).fit(digits.X, y) for y in (digits.y, form(digits.y)))
    assert_array_equal(a.encode(digits.X), b.encode(digits.X))


def test_triplets_alone_teach_the_classes(digits):
    triplets = np.random.default_rng(0).integers(len(digits.y), size=(100_000, 3))
    anchor, pos, neg = digits.y[triplets.T]
    triplets = triplets[(anchor == pos) & (anchor != neg)]
    for early_stopping in False, True:
        hasher = quick(early_stopping=early_stopping).fit(digits.X, triplets=triplets)
        assert digits.score(hasher) > 0.85
    assert hasher.validation_scores_.max() > 0.95


def test_triplets_too_few_to_validate_leave_the_codes_alone(digits):
    hasher = quick().fit(digits.X, triplets=[[0, 5, 1], [1, 7, 0], [2, 3, 4]])
    assert hasher.method_ == "itq"
    itq = ITQHasher(32, random_state=0).fit(digits.X)
    assert_array_equal(hasher.encode(digits.X), itq.encode(digits.X))


def test_label_sets_give_better_neighbors_than_itq():
    X, Y = make_multilabel_classification(1500, 100, n_classes=20, random_state=0)
    ours, theirs = (
        neighbor_precision(
            Y[1200:], Y[:1200], nearest(h.fit(X[:1200], Y[:1200]), X[:1200], X[1200:], 10)
        )
        for h in (quick(), ITQHasher(32, random_state=0))
    )
    assert ours > theirs + 0.03


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_without_labels_the_codes_keep_more_neighbors_than_itq(digits, metric):
    X, queries = digits.X, digits.X_test
    truth = np.argsort(cdist(queries, X, metric))[:, :10]
    hasher = quick(32, metric=metric).fit(X)
    ours = neighbor_recall(truth, nearest(hasher, X, queries, 20))
    if metric == "cosine":
        assert_allclose(hasher.project(7 * X), hasher.project(scipy.sparse.csr_array(X)), atol=1e-3)
        X, queries = normalize(X), normalize(queries)
    itq = ITQHasher(32, random_state=0).fit(X)
    assert ours > neighbor_recall(truth, nearest(itq, X, queries, 20)) + 0.02


def test_with_labels_the_units_of_each_feature_do_not_matter(digits):
    units = 10 ** np.random.default_rng(0).uniform(-4, 4, 64)
    assert digits.score(quick().fit(digits.X * units, digits.y), lambda X: X * units) > 0.85


def test_sorted_unbalanced_and_duplicated_rows_with_a_class_of_one(digits):
    rows = np.concatenate([np.flatnonzero(digits.y == 0)] * 50 + [np.argsort(digits.y)])
    y = digits.y[rows]
    y[0] = 99
    assert digits.score(quick().fit(digits.X[rows], y)) > 0.75


def test_more_bits_than_features_can_separate_rings():
    X, y = make_circles(900, noise=0.1, factor=0.3, random_state=0)
    model = HammingNeighborsClassifier(quick(64)).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.97


def test_sparse_rows_with_50_000_features():
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=700)
    words = rng.integers(50_000, size=(700, 30))
    words[:, :8] = 40 * y[:, None] + rng.integers(40, size=(700, 8))  # unsorted, and repeated
    X = scipy.sparse.csr_array(
        (np.ones(words.size), words.ravel(), 30 * np.arange(701)), (700, 50_000)
    )
    model = HammingNeighborsClassifier(quick(n_components=64)).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.95
    assert_array_equal(X.indices, words.ravel())


def test_warm_start_goes_on_from_a_saved_model(digits, tmp_path):
    hasher = quick().fit(digits.X, digits.y)
    save(hasher, tmp_path / "model")
    warm = load(tmp_path / "model", mmap=True).set_params(warm_start=True, n_steps=5)
    warm.fit(digits.X[:300], digits.y[:300])
    assert 0.9 < np.mean(warm.transform(digits.X) == hasher.transform(digits.X)) < 1
    assert warm.history_["bound"][0] < 0.85 * hasher.history_["bound"][0]
    with pytest.raises(ValueError, match="warm_start needs"):
        warm.set_params(n_bits=8).fit(digits.X, digits.y)


@pytest.mark.parametrize("labelled", [True, False])
def test_early_stopping_ends_a_run_that_has_stopped_gaining(digits, labelled):
    hasher = quick(early_stopping=True, n_iter_no_change=2, n_steps=2500, batch_size=128)
    hasher.fit(digits.X, digits.y if labelled else None)
    assert hasher.n_steps_ < 2500
    assert len(hasher.validation_scores_) == -(-hasher.n_steps_ // 100)
    assert digits.score(hasher) > (0.8 if labelled else 0.5)


@pytest.mark.parametrize("n_features", [250, 1500])
def test_held_out_rows_are_not_trained_on(n_features):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, n_features)), np.arange(200) % 2  # can only be memorised
    hasher = quick(early_stopping=True, n_iter_no_change=99, validation_fraction=0.3, noise=0)
    with pytest.warns(ConvergenceWarning, match="learned nothing"):
        assert hasher.fit(X, y).validation_scores_.max() < 0.65


def test_a_map_of_ones_own_pickles_but_is_not_saved(digits, tmp_path):
    hasher = quick(map=Tanh(), n_steps=20).fit(digits.X, digits.y)
    assert_array_equal(pickle.loads(pickle.dumps(hasher)).encode(digits.X), hasher.encode(digits.X))
    with pytest.raises(TypeError, match=r"is a Tanh.*pickle"):
        save(hasher, tmp_path / "model")


def test_divergence_collapse_and_harm_are_reported(digits):
    class Dead(Tanh):
        def forward(self, weights, x):
            return super().forward(weights, 0 * x)

    class Uphill(Tanh):
        def backward(self, weights, memo, gradient):
            return super().backward(weights, memo, -gradient)

    with pytest.raises(ValueError, match="diverged"):
        quick(optimizer="sgd", learning_rate=1e4).fit(digits.X, digits.y)
    with pytest.raises(ValueError, match="collapsed"):
        quick(map=Dead()).fit(digits.X, digits.y)
    with pytest.warns(ConvergenceWarning, match="worse"):
        quick(map=Uphill()).fit(digits.X, digits.y)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": [1] * 6}, "only one class"),
        ({"y": range(6)}, "Every class of y has one row"),
        ({"y": [0, 1]}, "X has 6 rows, but y has 2"),
        ({"y": [0, 0, 1, 1, 0.5, 1]}, "0.5 in row 4"),
        ({"y": [0, 0, 1, 1, np.nan, 1]}, "NaN in row 4"),
        ({"y": ["a", "a", "b", None, "b", "b"]}, "None in row 3"),
        ({"y": ["a", "a", "b", np.nan, "b", "b"]}, "nan in row 3"),
        ({"y": [[0], [0, 1]] * 3}, "MultiLabelBinarizer"),
        ({"y": [[0, 1], [1, 2]] * 3}, "row 1 holds 2"),
        ({"y": np.ones((6, 2))}, "same labels"),
        ({"y": np.eye(6)}, "No label of y is on two rows"),
        ({"triplets": [[0, 1, 2], [0, 1, 6]]}, r"Triplet 1, \[0, 1, 6\], is out of range"),
        ({"triplets": [[0, -1, 2]]}, "out of range"),
        ({"triplets": [[0, 1, 1]]}, "no code can satisfy"),
        ({"triplets": [[0, 1]]}, "shape"),
        ({"triplets": [[0.0, 1, 2]]}, "integer"),
        ({"triplets": [[0, 1, 2]], "y": [0, 1] * 3}, "not both"),
    ],
)
def test_bad_supervision_is_named(given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick().fit(np.eye(6), **given)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_bits", 0),
        ("hidden_layer_sizes", (0,)),
        ("map", "net"),
        ("metric", "l1"),
        ("n_components", 0),
        ("objective", "hinge"),
        ("margin", np.nan),
        ("output_scale", 0),
        ("noise", -1),
        ("n_steps", 1.5),
        ("batch_size", 10**6),
        ("optimizer", None),
        ("learning_rate", 0),
        ("validation_fraction", 1),
    ],
)
def test_a_bad_parameter_is_named(digits, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        HDMLHasher(**{name: value}).fit(digits.X, digits.y)


def test_itq_beats_random_projections_and_its_own_start(digits):
    itq, start, lsh = (
        digits.score(hasher.set_params(random_state=0).fit(digits.X))
        for hasher in (ITQHasher(32), ITQHasher(32, n_iter=0), LSHHasher(32))
    )
    assert itq > start + 0.02 > lsh + 0.02


@pytest.mark.slow
def test_the_default_on_real_embeddings_beats_their_floats(real_data):
    data = np.load(real_data / "banking77/banking77.npz")
    hasher = HDMLHasher(random_state=0).fit(data["X_train"], data["y_train"])
    ids = nearest(hasher, data["X_train"], data["X_test"], 100)
    assert neighbor_precision(data["y_test"], data["y_train"], ids) > 0.81


@pytest.mark.parametrize("as_triplets", [False, True])
def test_rare_telling_features_survive_the_reduction_of_wide_data(as_triplets):
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    X = 1.0 * (rng.random((900, 1500)) < np.where(np.arange(1500) < 1450, 0, 0.3))
    X[np.arange(900)[:, None], 100 * y[:, None] + rng.integers(100, size=(900, 4))] = 1
    X, hasher = scipy.sparse.csr_array(X), quick(n_components=32)
    if as_triplets:
        steps = 3 * rng.integers(200, size=(3000, 3))
        hasher.fit(X[:600], triplets=(steps + [0, 0, 1] + np.arange(3000)[:, None]) % 600)
    else:
        hasher.fit(X[:600], y[:600])
    assert neighbor_precision(y[600:], y[:600], nearest(hasher, X[:600], X[600:], 10)) > 0.8


def test_the_default_ends_on_the_bound_and_any_loss_goes_through_the_programme(digits, monkeypatch):
    calls = []
    for name in "infer_hinge", "infer_any_loss":
        kernel = getattr(_objectives, name)
        monkeypatch.setattr(
            _objectives, name, lambda *a, k=kernel, n=name: calls.append(n) or k(*a)
        )
    hasher = quick().fit(digits.X, digits.y)
    assert (hasher.method_, len(calls)) == ("smooth, then bound", 24 + len(hasher.history_["step"]))
    calls.clear()
    hasher = quick(loss=np.log1p(np.exp(np.arange(-32, 33) + 2))).fit(digits.X, digits.y)
    assert (hasher.method_, {*calls}) == ("bound", {"infer_any_loss"})
    assert digits.score(hasher) > 0.8
    with pytest.raises(ValueError, match="65 values"):
        quick(loss=[0, 1]).fit(digits.X, digits.y)


@pytest.mark.parametrize("layers", [(), (32,)])
def test_wrong_supervision_leaves_itqs_codes(digits, layers):
    rng, itq = np.random.default_rng(0), ITQHasher(32, random_state=0).fit(digits.X)
    triplets = rng.permutation(len(digits.y) // 3 * 3).reshape(-1, 3).repeat(9, axis=0)
    for given in {"y": rng.permutation(digits.y)}, {"triplets": triplets}:
        with pytest.warns(ConvergenceWarning, match="learned nothing"):
            hasher = quick(hidden_layer_sizes=layers).fit(digits.X, **given)
        assert_array_equal(hasher.encode(digits.X_test), itq.encode(digits.X_test))

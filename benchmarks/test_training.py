"""The time that training takes, on one thread."""

from functools import partial

import numpy as np
import pytest
import retrieval

import bitkin

MODELS = {
    "linear": {},
    "linear, the bound": {"objective": "bound"},
    "net": {"hidden_layer_sizes": (512,)},
}


def fit(X, y, **params):
    return bitkin.HDMLHasher(random_state=0, n_threads=1, **params).fit(X, y)


@pytest.mark.parametrize("n_bits", [32, 64, 128, 256])
def test_inference(race, report, n_bits):
    outputs = np.random.default_rng(0).normal(0, 3, (3, 2000, n_bits)).astype(np.float32)
    infer = partial(bitkin.loss_augmented_inference, *outputs, n_threads=1)
    fast, slow = race(partial(infer, method="linear"), partial(infer, method="dp"), rounds=20)
    row = {
        "bits": n_bits,
        "programme, µs a triplet": f"{slow / 2000 * 1e6:.2f}",
        "O(q)": f"{fast / 2000 * 1e6:.2f}",
        "ratio": f"{slow / fast:.0f}",
    }
    report("Loss-augmented inference", row)


@pytest.mark.parametrize("model", MODELS)
def test_fit_beside_itq(race, report, real_data, model):
    data, fitted = retrieval.load("mnist"), []
    ours, theirs = race(
        lambda: fitted.append(fit(data.X, data.y, **MODELS[model])),
        lambda: data.train_faiss("ITQ64,LSH"),
        rounds=2,
    )
    error, precision = data.score(data.search(fitted[0]))
    row = {
        "model": model,
        "faiss ITQ, s": f"{theirs:.1f}",
        "bitkin, s": f"{ours:.1f}",
        "ratio": f"{ours / theirs:.1f}",
        "error": f"{error:.2f}",
        "precision": f"{precision:.1f}",
    }
    report("Fitting MNIST, 64 bits", row)


@pytest.mark.parametrize(("n", "labelled"), [(10_000, True), (100_000, True), (10_000, False)])
def test_ten_times_the_rows(race, report, n, labelled):
    rng = np.random.default_rng(0)
    y = rng.integers(100, size=10 * n)
    X = rng.standard_normal((10 * n, 128), np.float32)
    X += rng.standard_normal((100, 128), np.float32)[y] / 3
    large, small = race(
        lambda: fit(X, y if labelled else None),
        lambda: fit(X[:n], y[:n] if labelled else None),
        rounds=1,
    )
    row = {
        "labels": labelled,
        "rows": f"{n:,}",
        "s": f"{small:.1f}",
        "at ten times": f"{large:.1f}",
    }
    report("Ten times the rows, 128 features", row | {"ratio": f"{large / small:.1f}"})

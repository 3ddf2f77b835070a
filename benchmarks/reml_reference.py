"""REML's objective in plain NumPy, and an independent solver for it."""

import numpy as np
import scipy.optimize


def with_intercept(X, model):
    return np.column_stack([X, np.full(len(X), model.intercept_scale_)])


def minimum(X, Y, rank, alpha, beta, gamma):
    """L-BFGS on all of U, V and H at once, with |z| smoothed less and less."""
    shapes = (X.shape[1], rank), (rank, Y.shape[1]), (X.shape[1], Y.shape[1])
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def objective(flat, smoothing):
        U, V, H = (
            part.reshape(s) for part, s in zip(np.split(flat, ends[:-1]), shapes, strict=True)
        )
        Z = X @ H
        error, size = X @ U @ V + Z - Y, np.hypot(Z, smoothing)
        value = (error**2).sum() + alpha * (H**2).sum() + gamma * size.sum()
        value += beta * ((U**2).sum() + (V**2).sum())
        back = X.T @ error
        gradients = (
            back @ V.T + beta * U,
            U.T @ back + beta * V,
            back + alpha * H + gamma / 2 * X.T @ (Z / size),
        )
        return value, 2 * np.concatenate([g.ravel() for g in gradients])

    flat = np.random.default_rng(0).normal(0, 0.1, ends[-1])
    for smoothing in 1e-1, 1e-2, 1e-3, 1e-4, 1e-5:
        options = {"maxiter": 3000, "ftol": 1e-13}
        flat = scipy.optimize.minimize(
            objective, flat, (smoothing,), "L-BFGS-B", True, options=options
        ).x
    return objective(flat, 1e-300)[0]


def small_problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 12)) / 12**0.5
    scores = X @ rng.normal(size=(12, 2)) @ rng.normal(size=(2, 10)) + X @ rng.normal(size=(12, 10))
    return X, (scores > 1).astype(int)

"""The directions in feature space that a reduction keeps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from .._util.estimators import Matrix
from .._util.memory import allocate

Floats = NDArray[np.float32]

WIDE = 1200  # with more features than this, their covariance is not formed


@dataclass(frozen=True)
class Sample:
    """Centred rows, in blocks. A sparse block comes with the row still to be subtracted."""

    blocks: Callable[[], Iterator[tuple[Matrix, Floats | None]]]
    shape: tuple[int, int]

    def scatter(self) -> NDArray[np.float64]:
        total = np.zeros((self.shape[1],) * 2)
        for values, shift in self.blocks():
            dense = values if shift is None else values.toarray() - shift
            total += dense.T @ dense
        return total

    def times(self, columns: Floats) -> Floats:
        return np.vstack(
            [x @ columns if s is None else x @ columns - s @ columns for x, s in self.blocks()]
        )

    def transposed_times(self, columns: Floats) -> Floats:
        total, first = np.zeros((self.shape[1], columns.shape[1]), np.float32), 0
        for values, shift in self.blocks():
            part, first = columns[first : first + values.shape[0]], first + values.shape[0]
            total += values.T @ part
            if shift is not None:
                total -= np.outer(shift, part.sum(axis=0))
        return total


def find_axes(sample: Sample, n_axes: int, rng: np.random.Generator, sets: Any = None) -> Floats:
    """Principal axes, scaled so that the mean variance along them is 1.

    What separates classes in wide data is often a few rare features, which no leading axis has.
    So given `sets`, a sparse matrix of rows by sets of similar rows, half of the axes there are
    the directions that predict those sets.
    """
    n_rows, n_features = sample.shape
    subspace = None
    if n_features <= max(WIDE, n_axes + 16):
        scatter = sample.scatter()
    else:
        n_predictive = 0 if sets is None else min(n_axes // 2, sets.shape[1])
        n_leading = min(n_rows, (n_axes - n_axes // 2) if n_predictive else n_axes + 16)
        subspace = _leading_subspace(sample, n_leading, rng)
        if n_predictive:
            predictive = _ridge(sample, _as_targets(sets, n_predictive, rng))
            subspace = _span(np.hstack([subspace, predictive]))
        scores = sample.times(subspace)
        scatter = (scores.T @ scores).astype(np.float64)
    variances, axes = np.linalg.eigh(scatter / n_rows)
    keep = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:n_axes]
    axes = (axes[:, keep] / np.sqrt(variances[keep].mean())).astype(np.float32)
    return axes if subspace is None else subspace @ axes


def _orthonormal(columns: Floats) -> Floats:
    return np.ascontiguousarray(scipy.linalg.qr(columns, mode="economic", check_finite=False)[0])


def _span(columns: Floats) -> Floats:
    """An orthonormal basis of the columns, which may be dependent."""
    columns = columns / (np.linalg.norm(columns, axis=0) + 1e-30)
    values, vectors = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    keep = values > 1e-4
    return columns @ (vectors[:, keep] / np.sqrt(values[keep])).astype(np.float32)


def _leading_subspace(sample: Sample, width: int, rng: np.random.Generator) -> Floats:
    """Randomised subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    basis = allocate((sample.shape[1], width), np.float32, "The basis")
    rng.standard_normal(dtype=np.float32, out=basis)
    for _ in range(4):
        basis = _orthonormal(sample.transposed_times(sample.times(basis)))
    return basis


def _as_targets(sets: Any, width: int, rng: np.random.Generator) -> Floats:
    """At most `width` columns that vary little inside each set."""
    if sets.shape[1] <= width:
        return sets.toarray()
    targets = rng.standard_normal((sets.shape[0], width), np.float32)
    for _ in range(3):
        targets = _orthonormal(sets @ (sets.T @ targets))
    return targets


def _ridge(sample: Sample, targets: Floats) -> Floats:
    """A few rounds of conjugate gradients. The penalty is a row's mean squared length."""

    def dots(a: Floats, b: Floats) -> Floats:
        return np.einsum("ij,ij->j", a, b) + 1e-30

    residual = sample.transposed_times(targets)
    weights, direction, size = np.zeros_like(residual), residual.copy(), dots(residual, residual)
    for _ in range(8):
        image = sample.transposed_times(sample.times(direction)) + sample.shape[1] * direction
        step = size / dots(direction, image)
        weights += step * direction
        residual -= step * image
        size, previous = dots(residual, residual), size
        direction = residual + size / previous * direction
    return weights

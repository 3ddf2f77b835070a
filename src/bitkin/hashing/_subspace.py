"""The directions in feature space that a reduction keeps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.arrays import Doubles, Floats, Matrix
from .._linalg.gradients import conjugate_gradients
from .._linalg.subspace import iterate
from .._util.memory import allocate

WIDE = 1200  # with more features than this, their covariance is not formed


@dataclass(frozen=True)
class Sample:
    """Centred rows, in blocks. A sparse block comes with the row still to be subtracted."""

    blocks: Callable[[], Iterator[tuple[Matrix, Floats | None]]]
    shape: tuple[int, int]

    def scatter(self) -> Doubles:
        total = np.zeros((self.shape[1],) * 2)
        for values, shift in self.blocks():
            dense = values if shift is None else values.toarray() - shift
            total += dense.T @ dense
        return total

    def times(self, columns: Floats) -> Floats:
        return np.vstack(
            [x @ columns if s is None else x @ columns - s @ columns for x, s in self.blocks()]
        )

    def scatter_times(self, columns: Floats) -> Floats:
        return self.transposed_times(self.times(columns))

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


def _span(columns: Floats) -> Floats:
    """An orthonormal basis of the columns, which may be dependent."""
    columns = columns / (np.linalg.norm(columns, axis=0) + 1e-30)
    values, vectors = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    keep = values > 1e-4
    return columns @ (vectors[:, keep] / np.sqrt(values[keep])).astype(np.float32)


def _leading_subspace(sample: Sample, width: int, rng: np.random.Generator) -> Floats:
    basis = allocate((sample.shape[1], width), np.float32, "The basis")
    rng.standard_normal(dtype=np.float32, out=basis)
    return iterate(sample.scatter_times, basis, range(4), lean=True)


def _as_targets(sets: Any, width: int, rng: np.random.Generator) -> Floats:
    """At most `width` columns that vary little inside each set."""
    if sets.shape[1] <= width:
        return sets.toarray()
    targets = rng.standard_normal((sets.shape[0], width), np.float32)
    return iterate(lambda columns: sets @ (sets.T @ columns), targets, range(3), lean=True)


def _ridge(sample: Sample, targets: Floats) -> Floats:
    """Roughly, in a few rounds. The penalty is a row's mean squared length."""
    B, width = sample.transposed_times(targets), sample.shape[1]
    shifts, diagonal = np.full(B.shape[1], width, np.float32), np.zeros(width, np.float32)
    return conjugate_gradients(sample.scatter_times, diagonal, B, shifts, 0, max_rounds=8)[0]

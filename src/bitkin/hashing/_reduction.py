"""The first step of every hasher: centre the features, scale them, and project them.

X is only ever read in blocks of rows, and a sparse X stays sparse.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import scipy.sparse

from .._kernels.arrays import Array, Doubles, Floats, Longs, Matrix
from .._linalg.rows import unit_rows
from .._util.estimators import row_blocks, sample_rows, wild_rows
from .._util.memory import allocate
from ..io.format import Dense, Field, Saved
from ._subspace import WIDE, Sample, find_axes

_SAMPLE_ROWS = 20_000  # of a dense X; a sparse one needs more, to see its rare features


@dataclass(frozen=True)
class Reduction(Saved, name="Reduction"):
    """x -> ((x - mean) * scale) @ basis + offset, in float32."""

    unit_rows: Annotated[bool, Field("unit_rows")]  # whether x is first divided by its length
    mean: Annotated[Doubles, Field("mean", Dense(np.float64, "features"))]
    scale: Annotated[Doubles, Field("scale", Dense(np.float64, "features"))]
    # A basis of None is the identity.
    basis: Annotated[Floats | None, Field("basis", Dense(np.float32, "features", "outputs"), None)]
    offset: Annotated[Floats | None, Field("offset", Dense(np.float32, "outputs"), None)] = None

    @property
    def n_outputs(self) -> int:
        return len(self.mean) if self.basis is None else self.basis.shape[1]

    def then(self, weights: Array, offset: Array | None = None) -> "Reduction":
        """Fold a following affine map into this one, which has no offset yet."""
        weights = weights.astype(np.float32)
        basis = weights if self.basis is None else self.basis @ weights
        return replace(self, basis=basis, offset=None if offset is None else offset.astype("f"))

    def __call__(self, block: Matrix) -> Floats:
        values, shift = self.standardised(block)
        if self.basis is None:
            return values if shift is None else values.toarray() - shift
        out = values @ self.basis
        if shift is not None:
            out -= shift @ self.basis
        if self.offset is not None:
            out += self.offset
        return out

    def standardised(self, block: Matrix) -> tuple[Matrix, Floats | None]:
        """A dense block centred and scaled; or a sparse one scaled, and the row to subtract."""
        block = _as_floats(block, self.unit_rows)
        if scipy.sparse.issparse(block):
            block.data *= self.scale[block.indices]
            return block.astype(np.float32), (self.mean * self.scale).astype(np.float32)
        # Scaling comes before the cast, so float64 data need not fit float32's range or digits.
        block -= self.mean.astype(block.dtype)
        block *= self.scale.astype(block.dtype)
        return block.astype(np.float32, copy=False), None

    def of_rows(self, X: Matrix, rows: Longs) -> Floats:
        out = allocate((len(rows), self.n_outputs), np.float32, "The reduced X")
        for part in row_blocks(X, len(rows), self.n_outputs):
            out[part] = self(X[rows[part]])
        out[wild_rows(out)] = 0  # these rows are for training, which they would swamp
        return out


def _as_floats(block: Matrix, unit: bool) -> Matrix:
    """A copy that may be changed, in a type that loses none of the digits."""
    if scipy.sparse.issparse(block):
        block = scipy.sparse.csr_array(block, dtype=np.float64, copy=True)
        block.sum_duplicates()
    else:
        block = np.array(block, np.promote_types(block.dtype, np.float32), order="C")
    return unit_rows(block, np.float64) if unit else block


def fit_reduction(
    X: Matrix,
    n_components: int | None,
    rng: np.random.Generator,
    *,
    unit: bool = False,
    similar: Callable[[], Any] | None = None,
) -> Reduction:
    """Reduce to at most `n_components`, or with None to the features, with a mean variance of 1.

    `similar` gives a sparse matrix of rows by sets of similar rows, where those are known.
    """
    sparse = scipy.sparse.issparse(X)
    rows = sample_rows(X.shape[0], _SAMPLE_ROWS * (5 if sparse else 1), rng)
    if not unit and len(wild := rows[wild_rows(X[rows] if len(rows) < X.shape[0] else X)]):
        message = (
            f"Rows {wild[:5].tolist()} of X are far larger than the others. Check their values."
        )
        warnings.warn(message, stacklevel=3)
        rows = np.setdiff1d(rows, wild)

    def blocks() -> Iterator[Matrix]:
        # Each block costs a pass over all the features, so wide sparse ones should be long.
        width = 64 if sparse and X.shape[1] > WIDE else X.shape[1]
        return (X[rows[part]] for part in row_blocks(X, len(rows), width))

    with np.errstate(over="ignore", invalid="ignore"):
        mean, variance, spread, density = _moments(lambda: (_as_floats(b, unit) for b in blocks()))
    if not np.isfinite(variance.sum()):
        raise ValueError("X holds values too large to square. Scale it down.")
    if not variance.any():
        what = "direction" if unit else "value"
        raise ValueError(f"The rows of X all have one {what}, so no code can tell them apart.")
    if (
        similar is None
        and np.count_nonzero(variance) > 3
        and variance.max() > 0.99 * variance.sum()
    ):
        warnings.warn(
            f"Column {variance.argmax()} of X holds nearly all its variance, so the codes will "
            "show little else. Drop it, or put the columns on one scale, as StandardScaler does.",
            stacklevel=3,
        )
    scale = (variance > 0).astype(np.float64)
    if similar is not None:  # without it, the neighbours to keep depend on the given scales
        scale[variance > 0] = 1 / _units(spread[variance > 0], density)
    scale /= np.sqrt(np.mean(variance * scale**2))
    reduction = Reduction(unit, mean, scale, None)
    if n_components is None:
        return reduction
    sample = Sample(lambda: map(reduction.standardised, blocks()), (len(rows), X.shape[1]))
    sets = None if similar is None or X.shape[1] <= WIDE else similar()[rows]
    return reduction.then(find_axes(sample, n_components, rng, sets))


def _moments(blocks: Callable[[], Iterator[Matrix]]) -> tuple[Any, Any, Any, float]:
    """Each feature's mean, variance and spread, and the share of values that are not zero.

    The spread, E z^2 / E|z|, is the size of a deviation when there is one. Unlike the standard
    deviation, it does not shrink for a feature that is seldom set.
    """
    n, n_set, total = 0, 0, 0
    low, high = np.inf, -np.inf
    for block in blocks():
        n, total = n + block.shape[0], total + block.sum(axis=0, dtype=np.float64)
        sparse = scipy.sparse.issparse(block)
        n_set += int(np.count_nonzero(block.data if sparse else block))
        least, most = block.min(axis=0), block.max(axis=0)
        low = np.minimum(low, least.toarray().ravel() if sparse else least)
        high = np.maximum(high, most.toarray().ravel() if sparse else most)
    mean = np.where(low == high, low, total / n)  # a constant must not vary by rounding
    absolute, squared = np.zeros((2, len(mean)))
    for block in blocks():
        if scipy.sparse.issparse(block):
            deviations = np.abs(block.data - mean[block.indices])
            n_zeros = block.shape[0] - np.bincount(block.indices, minlength=len(mean))
            absolute += np.bincount(block.indices, deviations, len(mean)) + n_zeros * np.abs(mean)
            squared += np.bincount(block.indices, deviations**2, len(mean)) + n_zeros * mean**2
        else:
            deviations = np.abs(block - mean)
            absolute += deviations.sum(axis=0)
            squared += np.einsum("ij,ij->j", deviations, deviations)
    return mean, squared / n, squared / np.where(absolute, absolute, 1), n_set / (n * len(mean))


def _units(spread: Doubles, density: float) -> Doubles:
    """What to divide each feature by."""
    if density > 0.1:
        return spread
    # Mostly-zero data is usually text, whose weights mean something. Tame only the extremes.
    typical = np.median(spread)
    return np.where((spread > 20 * typical) | (spread < typical / 20), spread, typical)

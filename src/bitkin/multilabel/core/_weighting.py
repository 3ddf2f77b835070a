"""Ways to weight the features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Sparse
from ..._linalg.rows import unit_rows
from ...io.format import Dense, Field, Saved

# Weighted training rows are about 1 long. A wild value is clipped to this, so that it cannot
# overflow float32 once squared and summed.
_FARTHEST = 1e4


@dataclass(frozen=True)
class Weighting(Saved, name="Weighting"):
    """x becomes (sign(x) |x|^power - centre) * factors, and then perhaps of unit length.

    The result is sparse unless there is a centre, in whichever form X comes.
    """

    name: Annotated[str, Field("name")]
    power: Annotated[float, Field("power")]
    centre: Annotated[Floats | None, Field("centre", Dense(np.floating, "features"), None)]
    factors: Annotated[Floats, Field("factors", Dense(np.float32, "features"))]
    unit: Annotated[bool, Field("unit")]

    def __call__(self, X: Matrix) -> Matrix:
        if self.centre is not None:
            return self._dense(X.toarray() if scipy.sparse.issparse(X) else X, self.centre)
        X = _canonical(X)
        values = _raised(X.data.astype(np.float64), self.power) * self.factors[X.indices]
        X = scipy.sparse.csr_array((values, X.indices, X.indptr), X.shape)
        X.data = (unit_rows(X) if self.unit else X).data.clip(-_FARTHEST, _FARTHEST).astype("f")
        return X

    def extended(self, X: Matrix) -> "Weighting":
        """With a factor for each column that X is the first to use: the largest so far, as befits a
        rare feature, or the usual one where the columns are scaled."""
        if self.centre is not None:
            return self
        factors, known = (
            np.pad(self.factors, (0, X.shape[1] - len(self.factors))),
            self.factors[self.factors > 0],
        )
        used = np.unique(_canonical(X).indices)
        typical = (np.median if "scaled" in self.name else np.max)(known) if len(known) else 1
        factors[used[factors[used] == 0]] = typical
        return replace(self, factors=factors)

    def _dense(self, X: Matrix, centre: Floats) -> Floats:
        out = np.empty(X.shape, np.float32)
        np.subtract(_raised(X, self.power), centre, out=out, casting="same_kind")
        out *= self.factors
        out.clip(-_FARTHEST, _FARTHEST, out=out)
        return unit_rows(out) if self.unit else out


def idf_weights(counts: Matrix, n_rows: int) -> Matrix:
    return 1 + np.log((1 + n_rows) / (1 + counts))


def _raised(values: Matrix, power: float) -> Matrix:
    return values if power == 1 else np.sign(values) * np.abs(values) ** power


def _canonical(X: Matrix) -> Sparse:
    if not scipy.sparse.issparse(X):
        return scipy.sparse.csr_array(X.astype(np.float32) if X.dtype == np.float16 else X)
    X = scipy.sparse.csr_array(X)  # the next line leaves a note on it
    if not (X.has_canonical_format and X.data.all()):
        X = X.astype(np.float64, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def ways_for(X: Matrix, sample: Matrix, may_widen: bool = False) -> list[Weighting]:
    """The ways that may suit X, the safest first. Dense ones are set from a sample of its rows."""
    if may_widen:  # only sparse rows can take new columns
        return [*_sparse_ways(_canonical(X))]
    n_values = _canonical(X).nnz if scipy.sparse.issparse(X) else np.count_nonzero(X)
    density = n_values / X.shape[0] / X.shape[1]
    sparse = list(_sparse_ways(_canonical(X))) if density < 0.6 else []
    return sparse + (list(_dense_ways(sample)) if density > 0.4 else [])


def _sparse_ways(X: Sparse) -> Iterator[Weighting]:
    counts = np.bincount(X.indices, minlength=X.shape[1])
    sizes = np.abs(X.data.astype(np.float64))
    binary = not len(sizes) or sizes.min() == sizes.max()
    # A feature that no training row has says nothing, so it must not shorten the others.
    idf = idf_weights(counts, X.shape[0]) * (counts > 0)
    columns = {"": counts > 0, "root idf, ": np.sqrt(idf), "idf, ": idf}
    for power, (name, factors) in product([1] if binary else [1, 0.5], columns.items()):
        name = f"{'square root, ' if power != 1 else ''}{name}unit rows"
        yield Weighting(name, power, None, factors.astype(np.float32), True)
    typical = np.sqrt(np.bincount(X.indices, sizes**2, X.shape[1]) / np.maximum(counts, 1))
    factors = _inverse(typical * np.sqrt(X.nnz / X.shape[0]))
    scaled = Weighting("scaled columns", 1, None, factors, False)
    if not binary:
        yield replace(scaled, name="scaled columns, unit rows", unit=True)
    yield scaled


def _dense_ways(X: Matrix) -> Iterator[Weighting]:
    X = (X.toarray() if scipy.sparse.issparse(X) else X).astype(np.float64)
    for power in [1, 0.5] if X.min() >= 0 else [1]:
        values = _raised(X, power)
        centre = values.mean(axis=0)
        spread = values.std(axis=0) * (np.ptp(values, axis=0) > 0)
        scales = {
            "standardised": spread * np.sqrt(np.count_nonzero(spread)),
            "centred": np.linalg.norm(spread) * (spread > 0),
        }
        # In a few dimensions, a row's length is a large part of what it says.
        for unit, name in product([False, True] if X.shape[1] >= 16 else [False], scales):
            title = f"{'square root, ' if power != 1 else ''}{name}{', unit rows' if unit else ''}"
            yield Weighting(title, power, centre, _inverse(scales[name]), unit)


def _inverse(scales: Floats) -> Floats:
    return np.divide(1, scales, out=np.zeros_like(scales), where=scales > 1e-24).astype(np.float32)

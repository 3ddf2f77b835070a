"""The encodings of stored vectors. `_kernels/vectors/rows.pxd` reads them."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from .._kernels.arrays import Array, Doubles, Floats, Ints, Words
from .._kernels.vectors.rows import RowReader, encode_int8, rotate
from .._util.locks import cached_property
from .._util.simd import wide_vectors
from .._util.validation import check_choice, check_int
from ..io.format import Dense, Field, Saved
from ..storage import PagedRows
from ._tuning import MAX_DIM

METRICS = "cosine", "inner_product", "euclidean"
_KINDS = "float32", "float16", "int8", "bits", "code"  # in the kernels' order
_NO_ROWS = PagedRows.of(np.empty((0, 1), np.uint64))
_HEADER = np.dtype([("scale", "f4"), ("half_square", "f4"), ("length", "f4"), ("anchor", "u4")])


@dataclass(frozen=True, eq=False)
class Codec(Saved, name="VectorForm"):
    """How a vector is encoded as a row of 64-bit words.

    The inverted lists see a vector as a "point": of length 1 under cosine, padded with zeros to a
    multiple of 64 values, and rotated at random. That makes all its values about one size, so
    "int8" and "bits" lose little by scalar quantisation. They quantise the point's residual from
    one of the `anchors`, so they lose no more where the data lies far from zero or in tight
    clusters. "int8" keeps a ninth bit of each value: with eight, near ties alone can lose over a
    point of recall.
    """

    kind: Annotated[str, Field("kind")]
    metric: Annotated[str, Field("metric")]
    dim: Annotated[int, Field("dim")]
    flips: Annotated[Array, Field("flips", Dense(np.bool_, 2, "width"))]  # of the rotation
    anchors: Annotated[Floats, Field("anchors", Dense(np.float32, "anchors", "width"))]

    @classmethod
    def new(cls, kind: str, metric: str, dim: int, rng: np.random.Generator) -> Self:
        width = -(-dim // 64) * 64
        return cls(kind, metric, dim, rng.random((2, width)) < 0.5, np.zeros((1, width), "f4"))

    def _check_values(self) -> None:
        check_choice(self.kind, "kind", _KINDS)
        check_choice(self.metric, "metric", METRICS)
        check_int(len(self.anchors), "The number of anchors", 1)
        if self.width != -(-check_int(self.dim, "dim", 1, MAX_DIM) // 64) * 64:
            raise ValueError("The rotation does not fit the vectors.")

    @property
    def width(self) -> int:
        return self.flips.shape[1]

    @property
    def is_rotated(self) -> bool:
        return self.kind in ("int8", "bits")

    @cached_property
    def _signs(self) -> Floats:
        return np.where(self.flips, -(0.5**0.5), 0.5**0.5).astype(np.float32)

    @cached_property
    def _layout(self) -> np.dtype[np.void]:
        bits = "bits", "uint8", self.width // 8
        floats = [("values", self.kind, -(-self.dim // 4) * 4)]  # padded to whole words
        parts = {"int8": [("values", "int8", self.width), bits], "bits": [bits], "code": [bits]}
        return np.dtype(
            ([] if self.kind == "code" else _HEADER.descr) + parts.get(self.kind, floats)
        )

    @property
    def n_words(self) -> int:
        return self._layout.itemsize // 8

    def headers(self, rows: Words) -> Array:
        """A view of the headers of some rows. "code" has none."""
        return rows[:, :2].view(_HEADER)[:, 0]

    @cached_property
    def fine(self) -> "Codec":
        """That of the exact copies of rows that this one keeps too coarsely."""
        return replace(self, kind="float32", anchors=self.anchors[:1])

    def reader(self, pages: PagedRows, size: int, fine: PagedRows | None = None) -> RowReader:
        inner, unit = self.metric == "inner_product", self.metric == "cosine"
        layout = _KINDS.index(self.kind), self.dim, inner, unit, self._signs, self.anchors
        return RowReader(pages, fine or _NO_ROWS, size, *layout)

    def to_points(self, vectors: Floats, lengths: Doubles) -> Floats:
        points = np.zeros((len(vectors), self.width), np.float32)
        factors = (1 / lengths).astype(np.float32)[:, None] if self.metric == "cosine" else 1
        np.multiply(vectors, factors, out=points[:, : self.dim])
        rotate(wide_vectors(), points, self._signs, False)
        return points

    def query_points(self, queries: Floats) -> Floats:
        """Queries as the lists see them."""
        lengths = np.sqrt(np.einsum("ij,ij->i", queries, queries, dtype=np.float64))
        points = self.to_points(queries, lengths)
        if self.kind == "bits":
            rotate(wide_vectors(), points, self._signs, False)
        return points

    def rotated_back(self, points: Floats) -> Floats:
        """In place."""
        rotate(wide_vectors(), points, self._signs, True)
        return points

    def encode_points(self, points: Floats, lengths: Array, anchors: Ints) -> Words:
        """For "int8" and "bits". Each point has its anchor's number beside it."""
        rows = np.empty(len(points), self._layout)
        if self.kind == "int8":
            encode_int8(wide_vectors(), points, self.anchors, anchors, False, self._words(rows))
        else:
            residuals = points - self.anchors[anchors]
            squares = np.einsum("ij,ij->i", residuals, residuals)
            rows["bits"] = np.packbits(residuals > 0, axis=1, bitorder="little")
            rows["scale"] = squares / np.maximum(np.abs(residuals).sum(axis=1), 1e-30)
            rows["half_square"], rows["anchor"] = squares / 2, anchors
        rows["length"] = lengths
        return self._words(rows)

    def encode_floats(self, vectors: Floats, lengths: Doubles) -> Words:
        """A power of two, which changes no digit, brings each vector into float16's range."""
        rows = np.zeros(len(vectors), self._layout)
        rows["length"] = lengths
        powers = _powers(rows["length"])
        rows["values"][:, : self.dim] = vectors / powers[:, None]
        rows["scale"] = powers / lengths if self.metric == "cosine" else powers
        return self._words(rows)

    def encode_codes(self, bits: Array) -> Words:
        rows = np.zeros(len(bits), self._layout)
        rows["bits"][:, : -(-self.dim // 8)] = np.packbits(bits, axis=1, bitorder="little")
        return self._words(rows)

    def _words(self, rows: Array) -> Words:
        return rows.view(np.uint64).reshape(len(rows), self.n_words)

    def floats_of(self, rows: Words) -> Floats:
        """The inverse of `encode_floats`."""
        found = rows.view(self._layout)[:, 0]
        return found["values"][:, : self.dim] * _powers(found["length"])[:, None]

    def synthetic_queries(self, rows: Words, rng: np.random.Generator) -> Floats:
        """For "bits", queries like the vectors of these rows; for "code", like their weights.

        Bare signs would be easier than real queries, so each gets a random size, and a few flip.
        """
        found = rows.view(self._layout)[:, 0]
        signs = 2.0 * np.unpackbits(found["bits"], axis=1, bitorder="little") - 1
        values = (signs * rng.normal(0.85, 0.5, signs.shape)).astype(np.float32)
        if self.kind == "bits":
            sizes = np.sqrt(2 * found["half_square"] / self.width)[:, None]
            values = self.rotated_back(self.anchors[found["anchor"]] + sizes * values)
        return np.ascontiguousarray(values[:, : self.dim])

    def quantisation_error(self, rows: Words) -> Doubles:
        """For "int8" and "float16": the standard deviation of the error in each value of these
        rows' points."""
        headers = self.headers(rows)
        lengths = np.ones(len(rows)) if self.metric == "cosine" else headers["length"].astype(float)
        if self.kind == "float16":  # which keeps 11 bits of each value
            return 2e-4 * lengths / self.dim**0.5
        # The rotation, in float32, matters only for data that lies very far from zero.
        return np.hypot(headers["scale"] / 12**0.5, 2e-7 * lengths / self.width**0.5)


def _powers(lengths: Floats) -> Floats:
    return np.ldexp(np.float32(1), np.frexp(lengths)[1] - 8)


def blurred(means: Array, variances: Array, share: Any) -> Floats:
    """Means of groups of rows, each rounded so that it is off by this share of its group's radius.

    A file holds such means after some of their rows have been removed. From an exact one, a removed
    row could be worked out by taking away the others. Rounding cannot be undone, as noise could.
    """
    finest = 1e-30 + 1e-9 * np.abs(means).max(axis=1)  # which rounds nothing, and cannot overflow
    steps = np.maximum(share * np.sqrt(12 * variances / means.shape[1]), finest)[:, None]
    return (np.rint(means / steps) * steps).astype(np.float32)

"""The encodings of stored vectors. `_kernels/vectors/rows.pxd` reads them."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from .._kernels.arrays import Array, Doubles, Floats, Ints, Longs, Words
from .._kernels.vectors.rows import RowReader, rotate
from .._util.locks import cached_property
from .._util.memory import allocate
from .._util.simd import tier_number, wide_vectors
from .._util.threads import for_each_chunk
from .._util.validation import check_choice, check_int
from ..io.format import Dense, Field, Saved

MAX_DIM = 4096
METRICS = "cosine", "inner_product", "euclidean"
_KINDS = "float32", "float16", "int8", "bits", "code"  # in the kernels' order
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

    def with_anchors(self, more: Floats) -> Self:
        return replace(self, anchors=np.vstack([self.anchors, more]))

    def shift_anchors(self, words: Words, by: int) -> None:
        words[:, :2].view(_HEADER)["anchor"] += by

    def reader(self, words: Words) -> RowReader:
        inner, unit = self.metric == "inner_product", self.metric == "cosine"
        kind = _KINDS.index(self.kind)
        return RowReader(words, kind, self.dim, inner, unit, self._signs, self.anchors)

    def to_points(self, vectors: Floats, lengths: Doubles) -> Floats:
        points = np.zeros((len(vectors), self.width), np.float32)
        factors = (1 / lengths).astype(np.float32)[:, None] if self.metric == "cosine" else 1
        np.multiply(vectors, factors, out=points[:, : self.dim])
        rotate(wide_vectors(), points, self._signs, False)
        return points

    def points(self, words: Words, rows: Longs, n_threads: int = 1) -> Floats:
        """As the lists see them, which for "bits" is rotated twice."""
        reader, tier = self.reader(words), tier_number()
        points = allocate((len(rows), self.width), np.float32, "A sample of the vectors")

        def read(part: slice) -> None:
            reader.read_points(tier, rows[part], points[part])

        for_each_chunk(len(rows), read, 2e-9 * self.width, n_threads)
        return points

    def rounded_points(self, words: Words, rows: Longs) -> Floats:
        """As `encode_points` was given them, but for the quantisation."""
        points = self.points(words, rows)
        if self.kind == "bits":
            rotate(wide_vectors(), points, self._signs, True)
        return points

    def encode_points(self, points: Floats, lengths: Array, anchors: Ints) -> Words:
        """For "int8" and "bits". Each point has its anchor's number beside it."""
        rows, residuals = np.zeros(len(points), self._layout), points - self.anchors[anchors]
        if self.kind == "bits":
            rows["bits"] = np.packbits(residuals > 0, axis=1, bitorder="little")
            products = np.abs(residuals).sum(axis=1)
        else:
            rounded = np.abs(residuals)
            largest = np.maximum(rounded.max(axis=1, keepdims=True), 1e-30)
            whole = np.rint(np.multiply(residuals, 255 / largest, out=rounded), out=rounded).astype(
                "i2"
            )
            rows["values"] = whole >> 1
            rows["bits"] = np.packbits(whole.astype(np.uint8) & 1, axis=1, bitorder="little")
            products = np.einsum("ij,ij->i", residuals, rounded)
        # As in RaBitQ, scale = |r|^2 / (r . code) makes the estimate of q . r exact when q is
        # parallel to the residual r, and so nearly exact for a query that is near.
        squares = np.einsum("ij,ij->i", residuals, residuals)
        rows["scale"], rows["half_square"] = squares / np.maximum(products, 1e-30), squares / 2
        rows["length"], rows["anchor"] = lengths, anchors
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

    def vectors(self, words: Words, rows: Longs) -> Floats:
        """These rows' vectors as they were given, as nearly as the codec has kept them."""
        found = np.ascontiguousarray(words[rows]).view(self._layout)[:, 0]
        if self.kind.startswith("float"):
            return found["values"][:, : self.dim] * _powers(found["length"])[:, None]
        points = self.points(words, rows)
        rotate(wide_vectors(), points, self._signs, True)
        is_unit = self.metric == "cosine"
        return points[:, : self.dim] * (found["length"][:, None] if is_unit else np.float32(1))

    def synthetic_queries(self, words: Words, rows: Longs, rng: np.random.Generator) -> Floats:
        """Queries like the vectors of these rows; for "code", like the hasher's weights of them.

        Bare signs would be easier than real queries, so each gets a random size, and a few flip.
        A learned code also leans towards another row's, as a query between two classes does.
        """
        if self.kind not in ("bits", "code"):
            return self.vectors(words, rows)
        found = np.ascontiguousarray(words[rows]).view(self._layout)[:, 0]
        signs = 2.0 * np.unpackbits(found["bits"], axis=1, bitorder="little") - 1
        values = (signs * rng.normal(0.85, 0.5, signs.shape)).astype(np.float32)
        if self.kind == "code":
            values += rng.random((len(rows), 1)) ** 0.5 * np.roll(signs, 1, axis=0)
            return np.ascontiguousarray(values[:, : self.dim])
        sizes = np.sqrt(2 * found["half_square"] / self.width)[:, None]
        rotate(
            wide_vectors(),
            points := self.anchors[found["anchor"]] + sizes * values,
            self._signs,
            True,
        )
        return np.ascontiguousarray(points[:, : self.dim])

    def quantisation_error(self, words: Words, rows: Longs) -> Doubles:
        """The standard deviation of the error in each value of these rows' points."""
        if self.kind not in ("int8", "float16"):
            return np.zeros(len(rows))
        headers = np.ascontiguousarray(words[rows, :2]).view(_HEADER)[:, 0]
        lengths = np.ones(len(rows)) if self.metric == "cosine" else headers["length"].astype(float)
        if self.kind == "float16":  # which keeps 11 bits of each value
            return 2e-4 * lengths / self.dim**0.5
        # The rotation, in float32, matters only for data that lies very far from zero.
        return np.hypot(headers["scale"] / 12**0.5, 2e-7 * lengths / self.width**0.5)


def _powers(lengths: Floats) -> Floats:
    return np.ldexp(np.float32(1), np.frexp(lengths)[1] - 8)

"""The stored vectors of one snapshot."""

import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._kernels.arrays import Doubles, Floats, Longs, Words
from .._kernels.vectors.rows import RowReader
from .._util.locks import cached_property
from .._util.memory import allocate
from .._util.simd import tier_number
from .._util.threads import chunks
from ..storage import EXTENT_ROWS, PagedRows
from ._codecs import Codec


@dataclass(frozen=True, eq=False)
class StoredVectors:
    codec: Codec
    rows: PagedRows
    fine: PagedRows  # exact copies of some of them, which then take their place
    size: int  # above every row's number

    @classmethod
    def of(cls, codec: Codec, rows: Words | None = None, fine: PagedRows | None = None) -> Self:
        rows = np.empty((0, codec.n_words), np.uint64) if rows is None else rows
        fine = fine or PagedRows.of(np.empty((0, codec.fine.n_words), np.uint64))
        return cls(codec, PagedRows.of(rows), fine, len(rows))

    @cached_property
    def reader(self) -> RowReader:
        return self.codec.reader(self.rows, self.size, self.fine)

    def appended(self, rows: Words) -> Self:
        size = self.size + len(rows)
        return replace(self, rows=self.rows.appended(np.arange(self.size, size), rows), size=size)

    def extended(
        self, other: "StoredVectors", numbers: Longs, anchors: Longs | None = None
    ) -> Self:
        """With some rows of another, and their exact copies. `anchors` renumbers theirs."""
        longer = self
        for part in chunks(len(numbers), EXTENT_ROWS):
            rows, is_fine = other.rows.take(numbers[part]), other.fine.holds(numbers[part])
            if anchors is not None and self.codec.is_rotated:
                headers = self.codec.headers(rows)
                headers["anchor"] = anchors.take(headers["anchor"], mode="clip")
            copies = other.fine.take(numbers[part][is_fine])
            fine = longer.fine.appended(longer.size + np.flatnonzero(is_fine), copies)
            longer = replace(longer.appended(rows), fine=fine)
        return longer

    def allowances(self, numbers: Longs) -> Doubles | float:
        """The least that the kernels' Euclidean distance adds to that of these rows' points."""
        if not self.codec.is_rotated:
            return 0
        headers = self.codec.headers(self.rows.take(numbers, n_words=2))
        least = -2e-3 * headers["half_square"].astype(float)
        if self.codec.kind == "bits":  # see `excess_of` in rows.pxd
            least += (
                headers["half_square"] - headers["scale"].astype(float) ** 2 * self.codec.width / 2
            )
        return least

    def points(self, numbers: Longs) -> Floats:
        """As the lists see them, which for "bits" is rotated twice."""
        points = allocate((len(numbers), self.codec.width), np.float32, "A sample of the vectors")
        self.reader.read_points(tier_number(), np.ascontiguousarray(numbers), points)
        return points

    def vectors(self, numbers: Longs) -> Floats:
        """As they were given, as nearly as they have been kept."""
        codec, rows = self.codec, self.rows.take(numbers)
        if codec.kind.startswith("float"):
            return codec.floats_of(rows)
        vectors = codec.rotated_back(self.points(numbers))[:, : codec.dim]
        if codec.metric == "cosine":
            vectors *= codec.headers(rows)["length"][:, None]
        if (is_fine := self.fine.holds(numbers)).any():
            vectors[is_fine] = codec.fine.floats_of(self.fine.take(numbers[is_fine]))
        return np.ascontiguousarray(vectors)

    def as_queries(self, numbers: Longs, rng: np.random.Generator) -> Floats:
        """Queries that are like these rows, even where only their signs are kept."""
        if self.codec.kind in ("bits", "code"):
            return self.codec.synthetic_queries(self.rows.take(numbers), rng)
        return self.vectors(numbers)

    def hashes(self, numbers: Longs) -> Words:
        self.reader.hash_rows(numbers, hashes := np.empty(len(numbers), np.uint64))
        return hashes

    def distinct(self, numbers: Longs) -> tuple[Longs, Longs]:
        """One of each set of equal rows, in their order, and the place among those of each."""
        _, firsts, places = np.unique(self.hashes(numbers), return_index=True, return_inverse=True)
        order = firsts.argsort()
        return numbers[firsts[order]], order.argsort()[places]

    def originals(self, numbers: Longs) -> Longs:
        """For each of these rows, one of them that equals it exactly: the same for all such."""
        distinct, places = self.distinct(numbers)
        originals = distinct[places]
        copies = np.flatnonzero(originals != numbers)
        for part in chunks(len(copies), 2**18 // self.codec.width):
            some = copies[part]
            differ = (self.vectors(numbers[some]) != self.vectors(originals[some])).any(axis=1)
            originals[some[differ]] = numbers[some[differ]]
        return originals

    def checksum(self, numbers: Longs) -> int:
        value = 0
        for part in chunks(len(numbers), EXTENT_ROWS):
            value = zlib.crc32(self.rows.take(numbers[part]).data, value)
        return value

"""The centroids of the inverted lists, in a form that finds the nearest in microseconds."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels.arrays import Bytes, Floats, Longs, Words
from .._kernels.vectors.centroids import CentroidSet
from .._kernels.vectors.postings import Coder
from .._kernels.vectors.rows import RowReader, encode_int8
from .._linalg.rows import squared_lengths
from .._util.locks import cached_property
from .._util.memory import aligned
from .._util.simd import tier_number, wide_vectors
from ..io.format import Dense, Field, Saved
from ..storage import PagedRows
from ._codecs import Codec, blurred
from ._groups import BLOCK_POSTINGS, grouped, packed, with_more
from ._tuning import CENTROID_BLUR, HUB_CHANGES, MAX_LISTS, VARIANCE_PENALTY

NO_LIST = 2**16 - 1

Assignments = NDArray[np.uint16]  # for each row: its primary list, and then those it spills into


def block_bytes(width: int) -> int:
    return BLOCK_POSTINGS * (width // 8 + 4)


class _Scanned(NamedTuple):
    """What a walk scans. It is made from the rest, for one metric, when it is first needed."""

    blocks: Bytes  # the centroids' own postings, a block for each group
    group_blocks: Bytes  # and those of the groups' means


@dataclass(frozen=True, eq=False)
class Centroids(Saved, name="ListCentroids"):
    """Points as int8 rows, whose anchor is the `origin`. Their mean, the hub, is one more row.

    The origin is taken from a query before its look-up tables are made, so every posting depends on
    it. Only the centroids' own postings depend on the hub, which can therefore follow the data.
    """

    origin: Annotated[Floats, Field("origin", Dense(np.float32, "width"))]
    rows: Annotated[Words, Field("rows", Dense(np.uint64, "lists+1", "centroid words"))]
    # The mean squared residual of each list's primary rows.
    variances: Annotated[Floats, Field("variances", Dense(np.float32, "lists"))]
    places: Annotated[Longs, Field("places", Dense(np.int64, "lists"))]  # in the groups' blocks
    # Of centroids, since the hub was moved.
    n_changes: Annotated[float, Field("n_changes")]

    @classmethod
    def of(cls, origin: Floats, points: Floats, variances: Floats) -> Self:
        rows = _encoded(_codec(origin), np.vstack([points, _hub_of(points)]))
        return cls(origin, rows, variances.astype(np.float32), grouped(points), 0.0)

    def _check_values(self) -> None:
        n_words = self._codec.n_words
        if not 0 < len(self) <= MAX_LISTS or self.rows.shape[1] != n_words:
            raise ValueError("The centroids do not fit the vectors.")
        places = np.unique(self.places)
        if len(places) < len(self) or places[0] < 0 or places[-1] >= 2**21:
            raise ValueError("The centroids do not fit their groups.")

    def __len__(self) -> int:
        return len(self.variances)

    def points(self, numbers: Longs) -> Floats:
        points = np.empty((len(numbers), len(self.origin)), np.float32)
        self.reader.read_points(tier_number(), numbers, points)
        return points

    def changed(self, numbers: Longs, points: Floats, variances: Floats) -> Self:
        """With these centroids replaced."""
        return self._rearranged(self.places, numbers, _encoded(self._codec, points), variances)

    def split(self, parents: Longs, points: Floats, variances: Floats) -> Self:
        """With these replaced by the first half of the points, and the second half added."""
        numbers = np.append(parents, len(self) + np.arange(len(parents)))
        stand_ins = np.append(np.arange(len(self)), parents)
        places = with_more(self.places, parents, lambda members: self.points(stand_ins[members]))
        return self._rearranged(places, numbers, _encoded(self._codec, points), variances)

    def shortened(self, n: int, holes: Longs, fillers: Longs) -> Self:
        """Only n centroids, with later ones moved into the holes that the others leave."""
        sources = np.arange(n)
        sources[holes] = fillers
        places = self.places[sources]
        for _ in range(1 + (len(self) - n) // 4):
            places = packed(places, lambda members: self.points(sources[members]))
        return self._rearranged(places, holes, self.rows[fillers], self.variances[fillers])

    def _rearranged(
        self, places: Longs, numbers: Longs, new_rows: Words, new_variances: Floats
    ) -> Self:
        n, n_kept = len(places), min(len(places), len(self))
        rows = aligned((n + 1, self.rows.shape[1]), np.uint64)
        variances = np.empty(n, np.float32)
        rows[:n_kept], variances[:n_kept] = self.rows[:n_kept], self.variances[:n_kept]
        rows[numbers], variances[numbers], rows[n] = new_rows, new_variances, self.rows[-1]
        n_changes = self.n_changes + abs(n - len(self)) + len(numbers) / 8
        after = type(self)(self.origin, rows, variances, places, n_changes)
        if n_changes >= HUB_CHANGES * n:
            rows[-1] = _encoded(self._codec, _hub_of(after.points(np.arange(0, n, n // 256 + 1))))
            return replace(after, n_changes=0.0)
        vars(after)["_codec"], n_shared = self._codec, min(len(self._numbers), len(after._numbers))
        is_stale = np.ones(len(after._numbers), bool)
        is_stale[:n_shared] = (self._numbers[:n_shared] != after._numbers[:n_shared]).any(axis=1)
        is_stale[places[numbers] // BLOCK_POSTINGS] = True
        for metric, before in [*self._scanned.items()]:
            after._scanned[metric] = after._coded(metric, np.flatnonzero(is_stale), before)
        return after

    @cached_property
    def reader(self) -> RowReader:
        return self._codec.reader(PagedRows.of(self.rows), len(self.rows))

    @cached_property
    def _codec(self) -> Codec:
        return _codec(self.origin)

    def coder(self, rows: RowReader, metric: str) -> Coder:
        is_inner = metric == "inner_product"
        origin = np.zeros_like(self.origin) if is_inner else self.origin
        return Coder(tier_number(), rows, self.reader, origin, is_inner)

    @cached_property
    def _scanned(self) -> dict[str, _Scanned]:
        return {}

    @cached_property
    def _numbers(self) -> NDArray[np.uint16]:
        """Of the centroid at each place, group by group."""
        numbers = np.full((self.places.max() // BLOCK_POSTINGS + 1, BLOCK_POSTINGS), NO_LIST, "u2")
        numbers.flat[self.places] = np.arange(len(self))
        return numbers

    def _coded(self, metric: str, groups: Longs, before: _Scanned | None) -> _Scanned:
        """With these groups' postings written afresh. Each depends on its own centroids alone."""
        n_groups, width = len(self._numbers), len(self.origin)
        blocks = _resized(before and before.blocks, n_groups, width)
        above = _resized(before and before.group_blocks, -(-n_groups // BLOCK_POSTINGS), width)
        keys = self.variances, _penalty(metric)
        self.coder(self.reader, metric).write_groups(groups, self._numbers, *keys, blocks, above)
        return _Scanned(blocks, above)

    def searched_by(self, metric: str) -> CentroidSet:
        return self._by_product if metric == "inner_product" else self._by_distance

    @cached_property
    def _by_distance(self) -> CentroidSet:
        return self._for_kernel("euclidean", self.reader)

    @cached_property
    def _by_product(self) -> CentroidSet:
        codec = replace(self._codec, metric="inner_product")
        return self._for_kernel(codec.metric, codec.reader(PagedRows.of(self.rows), len(self.rows)))

    def _for_kernel(self, metric: str, reader: RowReader) -> CentroidSet:
        if metric not in self._scanned:
            self._scanned[metric] = self._coded(metric, np.arange(len(self._numbers)), None)
        blocks, group_blocks = self._scanned[metric]
        scales = blocks[:, -4 * BLOCK_POSTINGS :].view(np.float32)[self._numbers != NO_LIST]
        typical = np.partition(scales, len(self) // 2)[len(self) // 2]
        arrays = blocks, self._numbers.ravel(), group_blocks, self.variances
        return CentroidSet(reader, *arrays, _penalty(metric), typical)

    def assign(self, points: Floats, n_assignments: int) -> tuple[Assignments, Floats]:
        """Each point's lists, and its squared residual from the first."""
        assignments = np.empty((len(points), n_assignments), np.uint16)
        squares = np.empty(len(points), np.float32)
        self._by_distance.assign(tier_number(), points, assignments, squares)
        return assignments, squares

    @property
    def seconds_a_point(self) -> float:
        return len(self.origin) * (6e-9 + 1.5e-12 * len(self))


def median_of(points: Floats) -> Floats:
    return np.median(points[:: len(points) // 256 + 1], axis=0)


def _hub_of(points: Floats) -> Floats:
    sample = points[:: len(points) // 256 + 1]
    spread = np.median(squared_lengths(sample - (hub := median_of(sample))))
    return blurred(hub[None], np.array([spread]), CENTROID_BLUR)


def _resized(old: Bytes | None, n_blocks: int, width: int) -> Bytes:
    blocks, n_kept = aligned((n_blocks, block_bytes(width)), np.dtype(np.uint8)), 0
    if old is not None:
        n_kept = min(len(old), n_blocks)
        blocks[:n_kept] = old[:n_kept]
    blocks[n_kept:] = 0
    return blocks


def _penalty(metric: str) -> float:
    return 0 if metric == "inner_product" else VARIANCE_PENALTY


def _codec(origin: Floats) -> Codec:
    anchors = np.stack([np.zeros_like(origin), origin])
    return Codec("int8", "euclidean", len(origin), np.zeros((2, len(origin)), bool), anchors)


def _encoded(codec: Codec, points: Floats) -> Words:
    """A centroid is what its quantised row says."""
    rows, points = np.empty((len(points), codec.n_words), np.uint64), points.astype("f4", order="C")
    encode_int8(wide_vectors(), points, codec.anchors, np.ones(len(points), np.int32), True, rows)
    codec.headers(rows)["length"] = np.sqrt(squared_lengths(points))
    return rows

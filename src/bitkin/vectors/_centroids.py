"""Centroids of clusters of points, in a codec that finds the nearest in microseconds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._kernels.arrays import Bytes, Floats, Ints, Longs, Words
from .._kernels.vectors.centroids import CentroidSet, write_postings
from .._linalg.kmeans import moved_centres
from .._linalg.rows import squared_lengths
from .._util.locks import cached_property
from .._util.memory import allocate
from .._util.progress import track
from .._util.simd import tier_number
from .._util.threads import chunks, for_each_chunk
from ..io.format import Dense, Field, Saved
from ._codecs import Codec
from ._work import Work

BLOCK_POSTINGS = 16  # in a block; see simd/tier.h
_SAMPLES = 28, 28, 32, 32, 96  # points for each centroid, in each round of k-means


def new_blocks(n_postings: int, width: int) -> Bytes:
    shape = -(-n_postings // BLOCK_POSTINGS), BLOCK_POSTINGS * (width // 8 + 4)
    memory = allocate((shape[0] * shape[1] + 64,), np.uint8, "The lists")
    blocks = memory[-memory.ctypes.data % 64 :][: len(memory) - 64].reshape(shape)  # on a line
    blocks[-1:] = 0
    return blocks


def _centre_of(points: Floats) -> Floats:
    return np.median(points[:: len(points) // 256 + 1], axis=0)


def learn_centroids(read: Callable[[Longs], Floats], rows: Longs, count: int, work: Work) -> Floats:
    """At most `count` centroids for the points that `read` gives for these rows, by k-means."""

    def sample(size: int) -> Longs:
        return np.sort(work.rng.choice(rows, min(len(rows), size), replace=False))

    centroids, inliers = read(sample(count)), Inliers.of(read(sample(1024)))
    for size in _SAMPLES:
        chosen, known = sample(size * count), Centroids.of(centroids)
        parts = track(
            chunks(len(chosen), 2**22 // centroids.shape[1]),
            len(chosen),
            "clustering",
            work.verbose,
            "rows",
        )
        pieces = (inliers.within(read(chosen[part])) for part in parts)
        least = len(chosen) // count // 12 if size == _SAMPLES[-1] else 0
        centroids = moved_centres(
            centroids, pieces, partial(known.nearest, n_threads=work.n_threads), least
        )
    return centroids


class Inliers(NamedTuple):
    """A ball that holds all but wild points, a few of which would drag a mean far from the rest."""

    centre: Floats
    square: float

    @classmethod
    def of(cls, points: Floats) -> Self:
        squares = squared_lengths(points - (centre := _centre_of(points)))
        return cls(centre, 1e3 * float(np.quantile(squares, 0.99, method="lower")))

    def within(self, points: Floats) -> Floats:
        inside = squared_lengths(points - self.centre) <= np.float64(self.square)
        return points if inside.all() else points[inside]


@dataclass(frozen=True, eq=False)
class Centroids(Saved, name="Centres"):
    """Points as int8 rows, whose anchor is their `centre`."""

    centre: Annotated[Floats, Field("middle", Dense(np.float32, "width"))]
    words: Annotated[Words, Field("rows", Dense(np.uint64, "lists", "centroid words"))]

    @classmethod
    def of(cls, points: Floats) -> Self:
        empty = np.empty((0, 9 * points.shape[1] // 64 + 2), np.uint64)
        return cls(_centre_of(points), empty).changed(0, points)

    def changed(self, n_kept: int, points: Floats) -> Self:
        """The first so many centroids, and then these points."""
        codec, anchors = self.codec("euclidean"), np.ones(len(points), np.int32)
        # A centroid is what its rounded row says. The second pass makes its header agree with that.
        points = codec.points(codec.encode_points(points, anchors, anchors), np.arange(len(points)))
        words = codec.encode_points(points, np.sqrt(squared_lengths(points)), anchors)
        return replace(self, words=np.vstack([self.words[:n_kept], words]))

    def _check_values(self) -> None:
        if not len(self) or self.words.shape[1] != self.codec("euclidean").n_words:
            raise ValueError("The centroids do not fit the vectors.")

    def __len__(self) -> int:
        return len(self.words)

    def codec(self, metric: str) -> Codec:
        width = len(self.centre)
        anchors = np.stack([np.zeros_like(self.centre), self.centre])
        return Codec("int8", metric, width, np.zeros((2, width), bool), anchors)

    def origin(self, metric: str) -> Floats:
        """What is taken from a query before its tables are made."""
        return np.zeros_like(self.centre) if metric == "inner_product" else self.centre

    def searched_by(self, metric: str) -> CentroidSet:
        if metric != "inner_product":
            return self._by_distance
        return self._by_product

    @cached_property
    def _by_distance(self) -> CentroidSet:
        return self._as_list("euclidean")

    @cached_property
    def _by_product(self) -> CentroidSet:
        return self._as_list("inner_product")

    def _as_list(self, metric: str) -> CentroidSet:
        codec, n = self.codec(metric), len(self)
        # A row of zeros with anchor 1 stands for the centre.
        centre = codec.encode_points(self.centre[None], np.ones(1), np.ones(1, np.int32))
        reader, blocks = codec.reader(self.words), new_blocks(n, codec.width)
        postings = np.arange(n, dtype=np.uint32), np.zeros(n, np.int32), blocks
        around = codec.reader(centre), self.origin(metric), metric == "inner_product"
        write_postings(tier_number(), reader, *around, *postings)
        factors = blocks[:, -4 * BLOCK_POSTINGS :].view(np.float32).ravel()[:n]
        length = np.sqrt(squared_lengths(self.centre[None]))[0]
        return CentroidSet(reader, blocks, float(np.median(factors)), length)

    def nearest(self, points: Floats, n_threads: int = 1) -> Ints:
        return self.assign(points, 1, n_threads)[:, 0]

    def assign(self, points: Floats, n_assignments: int, n_threads: int = 1) -> Ints:
        """Some centroids for each point. The first is the nearest."""
        assignments = np.empty((len(points), n_assignments), np.int32)
        centroids, tier = self._by_distance, tier_number()

        def assign(part: slice) -> None:
            centroids.assign(tier, points[part], assignments[part])

        for_each_chunk(len(points), assign, self.seconds_a_point, n_threads)
        return assignments

    @property
    def seconds_a_point(self) -> float:
        return len(self.centre) * (1e-8 + 3e-12 * len(self))

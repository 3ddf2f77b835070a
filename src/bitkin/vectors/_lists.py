"""Lists of sign codes around centroids, which find a query's candidates."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels.arrays import Bytes, Floats, Longs, Unsigned, Words
from .._kernels.vectors.centroids import sort_postings, write_postings
from .._util.memory import allocate
from .._util.simd import tier_number
from .._util.threads import chunks
from ..io.format import Dense, Field, Saved
from ._centroids import BLOCK_POSTINGS, Centroids, learn_centroids, new_blocks
from ._codecs import Codec
from ._work import Work

_LISTS_A_ROOT = 7  # for n rows, there are at most this many times the root of n
_BYTES_A_DIMENSION = 1.7  # rows join as many lists as keeps an int8 index within this


def held_out(first: int, n_rows: int) -> NDArray[np.bool_]:
    """Whether each row from `first` on never shapes a centroid, and so can stand in for a query.

    It marks a scattered quarter of the rows, or about 2,000. As rows are added, the share falls, so
    a row that is marked has always been.
    """
    scattered = np.arange(first, n_rows, dtype=np.uint32) * np.uint32(0x9E3779B1)
    return scattered < int(2**32 * min(0.25, 2000 / max(1, n_rows)))


@dataclass(frozen=True, eq=False)
class Run(Saved, name="Run"):
    """The postings of some consecutive rows, list by list."""

    n_rows: Annotated[int, Field("n_rows")]
    starts: Annotated[Longs, Field("starts", Dense(np.int64, "starts"))]
    rows: Annotated[Unsigned, Field("rows", Dense(np.uint32, "postings"))]
    blocks: Annotated[Bytes, Field("blocks", Dense(np.uint8, "blocks", "block bytes"))]

    @classmethod
    def of(
        cls,
        codec: Codec,
        words: Words,
        first: int,
        centroids: Centroids,
        n_assignments: int,
        work: Work,
    ) -> Self:
        """Of the rows from `first` on."""
        assignments = allocate((len(words) - first, n_assignments), np.int32, "The lists")

        def choose(part: slice) -> None:
            points = codec.points(words, first + np.arange(part.start, part.stop))
            assignments[part] = centroids.assign(points, n_assignments)

        centroids.searched_by("euclidean")  # once, and not in each thread
        work.share(len(assignments), choose, centroids.seconds_a_point, "listing", "rows")
        counts = np.bincount(assignments.ravel(), minlength=len(centroids))
        starts, rows = np.r_[0, counts.cumsum()], np.empty(assignments.size, np.uint32)
        places = starts.copy()
        for part in chunks(len(assignments), 2**20):
            sort_postings(assignments[part], first + part.start, places, rows)

        lists = np.arange(len(centroids), dtype=np.int32).repeat(counts)
        blocks = new_blocks(len(rows), codec.width)
        around = (
            centroids.codec("euclidean").reader(centroids.words),
            centroids.origin(codec.metric),
        )
        common = tier_number(), codec.reader(words), *around, codec.metric == "inner_product"

        def write(part: slice) -> None:
            postings = slice(BLOCK_POSTINGS * part.start, BLOCK_POSTINGS * part.stop)
            write_postings(*common, rows[postings], lists[postings], blocks[part])

        work.share(len(blocks), write, 2e-9 * BLOCK_POSTINGS * codec.width, "coding", "blocks")
        return cls(len(assignments), starts, rows, blocks)

    def _check_values(self) -> None:
        edges = np.r_[0, self.starts, len(self.rows)]
        if self.n_rows < 1 or not len(self.starts) or (edges[1:] < edges[:-1]).any():
            raise ValueError("The starts of the lists are out of order.")
        if len(self.blocks) != -(-len(self.rows) // BLOCK_POSTINGS):
            raise ValueError("The lists' codes do not fit their rows.")

    @property
    def n_lists(self) -> int:
        return len(self.starts) - 1


@dataclass(frozen=True, eq=False)
class Lists(Saved, name="Lists"):
    """Each row has a posting in the list of its nearest centroid, and in up to two more (SOAR).

    A run is never changed. New rows make a new one, with its own centroids in case they are unlike
    the old rows. It takes in the latest runs, but for the first, while those are not much longer.
    So there are few runs, and a row is entered only a few times in all.
    """

    centroids: Annotated[Centroids, Field("centres")]
    runs: Annotated[list[Run], Field("runs", [Run])]

    @classmethod
    def of(cls, codec: Codec, words: Words, work: Work) -> Self:
        n_lists = int(_LISTS_A_ROOT * len(words) ** 0.5)
        centroids = Centroids.of(_learn_centroids(codec, words, 0, n_lists, work))
        n_assignments = min(_lists_a_row(codec, n_lists / len(words)), len(centroids))
        return cls(centroids, [Run.of(codec, words, 0, centroids, n_assignments, work)])

    def extended(self, codec: Codec, words: Words, work: Work) -> "Lists":
        runs, first, main = list(self.runs), self.n_rows, self.runs[0]
        while len(runs) > 1 and runs[-1].n_rows < 3 * (len(words) - first):
            first -= runs.pop().n_rows
        n_more = (len(words) - first) * main.n_lists // main.n_rows + 1
        more = _learn_centroids(codec, words, first, n_more, work)
        centroids = self.centroids.changed(runs[-1].n_lists, more)
        run = Run.of(codec, words, first, centroids, len(main.rows) // main.n_rows, work)
        return Lists(centroids, [*runs, run])

    def topics(self, rng: np.random.Generator) -> Longs:
        """The rows of a few regions of the data, about a fifth in all, as a filter might allow."""
        points = self.centroids.codec("euclidean").points(
            self.centroids.words, np.arange(len(self.centroids))
        )
        seeds = rng.permutation(len(points))[:40]
        is_chosen = Centroids.of(points[seeds]).nearest(points) % 3 == 0
        allowed = np.ones(self.n_rows, bool)
        for run in self.runs:
            allowed[run.rows[~is_chosen[: run.n_lists].repeat(np.diff(run.starts))]] = False
        return np.flatnonzero(allowed)

    def _check_values(self) -> None:
        size = new_blocks(0, len(self.centroids.centre)).shape[1]
        if not self.runs or any(run.blocks.shape[1] != size for run in self.runs):
            raise ValueError("The lists' codes do not fit the vectors.")
        if not 0 < len(self.runs[0].rows) // self.runs[0].n_rows <= min(3, self.runs[-1].n_lists):
            raise ValueError("The lists do not hold each row from one to three times.")

    @property
    def n_rows(self) -> int:
        return sum(run.n_rows for run in self.runs)


def _learn_centroids(codec: Codec, words: Words, first: int, count: int, work: Work) -> Floats:
    rows, read = first + np.flatnonzero(~held_out(first, len(words))), partial(codec.points, words)
    return learn_centroids(partial(read, n_threads=work.n_threads), rows, count, work)


def _lists_a_row(codec: Codec, centroids_a_row: float) -> int:
    if codec.kind in ("bits", "code"):  # whoever keeps only codes wants them small
        return 1
    row, posting = 9 * codec.width // 8 + 16, codec.width // 8 + 8
    spare = _BYTES_A_DIMENSION * codec.dim - row - centroids_a_row * (row + posting)
    return (
        min(int(spare // posting), 3) if spare >= posting else 2
    )  # short vectors cannot fit anyway

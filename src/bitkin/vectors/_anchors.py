"""The anchors from which rows are quantised, and the encoding of new vectors.

A stored row is never quantised again, so an anchor cannot move. A file must not give away removed
rows, so an anchor is a blurred mean of many distinct ones, and is blanked when no row uses it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from .._kernels.arrays import Array, Floats, Ints, Longs, Words
from .._linalg.kmeans import moved_centres
from .._linalg.rows import squared_lengths
from .._util.locks import cached_property
from ..io.format import Dense, Field, Saved
from ._centroids import Centroids, median_of
from ._checks import checked_rows
from ._code_map import CodeMap
from ._codecs import Codec, blurred
from ._tuning import ANCHOR_GAIN, ANCHOR_REACH, ANCHOR_ROWS, MAX_ANCHORS, OUTLIER_RATIO

_FREE = -1  # the reach of an anchor's place that holds none


@dataclass(frozen=True, eq=False)
class Encoder(Saved, name="RowEncoder"):
    codec: Annotated[Codec, Field("codec")]
    hasher: Annotated[CodeMap | None, Field("hasher")]  # whose codes are stored, if any
    # For each anchor: the squared distance within which a row may use it, and the rows that do.
    # The first is all zeros, and serves any row that no other does.
    reaches: Annotated[Floats, Field("reaches", Dense(np.float32, "anchors"))]
    n_users: Annotated[Longs, Field("n_users", Dense(np.int64, "anchors"))]

    @classmethod
    def new(
        cls, dim: int, metric: str, store: str | None, hasher: CodeMap | None, seed: int
    ) -> Self:
        rng = np.random.default_rng(seed)
        if hasher:
            codec = Codec.new("code", "inner_product", hasher.n_bits, rng)
        elif store in ("auto", "int8"):  # 64 bytes, the least that it takes, hold 16 exact values
            codec = Codec.new("float32" if dim <= 16 else "int8", metric, dim, rng)
        else:
            codec = Codec.new(store or "bits", metric, dim, rng)
        return cls(codec, hasher, np.full(1, np.inf, np.float32), np.zeros(1, np.int64))

    def _check_values(self) -> None:
        n_bits = self.codec.dim if self.codec.kind == "code" else None
        if n_bits != (self.hasher.n_bits if self.hasher else None):
            raise ValueError("The stored rows do not fit the hasher.")
        if self.reaches[:1].tolist() != [np.inf]:
            raise ValueError("The first anchor must reach every row.")

    @property
    def dim(self) -> int:
        return len(self.hasher.mean) if self.hasher else self.codec.dim

    def encode(self, vectors: Array, rows: slice, metric: str) -> Words:
        codec, (floats, lengths) = self.codec, checked_rows(vectors, rows, metric, "vectors")
        if self.hasher:
            return codec.encode_codes(self.hasher.outputs(vectors[rows]) > 0)
        if not codec.is_rotated:
            return codec.encode_floats(floats, lengths)
        points = codec.to_points(floats, lengths)
        return codec.encode_points(points, lengths, self._anchors_for(points)[0].astype(np.int32))

    @cached_property
    def _in_use(self) -> tuple[Longs, Centroids]:
        numbers = np.flatnonzero(self.reaches >= 0)
        return numbers, _as_centroids(self.codec.anchors[numbers])

    def _anchors_for(self, points: Floats) -> tuple[Ints, Floats]:
        """The nearest anchor, if the point is within its reach; or else the widest, or the first.
        Also the squared residuals."""
        anchors, chosen = self.codec.anchors, np.zeros(len(points), np.int32)
        squares = squared_lengths(points)
        if len(anchors) > 1:
            numbers, centroids = self._in_use
            widest = 1 + self.reaches[1:].argmax()
            for option in widest, numbers[centroids.assign(points, 1)[0][:, 0]]:
                theirs = squared_lengths(points - anchors[option])
                is_better = (theirs < squares) & (theirs <= self.reaches[option])
                chosen, squares = (
                    np.where(is_better, option, chosen),
                    np.where(is_better, theirs, squares),
                )
        return chosen, squares

    def with_anchors_for(self, points: Floats, rng: np.random.Generator) -> Self:
        """With more anchors, where those would bring these distinct points much nearer."""
        squares = squared_lengths(points - median_of(points))
        points = points[squares <= 10 * OUTLIER_RATIO * np.quantile(squares, 0.99, method="lower")]
        encoder = self
        for count in sorted({1, max(1, len(points) // (2 * ANCHOR_ROWS))}):
            means = points[rng.choice(len(points), count, replace=False)]
            for _ in range(3 if count > 1 else 0):
                means = moved_centres(means, [points], _nearest_of(means))
            encoder = encoder._with_useful(points, _nearest_of(means)(points), count)
        return encoder

    def _with_useful(self, points: Floats, groups: Ints, count: int) -> Self:
        """A query is quantised again for each anchor that it meets, so a small gain is a loss."""
        means = moved_centres(np.zeros((count, points.shape[1]), "f4"), [points], lambda _: groups)
        sizes = np.bincount(groups, minlength=count)
        before = np.bincount(groups, self._anchors_for(points)[1], count) / sizes.clip(1)
        # A mean is nearer to its own few points than to others.
        after = np.bincount(groups, squared_lengths(points - means[groups]), count)
        after *= (sizes + 1) / (sizes * (sizes - 1)).clip(1)
        useful = np.flatnonzero((sizes >= ANCHOR_ROWS) & (after < ANCHOR_GAIN * before))
        useful = useful[: max(0, MAX_ANCHORS - np.count_nonzero(self.reaches >= 0))]
        if not len(useful):
            return self
        more = blurred(means[useful], after[useful], 4 / sizes[useful])
        return self._with_more(more, ANCHOR_REACH * after[useful])[0]

    def _with_more(self, more: Floats, reaches: Array) -> tuple[Self, Longs]:
        """And their numbers. Free places are taken first."""
        n = len(self.reaches)
        numbers = np.append(np.flatnonzero(self.reaches < 0), n + np.arange(len(more)))[: len(more)]
        extra = 0, max(0, numbers.max(initial=0) + 1 - n)
        anchors, longer = np.pad(self.codec.anchors, (extra, (0, 0))), np.pad(self.reaches, extra)
        anchors[numbers], longer[numbers] = more, reaches
        codec = replace(self.codec, anchors=anchors)
        n_users = np.pad(self.n_users, extra)
        return replace(self, codec=codec, reaches=longer, n_users=n_users), numbers

    def taking_in(self, other: "Encoder") -> tuple[Self, Longs]:
        """With the anchors of another, and the number that each of those now has."""
        used = 1 + np.flatnonzero(other.n_users[1:])
        both, numbers = self._with_more(other.codec.anchors[used], other.reaches[used])
        renumbered = np.zeros(len(other.reaches), np.int64)
        renumbered[used] = numbers
        return both, renumbered

    def counting(self, rows: Words, sign: int) -> Self:
        """With these rows counted in as users of their anchors, or out."""
        if not self.codec.is_rotated:
            return self
        anchors = np.minimum(self.codec.headers(rows)["anchor"], len(self.n_users) - 1)
        counted = replace(
            self, n_users=self.n_users + sign * np.bincount(anchors, minlength=len(self.n_users))
        )
        vars(counted).update({name: vars(self)[name] for name in vars(self).keys() & {"_in_use"}})
        return counted

    def without_unused(self) -> Self:
        is_unused = (self.n_users <= 0) & (self.reaches >= 0)
        is_unused[0] = False
        if not is_unused.any():
            return self
        codec = replace(self.codec, anchors=np.where(is_unused[:, None], 0, self.codec.anchors))
        return replace(self, codec=codec, reaches=np.where(is_unused, _FREE, self.reaches))


def _as_centroids(points: Floats) -> Centroids:
    return Centroids.of(median_of(points), points, np.zeros(len(points), np.float32))


def _nearest_of(means: Floats) -> Callable[[Floats], Ints]:
    centroids = _as_centroids(means)
    return lambda points: centroids.assign(points, 1)[0][:, 0].astype(np.int32)

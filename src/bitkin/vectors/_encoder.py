"""From the vectors that users add to the rows that an index stores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from .._kernels.arrays import Array, Floats, Longs, Words
from .._linalg.rows import squared_lengths
from .._util.locks import cached_property
from .._util.threads import chunks, run_tasks
from ..io.format import Field, Saved
from ._centroids import Centroids, Inliers, learn_centroids
from ._checks import checked_rows
from ._code_map import CodeMap
from ._codecs import MAX_DIM, Codec
from ._work import Work

_MAX_ANCHORS, _SAMPLE = 2048, 8192


@dataclass(frozen=True, eq=False)
class Encoder(Saved, name="Encoder"):
    """A row holds a hasher's code, if there is a hasher, and then the vector, if that is kept."""

    metric: Annotated[str, Field("metric")]
    hasher: Annotated[CodeMap | None, Field("hasher")]
    codecs: Annotated[list[Codec], Field("forms", [Codec])]

    @classmethod
    def new(
        cls, dim: int, metric: str, store: str | None, hasher: CodeMap | None, seed: int
    ) -> Self:
        codecs, rng = [], np.random.default_rng(seed)
        if hasher:
            if len(hasher.mean) != dim or hasher.n_bits > MAX_DIM:
                raise ValueError(
                    f"The hasher makes {hasher.n_bits:,} bits of {len(hasher.mean):,} dimensions. "
                    f"Fit one that makes at most {MAX_DIM:,} of the index's {dim:,}."
                )
            codecs.append(Codec.new("code", "inner_product", hasher.n_bits, rng))
        if store or not hasher:
            # An int8 row has at least 64 bytes, which is room for 16 exact values.
            kind = "float32" if store == "int8" and dim <= 16 else store or "bits"
            codecs.append(Codec.new(kind, metric, dim, rng))
        return cls(metric, hasher, codecs)

    def _check_values(self) -> None:
        codes = [self.hasher.n_bits] if self.hasher else []
        vectors = [(self.dim, self.metric)] if len(self.codecs) > len(codes) else []
        found = [f.dim if f.kind == "code" else (f.dim, f.metric) for f in self.codecs]
        if not found or found != codes + vectors:
            raise ValueError("The stored codecs do not fit the hasher or the metric.")

    @property
    def dim(self) -> int:
        return len(self.hasher.mean) if self.hasher else self.codecs[0].dim

    @property
    def n_words(self) -> int:
        return sum(codec.n_words for codec in self.codecs)

    def first_part(self, words: Words) -> Words:
        """The columns of the first codec, from which the lists are made."""
        return words[:, : self.codecs[0].n_words]

    def last_part(self, words: Words) -> Words:
        """Those of the last codec, which ranks the results."""
        return words[:, -self.codecs[-1].n_words :]

    @cached_property
    def _anchors(self) -> Centroids:
        return Centroids.of(self.codecs[-1].anchors)

    def encode(self, vectors: Array, rows: slice | Longs) -> Words:
        floats, lengths = checked_rows(vectors, rows, self.metric, "vectors")
        codec, parts = self.codecs[-1], []
        if self.hasher:
            parts.append(self.codecs[0].encode_codes(self.hasher.outputs(vectors[rows]) > 0))
        if codec.is_rotated:
            points = codec.to_points(floats, lengths)
            parts.append(codec.encode_points(points, lengths, self._anchors.nearest(points)))
        elif codec.kind != "code":
            parts.append(codec.encode_floats(floats, lengths))
        return np.hstack(parts)

    def weights(self, queries: Array) -> Floats | None:
        """What searches a hasher's codes."""
        return self.hasher.weights(queries) if self.hasher else None

    def ready_for(self, vectors: Array, words: Words, work: Work) -> Self:
        """With more anchors, where those would bring these and the latest rows much nearer.

        The old ones stay, so no row is ever rounded twice.
        """
        codec, before, after = self.codecs[-1], len(words), len(words) + len(vectors)
        is_due = before.bit_length() < after.bit_length() or before // 1024 < after // 1024
        if not codec.is_rotated or not is_due or len(codec.anchors) >= _MAX_ANCHORS:
            return self
        sample = np.sort(work.rng.choice(len(vectors), min(len(vectors), _SAMPLE), replace=False))
        latest = np.arange(max(0, before - max(0, 1024 - len(vectors))), before)
        points = codec.to_points(*checked_rows(vectors, sample, self.metric, "vectors"))
        points = np.vstack([codec.rounded_points(self.last_part(words), latest), points])
        points, best = Inliers.of(points).within(points), self
        for count in sorted({1, max(1, len(points) // 32)}):
            best = best._with_useful_anchors(points, count, work._replace(verbose=False))
        return best

    def _with_useful_anchors(self, points: Floats, count: int, work: Work) -> Self:
        """A query is rounded again for each anchor that it meets, so a small gain is a loss."""
        codec, means = (
            self.codecs[-1],
            learn_centroids(points.__getitem__, np.arange(len(points)), count, work),
        )
        groups = Centroids.of(means).nearest(points, work.n_threads)
        nearest = codec.anchors[self._anchors.nearest(points, work.n_threads)], means[groups]
        before, after = (np.bincount(groups, squared_lengths(points - each)) for each in nearest)
        sizes = np.bincount(groups)  # a mean is nearer to its own few points than to others
        useful = np.flatnonzero(after * (sizes + 1) < 0.6 * before * (sizes - 1))
        return replace(self, codecs=[*self.codecs[:-1], codec.with_anchors(means[useful])])

    def taking_in(self, other: "Encoder", words: Words) -> tuple[Self, Words]:
        """With the anchors of another, of the same rotation, and its rows made to name them."""
        codec, words = self.codecs[-1], words.copy()
        if not codec.is_rotated:
            return self, words
        codec.shift_anchors(self.last_part(words), len(codec.anchors))
        both = codec.with_anchors(other.codecs[-1].anchors)
        return replace(self, codecs=[*self.codecs[:-1], both]), words


@dataclass(frozen=True)
class NewRows:
    """The rows of some vectors. Each slice is encoded when a store copies it, so a memory map of
    any size is read in pieces."""

    encoder: Encoder
    vectors: Array
    n_threads: int
    advance: Callable[[int], object]

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice) -> Words:
        out = np.empty((rows.stop - rows.start, self.encoder.n_words), np.uint64)

        def encode(part: slice) -> None:
            given = slice(rows.start + part.start, rows.start + part.stop)
            out[part] = self.encoder.encode(self.vectors, given)
            self.advance(part.stop - part.start)

        run_tasks(
            encode, list(chunks(len(out), 2**18 // max(64, self.encoder.dim))), self.n_threads
        )
        return out

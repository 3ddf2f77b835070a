"""Where triplets come from: classes, sets of labels, the user, or plain neighbours."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from .._kernels.arrays import Array, Floats, Places, Signs
from .._util.progress import track
from .._util.threads import chunks
from ..search import FlatIndex
from ..search.codes import pack_bits
from ._batch import Batch, RelatedBatch, TripletBatch
from ._validation import linked

_GROUP = 4  # rows drawn from one label at a time


class Trial(NamedTuple):
    """Held-out queries, and some rows that they should rank."""

    rows: Places
    queries: Places  # among the rows
    relation: Signs  # of each query to each row
    groups: Places  # queries of one group are not independent


class BatchSource(ABC):
    """Draws batches. It has `n_items` rows, or triplets, of which some may be held out."""

    n_items: int
    held_out: NDArray[np.bool_] | None = None

    def hold_out(self, share: float, rng: np.random.Generator) -> None:
        n_held = min(self.n_items - 1, max(1, round(share * self.n_items)))
        self.held_out = rng.permutation(self.n_items) < n_held

    def release(self) -> None:
        self.held_out = None

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        raise NotImplementedError

    def similar_sets(self) -> Any:
        """A float32 CSR matrix of rows by sets of similar rows, without the held-out items."""
        raise NotImplementedError

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator, *, scoring: bool = False) -> Batch:
        """About `size` rows. Held-out items appear only in a batch for scoring."""


class RelatedSource(BatchSource):
    """A source that can relate any two rows."""

    n_candidates = 1

    def draw(self, size: int, rng: np.random.Generator, *, scoring: bool = False) -> Batch:
        rows = np.sort(self._pick(size, rng))
        rows = rows[np.diff(rows, prepend=-1) > 0]
        if self.held_out is not None and not scoring and not self.held_out[rows].all():
            rows = rows[~self.held_out[rows]]
        relation = self._relate(rows)
        np.fill_diagonal(relation, 0)
        return RelatedBatch(rows, relation, self.n_candidates)

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        batch = self.draw(size, rng, scoring=True)
        assert isinstance(batch, RelatedBatch)
        assert self.held_out is not None
        can_rank = (batch.relation > 0).any(axis=1) & (batch.relation < 0).any(axis=1)
        queries = np.flatnonzero(self.held_out[batch.rows] & can_rank)
        return Trial(batch.rows, queries, batch.relation[queries], queries)

    @abstractmethod
    def _pick(self, size: int, rng: np.random.Generator) -> Places: ...

    @abstractmethod
    def _relate(self, rows: Places) -> Signs: ...


class _LabelledSource(RelatedSource):
    """Draws a few rows from each of many labels, so that even rare labels meet in a batch."""

    def __init__(self, indicator: Any, n_candidates: int) -> None:
        self.n_items, self.n_candidates = indicator.shape[0], n_candidates
        self._members = scipy.sparse.csc_array(indicator)
        self._counts = np.diff(self._members.indptr)
        # A label is drawn by the root of its count: between all rows alike and all labels alike.
        self._chances = np.cumsum(np.sqrt(self._counts))

    def similar_sets(self) -> Any:
        sets = scipy.sparse.csr_array(self._members, dtype=np.float32)
        if self.held_out is not None:
            sets.data *= np.repeat(~self.held_out, np.diff(sets.indptr))
        return sets

    def _pick(self, size: int, rng: np.random.Generator) -> Places:
        draws = rng.random(size // _GROUP) * self._chances[-1]
        labels = np.repeat(np.searchsorted(self._chances, draws, "right"), _GROUP)
        places = self._members.indptr[labels] + rng.integers(self._counts[labels])
        return self._members.indices[places].astype(np.int64)


class ClassSource(_LabelledSource):
    """Rows are similar if they have one class. A class of one row serves as a dissimilar row."""

    def __init__(self, classes: NDArray[np.intp], n_candidates: int) -> None:
        counts = np.bincount(classes)
        if len(counts) < 2:
            raise ValueError(
                "y has only one class, so no row is dissimilar to another. "
                "Give at least two classes, or leave y out to keep Euclidean neighbours."
            )
        if counts.max() < 2:
            raise ValueError(
                "Every class of y has one row, so no row is similar to another. "
                "Check that y is not an id, or leave it out to keep Euclidean neighbours."
            )
        n = len(classes)
        super().__init__(
            scipy.sparse.csr_array((np.ones(n, bool), classes, np.arange(n + 1))), n_candidates
        )
        self._classes = classes.astype(np.min_scalar_type(len(counts)))

    def _relate(self, rows: Places) -> Signs:
        classes = self._classes[rows]
        same = classes[:, None] == classes
        return same.view(np.int8) - (~same).view(np.int8)


class LabelSetSource(_LabelledSource):
    """Rows are compared by the cosine of their label sets, relative to the anchor's best match.

    So it works even where nearly all rows share some label. Rows with no label are not used.
    """

    def __init__(self, indicator: Any, n_candidates: int) -> None:
        super().__init__(indicator, n_candidates)
        sizes = np.diff(indicator.indptr)
        if self._counts.max() < 2:
            raise ValueError("No label of y is on two rows, so no row is similar to another.")
        if (self._counts[self._counts > 0] == np.count_nonzero(sizes)).all():
            raise ValueError("All labelled rows of y have the same labels, so none is dissimilar.")
        lengths = np.sqrt(np.maximum(sizes, 1), dtype=np.float32)
        self._unit_sets = scipy.sparse.csr_array(indicator / lengths[:, None], dtype=np.float32)

    def _relate(self, rows: Places) -> Signs:
        sets = self._unit_sets[rows]
        cosine = (sets @ sets.T).toarray()
        worst = cosine.min(axis=1, keepdims=True)
        np.fill_diagonal(cosine, 0)
        spread = np.maximum(cosine.max(axis=1, keepdims=True) - worst, 0)
        similar, dissimilar = cosine > worst + 0.6 * spread, cosine <= worst + 0.3 * spread
        return similar.view(np.int8) - dissimilar.view(np.int8)


class NeighborSource(RelatedSource):
    """A row is similar to its 10 nearest rows, and dissimilar to those beyond its 50 nearest."""

    def __init__(self, points: Floats, rng: np.random.Generator, n_threads: int, verbose: bool):
        self.n_items, self._points = len(points), points
        n_near = min(10, max(1, len(points) // 20))
        n_far = max(1, min(5 * n_near, len(points) // 4))
        neighbors, squared = _nearest_rows(points, n_far, rng, n_threads, verbose)
        self._neighbors, self._beyond = neighbors[:, :n_near], neighbors[:, n_near:]
        self._half_lengths = np.einsum("ij,ij->i", points, points) / 2
        # Bounds on x.y - |y|^2 / 2, with room for rounding so that duplicates count as near.
        bounds = self._half_lengths[:, None] * (1 - 1e-5) - squared[:, [n_near - 1, -1]] / 2
        self._near, self._far = bounds.T.astype(np.float32)

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        """Each query's next nearest are among the rows, as random ones are too easy to beat."""
        assert self.held_out is not None
        chosen = rng.permutation(np.flatnonzero(self.held_out))[: size // 8]
        near = np.column_stack([chosen, self._neighbors[chosen], self._beyond[chosen]])
        rows, places = np.unique(near.ravel(), return_inverse=True)
        places, own = places.reshape(near.shape), np.arange(len(chosen))
        relation = np.full((len(chosen), len(rows)), -1, np.int8)
        relation[own[:, None], places[:, 1 : 1 + self._neighbors.shape[1]]] = 1
        relation[own, places[:, 0]] = 0
        return Trial(rows, places[:, 0], relation, own)

    def _pick(self, size: int, rng: np.random.Generator) -> Places:
        anchors = rng.integers(self.n_items, size=size // 2)
        partners = self._neighbors[anchors, rng.integers(self._neighbors.shape[1], size=size // 2)]
        return np.concatenate([anchors, partners])

    def _relate(self, rows: Places) -> Signs:
        points = self._points[rows]
        closeness = points @ points.T
        closeness -= self._half_lengths[rows]
        similar, dissimilar = closeness >= self._near[rows, None], closeness < self._far[rows, None]
        return similar.view(np.int8) - dissimilar.view(np.int8)


def _nearest_rows(
    points: Floats, k: int, rng: np.random.Generator, n_threads: int, verbose: bool
) -> tuple[Places, Floats]:
    """Each row's k nearest others and their squared distances, nearly exactly: the candidates
    come from a Hamming search of 512 random hyperplanes, each through one of the rows."""
    n, n_features = points.shape
    directions = rng.standard_normal((n_features, 512), np.float32)
    # Planes through the mean would see only angles, which matters most with few features.
    cuts = np.einsum("ij,ji->i", points[rng.integers(n, size=512)], directions)
    cuts *= min(1, 8 / n_features)
    codes = np.vstack([pack_bits(points[rows] @ directions > cuts) for rows in chunks(n, 4096)])
    index = FlatIndex(512)
    index.add(codes)
    lengths = np.einsum("ij,ij->i", points, points)
    neighbors, squared = np.empty((n, k), np.int64), np.empty((n, k), np.float32)
    for rows in track(chunks(n, 1024), n, "finding neighbours", verbose, "rows"):
        found = index.search(codes[rows], min(n, 3 * k + 10), n_threads=n_threads)[1]
        products = np.array([points[near] @ x for near, x in zip(found, points[rows], strict=True)])
        distances = np.maximum(lengths[rows, None] + lengths[found] - 2 * products, 0)
        distances[found == np.arange(rows.start, rows.stop)[:, None]] = np.inf
        order = np.argsort(distances, axis=1)[:, :k]
        neighbors[rows] = np.take_along_axis(found, order, 1)
        squared[rows] = np.take_along_axis(distances, order, 1)
    return neighbors, squared


class TripletSource(BatchSource):
    """The user's triplets."""

    def __init__(self, triplets: ArrayLike, n_rows: int) -> None:
        self._triplets = _as_triplets(triplets, n_rows)
        self.n_items, self._n_rows = len(self._triplets), n_rows
        self._training = self._scoring = np.arange(self.n_items)

    def hold_out(self, share: float, rng: np.random.Generator) -> None:
        """Triplets that are joined by similar rows go together, so that the codes are judged on
        parts of X that they were not taught. If there is no such part, those of a pair do."""
        first, second = np.sort(self._triplets[:, :2].astype(np.int64), axis=1).T
        self._joined = groups = linked(first, second)
        is_covered = 2 * len(np.union1d(first, second)) > self._n_rows
        if is_covered or np.bincount(groups).max() > len(groups) / 4:
            groups = first * self._n_rows + second
        self._groups = groups = np.unique(groups, return_inverse=True)[1]
        n_groups = groups.max() + 1
        self.held_out = (rng.permutation(n_groups) < max(1, round(share * n_groups)))[groups]
        if n_groups > 1:
            self._training, self._scoring = map(np.flatnonzero, (~self.held_out, self.held_out))

    def release(self) -> None:
        self.held_out, self._training = None, np.arange(self.n_items)

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        """A similar row is ranked among other triplets' similar rows too. If all those are from one
        corner of X, beating random rows would show only that the codes know that corner. Rows that
        a chain of similar ones joins to it are no rivals, unless such a chain joins most."""
        chosen, joined = rng.permutation(self._scoring)[: size // 4], self._joined
        others = rng.integers(self.n_items, size=size // 2)
        named = np.append(self._triplets[chosen], self._triplets[others, 1])
        rows, places = np.unique(named, return_inverse=True)
        anchors, similar, dissimilar = places[: 3 * len(chosen)].reshape(-1, 3).T
        relation, own = np.zeros((len(chosen), len(rows)), np.int8), np.arange(len(chosen))
        is_akin = (joined[chosen, None] == joined[others]) & (
            np.bincount(joined)[joined[others]] < 0.9 * self.n_items
        )
        relation[:, places[3 * len(chosen) :]] = is_akin.astype(np.int8) - 1
        relation[own, dissimilar] = -1
        relation[own, anchors], relation[own, similar] = 0, 1
        return Trial(rows.astype(np.int64), anchors, relation, self._groups[chosen])

    def similar_sets(self) -> Any:
        pairs = self._triplets[self._training[:: len(self._training) // 100_000 + 1], :2]
        parts = np.ones(pairs.size, np.float32), pairs.ravel(), 2 * np.arange(len(pairs) + 1)
        return scipy.sparse.csc_array(parts, (self._n_rows, len(pairs))).tocsr()

    def draw(self, size: int, rng: np.random.Generator, *, scoring: bool = False) -> Batch:
        chosen = rng.choice(self._scoring if scoring else self._training, size // 2)
        rows, places = np.unique(self._triplets[chosen].ravel(), return_inverse=True)
        return TripletBatch(rows.astype(np.int64), places.reshape(-1, 3).astype(np.int64))


def _as_triplets(triplets: ArrayLike, n_rows: int) -> Array:
    array = np.asarray(triplets)
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        raise ValueError(
            f"triplets must be rows of (anchor, similar, dissimilar), but has shape {array.shape}."
        )
    if array.dtype.kind not in "iu":
        raise TypeError(f"triplets must hold integer rows of X, but has dtype {array.dtype}.")
    if (outside := ((array < 0) | (array >= n_rows)).any(axis=1)).any():
        raise ValueError(
            f"Triplet {outside.argmax()}, {array[outside.argmax()].tolist()}, is out of range: "
            f"X has the rows 0 to {n_rows - 1}."
        )
    if (clash := (array[:, :2] == array[:, 2:]).any(axis=1)).any():
        raise ValueError(
            f"Triplet {clash.argmax()}, {array[clash.argmax()].tolist()}, has its dissimilar row "
            "as the anchor or the similar row too, so no code can satisfy it."
        )
    return array

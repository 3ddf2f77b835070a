"""Keeps the inverted lists good as rows come and go, a little with each write.

There is no queue and no background work. Each row that is added or removed earns a credit of a few
rows, which is spent on splitting the longest lists and merging the shortest. Apart from that, a
centroid is computed again once enough of its own rows have changed. See docs/internals.md.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from .._kernels.arrays import Array, Floats, Longs
from .._linalg.kmeans import two_means
from .._linalg.rows import squared_lengths
from .._util.threads import chunks
from ..io.format import Dense, Field, Saved
from ._build import n_lists_for, origin_of
from ._centroids import NO_LIST, Assignments, Centroids
from ._clustering import assign, means_of
from ._postings import InvertedLists, ListEditor
from ._stored import StoredVectors
from ._tuning import (
    LIST_COST,
    LONG_LIST,
    MAINTENANCE_ROWS,
    MAX_LISTS,
    MIN_LISTED,
    REBASE_RATIO,
    RECENTRE_SHARE,
    SHORT_LIST,
    SPLIT_BATCH,
    SPLIT_POWER,
    STRAY_RATIO,
    STRAY_REACH,
)
from ._work import Work

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Upkeep(Saved, name="Upkeep"):
    """What a writer knows of the lists, and a search does not need."""

    # For each list: the share of its centroid's rows that have changed since that was computed,
    drift: Annotated[Floats, Field("drift", Dense(np.float32, "lists"))]
    # and about what share of its primary rows are not copies of each other.
    distinct: Annotated[Floats, Field("distinct", Dense(np.float32, "lists"))]
    credit: Annotated[float, Field("credit")]  # in rows
    spread: Annotated[float, Field("spread")]  # of the rows, when the origin was chosen

    @classmethod
    def of(cls, lists: InvertedLists, stored: StoredVectors, spread: float) -> Self:
        """For lists that have just been built."""
        distinct = _distinct_shares(stored, *lists.rows_of(np.arange(len(lists)), True), len(lists))
        return cls(np.zeros(len(lists), np.float32), distinct, 0.0, spread)

    def _check_values(self) -> None:
        if not ((self.distinct > 0) & (self.distinct < 1.001)).all() or not self.credit < 1e12:
            raise ValueError("The lists' upkeep is out of range.")

    def n_distinct(self, lists: InvertedLists) -> Array:
        return self.distinct * lists.directory["n_primary"]


def _distinct_shares(stored: StoredVectors, rows: Longs, groups: Longs, n_groups: int) -> Floats:
    firsts = np.unique(stored.hashes(rows), return_index=True)[1]
    n_distinct, n_rows = (
        np.bincount(each, minlength=n_groups) for each in (groups[firsts], groups)
    )
    return (n_distinct.clip(1) / n_rows.clip(1)).astype(np.float32)


class Maintainer:
    """One write's changes to the lists."""

    def __init__(
        self, lists: InvertedLists, upkeep: Upkeep, n_old: int, stored: StoredVectors, work: Work
    ) -> None:
        self.editor, self.stored, self.work = ListEditor(lists, n_old, stored, work), stored, work
        self.drift, self.distinct = upkeep.drift.copy(), upkeep.distinct.copy()
        self.credit, self.spread = upkeep.credit, upkeep.spread

    @property
    def lists(self) -> InvertedLists:
        return self.editor.lists

    def write(
        self, added: Longs, removed: Longs, advance: Callable[[int], object]
    ) -> tuple[InvertedLists, Upkeep]:
        """Many rows are added in steps, so that a new topic gets its own lists as it comes."""
        self._note_outliers(removed)
        n_changes = self.lists.centroids.n_changes
        n_rows = int(self.lists.directory["n_primary"].sum())
        for part in [*chunks(len(added), max(MIN_LISTED, n_rows // 16))] or [slice(0)]:
            joining = self._assign(added[part])
            leaving = np.full((len(removed), joining.shape[1]), NO_LIST, np.uint16)
            self._move(np.append(removed, added[part]), np.vstack([leaving, joining]))
            self.credit += MAINTENANCE_ROWS * (len(removed) / 2 + len(joining))
            removed = _NONE
            before = self.lists.centroids
            while self._rebalance():
                pass
            if len(joining) and self.lists.centroids is not before:
                self._reassign_strays(int(added[part][-1]) + 1, len(joining))
            self._recentre()
            advance(len(joining))
        if self.lists.centroids.n_changes < n_changes or len(added) > n_rows // 16:  # now and then
            self._rebase()
        return self.editor.finished(), Upkeep(self.drift, self.distinct, self.credit, self.spread)

    def _assign(self, rows: Longs) -> Assignments:
        lists = self.lists
        return assign(self.stored, rows, lists.centroids, lists.n_assignments, self.work)[0]

    def _move(self, rows: Longs, assignments: Assignments, recoded: Longs = _NONE) -> None:
        before, after, n = self.editor.assignments[rows, 0], assignments[:, 0], len(self.lists)
        left, joined = (
            np.bincount(each[(before != after) & (each != NO_LIST)], minlength=n)
            for each in (before, after)
        )
        counts = self.lists.directory["n_primary"].clip(1)
        self.drift += (left + joined / 4) / counts
        self.distinct += (1 - self.distinct) * joined / (counts + joined)
        self.editor.move(rows, assignments, recoded)

    def _note_outliers(self, removed: Longs) -> None:
        """A row that was far from its centroid has had more than its share in it."""
        lists = self.lists
        for part in chunks(len(removed), 2**20 // lists.width):
            numbers = self.editor.assignments[removed[part], 0].astype(np.int64)
            if (numbers == NO_LIST).any():
                raise ValueError("The index's file is damaged: its lists do not fit its rows.")
            residuals = self.stored.points(removed[part]) - lists.centroids.points(numbers)
            ratios = squared_lengths(residuals) / (lists.centroids.variances[numbers] + 1e-30)
            extra = (ratios - 2).clip(0, 1e9) / lists.directory["n_primary"][numbers]
            np.add.at(self.drift, numbers, extra)

    def _reassign_strays(self, stop: int, n_new: int) -> None:
        """The first rows of a new topic joined far lists, and a split may have made a near one."""
        rows = np.arange(max(0, stop - STRAY_REACH * n_new), stop)
        numbers = self.editor.assignments[rows, 0].astype(np.int64)
        rows, numbers = rows[numbers != NO_LIST], numbers[numbers != NO_LIST]
        centroids = self.lists.centroids
        squares = squared_lengths(self.stored.points(rows) - centroids.points(numbers))
        if len(rows := rows[squares > STRAY_RATIO * np.median(centroids.variances)]):
            self._move(rows, self._assign(rows))

    def _rebalance(self) -> bool:
        """Split and merge as many lists as the credit allows. Returns whether there were any."""
        directory, sizes = self.lists.directory, self.distinct * self.lists.directory["n_primary"]
        n_lists, target = len(sizes), n_lists_for(total := float(sizes.sum()))
        is_long, is_short = sizes > LONG_LIST * total / target, sizes < SHORT_LIST * total / target
        n_long = max(target - n_lists, int(is_long.sum()))
        n_long = min(n_long, int((sizes >= 8).sum()), MAX_LISTS - n_lists)
        n_short = max(n_lists - target * 9 // 8, int(is_short.sum()))
        n_short = max(0, min(n_short, n_lists - n_long - 1))
        if n_long + n_short == 0:
            self.credit = 0
            return False
        costs = directory["count"] * self.distinct + LIST_COST
        is_urgent = sizes.max() > 2 * LONG_LIST * total / target
        if n_long + n_short < min(SPLIT_BATCH, n_lists / 50) and not is_urgent:
            self.credit = min(self.credit, SPLIT_BATCH * float(costs.mean()))
            return False
        if self.credit < costs[sizes.argmax() if n_long else sizes.argmin()]:
            return False
        order = sizes.argsort(kind="stable")
        # A loose list gains more from a split than a tight one does.
        variances = self.lists.centroids.variances
        gains = sizes * (variances / (np.median(variances) + 1e-30)).clip(0.5, 1.5) ** SPLIT_POWER
        gains[is_long], gains[sizes < 8] = np.inf, 0
        long = np.lexsort([-sizes, -gains])[:n_long]
        short = order[~np.isin(order, long)][:n_short]
        # They take turns, so that neither kind waits for ever behind the other.
        turns = np.append(np.arange(len(long)), np.arange(len(short))).argsort(kind="stable")
        spent = costs[np.append(long, short)[turns]].cumsum()
        chosen = turns[spent <= self.credit]
        if not len(chosen):
            return False
        self.credit -= float(spent[len(chosen) - 1])
        self._regroup(
            long[chosen[chosen < len(long)]], short[chosen[chosen >= len(long)] - len(long)]
        )
        return True

    def _regroup(self, long: Longs, short: Longs) -> None:
        """Split the long lists in two by 2-means, drop the short ones, and reassign their rows."""
        rows, changed = _NONE, _NONE
        if len(long):
            rows = self.lists.rows_of(long, primary=False)[0]
            changed = self._split_centroids(long)
        if len(short):
            orphans, fillers, holes = self.editor.drop(short)
            places = np.arange(len(self.drift))
            places[fillers] = holes
            self.drift[holes], self.distinct[holes] = self.drift[fillers], self.distinct[fillers]
            self.drift, self.distinct = (
                each[: len(self.lists)] for each in (self.drift, self.distinct)
            )
            rows, changed = np.append(rows, orphans), places[changed]
        rows = np.unique(rows)
        self._move(rows, self._assign(rows), changed)
        # The rows that moved between the two halves are those from which their centroids were made.
        self.drift[changed] = RECENTRE_SHARE

    def _split_centroids(self, numbers: Longs) -> Longs:
        """Returns the lists whose centroids are new."""
        lists, points, variances, split = self.lists, [], [], []
        rows, groups = lists.rows_of(numbers, primary=True)
        self.distinct[numbers] = _distinct_shares(self.stored, rows, groups, len(numbers))
        for number, own in zip(
            numbers, np.split(rows, np.bincount(groups).cumsum()[:-1]), strict=True
        ):
            own = self.stored.distinct(own)[0]
            members = self.stored.points(own[:: len(own) // 1024 + 1])
            if len(own) >= 8 and 0 < (second := two_means(members)).sum() < len(members):
                split.append(number)
                for half in members[~second], members[second]:
                    points.append(mean := half.mean(axis=0))
                    variances.append(squared_lengths(half - mean).sum() / max(1, len(half) - 1))
            else:  # it is not tried again until it has doubled
                self.distinct[number] /= 2
        if not split:
            return _NONE
        order = np.arange(2 * len(split)).reshape(-1, 2).T.ravel()
        halves = np.array(points)[order], np.array(variances)[order]
        self.editor.set_centroids(lists.centroids.split(np.array(split), *halves))
        changed = np.append(split, len(lists) + np.arange(len(split)))
        self.drift = np.append(self.drift, np.zeros(len(split), np.float32))
        self.distinct = np.append(self.distinct, self.distinct[split])
        return changed

    def _recentre(self) -> None:
        """This cannot wait for credit, as a centroid may give away a row that has been removed."""
        while len(empty := np.flatnonzero(self.lists.directory["n_primary"] == 0)):
            self._regroup(_NONE, empty)
        if not len(stale := np.flatnonzero(self.drift >= RECENTRE_SHARE)):
            return
        centroids, (rows, groups) = self.lists.centroids, self.lists.rows_of(stale, primary=True)
        usual = np.maximum(centroids.variances[stale], centroids.variances.mean())
        means = means_of(self.stored, rows, groups, centroids.points(stale), usual, self.work)
        self.editor.set_centroids(centroids.changed(stale, means.points, means.variances))
        self.distinct[stale] = _distinct_shares(self.stored, rows, groups, len(stale))
        self.drift[stale] = 0
        self.editor.move(_NONE, self.editor.assignments[:0], stale)

    def _rebase(self) -> None:
        """Code every posting again, if the rows have left their origin far behind."""
        centroids, everyone = self.lists.centroids, np.arange(len(self.lists))
        rows = self.lists.rows_of(everyone[:: len(everyone) // 64 + 1], primary=True)[0]
        rows = self.stored.distinct(rows)[0]
        origin, spread = origin_of(self.stored.points(rows[:: len(rows) // 128 + 1]))
        moved = squared_lengths((origin - centroids.origin)[None])[0]
        if spread > REBASE_RATIO * self.spread or moved > REBASE_RATIO * spread > 0:
            points = centroids.points(everyone)
            self.editor.set_centroids(Centroids.of(origin, points, centroids.variances))
            self.editor.move(_NONE, self.editor.assignments[:0], everyone)
            self.spread = spread

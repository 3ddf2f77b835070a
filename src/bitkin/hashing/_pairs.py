"""Codes from pairs of a query and a row that it should find. Queries get a map of their own.

Each of these replaces the one before it only for a gain on held-out pairs: ITQ's codes; the prior
of `_canonical`; that with the pairs blended in; and that trained on with the paper's bound.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.arrays import Array, Doubles, Floats, Longs, Matrix, Places
from .._util.estimators import sample_rows
from .._util.progress import counted
from .._util.threads import chunks
from ._baselines import ITQ_ROWS, itq_rotation, random_frame
from ._batch import Batch, RelatedBatch
from ._canonical import Canonical, Whitening, canonical, products_of
from ._maps import Perceptron, Standardised
from ._reduction import Reduction
from ._settings import Settings
from ._sources import BatchSource
from ._training import Trainer
from ._validation import SOFTNESSES, is_gain, linked, signs_of

_MAX_PAIRS = 250_000  # more would change the covariances little
_HELD_OUT, _N_FOLDS = 3000, 3  # with few pairs, each fold is held out in turn
_RIVALS = 8192  # the rows among which a held-out query's own is ranked
_N_IMAGINED = 30_000, 10_000, 3000, 1000, 300, 100
# A row's directions are scaled by their correlations to one of these powers, and a query's to 1.
_POWERS = 1.0, 1.5


class Maps(NamedTuple):
    """From principal components to outputs."""

    method: str
    queries: Array
    rows: Array
    query_offset: Array | float = 0.0
    row_offset: Array | float = 0.0
    softness: float = SOFTNESSES[0]


@dataclass(frozen=True)
class Pairs:
    """The principal components of distinct pairs."""

    queries: Floats
    rows: Floats
    groups: Longs  # pairs that share a query or, as a rule, a row
    folds: Longs

    @classmethod
    def of(
        cls,
        X: Matrix,
        queries: Matrix,
        links: Longs,
        reduction: Reduction,
        rng: np.random.Generator,
    ) -> Self:
        """`links` has the number of a query and that of a row for each pair."""
        links = links[sample_rows(len(links), _MAX_PAIRS, rng)]
        sides = reduction.of_rows(queries, links[:, 0]), reduction.of_rows(X, links[:, 1])
        asked, found = (_numbered(side, rng) for side in sides)
        kept = np.unique(asked * len(found) + found, return_index=True)[1]
        asked, found = asked[kept], found[kept]
        groups = linked(asked, len(links) + found)
        # Where most rows have been clicked many times, new queries will be for those same rows.
        is_known = 2 * len({*found}) > X.shape[0] and len(found) > 3 * len({*found})
        if is_known or np.bincount(groups).max() > len(groups) / 4:
            groups = asked
        n_folds = max(_N_FOLDS, len(kept) // _HELD_OUT)
        folds = rng.permutation(groups.max() + 1)[groups] % n_folds
        return cls(sides[0][kept], sides[1][kept], groups, folds)


def _numbered(components: Floats, rng: np.random.Generator) -> Longs:
    """Copies get one number, and nearly always so do those that differ only by rounding."""
    signs = components @ rng.standard_normal((components.shape[1], 64), np.float32) > 0
    sizes = np.rint(8 * np.log2(np.abs(components).sum(axis=1) + 1e-30)).astype(np.int64)
    keys = np.packbits(signs, axis=1).view(np.int64)[:, 0] + sizes
    return np.unique(keys, return_inverse=True)[1]


def as_links(relevant: Any, n_queries: int, n_rows: int) -> Longs:
    """From a row, or a list of rows, for each query."""
    if not hasattr(relevant, "__len__") or len(relevant) != n_queries:
        raise ValueError(
            f"relevant must have a row of X, or several, for each of {n_queries:,} queries."
        )
    lists = [
        np.atleast_1d([*each] if isinstance(each, set | frozenset) else each) for each in relevant
    ]
    if not (lists := [(query, rows) for query, rows in enumerate(lists) if rows.size]):  # type: ignore[misc]
        raise ValueError("relevant names no row.")
    asked, found = zip(*lists, strict=True)
    links = np.repeat(asked, [*map(len, found)]), np.concatenate(found)
    if links[1].dtype.kind not in "iu" or links[1].ndim != 1:
        raise TypeError(f"relevant must hold the numbers of rows of X, but has {links[1].dtype}.")
    if (outside := (links[1] < 0) | (links[1] >= n_rows)).any():
        query, row = (each[outside.argmax()] for each in links)
        raise ValueError(f"Query {query} has the row {row}, but X has the rows 0 to {n_rows - 1}.")
    return np.column_stack(links).astype(np.int64)


class PairFit:
    """`sample` has the principal components of some of the rows."""

    def __init__(self, pairs: Pairs, sample: Floats, n_bits: int, rng: np.random.Generator) -> None:
        self.pairs, self.sample, self.n_bits, self.rng = pairs, sample, n_bits, rng
        self.whitening = Whitening.of(sample)
        self.frame = random_frame(min(n_bits, sample.shape[1]), n_bits, rng)
        self.rivals = sample[sample_rows(len(sample), _RIVALS, rng)]
        n_held = _N_FOLDS if len(pairs.folds) < _N_FOLDS * _HELD_OUT // 2 else 1
        self.held = [np.flatnonzero(pairs.folds == fold)[: 2 * _HELD_OUT] for fold in range(n_held)]
        # Measured from their own rows, so that lopsided pairs do not move the queries' centre.
        self.shift = (pairs.queries - pairs.rows).mean(axis=0)
        self.total = self._products(np.arange(len(pairs.folds)))
        own = (np.flatnonzero(pairs.folds == fold) for fold in range(n_held))
        self.others = [self.total - self._products(each) for each in own]

    def _products(self, chosen: Longs) -> Doubles:
        queries, rows = self.pairs.queries, self.pairs.rows
        total = products_of(queries[:0], rows[:0], self.whitening)
        for some in (chosen[part] for part in chunks(len(chosen), 8192)):
            total += products_of(queries[some] - self.shift, rows[some], self.whitening)
        return total

    def best(self, settings: Settings, verbose: bool) -> tuple[Maps, Trainer | None]:
        groups, n_folds = self.pairs.groups[np.concatenate(self.held)], len(self.held)
        itq = self._itq()
        solved, merits = {}, {}
        options = np.inf, *_N_IMAGINED
        for step in counted(len(options), "validating", verbose, "models"):
            n = options[step.start]
            solved[n] = [canonical(each, self.whitening, n) for each in self.others]
            merits[n, 1.0] = self._merits([self._maps(each, n, 1) for each in solved[n]])
        n = max(_N_IMAGINED, key=lambda n: merits[n, 1].sum())
        n = n if is_gain(merits[n, 1], merits[np.inf, 1], groups) else np.inf
        power = 1.0
        for other in _POWERS[1:] if n < np.inf else ():
            merits[n, other] = self._merits([self._maps(each, n, other) for each in solved[n]])
            power = max(power, other, key=lambda each: merits[n, each].sum())
        if not is_gain(merits[n, power], self._merits([itq] * n_folds), groups):
            return itq, None
        held, groups = self.held[0], groups[: len(self.held[0])]
        start = self._maps(solved[n][0], n, power)
        trained, trainer = self._trained(start, settings, verbose)
        if is_gain(self._merits([trained]), merits[n, power][: len(held)], groups):
            start = final = trained
        else:
            final = self._maps(canonical(self.total, self.whitening, n), n, power)
        softness = max(SOFTNESSES, key=lambda s: self._merits([start._replace(softness=s)]).sum())
        return final._replace(softness=softness), trainer

    def _itq(self) -> Maps:
        """Roughly, to be compared with."""
        leading = self.sample[sample_rows(len(self.sample), ITQ_ROWS // 4, self.rng), : self.n_bits]
        rotation = itq_rotation(leading, self.n_bits, 10, self.rng)
        weights = np.pad(rotation, ((0, self.sample.shape[1] - len(rotation)), (0, 0)))
        return Maps("itq", weights, weights)

    def _maps(self, found: Canonical, n_imagined: float, power: float) -> Maps:
        def weights(directions: Doubles, power: float) -> Floats:
            d = len(self.frame)
            matrix = (directions[:, :d] * found.correlations[:d] ** power @ self.frame).astype("f4")
            return matrix * (3 / (self.rivals[:512] @ matrix).std())

        queries, n_pairs = weights(found.queries, 1), len(self.pairs.folds)
        offset = -n_pairs / (n_pairs + n_imagined) * self.shift @ queries
        return Maps(
            "cca" if n_imagined < np.inf else "whitened",
            queries,
            weights(found.rows, power),
            offset,
        )

    def _merits(self, by_fold: list[Maps]) -> Doubles:
        """Minus the logarithm of the rank of each held-out query's row. A tie counts half."""
        ranks = []
        for maps, held in zip(by_fold, self.held, strict=False):
            rivals = signs_of(self.rivals @ maps.rows + maps.row_offset)
            for some in (held[part] for part in chunks(len(held), 256)):
                outputs = self.pairs.queries[some] @ maps.queries + maps.query_offset
                weights = np.tanh(outputs * maps.softness, dtype=np.float32)
                own = signs_of(self.pairs.rows[some] @ maps.rows + maps.row_offset)
                gaps = weights @ rivals.T - (weights * own).sum(axis=1, keepdims=True)
                ranks.append(sum(np.count_nonzero(gaps > bar, axis=1) for bar in (-1e-6, 1e-6)) / 2)
        return -np.log1p(np.concatenate([[], *ranks]))

    def _trained(self, start: Maps, settings: Settings, verbose: bool) -> tuple[Maps, Trainer]:
        """The two maps are trained as one, whose input has a half for each side."""
        pairs, gains, d = self.pairs, self.whitening.gains, self.sample.shape[1]

        def features(items: Places) -> Floats:
            x, (numbers, is_row) = np.zeros((len(items), 2 * d), np.float32), divmod(items, 2)
            x[is_row == 0, :d] = (pairs.queries[numbers[is_row == 0]] - self.shift) * gains
            x[is_row == 1, d:] = pairs.rows[numbers[is_row == 1]] * gains
            return x

        matrix = np.vstack([start.queries, start.rows]) / (3 * np.tile(gains, 2)[:, None])
        weights, network = (
            [matrix, np.zeros(self.n_bits, np.float32)],
            Standardised(Perceptron(), 3),
        )
        source = _PairSource(np.flatnonzero(pairs.folds != 0), pairs.groups)
        trainer = Trainer(network, weights, features, source, settings, self.rng)
        trainer.run(verbose)
        gain, offset = network.freeze(
            weights, features(source.draw(4096, self.rng).rows) @ weights[0]
        )
        queries, rows = np.split(weights[0] * gain * np.tile(gains, 2)[:, None], 2)
        return Maps(
            settings.objective, queries, rows, offset - self.shift @ queries, offset
        ), trainer


class _PairSource(BatchSource):
    """Pair i has the items 2i, its query, and 2i + 1. Other groups' rows are dissimilar to it."""

    def __init__(self, pairs: Longs, groups: Longs) -> None:
        self._pairs, self._groups, self.n_items = pairs, groups, len(pairs)

    def draw(self, size: int, rng: np.random.Generator, *, scoring: bool = False) -> Batch:
        chosen = np.unique(rng.choice(self._pairs, size // 2))
        relation, groups = np.zeros((2 * len(chosen),) * 2, np.int8), self._groups[chosen]
        relation[::2, 1::2] = np.eye(len(chosen), dtype=np.int8) - (groups[:, None] != groups)
        return RelatedBatch((2 * chosen[:, None] + (0, 1)).ravel(), relation, 1)

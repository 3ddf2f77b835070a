"""Keeps the stop rule true as the index changes, by tracing a few fresh queries now and then."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._kernels.arrays import Array, Floats, Longs
from .._kernels.vectors.search import Searcher
from .._linalg.rows import squared_lengths, unit_rows
from .._util.blas import one_blas_thread
from ..io.format import Dense, Field, Saved
from ..storage import Selection
from ._postings import InvertedLists
from ._probes import SYNTHETIC, Family, random_rows, synthetic, traced
from ._stop_rule import N_MODELS, StopRule, Traces, fitted
from ._stored import StoredVectors
from ._tuning import (
    CALIBRATION_BATCH,
    FAMILY_SIZES,
    KS,
    MAX_EXAMPLES,
    QUERIES_A_FIT,
    VALUES_A_QUERY,
)
from ._work import Work

_MIN_FITTED = 40 * len(SYNTHETIC)  # queries; until there are so many, every row is ranked
_MIN_EXAMPLES = 100  # for a rule of their own


class Subject(NamedTuple):
    """The index that is being calibrated."""

    searcher: Searcher
    selection: Selection
    stored: StoredVectors
    lists: InvertedLists
    weights: Array  # of the lists: their distinct rows
    examples: Floats | None  # the queries given to `calibrate`, as the kernels take them
    losses: Array  # to quantisation, for each model


@dataclass(frozen=True, eq=False)
class Calibration(Saved, name="Calibration"):
    spread: Annotated[float, Field("spread")]  # the unit of the LIMIT feature
    traces: Annotated[Traces, Field("traces")]
    rule: Annotated[StopRule | None, Field("rule")] = None
    # Where the examples stand apart from the rows, queries in the ball that holds them have this.
    example_rule: Annotated[StopRule | None, Field("example_rule")] = None
    ball_centre: Annotated[Floats | None, Field("centre", Dense(np.float32, "width"), None)] = None
    ball_square: Annotated[float, Field("square")] = 0.0
    credit: Annotated[float, Field("credit")] = 0.0  # the queries of each family that are due
    n_fits: Annotated[float, Field("n_fits")] = 0.0  # the models take turns

    @classmethod
    def none(cls, spread: float) -> Self:
        return cls(spread, Traces.none())

    def install(self, searcher: Searcher) -> None:
        ks = np.array(KS, np.float32)
        if self.rule:
            searcher.use_rule(ks, self.rule.weights, self.rule.levels)
            if (rule := self.example_rule) and self.ball_centre is not None:
                searcher.use_rule(ks, rule.weights, rule.levels, self.ball_centre, self.ball_square)

    def earning(self, n_changed: float, n_rows: int, width: int) -> Self:
        """Every query is replaced by the time that as many rows have come as there are. A new
        index earns one for every four rows, until it has enough."""
        size = family_size(n_rows, width)
        rate = size / n_rows
        if len(self.traces) < size * len(SYNTHETIC) * 0.85:
            rate = max(rate, 1 / (4 * len(SYNTHETIC)))
        return replace(self, credit=min(self.credit + rate * n_changed, size))

    @property
    def is_due(self) -> bool:
        return self.credit >= CALIBRATION_BATCH

    def refreshed(self, subject: Subject, latest: Longs, work: Work) -> Self:
        """With the credit spent on fresh queries. Half come from any `latest` rows."""
        n, rng = int(self.credit), work.rng
        # A query of noise costs as much as three others, and its misses vary less.
        families = np.append(
            np.tile(SYNTHETIC[:-1], n), np.full((n + rng.integers(2)) // 2, Family.NOISE)
        )
        rows, others = (
            random_rows(subject.lists, subject.weights, len(families), rng) for _ in "ab"
        )
        if len(latest):
            is_latest = rng.random(len(rows)) < 0.5
            rows[is_latest] = rng.choice(subject.stored.distinct(latest)[0], is_latest.sum())
        queries = synthetic(families, rows, others, subject.stored, subject.lists, rng)
        fresh = self._traced(subject, queries, families, work)
        if subject.examples is not None:
            fresh += self._traced_examples(subject, 2 * n, work)
        calibration = replace(self, traces=self.traces + fresh, credit=self.credit - n)
        return calibration._fitted(subject, n / QUERIES_A_FIT)

    def with_examples(self, subject: Subject, work: Work) -> Self:
        """For other examples than before, or none."""
        traces = self.traces.only(self.traces.families < Family.EXAMPLE)
        if subject.examples is not None:
            traces += self._traced_examples(subject, MAX_EXAMPLES // 2, work)
        calibration = replace(self, traces=traces, example_rule=None).with_ball(subject, work)
        return calibration._fitted(subject, N_MODELS)

    def for_rows(self, subject: Subject) -> Self:
        """With thresholds that need serve only the family of the rows themselves."""
        group, models = self.traces.families == Family.ROW, [*range(N_MODELS)]
        with one_blas_thread():
            rule = fitted(self.rule, self.traces, [group], models, subject.losses)
        return replace(self, rule=rule, example_rule=None)

    def _traced_examples(self, subject: Subject, n: int, work: Work) -> Traces:
        assert subject.examples is not None
        n = min(n, len(subject.examples))
        chosen = np.resize(work.rng.permutation(len(subject.examples)), 2 * n)
        families = np.repeat([Family.EXAMPLE, Family.EXAMPLE_AFAR], n)
        return self._traced(subject, subject.examples[chosen], families, work)

    def _traced(self, subject: Subject, queries: Floats, families: Array, work: Work) -> Traces:
        metric = subject.stored.codec.metric
        return traced(subject.searcher, subject.selection, queries, families, metric, work)

    def with_ball(self, subject: Subject, work: Work) -> Self:
        """A ball that holds nearly all the examples, if it holds hardly any of the rows. For the
        inner product, it is of their directions."""
        if subject.examples is None or len(subject.examples) < _MIN_EXAMPLES:
            return replace(self, example_rule=None, ball_centre=None)
        codec = subject.stored.codec
        rows = random_rows(subject.lists, subject.weights, 256, work.rng)
        examples, others = (
            codec.query_points(each)
            for each in (subject.examples, subject.stored.as_queries(rows, work.rng))
        )
        if codec.metric == "inner_product":
            examples, others = unit_rows(examples), unit_rows(others)
        centre = examples.mean(axis=0)
        square = float(np.quantile(squared_lengths(examples - centre), 0.98))
        if (squared_lengths(others - centre) <= square).mean() > 0.02:
            return replace(self, example_rule=None, ball_centre=None)
        return replace(self, ball_centre=centre, ball_square=square)

    def _fitted(self, subject: Subject, n_models: float) -> Self:
        """With only the latest traces of each family, and the next few models fitted to them."""
        families = self.traces.families
        size = family_size(subject.selection.n_rows, subject.lists.width)
        is_kept = np.zeros(len(families), bool)
        for family in Family:
            most = size if family in SYNTHETIC else MAX_EXAMPLES // 2
            is_kept[np.flatnonzero(families == family)[-most:]] = True
        traces, rule, example_rule = self.traces.only(is_kept), self.rule, self.example_rule
        is_example = traces.families >= Family.EXAMPLE
        n_fits = self.n_fits + min(n_models, N_MODELS)
        turns = [turn % N_MODELS for turn in range(int(self.n_fits), int(n_fits))]

        def refitted(before: StopRule | None, traces: Traces) -> StopRule:
            models = turns if before else [*range(N_MODELS)]
            return fitted(before, traces, _groups(traces), models, subject.losses)

        with one_blas_thread():
            is_apart = self.ball_centre is not None and is_example.sum() >= _MIN_EXAMPLES
            if np.count_nonzero(~is_example) >= _MIN_FITTED:
                rule = refitted(rule, traces.only(~is_example) if is_apart else traces)
            example_rule = refitted(example_rule, traces.only(is_example)) if is_apart else None
        return replace(self, traces=traces, rule=rule, example_rule=example_rule, n_fits=n_fits)


def family_size(n_rows: int, width: int) -> int:
    return int(np.clip(n_rows * width / VALUES_A_QUERY, *FAMILY_SIZES))


def _groups(traces: Traces) -> list[Array]:
    """Each family is one, and so are the latest queries, which know most of any new topic."""
    groups = [traces.families == family for family in np.unique(traces.families)]
    latest = np.arange(len(traces)) >= len(traces) - FAMILY_SIZES[0]
    return [group for group in [*groups, latest] if group.sum() >= 20] or [latest]

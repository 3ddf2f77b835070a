"""Measures what effort each recall and each k needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._kernels.arrays import Doubles, Floats, Longs
from .._util.progress import counter
from .._util.threads import for_each_chunk
from ..io.format import Dense, Field, Saved
from ..storage import Selection, are_set
from ._finder import POSTINGS_A_ROW, POSTINGS_AN_EFFORT, Finder, Setting
from ._lists import held_out
from ._work import Work

N_PROBES = 1000
_KS = np.array([1, 3, 10, 30, 100])
_DEPTH = 128  # of the true neighbours that are found for each probe
_EFFORTS = 1.4 ** np.arange(52)
_LEAST_MISS = 0.0005  # that is worth measuring


class Probes(NamedTuple):
    """Calibration queries. Those that are rows of the index must not find themselves."""

    vectors: Floats
    weights: Floats | None
    own: Longs | None

    @classmethod
    def of(cls, finder: Finder, examples: Floats | None, rng: np.random.Generator) -> Self:
        encoder, own = finder.encoder, None
        if (vectors := examples) is None:
            rows = rng.permutation(np.flatnonzero(held_out(0, len(finder.words))))
            own = rows[~are_set(finder.selection.skipped, rows)][:N_PROBES]
            vectors = encoder.codecs[-1].synthetic_queries(
                encoder.last_part(finder.words), own, rng
            )
            if encoder.codecs[-1].kind == "code":
                return cls(vectors, vectors, own)
        return cls(vectors, encoder.weights(vectors), own)

    def search(
        self, finder: Finder, chosen: Longs, k: int, setting: Setting, n_threads: int
    ) -> tuple[Floats, Longs]:
        distances = np.full((len(chosen), k), np.inf, np.float32)
        rows = np.full(distances.shape, -1, np.int64)

        def search(part: slice) -> None:
            vectors = self.vectors[chosen[part]]
            weights = None if self.weights is None else self.weights[chosen[part]]
            own = None if self.own is None else self.own[chosen[part]]
            finder.fill(vectors, weights, setting, distances[part], rows[part], own)

        for_each_chunk(len(chosen), search, finder.seconds(setting), n_threads)
        return distances, rows


_CURVES = Dense(np.float64, len(_KS), len(_EFFORTS))


@dataclass(frozen=True, eq=False)
class Efforts(Saved, name="Efforts"):
    """For each of `_KS`: the share of the true neighbours that the lists may miss at each of
    `_EFFORTS`, the same for a query that is far from all that a filter allows, and the share that
    quantising the stored vectors loses in any case."""

    missed: Annotated[Doubles, Field("missed", _CURVES)]
    missed_afar: Annotated[Doubles, Field("missed_afar", _CURVES)]
    lost: Annotated[Doubles, Field("lost", Dense(np.float64, len(_KS)))]

    @classmethod
    def measure(cls, finder: Finder, probes: Probes, work: Work) -> Self:
        with counter(2 * len(_KS), "calibrating", work.verbose, "steps") as advance:
            distances, rows = _true_neighbors(finder, probes, work.n_threads)
            missed = _curves(finder, probes, distances, work.n_threads, advance)
            afar = _afar(finder, probes, work.rng)
            truth = _true_neighbors(*afar, work.n_threads)[0]
            missed_afar = _curves(*afar, truth, work.n_threads, advance)
        return cls(missed, missed_afar, _rounding_losses(finder, probes, distances, rows, work.rng))

    def _check_values(self) -> None:
        if not (np.r_[self.missed, self.missed_afar] > 0).all() or np.isnan(self.lost).any():
            raise ValueError("A measured recall is not below 1.")

    def ceiling(self, k: int) -> float:
        """The recall of a search that ranks every row."""
        return 1 - float(np.interp(math.log(k), np.log(_KS), self.lost))

    def setting(
        self, finder: Finder, k: int, recall: float, share: float, growth: float
    ) -> Setting:
        """For a filter of this share of the rows, in an index that has grown by this factor."""
        if recall == 1 or not finder.lists or not share:
            return Setting()
        # Some margin is kept, as no query is quite like the probes. It is wider if they were made
        # from signs, and under a filter.
        margin = 0.6 if finder.encoder.codecs[-1].kind in ("bits", "code") else 0.9
        margin *= 1 if share == 1 else 0.8
        miss = margin * max(self.ceiling(k) - recall, (1 - recall) / 3)
        effort, far = (growth * _effort(each, k, miss) for each in (self.missed, self.missed_afar))
        walk = 20 * len(finder.lists.centroids) * (share < 0.2)  # past lists with nothing allowed
        # At the most, a search scans every list, which is as slow as ranking half the rows.
        n_postings = min(
            walk + POSTINGS_AN_EFFORT * effort / share, POSTINGS_A_ROW * len(finder.words) / 2
        )
        if not finder.can_try(k, effort) or n_postings > POSTINGS_A_ROW * finder.selection.n_rows:
            return Setting()
        # Real topics cut across the lists, which makes them harder than those measured. And an
        # effort under 10 is spent on the first list alone.
        far = min(2.5 * max(far, effort, 10), len(finder.words))
        return Setting(effort, _slack(miss, effort), far, _slack(miss, far))


def _effort(curves: Doubles, k: int, miss: float) -> float:
    curve = [np.interp(math.log(k), np.log(_KS), step) for step in -np.log(curves).T]
    effort = math.exp(np.interp(-math.log(miss), curve, np.log(_EFFORTS), right=math.inf))
    return effort * max(1, k / _KS[-1]) ** 0.7


def _slack(miss: float, effort: float) -> float:
    """Enough that few of the misses come from the codes, and most from lists left unscanned."""
    return max(0.25 - 0.3 * math.log(miss), 0.35 * math.log(effort) - 0.5)


def _true_neighbors(finder: Finder, probes: Probes, n_threads: int) -> tuple[Floats, Longs]:
    # Scanning every list finds the same rows as ranking every row, in less time.
    by_lists = finder.lists and len(finder.encoder.codecs) == 1 and finder.selection.n_rows > 50_000
    thorough = Setting(math.inf, 3) if by_lists else Setting()
    return probes.search(finder, np.arange(len(probes.vectors)), _DEPTH, thorough, n_threads)


def _afar(finder: Finder, probes: Probes, rng: np.random.Generator) -> tuple[Finder, Probes]:
    """A filter of a few topics, and some probes that are rows outside it, or examples."""
    if not finder.lists:
        return finder, Probes(probes.vectors[:0], None, None)
    rows = finder.lists.topics(rng)
    selection = Selection.of_rows(rows[~are_set(finder.selection.skipped, rows)], len(finder.words))
    chosen = np.arange(len(probes.vectors))
    if probes.own is not None:
        chosen = chosen[are_set(selection.skipped, probes.own)]
    chosen = chosen[: N_PROBES // 4]
    weights = None if probes.weights is None else probes.weights[chosen]
    far = Probes(probes.vectors[chosen], weights, None)
    return Finder(finder.encoder, finder.lists, finder.words, selection), far


def _curves(
    finder: Finder, probes: Probes, truth: Floats, n_threads: int, advance: Callable[[int], object]
) -> Doubles:
    missed = np.ones((len(_KS), len(_EFFORTS)))
    for place, k in enumerate(_KS if finder.lists and len(truth) else []):
        n_probes = len(truth) * (300 + 7000 // k) // N_PROBES + 1  # a mean of more varies less
        missed[place] = _climb(finder, probes, k, truth[:n_probes, k - 1], n_threads)
        advance(1)
    return missed


def _climb(finder: Finder, probes: Probes, k: int, kth: Floats, n_threads: int) -> Doubles:
    """The miss at each of `_EFFORTS`. A probe that has found all its neighbours is not rerun."""
    missed, bounds = np.ones(len(kth)), [1.0]
    for effort in _EFFORTS:
        if missed.mean() <= _LEAST_MISS:
            # Past what the probes can show, misses are taken to fall more slowly than they do.
            bounds.append(bounds[-1] * (_EFFORTS[0] / _EFFORTS[1]) ** 0.5)
            continue
        if finder.can_try(k, effort):
            left, setting = np.flatnonzero(missed), Setting(effort, _slack(bounds[-1], effort))
            distances = probes.search(finder, left, k, setting, n_threads)[0]
            missed[left] = (distances > kth[left, None]).mean(axis=1)
        # The probes are only a sample, so the miss is taken to be up to two standard errors more.
        error = math.sqrt((missed.var() + 1 / missed.size / k) / missed.size)
        bounds.append(min(bounds[-1] * 0.9999, missed.mean() + max(error, 2 * error - 0.003)))
    return np.array(bounds[1:])


def _rounding_losses(
    finder: Finder, probes: Probes, distances: Floats, rows: Longs, rng: np.random.Generator
) -> Doubles:
    """The given vectors are gone, so this rounds once more, with noise of the same size."""
    codec, found = finder.encoder.codecs[-1], rows >= 0
    if not found.any():
        return np.zeros(len(_KS))
    errors = np.zeros(rows.shape)
    errors[found] = codec.quantisation_error(finder.encoder.last_part(finder.words), rows[found])
    if codec.metric == "cosine":  # an error moves a cost in proportion to the distance
        errors[found] *= np.sqrt(2 * distances[found])
    elif codec.metric == "inner_product":
        errors *= np.linalg.norm(probes.vectors.astype(np.float64), axis=1, keepdims=True)
    order = (distances + errors * rng.standard_normal((4, *rows.shape))).argsort(axis=2)
    shuffled = np.take_along_axis(distances[None], order, 2)
    return np.array([(shuffled[..., :k] > distances[:, k - 1, None]).mean() for k in _KS])

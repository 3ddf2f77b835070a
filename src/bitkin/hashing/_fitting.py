"""The steps of `HDMLHasher.fit`, from checked input to all that the hasher keeps."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._kernels.arrays import Array, Floats, Longs, Matrix, Places
from .._util.estimators import is_mapped, sample_rows
from .._util.threads import chunks
from ._baselines import ITQ_ROWS, itq_reduction, itq_rotation
from ._maps import Map, Perceptron, Standardised
from ._pairs import PairFit, Pairs
from ._reduction import Reduction
from ._settings import Settings
from ._sources import BatchSource, NeighborSource, TripletSource
from ._training import Trainer, diverged
from ._validation import MIN_HELD_OUT, SOFTNESSES
from ._verdict import Verdict, judged, restraints_for

_CACHE_BYTES = 2**30  # the most reduced rows that are kept in memory
_POOL_BYTES = 2**26  # the same, for the sample among which neighbours are found
_FINAL_ROWS = 8192  # the sample that fixes each output's mean and scale
_TRIAL_SHARE = 0.6  # of the steps, after which the held-out items are judged and then trained on
_TRIAL_ROWS = 3072  # among which those are ranked
_CURE = "Check that X can predict what is similar, or lower learning_rate or weight_decay."


class Problem(NamedTuple):
    X: Matrix
    n_bits: int
    reduction: Reduction  # the input of f
    rng: np.random.Generator
    itq_rng: np.random.Generator  # untouched, so that ITQ's codes are just those of `ITQHasher`
    n_threads: int
    verbose: bool


@dataclass(frozen=True)
class Fitted:
    method: str
    reduction: Reduction  # which holds a linear f too
    weights: list[Array]  # from which a warm start goes on
    softness: float
    trainer: Trainer | None
    head: tuple[Array, Array] | None = None  # the gain and offset of the outputs of any other f
    query_reduction: Reduction | None = None


def from_pairs(problem: Problem, queries: Matrix, links: Longs, settings: Settings) -> Fitted:
    X, n_bits, reduction, rng, _, _, verbose = problem
    sample = reduction.of_rows(X, sample_rows(X.shape[0], 2 * ITQ_ROWS, rng))
    fit = PairFit(Pairs.of(X, queries, links, reduction, rng), sample, n_bits, rng)
    maps, trainer = fit.best(settings, verbose)
    zeros = np.zeros(n_bits, np.float32)
    weights = [(maps.rows / 3).astype(np.float32), zeros]
    if maps.method == "itq":
        return _fallback(problem, weights, True, None)
    rows = reduction.then(maps.rows, zeros + maps.row_offset)
    asked = reduction.then(maps.queries, zeros + maps.query_offset)
    return Fitted(maps.method, rows, weights, maps.softness, trainer, query_reduction=asked)


def from_triplets(
    problem: Problem,
    source: BatchSource | None,
    inner: Map,
    weights: list[Array],
    is_warm: bool,
    settings: Settings,
) -> Fitted:
    """With no source, the triplets are of neighbours. `weights` are trained in place."""
    X, n_bits, reduction, rng, _, n_threads, verbose = problem
    is_linear = isinstance(inner, Perceptron) and not inner.hidden_layer_sizes
    is_unlabelled = source is None
    if source:
        rows, features = np.arange(X.shape[0]), _feature_reader(X, reduction)
    else:
        n_pool = np.clip(_POOL_BYTES // (4 * reduction.n_outputs), 2**12, 2**16)
        rows = sample_rows(X.shape[0], int(n_pool), rng)
        features = (pool := reduction.of_rows(X, rows)).__getitem__
        source = NeighborSource(pool, rng, n_threads, verbose)
        hold_out(source, settings, rng)
    if is_linear and not is_warm and reduction.basis is not None:
        weights[0] = _itq_weights(features(sample_rows(len(rows), ITQ_ROWS // 2, rng)), n_bits, rng)
    network = Standardised(inner, settings.output_scale)
    trainer = Trainer(network, weights, features, source, settings, rng)
    before, verdict = trainer.score(), Verdict(True, 0.05 if is_unlabelled else 0.5)
    if source.held_out is not None:
        restraints = restraints_for(source, weights[0].copy()) if is_linear else []
        trainer.run(verbose, 1 if settings.early_stopping else _TRIAL_SHARE)
        if settings.validate:
            trial = source.trial(_TRIAL_ROWS, rng)
            itq = _itq(problem, 8)(X[rows[trial.rows]])
            verdict = judged(trainer, trial, itq, verdict, restraints)
        source.release()
    if not verdict.is_kept:
        if verdict.is_chance:
            message = f"Training learned nothing of held-out items, so the codes are ITQ's. {_CURE}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return _fallback(problem, weights, is_linear, trainer)
    trainer.run(verbose)
    weights[0] = verdict.restraint(weights[0])
    sample = sample_rows(len(rows), _FINAL_ROWS, rng)
    parts = (features(sample[part]) for part in chunks(len(sample), 1024))
    outputs = np.vstack([inner.forward(weights[:-1], part)[0] for part in parts])
    gain, offset = network.freeze(weights, outputs)
    _check_outcome(outputs * gain + offset, trainer, before)
    if is_linear:  # one matrix product then encodes a row
        folded = reduction.then(weights[0] * gain, offset)
        return Fitted(settings.method, folded, weights, verdict.softness, trainer)
    return Fitted(settings.method, reduction, weights, verdict.softness, trainer, (gain, offset))


def hold_out(source: BatchSource, settings: Settings, rng: np.random.Generator) -> None:
    if settings.early_stopping:
        source.hold_out(settings.validation_fraction, rng)
    elif settings.validate and (
        source.n_items >= 4 * MIN_HELD_OUT or isinstance(source, TripletSource)
    ):
        source.hold_out(
            float(np.clip(200 / source.n_items, settings.validation_fraction, 0.25)), rng
        )


def _fallback(
    problem: Problem, weights: list[Array], is_linear: bool, trainer: Trainer | None
) -> Fitted:
    """ITQ's codes, with linear weights that give nearly the same, for a warm start."""
    X, itq = problem.X, _itq(problem, 50)
    if is_linear:
        some = X[sample_rows(X.shape[0], _TRIAL_ROWS, problem.rng)]
        outputs = itq(some)
        matrix = np.linalg.lstsq(problem.reduction(some), outputs / (outputs.std() + 1e-30))[0]
        weights = [matrix, np.zeros_like(weights[-1])]
    return Fitted("itq", itq, weights, SOFTNESSES[0], trainer)


def _itq(problem: Problem, n_rounds: int) -> Reduction:
    X, n_bits, reduction, *_ = problem
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # those of X are not new
        return itq_reduction(
            X, n_bits, n_rounds, deepcopy(problem.itq_rng), unit=reduction.unit_rows
        )


def _itq_weights(components: Floats, n_bits: int, rng: np.random.Generator) -> Array:
    leading = components[:, :n_bits]
    rotation = itq_rotation(leading, n_bits, 30, rng)
    rotation /= (leading @ rotation).std(axis=0) + 1e-6
    return np.pad(rotation, ((0, components.shape[1] - len(rotation)), (0, 0)))


def _feature_reader(X: Matrix, reduction: Reduction) -> Callable[[Places], Floats]:
    """A function from rows to a fresh array of their reduced features."""
    if is_mapped(X) or 4 * X.shape[0] * reduction.n_outputs > _CACHE_BYTES:
        return lambda rows: reduction(X[rows])
    return reduction.of_rows(X, np.arange(X.shape[0])).__getitem__


def _check_outcome(outputs: Array, trainer: Trainer, before: float | None) -> None:
    if not np.isfinite(outputs).all():
        raise diverged(trainer.n_steps)
    bits = outputs > 0
    n_constant = int((bits == bits[0]).all(axis=0).sum())
    if n_constant == bits.shape[1]:
        raise ValueError(f"Training collapsed: every row has the same code. {_CURE}")
    after = trainer.score()
    if not trainer.history:
        problem = "Training found no triplet in its batches. It needs more rows that are similar."
    elif 2 * n_constant > bits.shape[1]:
        problem = f"Training collapsed in part: {n_constant} of the bits are constant. {_CURE}"
    elif before is not None and after is not None and after < 0.9 * before:
        problem = f"Training made the ranking worse, from {before:.2f} to {after:.2f}. {_CURE}"
    else:
        return
    warnings.warn(problem, ConvergenceWarning, stacklevel=5)

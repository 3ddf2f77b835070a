"""Whether to keep what training has learned, and how much of it, by held-out items."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Array, Doubles
from ._sources import BatchSource, NeighborSource, Trial, TripletSource
from ._training import Trainer
from ._validation import MIN_HELD_OUT, SOFTNESSES, is_gain, merits, signs_of

Restraint = Callable[[Array], Array]  # takes a trained linear map part of the way back


class Verdict(NamedTuple):
    is_kept: bool
    softness: float
    restraint: Restraint = np.asarray
    is_chance: bool = False  # the trained codes rank held-out items no better than others' codes


def restraints_for(source: BatchSource, start: Array) -> list[Restraint]:
    if isinstance(source, NeighborSource):
        return [partial(_tightened, power=power) for power in (0.5, 0)]
    shares = (0.6, 0.35, 0.15) if isinstance(source, TripletSource) else ()
    return [partial(_blended, start=start, share=share) for share in shares]


def _tightened(matrix: Array, power: float) -> Array:
    """With its singular values to this power, so that at 0 it is a rotation, as ITQ's is.

    Training stretches the directions that part neighbours. With about as many bits as dimensions,
    that makes the bits repeat each other, and a float query then weighs them wrongly.
    """
    u, values, vt = np.linalg.svd(matrix / np.linalg.norm(matrix, axis=0), full_matrices=False)
    return u * values**power @ vt


def _blended(matrix: Array, start: Array, share: float) -> Array:
    """A few triplets can be learned by heart, at the cost of all that the start knew."""
    ours, theirs = (each / (np.linalg.norm(each, axis=0) + 1e-30) for each in (matrix, start))
    return share * ours + (1 - share) * theirs


def judged(
    trainer: Trainer, trial: Trial, itq: Array, usual: Verdict, restraints: list[Restraint]
) -> Verdict:
    """`itq` has ITQ's outputs for the trial's rows. Labels may be wrong, and must show a gain over
    those. Neighbours cannot be, and need only show no loss."""
    if len(np.unique(trial.groups)) < MIN_HELD_OUT:  # labels cover all of X, and triplets need not
        return usual._replace(is_kept=not isinstance(trainer.source, TripletSource))
    x, (first, *others) = trainer.features(trial.rows), trainer.weights

    def merits_of(outputs: Array, softness: float | None = None) -> Doubles:
        signs, queries = signs_of(outputs), outputs[trial.queries]
        weights = signs[trial.queries] if softness is None else np.tanh(softness * queries)
        return merits(weights, signs, trial.relation)

    options = [usual.restraint, *restraints]
    outputs = [trainer.network.forward([each(first), *others], x)[0] for each in options]
    hard = [merits_of(each) for each in outputs]
    best = int(
        np.argmax(
            [(h + merits_of(o, usual.softness)).sum() for h, o in zip(hard, outputs, strict=True)]
        )
    )
    soft = {each: merits_of(outputs[best], each) for each in SOFTNESSES}
    softness = max(soft, key=lambda each: soft[each].sum())
    if not is_gain(soft[softness], soft[usual.softness], trial.groups):
        softness = usual.softness
    if isinstance(trainer.source, NeighborSource):
        is_kept = not is_gain(merits_of(itq), hard[best], trial.groups)
    else:
        is_kept = is_gain(hard[best], merits_of(itq), trial.groups)
    by_chance = merits_of(trainer.rng.permutation(outputs[best]))
    is_chance = not is_kept and not is_gain(hard[best], by_chance, trial.groups)
    return Verdict(is_kept, softness, options[best], is_chance)

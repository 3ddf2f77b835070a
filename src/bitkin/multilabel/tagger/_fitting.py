"""From a model, new rows and forgotten ones, to the next model. A fit starts from none."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._kernels.arrays import Array, Floats, Places, Sparse
from ..._linalg.rows import unit_rows
from ..._util.estimators import sample_rows
from ._copies import trials_of
from ._corrections import patched
from ._model import Items, Model
from ._names import Names
from ._patches import spliced, with_width
from ._proposals import is_empty
from ._regression import is_affordable
from ._sample import NO_SAMPLE, RerankerSample, WordBags
from ._svms import OneVsRestSVMs
from ._training import OutOfFold, Training

_REFIT_SHARE = 0.25  # of the rows, added or forgotten, after which all is fitted afresh
# With so many rows, a model is only patched until this share of them has changed.
_MIN_PATCHED, _PATCHED_SHARE = 10_000, 0.02
# With a regression, each trial costs a solve over all the values of X. So there are fewer.
_MIN_TRIALS, _TRIAL_WORK = 4000, 4 * 10**9


class Naming(NamedTuple):
    """What a `TextTagger` knows of its labels' names."""

    plain: Callable[[], dict[Any, list[str]]]  # gives every name and synonym, by label
    fresh: dict[Any, list[str]]  # those that are new, as they were given
    embed: Callable[[list[str]], Floats] | None


class Past(NamedTuple):
    model: Model
    sample: RerankerSample
    kept: Places  # the training rows that stay
    ridge_alpha: float


class Learned(NamedTuple):
    model: Model
    sample: RerankerSample
    held_out: OutOfFold | None  # for a new reranker
    ridge_alpha: float | None  # if one was used


def _way(past: Past | None, n_new: int, has_new_names: bool) -> Literal["fit", "refresh", "patch"]:
    """A refresh makes the sources again, but keeps the reranker and the settings."""
    if not past:
        return "fit"
    n_rows, n_forgotten = len(past.kept) + n_new, past.model.n_records - len(past.kept)
    n_changed = n_rows - past.sample.n_at_last_fit + 2 * (past.sample.n_forgotten + n_forgotten)
    if n_changed >= _REFIT_SHARE * past.sample.n_at_last_fit:
        return "fit"
    is_few = past.sample.n_patched + n_new + n_forgotten <= _PATCHED_SHARE * n_rows
    needs_vectors = has_new_names and past.model.meanings
    return "patch" if is_few and n_rows >= _MIN_PATCHED and not needs_vectors else "refresh"


def learn(
    new: Items,
    Y: Sparse,
    labels: Array,
    naming: Naming | None,
    past: Past | None,
    training: Training,
) -> Learned:
    """`new` is weighted, and `labels` names the columns of Y, of which the past model's come first.
    `training` gives the settings, and its rows are replaced."""
    n_new, kept = new.shape[0], past.kept if past else np.empty(0, np.int64)
    way, origins = _way(past, n_new, bool(naming and naming.fresh)), np.append(kept, [-1] * n_new)
    origins = origins.astype(np.int64)
    training = _with_rows(training, past and past.model, origins, new, Y)
    sample = past.sample if past else NO_SAMPLE
    stays, chosen = sample.drawn(kept, np.flatnonzero(~is_empty(new.X)), n_new, training.rng)
    sampled = None if new.texts is None else [new.texts[row] for row in chosen]

    def texts() -> list[str]:
        """Those of the next sample. Of the old rows, only stand-ins are left."""
        old = np.array(sample.bags.texts() if sample.bags else [], object)
        return [*old[stays], *(text[:3000] for text in sampled or ())]

    names = _names(labels, naming, past and past.model.names, texts, way == "fit")
    names = names and names.with_counts(names.counted_in(new.texts or [], Y, training.n_threads))
    bags = (
        None
        if sampled is None
        else WordBags.of(sampled, n_new, names.stems.are_in if names else None)
    )
    n_forgotten = past.model.n_records - len(kept) if past else 0
    later = replace(
        sample.joined(kept, stays, chosen, bags),
        n_forgotten=sample.n_forgotten + n_forgotten,
        n_patched=0,
    )
    has_same_names = past and bool(names) == bool(past.model.names)
    if past and has_same_names and way == "patch":
        later = replace(later, n_patched=sample.n_patched + n_new + n_forgotten)
        return Learned(patched(past.model, origins, training, names), later, None, None)

    X, has_regression = training.X, is_affordable(training.X, training.Y)
    start, n_taught, alpha = OneVsRestSVMs.zeros(len(labels), X.shape[1]), 0, None
    is_fit = not has_same_names or way == "fit"
    if past and not (is_fit := is_fit or (bool(past.model.regression) and not has_regression)):
        has_regression, alpha = bool(past.model.regression), past.ridge_alpha
        if not (n_forgotten or sample.n_patched):  # the weights so far are of just the old rows
            start, n_taught = past.model.svms.grown(*start.weights.shape), len(kept)
    n_trials = min(
        len(later.rows), max(_MIN_TRIALS, _TRIAL_WORK // X.size) if has_regression else 10**9
    )
    regression = training.regression(n_trials * is_fit, alpha) if has_regression else None
    vectors = _name_vectors(labels, naming, past and past.model, new) if names else None
    model, held_out = training.model(start, n_taught, regression, names, vectors), None
    if is_fit and len(later.rows):
        tried = sample_rows(len(later.rows), n_trials, training.rng)
        trials = trials_of(
            model.voters.rows, training.Y, later.rows[tried], training.n_threads, training.rng
        )
        rows, own = later.rows[places := tried[trials.places]], texts() if names else []
        items = Items(
            X[rows],
            [own[place] for place in places] if own else None,
            None if training.vectors is None else training.vectors[rows],
        )
        held_out = training.out_of_fold(model, regression, rows, items, trials)
        later = replace(later, n_at_last_fit=X.shape[0], n_forgotten=0)
    return Learned(model, later, held_out, regression.alpha if regression else None)


def _with_rows(
    training: Training, old: Model | None, origins: Places, new: Items, Y: Sparse
) -> Training:
    if not old:
        return replace(training, X=new.X, Y=Y, vectors=new.vectors)
    vectors = spliced(old.meanings.voters.rows.rows, origins, new.vectors) if old.meanings else None
    X, Y = spliced(old.voters.rows.rows, origins, new.X), spliced(old.voters.labels, origins, Y)
    return replace(training, X=X, Y=Y, vectors=vectors)


def _names(
    labels: Array,
    naming: Naming | None,
    old: Names | None,
    texts: Callable[[], list[str]],
    is_fit: bool,
) -> Names | None:
    counts = np.zeros((len(labels), 4), np.float32)
    if old:
        counts[: len(old.match_counts)] = old.match_counts
    if not naming or not (naming.fresh or is_fit):
        return old and replace(old, owners=with_width(old.owners, len(labels)), match_counts=counts)
    places = {label: place for place, label in enumerate(labels.tolist())}
    pairs = [(places[label], name) for label, names in naming.plain().items() for name in names]
    return Names.of(pairs, texts(), counts) if pairs else None


def _name_vectors(
    labels: Array, naming: Naming | None, old: Model | None, new: Items
) -> Floats | None:
    if new.vectors is None:
        return None
    vectors = np.zeros((len(labels), new.vectors.shape[1]), np.float32)
    if old and old.meanings and old.meanings.names:
        vectors[: len(old.counts)] = old.meanings.names.rows
    if naming and naming.embed and any(naming.fresh.values()):
        places = {label: place for place, label in enumerate(labels.tolist())}
        owners = [places[label] for label, given in naming.fresh.items() for _ in given]
        sums = np.zeros_like(vectors)
        np.add.at(sums, owners, naming.embed([n for given in naming.fresh.values() for n in given]))
        vectors[owners] = unit_rows(sums[owners])
    return vectors

"""The steps of `fit` and of `partial_fit`, which differ only in what they start from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places, Sparse
from ..._linalg.rows import unit_rows
from ..._util.estimators import sample_rows
from ...io.format import Dense, Field, Saved
from ._model import Items, Model
from ._names import Names
from ._proposals import is_empty
from ._regression import is_affordable
from ._svms import OneVsRestSVMs
from ._training import MAX_SAMPLE, OutOfFold, Training

_MAX_TEXT = 3000  # characters of a sample's text


class Naming(NamedTuple):
    """What a `TextTagger` knows of its labels' names."""

    plain: dict[Any, list[str]]  # every name and synonym, by label
    fresh: dict[Any, list[str]]  # those that are new, as they were given
    embed: Callable[[list[str]], Floats] | None


@dataclass(frozen=True, eq=False)
class RerankerSample(Saved, name="Sample"):
    """Random training rows, from which the reranker can learn again as the model grows."""

    rows: Annotated[Places, Field("rows", Dense(np.int64, "sample"))]
    texts: Annotated[Array | None, Field("texts", Dense(np.object_, "sample"), None)]
    n_at_last_fit: Annotated[int, Field("n_taught")]  # how many training rows there were then

    def extended(self, new: Items, n_old: int, rng: np.random.Generator) -> "RerankerSample":
        filled = np.flatnonzero(~is_empty(new.X))
        share = min(1, MAX_SAMPLE / (n_old + new.shape[0]))
        old = sample_rows(len(self.rows), int(np.ceil(share * n_old)), rng)
        rows = filled[sample_rows(len(filled), int(np.ceil(share * new.shape[0])), rng)]
        texts = None
        if new.texts is not None and self.texts is not None:
            texts = np.array(
                [*self.texts[old], *(new.texts[row][:_MAX_TEXT] for row in rows)], object
            )
        return RerankerSample(np.append(self.rows[old], n_old + rows), texts, self.n_at_last_fit)


NO_SAMPLE = RerankerSample(np.empty(0, np.int64), np.empty(0, object), 0)


class Past(NamedTuple):
    """A model so far, and the place of each of its labels among those that there are now."""

    model: Model
    sample: RerankerSample
    places: Places

    def by_label(self, array: Matrix, n_labels: int) -> Matrix:
        """With a row of zeros for each new label."""
        ones, old = np.ones(len(self.places), np.float32), np.arange(len(self.places))
        return scipy.sparse.csr_array((ones, (self.places, old)), (n_labels, len(old))) @ array


def learn(
    new: Items,
    Y: Sparse,
    classes: Array,
    naming: Naming | None,
    past: Past | None,
    training: Training,
) -> tuple[Model, RerankerSample, OutOfFold | None, float | None]:
    """The model, its sample, any out-of-fold predictions for a new reranker, and any penalty
    that was validated.

    `new` is weighted. `training` gives the settings, and its rows are replaced.
    """
    X, vectors, n_old, n_labels = new.X, new.vectors, 0, len(classes)
    start, all_labels = OneVsRestSVMs.zeros(n_labels, X.shape[1]), Y
    if past:
        old, n_old = past.model, past.model.voters.labels.shape[0]
        X = _stacked(old.voters.rows.rows, X)
        all_labels = _stacked(past.by_label(old.voters.labels.T, n_labels).T.tocsr(), Y)
        vectors = _stacked(old.meanings.voters.rows.rows, vectors) if old.meanings else None
    sample = (past.sample if past else NO_SAMPLE).extended(new, n_old, training.rng)
    training = replace(training, X=X, Y=all_labels, vectors=vectors)
    names, name_vectors = _names(new, Y, classes, naming, past, sample, training.n_threads)
    has_regression = is_affordable(X, all_labels)
    is_afresh = (
        not past
        or X.shape[0] >= 1.25 * sample.n_at_last_fit
        or bool(names) != bool(old.names)
        or (bool(old.regression) and not has_regression)
    )
    if past and not is_afresh:
        has_regression = bool(old.regression)
        start = OneVsRestSVMs(_widened(past.by_label(old.svms.weights, n_labels), X.shape[1]))
    regression = training.regression(len(sample.rows) * is_afresh) if has_regression else None
    model = training.model(start, 0 if is_afresh else n_old, regression, names, name_vectors)
    held_out = None
    if is_afresh and len(rows := sample.rows):
        texts = None if sample.texts is None else sample.texts.tolist()
        items = Items(X[rows], texts, None if vectors is None else vectors[rows])
        held_out, sample = (
            training.out_of_fold(model, regression, rows, items),
            replace(sample, n_at_last_fit=X.shape[0]),
        )
    return model, sample, held_out, regression.alpha if regression else None


def _names(
    new: Items,
    Y: Sparse,
    classes: Array,
    naming: Naming | None,
    past: Past | None,
    sample: RerankerSample,
    n_threads: int,
) -> tuple[Names | None, Floats | None]:
    if not naming or not any(naming.plain.values()):
        return None, None
    places = {label: place for place, label in enumerate(classes.tolist())}
    match_counts = np.zeros((len(classes), 4), np.float32)
    if past and past.model.names:
        match_counts[past.places] = past.model.names.match_counts
    pairs = [(places[label], name) for label, names in naming.plain.items() for name in names]
    names = Names.of(pairs, [] if sample.texts is None else sample.texts.tolist(), match_counts)
    names = names.with_counts(names.counted_in(new.texts or [], Y, n_threads))
    if not naming.embed or new.vectors is None:
        return names, None
    vectors = np.zeros((len(classes), new.vectors.shape[1]), np.float32)
    if past and past.model.meanings and past.model.meanings.names:
        vectors[past.places] = past.model.meanings.names.rows
    if owners := [places[label] for label, given in naming.fresh.items() for _ in given]:
        sums = np.zeros_like(vectors)
        np.add.at(
            sums, owners, naming.embed([name for given in naming.fresh.values() for name in given])
        )
        vectors[owners] = unit_rows(sums[owners])
    return names, vectors


def _widened(matrix: Sparse, width: int) -> Sparse:
    return scipy.sparse.csr_array(
        (matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width)
    )


def _stacked(old: Matrix, new: Matrix) -> Matrix:
    if scipy.sparse.issparse(old):
        return scipy.sparse.vstack([_widened(old, new.shape[1]), new], "csr")
    return np.vstack([old, new])

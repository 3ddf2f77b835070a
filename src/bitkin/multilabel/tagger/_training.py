"""Fits a Tagger's sources, and gathers the evidence from which its reranker learns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places, Sparse
from ..._util.progress import counter, map_chunks
from ..._util.threads import chunks
from ._associations import Associations
from ._centroids import LabelCentroids, out_of_reach
from ._copies import Trials
from ._model import Items, Meanings, Model
from ._names import Names
from ._neighbors import NeighborIndex
from ._regression import RegressionFit
from ._reranker import stacked
from ._svms import OneVsRestSVMs, hard_negatives, has_labels
from ._votes import NeighborVotes

PENALTY = 1.5  # of the SVMs, unless the user gives an alpha
# An update sees only the new rows, so its penalty is this multiple of a fit's. That holds the
# weights near those that the earlier rows gave.
UPDATE_PENALTY = 4


class OutOfFold(NamedTuple):
    """Out-of-fold predictions: training rows, each scored by sources that had not seen it."""

    candidates: Places
    names: list[str]  # of the features
    features: Floats  # rows by candidates by features
    truth: Floats  # whether each candidate is right
    is_fair: Array  # whether a new row would be as likely to get it right
    n_true: int  # the rows' labels, candidates or not
    n_fair: int  # those of the rows that are like new ones


@dataclass(frozen=True)
class Training:
    X: Matrix
    Y: Sparse
    vectors: Floats | None
    alpha: float | None
    n_threads: int
    rng: np.random.Generator
    verbose: bool

    def regression(self, n_sampled: int, known_alpha: float | None) -> RegressionFit:
        alpha = self.alpha or known_alpha
        return RegressionFit(
            self.X, self.Y, alpha, n_sampled, self.n_threads, self.rng, self.verbose
        )

    def model(
        self,
        start: OneVsRestSVMs,
        n_old: int,
        regression: RegressionFit | None,
        names: Names | None,
        name_vectors: Floats | None,
    ) -> Model:
        """The SVMs go on from `start`, with the rows after the first `n_old`. Each other
        source is made afresh, which takes only a pass over the rows."""
        X, Y, n_threads = self.X, self.Y, self.n_threads
        with counter(3, "fitting", self.verbose, "steps") as advance:
            centroids = LabelCentroids.of(X, Y, n_threads)
            pairs = Associations.of(X, Y, n_threads) if scipy.sparse.issparse(X) else None
            advance(1)
            svms = start
            if n_old < X.shape[0]:  # an update may bring only names
                new = (X[n_old:], Y[n_old:]) if n_old else (X, Y)
                negatives = hard_negatives(*new, centroids, pairs, n_threads)
                penalty = (self.alpha or PENALTY) * (UPDATE_PENALTY if n_old else 1)
                svms = start.trained(*new, negatives, penalty, n_threads)
            advance(1)
            meanings = None
            if self.vectors is not None:
                voters = NeighborVotes(NeighborIndex.of(self.vectors, n_threads), Y)
                named = (
                    None
                    if name_vectors is None
                    else NeighborIndex.of(out_of_reach(name_vectors), n_threads)
                )
                meanings = Meanings(voters, LabelCentroids.of(self.vectors, Y, n_threads), named)
            advance(1)
        n_candidates = min(
            Y.shape[1], int(np.clip(np.sqrt(Y.shape[1]) / 2 + 2 * Y.nnz / Y.shape[0], 32, 100))
        )
        linear = regression.model if regression else None
        sources = (
            NeighborVotes(NeighborIndex.of(X, n_threads), Y),
            centroids,
            svms,
            pairs,
            linear,
            names,
            meanings,
        )
        return Model(*sources, counts_of(Y), n_candidates)

    def out_of_fold(
        self,
        model: Model,
        regression: RegressionFit | None,
        rows: Places,
        items: Items,
        trials: Trials,
    ) -> OutOfFold:
        """Of these training rows, whose items are given. Neighbours and regressions can leave out
        one row and its copies at a time. The other sources are fitted again without a fold."""
        # A fold is a fifth of the rows, or less where they are so few that it would be missed.
        parts = 12 if self.X.shape[0] < 2500 else 5
        n_folds = min(len(rows), -(-parts * trials.hidden.nnz // self.X.shape[0]), parts)
        names: list[str] = []

        def scored_without(fold: Places) -> list[tuple[Array, ...]]:
            own, held, hidden = rows[fold], items[fold], trials.hidden[fold]
            without, is_orphan = self._without(model, own, hidden, held)

            def score(part: slice) -> tuple[Array, ...]:
                scores = regression.scores_without(own[part], hidden[part]) if regression else None
                candidates, features = without.evidence(held[part], hidden[part], scores)
                names[:] = features
                return (
                    candidates,
                    stacked(features, [*features]),
                    has_labels(self.Y[own[part]], candidates),
                    trials.is_new[fold[part], None] & ~is_orphan[candidates],
                )

            bar = "out-of-fold scores", self.verbose, "rows"
            return map_chunks(score, chunks(len(own), 256), self.n_threads, *bar)

        folds = np.array_split(self.rng.permutation(len(rows)), n_folds)
        found = [part for fold in folds for part in scored_without(np.sort(fold))]
        candidates, features, truth, is_fair = map(np.concatenate, zip(*found, strict=True))
        n_true = self.Y[rows].nnz, self.Y[rows[trials.is_new]].nnz
        return OutOfFold(candidates, names, features, truth, is_fair, *n_true)

    def _without(
        self, model: Model, own: Places, hidden: Sparse, held: Items
    ) -> tuple[Model, Array]:
        """Also which labels are orphans: named ones, all of whose rows are left out."""
        removed, firsts = np.unique(hidden.indices, return_index=True)
        kept, is_orphan = np.delete(np.arange(self.X.shape[0]), removed), model.counts < 0
        if not len(kept):  # there is only one row
            return model, is_orphan
        X, Y, n_threads = self.X[kept], self.Y[kept], self.n_threads
        centroids, counts = LabelCentroids.of(X, Y, n_threads), counts_of(Y)
        pairs = model.associations and Associations.of(X, Y, n_threads)
        # The whole model's negatives would give the held rows' labels away, as negative weights.
        negatives = hard_negatives(X, Y, centroids, pairs, n_threads)
        start = OneVsRestSVMs.zeros(*model.svms.weights.shape)
        names, meanings = model.names, model.meanings
        if meanings and self.vectors is not None:
            meanings = replace(
                meanings, centroids=LabelCentroids.of(self.vectors[kept], Y, n_threads)
            )
        if names and held.texts:
            twins = hidden.indptr.searchsorted(firsts, "right") - 1  # whose texts stand for them
            twins[removed.searchsorted(own)] = np.arange(len(own))
            texts = [held.texts[twin] for twin in twins]
            names = names.with_counts(-names.counted_in(texts, self.Y[removed], n_threads))
            # If most named labels without rows were orphans, that alone would give them away. So
            # no more keep their names than there are labels that truly have no row.
            is_named = np.bincount(names.owners.indices, minlength=len(counts)) > 0
            is_orphan = is_named & (counts == 0) & (model.counts > 0)
            n_unused = (is_named & (model.counts == 0)).sum()
            if len(unnamed := self.rng.permutation(np.flatnonzero(is_orphan))[n_unused:]):
                names = names.only_of(np.bincount(unnamed, minlength=len(counts)) == 0)
                meanings = meanings and meanings.without_names_of(unnamed)
        without = replace(
            model,
            centroids=centroids,
            svms=start.trained(X, Y, negatives, self.alpha or PENALTY, n_threads),
            associations=pairs,
            names=names,
            meanings=meanings,
            # The reranker can tell a common label by its count, so that must be as in prediction.
            counts=np.where(model.counts > 30, model.counts, counts),
        )
        return without, is_orphan


def counts_of(Y: Sparse) -> Floats:
    return np.bincount(Y.indices, minlength=Y.shape[1]).astype(np.float32)

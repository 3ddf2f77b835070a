"""Fits a Tagger's sources, and gathers the evidence from which its reranker learns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._util.progress import counter, map_chunks
from ..._util.threads import chunks
from ._associations import Associations
from ._centroids import LabelCentroids, out_of_reach
from ._model import Items, Meanings, Model
from ._names import Names
from ._neighbors import NeighborIndex
from ._regression import RegressionFit
from ._reranker import stacked
from ._svms import OneVsRestSVMs, hard_negatives, has_labels
from ._votes import NeighborVotes

MAX_SAMPLE = 16_000  # training rows from which the reranker learns
PENALTY = 1.5  # of the SVMs, unless the user gives an alpha
# An update sees only the new rows, so its penalty is this multiple of a fit's. That holds the
# weights near those that the earlier rows gave.
_UPDATE_PENALTY = 4


class OutOfFold(NamedTuple):
    """Out-of-fold predictions: training rows, each scored by sources that had not seen it."""

    candidates: Places
    names: list[str]  # of the features
    features: Floats  # rows by candidates by features
    truth: Floats  # whether each candidate is right
    n_true: int  # the rows' labels, candidates or not


@dataclass(frozen=True)
class Training:
    X: Matrix
    Y: Sparse
    vectors: Floats | None
    alpha: float | None
    n_threads: int
    rng: np.random.Generator
    verbose: bool

    def regression(self, n_sampled: int) -> RegressionFit:
        return RegressionFit(
            self.X, self.Y, self.alpha, n_sampled, self.n_threads, self.rng, self.verbose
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
                penalty = (self.alpha or PENALTY) * (_UPDATE_PENALTY if n_old else 1)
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
    ) -> OutOfFold:
        """Of these training rows, whose items are given. Neighbours and regressions can leave out
        one row at a time. The other sources are fitted again without a fold."""
        # A fold is a fifth of the rows, or less where they are so few that it would be missed.
        parts = 12 if self.X.shape[0] < 2500 else 5
        n_folds = min(len(rows), -(-parts * len(rows) // self.X.shape[0]))

        names: list[str] = []

        def scored_without(fold: Places) -> list[tuple[Places, Floats, Floats]]:
            own, held = rows[fold], items[fold]
            without = self._without(model, own, held)

            def score(part: slice) -> tuple[Places, Floats, Floats]:
                scores = regression.scores_without(own[part]) if regression else None
                candidates, features = without.evidence(held[part], own[part], scores)
                names[:] = features
                return (
                    candidates,
                    stacked(features, [*features]),
                    has_labels(self.Y[own[part]], candidates),
                )

            bar = "out-of-fold scores", self.verbose, "rows"
            return map_chunks(score, chunks(len(own), 256), self.n_threads, *bar)

        folds = np.array_split(self.rng.permutation(len(rows)), n_folds)
        found = [part for fold in folds for part in scored_without(fold)]
        candidates, features, truth = map(np.concatenate, zip(*found, strict=True))
        return OutOfFold(candidates, names, features, truth, self.Y[rows].nnz)

    def _without(self, model: Model, own: Places, held: Items) -> Model:
        kept = np.delete(np.arange(self.X.shape[0]), own)
        if not len(kept):  # there is only one row
            return model
        X, Y, n_threads = self.X[kept], self.Y[kept], self.n_threads
        centroids = LabelCentroids.of(X, Y, n_threads)
        pairs = model.associations and Associations.of(X, Y, n_threads)
        # The whole model's negatives would give the held rows' labels away, as negative weights.
        negatives = hard_negatives(X, Y, centroids, pairs, n_threads)
        start = OneVsRestSVMs.zeros(*model.svms.weights.shape)
        names, meanings = model.names, model.meanings
        if names and held.texts:
            names = names.with_counts(-names.counted_in(held.texts, self.Y[own], n_threads))
        if meanings and self.vectors is not None:
            meanings = replace(
                meanings, centroids=LabelCentroids.of(self.vectors[kept], Y, n_threads)
            )
        return replace(
            model,
            centroids=centroids,
            svms=start.trained(X, Y, negatives, self.alpha or PENALTY, n_threads),
            associations=pairs,
            names=names,
            meanings=meanings,
            # The reranker can tell a common label by its count, so that must be as in prediction.
            counts=np.where(model.counts > 30, model.counts, counts_of(Y)),
        )


def counts_of(Y: Sparse) -> Floats:
    return np.bincount(Y.indices, minlength=Y.shape[1]).astype(np.float32)

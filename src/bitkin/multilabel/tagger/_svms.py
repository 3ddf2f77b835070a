"""One-vs-rest linear SVMs, each trained on its label's rows and on hard negatives."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._kernels.tagging.svms import fit_svms
from ..._linalg.products import csr_parts
from ..._linalg.rows import squared_lengths
from ..._util.locks import cached_property
from ...io.format import Csr, Field, Saved
from ._associations import Associations
from ._centroids import LabelCentroids
from ._patches import Patch, replacing, spliced, with_width
from ._proposals import N_PROPOSED, Features, Proposal, lead
from ._sparse import Found, SparseRows, as_sparse, csr_of, in_blocks, sliced, zeros

_N_NEGATIVES = 16  # wrong labels for each row, from each of two sources
_MIN_WEIGHT = 0.02  # smaller weights are dropped


def hard_negatives(
    X: Matrix, Y: Sparse, centroids: LabelCentroids, pairs: Associations | None, n_threads: int
) -> Sparse:
    """For each row, the labels that it looks like but lacks, and how much it does. Centroids
    propose mostly rare labels, and associations common ones."""

    def negatives(rows: slice) -> Sparse:
        found = [centroids.centres.find(block := X[rows], _N_NEGATIVES * (1 if pairs else 2), 3000)]
        found += [pairs.likeliest(block, _N_NEGATIVES)] if pairs else []
        wrong = (
            (np.where(has_labels(Y[rows], labels), 0, near.clip(1e-3)), labels)
            for near, labels in found
        )
        return sum(as_sparse(each, Y.shape[1]) for each in wrong)

    return in_blocks(X.shape[0], negatives, n_threads)


def has_labels(Y: Sparse, labels: Places) -> Floats:
    """1 where a row has the label, and 0 where it has not or the label is -1."""
    pairs = np.repeat(np.arange(Y.shape[0]), np.diff(Y.indptr)) * (Y.shape[1] + 1) + Y.indices
    asked = np.arange(Y.shape[0])[:, None] * (Y.shape[1] + 1) + labels
    pairs = np.sort(np.append(pairs, -2))
    return (pairs.take(pairs.searchsorted(asked), mode="clip") == asked).astype(np.float32)


@dataclass(frozen=True, eq=False)
class OneVsRestSVMs(Saved, name="Margins"):
    weights: Annotated[Sparse, Field("weights", Csr(np.float32, "labels", "features"))]
    patch: Patch | None = None

    @classmethod
    def zeros(cls, n_labels: int, n_features: int) -> Self:
        return cls(scipy.sparse.csr_array((n_labels, n_features), dtype=np.float32))

    def grown(self, n_labels: int, n_features: int) -> "OneVsRestSVMs":
        added = self.zeros(n_labels - self.weights.shape[0], n_features).weights
        return OneVsRestSVMs(
            scipy.sparse.vstack([with_width(self.weights, n_features), added], "csr")
        )

    def patched(self, labels: Places, weights: Sparse) -> "OneVsRestSVMs":
        """With other weights for these labels, which may be new."""
        if not len(labels):
            return replace(
                self, weights=with_width(self.weights, weights.shape[1]), patch=self._patch
            )
        origins = replacing(labels, max(self.weights.shape[0], labels[-1] + 1))
        return OneVsRestSVMs(spliced(self.weights, origins, weights), self._patch.then(origins))

    @property
    def _patch(self) -> Patch:
        return self.patch or Patch(self, n := self.weights.shape[0], np.arange(n))

    def trained(
        self, X: Matrix, Y: Sparse, negatives: Sparse, alpha: float, n_threads: int
    ) -> "OneVsRestSVMs":
        """Trained on these rows, with a penalty on the distance from the weights so far."""
        features, squares = csr_parts(X), squared_lengths(X).astype(np.float32)
        members = Y.T.tocsr()
        wrong = SparseRows.by_column(negatives).parts
        start = csr_parts(self.weights)
        counts = np.diff(members.indptr)

        def train(labels: slice) -> Sparse:
            # A rare label gets fewer negatives, or it would cost as much as a common one.
            firsts, limits = wrong[0][labels], 100 + 15 * counts[labels]
            lengths = np.minimum(np.diff(sliced(wrong, labels)[0]), limits)
            places = np.arange(lengths.sum()) + np.repeat(
                firsts - lengths.cumsum() + lengths, lengths
            )
            mistakes = csr_of(
                np.ones(len(places), np.float32), wrong[1][places], lengths, X.shape[0]
            )
            examples, old = csr_parts(members[labels] - mistakes), sliced(start, labels)
            sizes = np.maximum(200 + 60 * np.sqrt(counts[labels]).astype(int), np.diff(old[0]))
            room = np.append(0, np.minimum(sizes, X.shape[1]).cumsum())
            weights, columns = np.empty(room[-1], np.float32), np.empty(room[-1], np.int64)
            most = np.diff(examples[0]).max() + 1
            scratch = zeros(X.shape[1], np.float32), np.empty(most, "f4"), np.empty(most, "i4")
            settings = alpha, _MIN_WEIGHT, room
            fit_svms(
                features,
                squares,
                examples,
                old,
                *settings,
                weights,
                columns,
                *scratch,
            )
            (block := csr_of(weights, columns, np.diff(room), X.shape[1])).eliminate_zeros()
            return block.copy()  # without the room that was left over

        size = 256 * int(np.clip(Y.shape[1] // (Y.nnz + 1), 1, 16))  # unused labels take no time
        return OneVsRestSVMs(in_blocks(Y.shape[1], train, n_threads, size))

    @cached_property
    def _sparse(self) -> SparseRows:
        return SparseRows(self.weights)

    @cached_property
    def _postings(self) -> SparseRows:
        (positive := self.weights.copy()).data.clip(0, out=positive.data)
        positive.eliminate_zeros()
        return SparseRows.by_column(positive)

    @cached_property
    def _changed(self) -> "OneVsRestSVMs | None":
        changed = self._patch.changed
        return OneVsRestSVMs(self.weights[changed]) if len(changed) else None

    def _best(self, X: Matrix) -> Found:
        if not (patch := self.patch):
            return self._postings.top(csr_parts(X), N_PROPOSED, 10_000)
        older = patch.base._best(with_width(X, patch.base.weights.shape[1]))
        return patch.merged(older, self._changed._best(X) if self._changed else None, N_PROPOSED)

    def propose(self, X: Matrix) -> Proposal:
        rows = csr_parts(X)

        def features(candidates: Places) -> Features:
            margins = (self._sparse.products(rows, candidates) - 1).clip(-2, 2)
            return {
                "score": (margins / 2 + 0.5).clip(0, 1),
                "margin": margins,
                "log_margin": np.log(0.05 + (margins + 1).clip(0)),
                "lead": lead(margins),
                "third_margin": np.sort(margins, axis=1)[:, -min(3, margins.shape[1])][:, None],
            }

        return Proposal(self._best(X)[1], features)

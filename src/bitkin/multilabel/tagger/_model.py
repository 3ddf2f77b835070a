"""All of a Tagger's sources together: from rows to their candidates, and their features."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places, Sparse
from ..._linalg.products import as_parts
from ..._util.locks import cached_property
from ..._util.validation import check_int
from ...io.format import Dense, Field, Saved
from ._associations import Associations
from ._centroids import LabelCentroids, out_of_reach
from ._names import Names
from ._neighbors import NeighborIndex
from ._patches import replacing
from ._proposals import N_PROPOSED, Features, Proposal, is_empty, lead
from ._regression import Regression
from ._reranker import Reranker, log_odds, stacked
from ._sparse import Found, SparseRows
from ._svms import OneVsRestSVMs
from ._votes import NeighborVotes


@dataclass(frozen=True)
class Items:
    """Rows of features and, for a `TextTagger`, their plain texts and their vectors."""

    X: Matrix
    texts: list[str] | None = None
    vectors: Floats | None = None

    def __getitem__(self, rows: slice | Places) -> "Items":
        texts = self.texts and [self.texts[row] for row in np.r_[rows]]
        return Items(self.X[rows], texts, None if self.vectors is None else self.vectors[rows])

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def size(self) -> int:
        return self.X.size


@dataclass(frozen=True, eq=False)
class Meanings(Saved, name="Meanings"):
    """The sources that rest on a sentence encoder's vectors."""

    voters: Annotated[NeighborVotes, Field("voters", apart=True)]
    centroids: Annotated[LabelCentroids, Field("centroids")]
    # For each label, the mean vector of its names.
    names: Annotated[NeighborIndex | None, Field("names", apart=True)]

    def without_names_of(self, labels: Places) -> "Meanings":
        if not self.names:
            return self
        (vectors := self.names.rows.copy())[labels] = 0
        origins = replacing(labels, len(vectors))
        return replace(self, names=self.names.patched(out_of_reach(vectors), origins))

    def propose(self, vectors: Floats, hidden: Sparse | None) -> dict[str, Proposal]:
        proposals = {
            "encoder.vote": self.voters.propose(vectors, hidden),
            "encoder.centroid": self.centroids.propose(vectors),
        }
        if (names := self.names) is None:
            return proposals

        def features(candidates: Places) -> Features:
            near = names.similarities(vectors, candidates).clip(-1, 1)
            return {"score": near, "lead": lead(near)}

        nearest = names.find(vectors, N_PROPOSED, 0)[1]
        return proposals | {"encoder.name_vector": Proposal(nearest, features)}


@dataclass(frozen=True, eq=False)
class Model(Saved, name="TaggerModel"):
    voters: Annotated[NeighborVotes, Field("voters")]
    centroids: Annotated[LabelCentroids, Field("centroids")]
    svms: Annotated[OneVsRestSVMs, Field("margins")]
    associations: Annotated[Associations | None, Field("associations")]
    regression: Annotated[Regression | None, Field("regression", apart=True)]
    names: Annotated[Names | None, Field("names")]
    meanings: Annotated[Meanings | None, Field("meanings")]
    counts: Annotated[Floats, Field("counts", Dense(np.float32, "labels"))]  # of training rows
    n_candidates: Annotated[int, Field("n_candidates")]

    def _check_values(self) -> None:
        """The kernels trust these shapes."""
        check_int(self.n_candidates, "n_candidates", 1, len(self.counts))
        shapes = (
            self.centroids.centres.rows.shape,
            (len(self.counts), self.voters.rows.rows.shape[1]),
        )
        fits = not self.regression or self.regression.fits(*shapes[1])
        if not fits or set(shapes) != {self.svms.weights.shape}:
            raise ValueError("The sources do not fit each other.")

    @cached_property
    def _fillers(self) -> tuple[SparseRows, Places]:
        """A list that holds just itself for each label, and the commonest labels."""
        identity = scipy.sparse.eye_array(len(self.counts), dtype=np.float32, format="csr")
        return SparseRows(identity), np.argsort(-self.counts, kind="stable")[: self.n_candidates]

    @property
    def n_records(self) -> int:
        return self.voters.labels.shape[0]

    @property
    def width(self) -> int:
        """About how many floats it takes to score a row."""
        return max(4096, len(self.counts) if self.regression else 0)

    def logits(self, items: Items, reranker: Reranker) -> tuple[Places, Floats, Array]:
        """Each row's candidates, their log-odds, and whether the row has nothing to go by."""
        if (self.names and items.texts is None) or (self.meanings and items.vectors is None):
            raise TypeError("This tagger needs the texts themselves. Call its TextTagger.")
        candidates, features = self.evidence(items)
        logits = reranker(stacked(features, reranker.features))
        empty = is_empty(items.X)
        if self.names or self.meanings:
            empty &= [not text.strip() for text in items.texts or ()]
        if self.names:  # the reranker may have seen no label without examples
            logits = np.maximum(logits, log_odds(features["name.floor"]))
        return candidates, logits, empty

    def reasons(self, x: Matrix, labels: Places) -> tuple[Matrix, Found, Sparse]:
        """For one row: the linear weights of these labels, its neighbours, and all rows' labels."""
        near, rows = self.voters.neighbors(x)
        return self.svms.weights[labels], (near[0], rows[0]), self.voters.labels

    def closest(self, item: Items, label: int) -> tuple[Floats, Places, Matrix]:
        """For one row: its similarities to the label's training rows, those rows, and the features
        of the label's that it may share. They are reasons where the label was nobody's vote."""
        members = self.voters.labels[:, [label]].nonzero()[0].astype(np.int64)
        near = self.voters.rows.similarities(item.X, members[None])[0]
        if self.meanings and item.vectors is not None and not (near > 0).any():
            near = self.meanings.voters.rows.similarities(item.vectors, members[None])[0]
        typical = self.centroids.centres.rows[[label]] * np.float32(self.counts[label] > 0)
        if self.associations and not (typical * item.X).sum() > 0:
            typical = self.associations.shares[:, [label]].T.tocsr()
        return near, members, typical

    def updatable(self) -> "Model":
        """Itself. A model that only predicts refuses here."""
        return self

    def evidence(
        self, items: Items, hidden: Sparse | None = None, left_out: list[Floats] | None = None
    ) -> tuple[Places, Features]:
        """Each row's candidate labels, and their features, by name. "blend.score" comes first.

        For training rows, `hidden` has the rows that each must not see, and `left_out` the
        regression's scores without those.
        """
        X = items.X
        proposals = {"vote": self.voters.propose(X, hidden), "svm": self.svms.propose(X)}
        if self.regression:
            scores = left_out or self.regression.scores(X)
            proposals |= self.regression.propose(scores, len(self.counts), hidden)
        if self.meanings and items.vectors is not None:
            proposals |= self.meanings.propose(items.vectors, hidden)
        blended = [*proposals]  # their scores are rough probabilities, and the later ones are not
        proposals["centroid"] = self.centroids.propose(X)
        if self.associations:
            proposals["association"] = self.associations.propose(X)
        if self.names and items.texts:
            proposals["name"] = self.names.propose(items.texts)
        fused_rank, candidates = self._fused([*proposals.values()])
        features = {
            f"{source}.{name}": values
            for source, proposal in proposals.items()
            for name, values in proposal.features(candidates).items()
        }
        blend = np.mean([features[f"{source}.score"] for source in blended], axis=0)
        is_unseen = self.counts[candidates] == 0
        if self.names:
            blend += 0.3 * self.names.precision * features["name.score"] * (1 - blend)
            # The least probability of a label that has only its name to go by.
            floor = 0.5 * self.names.precision * features["name.score"] ** 2
            features["name.floor"] = floor * is_unseen
        return candidates, {
            "blend.score": blend,
            "blend.lead": lead(blend),
            "blend.log_fused_rank": np.log(1e-3 + fused_rank),
            "blend.log_count": np.log1p(self.counts[candidates]),
            "blend.is_unseen": is_unseen.astype(np.float32),
            **features,
        }

    def _fused(self, proposals: list[Proposal]) -> tuple[Floats, Places]:
        """Reciprocal rank fusion. The commonest labels fill any places that are left."""
        identity, common = self._fillers
        proposed = [proposal.labels for proposal in proposals]
        ranks = [1 / (5 + np.arange(labels.shape[1])) for labels in proposed]
        weights = np.concatenate([*ranks, 1e-4 / (5 + np.arange(len(common)))])
        labels = np.hstack([*proposed, np.tile(common, (len(proposed[0]), 1))])
        return identity.top(as_parts(np.broadcast_to(weights, labels.shape), labels), len(common))

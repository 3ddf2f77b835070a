"""All of a Tagger's sources together: from rows to their candidates, and the clues about those."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places
from ..._linalg.products import as_parts
from ..._util.locks import cached_property
from ..._util.validation import check_int
from ...io.format import Dense, Field, Saved
from ._lists import Lists
from ._margins import Margins
from ._names import Names
from ._nearest import Nearest
from ._regression import Regression
from ._sources import N_PROPOSED, Associations, Centroids, Look, Voters, lead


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

    voters: Annotated[Voters, Field("voters", apart=True)]
    centroids: Annotated[Centroids, Field("centroids")]
    # For each label, the mean vector of its names.
    names: Annotated[Nearest | None, Field("names", apart=True)]

    def looks(self, vectors: Floats, own: Places | None) -> list[Look]:
        looks = [self.voters.look(vectors, own), self.centroids.look(vectors)]
        if (names := self.names) is None:
            return looks

        def clues(candidates: Places) -> list[Floats]:
            near = names.similarities(vectors, candidates).clip(-1, 1)
            return [near, lead(near)]

        return [*looks, Look(names.find(vectors, N_PROPOSED, 0)[1], clues)]


@dataclass(frozen=True, eq=False)
class Model(Saved, name="TaggerModel"):
    voters: Annotated[Voters, Field("voters")]
    centroids: Annotated[Centroids, Field("centroids")]
    margins: Annotated[Margins, Field("margins")]
    associations: Annotated[Associations | None, Field("associations")]
    regression: Annotated[Regression | None, Field("regression")]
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
        if set(shapes) != {self.margins.weights.shape}:
            raise ValueError("The sources do not fit each other.")

    @cached_property
    def _fillers(self) -> tuple[Lists, Places]:
        """A list that holds just itself for each label, and the commonest labels."""
        identity = scipy.sparse.eye_array(len(self.counts), dtype=np.float32, format="csr")
        return Lists(identity), np.argsort(-self.counts, kind="stable")[: self.n_candidates]

    def evidence(
        self, items: Items, own: Places | None = None, left_out: list[Floats] | None = None
    ) -> tuple[Places, Floats]:
        """Each row's candidates, and the clues about each. The first clue is a rough chance, and
        with names the last is a floor for it.

        For training rows, `own` has their places, and `left_out` the regression's scores
        without them.
        """
        X = items.X
        looks = [self.voters.look(X, own), self.margins.look(X)]
        if self.regression:
            looks += self.regression.looks(left_out or self.regression.scores(X), own)
        if self.meanings and items.vectors is not None:
            looks += self.meanings.looks(items.vectors, own)
        n_rough = len(looks)
        looks += [each.look(X) for each in (self.centroids, self.associations) if each]
        if self.names and items.texts:
            looks.append(self.names.look(items.texts))
        fused, candidates = self._fused(looks)
        by_source = [look.clues(candidates) for look in looks]
        rough = np.mean([clues[0] for clues in by_source[:n_rough]], axis=0)
        if self.names:
            rough += 0.3 * self.names.precision * by_source[-1][0] * (1 - rough)
        clues = [rough, lead(rough), np.log(1e-3 + fused), np.log1p(self.counts[candidates])]
        clues += [self.counts[candidates] == 0, *(clue for each in by_source for clue in each)]
        if self.names:  # the least chance of a label that has only its name to go by
            clues.append(0.5 * self.names.precision * by_source[-1][0] ** 2 * clues[4])
        out = np.empty((len(clues), *candidates.shape), np.float32)
        for place, clue in enumerate(clues):
            out[place] = clue
        return candidates, np.ascontiguousarray(out.transpose(1, 2, 0))

    def _fused(self, looks: list[Look]) -> tuple[Floats, Places]:
        """By the sum of their reciprocal ranks. The commonest labels fill any places left."""
        identity, common = self._fillers
        ranks = [1 / (5 + np.arange(look.proposed.shape[1])) for look in looks]
        weights = np.concatenate([*ranks, 1e-4 / (5 + np.arange(len(common)))])
        labels = np.hstack(
            [*(look.proposed for look in looks), np.tile(common, (len(looks[0].proposed), 1))]
        )
        return identity.top(as_parts(np.broadcast_to(weights, labels.shape), labels), len(common))

"""Why a Tagger suggests a label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places
from ...io.format import Field, Saved
from ._model import Items, Model


@dataclass(frozen=True, repr=False)
class Explanation(Saved, name="Explanation"):
    """What `Tagger.explain` says of one label.

    Parameters
    ----------
    label : int or str
    score : float
        As in `predict_topk`.
    features : list of (name, float)
        The features that raise the label's score in the linear model, with what each adds, most
        first. Where there are none, they are those that the row shares with the label's records.
    neighbors : list of (id, float)
        The label's most similar training records, with their similarities, nearest first. Where no
        ids were given, an id is the record's number.
    names : sequence of (str, float)
        The label's names and synonyms that are in the text, with how much of each is, up to 1.
    n_records : int
        The training records that have the label, if that is the only reason for it. Otherwise 0.
    """

    label: Annotated[Any, Field("label", object)]
    score: Annotated[float, Field("score")]
    features: Annotated[list[tuple[Any, float]], Field("features", list)]
    neighbors: Annotated[list[tuple[Any, float]], Field("neighbors", list)]
    names: Annotated[Sequence[tuple[str, float]], Field("names", list, tuple, optional=True)] = ()
    n_records: Annotated[int, Field("n_records", optional=True)] = 0

    def __repr__(self) -> str:
        parts = [f"{name}={value!r}" for name, value in self._contents().items()]
        shown = parts[:4] + parts[4:5] * bool(self.names) + parts[5:] * bool(self.n_records)
        return f"Explanation({', '.join(shown)})"


def as_one_row(x: Any) -> Any:
    if hasattr(x, "to_frame"):  # a row of a data frame
        x = x.to_frame().T if all(isinstance(name, str) for name in x.index) else x.to_numpy()
    if not hasattr(x, "shape"):
        x = np.asarray(x)
    if len(x.shape) == 1:
        return x.reshape(1, -1)
    if len(x.shape) != 2 or x.shape[0] != 1:
        raise ValueError(f"explain takes one row of features, but x has shape {x.shape}.")
    return x


def reasons(
    model: Model, item: Items, labels: Places, names: Array, ids: Array, limits: tuple[int, int]
) -> list[tuple[Any, Any]]:
    """The features and the records behind some labels of one weighted row."""
    row, found = scipy.sparse.csr_array(item.X), []
    weights, (near, rows), votes = model.reasons(item.X, labels)
    order = np.argsort(rows)
    votes = votes[rows.clip(0)][:, labels].toarray()[order] * near[order, None] * bool(row.nnz)

    def features(weight: Matrix) -> list[tuple[Any, float]]:
        shares = row.data * scipy.sparse.csr_array(weight[:, row.indices]).toarray()[0]
        return _largest(names[row.indices], shares, limits[0])

    for place, label in enumerate(labels):
        own = features(weights[[place]]), _largest(ids[rows[order]], votes[:, place], limits[1])
        if not all(own) and isinstance(model, Model):
            similarities, members, typical = model.closest(item, label)
            own = (
                own[0] or features(typical),
                own[1] or _largest(ids[members], similarities, limits[1]),
            )
        found.append(own)
    return found


def _largest(names: Array, values: Floats, n: int) -> list[tuple[Any, float]]:
    order = np.argsort(-values, kind="stable")[: min(n, np.count_nonzero(values > 0))]
    return list(zip(names[order].tolist(), values[order].tolist(), strict=True))

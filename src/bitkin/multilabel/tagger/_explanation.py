"""Why a Tagger suggests a label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix
from ...io.format import Field, Saved
from ._sparse import Found


@dataclass(frozen=True)
class Explanation(Saved, name="Explanation"):
    """What `Tagger.explain` says of one label.

    Parameters
    ----------
    label : int or str
    score : float
        As in `predict_topk`.
    features : list of (name, float)
        The features that raise the label's score in the linear model, with what each adds, most
        first.
    neighbors : list of (int, float)
        The training rows that voted for the label, with their similarities, nearest first.
    """

    label: Annotated[Any, Field("label", object)]
    score: Annotated[float, Field("score")]
    features: Annotated[list[tuple[Any, float]], Field("features", list)]
    neighbors: Annotated[list[tuple[int, float]], Field("neighbors", list)]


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
    x: Matrix,
    weights: Matrix,
    voters: Found,
    votes: Matrix,
    feature_names: Any,
    limits: tuple[int, int],
) -> Iterator[tuple[Any, Any]]:
    """The features and the neighbours behind some labels of one weighted row. `weights` has a row
    for each label, and `votes` says which of them each voter has."""
    row, (near, rows) = scipy.sparse.csr_array(x), voters
    names = row.indices if feature_names is None else np.array(feature_names, object)[row.indices]
    weights, order = scipy.sparse.csr_array(weights[:, row.indices]).toarray(), np.argsort(rows)
    votes = votes.toarray()[order] * near[order, None]
    for weight, vote in zip(weights, votes.T, strict=True):
        yield _largest(names, row.data * weight, limits[0]), _largest(rows[order], vote, limits[1])


def _largest(names: Array, values: Floats, n: int) -> list[tuple[Any, float]]:
    order = np.argsort(-values, kind="stable")[: min(n, np.count_nonzero(values > 0))]
    return list(zip(names[order].tolist(), values[order].tolist(), strict=True))

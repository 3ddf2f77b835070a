"""Why a Tagger suggests a label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places
from ._evidence import Sources
from ._training import is_empty


@dataclass(frozen=True)
class Explanation:
    """What `Tagger.explain` says of one label."""

    label: Any
    score: float
    """As in `predict_topk`."""
    features: list[tuple[Any, float]]
    """The features that raise the label's score in the linear model, with what each adds, most
    first."""
    neighbors: list[tuple[int, float]]
    """The training rows that voted for the label, with their similarities, nearest first. A
    similarity is the larger of that by features and that in the learned space."""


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
    sources: Sources, x: Matrix, labels: Places, feature_names: Any, n_features: int, n_rows: int
) -> Iterator[tuple[Any, Any]]:
    """The features and the neighbours behind each of these labels of one weighted row."""
    row = scipy.sparse.csr_array(x)
    weights = scipy.sparse.csr_array(sources.ridge.weights[row.indices][:, labels]).toarray()
    names = row.indices if feature_names is None else np.array(feature_names, object)[row.indices]
    voters, similarities = _voters(sources, x)
    votes = sources.labels[voters][:, labels].toarray() * similarities[:, None]
    for weight, vote in zip(weights.T, votes.T, strict=True):
        yield _largest(names, row.data * weight, n_features), _largest(voters, vote, n_rows)


def _voters(sources: Sources, x: Matrix) -> tuple[Places, Floats]:
    seen = sources.evidence(x)
    similarities = np.append(seen.learned[0], seen.raw[0])
    rows = np.append(seen.learned[1], seen.raw[1])
    counted = (rows >= 0) & ~is_empty(x)
    voters, places = np.unique(rows[counted], return_inverse=True)
    nearest = np.zeros(len(voters), np.float32)
    np.maximum.at(nearest, places, np.minimum(similarities[counted], 1))
    return voters, nearest


def _largest(names: Array, values: Floats, n: int) -> list[tuple[Any, float]]:
    order = np.argsort(-values, kind="stable")[: min(n, np.count_nonzero(values > 0))]
    return list(zip(names[order].tolist(), values[order].tolist(), strict=True))

"""Fits an estimator on rows that stay on the workers."""

from operator import itemgetter
from typing import Any, TypeVar

import dask
import numpy as np
import scipy.sparse
from distributed import Client
from joblib import parallel_config
from sklearn.base import BaseEstimator

from .._kernels.arrays import Array, Doubles
from .._util.estimators import check_features
from .._util.labels import encode_labels
from ..averaging import MultiTaskAveraging, Summary, fit_summary
from ..multilabel import check_params
from ..multilabel.core import (
    Design,
    Labels,
    check_any_label,
    check_range,
    largest_magnitude,
    layout_of,
    survey,
)
from ..multilabel.linear import LinearTagger, fit_prepared
from ._chunks import lined_up, on_each
from ._design import RemoteDesign, RemoteLabels
from ._spread import Spread, check_client, naming_losses

Estimator = TypeVar("Estimator")

# The weights that go to the workers are large by nature, and no other task could make them.
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1TB"}


def fit(
    estimator: Estimator, X: Any, Y: Any, client: Client, *, sample_weight: Any = None
) -> Estimator:
    """Fit an estimator on a cluster. No process holds all the rows.

    Parameters
    ----------
    estimator : REML, one of its low-rank relatives, or `MultiTaskAveraging`
    X : Dask array or data frame, or a list of delayed chunks of rows or of their futures
        The features, dense or in SciPy sparse chunks; or the values to average.
    Y : the same, or in memory
        The labels, in any form that the estimator takes; or the groups. Its chunks need not
        match those of X.
    client : dask.distributed.Client
    sample_weight : the same, optional
        For `MultiTaskAveraging`.

    Returns
    -------
    estimator
        The one given, fitted as by its own `fit`, up to rounding. It needs the cluster no more.

    Raises
    ------
    DataLostError
        If a worker goes with rows that have no source, such as scattered ones.
    """
    check_client(client)
    cure = "Give rows that Dask can read or compute again, and check the workers' memory."
    with naming_losses("A chunk of the rows", cure), dask.config.set(_QUIET):
        if isinstance(estimator, MultiTaskAveraging):
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            sizes, columns = lined_up(client, values=X, groups=Y, **weights)
            fit_summary(estimator, on_each(sizes, Summary.of, *columns).combined())
        elif not isinstance(estimator, LinearTagger):
            raise TypeError(
                "fit takes REML, its low-rank relatives or MultiTaskAveraging, not a "
                f"{type(estimator).__name__}. Fit that on a sample that one machine holds."
            )
        elif sample_weight is not None:
            raise TypeError("The taggers take no sample_weight.")
        else:
            check_params(estimator)
            sizes, (features, labels) = lined_up(client, X=X, Y=Y)
            (design, notes), (targets, *names) = _design(features, sizes), _labels(labels, sizes)
            # Divide and conquer's blocks only direct the workers, so the client's threads serve.
            with parallel_config("threading"):
                fit_prepared(estimator, design, targets, notes, *names)
    return estimator


def _checked(chunk: Any) -> tuple[Any, dict[str, Any], float, Doubles]:
    """The chunk as a matrix, what scikit-learn notes of its columns, and its sizes."""
    matrix = check_features(noter := BaseEstimator(), chunk, reset=True)
    check_range(largest := largest_magnitude(matrix))
    return matrix, vars(noter), largest, survey(matrix)


def _design(features: Spread, sizes: list[int]) -> tuple[RemoteDesign, dict[str, Any]]:
    checked = on_each(sizes, _checked, features)
    notes, largest, sums = zip(*checked.then(itemgetter(1, 2, 3)).gathered(), strict=True)
    for note in notes:
        if note.keys() != notes[0].keys() or any(
            not np.array_equal(note[name], notes[0][name]) for name in note
        ):
            raise ValueError("The chunks of X differ in their columns.")
    check_range(max(largest), training=True)
    n_features = notes[0]["n_features_in_"]
    layout = layout_of(np.sum(sums, axis=0), (sum(sizes), n_features))
    chunks = checked.then(itemgetter(0)).then(Design.with_intercept, layout).kept()
    return RemoteDesign(chunks, sizes, n_features + 1, layout), notes[0]


def _labels(labels: Spread, sizes: list[int]) -> tuple[RemoteLabels, Any, Any]:
    encoded = on_each(sizes, encode_labels, labels, None)
    form, classes = encoded.then(itemgetter(0, 1)).combined(_joined)
    chunks = encoded.then(_renumbered, classes).kept()
    targets = RemoteLabels(chunks, sizes, len(classes))
    check_any_label(targets.counts.sum())
    return targets, form, classes


def _joined(a: tuple[str, Array], b: tuple[str, Array]) -> tuple[str, Array]:
    """The form and the names of two chunks' labels together."""
    named = a[0] in ("sets", "classes")
    if (b[0] in ("sets", "classes")) != named or (
        a[0] != b[0] if named else len(a[1]) != len(b[1])
    ):
        raise ValueError(
            f"The chunks of Y differ in form or width: {a[0]} with {len(a[1]):,} labels, and "
            f"{b[0]} with {len(b[1]):,}."
        )
    filled = [names for names in (a[1], b[1]) if len(names)] or [a[1]]
    if len({names.dtype.kind in "OUS" for names in filled}) > 1:
        raise ValueError("Y mixes text and numbers. Convert it to one of the two.")
    return a[0], np.unique(np.concatenate(filled))


def _renumbered(encoded: tuple[str, Array, Any], classes: Array) -> Labels:
    _, names, Y = encoded
    columns = np.searchsorted(classes, names)[Y.indices]
    return Labels(scipy.sparse.csr_array((Y.data, columns, Y.indptr), (Y.shape[0], len(classes))))

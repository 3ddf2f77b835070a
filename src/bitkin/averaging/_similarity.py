"""Sparse similarities from what is known about the groups."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.neighbors import NearestNeighbors

from .._util.validation import check_int
from ._groups import number_groups
from ._labelled import in_sorted_order
from ._moments import as_values

_MAX_SIBLINGS = 32


def neighbor_similarity(covariates: ArrayLike, n_neighbors: int = 10) -> Any:
    """Link each group to those with the nearest covariates. Use it with `gamma="auto"`.

    Parameters
    ----------
    covariates : array-like of shape (T,) or (T, n_covariates)
        A row for each group, in sorted order of the groups, or under their names in a pandas index.
        Each column is standardised.
    n_neighbors : int

    Returns
    -------
    similarity : symmetric CSR array of shape (T, T)

    Examples
    --------
    >>> neighbor_similarity([0, 1, 5], n_neighbors=1).toarray()
    array([[0. , 1. , 0. ],
           [1. , 0. , 0.5],
           [0. , 0.5, 0. ]])
    """
    points = as_values(in_sorted_order(covariates), "covariates").astype(np.float64)
    k = min(check_int(n_neighbors, "n_neighbors", 1), len(points) - 1)
    if k < 1:
        return scipy.sparse.csr_array((len(points), len(points)))
    points = (points - points.mean(axis=0)).reshape(len(points), -1)
    points /= np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
    # Groups with equal covariates would all choose the same few of their kind, and slow the search.
    points += np.random.default_rng(0).normal(0, 1e-9, points.shape)
    graph = scipy.sparse.csr_array(NearestNeighbors(n_neighbors=k).fit(points).kneighbors_graph())
    return (graph + graph.T) / (2 * k)


def parent_similarity(parents: Any) -> Any:
    """Link the groups that have one parent, like schools in a district. Use it with `gamma="auto"`.

    Each group is pulled towards the mean of its family, equally hard in large and small ones. In
    a family of over 33, a group is linked to 32 others, well mixed, so the matrix stays sparse.
    A group whose parent is missing has no link.

    Parameters
    ----------
    parents : array-like of shape (T,)
        The parent of each group, in sorted order of the groups, or under their names in a pandas
        index.

    Returns
    -------
    similarity : symmetric CSR array of shape (T, T)

    Examples
    --------
    >>> parent_similarity(["north", "south", "north"]).toarray()
    array([[0. , 0. , 0.5],
           [0. , 0. , 0. ],
           [0.5, 0. , 0. ]])
    """
    numbered = number_groups(in_sorted_order(parents), "parents")
    n = len(numbered.numbers)
    order = np.argsort(numbered.numbers, kind="stable")
    family = numbered.numbers[order]
    first = np.searchsorted(family, family)
    size = np.where(numbered.missing()[family], 1, np.bincount(family)[family])
    n_links = np.minimum(size - 1, _MAX_SIBLINGS)
    small, rng = size - 1 <= _MAX_SIBLINGS, np.random.default_rng(0)
    total = scipy.sparse.csr_array((n, n))
    # A small family takes every step around its ring. A large one takes 16 random steps, both ways.
    for step in range(1, int(n_links.max(initial=0)) + 1):
        jump = np.where(small, step, 1 + (rng.random() * (size - 1)).astype(int) * (step > 1))
        active = np.flatnonzero(step <= np.where(small, n_links, _MAX_SIBLINGS // 2))
        partners = first[active] + (active - first[active] + jump[active]) % size[active]
        weights = (1 - 1 / size[active]) / n_links[active] / np.where(small[active], 2, 1)
        total += scipy.sparse.csr_array((weights, (order[active], order[partners])), (n, n))
    return total + total.T

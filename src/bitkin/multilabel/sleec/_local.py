"""SLEEC's steps: clusters of rows, and an embedding of the labels within one."""

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._kernels.linalg.vectors import compare
from ..._linalg.products import Operator, add_and_select, as_parts, csr_parts, product_by_rows
from ..._linalg.rows import unit_rows
from ..._linalg.subspace import eigenpairs, iterate
from ..._util.simd import wide_vectors
from ..._util.threads import checkpoint, chunks

_KMEANS_ROUNDS = 10
_SVP_ROUNDS = 12


def cluster(X: Matrix, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Spherical k-means from a random split. A column a centre, and no centre without a row."""
    owners, operator = rng.permutation(X.shape[0]) % n_clusters, Operator(X)
    for _ in range(_KMEANS_ROUNDS):
        checkpoint()
        members = scipy.sparse.csr_array(
            (np.ones(len(owners), np.float32), (owners, np.arange(len(owners))))
        )
        sums = members @ X
        centres = unit_rows(sums.toarray() if operator.sparse else sums).T
        owners = nearest_centre(X, centres)
    return np.ascontiguousarray(centres[:, np.unique(owners)])


def nearest_centre(X: Matrix, centres: Floats) -> Places:
    blocks = chunks(X.shape[0], 2**20 // centres.shape[1])
    return np.concatenate([product_by_rows(X[rows], centres).argmax(axis=1) for rows in blocks])


def embed_labels(Y: Sparse, rank: int, n_neighbors: int, rng: np.random.Generator) -> Floats:
    """Rows z whose inner products are the cosines of the label vectors, between each row and its
    nearest by label. This is singular value projection: a gradient step on those pairs, and then
    the nearest positive semi-definite matrix of this rank."""
    n = Y.shape[0]
    wanted, neighbors = _nearest_by_label(Y, min(n_neighbors, n), rng)
    Z, found = np.zeros((n, min(rank, n)), np.float32), np.zeros((*neighbors.shape, 2), np.float32)
    basis = np.linalg.qr(rng.standard_normal((n, min(Z.shape[1] + 8, n)), np.float32))[0]
    for _ in range(_SVP_ROUNDS):
        checkpoint()
        compare(wide_vectors(), Z, Z.view(np.uint8), 0, False, neighbors, found)
        gaps = scipy.sparse.csr_array(as_parts(wanted - found[..., 0], neighbors)[::-1], (n, n))
        step = Operator(gaps)

        def times(columns: Floats, Z: Floats = Z, step: Operator = step) -> Floats:
            return Z @ (Z.T @ columns) + (step @ columns + step.T @ columns) / 2

        # The basis is carried from round to round, so one more pass keeps it near the leading one.
        basis = iterate(times, basis, range(1))
        values, vectors = eigenpairs(basis.T @ times(basis), Z.shape[1])
        Z = basis @ (vectors * np.sqrt(values))
    return Z


def _nearest_by_label(Y: Sparse, k: int, rng: np.random.Generator) -> tuple[Floats, Places]:
    n = Y.shape[0]
    unit = scipy.sparse.diags_array(np.maximum(Y.sum(axis=1), 1) ** -0.5) @ Y
    columns = csr_parts(unit.T)
    cosines, neighbors = np.empty((n, k), np.float32), np.empty((n, k), np.int64)
    for rows in chunks(n, 2**20 // n):
        checkpoint()
        # A little noise breaks the many ties, or the first rows would be everyone's neighbours.
        noise = 1e-5 * rng.random((rows.stop - rows.start, n), np.float32)
        cosines[rows], neighbors[rows] = add_and_select(noise, k, (csr_parts(unit[rows]), columns))
    return cosines, neighbors

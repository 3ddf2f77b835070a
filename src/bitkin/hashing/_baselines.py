"""Hashers that use no labels and no gradient: random projections, and ITQ."""

from typing import Any, Self

import numpy as np

from .._kernels.arrays import Array, Floats, Matrix
from .._util.blas import one_blas_thread
from .._util.estimators import check_features, generator_from, sample_rows, unchanged_on_error
from .._util.memory import allocate
from .._util.progress import counted
from .._util.threads import chunks
from .._util.validation import check_int
from ..search.codes import check_n_bits
from ._base import Hasher
from ._reduction import Reduction, fit_reduction

ITQ_ROWS = 20_000


def random_frame(n_inputs: int, n_outputs: int, rng: np.random.Generator) -> Floats:
    """A random matrix with orthonormal columns or, if it is wide, orthonormal rows."""
    shape = max(n_inputs, n_outputs), min(n_inputs, n_outputs)
    frame = np.linalg.qr(rng.standard_normal(shape, np.float32))[0]
    return frame if n_inputs >= n_outputs else frame.T


def itq_rotation(
    components: Floats, n_bits: int, n_iter: int, rng: np.random.Generator, verbose: bool = False
) -> Array:
    """The rotation that brings rows nearest to their signs, by alternating between the two."""
    rotation = random_frame(components.shape[1], n_bits, rng)
    for _ in counted(n_iter, "rotating", verbose, "rounds"):
        overlap = np.zeros_like(rotation)
        for rows in chunks(len(components), 2**18 // n_bits):
            overlap += components[rows].T @ np.copysign(1, components[rows] @ rotation)
        left, _, right = np.linalg.svd(overlap, full_matrices=False)
        rotation = left @ right
    return rotation


def itq_reduction(
    X: Matrix,
    n_bits: int,
    n_iter: int,
    rng: np.random.Generator,
    *,
    unit: bool = False,
    verbose: bool = False,
) -> Reduction:
    reduction = fit_reduction(X, n_bits, rng, unit=unit)
    components = reduction.of_rows(X, sample_rows(X.shape[0], ITQ_ROWS, rng))
    return reduction.then(itq_rotation(components, n_bits, n_iter, rng, verbose))


class LSHHasher(Hasher, name="LSHHasher"):
    """Signs of random projections of the centred rows (Charikar, 2002).

    Parameters
    ----------
    n_bits : int
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 8))
    >>> LSHHasher(128, random_state=0).fit(X).encode(X).shape
    (100, 2)
    """

    def __init__(self, n_bits: int = 64, *, random_state: Any = None, verbose: bool = False):
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean of X, and draw the projections.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : ignored

        Returns
        -------
        self
        """
        with unchanged_on_error(self), one_blas_thread():
            self.n_bits_, rng = check_n_bits(self.n_bits), generator_from(self.random_state)
            X = check_features(self, X, reset=True, min_rows=2)
            directions = allocate((X.shape[1], self.n_bits_), np.float32, "The projection")
            rng.standard_normal(dtype=np.float32, out=directions)
            directions /= np.sqrt(X.shape[1], dtype=np.float32)
            self._reduction_ = fit_reduction(X, None, rng).then(directions)
        return self


class ITQHasher(Hasher, name="ITQHasher"):
    """Iterative quantisation (Gong and Lazebnik, 2011): principal components, rotated.

    With more bits than X has dimensions, the rotation becomes a tight frame.

    Parameters
    ----------
    n_bits : int
    n_iter : int
        Rounds of the alternation.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 8))
    >>> ITQHasher(4, random_state=0).fit(X).transform(X).shape
    (100, 4)
    """

    def __init__(
        self, n_bits: int = 64, *, n_iter: int = 50, random_state: Any = None, verbose: bool = False
    ):
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components and the rotation, from a sample of X.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : ignored

        Returns
        -------
        self
        """
        with unchanged_on_error(self), one_blas_thread():
            self.n_bits_, rng = check_n_bits(self.n_bits), generator_from(self.random_state)
            n_iter = check_int(self.n_iter, "n_iter", 0)
            X = check_features(self, X, reset=True, min_rows=2)
            self._reduction_ = itq_reduction(X, self.n_bits_, n_iter, rng, verbose=self.verbose)
        return self

"""The full matrix of Hamming distances."""

import numpy as np
from numpy.typing import ArrayLike

from ..._kernels.arrays import Ints
from ..._kernels.search.scan import fill_distances
from ..._util.memory import allocate
from ..._util.simd import tier_number
from ..._util.threads import for_each_chunk
from ._packing import as_codes, as_packed, width_in_bits

_SECONDS_A_WORD = 5e-10


def hamming_distances(
    a: ArrayLike, b: ArrayLike | None = None, *, n_threads: int | None = None
) -> Ints:
    """Count the differing bits between every row of `a` and every row of `b`.

    Parameters
    ----------
    a, b : packed codes of one length
        `b` defaults to `a`.
    n_threads : int, optional
        The default is every CPU that the process may use.

    Returns
    -------
    distances : int32 array of shape (len(a), len(b))

    Examples
    --------
    >>> from bitkin import pack_bits
    >>> hamming_distances(pack_bits([[1, 0, 1], [0, 0, 0]]))
    array([[0, 2],
           [2, 0]], dtype=int32)
    """
    # Bytes say more about the length than words do.
    if b is not None and as_packed(b, "b").itemsize < as_packed(a, "a").itemsize:
        n_bits = width_in_bits(b, "b")
    else:
        n_bits = width_in_bits(a, "a")
    left = as_codes(a, n_bits, "a")
    right = left if b is None else as_codes(b, n_bits, "b")
    out = allocate((len(left), len(right)), np.int32)
    tier = tier_number()

    def fill_rows(rows: slice) -> None:
        fill_distances(tier, left[rows], right, out[rows])

    def fill_columns(columns: slice) -> None:
        fill_distances(tier, left, right[columns], out[:, columns])

    if len(left) >= len(right):
        for_each_chunk(len(left), fill_rows, right.size * _SECONDS_A_WORD, n_threads)
    else:
        for_each_chunk(len(right), fill_columns, left.size * _SECONDS_A_WORD, n_threads)
    return out

"""The layout of packed codes, and the forms in which they are accepted."""

from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._util.arrays import as_numbers
from ..._util.memory import allocate, require_memory
from ..._util.threads import chunks
from ..._util.validation import as_real_matrix, check_choice, check_finite, check_int
from ._advice import cure_for, cure_for_padding

MAX_BITS = 65_536

Codes = NDArray[np.uint64]
BitOrder = Literal["big", "little"]

_PACKED = _WORD, _BYTE, _SIGNED_BYTE = np.dtype(np.uint64), np.dtype(np.uint8), np.dtype(np.int8)


def n_words(n_bits: int) -> int:
    return -(-n_bits // 64)


def check_n_bits(n_bits: Any) -> int:
    return check_int(n_bits, "n_bits", 1, MAX_BITS)


def pack_bits(x: ArrayLike, *, bitorder: BitOrder = "big") -> Codes:
    """Pack the bits `x > 0` into codes.

    Parameters
    ----------
    x : array-like of shape (n, n_bits)
        Booleans or finite numbers.
    bitorder : {"big", "little"}
        The order of the bits in each byte, as in `numpy.packbits`.

    Returns
    -------
    codes : uint64 array of shape (n, ceil(n_bits / 64))

    Examples
    --------
    >>> pack_bits([[0.3, -1.0, 2.0]]).view("uint8")[0, 0] == 0b10100000
    np.True_
    """
    check_choice(bitorder, "bitorder", ("big", "little"))
    x = as_real_matrix(x, "x")
    n_bits = check_int(x.shape[1], "The number of columns of x", 1, MAX_BITS)
    codes = allocate((len(x), n_words(n_bits)), np.uint64)
    codes[:, -1] = 0
    for rows in chunks(len(x), 2**20 // n_bits):
        check_finite(x[rows], "x", rows.start)
        packed = np.packbits(x[rows] > 0, axis=1, bitorder=bitorder)
        codes.view(np.uint8)[rows, : packed.shape[1]] = packed
    return codes


def unpack_bits(codes: ArrayLike, n_bits: int, *, bitorder: BitOrder = "big") -> NDArray[np.bool_]:
    """The inverse of `pack_bits`.

    Parameters
    ----------
    codes : packed codes, one a row
    n_bits : int
    bitorder : {"big", "little"}

    Returns
    -------
    bool array of shape (n, n_bits)

    Examples
    --------
    >>> unpack_bits(pack_bits([[0.3, -1.0, 2.0]]), 3)
    array([[ True, False,  True]])
    """
    check_choice(bitorder, "bitorder", ("big", "little"))
    n_bits = check_n_bits(n_bits)
    words = as_codes(codes, n_bits, "codes", bitorder)
    require_memory(len(words) * n_bits, "The result")
    return np.unpackbits(words.view(np.uint8), axis=1, count=n_bits, bitorder=bitorder).view(bool)


def as_packed(codes: ArrayLike, name: str, n_bits: int | None = None) -> NDArray[Any]:
    """A 2-D array of words or bytes, of any width. `n_bits` only informs an error."""
    array = as_numbers(codes, name)
    if array.shape == (0,) and n_bits:
        return np.empty((0, n_words(n_bits)), np.uint64)
    if array.dtype not in _PACKED:
        cure = cure_for(codes, array, n_bits, name)
        raise TypeError(f"{name} has dtype {array.dtype}, but packed codes are needed. {cure}")
    if array.ndim != 2:
        cure = cure_for(codes, array, n_bits, name)
        raise ValueError(
            f"{name} must be 2-D, with one code a row, but has shape {array.shape}. {cure}"
        )
    # As bytes, -1 and +1 differ in seven bits. Real codes never have only those two.
    may_be_signs = array.itemsize == 1 and array.size >= 8 and array.item(0) in (1, -1, 255)
    if may_be_signs and np.unique(array[:1000].view(np.int8)).tolist() == [-1, 1]:
        raise ValueError(
            f"{name} holds only -1 and +1, but packed codes are needed. "
            f"For one bit a column, call bitkin.pack_bits({name}.astype('int8')) first."
        )
    return array


def width_in_bits(codes: ArrayLike, name: str) -> int:
    """The most bits that rows of this width can hold."""
    array = as_packed(codes, name)
    return check_int(
        array.shape[1] * array.itemsize * 8, f"The bits in a row of {name}", 1, MAX_BITS
    )


def as_codes(codes: ArrayLike, n_bits: int, name: str, bitorder: BitOrder = "big") -> Codes:
    """Check codes of `n_bits`, and return them as C-contiguous words, copied only if need be."""
    array = as_packed(codes, name, n_bits)
    width = -(-n_bits // (8 * array.itemsize))
    if array.shape[1] != width:
        raise ValueError(
            f"{name} has {array.shape[1]} {array.dtype} columns, but codes of {n_bits} bits have "
            f"{width}. {cure_for(codes, array, n_bits, name)}"
        )
    words = _as_words(array, name)
    if n_bits % 64:
        padding = _padding(n_bits % 64, bitorder)
        used = words.item(-1) if len(words) == 1 else int(np.bitwise_or.reduce(words[:, -1]))
        if used & padding:
            row = np.flatnonzero(words[:, -1] & np.uint64(padding))[0]
            raise ValueError(
                f"Row {row} of {name} has padding bits set, past the first {n_bits}. "
                f"{cure_for_padding(words, n_bits, bitorder)}"
            )
    return words


def as_queries(queries: Any, n_bits: int, name: str = "queries") -> tuple[Codes, int | slice]:
    """Checked codes, and what to take of their results: the only row, for a single 1-D code."""
    array = as_numbers(queries, name)
    # One code of whole words can be nothing else. Checking it would take as long as a small search.
    is_one = 8 * array.nbytes == n_bits and array.shape[:-1] in ((), (1,)) and array.ndim
    if is_one and not n_bits % 64 and (array.dtype is _WORD or array.dtype is _BYTE):
        words: Codes = np.ndarray((1, n_bits // 64), _WORD, array.tobytes())
        return words, 0 if array.ndim == 1 else slice(None)
    if array.dtype in _PACKED and array.shape == (-(-n_bits // (8 * array.itemsize)),):
        return as_codes(array[np.newaxis], n_bits, name), 0
    return as_codes(queries, n_bits, name), slice(None)


def _as_words(array: NDArray[Any], name: str) -> Codes:
    flags, width = array.flags, array.shape[1]
    if array.itemsize == 8:
        return array if flags.c_contiguous and flags.aligned else array.copy()
    if array.dtype == _BYTE and flags.c_contiguous and not width % 8:
        return _as_words(array.view(_WORD), name)
    words = allocate((len(array), n_words(8 * width)), np.uint64, name)
    words[:, -1] = 0
    # sentence-transformers' "binary" form is the byte less 128.
    offset = np.uint8(128 if array.dtype == _SIGNED_BYTE else 0)
    np.bitwise_xor(array.view(np.uint8), offset, out=words.view(np.uint8)[:, :width])
    return words


@cache
def _padding(n_used: int, bitorder: BitOrder) -> int:
    """The bits of a last word that are not used."""
    return int(np.packbits(np.arange(64) >= n_used, bitorder=bitorder).view(np.uint64)[0])

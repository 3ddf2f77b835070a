"""The layout of packed codes, and the forms in which they are accepted."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._util.arrays import as_numbers
from ..._util.memory import allocate, require_memory
from ..._util.threads import chunks
from ..._util.validation import as_real_matrix, check_2d, check_choice, check_finite, check_int

MAX_BITS = 65_536

Codes = NDArray[np.uint64]
BitOrder = Literal["big", "little"]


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
    """Unpack codes into a boolean array of shape (n, n_bits): the inverse of `pack_bits`.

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


def as_packed(codes: ArrayLike, name: str) -> NDArray[Any]:
    """A 2-D array of words or bytes, of any width."""
    array = as_numbers(codes, name)
    if array.dtype not in (np.uint64, np.uint8, np.int8):
        cure = f"Call bitkin.pack_bits({name}) or hasher.encode({name}) first."
        if array.dtype.kind in "iu":
            cure += " If it is packed already, convert it to uint64 words or uint8 bytes."
        raise TypeError(f"{name} has dtype {array.dtype}, but packed codes are needed. {cure}")
    check_2d(array, name, "code")
    return array


def width_in_bits(codes: ArrayLike, name: str) -> int:
    """The most bits that rows of this width can hold."""
    array = as_packed(codes, name)
    return check_int(
        array.shape[1] * array.itemsize * 8, f"The bits in a row of {name}", 1, MAX_BITS
    )


def as_codes(codes: ArrayLike, n_bits: int, name: str, bitorder: BitOrder = "big") -> Codes:
    """Check codes of `n_bits`, and return them as C-contiguous words, copied only if need be."""
    array = as_packed(codes, name)
    width = -(-n_bits // (8 * array.itemsize))
    if array.shape[1] != width:
        cure = f" For one bit a column, call bitkin.pack_bits({name}) first."
        raise ValueError(
            f"{name} has {array.shape[1]} {array.dtype} columns, but codes of {n_bits} bits have "
            f"{width}.{cure if array.shape[1] == n_bits else ' Check n_bits and the source.'}"
        )
    if array.dtype == np.uint64:
        words = np.require(array, requirements=["C", "A"])
    else:
        words = allocate((len(array), n_words(n_bits)), np.uint64, name)
        words[:, -1] = 0
        # sentence-transformers' int8 form is the byte less 128.
        offset = np.uint8(128 if array.dtype == np.int8 else 0)
        np.bitwise_xor(array.view(np.uint8), offset, out=words.view(np.uint8)[:, :width])
    if n_bits % 64:
        padding = np.packbits(np.arange(64) >= n_bits % 64, bitorder=bitorder).view(np.uint64)
        if np.bitwise_or.reduce(words[:, -1]) & padding[0]:
            raise ValueError(
                f"Row {np.flatnonzero(words[:, -1] & padding)[0]} of {name} has padding bits set, "
                f"past the first {n_bits}. Check n_bits, and pack with "
                f"bitkin.pack_bits(x, bitorder={bitorder!r}), which pads with zeros."
            )
    return words

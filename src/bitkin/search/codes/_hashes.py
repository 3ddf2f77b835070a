"""Hashes as people hold them: hex strings, and a database's integers."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._kernels.arrays import Bytes
from ..._util.arrays import refuse_masked
from ..._util.memory import allocate
from ..._util.threads import chunks
from ..._util.validation import check_choice
from ._packing import BitOrder, Codes, as_queries, check_n_bits, n_words

_DIGITS = b"0123456789abcdefABCDEF"
_PREFIXES = "0x", "0X", "\\x"  # the last is PostgreSQL's
_FLOAT = re.compile(r"[-+]?\d++([.,]\d++([eE][-+]?\d++)?|[eE]\+\d++)")
_ROUNDED = (
    "which is a float, and has lost the hash's last bits. Read the column as text or as integers; "
    "if a spreadsheet has saved it, go back to the original"
)
_MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


class BadHash(ValueError):
    """It keeps the row apart from the cause, so that a file's reader can name the line."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row, self.cause = row, cause

    def __str__(self) -> str:
        return f"The hash in row {self.row} {self.cause}."


def from_hex(
    strings: Iterable[str], n_bits: int | None = None, *, bitorder: BitOrder = "big"
) -> Codes:
    """Make codes of hex strings, such as ImageHash's.

    Parameters
    ----------
    strings : iterable of str
        All of one length, in either letter case, with or without "0x". A single string is one row.
    n_bits : int, optional
        The default is 4 for each digit. Any bits past these, at the end, must be 0.
    bitorder : {"big", "little"}
        With "big", bit 0 is the highest of the first digit. With "little" it is the lowest of the
        first byte, as in RDKit's `BitVectToFPSText` and in FPS files.

    Returns
    -------
    codes : uint64 array of shape (n, ceil(n_bits / 64))

    Examples
    --------
    >>> from bitkin import unpack_bits
    >>> unpack_bits(from_hex(["a1"]), 8).astype(int)
    array([[1, 0, 1, 0, 0, 0, 0, 1]])
    """
    check_choice(bitorder, "bitorder", ("big", "little"))
    digits = hex_digits(_cells(strings, "strings"))
    width = Counter(map(len, digits)).most_common(1)[0][0] if digits else 16
    n_bits = check_n_bits(4 * width if n_bits is None else n_bits)
    whole_bytes = 2 * -(-n_bits // 8)
    if width != whole_bytes:
        width = whole_bytes if bitorder == "little" else -(-n_bits // 4)
    codes = allocate((len(digits), n_words(n_bits)), np.uint64)
    codes[:, -1] = 0
    for rows in chunks(len(digits), 2**22 // width):
        octets = _octets(digits[rows], width, rows.start)
        octets = _MIRRORED[octets] if bitorder == "little" else octets
        if (past := octets[:, -1] & (1 << -n_bits % 8) - 1).any():
            cause = f"has bits set past the first {n_bits}. Use n_bits={4 * width}"
            raise BadHash(rows.start + int(np.argmax(past > 0)), cause)
        codes.view(np.uint8)[rows, : octets.shape[1]] = octets
    return codes


def hex_digits(cells: list[Any]) -> list[str]:
    """Without spaces around them, or a prefix."""
    for row, cell in enumerate(cells):
        if not isinstance(cell, str) or not cell or cell.isspace():
            raise _refusal(row, cell, "is not text. Pass str(hash), or call from_ints for integers")
    return [text[2:] if text.startswith(_PREFIXES) else text for text in map(str.strip, cells)]


def _octets(digits: list[str], width: int, first_row: int) -> Bytes:
    pad = "0" * (width % 2)
    text = pad.join(digits) + pad
    if {*map(len, digits)} != {width} or text.encode(errors="replace").translate(None, _DIGITS):
        for row, each in enumerate(digits, first_row):
            if wrong := re.search("[^0-9a-fA-F]", each):
                raise _refusal(row, each, f"has {wrong[0]!r}, and that is no hex digit")
            if len(each) != width:
                cure = ". If it lost its leading zeros, put them back" * (len(each) < width)
                raise _refusal(row, each, f"has {len(each)} digits and not {width}{cure}")
    return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(len(digits), -1)


def from_ints(values: ArrayLike | Iterable[int], n_bits: int) -> Codes:
    """Make codes of integers, such as a database's BIGINT column.

    Parameters
    ----------
    values : array-like of shape (n,)
        Integers of any size, or their decimal texts. A negative one is in two's complement.
        Floats are refused, as they round large hashes.
    n_bits : int
        Bit 0 is the highest of these.

    Returns
    -------
    codes : uint64 array of shape (n, ceil(n_bits / 64))

    Examples
    --------
    >>> to_hex(from_ints([255, -2], 16), 16)
    ['00ff', 'fffe']
    """
    n_bits = check_n_bits(n_bits)
    refuse_masked(values, "values")
    numbers = np.asarray(values) if hasattr(values, "__array__") else np.empty(0)
    if numbers.dtype.kind not in "iu" or n_bits > 64 or numbers.shape[1:] not in ((), (1,)):
        numbers = np.array(whole_numbers(_cells(values, "values")), object)
    numbers = numbers.ravel()
    if (outside := (numbers < -(1 << n_bits - 1)) | (numbers >= 1 << n_bits)).any():
        row = int(outside.argmax())
        cause = f"does not fit {n_bits} bits: it needs {int(numbers[row]).bit_length()} or more"
        raise BadHash(row, cause)
    if numbers.dtype != object:
        words = numbers.astype(np.uint64) << np.uint64(64 - n_bits)
        return words.astype(">u8").view(np.uint64)[:, np.newaxis]
    size, mask = 8 * n_words(n_bits), (1 << n_bits) - 1
    parts = (((int(number) & mask) << -n_bits % 64).to_bytes(size) for number in numbers)
    return np.frombuffer(bytearray().join(parts), np.uint64).reshape(-1, size // 8)


def whole_numbers(cells: list[Any]) -> list[int]:
    # One missing value makes floats of a whole column, so it is the cause to name.
    for row, cell in enumerate(cells):
        if type(cell) is not int and _is_missing(cell):
            raise _refusal(row, cell, "")
    return [cell if type(cell) is int else _whole(row, cell) for row, cell in enumerate(cells)]


def _whole(row: int, cell: Any) -> int:
    is_exact = isinstance(cell, str | Decimal | np.integer)
    if not (is_exact and re.fullmatch(r"\s*+[-+]?[0-9]{1,4300}\s*+", str(cell))):
        raise _refusal(row, cell, "is not a whole number. For hex, call from_hex")
    return int(cell)


def to_hex(codes: ArrayLike, n_bits: int, *, bitorder: BitOrder = "big") -> Any:
    """Write codes as hex strings: the inverse of `from_hex`.

    Parameters
    ----------
    codes : packed codes, one a row
    n_bits : int
        The length of a code.
    bitorder : {"big", "little"}
        As for `from_hex`. "little" writes whole bytes.

    Returns
    -------
    strings : list of str
        In lower case. A single 1-D code gives a single string.

    Examples
    --------
    >>> to_hex(from_hex(["0xFA8"], 9), 9)
    ['fa8']
    """
    check_choice(bitorder, "bitorder", ("big", "little"))
    words, shown = as_queries(codes, n_bits := check_n_bits(n_bits), "codes")
    octets, width = words.view(np.uint8), -(-n_bits // 4)
    if bitorder == "little":
        octets, width = _MIRRORED[octets], width + width % 2
    text = octets.tobytes().hex()
    return [text[at : at + width] for at in range(0, len(text), 2 * octets.shape[1])][shown]


def _cells(column: Any, name: str) -> list[Any]:
    """As Python's objects, so that no integer passes through a float."""
    if isinstance(column, str | bytes) or not np.iterable(column):
        return [column]
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(type(column), method) and len(getattr(column, "shape", [0])) == 1:
            return getattr(column, method)()
    if len(shape := getattr(column, "shape", [0])) == 1:
        return list(column)
    if shape[1:] != (1,):
        raise ValueError(f"{name} must be one column, but has shape {shape}.")
    return np.asarray(column).ravel().tolist()


def _is_missing(cell: Any) -> bool:
    return (cell is None or isinstance(cell, str | float) or type(cell).__name__ == "NAType") and (
        str(cell).strip().lower() in ("", "none", "nan", "<na>", "null")
    )


def _refusal(row: int, cell: Any, cause: str) -> BadHash:
    if _is_missing(cell):
        return BadHash(row, "is missing. Drop that row")
    is_float = isinstance(cell, float | np.floating) or _FLOAT.fullmatch(str(cell))
    return BadHash(row, f"is {cell!r:.70}, {_ROUNDED if is_float else f'which {cause}'}")

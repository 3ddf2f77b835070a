"""The cure for something that was passed as codes, and is not.

A wrong cure is worse than none: `pack_bits` keeps only the sign of a whole hash, and `astype` wraps
large numbers round. So each is chosen from the values too, and not just from their type.
"""

import re
from typing import Any

import numpy as np

from ..._kernels.arrays import Array, Words

_SAMPLE = 1000  # rows


def cure_for(given: Any, array: Array, n_bits: int | None, name: str) -> str:
    """`array` is what NumPy made of `given`. `n_bits` is None where any length would do."""
    if hasattr(given, "toarray"):
        return f"Call bitkin.pack_bits({name}.toarray()) first."
    if array.ndim > 2:
        return f"For one row an item, pass {name}.reshape(len({name}), -1)."
    if array.dtype.kind not in "biuf":
        return _for_objects(array.ravel()[:_SAMPLE].tolist(), n_bits, name)
    sample = np.atleast_1d(array)[:_SAMPLE]
    if array.ndim == 1 and array.size > 1 and not _are_rounded(sample):
        if array.dtype in (np.uint8, np.int8) and array.size != n_bits:
            width = -(-n_bits // 8) if n_bits else array.size
            return f"For rows of {width} bytes, pass {name}.reshape(-1, {width})."
        if _are_bits(sample) or (array.size == n_bits and array.dtype.kind == "f"):
            return f"For a single code, call bitkin.pack_bits([{name}]) first."
    if array.ndim < 2 or (array.shape[1] == 1 and n_bits != 1 and array.itemsize > 1):
        return _for_one_number_each(given, sample, n_bits, name)
    return _for_rows(sample, n_bits, name)


def _are_bits(values: Array) -> bool:
    return bool(np.isin(values, (-1, 0, 1)).all())


def _are_rounded(values: Array) -> bool:
    """Whether they are floats that look like hashes, and not like the values of vectors."""
    return values.dtype.kind == "f" and _are_whole(values) and np.abs(values).max(initial=0) > 2**15


def _are_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or not (np.floor(values) < values).any()


def _for_objects(cells: list[Any], n_bits: int | None, name: str) -> str:
    first = next((cell for cell in cells if cell is not None and cell == cell), None)
    if isinstance(first, bytes):
        return f"Call bitkin.from_hex([each.hex() for each in {name}]) first."
    if type(first).__name__ == "ImageHash":
        return f"Call bitkin.from_hex([str(each) for each in {name}]) first."
    if not isinstance(first, str):
        return "Make them with bitkin.pack_bits, bitkin.from_hex or bitkin.from_ints."
    texts = [cell for cell in cells if isinstance(cell, str)]
    if len(first) == (n_bits or len(first)) and all(re.fullmatch("[01]+", t) for t in texts):
        return f"Call bitkin.from_ints([int(each, 2) for each in {name}], {len(first)}) first."
    if all(re.fullmatch(r"-?[1-9]\d*|0", t) for t in texts) and (
        {*map(len, texts)} != {-(-(n_bits or 64) // 4)}
    ):
        return f"Call bitkin.from_ints({name}, {n_bits or 64}) first."
    return f"Call bitkin.from_hex({name}) first."


def _for_one_number_each(given: Any, values: Array, n_bits: int | None, name: str) -> str:
    # NumPy makes floats of Python's integers, where no one type holds them all.
    first = np.asarray(given, object).ravel()[:1].tolist()
    if values.dtype.kind == "f" and not all(isinstance(each, int) for each in first):
        if not _are_rounded(values):
            return f"If it holds vectors, pass hasher.encode({name})."
        return (
            "Floats have lost the last bits of these hashes. Read them again as integers or as "
            "text, and call bitkin.from_ints."
        )
    call = f"bitkin.from_ints({name}, {n_bits or 64})"
    if values.dtype != np.uint64 or values.ndim != 1:
        return f"For one hash a number, call {call} first."
    words = -(-(n_bits or 64) // 64)
    rows = f"If they are the words of bitkin's codes, pass {name}.reshape(-1, {words})."
    return rows if words > 1 else f"{rows} If they are hashes from elsewhere, call {call}."


def _for_rows(rows: Array, n_bits: int | None, name: str) -> str:
    width, is_packed = rows.shape[1], rows.dtype in (np.uint64, np.uint8, np.int8)
    if _are_bits(rows) and (width == (n_bits or width) or not is_packed):
        length = "" if width == (n_bits or width) else f", and use n_bits={width}"
        return f"For one bit a column, call bitkin.pack_bits({name}) first{length}."
    if is_packed:
        longer = f"If it holds packed codes, use n_bits={8 * rows.itemsize * width}."
        if width != n_bits or rows.itemsize > 1:
            return longer
        return f"{longer} If it holds a byte a dimension, make codes from the floats instead."
    if _are_whole(rows) and width == -(-(n_bits or 8 * width) // 8):
        for kind in np.uint8, np.int8:
            if np.iinfo(kind).min <= rows.min() and rows.max() <= np.iinfo(kind).max:
                return f"For one byte a column, pass numpy.array({name}, numpy.{kind.__name__})."
    if rows.dtype.kind in "iu" and 8 * rows.itemsize * width == (n_bits or 8 * rows[0].nbytes):
        return f"For packed words, pass numpy.ascontiguousarray({name}).view(numpy.uint8)."
    if width == (n_bits or width) and rows.min() < 0 < rows.max():
        return f"To keep each value's sign, call bitkin.pack_bits({name}) first."
    return (
        f"Fit hasher = bitkin.ITQHasher({n_bits or 64}) to your vectors, "
        f"and pass hasher.encode({name})."
    )


def cure_for_padding(words: Words, n_bits: int, bitorder: str) -> str:
    """For codes that have bits set past their length."""
    used = np.bitwise_or.reduce(words[:, -1:]).view(np.uint8)
    n_bytes = 8 * (words.shape[1] - 1) + np.flatnonzero(used)[-1] + 1
    other = "little" if bitorder == "big" else "big"
    if not np.unpackbits(used, bitorder=other)[n_bits % 64 :].any():  # type: ignore[call-overload]
        return f"They look packed with bitorder={other!r}. Use n_bits={-(-n_bits // 8) * 8}."
    return f"These codes are longer: use n_bits={8 * n_bytes}."

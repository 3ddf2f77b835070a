"""Groups of any type, as numbers."""

import operator
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._kernels.arrays import Array, Places
from .._kernels.averaging.groups import hash_texts, number_keys, number_objects
from .._util.threads import chunks
from ._names import all_text, places_among


@dataclass(frozen=True)
class Numbered:
    """Row i has the group names[numbers[i]]. Names are in no order, and some may be unused."""

    names: Array
    numbers: Places

    def missing(self) -> NDArray[np.bool_]:
        """Which names are None, NaN, NaT or pandas' NA."""
        if self.names.dtype.kind != "O":
            return self.names != self.names
        if all_text(self.names):
            return np.zeros(len(self.names), bool)
        return np.array([_is_missing(name) for name in self.names], bool)

    def tidied(self) -> "Numbered":
        """Texts that a reader could not tell apart become one group, under one of their names."""
        if self.names.dtype.kind not in "OU":
            return self
        names = self.names.tolist()
        keys = [normalize("NFC", n.strip()) or None if type(n) is str else n for n in names]
        if all(map(operator.is_, keys, names)):
            return self
        places: dict[Any, int] = {}
        merged = np.array([places.setdefault(key, len(places)) for key in keys])
        examples = dict(zip(keys, names, strict=True)) | {None: None}
        return Numbered(np.fromiter(map(examples.get, places), object), merged[self.numbers])

    def places_in(self, known: Array) -> Places:
        """The place of each name in the sorted `known`, or -1."""
        places, present = np.full(len(self.names), -1), ~self.missing()
        places[present] = places_among(known, self.names[present])
        return places

    def used(self) -> NDArray[np.bool_]:
        flags = np.zeros(len(self.names), bool)
        flags[self.numbers] = True
        return flags


def _is_missing(name: Any) -> bool:
    if isinstance(name, tuple):
        return any(map(_is_missing, name))
    return name is None or str(name == name) != "True"  # NA == NA is neither true nor false


def number_groups(groups: Any, name: str) -> Numbered:
    """From an array, a list, or a column of any frame library. Several columns give tuples."""
    if (frame := as_frame(groups)) is not None:
        return _as_tuples([number_groups(column, name) for column in columns_of(frame)])
    if hasattr(groups, "factorize"):
        if not isinstance(groups.dtype, np.dtype):
            return _number_pandas(getattr(groups, "array", groups))
    elif nw.dependencies.is_into_series(groups) or hasattr(groups, "__arrow_c_array__"):
        return _number_series(groups, name)
    array = _as_array(groups)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must hold one group a row, but has shape {array.shape}.")
    array = array.ravel()
    if array.dtype.kind in "iu" and len(array):
        low, high = int(array.min()), int(array.max())
        if low >= 0 and high <= len(array) // 4:  # small integers are their own numbers
            return Numbered(
                np.arange(high + 1).astype(array.dtype), array.astype(np.int64, copy=False)
            )
    numbers = np.empty(len(array), np.int64)
    if array.dtype.kind in "biufmM":
        # Adding zero turns -0.0 into 0.0.
        is_float = array.dtype.kind == "f"
        wide = array.astype(np.float64) + 0 if is_float else array.astype(np.int64, copy=False)
        keys = number_keys(wide.view(np.uint64), numbers)
        return Numbered(keys.view(wide.dtype).astype(array.dtype), numbers)
    seen: dict[Any, int] = {}
    for rows in chunks(len(array), 2**16):
        try:
            number_objects(array[rows].tolist(), numbers[rows], seen)
        except TypeError as error:
            raise TypeError(
                f"The {name} argument must be all strings or numbers: {error}."
            ) from error
    return Numbered(np.fromiter(seen, object, len(seen)), numbers)


def as_frame(table: Any) -> Any:
    """A pandas frame as it is, another library's in narwhals' form, and for all else None."""
    if hasattr(table, "iloc"):
        return table if table.ndim == 2 else None
    if nw.dependencies.is_into_dataframe(table):
        return nw.from_native(table, eager_only=True)
    return None


def columns_of(frame: Any) -> list[Any]:
    if hasattr(frame, "iloc"):  # whose names may repeat
        return [frame.iloc[:, j] for j in range(frame.shape[1])]
    return [column.to_native() for column in frame.iter_columns()]


def _as_array(groups: Any) -> Array:
    if np.ma.is_masked(groups):
        return np.ma.array(groups, dtype=object).filled(np.nan)
    if isinstance(groups, list | tuple) and any(
        isinstance(group, str | tuple) for group in (*groups[:1], *groups[-1:])
    ):
        # NumPy would give every text the length of the longest, and make "nan" of a NaN.
        singles = (g[0] if isinstance(g, tuple) and len(g) == 1 else g for g in groups)
        return np.fromiter(singles, object, len(groups))
    array = np.asarray(groups)
    return (
        np.array(groups, object) if array.dtype.kind == "U" and isinstance(groups, list) else array
    )


def _with_missing(names: Array, numbers: Array) -> Numbered:
    """A number of -1 stands for a missing group."""
    least, numbers = numbers.min(initial=0), numbers.astype(np.int64, copy=False)
    if least >= 0:
        return Numbered(names, numbers)
    gap = np.array(["NaT"], names.dtype) if names.dtype.kind in "mM" else np.array([None])
    return Numbered(np.append(names, gap), np.where(numbers < 0, len(names), numbers))


def _number_pandas(column: Any) -> Numbered:
    """pandas numbers its own column types without making an object for each row."""
    if hasattr(column, "categories"):
        return _with_missing(np.asarray(column.categories), column.codes)
    if (found := _number_arrow_text(column)) is not None:
        return found
    numbers, names = column.factorize()
    return _with_missing(np.asarray(names), numbers)


def _number_series(column: Any, name: str) -> Numbered:
    """For polars and Arrow. Their own conversions to NumPy turn a null into a float or a group."""
    if not nw.dependencies.is_into_series(column):
        import pyarrow

        column = pyarrow.chunked_array([column])
    if hasattr(getattr(column, "type", None), "index_type"):
        column = column.cast(column.type.value_type)  # Arrow's dictionary
    series = nw.from_native(column, series_only=True)
    is_plain = series.dtype.is_integer() or series.dtype.is_float() or series.dtype == nw.Boolean
    if (is_plain and not series.null_count()) or not len(series):
        return number_groups(series.to_numpy(), name)
    # Python's times would lose the nanoseconds.
    keys = series.cast(nw.Int64) if series.dtype in (nw.Datetime, nw.Duration) else series
    if not len(distinct := keys.unique().drop_nulls()):
        return _with_missing(np.empty(0, object), np.full(len(series), -1))
    numbers = keys.replace_strict(
        distinct.to_list(), [*range(len(distinct))], return_dtype=nw.Int64
    )
    distinct = distinct if keys is series else distinct.cast(series.dtype)
    if is_plain or (series.dtype.is_temporal() and not getattr(series.dtype, "time_zone", None)):
        names = distinct.to_numpy()
    else:
        names = np.fromiter(distinct.to_list(), object, len(distinct))
    return _with_missing(names, numbers.fill_null(-1).to_numpy())


def combined(columns: list[Numbered]) -> tuple[Places, Places]:
    """A number for each row's combination of groups, and a row that has each number, or -1."""
    numbers, count = columns[0].numbers, len(columns[0].names)
    for column in columns[1:]:
        keys = numbers * len(column.names) + column.numbers
        count = len(number_keys(keys.view(np.uint64), numbers := np.empty_like(keys)))
    examples = np.full(count, -1)
    for rows in chunks(len(numbers), max(2**18, 4 * count)):
        examples[numbers[rows]] = np.arange(rows.start, rows.stop)
        if examples.min() >= 0:
            break
    return numbers, examples


def _as_tuples(columns: list[Numbered]) -> Numbered:
    if len(columns) == 1:
        return columns[0]
    numbers, examples = combined(columns)
    places = [column.numbers[examples] for column in columns]
    parts = (_objects(c.names)[p].tolist() for c, p in zip(columns, places, strict=True))
    names = np.fromiter(zip(*parts, strict=True), object, len(examples))
    names[np.any([c.missing()[p] for c, p in zip(columns, places, strict=True)], axis=0)] = None
    return Numbered(names, numbers)


def _objects(names: Array) -> Array:
    """As Python's own objects. NumPy would make integers of times in nanoseconds."""
    is_fine = names.dtype.kind in "mM" and np.datetime_data(names.dtype)[0] == "ns"
    return (names.astype(f"{names.dtype.kind}8[us]") if is_fine else names).astype(object)


def _number_arrow_text(column: Any) -> Numbered | None:
    """Number pandas' default strings by hashes of their bytes. None if that cannot be done."""
    if getattr(column.dtype, "storage", None) != "pyarrow" or not len(column):
        return None
    text = column.__arrow_array__()
    if str(text.type) != "large_string" or text.null_count:
        return None
    text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    offsets = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
    data = np.frombuffer(text.buffers()[2] or b"\0", np.uint8)
    keys, numbers = np.empty(len(text), np.uint64), np.empty(len(text), np.int64)
    hash_texts(offsets, data, keys)
    examples = np.empty(len(number_keys(keys, numbers)), np.int64)
    examples[numbers] = np.arange(len(text))
    names = text.take(examples)
    # Two texts could share a hash.
    return Numbered(names.to_numpy(False), numbers) if names.take(numbers).equals(text) else None

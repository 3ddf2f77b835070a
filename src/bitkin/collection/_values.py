"""The kinds of value that a field may hold, and how SQLite holds each."""

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

Kind = Literal["number", "text", "boolean", "date", "list"]
Stored = int | float | str | None  # None is a missing value

KIND_NAMES = {
    "number": "numbers",
    "text": "text",
    "boolean": "booleans",
    "date": "dates",
    "list": "lists of text",
}


def encode(value: Any) -> tuple[Kind | None, Stored]:
    if isinstance(value, str):
        return "text", str.__str__(value)
    if type(value) is int and abs(value) < 2**63:  # the checks below take far longer
        return "number", value
    if isinstance(value, bool | np.bool_):
        return "boolean", int(value)
    if isinstance(value, Integral) and not isinstance(value, np.timedelta64):
        if not -(2**63) <= int(value) < 2**63:
            raise ValueError("a whole number of over 64 bits. Pass it as text")
        return "number", int(value)
    if isinstance(value, float | np.floating):
        return ("number", float(value)) if value == value else (None, None)
    if isinstance(value, np.datetime64):
        value = (value if value.dtype == "M8[D]" else value.astype("M8[us]")).item()
        if isinstance(value, int):
            raise ValueError("a date outside the years 1 to 9999")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None, None
    if isinstance(value, date):
        return "date", value.isoformat()
    is_listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
    if is_listed and all(isinstance(each, str) for each in value):
        return "list", json.dumps([*value])
    raise TypeError(
        f"{value!r:.60}, which is not a number, text, a boolean, a date or a list of text"
    )


def is_field_value(value: Any) -> bool:
    """Whether a field can hold it, and it is not missing."""
    try:
        return encode(value)[0] is not None
    except (TypeError, ValueError):
        return False


def _as_date(text: str) -> date:
    return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)


DECODERS: dict[Kind | None, Callable[[Any], Any]] = {
    "boolean": bool,
    "date": _as_date,
    "list": json.loads,
}


class Cells(NamedTuple):
    """One field's values in one write."""

    kind: Kind | None
    rows: list[int]
    values: list[Stored]


def cells_of(fields: Any, n_rows: int) -> dict[str, Cells]:
    """From a dictionary a row, or a frame."""
    found: dict[str, Cells] = {}
    for row, record in enumerate(_records(fields, n_rows)):
        if not isinstance(record, Mapping | None):
            raise TypeError(f"Row {row} of fields is {record!r:.60}, but must be a dictionary.")
        for name, value in (record or {}).items():
            try:
                kind, stored = encode(value)
            except (TypeError, ValueError) as error:
                raise type(error)(f"In row {row}, the field {name!r:.60} is {error}.") from None
            if (cells := found.get(name)) is None:
                cells = found[_checked(name)] = Cells(kind, [], [])
            elif kind and kind != cells.kind:
                if cells.kind:
                    raise mixed(name, cells.kind, kind, row)
                cells = found[name] = cells._replace(kind=kind)
            cells.rows.append(row)
            cells.values.append(stored)
    return found


def mixed(name: str, held: Kind, given: Kind, row: int) -> TypeError:
    return TypeError(
        f"The field {name!r} holds {KIND_NAMES[held]}, but row {row} would put "
        f"{KIND_NAMES[given]} in it. Convert that value, or give it another name."
    )


def _checked(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A field's name must be text, not {name!r:.60}.")
    if name.startswith("$"):
        raise ValueError(f"The field {name!r} starts with $, as only an operator may. Rename it.")
    return str.__str__(name)


def _records(fields: Any, n_rows: int) -> Any:
    if fields is None:
        return ()
    if isinstance(fields, Mapping) and n_rows == 1:
        return (fields,)
    if isinstance(fields, Mapping | str) or not hasattr(fields, "__len__"):
        raise TypeError("fields must be a list with a dictionary for each id, or a data frame.")
    if len(fields) != n_rows:
        raise ValueError(f"There are {n_rows:,} ids, but fields has {len(fields):,} rows.")
    if isinstance(fields, list | tuple):
        return fields
    import narwhals.stable.v2 as nw

    frame = nw.from_native(fields, eager_only=True, pass_through=True)
    return frame.iter_rows(named=True) if isinstance(frame, nw.DataFrame) else fields

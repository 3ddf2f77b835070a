"""Texts and their labels, from JSON Lines or a table."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..files import PathLike, suffix_of
from ._text import column_at, error_at, read_columns, read_lines

_TEXT_NAMES, _LABEL_NAMES = ("text",), ("labels", "label", "tags", "tag")
_SEPARATORS = "|;,"


@dataclass(frozen=True)
class Texts:
    texts: list[str]
    labels: list[list[str]]  # empty unless asked for


def holds_texts(path: PathLike) -> bool:
    """Whether a file is JSON Lines or a table, as opposed to one of `read_multilabel`'s."""
    return suffix_of(path) in (".csv", ".tsv") or _is_json(path)


def _is_json(path: PathLike) -> bool:
    first = next((line for line in read_lines(path) if line.strip()), "")
    return suffix_of(path) in (".jsonl", ".ndjson", ".json") or bool(re.match(r'\s*\{\s*"', first))


def read_texts(
    path: PathLike,
    text: str | None = None,
    labels: str | None = None,
    separator: str | None = None,
    *,
    labelled: bool = True,
) -> Texts:
    """`text` and `labels` name the columns. Labels are a list, or one string in which `separator`
    parts them: by default the first of | ; and , that any such string has."""
    wanted = [(text,) if text else _TEXT_NAMES, (labels,) if labels else _LABEL_NAMES]
    read = _json_columns if _is_json(path) else read_columns
    rows: list[tuple[int, list[Any]]] = list(read(path, *wanted[: 1 + labelled]))
    texts = [_as_text(path, line, cells[0]) for line, cells in rows]
    if not labelled:
        return Texts(texts, [])
    values = [_unquoted(path, line, cells[1]) for line, cells in rows]
    strings = [(row[0], v) for row, v in zip(rows, values, strict=True) if isinstance(v, str)]
    separator = separator or _separator_of(path, strings)
    sets = [_as_names(path, row[0], v, separator) for row, v in zip(rows, values, strict=True)]
    return Texts(texts, sets)


def _json_columns(path: PathLike, *wanted: tuple[str, ...]) -> Iterator[tuple[int, list[Any]]]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            record = _parse_json(line)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise error_at(
                path, number, f"it is not JSON ({cause}). Each line must be one whole object."
            ) from error
        if not isinstance(record, dict):
            raise error_at(path, number, "it is not a JSON object. Each line must be one.")
        keys, cells = list(record), []
        for names in wanted:
            if (place := column_at(path, number, keys, *names)) is None:
                raise error_at(path, number, f"it has no key {names[0]!r}. It has {keys[:20]}.")
            cells.append(record[keys[place]])
        yield number, cells


def _parse_json(text: str) -> Any:
    """Numbers stay as typed."""
    return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def _as_text(path: PathLike, line: int, value: Any) -> str:
    if not isinstance(value, str | None):
        raise error_at(path, line, f"the text is a {type(value).__name__}, not a string.")
    return value or ""


def _unquoted(path: PathLike, line: int, value: Any) -> Any:
    """A list that was written into a cell, by pandas or as JSON, is that list again."""
    if not isinstance(value, str) or not re.fullmatch(r"""\[\s*(['"\d].*)?\]""", value, re.S):
        return value
    try:
        return _parse_json(value)
    except (json.JSONDecodeError, RecursionError):
        quoted = r"""'(?:[^'\\\n]|\\[\\'"nt])*'|"(?:[^"\\\n]|\\[\\'"nt])*\""""
        if re.sub(quoted, "", value[1:-1]).strip(", \n"):
            raise error_at(path, line, f"{value[:60]!r} is not a whole list of labels.") from None
        return [ast.literal_eval(item) for item in re.findall(quoted, value)]


def _separator_of(path: PathLike, cells: list[tuple[int, str]]) -> str | None:
    found = {mark: next((c for c in cells if mark in c[1]), None) for mark in _SEPARATORS}
    used = [(mark, cell) for mark, cell in found.items() if cell]
    if len(used) > 1:
        (first, _), (second, (line, _)) = used[:2]
        cause = (
            f"labels hold both {first!r} and {second!r}. Say which parts them, with --separator."
        )
        raise error_at(path, line, cause)
    return used[0][0] if used else None


def _as_names(path: PathLike, line: int, value: Any, separator: str | None) -> list[str]:
    if isinstance(value, str):
        value = value.split(separator) if separator else [value]
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise error_at(path, line, f"the labels must be a list of names, not {value!r:.60}.")
    return list(dict.fromkeys(name.strip() for name in value if name.strip()))

"""What cells hold: numbers, texts, and lists as programs print them."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._kernels.arrays import Array, Doubles
from ._text import nfc

if TYPE_CHECKING:
    from ._table import Table

MISSING = {"", "na", "n/a", "#n/a", "null", "nan", "none", "<na>", "\\n"}
_WORDS = dict.fromkeys(MISSING, "nan") | {"true": "1", "false": "0"}
_SPACES = " '\u00a0\u202f"  # that may part thousands


def _pattern(mark: str) -> str:
    point, other = re.escape(mark), "[" + ",."[mark == ","] + _SPACES + "]"
    whole = rf"(?:[1-9]\d{{0,2}}+(?:{other}\d{{3}})++|\d++)"
    return rf"[-+\u2212]?(?:{whole}(?:{point}\d*+)?|{point}\d++)(?:[eE][-+]?\d++)?"


NUMBER = re.compile(f"{_pattern('.')}|{_pattern(',')}|(?i:true|false|[-+]?inf)", re.ASCII)
_RUNS = {mark: re.compile(rf"(?:(?:{_pattern(mark)}|nan)\0)*+", re.ASCII) for mark in ".,"}

_OPENING = re.compile(r"(?:(?:np\.)?array|tensor|frozenset|set)\(|ARRAY(?=\[)")
_ITEM = re.compile(
    r"""\s*+(?:np\.\w++\()?('(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.)*+")\)?\s*+,?|([^,]++),?|,""", re.S
)


class Numbers:
    """Reads a table's cells as numbers. The whole file has one decimal mark."""

    def __init__(self, table: "Table", gaps: bool = False) -> None:
        self._table, self._gaps, self._marks = table, gaps, table.source.decimal or ".,"

    def __call__(self, lines: Sequence[int], columns: list[Any]) -> Array:
        """A row for each line. With `gaps`, what is missing is NaN."""
        if hasattr(columns[0], "type"):
            arrays = [self._of_arrow(column) for column in columns]
            return np.column_stack(arrays) if columns[1:] else arrays[0][:, None]
        cells = [*chain.from_iterable(zip(*columns, strict=True))] if columns[1:] else columns[0]
        return self.of_cells(lines, cells).reshape(len(lines), -1)

    def _of_arrow(self, column: Any) -> Array:
        if self._gaps or column.null_count or hasattr(column.type, "scale"):
            column = column.cast("float64", safe=False)
        return column.to_numpy(zero_copy_only=False)

    def of_cells(self, lines: Sequence[int], cells: list[Any]) -> Doubles:
        """The same number of cells from each line."""

        def refuse(place: int, cause: str) -> Exception:
            line = lines[place * len(lines) // len(cells)]
            return self._table.error(line, f"{str(cells[place])[:40]!r} {cause}")

        if self._marks == "." or (self._marks[0] == "." and self._table.separator != ";"):
            with suppress(ValueError, TypeError):  # plain numbers are by far the commonest
                values, text = np.fromiter(map(float, cells), float, len(cells)), "".join(cells)
                if np.isfinite(values).all() and "_" not in text and text.isascii():
                    self._marks = "." if "." in text else self._marks
                    return values
        words = _WORDS if self._gaps else {"true": "1", "false": "0", "nan": "?"}
        text = "".join([f"{words.get(cell, cell)}\0" for cell in map(str.lower, map(str, cells))])
        counts = {mark: text.count("\0", 0, _RUNS[mark].match(text).end()) for mark in self._marks}  # type: ignore[union-attr]
        if not (marks := [mark for mark, count in counts.items() if count >= len(cells)]):
            raise refuse(
                max(counts.values()), "is not a finite number, or not written like those above it."
            )
        tables = (
            str.maketrans({**dict.fromkeys(",." + _SPACES), m: ".", "\u2212": "-"}) for m in marks
        )
        values, *others = (np.array(text.translate(t).split("\0")[:-1], float) for t in tables)
        if others and (differs := np.abs(values - others[0]) > 0).any():
            # Programs that write 1.234 for a thousand do not separate cells with commas or tabs.
            if "," in text or self._table.separator == ";":
                raise refuse(
                    int(differs.argmax()),
                    "has a decimal mark or a thousands mark. Say which, with --decimal.",
                )
            marks = ["."]
        self._marks = "".join(marks)
        if np.isinf(values).any():
            raise refuse(int(np.isinf(values).argmax()), "is too large.")
        return values


def as_cells(column: Any) -> Sequence[Any]:
    """An Arrow column as the others are."""
    return (
        ["" if c is None else c for c in column.to_pylist()] if hasattr(column, "type") else column
    )


def as_names(column: Any) -> list[str]:
    """Canonically equal texts become equal."""
    return list(map(nfc, map(str, as_cells(column))))


def holds_list(cell: Any) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and _inside(cell) is not None)


def _inside(cell: str) -> str | None:
    """What is between a list's brackets."""
    if opening := _OPENING.match(cell):
        cell = cell[opening.end() :]
        cell = cell[: max(cell.rfind("]"), cell.rfind("}")) + 1] or "[]"
    return cell[1:-1].strip() if cell[:1] + cell[-1:] in ("[]", "()", "{}") else None


def items_of(cell: str, bare: bool = True) -> list[str] | None:
    """The items of a list as Python, NumPy, JSON or an SQL database prints it, or None for any
    other text. Without `bare`, brackets around words with no quotation marks are just text.

    Raises a ValueError for a list that is damaged or cut short.
    """
    if (inside := _inside(cell)) is None:
        return None
    plain = re.sub(r"np\.\w++\(([^()]*+)\)", r"\1", inside) if "np." in inside else inside
    if "'" not in inside and '"' not in inside:
        words = plain.replace(",", " ").split()
        if "..." in words:
            raise ValueError(
                "was printed with items left out. Convert arrays to lists before saving."
            )
        if cell[0] == "(" and len(words) == 1 and not inside.endswith(","):
            return None  # it is no tuple
        if all(
            word[-1].isdigit() or word[-1] == "." or word.lower() in _WORDS for word in words
        ) and not re.search(r"[^\W\deE]\d|[/:]", plain):
            return words
    pairs = [pair for pair in _ITEM.findall(inside) if any(pair)]
    if not any(quoted for quoted, _ in pairs) and (not bare or cell[0] == "("):
        return None
    if any(
        word.strip()[:1] in ("'", '"', "[") or word.strip().startswith("...") for _, word in pairs
    ) or re.search(r"""['"] ++[^\s'",]++$""", inside):
        raise ValueError("is not a whole list.")
    return [
        _unquoted(q) if q else word.strip()
        for q, word in pairs
        if word.strip() not in ("NULL", "None", "null", "nan")
    ]


def _unquoted(text: str) -> str:
    if "\\" not in text:
        return text[1:-1].replace("''", "'") if text[0] == "'" else text[1:-1]
    with suppress(ValueError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, Warning), warnings.catch_warnings(action="error"):
        return ast.literal_eval(text)
    return re.sub(r"\\(.)", r"\1", text[1:-1], flags=re.S)

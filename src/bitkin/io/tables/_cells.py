"""What cells hold: numbers, texts, and lists as programs print them."""

import ast
import json
import re
import uuid
import warnings
from contextlib import suppress
from typing import Any

# Each row's line, and some columns. A column is Arrow's, or a list of what JSON holds.
Block = tuple[Any, list[Any]]

MISSING = "", "na", "n/a", "#n/a", "null", "nan", "none", "<na>", "\\n"
THOUSANDS = " '\u00a0\u202f"  # and whichever of , and . is not the decimal mark


def number_pattern(mark: str) -> str:
    """For this decimal mark. Python and Arrow read it alike."""
    other = "[" + ",."[mark == ","] + THOUSANDS + "]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{other}\d{{3}})+|\d+)"
    return "[-+\u2212]?" + rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


NUMBERS = {mark: re.compile(number_pattern(mark), re.ASCII) for mark in ".,"}
NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}|(?i:true|false|[-+]?inf)", re.A)
BASE64 = re.compile(r"(?=.*[\d+/=])(?:[A-Za-z\d+/]{4}){2,}[A-Za-z\d+/]{2}[A-Za-z\d+/=]{2}", re.A)
# What a spreadsheet would run as a formula, even behind apostrophes, which guard such a text.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[-=+@\uff1d\uff0b\uff0d\uff20])")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?", re.ASCII)

_OPENING = re.compile(r"(?:(?:np\.)?array|tensor|frozenset|set)\(|ARRAY(?=\[)")
_ITEM = re.compile(
    r"""\s*+(?:np\.\w++\()?('(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.)*+")\)?\s*+,?|([^,]++),?|,""", re.S
)


def guarded(text: str) -> str:
    """For a cell that we print, so that a spreadsheet does not run it."""
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and guarded(text[1:]) == text else text


def as_cells(column: Any) -> list[Any]:
    """Python's values, with an empty text for what is missing."""
    cells = column if isinstance(column, list) else column.to_pylist()
    return ["" if cell is None else cell for cell in cells]


def as_texts(column: Any) -> list[str]:
    """Each value as a text file would have it."""
    return [cell if type(cell) is str else _text_of(cell) for cell in as_cells(column)]


def _text_of(cell: Any) -> str:
    if not isinstance(cell, bytes):
        return str(cell) if cell == cell else ""
    with suppress(UnicodeDecodeError):
        if (text := cell.decode()).isprintable():
            return text
    return str(uuid.UUID(bytes=cell)) if len(cell) == 16 else cell.hex()


def holds_list(cell: Any) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, list)
    return _inside(cell) is not None and not (cell[0] == "(" and NUMBER.fullmatch(cell[1:-1]))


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
            word[-1].isdigit() or word[-1] == "." or word.lower() in (*MISSING, "true", "false")
            for word in words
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

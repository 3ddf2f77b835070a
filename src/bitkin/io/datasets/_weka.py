"""ARFF's syntax, as Weka's tokenizer reads it: commas and control characters count as spaces."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from ..files import FileFormatError, PathLike
from ..tables import error_at, nfc

Lines = Iterator[tuple[int, str]]

_TOKEN = re.compile(
    r""" '(?:[^'\\]|\\.)*+'? | "(?:[^"\\]|\\.)*+"? | %.* | [{}] | [^\0-\x20,%'"{}]++ """, re.X
)
_IS_PLAIN = re.compile(r"""[^'"%]*+""").fullmatch
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's letters for the parts of a date.
_DATES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "EEEE": "%A", "EEE": "%a"}
_DATES |= dict(zip("MdHhmsSaZXzD", map("%".__add__, "mdHIMSfpzzZj"), strict=True))


@dataclass(frozen=True)
class Attribute:
    name: str
    values: list[str] | None  # of a nominal one
    read: Callable[[str], float] | None  # from a token; None for text, which is left out


def tokens_of(text: str) -> list[str]:
    """A quoted one keeps its quotation marks."""
    if _IS_PLAIN(text) and text.isascii():
        return text.replace(",", " ").replace("{", " { ").replace("}", " } ").split()
    return [token for token in _TOKEN.findall(text.rstrip("\n")) if token[0] != "%"]


def unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return nfc(token)
    if len(token) < 2 or token[-1] != token[0]:
        raise ValueError("a quotation mark is never closed")
    return nfc(re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1]))


def read_header(path: PathLike, lines: Lines) -> tuple[str, list[Attribute]]:
    """The relation's name and the attributes. It leaves `lines` at the first row."""
    relation, depth = "", 0  # of relational attributes, whose own are passed over
    attributes: dict[str, Attribute] = {}
    for number, text in lines:
        tokens = tokens_of(text)
        try:
            match [*map(str.lower, tokens[:1]), *tokens[1:]]:
                case []:
                    pass
                case ["@relation", *words]:
                    relation = " ".join(map(unquoted, words))
                case ["@attribute", name, kind, *rest]:
                    if not depth:
                        if (name := unquoted(name)) in attributes:
                            raise ValueError(f"a second attribute is called {name!r}")
                        attributes[name] = _attribute(name, kind.lower(), rest)
                    depth += kind.lower() == "relational"
                case ["@end", _] if depth:
                    depth -= 1
                case ["@data"] if attributes:
                    return relation, list(attributes.values())
                case _:
                    raise ValueError(
                        f"{text.strip()[:40]!r} is not a whole @relation, @attribute or @data"
                    )
        except ValueError as error:
            raise error_at(path, number, f"{error}.") from None
    raise FileFormatError(f"{path} has no @data line.")


def _attribute(name: str, kind: str, rest: list[str]) -> Attribute:
    if kind == "{" and rest[-1:] == ["}"]:
        values = list(map(unquoted, rest[:-1]))
        return Attribute(
            name, values, _Places(zip(values, range(len(values)), strict=True)).__getitem__
        )
    if kind == "date":
        java = unquoted(rest[0]) if rest else "yyyy-MM-dd'T'HH:mm:ss"
        return Attribute(
            name, None, partial(_days, re.sub(r"'([^']*+)'|([a-zA-Z])\2*+|%", _part_of_date, java))
        )
    if kind not in ("numeric", "real", "integer", "string", "relational"):
        raise ValueError(f"{name!r} has no type, or its list of values is never closed")
    return Attribute(name, None, None if kind in ("string", "relational") else float)


class _Places(dict[str, int]):
    def __missing__(self, token: str) -> int:
        if (value := unquoted(token)) not in self:
            raise ValueError(token)
        self[token] = self[value]
        return self[token]


def _part_of_date(found: re.Match[str]) -> str:
    if found[2] is None:
        return (found[1] if found[1] is not None else found[0]).replace("%", "%%")
    if not (code := _DATES.get(found[0]) or _DATES.get(found[2])):
        raise ValueError(f"a date's {found[0]!r} cannot be read")
    return code


def _days(form: str, token: str) -> float:
    """Since 1970."""
    try:
        time = datetime.strptime(unquoted(token), form)
    except re.error as error:  # the form has one part twice
        raise ValueError(token) from error
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / 86_400


def split_row(tokens: list[str], width: int) -> tuple[list[int] | range, list[str], bool]:
    """A row's columns and their values, and whether it has a weight other than 1."""
    weighted = False
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weighted = tokens[:-3], float(tokens[-2]) != 1
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(f"it has {len(tokens)} values, for {width} attributes")
        return range(width), tokens, weighted
    if tokens[-1] != "}" or len(tokens) % 2 or not all(map(str.isdecimal, tokens[1:-1:2])):
        raise ValueError("it is not a whole sparse row, like {3 0.5, 17 1}")
    columns = list(map(int, tokens[1:-1:2]))
    if max(columns, default=0) >= width or len(set(columns)) < len(columns):
        raise ValueError(f"it names an attribute twice, or one past the {width} that there are")
    return columns, tokens[2:-1:2], weighted

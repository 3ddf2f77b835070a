"""Labels' names, from how users give them to how a `Tagger` matches them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._kernels.arrays import Array
from ._words import plain

LabelNames = Mapping[Any, str | Iterable[str] | None]


def grouped(pairs: Array) -> dict[Any, list[str]]:
    names: dict[Any, list[str]] = {}
    for label, name in pairs.tolist():
        names.setdefault(label, []).append(name)
    return names


def as_names(given: Any) -> dict[Any, list[str]]:
    if given is not None and not hasattr(given, "items"):
        raise TypeError("label_names must map each label to a name, or to a list of synonyms.")
    names = {}
    for label, each in () if given is None else given.items():
        listed = [each] if isinstance(each, str) else each if np.iterable(each) else []
        listed = list(listed)
        if not all(isinstance(name, str) for name in listed) or (
            isinstance(each, int | float) and each == each
        ):
            raise TypeError(f"label_names has {each!r:.60} for {label!r}, but a name is a text.")
        names[label.item() if isinstance(label, np.generic) else label] = [
            n for n in listed if n.strip()
        ]
    return names


def plain_names(names: list[str]) -> list[str]:
    """Each also without what follows a bracket, as in "Java (language)"."""
    forms = (plain(form).split() for name in names for form in (name, re.split("[(<]", name)[0]))
    return [*dict.fromkeys(" ".join(words) for words in forms if words)]


def with_names(pairs: Array, fresh: dict[Any, list[str]]) -> Array:
    """Pairs of a label and a name, in the labels' order. Fresh names replace a label's old ones."""
    if not fresh:
        return pairs
    names = grouped(pairs) | fresh
    if len({isinstance(label, str) for label in names}) > 1:
        raise ValueError("The labels mix text and numbers. Convert them to one of the two.")
    listed = [(label, name) for label in sorted(names) for name in names[label]]
    return np.array(listed, object).reshape(-1, 2)


def plain_by_label(pairs: Array) -> dict[Any, list[str]]:
    return {label: plain_names(names) for label, names in grouped(pairs).items()}

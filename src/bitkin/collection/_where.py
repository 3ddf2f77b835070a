"""From `where` to a boolean for each row."""

import difflib
import operator
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._columns import Mask
from ._database import Catalogue, Field
from ._table import Table
from ._values import KIND_NAMES, Kind, Stored, encode

MAX_DEPTH, MAX_CONDITIONS = 32, 1000
MAX_VALUES, MAX_TOTAL_VALUES = 100_000, 1_000_000  # in one list, and in all

_COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = "$eq", "$ne", *_COMPARISONS, "$in", "$nin", "$contains"


class Condition(NamedTuple):
    name: str
    operator: str
    kind: Kind | None  # of the operands
    operands: list[Stored]


class Clause(NamedTuple):
    is_any: bool
    parts: list["Clause | Condition"]


class Where:
    """A filter whose form has been checked. `names` has the fields that it tests."""

    def __init__(self, where: Any) -> None:
        self.names: set[str] = set()
        self._n_conditions = self._n_values = 0
        self._clause = self._parsed(where, 0)

    def _parsed(self, where: Any, depth: int) -> Clause:
        if not isinstance(where, Mapping):
            raise TypeError(
                f'A filter is a dictionary, such as {{"year": 2024}}, not {where!r:.60}.'
            )
        if not where:
            raise ValueError("The filter has an empty dictionary. Give it a condition, or drop it.")
        if depth > MAX_DEPTH:
            raise ValueError(f"The filter is nested more than {MAX_DEPTH} deep. Flatten it.")
        parts: list[Clause | Condition] = []
        for name, test in where.items():
            if name in ("$and", "$or"):
                if not isinstance(test, list | tuple) or not test:
                    raise ValueError(f"{name} takes a list of one or more filters.")
                parts.append(
                    Clause(name == "$or", [self._parsed(each, depth + 1) for each in test])
                )
            elif not isinstance(name, str) or name.startswith("$"):
                raise ValueError(f"The filter has {name!r:.60} where a field, $and or $or must be.")
            else:
                tests = test if isinstance(test, Mapping) else {"$eq": test}
                if not tests:
                    raise ValueError(f"The filter has no condition for {name!r}.")
                parts += [self._condition(name, *each) for each in tests.items()]
        return Clause(False, parts)

    def _condition(self, name: str, op: Any, operand: Any) -> Condition:
        if op not in _OPERATORS:
            raise ValueError(f"{op!r:.60} is no operator. Use one of {', '.join(_OPERATORS)}.")
        if op not in ("$in", "$nin"):
            operand = (operand,)
        elif isinstance(operand, str | bytes | Mapping) or not hasattr(operand, "__len__"):
            raise TypeError(f"{op} takes a list of values, not {operand!r:.60}.")
        self._count(op, len(operand))
        try:
            encoded = [*map(encode, operand)]
        except (TypeError, ValueError) as error:
            raise type(error)(f"The filter compares {name!r} with {error}.") from None
        kinds = {kind for kind, _ in encoded}
        if None in kinds and any(v is not None and not encode(v)[0] for v in operand):
            raise ValueError(
                f"The filter compares {name!r} with NaN. For a missing value, use None."
            )
        kinds.discard(None)
        if "list" in kinds:
            raise TypeError(
                f"The filter compares {name!r} with a list. Use $in for any of several values, or "
                "$contains for one member of a field that is a list."
            )
        if len(kinds) > 1:
            mixture = " and ".join(sorted(KIND_NAMES[kind] for kind in kinds if kind))
            raise TypeError(f"{op} for {name!r} mixes {mixture}. Give values of one kind.")
        if not kinds and op in (*_COMPARISONS, "$contains"):
            raise TypeError(f"{op} for {name!r} cannot take None. Only $eq, $ne, $in and $nin can.")
        self.names.add(name)
        return Condition(name, op, kinds.pop() if kinds else None, [each[1] for each in encoded])

    def _count(self, op: str, n_values: int) -> None:
        self._n_conditions, self._n_values = self._n_conditions + 1, self._n_values + n_values
        if self._n_conditions > MAX_CONDITIONS:
            raise ValueError(
                f"The filter has over {MAX_CONDITIONS:,} conditions. Use $in for many."
            )
        if n_values > MAX_VALUES or self._n_values > MAX_TOTAL_VALUES:
            raise ValueError(
                f"{op} takes up to {MAX_VALUES:,} values, and a whole filter {MAX_TOTAL_VALUES:,}. "
                "Split the request."
            )

    def mask(self, table: Table, catalogue: Catalogue) -> Mask:
        def mask_of(node: Clause | Condition) -> Mask:
            if isinstance(node, Condition):
                field = catalogue.by_name[node.name]
                return _tested(node, field, table.columns[field.number])
            mask = mask_of(node.parts[0])
            for part in node.parts[1:]:
                (np.logical_or if node.is_any else np.logical_and)(mask, mask_of(part), out=mask)
            return mask

        return mask_of(self._clause)


def _tested(condition: Condition, field: Field, column: Any) -> Mask:
    _, op, kind, operands = condition
    if field.kind and kind:
        _check_kinds(condition, field.kind, kind)
    given = [each for each in operands if each is not None]
    if not field.kind or not given:
        mask = np.zeros_like(column.missing())
    elif op in _COMPARISONS:
        mask = column.compared(_COMPARISONS[op], given[0])
    else:
        mask = column.containing(given[0]) if op == "$contains" else column.among(given)
    if len(given) < len(operands):
        mask |= column.missing()
    return ~mask if op in ("$ne", "$nin") else mask


def _check_kinds(condition: Condition, held: Kind, given: Kind) -> None:
    name, op, _, _ = condition
    if (op == "$contains") != (held == "list"):
        cure = "Use $contains." if held == "list" else "$contains is for lists of text."
        raise TypeError(
            f"The field {name!r} holds {KIND_NAMES[held]}, so {op} cannot test it. {cure}"
        )
    if given != ("text" if held == "list" else held):
        raise TypeError(
            f"The field {name!r} holds {KIND_NAMES[held]}, but the filter compares it with "
            f"{KIND_NAMES[given]}. Convert the value."
        )


def fields_named(names: Collection[str], catalogue: Catalogue) -> list[Field]:
    known = catalogue.by_name
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(str(name), known, 1)
            others = ", ".join(map(repr, sorted(known)[:20])) or "none"
            cure = f"Did you mean {near[0]!r}?" if near else f"The fields are {others}."
            raise ValueError(f"The field {name!r:.60} was never written. {cure}")
    return [known[name] for name in names]

"""The base of every saved class, and the one way in for files and pickles."""

import importlib
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

from ..files import FileFormatError
from ._container import FORMAT_VERSION, check_version
from ._fields import Field, Sizes, is_of

State = dict[str, Any]

# A file can name only the classes that these define. Those that need only NumPy come first.
_PACKAGES = "search", "vectors", "multilabel", "hashing", "averaging", "vectors._transformer"
_CLASSES: dict[str, type["Saved"]] = {}


class Saved:
    """An object that files and pickles hold as its declared fields, never as its attributes.

    A subclass gives its name in files as `class Ridge(Saved, name="Ridge")`, and annotates each
    attribute to save with a `Field`. `_migrations[v]` turns a state of version v into one of
    version v + 1. Those of its base classes run too, and first.
    """

    _fields: ClassVar[dict[str, Field]]  # by attribute, with those of the base classes
    _migrations: ClassVar[dict[int, Callable[[State], State]]] = {}

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            _CLASSES[name] = cls
        cls._fields = {}
        for base in reversed(cls.__mro__):
            for attribute, hint in inspect.get_annotations(base).items():
                if isinstance(field := getattr(hint, "__metadata__", [None])[0], Field):
                    field.kinds = field.kinds or (hint.__origin__,)
                    cls._fields[attribute] = field

    def _contents(self) -> State:
        """The values to save, by the names of their annotations."""
        return {name: vars(self)[name] for name in self._fields}

    def _adopt(self, contents: State) -> None:
        """The inverse, on an object whose `__init__` has not run."""
        vars(self).update(contents)

    def _is_whole(self, contents: State) -> bool:
        """Whether every field that is not optional must be there."""
        return True

    def _check_values(self) -> None:
        """Raise a ValueError where loaded values would lead a kernel outside its arrays."""

    def __getstate__(self) -> State:
        return {"format_version": FORMAT_VERSION, **state_of(self)}

    def __setstate__(self, pickled: State) -> None:
        # Pickles of version 1 do not say so, and have the values of cached properties too.
        caches = {n for n in pickled if isinstance(getattr(type(self), n, None), cached_property)}
        state = {name: value for name, value in pickled.items() if name not in caches}
        check_version("The pickle", version := state.pop("format_version", 1))
        restore(self, state, version)


def without_underscores(attributes: str) -> Callable[[State], State]:
    """The migration from version 1, which named each of these fields after its attribute."""
    names = attributes.split()
    return lambda state: {(n.strip("_") if n in names else n): value for n, value in state.items()}


def state_of(obj: Saved, sizes: Sizes | None = None) -> State:
    """The object's fields, by their saved names. They are checked, so that they will load."""
    contents, fields = obj._contents(), obj._fields
    _check(obj, contents, {} if sizes is None else sizes)
    return {(fields[n].name if n in fields else n): value for n, value in contents.items()}


def restore(obj: Saved, state: State, version: int) -> Saved:
    """Bring a state of this version up to date, check it, and put it in a blank object."""
    for step in range(version, FORMAT_VERSION):
        for base in reversed(type(obj).__mro__):
            state = vars(base).get("_migrations", {}).get(step, dict)(state)
    attributes = {field.name: attribute for attribute, field in obj._fields.items()}
    # Users' own attributes on a learner are saved as they are named, if that ends in "_".
    if unknown := [name for name in state if name not in attributes and not name.endswith("_")]:
        raise ValueError(f"a {type(obj).__name__} has no field {unknown[0]!r}")
    contents = {attributes.get(name, name): value for name, value in state.items()}
    _check(obj, contents, {})
    obj._adopt(contents)
    obj._check_values()
    return obj


def _check(obj: Saved, contents: State, sizes: Sizes) -> None:
    for attribute, field in obj._fields.items():
        where = f"the field {field.name!r} of a {type(obj).__name__}"
        if (value := contents.get(attribute, ...)) is ...:
            if not field.optional and obj._is_whole(contents):
                raise ValueError(f"{where} is missing")
        elif not any(is_of(kind, value, sizes) for kind in field.kinds):
            form = (
                f"{value.dtype} of shape {value.shape}" if hasattr(value, "dtype") else type(value)
            )
            raise ValueError(f"{where} cannot be {form}, given the sizes {sizes}")
        elif not field.apart:
            _check_parts(value, sizes)


def _check_parts(value: Any, sizes: Sizes) -> None:
    """A part shares the axes of the object that holds it."""
    if isinstance(value, Saved):
        state_of(value, sizes)
    elif isinstance(value, list) and value and isinstance(value[0], Saved | list):
        for item in value:
            _check_parts(item, dict(sizes))


def name_of(obj: object) -> str | None:
    """The name of its class in files. A user's subclass has none."""
    return next((name for name, cls in _CLASSES.items() if type(obj) is cls), None)


def blank(name: str) -> Saved:
    """An object of the class with this name, for `restore`."""
    for package in _PACKAGES:
        importlib.import_module(f"bitkin.{package}")
        if name in _CLASSES:
            return object.__new__(_CLASSES[name])
    raise FileFormatError(f"holds a {name}, which this bitkin does not know. Upgrade bitkin.")

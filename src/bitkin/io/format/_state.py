"""The base of every saved class, and the one way in for files and pickles."""

import importlib
import inspect
from types import ModuleType
from typing import Any, ClassVar, SupportsIndex

from ... import _blank
from ..files import FileFormatError
from ._container import FORMAT_VERSION, Streamed, check_version
from ._fields import Field, Sizes, is_of

State = dict[str, Any]

# A file can name only the classes that these define. Those that need only NumPy come first.
_PACKAGES = (
    *("search", "vectors"),
    *("metrics", "multilabel", "hashing", "averaging", "vectors._transformer"),
    "multilabel._version_1",
)
_CLASSES: dict[str, type["Saved"]] = {}


class Saved:
    """An object that files and pickles hold as its declared fields, never as its attributes.

    A subclass gives its name in files as `class Ridge(Saved, name="Ridge")`, and annotates each
    attribute to save with a `Field`. Files and pickles hold only those names, so the class, its
    module and its attributes can be renamed freely.
    """

    _fields: ClassVar[dict[str, Field]]  # by attribute, with those of the base classes
    _saved_name: ClassVar[str | None] = None  # its own, or that of the nearest base that has one

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            _CLASSES[name], cls._saved_name = cls, name
        cls._fields = {}
        for base in reversed(cls.__mro__):
            for attribute, hint in inspect.get_annotations(base).items():
                if isinstance(field := getattr(hint, "__metadata__", [None])[0], Field):
                    field.kinds = field.kinds or (hint.__origin__,)
                    cls._fields[attribute] = field

    def _contents(self) -> State:
        """The values to save, by the names of their annotations."""
        return {name: getattr(self, name) for name in self._fields}

    def _adopt(self, contents: State) -> None:
        """The inverse, on an object whose `__init__` has not run."""
        vars(self).update(contents)

    def _is_whole(self, contents: State) -> bool:
        """Whether every field that is not optional must be there."""
        return True

    def _check_values(self) -> None:
        """Raise a ValueError where loaded values would lead a kernel outside its arrays."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if name := name_of(self):
            return _blank, (name,), self.__getstate__()
        return super().__reduce_ex__(protocol)  # a user's subclass is found by its own module

    def __getstate__(self) -> State:
        state = {n: v.whole() if isinstance(v, Streamed) else v for n, v in state_of(self).items()}
        return {"format_version": FORMAT_VERSION, **state}

    def __setstate__(self, pickled: State) -> None:
        state = dict(pickled)
        if (version := state.pop("format_version", None)) is None:
            state, version = old_version(1).from_attributes(self, state), 1
        check_version("The pickle", version)
        restore(self, state, version)


def old_version(version: int) -> ModuleType:
    """The module whose `migrate` turns a state of this version into one of the next."""
    return importlib.import_module(f"._version_{version}", __package__)


def state_of(obj: Saved, sizes: Sizes | None = None) -> State:
    """The object's fields, by their saved names. They are checked, so that they will load."""
    contents, fields = obj._contents(), obj._fields
    _check(obj, contents, {} if sizes is None else sizes)
    return {(fields[n].name if n in fields else n): value for n, value in contents.items()}


def restore(obj: Saved, state: State, version: int) -> Saved:
    """Bring a state of this version up to date, check it, and put it in a blank object."""
    for step in range(version, FORMAT_VERSION):
        state = old_version(step).migrate(obj._saved_name, dict(state))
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
    return vars(type(obj)).get("_saved_name")


def class_named(name: str) -> type[Saved]:
    """Packages are imported only until one has defined it."""
    packages = iter(_PACKAGES)
    while name not in _CLASSES:
        if not (package := next(packages, None)):
            raise FileFormatError(
                f"holds a {name}, which this bitkin does not know. Upgrade bitkin."
            )
        importlib.import_module(f"bitkin.{package}")
    return _CLASSES[name]


def blank(name: str) -> Saved:
    """An object of the class with this name, for `restore`."""
    return object.__new__(class_named(name))

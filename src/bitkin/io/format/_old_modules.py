"""Stand-ins for the private modules by which pickles of versions 1 and 2 name their classes.

Python asks for one only when no such module exists any more. So a class that one of those pickles
names may go anywhere, as long as its old module goes too.
"""

import importlib
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _version_1, _version_2
from ._state import class_named

_PICKLED = _version_1.PICKLED | _version_2.PICKLED


def old_spec(module: str) -> ModuleSpec | None:
    """For an old module, or for the package that held one."""
    path = module.removeprefix("bitkin.")
    is_package = any(old.startswith(f"{path}.") for old in _PICKLED)
    if is_package or path in _PICKLED:
        return ModuleSpec(module, _Loader(), is_package=is_package)  # type: ignore[arg-type]
    return None


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        """Python's empty module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(successor, module.__name__.removeprefix("bitkin."))


def successor(module: str, name: str) -> Any:
    """What a name of an old module is now: a public function, or else a saved class."""
    if name not in _PICKLED.get(module, "").split():
        raise AttributeError(f"module 'bitkin.{module}' has no attribute {name!r}")
    package = "bitkin" if module.startswith("_") else f"bitkin.{module.partition('.')[0]}"
    if name in (public := importlib.import_module(package)).__all__:
        return getattr(public, name)
    return class_named(_version_2.SAVED_NAMES.get((module, name), name))

"""Where an object was loaded from, so that saving it loses no one's work and leaks nothing."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ._access import Access, for_copy
from ._atomic import PathLike, locked


class Origin:
    """A version is any value that changes whenever a file's content does."""

    def __init__(self) -> None:
        self.access: Access | None = None  # for new files, if the object came from a private one
        self._versions: dict[str, object] = {}  # by path: the last that it read or wrote there

    def take_in(self, *sources: Access | None) -> None:
        self.access = for_copy([self.access, *sources])

    def note(self, path: PathLike, version: object) -> None:
        self._versions[os.path.realpath(path)] = version

    @contextmanager
    def guarding(
        self,
        path: PathLike,
        version_at: Callable[[PathLike], object],
        force: bool,
        lock: bool = False,
    ) -> Iterator[None]:
        """Refuse to write over a later version, and let none come between the check and the end."""
        key = os.path.realpath(path)
        is_checked = key in self._versions and not force
        with locked(path) if is_checked or lock else nullcontext():
            if is_checked and Path(key).exists() and version_at(key) != self._versions[key]:
                raise FileExistsError(
                    f"Something else has been saved at {path} since this object was loaded or "
                    "saved there, and would be lost. Load it again and repeat your changes, save "
                    "under another name, or pass force=True."
                )
            yield


# Not an attribute, which copies, pickles and scikit-learn's checks would all see.
_ORIGINS: dict[int, Origin] = {}


def origin_of(obj: object) -> Origin:
    if id(obj) not in _ORIGINS:
        weakref.finalize(obj, _ORIGINS.pop, id(obj), None)
    return _ORIGINS.setdefault(id(obj), Origin())

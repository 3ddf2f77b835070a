"""Who may read a file, so that another can be made as private."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

# Linux keeps access lists in extended attributes: a file's own, a folder's default, and NFS's.
_LISTS = "system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"


@dataclass(frozen=True)
class Access:
    mode: int
    owner: int = -1
    group: int = -1
    lists: tuple[tuple[str, bytes], ...] = ()

    @classmethod
    def of(cls, file: str | os.PathLike[str] | int) -> Self:
        status = os.stat(file)  # noqa: PTH116, as it may be a descriptor
        lists = tuple((name, os.getxattr(file, name)) for name in _lists_of(file))
        return cls(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, lists)

    @property
    def is_private(self) -> bool:
        return not self.mode & stat.S_IROTH

    def give(self, path: Path) -> None:
        """Only root may give a file away, and others only to a group of their own."""
        mode, lists = self.mode, dict(self.lists)
        if sys.platform != "win32":
            for owner, group in (-1, self.group), (self.owner, -1):
                with suppress(OSError):
                    os.chown(path, owner, group)
            if self.group not in (-1, path.stat().st_gid):  # ours gets no more than anyone has
                mode = mode & ~0o070 | mode & (mode & 0o007) << 3
        for name in {*_lists_of(path)} - {*lists, _LISTS[-1]}:  # inherited from the folder
            os.removexattr(path, name)
        try:
            for name, content in lists.items():
                os.setxattr(path, name, content)
        except OSError:  # another file system, on which the list's mask would become the group's
            mode &= ~0o070
        path.chmod(mode)


def _lists_of(file: str | os.PathLike[str] | int) -> list[str]:
    with suppress(OSError, AttributeError):  # not every system has extended attributes
        return [name for name in os.listxattr(file) if name in _LISTS]
    return []


def for_copy(originals: Iterable[Access | None]) -> Access | None:
    """What a new file gets that is made from these: None, unless one of them is private."""
    private = {(a.mode & 0o070, a.group, a.lists) for a in originals if a and a.is_private}
    if len(private) != 1:
        return Access(0o600) if private else None
    [(group_bits, group, lists)] = private
    return Access(0o600 | group_bits & 0o060, -1, group, lists)

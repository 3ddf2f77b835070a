"""What made some codes and how they were read, so that parts which do not fit are refused.

An index keeps a `Reading` in its file. A `.npy` file has no room for one, so `hash encode` names
its hasher in a small file beside it. Where there is no record, nothing is checked.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from ..io.files import Access, PathLike, atomic_write
from ..storage import note_of, set_note


@dataclass(frozen=True)
class Reading:
    hasher: int | None = None  # its checksum
    base: int | None = None  # of hashes in text
    bitorder: str | None = None  # of hashes in hex
    columns: list[str] | None = None  # the names of the features

    @classmethod
    def of(cls, index: Any) -> Self:
        return cls(**note_of(index) or {})

    def keep_in(self, index: Any) -> None:
        """What the index already knows stays."""
        known = {name: value for name, value in asdict(self).items() if value is not None}
        set_note(index, known | (note_of(index) or {}))

    def check_hasher(self, checksum: int | None, what: object) -> None:
        if None not in (checksum, self.hasher) and checksum != self.hasher:
            raise ValueError(
                f"The index's codes were made by another hasher than {what}, so their bits mean "
                "other things. Use that hasher, or encode the rows and build the index again."
            )


def _record_path(path: PathLike) -> Path:
    return Path(f"{Path(path).resolve()}.hasher.json")


def _checksum(path: PathLike) -> int:
    value = 0
    with Path(path).open("rb") as file:
        while piece := file.read(2**24):
            value = zlib.crc32(piece, value)
    return value


def write_hasher_beside(path: PathLike, hasher: int) -> None:
    with atomic_write(_record_path(path), Access.of(path)) as file:
        file.write(json.dumps({"hasher": hasher, "crc32": _checksum(path)}).encode() + b"\n")


def hasher_beside(path: PathLike) -> int | None:
    """None also for a record that was left by other content of the same name."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        record = json.loads(_record_path(path).read_bytes())
        return record["hasher"] if record["crc32"] == _checksum(path) else None
    return None

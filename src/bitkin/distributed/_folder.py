"""A folder of shards: its manifest, and the files that readers hold. See docs/file-format.md."""

import json
import os
import re
import sys
import weakref
import zlib
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..io.files import Access, FileFormatError, PathLike, atomic_write
from ..io.format import FORMAT_VERSION, canonical, check_version, damaged
from ._shard import Facts

MANIFEST = "manifest.json"
_FILE = re.compile(r"(?:shard|empty)-([0-9a-f]{8})(-\d+)?\.bitkin")  # with the token of its save


@dataclass(frozen=True)
class Manifest:
    kind: dict[str, Any]  # "n_bits" for codes; for vectors "empty", the file of an empty index
    next_id: int
    shards: dict[str, Facts]  # by file name, in the order of adding
    text: bool  # whether the ids are, which an index with no shard left still knows

    @property
    def files(self) -> list[str]:
        return [*self.shards, *([self.kind["empty"]] if "empty" in self.kind else [])]


def write_manifest(folder: Path, manifest: Manifest, access: Access | None) -> None:
    shards = [{"file": name, **asdict(facts)} for name, facts in manifest.shards.items()]
    content: dict[str, Any] = {"format": "bitkin", "format_version": FORMAT_VERSION}
    content |= manifest.kind | {"next_id": manifest.next_id, "shards": shards}
    content["text"] = manifest.text
    content["crc32"] = zlib.crc32(canonical(content))
    with atomic_write(folder / MANIFEST, access) as file:
        file.write(json.dumps(content, indent=1).encode() + b"\n")


def manifest_at(path: PathLike) -> Manifest:
    return read_manifest(Path(path).parent)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if folder.exists() and not path.is_file():
        raise FileFormatError(
            f"{folder} has no {MANIFEST}, so no save of a sharded index ended there."
        )
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format_version"])
        if content.pop("crc32") != zlib.crc32(canonical(content)):
            raise ValueError("its checksum is wrong")
        shards = {Path(entry.pop("file")).name: Facts(**entry) for entry in content["shards"]}
        kind = (
            {"n_bits": content["n_bits"]}
            if "n_bits" in content
            else {"empty": Path(content["empty"]).name}
        )
        return Manifest(kind, content["next_id"], shards, content.get("text", False))
    except FileFormatError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise damaged(path, str(error)) from error


class Hold:
    """While this lives, later saves leave the files of a manifest in their folder.

    It is a shared lock on the first shard, which a reader can take in a folder that it may not
    write to, and which the system frees if the reader is killed. filelock has no such lock.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        with suppress(OSError, StopIteration):  # a missing shard is reported when it is read
            descriptor = os.open(folder / next(iter(manifest.shards)), os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            if sys.platform != "win32":  # which deletes no file that is open
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_SH)


def delete_unheld(folder: Path, kept: list[str]) -> None:
    """The files of every other save, finished or not, that no reader holds."""
    saves: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.name not in kept and (match := _FILE.fullmatch(path.name)):
            saves.setdefault(match[1], []).append(path)
    for token, paths in saves.items():
        first = folder / f"shard-{token}-0.bitkin"
        with suppress(OSError), ExitStack() as stack:
            if first.exists() and sys.platform != "win32":
                import fcntl

                file = stack.enter_context(first.open("r+b"))  # as NFS requires
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for path in first, *paths:
                path.unlink(missing_ok=True)

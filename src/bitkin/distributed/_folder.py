"""The manifest of a folder of shards. docs/file-format.md is the specification."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..io.files import FileFormatError, atomic_write
from ..io.format import FORMAT_VERSION, canonical, check_version, damaged
from ._shard import Facts

_NAME = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    kind: dict[str, Any]  # "n_bits" for codes; for vectors "empty", the file of an empty index
    next_id: int
    shards: dict[str, Facts]  # by file name, in the order of adding
    text: bool  # whether the ids are, which an index with no shard left still knows

    @property
    def files(self) -> list[str]:
        return [*self.shards, *([self.kind["empty"]] if "empty" in self.kind else [])]


def write_manifest(folder: Path, manifest: Manifest) -> None:
    shards = [{"file": name, **asdict(facts)} for name, facts in manifest.shards.items()]
    content: dict[str, Any] = {"format": "bitkin", "format_version": FORMAT_VERSION}
    content |= manifest.kind | {"next_id": manifest.next_id, "shards": shards}
    content["text"] = manifest.text
    content["crc32"] = zlib.crc32(canonical(content))
    with atomic_write(folder / _NAME) as file:
        file.write(json.dumps(content, indent=1).encode() + b"\n")


def has_manifest(folder: Path) -> bool:
    return (folder / _NAME).exists()


def read_manifest(folder: Path) -> Manifest:
    path = folder / _NAME
    if folder.exists() and not path.is_file():
        raise FileFormatError(
            f"{folder} has no {_NAME}, so no save of a sharded index ended there."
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

"""A command's output, which replaces only its own kind, and is as private as the inputs."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ..io.files import Access, PathLike, Source, check_writable, for_copy, origin_of
from ..io.format import read_metadata, save
from ..io.tables import is_array_file, read_array
from ._options import Args
from ._records import hasher_beside

_KINDS = {
    "an index of vectors": ("VectorIndex",),
    "an index of codes": ("FlatIndex", "MultiIndex", "TanimotoIndex"),
    "a hasher": ("HDMLHasher", "ITQHasher", "LSHHasher"),
    "a model of tags": ("TextTagger", "TagPipeline"),
}


def add_output(parser: argparse.ArgumentParser, name: str, in_place: str | None = None) -> None:
    """`in_place` is the argument that names the output where -o does not."""
    hint = "default: change it in place" if in_place else None
    parser.add_argument("-o", "--output", metavar=name, required=not in_place, help=hint)
    parser.add_argument("--force", action="store_true", help="replace a file of any kind")
    parser.set_defaults(in_place=in_place)


def output_of(args: Args) -> str | None:
    return vars(args).get("output") or vars(args).get(vars(args).get("in_place") or "output")


def check_output(args: Args, kind: str, *others: PathLike | None) -> None:
    """Before any long work. `others` are inputs that are no `Source`."""
    output = str(output_of(args))
    check_not_input(output, *_sources(args), *others)
    is_there = Path(output).exists() and Path(output).stat().st_size
    if is_there and not args.force and (found := _kind_of(output)) != kind:
        raise ValueError(
            f"{output} holds {found}, and this command writes {kind}. "
            "Write to another file or, to replace that one, add --force."
        )


def check_not_input(output: str, *inputs: PathLike | None) -> None:
    target = check_writable(output)
    if target.exists() and any(p and Path(p).exists() and target.samefile(p) for p in inputs):
        raise ValueError(f"{output} is also an input. Write to another file.")


def _kind_of(path: str) -> str:
    if name := read_metadata(path).get("class"):
        return next((kind for kind, names in _KINDS.items() if name in names), f"a {name}")
    if not is_array_file(path):
        return "other data"
    array = read_array(Source(path, mapped=True))
    if array.dtype == np.uint64 and array.ndim == 2:
        return "codes"
    return "an array" if hasher_beside(path) is None else "query weights"


def _sources(args: Args) -> list[Source]:
    return [each for each in vars(args).values() if isinstance(each, Source)]


def access_for(args: Args, *loaded: object) -> Access | None:
    """For a new file that is made from the command's inputs."""
    paths = [Path(source) for source in _sources(args)]
    parts = [part for path in paths if path.is_dir() for part in path.rglob("*.parquet")]
    return for_copy([*map(Access.of, paths + parts), *(origin_of(each).access for each in loaded)])


def save_output(args: Args, obj: Any, *loaded: object) -> None:
    origin_of(obj).take_in(access_for(args, *filter(None, loaded)))
    save(obj, str(output_of(args)))

"""bitkin info"""

from typing import Any

import bitkin

from .._util.config import show_config
from ..collection import describe, is_collection
from ..io.format import read_container
from ..search import FlatIndex, MultiIndex, TanimotoIndex
from ..storage import Filter
from ..vectors import VectorIndex
from ._files import load_saved
from ._options import Args, add_command


def register(commands: Any) -> None:
    add_command(commands, "info", info).add_argument("file", nargs="?", metavar="FILE")


def info(args: Args) -> None:
    """Show the CPU tier and threads, or what a saved file or a collection holds."""
    if args.file is None:
        show_config()
        return
    facts = describe(args.file) if is_collection(args.file) else _facts_in(args.file)
    for name, value in facts.items():
        print(f"{name}: {value}")


def _facts_in(file: str) -> dict[str, Any]:
    obj = load_saved(file)
    metadata, arrays = read_container(file, mmap=True, verify=False)
    facts = {
        "class": metadata["class"],
        "format version": metadata["format_version"],
        "written by": metadata["written_by"],
        "bytes of arrays": f"{sum(array.nbytes for array in arrays.values()):,}",
    }
    return facts | _facts_of(obj)


def _facts_of(obj: Any) -> dict[str, Any]:
    if isinstance(obj, VectorIndex):
        facts = {name: getattr(obj, name) for name in ("dim", "metric", "recall", "store")}
        return facts | {"vectors": f"{len(obj):,}"}
    if isinstance(obj, FlatIndex | MultiIndex | TanimotoIndex):
        return {"n_bits": obj.n_bits, "codes": f"{len(obj):,}"}
    if isinstance(obj, Filter):
        return {"ids": f"{len(obj.ids):,}"}
    if isinstance(obj, bitkin.MultiTaskAveraging):
        size = {"groups": f"{len(obj.groups_):,}"}
    elif isinstance(obj, bitkin.multilabel.TextTagger):
        size = {"features": f"{len(obj.terms_):,}"}
    else:
        size = {"features": obj.n_features_in_}
    return size | obj.get_params(deep=False)

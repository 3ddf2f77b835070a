"""bitkin info"""

from typing import Any

from .._util.config import show_config
from ..io.format import read_container
from ._files import load_saved
from ._options import Args, add_command


def register(commands: Any) -> None:
    add_command(commands, "info", info).add_argument("file", nargs="?", metavar="FILE")


def info(args: Args) -> None:
    """Show the CPU tier and threads, or check a saved file and show what it holds."""
    if args.file is None:
        show_config()
        return
    obj = load_saved(args.file)
    metadata, arrays = read_container(args.file, mmap=True, verify=False)
    facts = {
        "class": metadata["class"],
        "format version": metadata["format_version"],
        "written by": metadata["written_by"],
        "bytes of arrays": f"{sum(array.nbytes for array in arrays.values()):,}",
    }
    if hasattr(obj, "get_params"):
        if hasattr(obj, "groups_"):
            facts["groups"] = f"{len(obj.groups_):,}"
        elif hasattr(obj, "terms_"):
            facts["features"] = f"{len(obj.terms_):,}"
        else:
            facts["features"] = obj.n_features_in_
        facts |= obj.get_params(deep=False)
    elif hasattr(obj, "dim"):
        facts |= {name: getattr(obj, name) for name in ("dim", "metric", "recall", "store")}
        facts["vectors"] = f"{len(obj):,}"
    else:
        facts |= {"n_bits": obj.n_bits, "codes": f"{len(obj):,}"}
    for name, value in facts.items():
        print(f"{name}: {value}")

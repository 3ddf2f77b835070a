"""Learn and search binary codes, tag items, and average small groups.

- `bitkin.vectors`: approximate search of float vectors. Its index needs only NumPy.
- `bitkin.collection`: such vectors with their fields, durable and filterable, in one folder.
- `bitkin.search`: packed codes, and Hamming and Tanimoto search. It needs only NumPy.
- `bitkin.hashing`: learners of codes, as scikit-learn estimators.
- `bitkin.multilabel`: taggers for thousands of labels, likewise.
- `bitkin.averaging`: means of many small groups, and a target encoder.
- `bitkin.distributed`: search and training on a Dask cluster.
- `bitkin.metrics`: measures of retrieval and of tagging.
- `bitkin.io`: the `.bitkin` file, and readers of data sets.

Names are imported on first use, so that `import bitkin` loads neither SciPy nor scikit-learn.
docs/architecture.md draws the packages.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"


def _blank(name: str) -> Any:
    """Every pickle calls this with the saved name of its class, so it must never move."""
    return importlib.import_module(".io.format", __name__).blank(name)


class _OldModules:
    """Last on `sys.meta_path`, it finds the modules that only older pickles still name."""

    def find_spec(self, name: str, *_: object, **__: object) -> Any:
        if name.startswith("bitkin."):
            return importlib.import_module(".io.format", __name__).old_spec(name)
        return None


sys.meta_path.append(_OldModules())

_PUBLIC = {
    "_util.config": "show_config",
    "io": "FileFormatError load save",
    "search": """FlatIndex MultiIndex TanimotoIndex from_hex from_ints hamming_distances pack_bits
        rescore to_hex unpack_bits""",
    "vectors": "NeighborsTransformer VectorIndex",
    "collection": "Collection Hit Item",
    "hashing": "HDMLHasher HammingNeighborsClassifier ITQHasher LSHHasher loss_augmented_inference",
    "multilabel": """CPLSTClassifier DivideAndConquerREML LEMLClassifier PLSTClassifier
        REMLClassifier SLEECClassifier Tagger""",
    "averaging": """MTATargetEncoder MultiTaskAveraging average compare multi_task_average
        neighbor_similarity parent_similarity plot_averages two_task_similarity""",
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names.split()}
_SUBPACKAGES = (
    "averaging",
    "collection",
    "distributed",
    "hashing",
    "io",
    "metrics",
    "multilabel",
    "search",
    "vectors",
)

if TYPE_CHECKING:
    from ._util.config import show_config as show_config
    from .averaging import *  # noqa: F403
    from .collection import *  # noqa: F403
    from .hashing import *  # noqa: F403
    from .io import *  # noqa: F403
    from .multilabel import *  # noqa: F403
    from .search import *  # noqa: F403
    from .vectors import *  # noqa: F403
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'bitkin' has no attribute {name!r}")
        module = importlib.import_module(f".{_HOMES[name]}", __name__)
        value = globals()[name] = getattr(module, name)
        return value

    def __dir__() -> list[str]:
        # Tools such as help() get every name listed, and this one needs an extra.
        return [*__all__, *set(_SUBPACKAGES) - {"distributed"}, "__version__"]

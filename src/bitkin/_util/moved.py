"""Where the contents of the modules that old pickles name have gone.

A pickle finds each class and function by the module that defined it when it was written. So when
one that users can pickle leaves its module, that module gets a line in this table.
"""

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "io._multilabel": ["io.datasets._multilabel"],
    "io._objects": ["io.format._objects"],
    "io._vectors": ["io.tables._vectors"],
    "multilabel._associations": ["multilabel.released._associations"],
    "multilabel._divide": ["multilabel.linear._divide"],
    "multilabel._evidence": ["multilabel.released._evidence"],
    "multilabel._explanation": ["multilabel.tagger._explanation"],
    "multilabel._landmarks": ["multilabel.core._landmarks"],
    "multilabel._lsdr": ["multilabel.linear._lsdr"],
    "multilabel._neighbors": ["multilabel.released._neighbors", "multilabel.core._rows"],
    "multilabel._pipeline": ["multilabel.text._pipeline"],
    "multilabel._reml": ["multilabel.linear._reml"],
    "multilabel._reranker": ["multilabel.tagger._reranker"],
    "multilabel._ridge": ["multilabel.core._ridge_model"],
    "multilabel._sleec": ["multilabel.sleec._sleec"],
    "multilabel._tagger": ["multilabel.tagger._tagger"],
    "multilabel._text": ["multilabel.text._text_tagger", "multilabel.text._vocabulary"],
    "multilabel._weighting": ["multilabel.core._weighting"],
    "search._codes": ["search.codes._packing"],
    "search._distances": ["search.codes._distances"],
}


class MovedModules:
    """On `sys.meta_path`, it answers the import of an old module with the names of the new."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        is_old = name.startswith("bitkin.") and name.removeprefix("bitkin.") in MOVED
        return ModuleSpec(name, self) if is_old else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's empty module will do."""

    def exec_module(self, old: ModuleType) -> None:
        for home in MOVED[old.__name__.removeprefix("bitkin.")]:
            vars(old).update(vars(importlib.import_module(f"bitkin.{home}")) | vars(old))

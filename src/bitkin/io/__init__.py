"""The `.bitkin` file, and readers of users' files."""

from ._errors import FileFormatError
from ._multilabel import MultilabelData, read_multilabel
from ._objects import load, save
from ._vectors import read_vectors

__all__ = ["FileFormatError", "MultilabelData", "load", "read_multilabel", "read_vectors", "save"]

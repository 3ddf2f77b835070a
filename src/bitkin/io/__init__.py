"""The `.bitkin` file, and readers of users' files."""

from .datasets import MultilabelData, read_multilabel
from .files import FileFormatError
from .format import load, save
from .tables import read_vectors

__all__ = ["FileFormatError", "MultilabelData", "load", "read_multilabel", "read_vectors", "save"]

"""The `.bitkin` file, and readers of users' files.

    read_multilabel -> datasets/ -> tables/ (lines) -> files/ (bytes)
    read_vectors -> tables/ -> files/
    save, load -> format/ -> files/

Nothing here loads SciPy until a file needs it.
"""

from .datasets import MultilabelData, read_multilabel
from .files import FileFormatError
from .format import load, save
from .tables import read_vectors

__all__ = ["FileFormatError", "MultilabelData", "load", "read_multilabel", "read_vectors", "save"]

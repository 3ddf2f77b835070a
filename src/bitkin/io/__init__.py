"""The `.bitkin` file, and readers of users' files."""

from ._errors import FileFormatError
from ._objects import load, save

__all__ = ["FileFormatError", "load", "save"]

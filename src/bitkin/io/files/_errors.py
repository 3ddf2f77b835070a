"""The error for files."""


class FileFormatError(ValueError):
    """A file is damaged, ambiguous or not of the expected format. The message says where."""

    __module__ = "bitkin"

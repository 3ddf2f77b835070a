"""To do."""

from ._atomic import PathLike, atomic_write, check_writable
from ._bytes import FileFormatError, is_gzipped, open_bytes, open_unpacked, starts_with, suffix_of

"""Files as bytes: `_bytes` opens users' files, and `_atomic` writes ours whole or not at all."""

from ._atomic import PathLike, atomic_write, check_writable
from ._bytes import FileFormatError, is_gzipped, open_bytes, open_unpacked, starts_with, suffix_of

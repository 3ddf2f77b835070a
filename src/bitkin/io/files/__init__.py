"""Files as bytes: `_bytes` opens users' files, each a `_source`, and `_atomic` writes ours."""

from ._atomic import PathLike, atomic_write, check_writable, locked
from ._bytes import (
    FileFormatError,
    check_regular,
    is_gzipped,
    open_bytes,
    open_unpacked,
    starts_with,
    suffix_of,
)
from ._source import Source

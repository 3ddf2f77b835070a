"""Files as bytes: `_bytes` opens users' files, each a `_source`, and `_atomic` writes ours,
with the right `_access`. `_origins` knows where an object was loaded from."""

from ._access import Access, for_copy
from ._atomic import PathLike, atomic_write, check_writable, locked, sync_folder
from ._bytes import (
    FileFormatError,
    check_regular,
    is_gzipped,
    open_bytes,
    open_unpacked,
    starts_with,
    suffix_of,
)
from ._origins import origin_of
from ._source import Source

"""The `.bitkin` file, and the declared state that files and pickles both hold.

    load                  _objects.py
    -> read_container     _container.py: the header and the arrays, with their checksums
    -> _decode            _objects.py: from JSON to values, innermost first
    -> restore            _state.py: migrates a state, checks it, and fills a blank object
    -> is_of              _fields.py: the type and the shape of one field

A pickle joins at `restore`. Each class declares its own fields. What older versions held
instead is known only to `_version_1.py` and `_version_2.py`.
"""

from ._container import (
    FORMAT_VERSION,
    Streamed,
    canonical,
    check_version,
    damaged,
    read_container,
    read_metadata,
)
from ._fields import Csr, Dense, Field, Size, dense_or_csr
from ._objects import load, save
from ._old_modules import old_spec
from ._state import Saved, State, blank, name_of, restore, state_of

"""To do."""

from ._container import FORMAT_VERSION, canonical, check_version, damaged, read_container
from ._fields import Csr, Dense, Field, Size, dense_or_csr
from ._objects import load, save
from ._state import Saved, State, blank, name_of, restore, without_underscores

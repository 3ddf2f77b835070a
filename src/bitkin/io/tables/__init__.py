"""Tables and arrays, as people save them.

    Table                   _table.py: the one reader, of CSV, JSON Lines and Parquet
    -> read_rows            _text.py: lines, and then cells
    -> split_heading        _header.py: where a table of numbers starts
    Numbers, items_of       _cells.py: what the cells hold

Built on it are the readers of `_vectors` (through `_features`), `_ids`, `_texts` with their
`_labels`, the `_supervision` of a hasher, and `_grouped` values. `_arrays` has the binary files.
"""

from ._arrays import is_array_file, read_array, write_blocks
from ._cells import Numbers, as_cells, as_names
from ._features import VectorColumn
from ._grouped import read_grouped
from ._ids import read_ids
from ._label_names import read_names
from ._labels import warn_if_all_differ
from ._supervision import read_label_sets, read_labels, read_triplets
from ._table import Table
from ._text import error_at, nfc, read_lines
from ._texts import Texts, holds_texts, read_texts
from ._vectors import feature_names, holds_array, read_vectors, vector_blocks

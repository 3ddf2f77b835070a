"""Tables and arrays, as people save them.

How a file is written is decided once, from its head, into a `Dialect`. What that cannot show
safely is refused, with the flag that says it. The readers of the body then guess nothing.

    Table                   _table.py: columns by name, in blocks of rows
    -> dialect_of           _dialect.py, with `_heading` for where a table of numbers starts
    -> csv_blocks           _csv.py: through pyarrow.csv
    -> json_blocks, arrow_blocks    _records.py: JSON Lines, Parquet and Feather
    read_numbers, items_of  _numbers.py and _cells.py: what the cells hold

Built on it are the readers of `_vectors` (through `_features`), `_ids`, `_texts` with their
`_labels`, the `_supervision` of a hasher, and `_grouped` values. `_arrays` has the binary arrays,
`_text` the lines of text, and `_lists` files with one item a line.
"""

from ._arrays import holds_array, is_array_file, read_array, write_blocks
from ._cells import as_cells, as_texts, guarded, unguarded
from ._dialect import is_fps
from ._features import VectorColumn
from ._grouped import read_grouped
from ._ids import read_ids
from ._label_names import read_names
from ._labels import warn_if_all_differ
from ._numbers import read_numbers
from ._supervision import read_label_sets, read_labels, read_relevant, read_triplets
from ._table import Table
from ._text import error_at, nfc, read_lines
from ._texts import Texts, holds_texts, read_texts
from ._vectors import feature_names, read_vectors, vector_blocks

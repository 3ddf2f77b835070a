"""Tables and arrays, as people save them.

    read_vectors (`_vectors`) -> `_arrays`, or `_vector_tables` -> `_text`: lines, and then cells

The readers of `_ids`, labels (`_supervision`), `_texts` and `_grouped` values use the same cells.
"""

from ._arrays import is_array_file, write_blocks
from ._grouped import read_grouped
from ._ids import read_ids
from ._supervision import read_label_sets, read_labels, read_triplets
from ._text import MAX_LINE_CHARACTERS, error_at, read_lines
from ._texts import Texts, holds_texts, read_texts
from ._vectors import feature_names, read_vectors, vector_blocks

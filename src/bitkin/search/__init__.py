"""Packed codes, and exact search over them. It needs only NumPy.

    FlatIndex.search                  _flat.py
    -> HammingSnapshot.search         _hamming.py: checks the queries, and selects the rows
    -> nearest, top_k                 scan/_topk.py: shares the rows and queries among threads
    -> Scan.feed                      _kernels/search/scan.pyx: tiles the rows, and keeps the best
    -> tier.filter                    _kernels/simd/tier.h says what it does
    -> bk_filter_avx2, or its like    _kernels/simd/avx2.h: the vector loop

`codes/` has the form of a code, and `bitkin.storage` the ids, filters and changes of every index.
`MultiIndex` (`_multi`) adds hash tables (`_tables`), and scans for the queries that they do not
suit. `duplicate_groups` (`_groups`) uses such tables too. `TanimotoIndex` (`_tanimoto`) also stores
its rows by column (`_columns`). `rescore` ranks any search's results again by float vectors.
"""

from ._base import as_batch
from ._flat import FlatIndex
from ._hamming import Distances, HammingSnapshot, as_weights, check_radius
from ._multi import MultiIndex
from ._rescore import check_metric, rescore
from ._tanimoto import TanimotoIndex
from .codes import from_hex, from_ints, hamming_distances, pack_bits, to_hex, unpack_bits

__all__ = [
    "FlatIndex",
    "MultiIndex",
    "TanimotoIndex",
    "from_hex",
    "from_ints",
    "hamming_distances",
    "pack_bits",
    "rescore",
    "to_hex",
    "unpack_bits",
]

"""Packed codes, and exact Hamming search over them.

A code is a row of uint64 words whose bytes are those of `numpy.packbits`, padded with zeros.
Codes are stored row by row, so one saved file serves every CPU and can be memory-mapped.

A search fuses distances with selection. Many queries share each tile of the database, which is
transposed once for the vector units; a few queries stream the rows as they lie. Threads split
the queries where there are very many, and otherwise the database.

An index holds a `Store`, which no change alters, and a search takes a `View` of its rows.
`MultiIndex` adds hash tables to the store, and scans for the queries that they do not suit.
"""

from ._flat import Distances, FlatIndex, as_weights, check_radius
from ._multi import MultiIndex
from ._rescore import rescore
from .codes import hamming_distances, pack_bits, unpack_bits

__all__ = ["FlatIndex", "MultiIndex", "hamming_distances", "pack_bits", "rescore", "unpack_bits"]

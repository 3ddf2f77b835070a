"""Packed codes, and exact Hamming search over them.

A code is a row of uint64 words whose bytes are those of `numpy.packbits`, padded with zeros.
Codes are stored row by row, so one saved file serves every CPU and can be memory-mapped.

A search fuses distances with selection. Many queries share each tile of the database, which is
transposed once for the vector units; a few queries stream the rows as they lie. Threads split
the queries where there are very many, and otherwise the database.
"""

from ._codes import pack_bits, unpack_bits
from ._distances import hamming_distances
from ._flat import FlatIndex

__all__ = ["FlatIndex", "hamming_distances", "pack_bits", "unpack_bits"]

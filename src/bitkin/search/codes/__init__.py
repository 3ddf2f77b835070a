"""Packed codes: `_packing` makes and checks them, with `_advice` on what to do about any that
are not. `_hashes` converts hex and integers, and `_distances` compares all pairs.

A code is a row of uint64 words whose bytes are those of `numpy.packbits`, padded with zeros.
Codes are stored row by row, so one saved file serves every CPU and can be memory-mapped.
"""

from ._distances import hamming_distances
from ._hashes import BadHash, from_hex, from_ints, hex_digits, to_hex, whole_numbers
from ._packing import (
    MAX_BITS,
    Codes,
    as_codes,
    as_queries,
    check_n_bits,
    n_words,
    pack_bits,
    unpack_bits,
    width_in_bits,
)

"""To do."""

from ._distances import hamming_distances
from ._packing import (
    MAX_BITS,
    Codes,
    as_codes,
    check_n_bits,
    n_words,
    pack_bits,
    unpack_bits,
    width_in_bits,
)

"""A run of a `TanimotoIndex`'s rows, stored again by column for tanimoto.pyx to search."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Ints, Words
from .._kernels.search.tanimoto import fill_columns
from .._util.memory import aligned, require_memory
from .._util.threads import chunks
from ._runs import extended
from .codes import Codes, hamming_distances

MIN_ROWS = 2048  # fewer are as quickly scanned
MAX_WORDS = 2**26  # of a run, so that searching one is short enough to answer Ctrl-C
_BLOCK = 512  # rows, which take a cache line of each column


@dataclass(frozen=True)
class Columns:
    start: int
    bits: Words  # a row of this for each bit of the codes, and then one of ones
    rarest: Ints  # the bits, from that which the fewest rows have
    rows: Ints  # counted from `start`, in order of their numbers of bits
    n_set: Ints  # those numbers

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def stop(self) -> int:
        return self.start + len(self)


def build(codes: Codes, start: int) -> Columns:
    n_set = hamming_distances(codes[:1] & 0, codes, n_threads=1)[0]
    rows = np.argsort(n_set, kind="stable").astype(np.int32)
    # An odd number of lines keeps the columns out of each other's places in the cache.
    shape = 64 * codes.shape[1] + 1, (-(-len(codes) // _BLOCK) | 1) * _BLOCK // 64
    require_memory(8 * shape[0] * shape[1] + codes.nbytes, "The index")
    bits = aligned(shape, np.dtype(np.uint64))
    bits[:, len(codes) // 64 :], bits[-1] = 0, 2**64 - 1
    for part in chunks(len(codes), _BLOCK * max(1, 2048 // codes.shape[1])):
        fill_columns(codes, rows[part], bits[:, part.start // 64 :])
    frequencies = np.bitwise_count(bits[:-1, :: 1 + len(codes) // 2**15]).sum(axis=1)
    return Columns(start, bits, frequencies.argsort().astype(np.int32), rows, n_set[rows])


def covering(runs: tuple[Columns, ...], codes: Codes) -> tuple[Columns, ...]:
    return extended(runs, codes, build, MIN_ROWS, MAX_WORDS // codes.shape[1])

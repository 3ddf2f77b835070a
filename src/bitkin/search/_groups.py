"""Groups of near-duplicates, each around the code that is kept.

Only keepers are searched for, and only among the rows that are still free. Keepers are far apart,
so few of them find the same row, however many rows are alike.
"""

from functools import partial

import numpy as np

from .._kernels.search.rows import mark
from .._kernels.search.scan import find_keepers
from .._util.simd import tier_number
from .._util.threads import chunks, even_parts, run_tasks, useful_threads
from ..storage import Ids, View, bitmap, take
from ._tables import covering, probe_within
from .codes import Codes
from .scan import QUERY_SHIFT, ROW_MASK, Budget, hamming_method, scan_within

_BATCH_WORDS = 2048  # rows that are first compared with each other
_FEW_ROWS = 2**15


def keepers_of(codes: Codes, rows: Ids, n_bits: int, radius: int, n_threads: int | None) -> Ids:
    """For each of these rows, which come best first, the place among them of its keeper."""
    keepers, free = np.arange(len(rows)), np.arange(len(rows))
    # The tables are built again for the rows that are left, as smaller ones are quicker to search.
    while len(free):
        n_leading = min(len(free), max(_FEW_ROWS, len(free) // 3))
        found = _led_by(take(codes, rows[free]), n_leading, n_bits, radius, n_threads)
        keepers[free] = free[found]
        free = free[n_leading:][found[n_leading:] >= n_leading]
    return keepers


def _led_by(codes: Codes, n_leading: int, n_bits: int, radius: int, n_threads: int | None) -> Ids:
    """Each row's keeper among the first `n_leading` rows, or else its own number."""
    keepers, taken = np.arange(len(codes)), bitmap(np.empty(0, np.int64), len(codes))
    view, runs = View(codes, 0, len(codes), taken.view(np.uint8)), covering((), codes, n_bits)
    find = partial(probe_within, n_bits, runs) if runs else scan_within
    method = hamming_method(view.words)
    claims: list[tuple[Ids, Ids]] = []  # keepers, and the later rows that are near them

    def claim(leaders: Ids) -> None:
        queries = codes[leaders]
        for matches in find(view, queries, radius, leaders, Budget(view, queries, 0, radius), 1):
            claims.append((leaders[matches >> QUERY_SHIFT], (matches & ROW_MASK).view(np.int64)))

    for batch in chunks(n_leading, max(64, _BATCH_WORDS // view.words)):
        find_keepers(tier_number(), codes[batch], radius, among := keepers[batch] - batch.start)
        keepers[batch] = among + batch.start
        leaders = np.flatnonzero(among == np.arange(len(among))) + batch.start
        mark(view.skipped, np.arange(batch.start, batch.stop))
        threads = useful_threads(n_threads, method.seconds(len(leaders), codes.size))
        parts = even_parts(len(leaders), max(threads, -(-len(leaders) // method.batch)))
        run_tasks(claim, [leaders[part] for part in parts], threads)
        while claims:
            owners, rows = claims.pop()
            np.minimum.at(keepers, rows, owners)
            mark(view.skipped, rows)
    return keepers

"""Shares an exact scan among threads, in steps short enough to answer Ctrl-C.

    top_k -> batches of queries x slices of the rows -> a kernel for each -> lowest     _topk.py
    nearest -> top_k or, for one short search, a single kernel call
    within -> batches of queries -> scan_within, under a Budget of memory -> sorted     _range.py

Threads split the queries where there are very many, and otherwise the rows.
"""

from ._range import QUERY_SHIFT, ROW_MASK, Budget, Finder, Matches, scan_within, within
from ._topk import Method, asymmetric_method, hamming_method, nearest, no_neighbors, top_k, view_for

"""To do."""

from ._range import QUERY_SHIFT, Budget, Finder, Matches, scan_within, within
from ._topk import Method, asymmetric_method, hamming_method, no_neighbors, top_k

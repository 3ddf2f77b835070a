"""Approximate search of float vectors. The index needs only NumPy.

It is an inverted file (IVF) with SOAR spilling, whose lists hold 1-bit RaBitQ codes for FastScan.
Lower bounds choose the rows to rerank by their stored vectors, and a rule that is fitted on the
index itself stops each query. A write makes a new snapshot, and pays for its share of maintenance.

    VectorIndex.add         _index.py: takes the lock, and publishes the next snapshot
    -> written              _writes.py: the steps from one state (_state.py) to the next
       -> Encoder.encode    _anchors.py, _codecs.py: a vector becomes a row of _stored.py
       -> Maintainer.write  _maintenance.py: splits, merges and recentres the lists (_postings.py)
          or build_lists    _build.py, for a large write: _clustering.py gives _centroids.py
       -> Precision.choose  _precision.py: exact copies, where 9 bits are too few
       -> Calibration       _calibrator.py: traces queries (_probes.py), and fits _stop_rule.py

    VectorIndex.search      _snapshot.py: one compiled call, or for a batch, _search.py
    -> Searcher.search      _kernels/vectors/search.pyx: rounds of scan, rerank and stop rule
       -> tier.estimate     _kernels/simd/avx2_lists.h, or its like: the vector loop

_ranges.py and _graph.py build radius searches, duplicates and graphs on that search. _saving.py has
what a file holds, and _tuning.py every tuned number. docs/internals.md has the layouts, the
invariants and the worst cases, and docs/methods.md the equations.
"""

from typing import TYPE_CHECKING, Any

from ._checks import as_vectors, check_vectors
from ._code_map import CodeMap, Layer
from ._codecs import METRICS
from ._index import VectorIndex
from ._saving import STORES
from ._snapshot import VectorSnapshot, check_recall

__all__ = ["NeighborsTransformer", "VectorIndex"]

if TYPE_CHECKING:
    from ._transformer import NeighborsTransformer
else:

    def __getattr__(name: str) -> Any:
        if name != "NeighborsTransformer":
            raise AttributeError(f"module 'bitkin.vectors' has no attribute {name!r}")
        from ._transformer import NeighborsTransformer  # it needs scikit-learn

        return NeighborsTransformer

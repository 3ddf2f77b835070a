"""Approximate search of float vectors. The index needs only NumPy.

VectorIndex.add            _index.py
-> Encoder.encode          _encoder.py: each vector becomes a row, in a codec of _codecs.py
-> Plan.caught_up          _plan.py: decides what must be made again
   -> Lists.of             _lists.py: k-means gives _centroids.py, and each row joins some lists
   -> Efforts.measure      _calibration.py: what effort each recall needs

VectorIndex.search         _index.py: looks up the effort
-> Finder.find             _finder.py: shares the queries among threads
-> Searcher.search         _kernels/vectors/search.pyx, with probing.pxd for the lists
-> tier.estimate           _kernels/simd/avx2_lists.h, or its like: the vector loop
"""

from typing import TYPE_CHECKING, Any

from ._checks import as_vectors, check_vectors
from ._code_map import CodeMap, Layer
from ._codecs import METRICS
from ._index import VectorIndex
from ._saving import STORES
from ._snapshot import VectorSnapshot

__all__ = ["NeighborsTransformer", "VectorIndex"]

if TYPE_CHECKING:
    from ._transformer import NeighborsTransformer
else:

    def __getattr__(name: str) -> Any:
        if name != "NeighborsTransformer":
            raise AttributeError(f"module 'bitkin.vectors' has no attribute {name!r}")
        from ._transformer import NeighborsTransformer  # it needs scikit-learn

        return NeighborsTransformer

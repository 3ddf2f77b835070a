"""Search and training on a Dask cluster.

Every task is a pure function of its inputs, so when a worker dies Dask works out again whatever
has a source. Nothing here schedules, transports or retries.

    ShardedIndex.search (`_index`) -> Calls (`_shards`) -> on each worker, Shard.find (`_shard`)
    Sharded (`_sharded`) is its base, and that of ShardedVectorIndex (`_vector_index`):
        add -> `_placing` -> `_code_shard`, or a VectorShard;  save and load -> `_folder`
    fit (`_fit`) -> `_chunks` lines up users' collections -> `_spread` computes on each chunk
                 -> `_design` gives those to the taggers' own solvers in place of arrays
"""

try:
    import distributed as _
except ImportError as error:
    raise ImportError(
        "bitkin.distributed needs Dask. Install bitkin with its 'dask' extra, bitkin[dask]: "
        'in a clone, pip install ".[dask]".'
    ) from error

from ._fit import fit
from ._index import ShardedIndex
from ._spread import DataLostError
from ._vector_index import ShardedVectorIndex

__all__ = ["DataLostError", "ShardedIndex", "ShardedVectorIndex", "fit"]

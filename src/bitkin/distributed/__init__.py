"""Search and training on a Dask cluster.

Every task is a pure function of its inputs, so when a worker dies Dask works out again whatever
has a source. Nothing here schedules, transports or retries.

- `_index`: `ShardedIndex`. `_shard` runs on the workers, `_shards` calls it, `_placing` makes new
  shards, and `_folder` has the manifest.
- `_fit`: `fit`. `_chunks` lines up users' collections, `_spread` computes on chunks of rows, and
  `_design` gives those to the taggers' own solvers in place of arrays.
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

__all__ = ["DataLostError", "ShardedIndex", "fit"]

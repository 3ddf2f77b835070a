from collections.abc import Sequence

from typing_extensions import disjoint_base

from ..arrays import Bytes, Floats, Longs, Unsigned
from .centroids import CentroidSet
from .rows import RowReader

@disjoint_base
class Searcher:
    def __init__(
        self,
        stored: RowReader,
        skipped: Bytes,
        centroids: CentroidSet | None = None,
        runs: Sequence[tuple[Longs, Unsigned, Bytes]] = (),
        n_listed: int = 0,
        share: float = 1,
    ) -> None: ...
    def search(
        self,
        tier: int,
        queries: Floats,
        setting: tuple[float, float, float, float],
        distances: Floats,
        rows: Longs,
        own: Longs | None = None,
    ) -> int: ...
    def search_one(
        self, k: int, setting: tuple[float, float, float, float], tier: int, query: object
    ) -> tuple[Floats, Longs] | None: ...
    def rank(
        self,
        tier: int,
        queries: Floats,
        candidates: Longs,
        distances: Floats,
        rows: Longs,
        own: Longs | None = None,
    ) -> int: ...

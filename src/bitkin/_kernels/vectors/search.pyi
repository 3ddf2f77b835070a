from typing_extensions import disjoint_base

from ..arrays import Array, Floats, Longs
from .centroids import CentroidSet
from .rows import RowReader

@disjoint_base
class Workspace: ...

@disjoint_base
class Searcher:
    def __init__(self, reader: RowReader, n_live: int) -> None: ...
    def use_lists(
        self,
        centroids: CentroidSet,
        directory: Array,
        owners: object,
        list_size: float,
        spread: float,
    ) -> None: ...
    def use_rule(
        self,
        ks: Floats,
        weights: Floats,
        levels: Floats,
        centre: Floats | None = None,
        square: float = 0.0,
    ) -> None: ...
    def expected_postings(self, k: int, recall: float, n_allowed: int) -> float: ...
    def search(
        self,
        tier: int,
        queries: Floats,
        selection: object,
        recall: float,
        distances: Floats,
        rows: Longs,
        radius: float = 0.0,
        most_matches: int = 0,
        own: Longs | None = None,
        work: Longs | None = None,
        fixed: tuple[int, float] | None = None,
    ) -> tuple[int, bytes]: ...
    def search_one(
        self, tier: int, query: object, k: int, recall: float, selection: object, most_work: float
    ) -> tuple[Floats, Longs] | None: ...
    def refine(
        self,
        tier: int,
        queries: Floats,
        block: Longs,
        bounds: Floats,
        offsets: Floats,
        is_last: bool,
        distances: Floats,
        tags: Longs,
        radius: float = 0.0,
        most_matches: int = 0,
        own: Longs | None = None,
    ) -> bytes: ...

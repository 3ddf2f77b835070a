from ..arrays import Floats, Longs
from .search import Searcher

max_rounds: int
n_features: int
lists_feature: int

def trace(
    searcher: Searcher,
    tier: int,
    queries: Floats,
    hidden: Floats,
    ks: Longs,
    radius_ks: Longs,
    slack: float,
    patience: int,
    features: Floats,
    n_rounds: Longs,
    distances: Floats,
    tags: Longs,
    estimates: Floats,
) -> None: ...

from ..arrays import Ints, Longs, Reals, Signs, Unsigned

MAX_BATCH: int

def mine_triplets(
    distances: Ints, relation: Signs, n_candidates: int, random: Unsigned, out: Longs
) -> int: ...
def add_rows(values: Reals, rows: Longs, out: Reals) -> None: ...

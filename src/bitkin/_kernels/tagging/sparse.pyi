from ..arrays import Floats, Ints, Longs, Parts

def top_products(
    left: Parts,
    right: Parts,
    budget: float,
    sums: Floats,
    touched: Ints,
    scores: Floats,
    columns: Longs,
) -> None: ...
def pair_products(left: Parts, right: Parts, chosen: Longs, dense: Floats, out: Floats) -> None: ...
def tally(left: Parts, right: Parts, chosen: Longs, slots: Ints, out: Floats) -> None: ...
def sort_lists(matrix: Parts, columns: Ints, values: Floats) -> None: ...

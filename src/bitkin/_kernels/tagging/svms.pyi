from ..arrays import Floats, Ints, Longs, Parts

def fit_svms(
    features: Parts,
    squares: Floats,
    examples: Parts,
    start: Parts,
    penalty: float,
    least: float,
    room: Longs,
    weights: Floats,
    columns: Longs,
    dense: Floats,
    duals: Floats,
    order: Ints,
) -> None: ...

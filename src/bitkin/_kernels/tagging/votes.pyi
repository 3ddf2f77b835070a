from ..arrays import Floats, Ints, Longs

def count_votes(
    indptr: Longs,
    labels: Ints,
    neighbors: Longs,
    weights: Floats,
    candidates: Longs,
    slots: Ints,
    out: Floats,
) -> None: ...
def count_associations(
    indptr: Longs,
    features: Ints,
    values: Floats,
    pair_indptr: Longs,
    labels: Ints,
    pair_counts: Floats,
    feature_counts: Floats,
    rarities: Floats,
    label_counts: Floats,
    own_labels: Floats,
    own_row: float,
    candidates: Longs,
    slots: Ints,
    out: Floats,
) -> None: ...

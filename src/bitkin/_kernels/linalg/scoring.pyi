from ..arrays import Floats, Ints, Longs

def score_and_select(
    indptr: Longs,
    features: Ints,
    values: Floats,
    weight_indptr: Longs,
    labels: Ints,
    weights: Floats,
    scores: Floats,
    top_scores: Floats,
    top_labels: Longs,
) -> None: ...

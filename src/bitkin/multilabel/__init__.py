"""Tagging items from thousands of labels.

`_base` turns any model's scores into predictions. Every model solves (X'X + shift) W = B:

- `_products` and `_design`: X with its intercept, and Y, as products;
- `_solvers`: by an eigendecomposition or by conjugate gradients;
- `_tuning`: the "auto" penalty, and the threshold of `predict`;
- `_admm`: the same with an L1 term.

REML and its relatives score labels as XUV + XH (`_linear`). `_lowrank` updates U and V, and
`_tail` solves for H, a block of labels at a time.

A Tagger weights the features (`_weighting`), and fits its sources (`_training`): `_ridge`,
`_landmarks`, `_neighbors` and `_associations`. `_evidence` gathers what they say of a row's
candidate labels, and `_reranker` makes probabilities of that.

SLEEC embeds the labels cluster by cluster (`_local`).
"""

from ._seams import check_params, note_options, noted_options, training_counts
from .linear import (
    CPLSTClassifier,
    DivideAndConquerREML,
    LEMLClassifier,
    PLSTClassifier,
    REMLClassifier,
)
from .sleec import SLEECClassifier
from .tagger import Explanation, Tagger
from .text import TagPipeline, TextTagger

__all__ = [
    "CPLSTClassifier",
    "DivideAndConquerREML",
    "Explanation",
    "LEMLClassifier",
    "PLSTClassifier",
    "REMLClassifier",
    "SLEECClassifier",
    "TagPipeline",
    "Tagger",
    "TextTagger",
]

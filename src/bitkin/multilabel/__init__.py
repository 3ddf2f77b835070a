"""Tagging items from thousands of labels.

Every model scores labels as XUV + XH: a low-rank part, and for REML a sparse one. They share:

- `_design`: X with its intercept, as products;
- `_solvers`: (X'X + shift) W = B, by an eigendecomposition or by conjugate gradients;
- `_lowrank`: the updates of U and V, which need products with only a few columns;
- `_tuning`: the "auto" penalty, and the threshold of `predict`;
- `_linear` and `_base`: `fit`, and prediction.

`_tail` solves for REML's H, a block of labels at a time.
"""

from ._divide import DivideAndConquerREML
from ._lsdr import CPLSTClassifier, LEMLClassifier, PLSTClassifier
from ._pipeline import TagPipeline
from ._reml import REMLClassifier

__all__ = [
    "CPLSTClassifier",
    "DivideAndConquerREML",
    "LEMLClassifier",
    "PLSTClassifier",
    "REMLClassifier",
    "TagPipeline",
]

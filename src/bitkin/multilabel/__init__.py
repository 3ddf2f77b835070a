"""Tagging items from thousands of labels.

    text/                        TextTagger and TagPipeline: features, and then any tagger
    tagger/   sleec/   linear/   three unrelated models: Tagger; SLEEC; REML and its relatives
    core/                        their base class, weighting, ridge regression and tuning

Every `fit` starts in core/_base.py, which checks X and y, and then calls the model's `_fit`.
"""

from ._seams import check_params, note_options, noted_options, training_counts
from .linear import (
    ChosenModel,
    CPLSTClassifier,
    DivideAndConquerREML,
    LEMLClassifier,
    PLSTClassifier,
    REMLClassifier,
)
from .sleec import SLEECClassifier
from .tagger import Explanation, Tagger
from .text import TaggerHolder, TagPipeline, TextTagger

__all__ = [
    "CPLSTClassifier",
    "ChosenModel",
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

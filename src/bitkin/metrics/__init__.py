"""Measures of retrieval and of tagging. Each returns a fraction."""

from ._frequency import by_frequency
from ._ranking import (
    MEASURES,
    coverage_at_k,
    label_propensities,
    ndcg_at_k,
    precision_at_k,
    propensities_of_counts,
    psprecision_at_k,
    recall_at_k,
    topk_scorer,
)
from ._retrieval import mean_average_precision, neighbor_precision, neighbor_recall

__all__ = [
    "coverage_at_k",
    "label_propensities",
    "mean_average_precision",
    "ndcg_at_k",
    "neighbor_precision",
    "neighbor_recall",
    "precision_at_k",
    "psprecision_at_k",
    "recall_at_k",
    "topk_scorer",
]

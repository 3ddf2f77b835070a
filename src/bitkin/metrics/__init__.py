"""Measures of retrieval. Each returns a fraction, averaged over the queries."""

from ._retrieval import mean_average_precision, neighbor_precision, neighbor_recall

__all__ = ["mean_average_precision", "neighbor_precision", "neighbor_recall"]

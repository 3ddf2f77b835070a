"""A tagger's figures for rare labels and for common ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._kernels.arrays import Longs

_EDGES = [0, 1, 10, 30, 100, 300, 1000, 10_000]


def by_frequency(
    Y: Any, labels: Longs, ks: list[int], counts: Longs
) -> Iterator[tuple[str, int, float, str, int]]:
    """Yield (measure, k, value, band, its labels), for bands of the labels' training `counts`.

    `labels` has columns of the CSR matrix `Y`, or -1. A band's precision is the share of its
    labels' suggestions that are right, and its recall the share of their uses that are suggested.
    """
    bands = np.digitize(counts, _EDGES) - 1
    hits = Y[np.arange(len(labels))[:, None], np.maximum(labels, 0)].toarray() > 0
    suggested, uses = np.where(labels < 0, -1, bands[labels]), bands[Y.indices]
    for band in np.unique(bands):
        low, high = _EDGES[band], _EDGES[band + 1 : band + 2]
        name = "unseen" if not low else f"{low} to {high[0] - 1}" if high else f"{low} or more"
        for k in ks:
            inside = suggested[:, :k] == band
            totals = {"band_precision": inside.sum(), "band_recall": (uses == band).sum()}
            for measure, total in totals.items():
                if total:
                    yield measure, k, hits[:, :k][inside].sum() / total, name, (bands == band).sum()

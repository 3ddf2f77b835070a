"""From queries to hits."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels.arrays import Array
from ..storage import mask_filter
from ..vectors import VectorSnapshot
from . import _rows as rows
from ._columns import Lists, Mask, Numbers, Texts
from ._database import Field, Transaction
from ._results import Hit
from ._table import Table

_OVERSAMPLING = 4  # rows that are searched for, for each document that is wanted

Found = list[tuple[int, float]]  # keys and distances, nearest first


class Search(NamedTuple):
    snapshot: VectorSnapshot
    recall: float
    n_threads: int | None

    def nearest(self, queries: Array, k: int, mask: Mask | None) -> list[Found]:
        allowed = None if mask is None else mask_filter(self.snapshot, mask)
        distances, keys = self.snapshot.search(
            queries, k, recall=self.recall, allowed=allowed, n_threads=self.n_threads
        )
        found = [*map(list, map(zip, keys.tolist(), distances.tolist()))]
        return [own if own[-1][0] >= 0 else [pair for pair in own if pair[0] >= 0] for own in found]

    def one_per(
        self, queries: Array, k: int, mask: Mask | None, table: Table, field: Field
    ) -> list[Found]:
        """The best row of each of the k best documents. A row without the field stands alone."""
        if isinstance(column := table.columns[field.number], Lists):
            raise TypeError(
                f"one_per needs one value a row, but the field {field.name!r} has lists."
            )
        depth, results = min(_OVERSAMPLING * k, len(table.keys)), []
        for place, found in enumerate(self.nearest(queries, depth, mask)):
            best: dict[Any, tuple[int, float]] = {}
            left = mask
            while True:
                places = table.keys.searchsorted([key for key, _ in found])
                for document, pair in zip(_documents(column, places), found, strict=True):
                    best.setdefault(document or pair, pair)
                if len(best) >= k or len(found) < depth:
                    break
                # Long documents have filled the results, so search again without them.
                values = column.values[places]
                is_new = ~np.isin(column.values, values[~column.missing()[places]])
                is_new[places] = False
                left = is_new if left is None else left & is_new
                found = self.nearest(queries[place : place + 1], depth, left)[0]
            results.append(sorted(best.values(), key=lambda pair: pair[::-1])[:k])
        return results


def _documents(column: Numbers | Texts, places: Array) -> list[tuple[Any] | None]:
    own = replace(column, values=column.values[places])
    pairs = zip(own.values.tolist(), own.missing().tolist(), strict=True)
    return [None if is_missing else (value,) for value, is_missing in pairs]


def hits_of(tx: Transaction, found: Found, wanted: list[Field] | None) -> list[Hit]:
    records = rows.records_of(tx, [key for key, _ in found], wanted)
    return [Hit(records[key][0], distance, records[key][1]) for key, distance in found]

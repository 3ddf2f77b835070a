"""The taggers' training data, with its rows on the workers.

Each chunk is itself a `Design` or `Labels`, so the same kernels do the arithmetic.
"""

import operator
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from .._kernels.arrays import Array, Doubles, Floats, Places
from .._util.locks import cached_property
from ..multilabel.core import Design, Labels
from ._chunks import stacked
from ._spread import Spread


def _transposed_times(chunk: Any, columns: Floats) -> Floats:
    return chunk.T @ columns


def _call(chunk: Any, method: str, argument: Any) -> Any:
    return getattr(chunk, method)(argument)


class _Transposed:
    def __init__(self, chunks: Spread) -> None:
        self._chunks = chunks

    def __matmul__(self, product: Spread) -> Floats:
        return self._chunks.summed(_transposed_times, product)


class _Remote:
    """What the two share. A product is a `Spread`, and a transposed product is an array."""

    def __init__(self, chunks: Spread, sizes: list[int], n_columns: int) -> None:
        self._chunks, self._sizes, self._n_columns = chunks, sizes, n_columns

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self._sizes), self._n_columns

    def __matmul__(self, columns: Array) -> Any:
        return self._chunks.then(operator.matmul, np.array(columns, np.float32, order="C"))

    @cached_property
    def T(self) -> Any:
        return _Transposed(self._chunks)

    def _with_rows(self, method: str, rows: Places) -> tuple[Spread, list[int]]:
        """Call a method on each chunk that has any of these rows, with their places in it."""
        starts = np.cumsum([0, *self._sizes])
        shares = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        used = [number for number, share in enumerate(shares) if len(share)]
        futures = self._chunks.futures()
        chosen = Spread(self._chunks.client, [futures[number] for number in used])
        places = chosen.beside([shares[number] - starts[number] for number in used])
        return chosen.then(_call, method, places).kept(), [len(shares[number]) for number in used]

    def sample(self, rows: Places) -> Any:
        return stacked(*self._with_rows("sample", rows)[0].gathered())


class RemoteDesign(_Remote, Design):
    in_memory = False

    def __init__(self, chunks: Spread, sizes: list[int], n_columns: int, layout: Any) -> None:
        super().__init__(chunks, sizes, n_columns)
        self._layout, self.sparse, self.intercept = layout, layout[0], float(np.float32(layout[1]))

    @cached_property
    def n_values(self) -> int:
        return self._chunks.summed(attrgetter("n_values"))

    @cached_property
    def diagonal(self) -> Floats:
        return self._chunks.summed(attrgetter("diagonal"))

    @cached_property
    def largest(self) -> Floats:
        return self._chunks.then(attrgetter("largest")).combined(np.maximum)

    def gram(self, of_rows: bool) -> Doubles:
        return self._chunks.summed(methodcaller("gram", False))

    def rows(self, rows: Places) -> "RemoteDesign":
        return RemoteDesign(*self._with_rows("rows", rows), self._n_columns, self._layout)


class RemoteLabels(_Remote, Labels):
    @cached_property
    def counts(self) -> Doubles:
        return self._chunks.summed(attrgetter("counts"))

    def rows(self, rows: Places) -> "RemoteLabels":
        return RemoteLabels(*self._with_rows("rows", rows), self._n_columns)

    def columns(self, labels: Places) -> "RemoteLabels":
        return RemoteLabels(
            self._chunks.then(_call, "columns", labels).kept(), self._sizes, len(labels)
        )

    def block(self, labels: slice) -> Any:
        return self._chunks.then(_call, "block", labels)

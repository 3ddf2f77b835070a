"""What the indexes of packed codes share, however they compare them."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import as_numbers
from ..io.format import Field, State
from ..storage import AnyIds, Buffer, IdsLike, Index, Snapshot, take
from .codes import Codes, as_codes, check_n_bits, n_words


def as_batch(rows: Any, width: int, name: str) -> tuple[Any, int | slice]:
    """One vector a row, and what to take of their results: the only row, for a 1-D vector."""
    if hasattr(rows, "toarray"):  # it keeps its own error
        return rows, slice(None)
    array = as_numbers(rows, name)
    if array.shape == (0,):
        return np.empty((0, width), np.float32), slice(None)
    return (array[np.newaxis], 0) if array.ndim == 1 else (array, slice(None))


@dataclass(frozen=True, eq=False, kw_only=True)
class CodeSnapshot(Snapshot):
    """Its codes are one array, which is compacted once a fifth of them have tombstones."""

    buffer: Buffer
    n_bits: int
    runs: tuple[Any, ...] = ()  # what a subclass builds over each run of consecutive rows

    @classmethod
    def holding(cls, codes: Codes, ids: AnyIds | None, next_id: int, n_bits: int) -> Self:
        return cls.of(len(codes), ids, next_id, buffer=Buffer(codes), n_bits=n_bits)

    @property
    def data(self) -> Codes:
        return self.buffer.first(self.size)

    @property
    def row_bytes(self) -> int:
        return 8 * n_words(self.n_bits)

    def get(self, ids: IdsLike) -> Codes:
        return take(self.data, self.rows_of(ids))

    def added(self, codes: Codes, given: IdsLike | None) -> tuple[Self, AnyIds]:
        longer, ids = self.extended(len(codes), given)
        self.buffer.append(self.size, codes)
        return longer.indexed(), ids

    def upserted(self, codes: Codes, given: IdsLike) -> Self:
        longer = self.replaced(len(codes), given)[0]
        self.buffer.append(self.size, codes)
        return longer._compacted_if_due().indexed()

    def without(self, given: IdsLike, n_threads: int) -> Self:
        return self.removed(given)[0]._compacted_if_due().indexed()

    def indexed(self) -> Self:
        """With runs that cover all but the last few rows."""
        return self

    def _compacted_if_due(self) -> Self:
        return self.compacted() if 5 * self.n_removed >= self.size else self

    def compacted(self) -> Self:
        if not self.n_removed:
            return self
        rows = self.live_rows()
        return self.renumbered(rows, buffer=Buffer(take(self.data, rows)), runs=())

    def detached(self) -> Self:
        return replace(super().detached(), buffer=Buffer(self.data))


AnyCodes = TypeVar("AnyCodes", bound=CodeSnapshot)


class CodeIndex(Index[AnyCodes]):
    """Packed codes of one length, under ids."""

    _n_bits: Annotated[int, Field("n_bits")]

    def __init__(self, n_bits: int) -> None:
        n_bits = check_n_bits(n_bits)
        no_codes = np.empty((0, n_words(n_bits)), np.uint64)
        super().__init__(self._snapshot_type.holding(no_codes, None, 0, n_bits))

    @property
    def n_bits(self) -> int:
        """The length of a code."""
        return self._snapshot.n_bits

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} codes of {self.n_bits} bits>"

    def add(self, codes: ArrayLike, ids: IdsLike | None = None) -> AnyIds:
        """Copy codes into the index. After an error the index is as it was.

        Parameters
        ----------
        codes : packed codes, one a row
        ids : array-like of int or of str, optional
            Distinct, and not now in the index. An index's ids are all text, or all whole numbers
            that are not negative. The default counts up from the largest id that the index has
            ever held, starting at 0.

        Returns
        -------
        ids : int64 array, or object array of str
        """
        words = as_codes(codes, self.n_bits, "codes")
        with self._writing:
            self._snapshot, added = self._snapshot.added(words, ids)
        return added

    def upsert(self, codes: ArrayLike, ids: IdsLike) -> None:
        """Add codes, in place of any that have these ids. No search sees one of them missing.

        A replaced code counts as added last. After an error the index is as it was.

        Parameters
        ----------
        codes : packed codes, one a row
        ids : array-like of int or of str

        Examples
        --------
        >>> from bitkin import FlatIndex, pack_bits
        >>> index = FlatIndex(2)
        >>> index.upsert(pack_bits([[1, 0], [0, 1]]), ["a", "b"])
        >>> index.upsert(pack_bits([[1, 1], [0, 0]]), ["a", "c"])
        >>> index.ids
        array(['b', 'a', 'c'], dtype=object)
        """
        words = as_codes(codes, self.n_bits, "codes")
        with self._writing:
            self._snapshot = self._snapshot.upserted(words, ids)

    def get(self, ids: IdsLike) -> Codes:
        """The codes with these ids, as uint64 words. An unknown id is an error.

        Parameters
        ----------
        ids : array-like of shape (n,), of int or of str

        Returns
        -------
        uint64 array of shape (n, ceil(n_bits / 64))
        """
        return self._snapshot.get(ids)

    def _contents(self) -> State:
        return self._contents_of(self._snapshot.compacted())

    def _contents_of(self, snapshot: AnyCodes) -> State:
        return self._saved_ids(snapshot) | {"_data": snapshot.data, "_n_bits": snapshot.n_bits}

    def _adopt(self, contents: State) -> None:
        n_bits = check_n_bits(contents["_n_bits"])
        codes = as_codes(contents["_data"], n_bits, "codes")
        snapshot = self._snapshot_of(contents, buffer=Buffer(codes), n_bits=n_bits)
        Index.__init__(self, self._with_runs(snapshot, contents))

    def _with_runs(self, snapshot: AnyCodes, contents: State) -> AnyCodes:
        return snapshot.indexed()

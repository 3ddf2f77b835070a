"""What the indexes of packed codes share, however they compare them."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import as_numbers
from ..io.format import Field, State
from ..storage import AnyIds, IdsLike, Index, Store, take
from .codes import Codes, as_codes, check_n_bits, n_words


def as_batch(queries: Any) -> tuple[Any, int | slice]:
    """Queries with one a row, and what to take of their results: the only row, for a 1-D query."""
    if hasattr(queries, "toarray"):  # it keeps its own error
        return queries, slice(None)
    array = as_numbers(queries, "queries")
    return (array[np.newaxis], 0) if array.ndim == 1 else (array, slice(None))


class CodeIndex(Index):
    """Packed codes of one length, under ids."""

    _n_bits: Annotated[int, Field("n_bits")]

    def __init__(self, n_bits: int) -> None:
        self._n_bits = check_n_bits(n_bits)
        super().__init__(Store.of(np.empty((0, n_words(self._n_bits)), np.uint64), None, 0))

    @property
    def n_bits(self) -> int:
        """The length of a code."""
        return self._n_bits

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
        return self._add(as_codes(codes, self.n_bits, "codes"), ids)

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
        self._upsert(as_codes(codes, self.n_bits, "codes"), ids)

    def get(self, ids: IdsLike) -> Codes:
        """The codes with these ids, as uint64 words. An unknown id is an error.

        Parameters
        ----------
        ids : array-like of shape (n,), of int or of str

        Returns
        -------
        uint64 array of shape (n, ceil(n_bits / 64))
        """
        store = self._store
        return take(store.data, self._rows_of(store, ids))

    def _contents_of(self, store: Store) -> State:
        return super()._contents_of(store) | {"_n_bits": self.n_bits}

    def _adopt(self, contents: State) -> None:
        self._n_bits = check_n_bits(contents["_n_bits"])
        super()._adopt(contents | {"_data": as_codes(contents["_data"], self.n_bits, "codes")})

"""The exact scan, as an index."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.validation import as_real_matrix, check_int, check_magnitude
from ._codes import as_codes, check_n_bits, n_words
from ._store import Ids, Store, as_ids
from ._topk import asymmetric_method, hamming_method, top_k

MAX_K = 2**31 - 1


class FlatIndex:
    """Exact Hamming search, by a scan of every code.

    Wherever it takes codes, it takes the uint64 words of `pack_bits`, the uint8 rows of
    `numpy.packbits` and faiss, or the int8 rows of sentence-transformers.

    Parameters
    ----------
    n_bits : int
        The length of a code, from 1 to 65,536.

    Examples
    --------
    >>> from bitkin import pack_bits
    >>> index = FlatIndex(4)
    >>> index.add(pack_bits([[1, 1, 1, 1], [0, 0, 0, 0], [1, 0, 0, 0]]))
    >>> distances, ids = index.search(pack_bits([[1, 0, 0, 0]]), k=2)
    >>> distances.tolist(), ids.tolist()
    ([[0, 1]], [[2, 1]])
    """

    def __init__(self, n_bits: int) -> None:
        self._n_bits = check_n_bits(n_bits)
        self._store = Store(np.empty((0, n_words(self._n_bits)), np.uint64), None, 0, 0)
        self._writing = threading.Lock()

    @property
    def n_bits(self) -> int:
        """The length of a code."""
        return self._n_bits

    def __len__(self) -> int:
        return self._store.size

    def __repr__(self) -> str:
        return f"<FlatIndex of {len(self):,} codes of {self.n_bits} bits>"

    def add(self, codes: ArrayLike, ids: ArrayLike | None = None) -> None:
        """Copy codes into the index. After an error the index is as it was.

        Parameters
        ----------
        codes : packed codes, one a row
        ids : array-like of int, optional
            Distinct, not negative, and not yet in the index. The default counts up from the
            largest id so far, starting at 0.
        """
        words = as_codes(codes, self.n_bits, "codes")
        new_ids = None if ids is None else as_ids(ids, "ids")
        with self._writing:
            self._store = self._store.extended(words, new_ids)

    def search(
        self, queries: ArrayLike, k: int, *, n_threads: int | None = None
    ) -> tuple[NDArray[np.int32], Ids]:
        """Find the k nearest codes to each query.

        Parameters
        ----------
        queries : packed codes, one a row
        k : int
        n_threads : int, optional
            The default is every CPU that the process may use. The result does not depend on it.

        Returns
        -------
        distances : int32 array of shape (len(queries), k)
        ids : int64 array of shape (len(queries), k)
            Nearest first, with ties going to the code added first. Where the index has fewer
            than k codes, the remaining places hold id -1 and distance 2**31 - 1.
        """
        words = as_codes(queries, self.n_bits, "queries")
        k, store = check_int(k, "k", 1, MAX_K), self._store
        distances, rows = top_k(hamming_method(words.shape[1]), store.codes, words, k, n_threads)
        return distances, store.ids_at(rows)

    def search_asymmetric(
        self, weights: ArrayLike, k: int, *, n_threads: int | None = None
    ) -> tuple[NDArray[np.float32], Ids]:
        """Find, exactly, the k codes with the largest `weights @ (code as -1 and +1)`.

        The query is not rounded to bits, so this finds better neighbours than `search`, from
        the same index, in more time.

        Parameters
        ----------
        weights : array-like of shape (n, n_bits)
            Usually `hasher.query_weights(X)`.
        k : int
        n_threads : int, optional

        Returns
        -------
        scores : float32 array of shape (n, k)
        ids : int64 array of shape (n, k)
            Largest first, with ties going to the code added first. Where the index has fewer
            than k codes, the remaining places hold id -1 and score -inf.

        Examples
        --------
        >>> from bitkin import pack_bits
        >>> index = FlatIndex(2)
        >>> index.add(pack_bits([[1, 0], [0, 1]]))
        >>> index.search_asymmetric([[0.25, 1.0]], k=2)
        (array([[ 0.75, -0.75]], dtype=float32), array([[1, 0]]))
        """
        weights = as_real_matrix(weights, "weights")
        if weights.shape[1] != self.n_bits or weights.dtype.kind in "bu":
            raise ValueError(
                f"weights must have a signed number for each of the {self.n_bits} bits, but has "
                f"{weights.shape[1]} {weights.dtype} columns. Use hasher.query_weights(X)."
            )
        check_magnitude(weights, "weights")
        k, store = check_int(k, "k", 1, MAX_K), self._store
        method = asymmetric_method(n_words(self.n_bits))
        costs, rows = top_k(method, store.codes, weights, k, n_threads)
        return np.subtract(0, costs, out=costs), store.ids_at(rows)

    def __getstate__(self) -> dict[str, Any]:
        store = self._store
        return {
            "n_bits": self.n_bits,
            "codes": store.codes,
            "ids": None if store.id_buffer is None else store.ids,
            "next_id": store.next_id,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        FlatIndex.__init__(self, state["n_bits"])
        codes = as_codes(state["codes"], self.n_bits, "codes")
        ids = state["ids"]
        if ids is not None and (ids.dtype != np.int64 or ids.shape != (len(codes),)):
            raise ValueError("The ids do not match the codes.")
        self._store = Store(codes, ids, len(codes), check_int(state["next_id"], "next_id", 0))

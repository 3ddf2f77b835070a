"""`FlatIndex`, and the searches of codes that `MultiIndex` shares with it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Floats, Ints
from .._util.arrays import as_numbers
from .._util.validation import as_real_matrix, check_int, check_magnitude, check_real, not_finite
from ..storage import (
    MAX_K,
    NO_MARKS,
    Allowed,
    AnyIds,
    Ids,
    Selection,
    Store,
    View,
    selection_of,
    take,
)
from ._base import CodeIndex, as_batch
from ._groups import keepers_of
from .codes import Codes, as_queries, n_words
from .scan import (
    Finder,
    asymmetric_method,
    hamming_method,
    nearest,
    scan_within,
    top_k,
    view_for,
    within,
)

Distances = Ints


def as_weights(weights: ArrayLike, n_bits: int) -> Array:
    weights = as_real_matrix(weights, "weights")
    if weights.shape[1] != n_bits or weights.dtype.kind in "bu":
        raise ValueError(
            f"weights must have a signed number for each of the {n_bits} bits, but has "
            f"{weights.shape[1]} {weights.dtype} columns. Use hasher.query_weights(X)."
        )
    check_magnitude(weights, "weights")
    return weights


def check_radius(radius: Any, n_bits: int) -> int:
    return min(check_int(radius, "radius", 0), n_bits)


def _best_first(prefer: ArrayLike, n_rows: int) -> Ids:
    values = as_numbers(prefer, "prefer")
    if values.dtype.kind not in "biufmM":
        raise TypeError(f"prefer must hold numbers or dates, but has dtype {values.dtype}.")
    if values.shape != (n_rows,):
        raise ValueError(
            f"prefer must have one number for each of the {n_rows:,} ids, "
            f"but has shape {values.shape}."
        )
    if (missing := values != values).any():
        raise not_finite("prefer", np.nan, int(missing.argmax()))
    # Sorting backwards keeps equals in order, where negating would wrap unsigned numbers round.
    return n_rows - 1 - np.argsort(values[::-1], kind="stable")[::-1]


class HammingIndex(CodeIndex):
    """Searches of packed codes, by the scan. A subclass may find the same answers more quickly."""

    def search(
        self, queries: ArrayLike, k: int, *, allowed: Allowed = None, n_threads: int | None = None
    ) -> tuple[Distances, AnyIds]:
        """Find the k nearest codes to each query.

        Parameters
        ----------
        queries : packed codes, one a row
            A single 1-D code gives 1-D results.
        k : int
        allowed : array-like of ids, or a filter from `filter`, optional
            Search only these ids. Any that are not in the index are passed over.
        n_threads : int, optional
            The default is every CPU that the process may use. The result does not depend on it.

        Returns
        -------
        distances : int32 array of shape (len(queries), k)
        ids : int64 array of shape (len(queries), k)
            Nearest first, with ties going to the code added first. Where there are fewer
            than k codes, the remaining places hold id -1 and distance 2**31 - 1. Text ids come
            in an object array, with None in those places.
        """
        words, shown = as_queries(queries, self._n_bits)
        k, store = check_int(k, "k", 1, MAX_K), self._store
        distances, rows = self._nearest(store, selection_of(store, allowed), words, k, n_threads)
        if shown == 0:
            distances, rows = distances[0], rows[0]
        return distances, store.ids_at(rows)

    def range_search(
        self,
        queries: ArrayLike,
        radius: int,
        *,
        allowed: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, Distances, AnyIds]:
        """Find every code that differs from a query in at most `radius` bits.

        Parameters
        ----------
        queries : packed codes, one a row, or a single 1-D code
        radius : int
        allowed, n_threads : optional
            As for `search`.

        Returns
        -------
        offsets : int64 array of shape (len(queries) + 1,)
        distances : int32 array
        ids : array
            Query i has the places `offsets[i]:offsets[i + 1]` of these two, in the order of
            `search`.

        Raises
        ------
        MemoryError
            If the result would not fit, before the memory runs out.

        Examples
        --------
        >>> from bitkin import FlatIndex, pack_bits
        >>> index = FlatIndex(3)
        >>> index.add(pack_bits([[1, 1, 1], [0, 0, 1], [0, 0, 0]]))
        array([0, 1, 2])
        >>> index.range_search(pack_bits([[0, 0, 0], [1, 1, 1]]), radius=1)
        (array([0, 2, 3]), array([0, 1, 0], dtype=int32), array([2, 1, 0]))
        """
        words = as_queries(queries, self.n_bits)[0]
        radius, store = check_radius(radius, self.n_bits), self._store
        find, view = self._finder(store, selection_of(store, allowed), len(words))
        offsets, distances, rows = within(find, view, words, radius, None, n_threads)
        return offsets, distances, store.ids_at(rows)

    def near_duplicates(
        self, radius: int, *, n_threads: int | None = None
    ) -> tuple[AnyIds, AnyIds, Distances]:
        """Find each pair of codes in the index that differ in at most `radius` bits, once.

        Parameters
        ----------
        radius : int
        n_threads : int, optional

        Returns
        -------
        ids_a, ids_b : arrays
            `ids_a` has the one of each pair that was added first, in the order of adding. Its
            partners are in the order of `search`.
        distances : int32 array

        Examples
        --------
        >>> from bitkin import FlatIndex, pack_bits
        >>> index = FlatIndex(3)
        >>> index.add(pack_bits([[1, 1, 1], [0, 0, 1], [0, 0, 0]]))
        array([0, 1, 2])
        >>> index.near_duplicates(radius=1)
        (array([1]), array([2]), array([1], dtype=int32))
        """
        radius, store = check_radius(radius, self.n_bits), self._store
        find, view = self._finder(store, store.selection, len(store))
        own = store.live_rows()
        queries = take(view.codes, own) if store.n_removed else view.codes
        offsets, distances, rows = within(find, view, queries, radius, own, n_threads)
        return store.ids_at(own.repeat(np.diff(offsets))), store.ids_at(rows), distances

    def duplicate_groups(
        self, radius: int, *, prefer: ArrayLike | None = None, n_threads: int | None = None
    ) -> tuple[AnyIds, AnyIds]:
        """Choose which of the near-duplicates to keep.

        The most preferred code is kept, in place of all within the radius of it; then the most
        preferred of the rest, and so on. So each code is within the radius of its keeper, no two
        keepers are within it of each other, and groups never chain. Memory is linear in the codes.

        Parameters
        ----------
        radius : int
            The most bits in which a code may differ from its keeper.
        prefer : array-like of shape (len(index),), optional
            A number or a date for each code, in the order of `ids`. The highest is kept, and of
            equals the one added first.
        n_threads : int, optional
            As for `search`.

        Returns
        -------
        ids : array of shape (len(index),)
            Every id, in the order of adding.
        keepers : array of shape (len(index),)
            The id that is kept in the place of each, which for a keeper is its own.

        Examples
        --------
        >>> from bitkin import FlatIndex, from_hex
        >>> index = FlatIndex(8)
        >>> index.upsert(from_hex(["f0", "f1", "0f"]), ["small.jpg", "large.jpg", "other.jpg"])
        >>> index.duplicate_groups(radius=2, prefer=[640, 4000, 800])[1]
        array(['large.jpg', 'large.jpg', 'other.jpg'], dtype=object)
        """
        radius, store = check_radius(radius, self.n_bits), self._store
        rows = store.live_rows()
        order = np.arange(len(rows)) if prefer is None else _best_first(prefer, len(rows))
        ranked, keepers = rows[order], np.empty_like(rows)
        keepers[order] = ranked[keepers_of(store.data, ranked, self.n_bits, radius, n_threads)]
        return store.ids_at(rows), store.ids_at(keepers)

    def match(
        self,
        queries: ArrayLike,
        *,
        ratio: float | None = 0.8,
        mutual: bool = True,
        allowed: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, AnyIds, Distances]:
        """Pair queries with their nearest codes, where the pairing is clear, as for image features.

        Parameters
        ----------
        queries : packed codes, one a row
        ratio : float or None
            Lowe's test: the nearest code's distance must be less than this share of the second's.
            None turns it off.
        mutual : bool
            The query must also be the nearest of all the queries to that code. Of several that are
            as near, the first counts.
        allowed, n_threads : optional
            As for `search`.

        Returns
        -------
        query_rows : int64 array of shape (n_matches,)
            In rising order.
        ids : array of shape (n_matches,)
        distances : int32 array of shape (n_matches,)

        Examples
        --------
        >>> from bitkin import FlatIndex, from_hex
        >>> index = FlatIndex(8)
        >>> index.upsert(from_hex(["f0", "0f"]), [10, 11])
        >>> index.match(from_hex(["ff", "0e"]))
        (array([1]), array([11]), array([1], dtype=int32))
        """
        words, store = as_queries(queries, self.n_bits)[0], self._store
        if ratio is not None:
            ratio = check_real(ratio, "ratio", 0, 1, above=True)
        distances, rows = self._nearest(store, selection_of(store, allowed), words, 2, n_threads)
        is_clear = True if ratio is None else distances[:, 0] < ratio * distances[:, 1]
        kept = np.flatnonzero((rows[:, 0] >= 0) & is_clear)
        if mutual:
            every = Selection(len(words), len(words), skipped=NO_MARKS)
            back = nearest(words, every, take(store.data, rows[kept, 0]), 1, n_threads)[1]
            kept = kept[back[:, 0] == kept]
        return kept, store.ids_at(rows[kept, 0]), distances[kept, 0]

    def search_asymmetric(
        self, weights: ArrayLike, k: int, *, allowed: Allowed = None, n_threads: int | None = None
    ) -> tuple[Floats, AnyIds]:
        """Find, exactly, the k codes with the largest `weights @ (code as -1 and +1)`.

        The query is not rounded to bits, so this finds better neighbours than `search`, from
        the same index, in more time.

        Parameters
        ----------
        weights : array-like of shape (n, n_bits)
            Usually `hasher.query_weights(X)`. A single 1-D row gives 1-D results.
        k : int
        allowed, n_threads : optional
            As for `search`.

        Returns
        -------
        scores : float32 array of shape (n, k)
        ids : array of shape (n, k)
            Largest first, with ties going to the code added first. Where the index has fewer
            than k codes, the remaining places hold id -1, or None, and score -inf.

        Examples
        --------
        >>> from bitkin import FlatIndex, pack_bits
        >>> index = FlatIndex(2)
        >>> index.add(pack_bits([[1, 0], [0, 1]]))
        array([0, 1])
        >>> index.search_asymmetric([[0.25, 1.0]], k=2)
        (array([[ 0.75, -0.75]], dtype=float32), array([[1, 0]]))
        """
        weights, shown = as_batch(weights)
        weights = as_weights(weights, self.n_bits)
        k, store = check_int(k, "k", 1, MAX_K), self._store
        method = asymmetric_method(n_words(self.n_bits))
        view = view_for(method, store.data, selection_of(store, allowed), len(weights))
        costs, rows = top_k(method, view, weights, k, n_threads)
        return np.subtract(0, costs, out=costs)[shown], store.ids_at(rows[shown])

    def _nearest(
        self, store: Store, selection: Selection, queries: Codes, k: int, n_threads: int | None
    ) -> tuple[Distances, Ids]:
        return nearest(store.data, selection, queries, k, n_threads)

    def _finder(self, store: Store, selection: Selection, n_queries: int) -> tuple[Finder, View]:
        """How to search these rows by radius, and the form in which that takes them."""
        method = hamming_method(n_words(self.n_bits))
        return scan_within, view_for(method, store.data, selection, n_queries)


class FlatIndex(HammingIndex, name="FlatIndex"):
    """Exact Hamming search, by a scan of every code.

    Wherever it takes codes, it takes the uint64 words of `pack_bits`, the uint8 rows of
    `numpy.packbits` and faiss, or the int8 rows of sentence-transformers. Any number of threads
    may search it while another changes it: each sees it wholly before or wholly after a change.

    Parameters
    ----------
    n_bits : int
        The length of a code, from 1 to 65,536.

    Examples
    --------
    >>> from bitkin import pack_bits
    >>> index = FlatIndex(4)
    >>> index.add(pack_bits([[1, 1, 1, 1], [0, 0, 0, 0], [1, 0, 0, 0]]))
    array([0, 1, 2])
    >>> distances, ids = index.search(pack_bits([[1, 0, 0, 0]]), k=2)
    >>> distances.tolist(), ids.tolist()
    ([[0, 1]], [[2, 1]])
    """

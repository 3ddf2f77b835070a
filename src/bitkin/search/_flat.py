"""`FlatIndex`, and the searches of codes that `MultiIndex` shares with it."""

from numpy.typing import ArrayLike

from .._kernels.arrays import Floats
from ..storage import (
    Allowed,
    AnyIds,
    Ids,
)
from ._base import CodeIndex
from ._hamming import Distances, HammingSnapshot


class HammingIndex(CodeIndex[HammingSnapshot]):
    """The searches of packed codes by Hamming distance."""

    _snapshot_type = HammingSnapshot

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Distances, AnyIds]:
        """Find the k nearest codes to each query.

        Parameters
        ----------
        queries : packed codes, one a row
            A single 1-D code gives 1-D results.
        k : int
        allowed : array-like of ids, or a filter from `filter`, optional
            Search only these ids. Any that are not in the index are passed over.
        excluded : array-like of ids, or a filter, optional
            Search all but these. It wins over `allowed`.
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
        return self._snapshot.search(
            queries, k, allowed=allowed, excluded=excluded, n_threads=n_threads
        )

    def range_search(
        self,
        queries: ArrayLike,
        radius: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, Distances, AnyIds]:
        """Find every code that differs from a query in at most `radius` bits.

        Parameters
        ----------
        queries : packed codes, one a row, or a single 1-D code
        radius : int
        allowed, excluded, n_threads : optional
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
        return self._snapshot.range_search(
            queries, radius, allowed=allowed, excluded=excluded, n_threads=n_threads
        )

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
        return self._snapshot.near_duplicates(radius, n_threads=n_threads)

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
        return self._snapshot.duplicate_groups(radius, prefer=prefer, n_threads=n_threads)

    def match(
        self,
        queries: ArrayLike,
        *,
        ratio: float | None = 0.8,
        mutual: bool = True,
        allowed: Allowed = None,
        excluded: Allowed = None,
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
        allowed, excluded, n_threads : optional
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
        return self._snapshot.match(
            queries,
            ratio=ratio,
            mutual=mutual,
            allowed=allowed,
            excluded=excluded,
            n_threads=n_threads,
        )

    def search_asymmetric(
        self,
        weights: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Floats, AnyIds]:
        """Find, exactly, the k codes with the largest `weights @ (code as -1 and +1)`.

        The query is not rounded to bits, so this finds better neighbours than `search`, from
        the same index, in more time.

        Parameters
        ----------
        weights : array-like of shape (n, n_bits)
            Usually `hasher.query_weights(X)`. A single 1-D row gives 1-D results.
        k : int
        allowed, excluded, n_threads : optional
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
        return self._snapshot.search_asymmetric(
            weights, k, allowed=allowed, excluded=excluded, n_threads=n_threads
        )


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

"""The exact scan, as an index."""

from ._index import Index


class FlatIndex(Index, name="FlatIndex"):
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
    >>> distances, ids = index.search(pack_bits([[1, 0, 0, 0]]), k=2)
    >>> distances.tolist(), ids.tolist()
    ([[0, 1]], [[2, 1]])
    """

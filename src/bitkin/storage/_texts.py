"""Text ids as two plain arrays, which a file can hold: their bytes, and where each ends."""

from itertools import pairwise

import numpy as np

from .._kernels.arrays import Bytes, Longs
from ._ids import AnyIds

# Python's names of files can hold lone surrogates, which strict UTF-8 refuses.
_ENCODING = "utf-8", "surrogatepass"


def pack_texts(texts: AnyIds) -> dict[str, Bytes | Longs]:
    encoded = [text.encode(*_ENCODING) for text in texts.tolist()]
    ends = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    return {"utf8": np.frombuffer(b"".join(encoded), np.uint8), "ends": ends}


def unpack_texts(utf8: Bytes, ends: Longs) -> AnyIds:
    raw, edges = utf8.tobytes(), np.append(0, ends)
    if edges[-1] != len(raw) or (edges[1:] < edges[:-1]).any():
        raise ValueError("The ends of the text ids do not fit their bytes.")
    texts = [raw[start:end].decode(*_ENCODING) for start, end in pairwise(edges.tolist())]
    return np.array(texts, object)

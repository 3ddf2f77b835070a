"""Every kind of index, so that one suite tests what they share."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from bitkin import FlatIndex, MultiIndex, TanimotoIndex, VectorIndex, unpack_bits


class Kind(NamedTuple):
    new: Callable  # makes an empty index
    rows: Callable = np.asarray  # turns codes of one word into what that index takes


def as_vectors(codes):
    """Their squared distances are the codes' Hamming distances."""
    return unpack_bits(np.atleast_2d(codes), 64).astype(np.float32).reshape(*codes.shape[:-1], 64)


KINDS = {
    "flat": Kind(partial(FlatIndex, 64)),
    "multi": Kind(partial(MultiIndex, 64)),
    "tanimoto": Kind(partial(TanimotoIndex, 64)),
    "vectors": Kind(partial(VectorIndex, 64, "euclidean", store="float32"), as_vectors),
}


@pytest.fixture(params=KINDS)
def kind(request, tiny_tables, tiny_lists):
    return KINDS[request.param]

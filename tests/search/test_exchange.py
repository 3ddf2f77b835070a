"""Codes to and from other libraries, which are run for real."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, pack_bits, unpack_bits

VECTORS = np.random.default_rng(0).standard_normal((300, 104), np.float32)


def index_of(codes):
    index = FlatIndex(104)
    index.add(codes)
    return index


def test_codes_from_faiss_and_back():
    faiss = pytest.importorskip("faiss")
    peer = faiss.IndexBinaryFlat(104)
    peer.add(np.packbits(VECTORS > 0, axis=1))
    index = index_of(peer.reconstruct_n())
    octets = index.get(index.ids).view(np.uint8)[:, :13]
    assert_array_equal(octets, peer.reconstruct_n())
    assert_array_equal(index.search(octets, 9)[0], peer.search(octets, 9)[0])
    # faiss's radius is exclusive.
    assert_array_equal(index.range_search(octets, 42)[0], peer.range_search(octets, 43)[0])


def test_the_lsh_of_faiss_packs_the_low_bit_first():
    faiss = pytest.importorskip("faiss")
    theirs = faiss.IndexLSH(104, 104, False, False).sa_encode(VECTORS)
    assert_array_equal(unpack_bits(theirs, 104, bitorder="little"), VECTORS > 0)
    assert_array_equal(index_of(theirs).get(range(300)), pack_bits(VECTORS, bitorder="little"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("precision", ["binary", "ubinary"])
def test_both_forms_of_sentence_transformers(precision):
    theirs = pytest.importorskip("sentence_transformers").quantize_embeddings(VECTORS, precision)
    index = index_of(theirs)
    assert_array_equal(index.get(index.ids), pack_bits(VECTORS))
    assert_array_equal(index.search(theirs, 1)[1].ravel(), index.ids)
    assert_array_equal(index.search_asymmetric(VECTORS, 1)[1].ravel(), index.ids)

import numpy as np
import pytest
import reference
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bitkin import hamming_distances, pack_bits, unpack_bits


@given(st.integers(0, 5), st.integers(1, 200), st.sampled_from(["big", "little"]))
def test_codes_are_packbits_padded_with_zeros_and_unpack_again(n, n_bits, order):
    x = np.random.default_rng(n_bits).integers(-1, 2, (n, n_bits))
    codes = pack_bits(x, bitorder=order)
    expected = np.packbits(x > 0, axis=1, bitorder=order)
    assert codes.dtype == np.uint64
    assert codes.flags.c_contiguous
    assert_array_equal(
        codes.view(np.uint8), np.pad(expected, ((0, 0), (0, -expected.shape[1] % 8)))
    )
    for form in codes, expected, (expected.astype(int) - 128).astype(np.int8):
        assert_array_equal(unpack_bits(form, n_bits, bitorder=order), x > 0)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ([1, 0], ValueError, "2-D"),
        ([[1.0], [np.nan]], ValueError, "NaN in row 1"),
        ([["a"]], TypeError, "real numbers"),
        (np.zeros((1, 0)), ValueError, "from 1 to 65,536"),
        (np.zeros((1, 65_537)), ValueError, "from 1 to 65,536"),
        (scipy.sparse.eye(2), TypeError, "toarray"),
    ],
)
def test_pack_bits_refuses(x, error, message):
    with pytest.raises(error, match=message):
        pack_bits(x)


def test_unpacking_in_the_wrong_order_is_caught_by_the_padding():
    with pytest.raises(ValueError, match="padding"):
        unpack_bits(pack_bits([[1, 1, 1]]), 3, bitorder="little")


@pytest.mark.parametrize("words", [*range(1, 19), 33, 1024])
def test_distances_match_numpy_at_every_width(tier, words):
    rng = np.random.default_rng(words)
    a = reference.random_bits(rng, 3, 64 * words - 3 * (words % 2))
    b = np.vstack([~a, reference.random_bits(rng, 70, a.shape[1]), a])
    for n in 0, 1, 8, 9, 16, 17, 76:
        result = hamming_distances(pack_bits(a), pack_bits(b[:n]))
        assert result.dtype == np.int32
        assert_array_equal(result, reference.distances(a, b[:n]))


@pytest.mark.parametrize("shape", [(2, 20_000), (3000, 5), (300, 300)])
def test_distances_are_the_same_on_threads(tier, tiny_steps, shape):
    a, b = (reference.random_bits(np.random.default_rng(n), n, 100) for n in shape)
    result = hamming_distances(pack_bits(a), pack_bits(b), n_threads=3)
    assert_array_equal(result, reference.distances(a, b))


def test_distances_take_bytes_beside_words_and_default_to_all_pairs():
    bits = reference.random_bits(np.random.default_rng(0), 9, 24)
    words, octets = pack_bits(bits), np.packbits(bits, axis=1)
    for pair in (words,), (words, octets), (octets, words):
        assert_array_equal(hamming_distances(*pair), reference.distances(bits, bits))


def test_distances_refuse_two_widths():
    with pytest.raises(ValueError, match="b has 4 uint8 columns"):
        hamming_distances(np.zeros((1, 3), np.uint8), np.zeros((1, 4), np.uint8))


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"needs 93,132\.3 GiB"):
        hamming_distances(np.zeros((5_000_000, 1), np.uint64))

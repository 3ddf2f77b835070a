import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, pack_bits


def index_of(bits):
    index = FlatIndex(bits.shape[1])
    index.add(pack_bits(bits))
    return index


def assert_exact(database, queries, k, n_threads=1):
    distances, ids = index_of(database).search(pack_bits(queries), k, n_threads=n_threads)
    assert (distances.dtype, ids.dtype) == (np.int32, np.int64)
    assert_array_equal((distances, ids), reference.search(database, queries, k))


@given(
    n=st.integers(0, 3000),
    n_queries=st.integers(0, 70),
    n_bits=st.integers(1, 700),
    k=st.integers(1, 20) | st.integers(1, 400),
    kinds=st.tuples(*[st.sampled_from(reference.KINDS)] * 2),
    n_threads=st.integers(1, 4),
)
def test_search_matches_a_stable_sort_of_all_distances(
    tier, tiny_steps, n, n_queries, n_bits, k, kinds, n_threads
):
    rng = np.random.default_rng(n)
    database = reference.random_bits(rng, n, n_bits, kinds[0])
    assert_exact(database, reference.random_bits(rng, n_queries, n_bits, kinds[1]), k, n_threads)


@pytest.mark.parametrize("kind", reference.KINDS)
@pytest.mark.parametrize("words", [*range(1, 10), 12, 16, 17, 40])
def test_many_queries_are_exact_at_every_width(tier, words, kind):
    rng = np.random.default_rng(words)
    database, queries = (reference.random_bits(rng, n, 64 * words, kind) for n in (3001, 7))
    assert_exact(database, np.vstack([queries, ~queries]), 9)


@pytest.mark.parametrize("n_bits", [64, 192, 256, 384, 448, 512, 65_536])
def test_the_greatest_distances_do_not_overflow(tier, n_bits):
    # Nibbles of one set bit give the largest sums that the look-up kernel can see.
    queries = np.array([np.arange(n_bits) % 4 == i for i in range(-1, 4)] * 2)
    for query in queries[:2]:
        database = np.tile(~query, (450, 1))
        database[[300, 400], 0] ^= True
        assert_exact(database, queries, 3)


@pytest.mark.parametrize("n_bits", [64, 128, 192])
def test_few_queries_are_exact_far_into_a_database(tier, n_bits):
    database, queries = (
        reference.random_bits(np.random.default_rng(n), n, n_bits) for n in (60_003, 3)
    )
    assert_exact(database, queries, 4)


def test_a_database_that_keeps_getting_nearer_is_exact(tier):
    database = np.arange(256) < np.linspace(256, 0, 5000)[:, None]
    assert_exact(database, np.zeros((9, 256), bool), 50)


@pytest.mark.parametrize(("n_queries", "k"), [(1, 5), (1100, 5), (3, 2000), (2, 2500)])
@pytest.mark.parametrize("n_threads", [1, 2, 7])
def test_threads_change_nothing(tiny_steps, n_queries, k, n_threads):
    rng = np.random.default_rng(0)
    database, queries = (reference.random_bits(rng, n, 16) for n in (2003, n_queries))
    assert_exact(database, queries, k, n_threads)


def test_memory_does_not_grow_with_queries_times_database():
    codes = np.random.default_rng(0).integers(0, 2**64, (200_000, 1), np.uint64)
    index = FlatIndex(64)
    index.add(codes)
    tracemalloc.start()
    index.search(codes[:2000], 10, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # a byte for each pair would be 4e8


@pytest.fixture
def bits():
    return reference.random_bits(np.random.default_rng(0), 50, 20)


def test_adding_in_pieces_and_in_any_form_gives_the_same_index(bits):
    octets = np.packbits(bits, axis=1)
    index = FlatIndex(20)
    index.add(octets[:0])
    index.add(np.asfortranarray(octets[:10]))
    index.add((octets[10:20].astype(int) - 128).astype(np.int8))
    index.add(np.repeat(pack_bits(bits[20:30]), 2, axis=0)[::2])
    for row in octets[30:]:
        index.add(row[None])
    assert len(index) == 50
    assert_array_equal(index.search(octets, 60), reference.search(bits, bits, 60))


def test_the_index_keeps_its_own_copy(bits):
    codes, ids, index = pack_bits(bits), np.arange(50), FlatIndex(20)
    index.add(codes, ids)
    codes[:], ids[:] = 0, 0
    assert_array_equal(index.search(pack_bits(bits), 3), reference.search(bits, bits, 3))


def test_default_ids_count_up_from_the_largest_and_ties_follow_the_order_of_adding():
    index, code = FlatIndex(8), np.zeros((1, 1), np.uint8)
    for ids in None, [2**40], [7], None:
        index.add(code, ids)
    assert index.search(code, 5)[1].tolist() == [[0, 2**40, 7, 2**40 + 1, -1]]


@pytest.mark.parametrize(
    ("codes", "ids", "error", "message"),
    [
        (np.zeros((2, 20), np.float32), None, TypeError, "float32.*pack_bits"),
        (np.zeros((2, 1), np.int64), None, TypeError, "from_ints"),
        (np.zeros((2, 2), np.uint64), None, ValueError, "2 uint64 columns.*20 bits have 1"),
        (np.zeros((2, 20), np.uint8), None, ValueError, "pack_bits"),
        (np.zeros(3, np.uint8), None, ValueError, "reshape"),
        (np.array([[0, 0, 0], [0, 0, 8]], np.uint8), None, ValueError, "Row 1.*padding"),
        (np.array([[1 << 63]], np.uint64), None, ValueError, "Row 0.*padding"),
        (np.zeros((2, 3), np.uint8), [60], ValueError, "2 rows but 1 ids"),
        (np.zeros((2, 3), np.uint8), [60, 60], ValueError, "60 more than once"),
        (np.zeros((2, 3), np.uint8), [60, 49], ValueError, "49 is already"),
        (np.zeros((2, 3), np.uint8), [60, -1], ValueError, "holds -1"),
        (np.zeros((2, 3), np.uint8), [60.0, 61.0], TypeError, "integers"),
    ],
)
def test_a_refused_add_leaves_the_index_unchanged(bits, codes, ids, error, message):
    index = index_of(bits)
    before = pickle.dumps(index)
    with pytest.raises(error, match=message):
        index.add(codes, ids)
    assert pickle.dumps(index) == before


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be from 1"),
        ({"k": 2.0}, TypeError, "k must be an integer"),
        ({"k": 2**31 - 1}, MemoryError, "GiB"),
        ({"n_threads": 0}, ValueError, "n_threads"),
        ({"queries": np.zeros((1, 20))}, TypeError, "queries has dtype float64"),
    ],
)
def test_search_refuses(bits, arguments, error, message):
    queries = pack_bits(np.tile(bits, (100, 1)))
    with pytest.raises(error, match=message):
        index_of(bits).search(**{"queries": queries, "k": 1, **arguments})


@pytest.mark.parametrize("n_bits", [0, 65_537, 1.5, True])
def test_the_code_length_is_checked(n_bits):
    with pytest.raises((TypeError, ValueError), match="n_bits"):
        FlatIndex(n_bits)


@pytest.mark.parametrize("clone", [copy.copy, lambda index: pickle.loads(pickle.dumps(index))])
def test_a_copy_grows_apart_from_its_original(bits, clone):
    index = index_of(bits[:40])
    index.add(pack_bits(bits[40:41]))  # leaves spare rows
    twin = clone(index)
    twin.add(pack_bits(bits[41:45]))
    index.add(pack_bits(bits[45:]))
    assert_array_equal(twin.search(pack_bits(bits), 3), reference.search(bits[:45], bits, 3))


@pytest.mark.parametrize("k", [1, 3, 100, 6000])
@pytest.mark.parametrize("n_bits", [5, 64, 128, 384, 1000])
def test_one_query_alone_is_answered_as_in_a_batch(tier, n_bits, k):
    bits = reference.random_bits(np.random.default_rng(n_bits), 5003, n_bits)
    (index := FlatIndex(n_bits)).add(codes := pack_bits(bits))
    index.remove(np.arange(0, 5003, 10))
    kept = index.ids
    for row, distances in enumerate(reference.distances(bits[:3], bits[kept])):
        order, found = np.argsort(distances, kind="stable")[:k], index.search(codes[row], k)
        assert_array_equal(found[0][: len(order)], distances[order])
        assert_array_equal(found[1], np.pad(kept[order], (0, k - len(order)), constant_values=-1))

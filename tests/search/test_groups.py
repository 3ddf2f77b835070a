"""Groups of duplicates, and matching."""

import tracemalloc

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_sample_image

from bitkin import FlatIndex, from_hex, pack_bits


def greedy(bits, radius, prefer):
    near, keepers = reference.distances(bits, bits) <= radius, np.full(len(bits), -1)
    for row in np.argsort(-prefer, kind="stable"):
        if keepers[row] < 0:
            keepers[near[row] & (keepers < 0)] = row
    return keepers


@given(st.integers(0, 400), st.sampled_from([5, 24, 64, 200]), st.integers(0, 9), st.booleans())
def test_groups_are_those_of_a_plain_loop(
    tier, tiny_tables, tiny_steps, monkeypatch, n, n_bits, radius, prefers
):
    monkeypatch.setattr("bitkin.search._groups._FEW_ROWS", 100)
    monkeypatch.setattr("bitkin.search._groups._BATCH_WORDS", 1)
    rng = np.random.default_rng(n)
    bits = (rng.random((40, n_bits)) < 0.5)[rng.integers(40, size=n)]
    bits ^= rng.random(bits.shape) < 3 / n_bits
    index, ids = FlatIndex(n_bits), np.array([f"id {row}" for row in range(n)], object)
    index.add(pack_bits(bits), ids)
    index.remove(ids[::9])
    bits, ids = np.delete(bits, np.s_[::9], 0), np.delete(ids, np.s_[::9])
    prefer = rng.integers(4 if prefers else 1, size=len(ids))
    given = prefer.astype(np.uint8) if prefers else None
    found = index.duplicate_groups(radius, prefer=given, n_threads=2)
    assert_array_equal(found, [ids, ids[greedy(bits, radius, prefer)]])


def test_a_batch_of_many_runs():
    bits = np.random.default_rng(0).random((3000, 20)) < 0.5
    (index := FlatIndex(20)).add(pack_bits(bits))
    assert_array_equal(index.duplicate_groups(3)[1], greedy(bits, 3, np.zeros(3000)))


def test_blank_pictures_take_no_more_memory_than_others(index_class):
    codes = np.random.default_rng(0).integers(2**64, size=(205_000, 1), dtype=np.uint64)
    codes[5000:] &= np.uint64(15)
    (index := index_class(64)).add(codes)
    tracemalloc.start()
    keepers = index.duplicate_groups(4)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(keepers, np.minimum(np.arange(len(codes)), 5000))
    assert peak < 200 * len(codes)


@pytest.mark.parametrize(
    ("prefer", "message"), [([1], "each of the 2"), ([1, np.nan], "row 1"), (["a", "b"], "numbers")]
)
def test_a_bad_preference_is_refused(prefer, message):
    (index := FlatIndex(8)).add(from_hex(["00", "01"]))
    with pytest.raises((TypeError, ValueError), match=message):
        index.duplicate_groups(1, prefer=prefer)


@pytest.fixture(scope="module")
def descriptors():
    cv2 = pytest.importorskip("cv2")
    picture = cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2GRAY)
    turned = cv2.warpAffine(picture, cv2.getRotationMatrix2D((320, 210), 20, 0.9), (640, 427))
    return [cv2.ORB_create(500).detectAndCompute(each, None)[1] for each in (picture, turned)]


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("ratio", [None, 0.8])
def test_matches_are_opencv_s(index_class, descriptors, ratio, mutual):
    known, queries = descriptors
    cv2 = pytest.importorskip("cv2")
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
    back = [match.trainIdx for match in matcher.match(known, queries)]
    expected = [
        (first.queryIdx, first.trainIdx, first.distance)
        for first, second in matcher.knnMatch(queries, known, 2)
        if (not ratio or first.distance < ratio * second.distance)
        and (not mutual or back[first.trainIdx] == first.queryIdx)
    ]
    (index := index_class(256)).add(known)
    assert len(expected) > 100
    assert_array_equal(np.transpose(index.match(queries, ratio=ratio, mutual=mutual)), expected)


def test_matching_with_few_codes():
    index, queries = FlatIndex(8), from_hex(["01", "ff"])
    assert [*map(len, index.match(queries))] == [0, 0, 0]
    index.add(from_hex(["00"]), ["only"])
    assert [each.tolist() for each in index.match(queries)] == [[0], ["only"], [1]]
    assert not len(index.match(queries[:0])[0])
    assert not len(index.match(queries, allowed=[])[0])

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bitkin
from bitkin import TanimotoIndex, pack_bits


@pytest.fixture(autouse=True)
def tiny_columns(monkeypatch):
    monkeypatch.setattr("bitkin.search._columns.MIN_ROWS", 20)


def similarities(queries, rows):
    both = queries.astype(float) @ rows.T.astype(float)
    return both / np.maximum(queries.sum(1)[:, None] + rows.sum(1) - both, 1)


def assert_found(index, queries, expected, ids, k, threshold, **options):
    order = np.argsort(-expected, kind="stable")
    ranked, n = np.take_along_axis(expected, order, 1), min(k, len(ids))
    values, found = index.search(queries, k, **options)
    assert_array_equal(values[:, :n], ranked[:, :n])
    assert_array_equal(found[:, :n], ids[order[:, :n]])
    assert (values[:, n:] == -np.inf).all()
    assert (found[:, n:] == -1).all()
    offsets, values, found = index.range_search(queries, threshold, **options)
    assert_array_equal(np.diff(offsets), (ranked >= threshold).sum(axis=1))
    assert_array_equal(values, ranked[ranked >= threshold])
    assert_array_equal(found, ids[order[ranked >= threshold]])


@given(
    n=st.sampled_from([0, 1, 19, 64, 511, 512, 513, 2100]),
    n_bits=st.sampled_from([1, 7, 64, 167, 600]),
    density=st.sampled_from([0.02, 0.3, 1]),
    k=st.sampled_from([1, 10, 600]),
    threshold=st.sampled_from([0, 0.1, 1 / 3, 0.4, 0.5, 0.7, 1]),
    share=st.sampled_from([None, 0.01, 0.9]),
)
def test_searches_match_numpy(tier, tiny_steps, n, n_bits, density, k, threshold, share):
    rng = np.random.default_rng([n, n_bits])
    kinds = rng.random((9, n_bits)) < density * rng.random((9, 1))
    bits = kinds[rng.integers(9, size=n)] ^ (rng.random((n, n_bits)) < density / 8)
    queries = np.vstack([kinds[:3], bits[:2], np.zeros(n_bits, bool), np.ones(n_bits, bool)])
    index, ids = TanimotoIndex(n_bits), np.arange(n)
    for part in np.split(bits, [n * 9 // 10, max(n - 3, n * 9 // 10)]):
        index.add(pack_bits(part))
    index.remove(ids[5::7])
    allowed = None if share is None else ids[rng.random(n) < share]
    ids = np.setdiff1d(ids if share is None else allowed, ids[5::7])
    expected, options = similarities(queries, bits[ids]), {"allowed": allowed, "n_threads": 2}
    assert_found(index, pack_bits(queries), expected, ids, k, threshold, **options)


def test_the_longest_fingerprints(tier):
    bits = np.random.default_rng(0).random((30, 65_536)) < np.linspace(0, 1, 30)[:, None]
    (index := TanimotoIndex(65_536)).add(pack_bits(bits))
    assert_found(index, pack_bits(bits), similarities(bits, bits), np.arange(30), 30, 0)


@pytest.mark.parametrize("kind", ["Morgan", "RDKitFP"])
def test_values_are_rdkit_s_to_the_last_bit(kind):
    pytest.importorskip("rdkit")
    from rdkit import Chem, DataStructs
    from rdkit.Chem import rdFingerprintGenerator

    parts = itertools.product(["C", "OC(=O)", "c1ccccc1", "C1CCNCC1", "C(Cl)"], repeat=3)
    maker = getattr(rdFingerprintGenerator, f"Get{kind}Generator")()
    prints = [maker.GetFingerprint(Chem.MolFromSmiles("".join(each))) for each in [(), *parts]]
    codes = bitkin.from_hex(map(DataStructs.BitVectToFPSText, prints), bitorder="little")
    (index := TanimotoIndex(2048)).add(codes)
    expected = np.array([DataStructs.BulkTanimotoSimilarity(each, prints) for each in prints])
    assert not codes[0].any()
    assert_found(index, codes, expected, np.arange(len(codes)), 200, 0.4)


@pytest.mark.parametrize("mmap", [False, True])
def test_changes_and_files_with_text_ids(tmp_path, mmap):
    codes = pack_bits(np.random.default_rng(0).random((90, 100)) < 0.2)
    (index := TanimotoIndex(100)).add(codes[:80], [f"m{row}" for row in range(80)])
    some = index.filter(["m0", "m1", "new"])
    index.upsert(codes[80:82], ["m0", "new"])
    index.remove([f"m{row}" for row in range(40, 60)])
    bitkin.save(index, tmp_path / "index")
    for each in index, bitkin.load(tmp_path / "index", mmap=mmap):
        assert each.search(codes[[80, 81, 5]], 1)[1].tolist() == [["m0"], ["new"], ["m5"]]
        assert not len(each.range_search(codes[[0, 45]], 1)[1])
        assert each.search(codes[81], 4, allowed=some)[1][[0, 3]].tolist() == ["new", None]


@pytest.mark.parametrize("threshold", [-0.1, 70, np.nan, "0.7"])
def test_a_bad_threshold_is_refused(threshold):
    with pytest.raises((TypeError, ValueError), match="threshold must be"):
        TanimotoIndex(64).range_search(np.zeros(1, np.uint64), threshold)

"""Hex strings and integers, and the advice given where they are passed as codes."""

import re
from decimal import Decimal

import imagehash
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from rdkit import Chem, DataStructs
from rdkit.Chem import MACCSkeys

import bitkin
from bitkin import FlatIndex, from_hex, from_ints, hamming_distances, pack_bits, to_hex, unpack_bits

BITS = reference.random_bits(np.random.default_rng(0), 12, 64)
OCTETS = np.packbits(BITS, axis=1)
HEX = [row.tobytes().hex() for row in OCTETS]
UNSIGNED = [int(text, 16) for text in HEX]
SIGNED = [value - (value >> 63 << 64) for value in UNSIGNED]


@given(st.integers(1, 300), st.sampled_from(["big", "little"]))
def test_hex_and_integers_of_any_length(n_bits, order):
    bits = np.random.default_rng(n_bits).random((5, n_bits)) < 0.5
    codes = pack_bits(bits)
    texts = [row.tobytes().hex() for row in np.packbits(bits, axis=1, bitorder=order)]
    assert_array_equal(from_hex(texts, n_bits, bitorder=order), codes)
    written = to_hex(codes, n_bits, bitorder=order)
    assert written == [text if order == "little" else text[: -(-n_bits // 4)] for text in texts]
    assert_array_equal(from_hex(written, n_bits, bitorder=order), codes)
    values = [int("".join(map(str, row)), 2) for row in 1 * bits]
    signed = [value - (value >> n_bits - 1 << n_bits) for value in values]
    arrays = [np.array(values, np.uint64), np.array(signed, np.int64)] if n_bits <= 64 else []
    for form in values, signed, *arrays:
        assert_array_equal(from_ints(form, n_bits), codes)


@pytest.mark.parametrize(
    "column",
    [
        UNSIGNED[:6] + SIGNED[6:],
        [*map(str, SIGNED)],
        [*map(Decimal, UNSIGNED)],
        pd.Series(UNSIGNED, dtype="UInt64"),
        pd.DataFrame({"hash": SIGNED}),
        pl.Series(SIGNED),
        pa.chunked_array([SIGNED]),
    ],
    ids=lambda column: type(column).__name__,
)
def test_integer_columns(column):
    assert_array_equal(from_ints(column, 64), pack_bits(BITS))


@pytest.mark.parametrize("form", [list, iter, np.array, pd.Series, pl.Series, pa.array])
def test_hex_columns_in_any_spelling(form):
    texts = [f" 0x{HEX[0]} ", HEX[1].upper(), f"\\x{HEX[2]}", *HEX[3:]]
    assert_array_equal(from_hex(form(texts)), pack_bits(BITS))


@pytest.mark.parametrize("size", [6, 8, 16])
def test_imagehash(size):
    pixels = np.random.default_rng(0).integers(256, size=(4, 40, 40), dtype=np.uint8)
    hashes = [imagehash.phash(Image.fromarray(each), size) for each in pixels]
    codes = from_hex([*map(str, hashes)])
    assert_array_equal(unpack_bits(codes, size**2), [each.hash.ravel() for each in hashes])
    assert_array_equal(hamming_distances(codes), [[a - b for b in hashes] for a in hashes])
    assert to_hex(codes, size**2) == [*map(str, hashes)]


def test_rdkit_s_167_keys():
    keys = [MACCSkeys.GenMACCSKeys(Chem.MolFromSmiles(each)) for each in ("CCO", "c1ccccc1.N")]
    texts = [*map(DataStructs.BitVectToFPSText, keys)]
    codes = from_hex(texts, 167, bitorder="little")
    assert_array_equal(unpack_bits(codes, 167), [list(each) for each in keys])
    assert to_hex(codes, 167, bitorder="little") == texts


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("f" * 15, "15 digits and not 16"),
        ("f" * 15 + "g", "'g'"),
        ("ffffffff fffffff", "' '"),
        ("\uff11" * 16, "no hex digit"),
        (None, "missing"),
        (np.nan, "missing"),
        ("", "missing"),
        ("1.23457E+15", "spreadsheet"),
        (1.5e15, "spreadsheet"),
        (7, "from_ints"),
    ],
)
def test_bad_hex_is_refused_with_its_row(wrong, cause):
    with pytest.raises(ValueError, match=f"row 1 .*{cause}"):
        from_hex([HEX[0], wrong, *HEX])


def test_the_odd_row_is_named_even_if_it_is_the_first():
    with pytest.raises(ValueError, match="row 0 "):
        from_hex(["abc", *HEX])
    with pytest.raises(ValueError, match=r"row 1 .*n_bits=8"):
        from_hex(["f0", "f1"], 7)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([1, 2**16], "does not fit"),
        (np.array([1, -(2**15) - 1]), "does not fit"),
        ([1, 2.0], "float"),
        ([1, True], "whole number"),
        (["1", "ff"], "from_hex"),
        (pd.Series([1, None]), "missing"),
        (pd.Series([1, None], dtype="Int64"), "missing"),
        (pl.Series([1, None]), "missing"),
        (np.ma.masked_equal([1, 2], 2), ""),
    ],
)
def test_bad_integers_are_refused_with_their_row(column, cause):
    with pytest.raises(ValueError, match=f"row 1.*{cause}"):
        from_ints(column, 16)


MISTAKES = {
    "hex": HEX,
    "bytes": pd.Series([*map(bytes.fromhex, HEX)]),
    "ImageHash": [imagehash.ImageHash(row > 0) for row in BITS],
    "decimal text": [*map(str, SIGNED)],
    "binary text": [f"{value:064b}" for value in UNSIGNED],
    "BIGINT": np.array(SIGNED),
    "a column of BIGINT": pd.DataFrame({"hash": SIGNED}),
    "1-D words": np.array(UNSIGNED, np.uint64),
    "integers of no one type": [-1 & UNSIGNED[0], *SIGNED[1:6], *UNSIGNED[6:]],
    "booleans": BITS > 0,
    "0 and 1 in bytes": BITS.astype(np.uint8),
    "signs in bytes": (2 * BITS.astype(int) - 1).astype(np.int8),
    "floats": BITS - 0.4,
    "sparse": scipy.sparse.csr_array(BITS),
    "bytes as a list": OCTETS.tolist(),
    "bytes as floats": OCTETS.astype(float),
    "signed bytes as a list": (OCTETS.astype(int) - 128).tolist(),
    "bytes end to end": OCTETS.ravel(),
    "halves": OCTETS.view(np.int32),
    "squares": OCTETS.reshape(-1, 2, 4),
}


@pytest.mark.parametrize("codes", MISTAKES.values(), ids=MISTAKES)
def test_following_the_advice_gives_the_true_distances(codes):
    with pytest.raises((TypeError, ValueError)) as refusal:
        FlatIndex(64).add(codes)
    cures = re.findall(r"(?:[Cc]all|pass) (\S.*?\))(?: first)?\.(?: |$)", str(refusal.value))
    assert cures, refusal.value
    for cure in cures:
        index = FlatIndex(64)
        index.add(eval(cure, {"bitkin": bitkin, "numpy": np, "codes": codes}))
        assert_array_equal(hamming_distances(index.get(index.ids)), reference.distances(BITS, BITS))


@pytest.mark.parametrize(
    ("n_bits", "codes", "bits"),
    [
        (61, pack_bits(BITS[:, :61], bitorder="little"), BITS[:, :61]),
        (20, np.packbits(BITS[:, :20], axis=1, bitorder="little"), BITS[:, :20]),
        (40, pack_bits(BITS), BITS),
        (8, OCTETS, BITS),
        (128, OCTETS, BITS),
    ],
)
def test_the_length_that_is_advised_gives_the_true_distances(n_bits, codes, bits):
    with pytest.raises(ValueError, match=r"n_bits=\d") as refusal:
        FlatIndex(n_bits).add(codes)
    (index := FlatIndex(int(re.search(r"n_bits=(\d+)", str(refusal.value))[1]))).add(codes)
    assert_array_equal(index.search(codes, 12)[0], np.sort(reference.distances(bits, bits)))


@pytest.mark.parametrize(
    ("codes", "cure"),
    [
        (np.array(SIGNED, float), "lost the last bits"),
        (np.array(SIGNED, float)[:, None], "lost the last bits"),
        (BITS + 0.5, "ITQHasher"),
        (np.tile(OCTETS, 8), "from the floats"),
        (np.tile(OCTETS, 3) - 99.5, "ITQHasher"),
    ],
)
def test_pack_bits_is_not_advised_where_it_would_lose_the_data(codes, cure):
    with pytest.raises((TypeError, ValueError), match=cure) as refusal:
        FlatIndex(64).search(codes, 1)
    assert "pack_bits" not in str(refusal.value)


def test_signs_that_are_read_as_bytes_are_refused():
    with pytest.raises(ValueError, match="pack_bits"):
        hamming_distances(MISTAKES["signs in bytes"])

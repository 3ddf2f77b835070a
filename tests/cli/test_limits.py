"""Commands in a process whose memory is capped."""

import gzip
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal

import bitkin

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="others ignore RLIMIT_AS")
CAP = 2**30
X = np.random.default_rng(0).standard_normal((40, 1024), np.float32)


def capped(line):
    return subprocess.run(
        [sys.executable, "-m", "bitkin", *line.split()],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )


def npy_header(path, shape):
    with Path(path).open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})


@pytest.fixture
def hasher(command):
    np.save("X.npy", X)
    command("hash fit X.npy --method lsh -o hasher")
    return bitkin.load("hasher")


@pytest.mark.slow
def test_encode_streams_a_file_larger_than_memory(hasher):
    n_rows = 3 * CAP // 2 // X[0].nbytes
    npy_header("huge.npy", (n_rows, 1024))
    with Path("huge.npy").open("r+b") as file:
        file.seek((n_rows - len(X)) * X[0].nbytes, os.SEEK_END)  # a hole, which takes no disk
        file.write(X.tobytes())
    assert capped("hash encode hasher huge.npy -o codes.npy").stderr == ""
    codes = np.load("codes.npy")
    assert len(codes) == n_rows
    assert_array_equal(codes[-41:], hasher.encode(np.vstack([0 * X[0], X])))


def test_a_bad_row_in_a_late_block_is_named_and_nothing_is_written(command, hasher):
    np.save("bad.npy", np.vstack([np.tile(X, (50, 1)), np.nan * X[0]]))
    assert "NaN in row 2000" in command("hash encode hasher bad.npy -o out", status=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hash encode hasher claims.npy -o out", "header claims (1000000000, 1024)"),
        ("index build claims.fvecs -o out", "claims 2,147,483,647 dimensions"),
        ("tag fit features.txt -o out", "limits are 100,000,000 features"),
        ("tag fit rows.txt -o out", "header declares 999,999,999,999"),
        ("average line.csv.gz --value v --group g", "line 1: it has over 16,777,216 characters"),
        ("hash fit X.npy --bits 65537 -o out", "from 1 to 65,536"),
        ("info claims.bitkin", "claims a header of"),
        ("index duplicates index --radius 64", "needs"),
    ],
)
def test_input_past_a_limit_is_refused(command, hasher, line, message):
    npy_header("claims.npy", (10**9, 1024))
    Path("claims.fvecs").write_bytes(b"\xff\xff\xff\x7f" * 9)
    Path("claims.bitkin").write_bytes(b"\xff" * 7 + b"\0{}")
    Path("features.txt").write_text("1 999999999999 2\n0 0:1\n")
    Path("rows.txt").write_text("999999999999 2 2\n0 0:1\n")
    Path("line.csv.gz").write_bytes(gzip.compress(b"a" * 2**22) * 1000)
    np.save("codes.npy", np.arange(10**5, dtype="u8")[:, None])
    command("index build codes.npy -o index")
    result = capped(line)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("k", "error", "message"),
    [
        (2**31, ValueError, "^k must be from 1 to 2,147,483,647, not 2,147,483,648"),
        (2**31 - 1, MemoryError, "^The result for k=2147483647 needs 24,000.0 GiB"),
    ],
)
def test_k_past_its_limit_or_past_memory(k, error, message):
    with pytest.raises(error, match=message):
        bitkin.FlatIndex(64).search(np.zeros((1000, 1), "u8"), k)

"""Damage to saved files, and saves that are cut off."""

import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bitkin import FileFormatError, FlatIndex, load, save

SAVED = sorted(Path(__file__).with_name("saved").glob("*.bitkin"))
SAVE = """
import os, resource, signal, sys, numpy, bitkin
index = bitkin.FlatIndex(64)
index.add(numpy.zeros((100_000, 1), "u8"))
{fault}
bitkin.save(index, sys.argv[1])
"""


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("source", SAVED, ids=lambda path: path.stem)
def test_a_flip_or_a_cut_is_noticed_in_every_class(tmp_path, source, mmap):
    whole, rng, path = source.read_bytes(), random.Random(mmap), tmp_path / "file"
    for place in rng.sample(range(len(whole)), 40):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << rng.randrange(8)
        for content in flipped, whole[:place]:
            path.write_bytes(content)
            with pytest.raises(FileFormatError):
                load(path, mmap=mmap)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))", 1),  # as on a full disk
        (
            "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"  # killed in the middle of a write
            "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
            "resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))",
            -signal.SIGXFSZ,
        ),
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
    ],
    ids=["no room", "killed writing", "killed syncing"],
)
def test_the_old_file_is_whole_after_a_save_that_is_cut_off(tmp_path, fault, status):
    save(FlatIndex(8), path := tmp_path / "index")
    before, command = path.read_bytes(), [sys.executable, "-c", SAVE.format(fault=fault), path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    assert result.stderr.splitlines()[-1:] == ["OSError: [Errno 27] File too large"] * (status > 0)
    assert path.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == (1 if status > 0 else 2)

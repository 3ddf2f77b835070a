"""Saving loses no one's work, and opens a file to no one new."""

import os
import struct
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bitkin
from bitkin.io.files import locked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's access lists")
NOBODY = 2**32 - 1
# The owner and user 12345 may read and write, and no one else.
ENTRIES = (1, 6, NOBODY), (2, 6, 12345), (4, 0, NOBODY), (16, 6, NOBODY), (32, 0, NOBODY)
LIST = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in ENTRIES)


def index_of(*values):
    (index := bitkin.FlatIndex(8)).add(np.uint8(values)[:, None])
    return index


def give_list(path, kind="access"):
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", LIST)
    except OSError:
        pytest.skip("this file system has no access lists")


@pytest.mark.parametrize("mmap", [False, True])
def test_an_outdated_object_does_not_replace_its_file(tmp_path, mmap):
    bitkin.save(first := index_of(1), path := tmp_path / "index")
    (link := tmp_path / "link").symlink_to(path)
    mine, theirs = bitkin.load(path, mmap=mmap), bitkin.load(link)
    for value in 2, 3:
        theirs.add(np.uint8([[value]]))
        bitkin.save(theirs, link)
    for outdated in first, mine:
        with pytest.raises(FileExistsError, match=r"Load it again.*force=True"):
            bitkin.save(outdated, link)
    assert len(bitkin.load(path)) == 3
    bitkin.save(mine, tmp_path / "other")
    bitkin.save(mine, path, force=True)
    bitkin.save(mine, path)
    bitkin.save(index_of(4, 5), path)  # which came from no file
    path.unlink()
    bitkin.save(mine, path)
    assert {each.name for each in tmp_path.iterdir()} == {"index", "link", "other"}


def test_a_file_keeps_its_access_list_and_a_copy_gets_it(tmp_path):
    bitkin.save(index_of(1), path := tmp_path / "index")
    give_list(path)
    bitkin.save(index_of(2), path)
    bitkin.save(bitkin.load(path), copy := tmp_path / "copy")
    for each in path, copy:
        assert os.getxattr(each, "system.posix_acl_access") == LIST


def test_a_file_does_not_gain_its_folders_list(tmp_path):
    bitkin.save(index_of(1), path := tmp_path / "index")
    path.chmod(0o640)
    give_list(tmp_path, "default")
    bitkin.save(index_of(2), path)
    assert (os.listxattr(path), path.stat().st_mode & 0o777) == ([], 0o640)


@pytest.mark.parametrize(("mode", "expected"), [(0o400, 0o600), (0o640, 0o640), (0o666, 0o644)])
def test_a_copy_is_private_if_the_original_was(tmp_path, mode, expected):
    bitkin.save(index_of(1), path := tmp_path / "index")
    path.chmod(mode)
    before = os.umask(0o022)
    try:
        bitkin.save(bitkin.load(path), tmp_path / "copy")
    finally:
        os.umask(before)
    assert (tmp_path / "copy").stat().st_mode & 0o777 == expected


def test_a_lock_is_one_that_nfs_grants(tmp_path, monkeypatch):
    import fcntl

    monkeypatch.setattr(fcntl, "flock", fcntl.lockf)  # as its client does
    with locked(tmp_path / "index"):
        assert len([*tmp_path.iterdir()]) == 1


def test_vectors_are_mapped_only_when_asked_for(tmp_path):
    np.save(path := tmp_path / "a.npy", rows := np.arange(9000.0).reshape(-1, 3))
    assert isinstance(bitkin.io.read_vectors(path, mmap=True), np.memmap)
    np.save(path, bitkin.io.read_vectors(path)[:2000])
    assert_array_equal(np.load(path), rows[:2000])

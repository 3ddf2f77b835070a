import json
import os
import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bitkin import FileFormatError, FlatIndex, MultiTaskAveraging, load, save
from bitkin.io.format import _container

CODES = np.random.default_rng(0).integers(0, 2**64, (5, 2), np.uint64)
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows treats files otherwise")


@pytest.fixture
def index():
    index = FlatIndex(128)
    index.add(CODES, ids=[9, 3, 5, 70, 1])
    return index


@pytest.fixture
def path(tmp_path, index):
    save(index, tmp_path / "índex one.bitkin")
    return tmp_path / "índex one.bitkin"


@pytest.mark.parametrize("mmap", [False, True])
def test_a_loaded_index_answers_and_grows_as_the_original(index, path, mmap):
    before = path.read_bytes()
    loaded = load(str(path), mmap=mmap)
    for each in index, loaded:
        each.add(CODES[:2])
    assert_array_equal(loaded.search(CODES, 9), index.search(CODES, 9))
    assert path.read_bytes() == before


@posix
def test_a_mapped_index_can_be_saved_over_its_own_file(index, path):
    mapped = load(path, mmap=True)
    save(mapped, path)
    assert pickle.dumps(load(path)) == pickle.dumps(index)
    assert_array_equal(mapped.search(CODES, 2), index.search(CODES, 2))


def test_safetensors_reads_the_file(path):
    with pytest.importorskip("safetensors").safe_open(path, "np") as file:
        assert_array_equal(file.get_tensor("codes"), CODES)
        assert file.metadata()["format_version"] == "3"


def test_every_flipped_bit_and_every_truncation_is_noticed(path):
    whole = path.read_bytes()
    flips = (
        whole[:i] + bytes([whole[i] ^ 1 << bit]) + whole[i + 1 :]
        for i in range(len(whole))
        for bit in range(8)
    )
    for content in [*flips, *(whole[:n] for n in range(len(whole))), whole + b"\0"]:
        path.write_bytes(content)
        with pytest.raises(FileFormatError, match=path.name):
            load(path)


def test_verify_false_skips_only_the_arrays(path):
    whole = bytearray(path.read_bytes())
    whole[-20] ^= 1
    path.write_bytes(whole)
    assert len(load(path, verify=False)) == 5
    path.write_bytes(whole.replace(b"128", b"127"))
    with pytest.raises(FileFormatError, match="checksum of its header"):
        load(path, verify=False)


def test_a_newer_version_says_so(index, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_container, "FORMAT_VERSION", 99)
        save(index, path)
    with pytest.raises(FileFormatError, match=r"version 99.*Upgrade"):
        load(path)


def test_other_files_are_not_taken_for_ours(path):
    pytest.importorskip("safetensors.numpy").save_file({"codes": CODES}, path)
    with pytest.raises(FileFormatError, match="not saved by bitkin"):
        load(path)
    path.write_bytes(pickle.dumps(FlatIndex(8)))
    with pytest.raises(FileFormatError, match=r"not a \.bitkin file"):
        load(path)


@pytest.mark.parametrize(("name", "message"), [("Popen", "does not know"), ("FlatIndex", "fit")])
def test_valid_checksums_do_not_admit_wrong_contents(path, name, message):
    state = {"dict": {"n_bits": 64, "codes": {"array": "codes"}, "ids": None, "next_id": 5}}
    with path.open("wb") as file:
        _container.write_container(
            file, {"class": name, "state": json.dumps(state)}, {"codes": CODES}
        )
    with pytest.raises(FileFormatError, match=message):
        load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(FlatIndex(8), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@posix
def test_saving_keeps_links_and_permissions(path):
    path.chmod(0o640)
    link = path.with_name("link")
    link.symlink_to(path)
    save(FlatIndex(8), link)
    assert link.is_symlink()
    assert (load(path).n_bits, path.stat().st_mode & 0o777) == (8, 0o640)


def test_save_refuses_what_it_cannot_write(index, path):
    with pytest.raises(TypeError, match=r"save\(obj, path\)"):
        save(path, index)
    with pytest.raises(ValueError, match="not a regular file"):
        save(index, path.parent)
    with pytest.raises(FileNotFoundError, match="folder"):
        save(index, path.parent / "missing" / "index")


def test_long_arrays_and_lists_of_text_are_saved(tmp_path):
    names = [f"group {number}" for number in range(200)]
    model = MultiTaskAveraging().fit(np.arange(400.0), 2 * names)
    model.notes_ = names, np.array([names, names])
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.groups_, model.groups_, strict=True)
    assert loaded.notes_[0] == names
    assert_array_equal(loaded.notes_[1], model.notes_[1], strict=True)

"""`save` and `load` with file objects in place of paths."""

import gzip
import io
import os
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
import releases
from numpy.testing import assert_array_equal

from bitkin import FileFormatError, VectorIndex, load, save

SAVED = sorted(releases.FOLDER.glob("2/*.bitkin"))
ROWS = reference.embeddings(1200, 40)[0]


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and moves only so many bytes a call."""

    def __init__(self, content=b""):
        self.inner = io.BytesIO(content)

    def readinto(self, buffer):
        return self.inner.readinto(buffer[:1000])

    def write(self, data):
        return self.inner.write(data[:1000])


class OnlyRead:
    def __init__(self, content):
        self.read = io.BytesIO(content).read


def saved(obj):
    save(obj, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def index():
    index = VectorIndex(40)
    index.add(ROWS, np.arange(1200).astype(str))
    index.remove(["7", "900"])
    return index


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_every_class_goes_through_every_kind_of_file_object(path, tmp_path):
    save(obj := load(path), tmp_path / "file")
    content, expected = (tmp_path / "file").read_bytes(), releases.answers(obj)
    for file in io.BytesIO(), Trickle():
        save(load(path), file)
        assert getattr(file, "inner", file).getvalue() == content
        assert not file.closed
    for kind in io.BytesIO, Trickle, OnlyRead:
        assert saved(load(kind(content))) == saved(load(tmp_path / "file"))
    assert releases.answers(load(io.BytesIO(content))) == expected


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("buffering", [-1, 0])
@pytest.mark.parametrize("offset", [8, 64])
def test_an_open_file_is_used_from_where_it_stands(index, tmp_path, tier, offset, buffering, mmap):
    with (tmp_path / "file").open("wb", buffering) as file:
        file.write(b"x" * offset)
        save(index, file)
        file.write(b"between")
        save(VectorIndex(3), file)
        file.write(b"after")
    with (tmp_path / "file").open("rb", buffering) as file:
        file.seek(offset)
        loaded = load(file, mmap=mmap)
        assert (file.read(7), load(file).dim, file.read()) == (b"between", 3, b"after")
    assert_array_equal(loaded.search(ROWS[:50], 5)[1], index.search(ROWS[:50], 5)[1])
    loaded.upsert(ROWS[7], "7")
    assert loaded.search(ROWS[7], 1)[1].tolist() == ["7"]


def test_a_pipe_carries_an_index(index):
    def send():
        with os.fdopen(writing, "wb") as file:
            save(index, file)

    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as pool, os.fdopen(reading, "rb", 0) as file:
        sent = pool.submit(send)
        assert saved(load(file)) == saved(index)
        sent.result()


def test_compressed_files_hold_an_index(index, tmp_path):
    with gzip.open(tmp_path / "file.gz", "wb") as file:
        save(index, file)
    with zipfile.ZipFile(tmp_path / "file.zip", "w") as archive, archive.open("a", "w") as file:
        save(index, file)
    with gzip.open(tmp_path / "file.gz") as file:
        assert saved(load(file)) == saved(index)
    with zipfile.ZipFile(tmp_path / "file.zip") as archive, archive.open("a") as file:
        assert saved(load(file)) == saved(index)


def test_only_a_plain_file_at_a_multiple_of_8_bytes_can_be_mapped(index, tmp_path):
    (tmp_path / "file").write_bytes(b"abc" + saved(index))
    with (tmp_path / "file").open("rb") as plain:
        plain.seek(3)
        for file in plain, io.BytesIO(saved(index)), Trickle(saved(index)):
            with pytest.raises(ValueError, match="mmap=True needs a path"):
                load(file, mmap=True)


def test_a_file_in_text_mode_is_refused(index, tmp_path):
    with (
        (tmp_path / "file").open("w+") as plain,
        tempfile.NamedTemporaryFile("w+") as named,
        tempfile.SpooledTemporaryFile(mode="w+") as spooled,
    ):
        for file in plain, named, spooled, io.StringIO():
            with pytest.raises(TypeError, match="mode 'wb'"):
                save(index, file)
            with pytest.raises(TypeError, match="mode 'rb'"):
                load(file)


def test_a_file_that_is_open_the_other_way_is_refused(index, tmp_path):
    with (tmp_path / "file").open("wb") as file, pytest.raises(ValueError, match="mode 'rb'"):
        load(file)
    with (tmp_path / "file").open("rb") as file, pytest.raises(ValueError, match="mode 'wb'"):
        save(index, file)


def test_the_bytes_of_a_file_are_not_taken_for_a_path(index):
    with pytest.raises(TypeError, match=r"io\.BytesIO"):
        load(saved(index))


@pytest.mark.parametrize("kind", [io.BytesIO, Trickle, OnlyRead])
def test_a_stream_that_is_cut_or_damaged_is_refused(index, kind):
    whole = saved(index)
    for length in 0, 5, 9, 200, len(whole) // 2, len(whole) - 1:
        with pytest.raises(FileFormatError, match="The file object is"):
            load(kind(whole[:length]))
    with pytest.raises(FileFormatError, match="checksum"):
        load(kind(whole[:-1] + bytes([whole[-1] ^ 1])))

"""What differs between POSIX and Windows: locks, mapped files and the limit on memory."""

import sys
import threading

import numpy as np
import pytest

import bitkin
from bitkin._util.memory import memory_limit
from bitkin.io.files import locked


def test_holders_of_a_lock_take_turns_and_leave_no_file(tmp_path):
    entered = threading.Event()

    def second():
        with locked(tmp_path / "index"):
            entered.set()

    with locked(tmp_path / "index"):
        (thread := threading.Thread(target=second)).start()
        assert not entered.wait(0.3)
    thread.join()
    assert entered.is_set()
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("mmap", [False, True])
def test_saving_over_the_file_that_was_loaded(tmp_path, mmap):
    (index := bitkin.FlatIndex(64)).add(np.arange(3, dtype="u8")[:, None])
    bitkin.save(index, path := tmp_path / "index")
    loaded = bitkin.load(path, mmap=mmap)
    index.remove([0])
    if mmap and sys.platform == "win32":
        with pytest.raises(PermissionError, match="another name"):
            bitkin.save(index, path)
        assert len(bitkin.load(path)) == 3
    else:
        bitkin.save(index, path)
        assert len(bitkin.load(path)) == 2
    assert loaded.get([2]) == 2
    assert [*tmp_path.iterdir()] == [path]


def test_the_limit_on_memory_is_that_of_a_real_machine():
    assert 2**28 < memory_limit() < 2**47

"""Every job, on arrays of any layout, and in any kind of child process."""

import multiprocessing
import signal
import sys
import threading
from pathlib import Path

import jobs
import numpy as np
import pytest
from numpy.testing import assert_allclose

import bitkin


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


LAYOUTS = {
    "read-only": read_only,
    "strided": lambda array: np.repeat(np.repeat(array, 2, 0), 2, -1)[::2][..., ::2],
    "backwards": lambda array: np.flip(np.flip(array).copy()),
    "Fortran": np.asfortranarray,
    "unaligned": unaligned,
}


@pytest.mark.parametrize("name", jobs.JOBS)
def test_the_layout_of_an_array_changes_nothing(name):
    expected = jobs.run(name)
    for layout in LAYOUTS.values():
        assert_allclose(jobs.run(name, layout), expected, atol=0.02)


@pytest.mark.parametrize("name", jobs.JOBS)
def test_no_rows_in_gives_no_rows_out(name):
    assert len(jobs.run(name, n_queries=0)) == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_gets_the_same_answers(method, tiny_steps, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(jobs.__file__).parent), *sys.path])
    expected = [jobs.run(name) for name in jobs.JOBS]  # the parent has used its threads
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.map_async(jobs.run, jobs.JOBS).get(timeout=300)
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


def test_ctrl_c_ends_a_search_that_would_take_hours_and_leaves_no_thread():
    codes, index = (
        np.random.default_rng(0).integers(2**63, size=(10**7, 1), dtype="u8"),
        bitkin.FlatIndex(64),
    )
    index.add(codes)
    before, main = threading.active_count(), threading.main_thread().ident
    (timer := threading.Timer(0.3, signal.pthread_kill, [main, signal.SIGINT])).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        index.search(codes, 1, n_threads=2)
    signal.signal(signal.SIGINT, previous)
    timer.join()
    assert threading.active_count() == before
    assert index.search(codes[7:8], 1)[1] == 7

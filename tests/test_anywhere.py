"""Every job, on arrays of any layout, and in any kind of child process."""

import multiprocessing
import subprocess
import sys
from pathlib import Path

import jobs
import numpy as np
import pytest
from numpy.testing import assert_allclose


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
        found = pool.map_async(jobs.run, jobs.JOBS).get(timeout=150)
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


CTRL_C = """
import signal, threading, numpy, bitkin

codes = numpy.random.default_rng(0).integers(2**63, size=(10**7, 1), dtype="u8")
index = bitkin.FlatIndex(64)
index.add(codes)
signal.signal(signal.SIGINT, signal.default_int_handler)
timer = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
try:
    timer.start()
    index.search(codes, 1, n_threads=2)
except KeyboardInterrupt:
    timer.join()
    print(threading.active_count(), "thread; found", index.search(codes[7:8], 1)[1].item())
"""


def test_ctrl_c_ends_a_search_that_would_take_hours_and_leaves_no_thread():
    """In a child, since here a garbage-collection callback of Hypothesis's could swallow it."""
    printed = subprocess.check_output([sys.executable, "-c", CTRL_C], text=True, timeout=60)
    assert printed == "1 thread; found 7\n"

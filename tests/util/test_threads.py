import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import bitkin
from bitkin._util.threads import checkpoint, resolve_threads, run_tasks


@pytest.mark.parametrize(("value", "cap"), [("1", 1), ("2,1", 2), ("99", 4), ("", 4), ("0", 4)])
def test_omp_num_threads_caps_the_default_only(monkeypatch, value, cap):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert (resolve_threads(None), resolve_threads(3)) == (cap, 3)


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_an_error_on_any_thread_stops_the_others(on_main_thread):
    both_running = threading.Barrier(2, timeout=30)
    before = threading.active_count()

    def work(_):
        both_running.wait()
        if (threading.current_thread() is threading.main_thread()) == on_main_thread:
            raise KeyboardInterrupt
        while True:
            checkpoint()

    with pytest.raises(KeyboardInterrupt):
        run_tasks(work, range(2), 2)
    assert threading.active_count() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_after_fork(tiny_steps):
    index, codes = bitkin.FlatIndex(64), np.arange(1000, dtype=np.uint64)[:, None]
    index.add(codes)

    def search():
        assert index.search(codes[7:8], 1, n_threads=2)[1] == 7

    search()
    child = multiprocessing.get_context("fork").Process(target=search, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_tier_that_the_cpu_lacks_is_an_error(monkeypatch):
    lacking = "avx2" if "neon" in bitkin._util.simd.TIERS else "neon"
    monkeypatch.setenv("BITKIN_SIMD", lacking)
    with pytest.raises(ValueError, match=f"'{lacking}', but this CPU runs only portable"):
        bitkin.hamming_distances(np.zeros((1, 1), np.uint64))


def test_show_config_names_the_tier(tier, capsys):
    bitkin.show_config()
    assert f"simd tier: {tier}\n" in capsys.readouterr().out


def test_search_and_its_files_load_neither_scipy_nor_scikit_learn(tmp_path):
    script = """if True:
        import pickle, sys, numpy, bitkin
        codes = numpy.random.default_rng(0).integers(256, size=(200_000, 8), dtype="u1")
        for index in bitkin.FlatIndex(64), bitkin.MultiIndex(64):
            index.add(codes, ids=2 * numpy.arange(len(codes)))
            index.remove([0])
            bitkin.save(index, sys.argv[1])
            index = pickle.loads(pickle.dumps(bitkin.load(sys.argv[1])))
            assert index.search(codes[1:200], 2, n_threads=2)[1][0, 0] == 2
            assert index.range_search(codes[1:9], 1, allowed=[2, 4])[2].tolist() == [2, 4]
            assert index.search_asymmetric(numpy.ones((1, 64)), 1)[1] > 0
        assert bitkin.rescore(codes[:1], codes, [[1, 0]], 1)[1] == 0
        assert not {"scipy", "sklearn"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "index"], check=True)


def test_every_public_name_imports():
    assert all(callable(getattr(bitkin, name)) for name in bitkin.__all__)

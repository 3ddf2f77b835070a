"""What bitkin does to the process around it, and what it takes from it."""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_info, threadpool_limits

import bitkin
from bitkin._util import limits
from bitkin._util.blas import one_blas_thread
from bitkin.cli._files import as_text
from bitkin.io.files import locked

X = np.random.default_rng(0).normal(size=(200, 12))
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def test_blas_gets_its_threads_back_whoever_leaves_last():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before, first, second = counts(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() != before
        second.__exit__(None, None, None)
        assert counts() == before


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/a/b",
            {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": "999"},
        ),
        (
            "3:cpu,cpuacct:/a\n2:memory:/a",
            {
                "cpu,cpuacct/a/cpu.cfs_quota_us": "70000",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "999",
            },
        ),
    ],
)
def test_the_limits_of_a_control_group_or_its_parents(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"self": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2")
    assert limits._quotas.__wrapped__() == [1, 3]
    assert limits.memory_quotas.__wrapped__() == [999, 2**21]


def test_a_rows_tags_do_not_depend_on_its_batch():
    counts = scipy.sparse.csr_array(np.rint(X.clip(1) - 1))
    model = bitkin.SLEECClassifier(random_state=0).fit(counts, X[:, :4] > 0)
    apart = [model.decision_function(counts[row : row + 1])[0] for row in range(40)]
    assert_array_equal(apart, model.decision_function(counts)[:40])


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_write_can_write():
    index, held, done = bitkin.FlatIndex(8), threading.Event(), threading.Event()

    def write():
        with index._writing:
            held.set(), done.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(write), held.wait()
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL), signal.alarm(5)
            os._exit(len(index.add(np.uint8([[1]]))) - 1)
        done.set()
    assert os.waitpid(child, 0)[1] == 0


def test_a_command_waits_for_another_that_is_changing_its_file(tmp_path):
    index, path = bitkin.FlatIndex(8), tmp_path / "index"
    bitkin.save(index, path)
    np.save(tmp_path / "codes.npy", np.uint8([[1]]))
    with locked(path):
        line = "index", "add", path, tmp_path / "codes.npy", "-o", path
        job = subprocess.Popen([sys.executable, "-m", "bitkin", *line])
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(1.5)
        index.add(np.uint8([[2]]))
        bitkin.save(index, path)
    assert (job.wait(60), len(bitkin.load(path))) == (0, 2)
    assert sorted(os.listdir(tmp_path)) == ["codes.npy", "index"]  # noqa: PTH208


@posix
def test_a_save_keeps_the_owner_or_respects_write_protection(tmp_path):
    bitkin.save(bitkin.FlatIndex(8), path := tmp_path / "index")
    path.chmod(0o444)
    if os.geteuid():
        with pytest.raises(PermissionError):
            bitkin.save(bitkin.FlatIndex(8), path)
    else:
        os.chown(path, 12345, 12346)
        bitkin.save(bitkin.FlatIndex(8), path)
        assert (path.stat().st_uid, path.stat().st_gid) == (12345, 12346)


def test_text_stays_one_cell_of_text():
    cells = "-1", "+2.5e3", "-1+A1", " =A1", "a;=A1", "a\rb", 'a"b'
    assert [*map(as_text, cells)] == [
        "-1",
        "+2.5e3",
        "'-1+A1",
        "' =A1",
        '"a;=A1"',
        '"a\rb"',
        '"a""b"',
    ]


def test_a_saved_state_is_strict_json(tmp_path):
    bitkin.save(
        bitkin.MultiTaskAveraging(np.ones((2, 2))).fit(X[:, 0], X[:, 1] > 0), tmp_path / "m"
    )
    with safetensors.safe_open(tmp_path / "m", "np") as file:
        json.loads(file.metadata()["state"], parse_constant=pytest.fail)
    assert np.isnan(bitkin.load(tmp_path / "m").similarity_)


def test_a_frozen_hasher_is_saved_and_may_be_fitted_again(tmp_path):
    hasher = bitkin.LSHHasher().fit(X)
    model = bitkin.HammingNeighborsClassifier(FrozenEstimator(hasher)).fit(X, X[:, 0] > 0)
    expected = model.predict(X)
    hasher.fit(X)
    bitkin.save(model, Path(tmp_path, "m"))
    assert_array_equal(bitkin.load(tmp_path / "m").predict(X), expected)

"""How long Ctrl-C can go unanswered: the longest gap between two runs of a signal's handler."""

import signal
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tagging

import bitkin

RNG = np.random.default_rng(0)
SECONDS = 25  # after which a call is interrupted


@cache
def codes(n=20_000_000):
    return RNG.integers(2**64, size=(n, 1), dtype=np.uint64)


@cache
def index(kind=bitkin.FlatIndex):
    (index := kind(64)).add(codes())
    return index


@cache
def dense():
    X = RNG.standard_normal((200_000, 256), np.float32)
    return X, X[:, :50].argmax(axis=1)


def groups(n_groups):
    return RNG.normal(size=20_000_000), RNG.integers(n_groups, size=20_000_000)


CALLS = {
    "search": lambda: (index().search, codes()[:5000], 100),
    "search, k = 10⁶": lambda: (index().search, codes()[:20], 10**6),
    "search_asymmetric": lambda: (index().search_asymmetric, RNG.normal(size=(1000, 64)), 100),
    "range_search": lambda: (index().range_search, codes()[:1000], 20),
    "MultiIndex.add": lambda: (bitkin.MultiIndex(64).add, codes()),
    "add, with ids": lambda: (bitkin.FlatIndex(64).add, codes(), RNG.permutation(len(codes()))),
    "near_duplicates": lambda: (index(bitkin.MultiIndex).near_duplicates, 2),
    "VectorIndex.add": lambda: (bitkin.VectorIndex(256).add, dense()[0]),
    "HDMLHasher": lambda: (bitkin.HDMLHasher().fit, *dense()),
    "HDMLHasher, no labels": lambda: (bitkin.HDMLHasher().fit, dense()[0]),
    "HDMLHasher, sparse": lambda: (
        bitkin.HDMLHasher().fit,
        *tagging.generated(200_000, 1000, 50_000),
    ),
    "ITQHasher": lambda: (bitkin.ITQHasher().fit, dense()[0]),
    "REMLClassifier": lambda: (bitkin.REMLClassifier().fit, *tagging.generated(200_000, 1000)),
    "LEMLClassifier": lambda: (bitkin.LEMLClassifier().fit, *tagging.generated(200_000, 1000)),
    "Tagger": lambda: (bitkin.Tagger().fit, *tagging.generated(100_000, 1000)),
    "Tagger, dense": lambda: (bitkin.Tagger().fit, *(a[:30_000] for a in dense())),
    "SLEECClassifier": lambda: (bitkin.SLEECClassifier().fit, *tagging.generated(30_000, 1000)),
    "MultiTaskAveraging": lambda: (bitkin.MultiTaskAveraging().fit, *groups(10**6)),
}


@pytest.mark.parametrize("name", CALLS)
def test_longest_wait(report, name):
    function, *arguments = CALLS[name]()
    start = last = time.perf_counter()
    worst = 0, ""

    def note(_, frame):
        nonlocal last, worst
        now = time.perf_counter()
        while frame.f_back and "bitkin" not in Path(frame.f_code.co_filename).parts:
            frame = frame.f_back
        place = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
        last, worst = now, max(worst, (now - last, place))
        if now - start > SECONDS:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        function(*arguments)
    except KeyboardInterrupt:
        worst = max(worst, (time.perf_counter() - last, "stopping the other threads"))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    report("The longest wait for Ctrl-C", {"call": name, "s": f"{worst[0]:.2f}", "in": worst[1]})

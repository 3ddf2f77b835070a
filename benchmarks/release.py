"""The latest release, in a process of its own, so that a benchmark can take turns with it.

BITKIN_RELEASE names a folder from which it can be imported: the `src` of a checkout that was built
in place, or the target of `pip install --target`.
"""

import os
import pickle
import subprocess
import sys
import weakref

import pytest

needs_release = pytest.mark.skipif(
    "BITKIN_RELEASE" not in os.environ, reason="set BITKIN_RELEASE to a build of the last release"
)

_SERVER = """
import pickle, sys, time
names = {}
exec("import numpy as np, bitkin", names)
while sys.stdin.buffer.peek(1):
    code, given = pickle.load(sys.stdin.buffer)
    names.update(given, result=None)
    start = time.perf_counter()
    exec(code, names)
    pickle.dump((time.perf_counter() - start, names["result"]), sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""


class Release:
    def __init__(self):
        settings = {"PYTHONPATH": os.environ["BITKIN_RELEASE"], "OPENBLAS_NUM_THREADS": "1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(
            [sys.executable, "-c", _SERVER], env=os.environ | settings, **pipes
        )
        weakref.finalize(self, self._process.communicate)

    def run(self, code, **given):
        """The seconds that some statements take there, and what they leave in `result`."""
        pickle.dump((code, given), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

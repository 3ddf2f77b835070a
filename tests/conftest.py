import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from bitkin._util.simd import TIERS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile("emulated", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    """scikit-learn's checks, and any fit without a random_state, draw on the global generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(params=list(TIERS))
def tier(request, monkeypatch):
    """Runs a test on every SIMD tier that this CPU has."""
    monkeypatch.setenv("BITKIN_SIMD", request.param)
    return request.param


@pytest.fixture
def tiny_steps(monkeypatch):
    """Makes small inputs use threads and many steps, as large ones do."""
    monkeypatch.setattr("bitkin._util.threads.INLINE_SECONDS", 1e-12)
    monkeypatch.setattr("bitkin._util.threads.STEP_SECONDS", 1e-6)
    monkeypatch.setattr("bitkin.storage._view.STEP_SECONDS", 1e-6)


@pytest.fixture
def tiny_tables(monkeypatch):
    """Makes a small MultiIndex build tables, and probe them for some queries but not for all."""
    monkeypatch.setattr("bitkin.search._tables.MIN_ROWS", 8)
    monkeypatch.setattr("bitkin.search._tables.SECONDS_A_READ", 2e-11)
    monkeypatch.setattr("bitkin.search._multi.MIN_SECONDS", 0)


@pytest.fixture
def tiny_lists(monkeypatch):
    """Makes a few hundred rows take every path that a large index does."""
    monkeypatch.setattr("bitkin.vectors._writes.MIN_CALIBRATED", 256)
    monkeypatch.setattr("bitkin.vectors._calibrator.FAMILY_SIZES", (50, 50))


@pytest.fixture(scope="session")
def real_data():
    if "BITKIN_DATA" not in os.environ:
        pytest.skip("set BITKIN_DATA to the folder of real data sets")
    return Path(os.environ["BITKIN_DATA"])

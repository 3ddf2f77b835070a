import os
import signal
import time

import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with (
        # By default, a worker is retired if it is absent 15 s after any of its deaths.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def killer(client):
    """Gives a function that kills one worker at once. Its nanny then starts another."""
    address, pid = next(iter(client.run(os.getpid).items()))
    killed = []

    def kill():
        if not killed:
            killed.append(os.kill(pid, signal.SIGKILL))

    yield kill
    assert killed
    deadline = time.monotonic() + 60
    while address in client.nthreads() and time.monotonic() < deadline:
        time.sleep(0.05)

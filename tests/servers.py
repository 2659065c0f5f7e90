"""Real Dask and S3 servers for the tests, as processes of their own."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


def require(available, what):
    """CI has everything, so there a skip would hide a fault."""
    if not available:
        (pytest.fail if os.environ.get("SHELFCAST_REQUIRE_ALL") else pytest.skip)(f"this test needs {what}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*words, **env):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, words)), env=os.environ | env, start_new_session=True, **quiet) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def scheduler():
    port = free_port()
    with running(BIN / "dask", "scheduler", "--port", port, *LOOPBACK, DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL="20s"):
        wait_until(lambda: listening(port))
        yield f"tcp://127.0.0.1:{port}"


def worker(address):
    return running(BIN / "dask", "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK)

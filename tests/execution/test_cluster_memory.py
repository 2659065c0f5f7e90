"""Workers that run out of memory, and the helper processes that would keep some."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
import servers
from distributed import Client
from servers import BIN, LOOPBACK, running, wait_until
from shops import DAYS, chain, quick

from shelfcast.execution import cluster
from shelfcast.execution.scheduler import task
from shelfcast.ingest import chain as chains

SALES = chain(24, DAYS[-70:])
LIMIT = 800 * 2**20


@pytest.fixture
def client():
    with servers.scheduler() as address, Client(address, set_as_default=False) as client:
        yield client


def limited_worker(client):
    """Dask pauses it at 80% of its limit. At 95% its nanny kills it, and starts another."""
    return running(
        BIN / "dask", "worker", client.scheduler.address, "--nthreads", 1, "--memory-limit", LIMIT, *LOOPBACK
    )


def hoarder():
    """Fills a worker to a share of its limit. A local function is sent whole."""
    limit = LIMIT

    def hoard(share):
        import builtins

        builtins.hoarded = b"x" * (int(share * limit) - psutil.Process().memory_info().rss)

    return hoard


def test_a_worker_that_is_killed_for_its_memory_costs_only_its_blocks(client, tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
    with limited_worker(client), ThreadPoolExecutor(1) as background:
        client.wait_for_workers(1)
        before = client.run(os.getpid)
        run = background.submit(quick, SALES, scheduler=client.scheduler.address, out=tmp_path, backtest=3)
        wait_until(lambda: any(tmp_path.glob(".shelfcast/resume-*/fit-*")))
        client.run(hoarder(), 1.1, on_error="ignore")
        pd.testing.assert_frame_equal(run.result(300).forecast, quick(SALES).forecast, rtol=1e-6)
        assert client.run(os.getpid) != before


def test_a_worker_that_pauses_for_its_memory_leaves_its_tasks_to_the_others(client, monkeypatch):
    monkeypatch.setattr(cluster, "PAUSED_SECONDS", 1)
    hoard = hoarder()

    def fill():
        hoard(0.87)
        time.sleep(1)
        return 1

    with limited_worker(client), ThreadPoolExecutor(1) as background:
        client.wait_for_workers(1)
        # Dask's own work stealing leaves some of these waiting on the paused worker.
        first = task(fill)
        tasks = [first, *(task(max, task(abs, -2), first) for _ in range(3))]
        with cluster.connect(client.scheduler.address) as found:
            run = background.submit(found.compute, tasks, lambda _: None)
            wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.running)))
            with servers.worker(client.scheduler.address):
                assert run.result(120) == [1, 2, 2, 2]


def test_a_run_whose_only_worker_has_paused_says_so(client, monkeypatch):
    monkeypatch.setattr(cluster, "DESERTED_SECONDS", 1)
    with limited_worker(client), cluster.connect(client.scheduler.address) as found:
        client.run(hoarder(), 0.87)
        wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.running)))
        with pytest.raises(cluster.ClusterError, match="no workers left"):
            found.compute([task(abs, -1)], lambda _: None)


def test_a_task_that_no_worker_has_the_memory_for_ends_the_run(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    monkeypatch.setattr(cluster, "_RETRIES", 1)
    hoard = hoarder()

    def overfill():
        hoard(1.1)
        time.sleep(300)

    with (
        servers.scheduler() as address,
        Client(address, set_as_default=False) as client,
        limited_worker(client),
        cluster.connect(address) as found,
        pytest.raises(cluster.ClusterError, match="memory"),
    ):
        found.compute([task(overfill)], lambda _: None)


@pytest.mark.parametrize("by_address", [True, False])
def test_helper_processes_leave_the_workers_when_the_run_ends(by_address, client):
    class Parent:
        """Forecasts the id of the process that its own was started by."""

        def new(self):
            return self

        def fit(self, values):
            return self

        def predict(self, horizon):
            return {"mean": [os.getppid() % 50 + 100] * horizon}

    address = client.scheduler.address
    with servers.worker(address) as worker, Client(address, set_as_default=not by_address):
        options = {"scheduler": address if by_address else None, "effects": False, "clean": "none"}
        result = quick(chain(1, DAYS[-30:]), models=[Parent()], **options)
        assert result.forecast.forecast[0] == pytest.approx(worker.pid % 50 + 100)
        assert not psutil.Process(worker.pid).children()

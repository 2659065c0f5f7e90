"""Clusters with another Python, with no worker yet, and on hosts that misjudge their own address."""

import os
import subprocess
import time
from pathlib import Path
from unittest.mock import Mock

import pytest
from distributed import Client, LocalCluster
from servers import wait_until
from shops import DAYS, chain, quick

from shelfcast import InputError
from shelfcast.core.versions import PYTHON
from shelfcast.execution.cluster import Cluster, connect

SCRIPT = Path(__file__).parents[2] / "cluster/hosts.sh"


@pytest.mark.parametrize("other", ["scheduler", "worker"])
def test_another_python_is_named_before_anything_is_sent(other):
    hosts = {
        who: {"host": {"python": f"{'3.9' if who == other else PYTHON}.1.final.0"}} for who in ("scheduler", "worker")
    }
    client = Mock(**{"get_versions.return_value": {"scheduler": hosts["scheduler"], "workers": {"w": hosts["worker"]}}})
    with pytest.raises(InputError, match=f"The {other} .* has Python 3.9, and this machine has {PYTHON}"):
        Cluster(client)
    assert [name for name, _, _ in client.method_calls] == ["get_versions"]


def test_an_adaptive_cluster_may_start_with_no_worker_and_goes_back_to_none():
    sales = chain(2, DAYS[-30:])
    wanted = quick(sales).forecast
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=2)
        with connect(None):
            time.sleep(1)
            assert cluster.scheduler.workers, "one must stay, to be asked whether it reaches the run's folder"
        assert quick(sales).forecast.equals(wanted)
        wait_until(lambda: not cluster.scheduler.workers, 30)


@pytest.mark.parametrize(
    ("resolved", "arrived", "bound"),
    [("10.0.0.7", "10.0.0.8", "node"), ("127.0.1.1", "10.0.0.8", "10.0.0.8"), ("127.0.1.1", "127.0.1.1", "10.0.0.9")],
)
def test_hosts_listen_where_others_can_reach_them(resolved, arrived, bound, tmp_path):
    stand_ins = {
        "ssh": f'cd {tmp_path}; echo "$1" >>logins; SSH_CONNECTION="10.0.0.1 5000 {arrived} 22" sh -c "$2"',
        "getent": f"echo {resolved} STREAM node",
        "hostname": "echo fd00::1 10.0.0.9",
        "dask": 'echo "$@"',
        "ca.pem": "",
        "node.pem": "",
        "node.key": "",
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SSH": str(tmp_path / "ssh"), "DASK": "dask"}
    said = subprocess.check_output([SCRIPT, "start", tmp_path, "ann@node", "ann@node"], env=env, text=True)
    logs = [tmp_path / f".shelfcast-cluster/{role}.log" for role in ("scheduler", "worker")]
    scheduler, worker = (wait_until(lambda log=log: log.exists() and log.read_text()) for log in logs)
    assert f"--host {bound} " in scheduler and f"tls://{bound}:8786 --host {bound} " in worker
    assert f"tls://{bound}:8786" in said and set((tmp_path / "logins").read_text().split()) == {"ann@node"}

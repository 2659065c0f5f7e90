"""Forecast on SLURM nodes, from a login node. It needs dask-jobqueue and cryptography.

python cluster/slurm.py SALES JOB.toml OUT
"""

import sys

from dask_jobqueue import SLURMCluster
from distributed import Client

import shelfcast

NODES = 4


def make_cluster() -> SLURMCluster:
    return SLURMCluster(
        cores=16,
        processes=16,
        memory="32GB",
        walltime="02:00:00",
        # Mutual TLS with a throw-away certificate, which the jobs read from a folder that they share with this node.
        security=True,
        protocol="tls://",
        shared_temp_directory=".",
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--dashboard-address", "127.0.0.1:0"],
    )


if __name__ == "__main__":
    sales, config, out = sys.argv[1:]
    with make_cluster() as cluster, Client(cluster) as client:
        cluster.scale(jobs=NODES)
        client.wait_for_workers(1)  # The queue may take longer than shelfcast would wait.
        print(shelfcast.forecast(sales, config=config, out=out))

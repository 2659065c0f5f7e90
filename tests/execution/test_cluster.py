"""A run on a Dask scheduler and workers, with a disk, S3 or no storage in common."""

import io
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pandas as pd
import psutil
import pytest
import servers
from deltalake import write_deltalake
from distributed import Client
from servers import BIN, free_port, listening, require, running, wait_until
from shops import DAYS, chain, forecast, quick, shop

import shelfcast
from shelfcast.cli import main
from shelfcast.core.errors import InputError
from shelfcast.core.paths import locate
from shelfcast.execution import cluster
from shelfcast.execution.scheduler import Scheduler, Stage
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions
from shelfcast.ingest.sources import chunks, scan

SALES = chain(24, DAYS[-70:])
WORDS = ["--horizon", "7", "--backtest", "0", "--no-correct", "--quantiles", ""]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 6)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="module")
def client():
    with servers.scheduler() as address, servers.worker(address), Client(address, set_as_default=False) as client:
        client.wait_for_workers(1)
        yield client


def assert_same(result, wanted):
    for name in ("forecast", "totals", "backtest", "series", "accuracy"):
        pd.testing.assert_frame_equal(result.tables[name], wanted.tables[name], rtol=1e-6)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_dies_or_stalls_costs_only_its_blocks(fate, client, tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
    address, options = client.scheduler.address, {"backtest": 1, "correct": fate == signal.SIGKILL}
    with servers.worker(address) as victim, ThreadPoolExecutor(1) as background:
        client.wait_for_workers(2)
        (name,) = (worker for worker, pid in client.run(os.getpid).items() if pid == victim.pid)
        run = background.submit(forecast, SALES, scheduler=address, out=tmp_path, **options)
        wait_until(lambda: any(tmp_path.glob(".shelfcast/resume-*/fit-*")) and client.processing()[name])
        victim.send_signal(fate)
        assert_same(run.result(300), forecast(SALES, workers=1, **options))


def test_an_active_client_is_used_even_with_no_storage_in_common(client, capsys):
    with Client(client.scheduler.address):
        result = quick(SALES, out="memory://only-here/run")
    assert "cannot reach memory://only-here/run" in capsys.readouterr().err
    assert_same(result, quick(SALES))
    assert_same(shelfcast.load("memory://only-here/run"), result)


@pytest.mark.parametrize("shared", [True, False])
def test_a_stored_run_is_asked_on_the_workers_whether_or_not_they_see_its_folder(client, shared, tmp_path):
    folder = tmp_path / "run" if shared else "memory://only-here/asked"
    wanted = quick(SALES, out=folder).predict(cover=3, components=True)
    asked = shelfcast.load(folder).predict(cover=3, components=True, scheduler=client.scheduler.address)
    for name in ("forecast", "cover", "components"):
        pd.testing.assert_frame_equal(asked.tables[name], wanted.tables[name], rtol=1e-6)


@cache
def two_nights(folder, **options):
    """Carried through one, with a day given again and a new shop, and fitted again on the next."""
    sales = pd.concat([SALES[SALES.shop < "s11"], shop("t", dates=DAYS[-3:])])
    quick(sales[sales.day < DAYS[-3]], models="seasonal-naive", effects=False, out=folder)
    carried = shelfcast.update(folder, sales[sales.day.between(DAYS[-4], DAYS[-2])], refit="never", **options).forecast
    shelfcast.update(folder, sales[sales.day == DAYS[-1]], refit="always", **options)
    result = shelfcast.load(folder)
    return carried, result.forecast, result.track, result.archive


def assert_moves_on(folder, **options):
    for plain, far in zip(two_nights("memory://only-here/plain"), two_nights(folder, **options), strict=True):
        pd.testing.assert_frame_equal(far, plain, rtol=1e-6)


@pytest.mark.parametrize("shared", [True, False])
def test_a_run_is_updated_on_the_workers_whether_or_not_they_see_its_folder(client, shared, tmp_path):
    assert_moves_on(tmp_path / "run" if shared else "memory://only-here/updated", scheduler=client.scheduler.address)


@pytest.fixture
def read_here(monkeypatch):
    """The stretches of input that this process has gone through. The limits make every input a large one."""
    monkeypatch.setattr(chunks, "HELD_ROWS", 500)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 400)
    monkeypatch.setattr(partitions, "HELD_CELLS", 1000)
    seen, read = [], scan.chunks_of
    monkeypatch.setattr(scan, "chunks_of", lambda names, *rest: seen.append(names.name) or read(names, *rest))
    return seen


@pytest.mark.parametrize("given", ["file", "file of the client", "dask", "dask, with no folder in common"])
def test_the_workers_read_what_they_can_reach_and_write_the_exports(given, client, read_here, tmp_path, monkeypatch):
    import dask.dataframe as dd

    monkeypatch.chdir(tmp_path)
    offers = SALES[["shop", "day"]].assign(offer=SALES.index % 5 == 0)
    options = {"join": [offers], "past": "offer", "format": "csv"}
    sales = "memory://only-here/sales.parquet" if "client" in given else "sales.parquet"
    with locate(sales).open("wb") as file:
        SALES.to_parquet(file, row_group_size=300)
    quick(sales, out="here", **options)
    wanted = pd.read_csv("here/forecast.csv")
    read_here.clear()
    out = locate("memory://only-here/far" if "common" in given else "far")
    sales = dd.from_pandas(SALES, npartitions=4) if "dask" in given else sales
    result = quick(sales, out=out, scheduler=client.scheduler.address, **options)
    assert (set(read_here) != {"joined table 1"}) == ("client" in given)
    with (out / "forecast.csv").open("rb") as file:
        exported = pd.read_csv(file).sort_values(["shop", "day"], ignore_index=True)
    assert exported.forecast.to_numpy() == pytest.approx(wanted.sort_values(["shop", "day"]).forecast)
    assert len(result.series) == 24 and not list(out.glob(".shelfcast/*/rows-*"))


def test_of_several_faults_that_the_workers_find_the_first_is_raised(client):
    def read(number):
        if number > 2:
            raise InputError(f"piece {number}.")
        return number, number

    with cluster.connect(client.scheduler.address) as connected, pytest.raises(InputError, match=r"piece 3\."):
        Stage(Scheduler(1, connected), "read").map_and_add(read, sum, [(number,) for number in range(20)])


def test_another_version_on_the_cluster_is_named(client, monkeypatch):
    ours = cluster.versions() | {"numba": "0.1"}
    monkeypatch.setattr(cluster, "versions", lambda: ours)
    with pytest.raises(shelfcast.InputError, match=r"has numba .*this machine has 0\.1"):
        quick(SALES, scheduler=client.scheduler.address)


def test_a_worker_that_joins_with_other_code_is_refused_its_tasks(client, monkeypatch):
    monkeypatch.setattr("shelfcast.execution.scheduler.versions", lambda: {"source": "other"})
    with pytest.raises(shelfcast.InputError, match="the run needs"):
        quick(SALES, scheduler=client.scheduler.address)


def test_a_scheduler_that_is_absent_or_has_no_workers_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with pytest.raises(shelfcast.InputError, match=(address := f"tcp://127.0.0.1:{free_port()}")):
        quick(SALES, scheduler=address)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 15)
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 1)
    with servers.scheduler() as address, pytest.raises(shelfcast.InputError, match=f"{address} has had no workers"):
        quick(SALES, scheduler=address)


def test_input_and_results_on_s3_leave_the_secret_nowhere(client, tmp_path, capsys, monkeypatch, request):
    require(weed := shutil.which("weed"), "SeaweedFS (weed) on the PATH")
    identity = {"name": "test", "credentials": [{"accessKey": "key", "secretKey": "top/secret"}], "actions": ["Admin"]}
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.port.iceberg=0", "-master.telemetry=false"]
    flags += [f"-dir={tmp_path}", f"-s3.config={tmp_path / 's3.json'}", "-master.volumeSizeLimitMB=64"]
    flags += ["-master.electionTimeout=1s"]
    endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}", "AWS_EC2_METADATA_DISABLED": "true"}
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint["AWS_ENDPOINT_URL"])
    client.run(lambda: os.environ.update(endpoint))
    bucket = "s3://key:top/secret@sales"
    with running(weed, "server", *flags):
        wait_until(lambda: listening(ports["s3.port"]))
        locate(bucket).fs.mkdir("sales")
        locate(f"{bucket}/in/a.csv").write_text(SALES[:700].to_csv(index=False) + "s0,never,1\n")
        with locate(f"{bucket}/in/b.parquet").open("wb") as file:
            SALES[700:].to_parquet(file)
        for given in (f"{bucket}/in", f"{bucket}/in/*.*"):
            assert (
                main(["forecast", given, *WORDS, "--out", f"{bucket}/run", "--scheduler", client.scheduler.address])
                == 0
            )
        assert main(["forecast", f"{bucket}/none.csv", *WORDS, "--out", f"{bucket}/run"]) == 2
        result = shelfcast.load(f"{bucket}/run")
        assert_same(result, quick(SALES))
        assert result.rejected.file.item() == "s3://sales/in/a.csv"
        said = "".join(capsys.readouterr()) + locate(f"{bucket}/run/run.json").read_text()
        assert "secret" not in said and "cannot reach" not in said
        assert len(list(locate(f"{bucket}/run/.shelfcast").rglob("forecast.parquet"))) == 1
        assert_moves_on(f"{bucket}/nightly", scheduler=client.scheduler.address)

        for sales in (SALES.assign(units=1.0), SALES):
            write_deltalake(tmp_path / "lake", sales, mode="overwrite", partition_by="shop")
        locate(bucket).fs.put(str(tmp_path / "lake"), "sales/lake", recursive=True)
        for given in (f"{bucket}/lake", f"{bucket}/lake/*/*.parquet"):
            assert_same(quick(given), result)
        assert list(quick(f"{bucket}/lake/shop=s1").series.shop) == ["s1"]

        read_here = request.getfixturevalue("read_here")
        far = quick(f"{bucket}/in", out=f"{bucket}/far", scheduler=client.scheduler.address)
        assert not read_here and far.rejected.equals(result.rejected)
        exported = pd.read_csv(io.BytesIO(locate(f"{bucket}/far/forecast.csv").read_bytes()))
        assert exported.forecast.sum() == pytest.approx(result.forecast.forecast.round(2).sum())


@pytest.fixture
def hosts(tmp_path):
    """Two network namespaces joined by a cable, and a stand-in for ssh that enters them."""
    names = {f"10.99.0.{number}": f"shelfcast{os.getpid()}-{number}" for number in (1, 2)}
    first, second = names.values()
    made = shutil.which("ip") and subprocess.run(["ip", "netns", "add", first], capture_output=True).returncode == 0
    require(made, "the right to make network namespaces")
    commands = [f"netns add {second}", f"link add cable netns {first} type veth peer cable netns {second}"]
    for address, name in names.items():
        commands += [
            f"-n {name} {words}"
            for words in (f"addr add {address}/24 dev cable", "link set cable up", "link set lo up")
        ]
    ssh = tmp_path / "ssh"
    ssh.write_text(f'#!/bin/sh\ncd {tmp_path}\nexec ip netns exec shelfcast{os.getpid()}-"${{1##*.}}" sh -c "$2"\n')
    ssh.chmod(0o755)
    try:
        for words in commands:
            subprocess.run(["ip", *words.split()], check=True)
        yield names
    finally:
        for name in names.values():
            for pid in subprocess.run(["ip", "netns", "pids", name], capture_output=True).stdout.split():
                subprocess.run(["kill", "-9", pid], capture_output=True)
            subprocess.run(["ip", "netns", "delete", name])


def test_hosts_with_mutual_tls_serve_only_a_client_with_a_certificate(hosts, tmp_path):
    scripts, (head, node) = Path(__file__).parents[2] / "cluster", hosts
    env = os.environ | {"SSH": str(tmp_path / "ssh"), "DASK": str(BIN / "dask"), "CORES": "1"}

    def on(host, command):
        return subprocess.run([tmp_path / "ssh", host, command], capture_output=True, text=True)

    subprocess.run([scripts / "certificates.sh", tmp_path / "certs"], check=True, capture_output=True)
    subprocess.run([scripts / "hosts.sh", "start", tmp_path / "certs", head, node], env=env, check=True)
    SALES.to_csv(tmp_path / "sales.csv", index=False)
    log = tmp_path / ".shelfcast-cluster/worker.log"
    wait_until(lambda: log.exists() and "Registered to" in log.read_text())
    command = shlex.join([f"{BIN}/shelfcast", "forecast", "sales.csv", *WORDS, "--out", "run"])
    done = on(head, f". certs/client.env; {command} --scheduler tls://{head}:8786")
    assert done.returncode == 0, done.stderr
    assert_same(shelfcast.load(tmp_path / "run"), quick(SALES))

    stranger = (
        "import ssl, socket; context = ssl.create_default_context(cafile='certs/ca.pem'); "
        "context.check_hostname = False; "
        f"print(context.wrap_socket(socket.create_connection(('{head}', 8786), 20)).recv(1))"
    )
    refused = on(node, f'{sys.executable} -c "{stranger}"')
    assert "CERTIFICATE_REQUIRED" in refused.stderr or refused.stdout.strip() == "b''"
    assert [line.split()[3] for line in on(head, "ss -Hltn").stdout.splitlines() if "127.0.0.1" not in line] == [
        f"{head}:8786"
    ]

    subprocess.run([scripts / "hosts.sh", "stop", head, node], env=env, check=True)
    wait_until(lambda: not on(head, "ss -Hltn").stdout + on(node, "ss -Hltn").stdout)


def test_a_local_run_listens_nowhere(monkeypatch):
    from shelfcast.workflows import passes

    def listeners():
        return {link.laddr for link in psutil.Process().net_connections() if link.status == psutil.CONN_LISTEN}

    before, during, fit = listeners(), [], passes.fit_block
    monkeypatch.setattr(passes, "fit_block", lambda *arguments: during.append(listeners()) or fit(*arguments))
    quick(SALES[:70])
    assert during == [before]

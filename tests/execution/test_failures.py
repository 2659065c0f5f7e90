"""Chains too large for memory, interrupted runs, and models that crash or hang."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from servers import BIN, running, wait_until
from shops import DAYS, ahead, chain, forecast, quick, series

import shelfcast
from shelfcast.cli import main
from shelfcast.config.settings import Settings
from shelfcast.core import isolated
from shelfcast.core.errors import redact
from shelfcast.core.paths import locate
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions
from shelfcast.pipeline.priors import GroupTotals
from shelfcast.store import folder
from shelfcast.workflows import passes

SALES = chain(20, DAYS[-70:]).assign(region=lambda rows: rows.shop.str[-1].where(rows.shop != "s3")).drop(index=30)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)


@pytest.fixture
def fitted(monkeypatch):
    """The blocks that get fitted. Setting `stop_after` interrupts the run."""

    class Blocks(list):
        stop_after = None

    blocks, fit = Blocks(), passes.fit_block

    def counting(*arguments):
        if len(blocks) == blocks.stop_after:
            raise KeyboardInterrupt
        blocks.append(arguments[0])
        return fit(*arguments)

    monkeypatch.setattr(passes, "fit_block", counting)
    return blocks


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_chain_that_lives_on_disk_gives_the_same_numbers(form, monkeypatch, tmp_path):
    options = {"totals": "region", "backtest": 1, "cover": 3, "format": form, "correct": form == "csv"}
    held = forecast(SALES, **options)
    monkeypatch.setattr(partitions, "HELD_CELLS", 1000)
    forecast(SALES, **options).save(tmp_path)
    stored = shelfcast.load(tmp_path)
    assert len(stored.dataset.forecast.chunks[0]) > 8 and not stored.tables._read
    for name in ("forecast", "series", "backtest", "changes", "cover", "totals", "accuracy"):
        table = stored.tables[name]
        ordered = table.sort_values("shop", kind="stable", ignore_index=True) if "shop" in table else table
        pd.testing.assert_frame_equal(ordered.convert_dtypes(), held.tables[name].convert_dtypes(), rtol=1e-6)
    assert stored.dataset.sortby("shop").forecast.to_numpy() == pytest.approx(held.dataset.forecast.to_numpy())
    assert stored.summary().splitlines()[:-1] == held.summary().splitlines()[:-1]
    assert list(getattr(pd, f"read_{form}")(tmp_path / f"forecast.{form}").shop) == list(stored.forecast.shop)


def test_a_loaded_run_can_be_saved_over_itself(tmp_path):
    wanted = quick(SALES, out=tmp_path).forecast
    (loaded := shelfcast.load(tmp_path)).save(tmp_path)
    assert loaded.forecast.equals(wanted)


def test_an_interrupted_run_redoes_only_what_is_unfinished_or_damaged(fitted, tmp_path, capsys):
    earlier, wanted = quick(SALES[:70], out=tmp_path).forecast, quick(SALES).forecast
    fitted.clear()
    fitted.stop_after = 6
    with pytest.raises(KeyboardInterrupt):
        quick(SALES, out=tmp_path, workers=1)
    assert shelfcast.load(tmp_path).forecast.equals(earlier)
    next(tmp_path.glob(".shelfcast/resume-*/fit-*")).write_bytes(b"half")
    fitted.stop_after = None
    assert quick(SALES.sample(frac=1, random_state=0), out=tmp_path).forecast.equals(wanted)
    assert "resuming" in capsys.readouterr().err and len(fitted) == 10 + 1
    assert not list(tmp_path.glob(".shelfcast/resume-*"))


@pytest.mark.parametrize("change", ["nothing", "input", "option", "code"])
def test_work_outlives_a_full_disk_but_is_not_reused_for_another_run(change, fitted, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="space"):
        patch.setattr(folder, "export", full)
        quick(SALES, out=tmp_path)
    if change == "code":
        monkeypatch.setattr("shelfcast.workflows.start.versions", lambda: {"source": "other"})
    sales = SALES.assign(units=SALES.units + (SALES.index == 5) * (change == "input"))
    quick(sales, out=tmp_path, k_high=4 if change == "option" else 3)
    assert len(fitted) == (10 if change == "nothing" else 20)


def test_a_second_run_into_the_folder_is_refused_until_the_first_is_killed(tmp_path, capsys):
    SALES.to_csv(tmp_path / "sales.csv", index=False)
    words = ["forecast", str(tmp_path / "sales.csv"), "--id", "shop", "--horizon", "7", "--out", str(tmp_path / "run")]
    with running(BIN / "shelfcast", *words) as first:
        wait_until(lambda: any(tmp_path.glob("run/.shelfcast/resume-*")))
        first.send_signal(signal.SIGSTOP)
        assert main(words) == 2 and "another run" in capsys.readouterr().err
    assert main([*words, "--no-correct", "--backtest", "0"]) == 0
    assert len(list(tmp_path.glob("run/.shelfcast/r*"))) == 1


def test_an_object_store_has_one_run_at_a_time_too():
    with folder.claim(locate("memory://leased/run")), pytest.raises(shelfcast.InputError, match="another run"):
        quick(SALES, out="memory://leased/run")


class Treacherous:
    """It crashes on a series of ones, hangs on one of twos, and forecasts 2.5 for any other."""

    def __repr__(self):
        return "Treacherous"

    def new(self):
        return self

    def fit(self, values):
        print("noise on standard output")
        if values[0] == 1:
            os.abort()
        time.sleep(1000 * (values[0] == 2))
        return self

    def predict(self, horizon):
        return {"mean": np.full(horizon, 2.5)}


def test_a_series_that_crashes_or_hangs_a_model_falls_back():
    sales = pd.concat([series(name, [units] * 30) for name, units in {"a": 1, "b": 2, "c": 3}.items()])
    result = quick(sales, models=[Treacherous()], model_timeout=2)
    assert list(result.series.status) == ["fallback", "fallback", "ok"]
    assert "crashed" in result.series.reason[0] and "over 2 seconds" in result.series.reason[1]
    assert [ahead(result, name)[0] for name in "abc"] == pytest.approx([1, 2, 2.5])


@pytest.fixture
def interruptible():
    """A shell starts a background job with SIGINT ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_stops_a_model_that_hangs(interruptible, monkeypatch):
    helpers, start = [], isolated._helper
    monkeypatch.setattr(isolated, "_helper", lambda: helpers.append(start()) or helpers[-1])
    threading.Thread(target=lambda: wait_until(lambda: helpers) and os.kill(os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        quick(pd.concat([series(name, [2] * 30) for name in "ab"]), models=[Treacherous()])
    assert [helper.poll() for helper in helpers] == [-signal.SIGKILL]


def test_work_with_a_users_own_model_is_never_reused(fitted, tmp_path, monkeypatch):
    sales = series("a", [3] * 30)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder, "export", lambda *_: 1 / 0)
        quick(sales, models=[Treacherous()], out=tmp_path)
    quick(sales, models=[Treacherous()], out=tmp_path)
    assert len(fitted) == 2


@pytest.mark.parametrize("killed", [False, True])
def test_a_swap_that_has_begun_is_finished(killed, tmp_path, monkeypatch):
    def interrupt(source, target):
        if target.name == "totals.csv":
            if not killed:
                patch.undo()
            raise KeyboardInterrupt
        move(source, target)

    move = folder.move
    quick(series("a", [3] * 30), out=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folder, "move", interrupt)
        quick(series("a", [9] * 30), out=tmp_path)
    if killed:
        with pytest.raises(shelfcast.InputError, match="no file"):
            quick(tmp_path / "none.csv", out=tmp_path)
    tables = [shelfcast.load(tmp_path).forecast, *(pd.read_csv(tmp_path / f"{n}.csv") for n in ("forecast", "totals"))]
    assert [table.forecast[0] for table in tables] == pytest.approx([9] * 3)


def test_a_run_that_has_lost_its_lease_leaves_its_successor_alone(monkeypatch):
    place, result = locate("memory://expired/run"), quick(SALES[:70])
    with pytest.raises(shelfcast.InputError, match="took"), folder.claim(place) as stalled:
        monkeypatch.setattr("shelfcast.store.lock._LEASE_SECONDS", 0)
        wanted = quick(SALES[:140], out="memory://expired/run").forecast
        result.commit(place, stalled)
    assert shelfcast.load("memory://expired/run").forecast.equals(wanted)


def test_the_census_has_no_row_for_a_value_that_few_series_share():
    keys = pd.DataFrame({"region": ["north"] * 5 + ["south"], "machine": range(6)})
    sites, kinds = GroupTotals.groups(keys, Settings(horizon=1, id=("region", "machine")))
    assert list(sites) == list(kinds) == ["", "region"] and len(sites["region"]) == 1


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no s3://key:se/cret@bucket/a.csv here", "no s3://bucket/a.csv here"),
        ("'https://host/a.csv?X-Signature=abc&b=1'", "'https://host/a.csv'"),
        ("sftp://ann@corp.com:p@ss@host/a?.csv", "sftp://host/a?.csv"),
        ("https://host/a.csv?TOKEN is", "https://host/a.csv is"),
        ("tcp://127.0.0.1:8786 and me@host", "tcp://127.0.0.1:8786 and me@host"),
    ],
)
def test_credentials_are_taken_out_of_messages(text, shown):
    assert redact(text) == str(shelfcast.InputError(text)) == shown

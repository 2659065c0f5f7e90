"""Saving, loading, and the command."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from shops import DAYS, chain, forecast

import shelfcast
from shelfcast.cli import main
from shelfcast.store import folder

WORDS = ["--id", "shop", "--time", "day", "--target", "units", "--horizon", "7", "--backtest", "1"]


@pytest.fixture(scope="module")
def result():
    sales = chain(3, DAYS[-60:]).replace({"shop": {"s0": "=SUM(A1)", "s1": "007", "s2": '店, "一"'}})
    return forecast(sales.drop(index=30), backtest=1, cover=3, totals=["shop"])


def contents(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_a_run_loads_whole_from_its_store_alone_and_saves_again(result, tmp_path):
    result.save(tmp_path / "a")
    for export in (tmp_path / "a").glob("*.csv"):
        export.unlink()
    shelfcast.load(tmp_path / "a").save(tmp_path / "b")
    again = shelfcast.load(tmp_path / "b")
    assert again.tables.keys() == result.tables.keys() and again.info["settings"] == result.info["settings"]
    for name, table in result.tables.items():
        assert again.tables[name].equals(table), name
    assert again.dataset.equals(result.dataset)


def test_csv_opens_rightly_in_a_spreadsheet(result, tmp_path):
    result.save(tmp_path)
    assert (tmp_path / "forecast.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    table = pd.read_csv(tmp_path / "forecast.csv", dtype={"shop": str})
    assert set(table.shop) == {"'=SUM(A1)", "007", '店, "一"'} and table.day[0] == "2024-07-22"
    assert list(table.forecast) == list(result.forecast.forecast.round(2))


def test_a_failed_save_leaves_the_previous_run_whole(result, tmp_path, monkeypatch):
    def fill_disk(table, name, form, file, rounding):
        file.write(b"half")
        raise OSError("No space left on device")

    result.save(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(folder, "export", fill_disk)
    with pytest.raises(OSError, match="space"):
        result.save(tmp_path)
    assert contents(tmp_path) == before


def test_a_new_run_replaces_our_files_and_no_others(result, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result.save(tmp_path)
    forecast(chain(1, DAYS[-30:]), format="parquet").save(tmp_path)
    assert not list(tmp_path.glob("*.csv")) and (tmp_path / "notes.txt").read_text() == "mine"
    assert len(list(tmp_path.glob(".shelfcast/run-*"))) == 1 and shelfcast.load(tmp_path).cover is None


def test_an_export_that_was_edited_is_not_removed(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "changes.csv").write_text("my notes on the changes")
    forecast(chain(1, DAYS[-30:]), format="parquet").save(tmp_path)
    assert [file.name for file in tmp_path.glob("*.csv")] == ["changes.csv"]


def test_ids_that_mix_numbers_and_text_are_saved_as_text(tmp_path):
    forecast(chain(2, DAYS[-30:]).replace({"shop": {"s0": 1}}), backtest=0).save(tmp_path)
    assert list(shelfcast.load(tmp_path).series.shop) == ["1", "s1"]


def test_a_users_file_with_one_of_our_names_is_not_replaced(result, tmp_path):
    (tmp_path / "series.csv").write_text("mine")
    with pytest.raises(shelfcast.InputError, match=r"series\.csv"):
        result.save(tmp_path)
    assert contents(tmp_path) == {(tmp_path / "series.csv").relative_to(tmp_path): b"mine"}


def test_loading_what_is_no_run_or_a_newer_one_says_so(result, tmp_path):
    with pytest.raises(shelfcast.InputError, match="whole run"):
        shelfcast.load(tmp_path)
    result.save(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(shelfcast.InputError, match="newer"):
        shelfcast.load(tmp_path)


def test_the_command_writes_a_run_and_a_wrong_one_leaves_it_whole(tmp_path, capsys):
    chain(2, DAYS[-60:]).to_csv(tmp_path / "till.csv", index=False)
    words = ["forecast", str(tmp_path / "till.csv"), "--out", str(tmp_path / "run"), *WORDS]
    assert main([*words, "--no-correct", "--quantiles", "0.5"]) == 0
    assert "MAPE" in capsys.readouterr().out
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert (record["settings"]["freq"], record["settings"]["season"], record["settings"]["correct"]) == (
        "D",
        [7],
        False,
    )
    assert record["seconds"].keys() == {"read", "learn", "fit", "finish", "write"} and "numba" in record["versions"]
    before = contents(tmp_path / "run")
    for wrong, named in (
        [["--target", "sold"], "units"],
        [["--absent", "0"], "missing"],
        [["--absnt", "0"], "mean --absent"],
        [["--out", words[1]], "not a folder"],
    ):
        assert main([*words, *wrong]) == 2
        assert named in capsys.readouterr().err
    assert contents(tmp_path / "run") == before


def test_the_demo_beats_seasonal_naive_and_ends_with_an_order_list(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    before, _, listed = capsys.readouterr().out.partition("The order list begins:\n")
    assert "series per second" in before and listed.split()[:3] == ["store", "item", "order"]
    orders = pd.read_csv(tmp_path / "demo-orders.csv")
    assert len(orders) == 200 and (orders.order % 6 == 0).all() and (orders.order > 0).mean() > 0.5
    assert (tmp_path / "demo-orders.html").exists()
    wape = shelfcast.load(tmp_path).accuracy.set_index(["level", "method"]).wape
    assert wape["series", "final"] < 0.8 * wape["series", "seasonal-naive"]


def test_help_lists_the_options_without_importing_anything_heavy():
    script = (
        "import atexit, sys; atexit.register(lambda: print(list(sys.modules)))\nfrom shelfcast.cli import main; main()"
    )
    shown = subprocess.run(
        [sys.executable, "-c", script, "forecast", "--help"], capture_output=True, text=True, check=True
    )
    assert "--no-correct" in shown.stdout and "%d/%m/%Y" in shown.stdout
    assert not any(f"'{module}'" in shown.stdout for module in ("numpy", "pandas", "numba", "dask"))

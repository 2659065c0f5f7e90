"""Runs that a released version stored. They are never written again, and every later version must open them whole."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import shelfcast
from shelfcast.cli import main
from shelfcast.core.schema import FORMAT

STORED = Path(__file__).parents[1] / "stored"
RUNS = sorted(record.parent for record in STORED.glob("*/*/run.json"))


def test_there_is_a_run_of_every_format():
    assert {run.parent.name for run in RUNS} == {f"format-{number + 1}" for number in range(FORMAT)}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: str(run.relative_to(STORED)))
def test_it_has_the_tables_that_it_exported_and_saves_them_again(run, tmp_path):
    exports = sorted(run.glob("*.csv"))
    shutil.copytree(run, tmp_path / "bare", ignore=shutil.ignore_patterns("*.csv"))
    result, record = shelfcast.load(tmp_path / "bare"), json.loads((run / "run.json").read_text("utf-8"))
    assert exports and record["tables"].keys() <= dict(result.tables).keys()
    assert result.warnings == record["warnings"] and record["settings"].items() <= result.info["settings"].items()
    result.save(tmp_path / "again")
    for export in exports:
        then, now = (pd.read_csv(folder / export.name, dtype=str) for folder in (run, tmp_path / "again"))
        pd.testing.assert_frame_equal(now[then.columns], then, obj=export.name)
    assert result.summary() and "</html>" in result.report()


@pytest.mark.parametrize("run", [run for run in RUNS if run.name == "forecast"], ids=lambda run: run.parent.name)
def test_a_forecast_can_be_plotted_and_explained(run, tmp_path):
    result, page = shelfcast.load(run), tmp_path / "page.html"
    assert float(result.dataset.forecast.sum()) == pytest.approx(result.forecast.forecast.sum())
    assert result.plot(store="Köln").data and result.plot(store="Köln", item="007").data
    assert main(["explain", str(run), "--series", "store=Köln,item=007", "--out", str(page)]) == 0
    assert "promo" in page.read_text("utf-8")


def test_format_1_has_no_model_and_says_what_to_do(tmp_path, capsys):
    result = shelfcast.load(STORED / "format-1/forecast")
    for ask in (result.predict, lambda: result.components, lambda: result.effects):
        with pytest.raises(shelfcast.InputError, match="Run forecast again"):
            ask()
    assert main(["predict", str(STORED / "format-1/forecast"), "--out", str(tmp_path / "other")]) == 2
    assert "Run forecast again" in capsys.readouterr().err and not (tmp_path / "other").exists()


@pytest.mark.parametrize("run", [run for run in RUNS if run.name == "forecast"][1:], ids=lambda run: run.parent.name)
def test_a_stored_model_gives_the_forecast_that_it_gave(run):
    result = shelfcast.load(run)
    # Another CPU rounds otherwise, which can send a row down another branch of a tree.
    pd.testing.assert_frame_equal(result.predict().forecast, result.forecast, rtol=0.01)
    assert result.components.units.sum() == pytest.approx(result.forecast.forecast.sum(), rel=0.01)


@pytest.mark.parametrize("run", [run for run in RUNS if run.name == "update"], ids=lambda run: run.parent.name)
def test_an_updated_run_goes_on(run, tmp_path):
    before = shelfcast.load(shutil.copytree(run, tmp_path / "run"))
    archive, stock = before.archive, before.series[["store", "item"]].assign(on_hand=0)
    pd.testing.assert_frame_equal(before.predict().forecast, before.forecast, rtol=0.01)
    assert before.order(stock).order.sum() > 0
    line = {"store": "Bonn", "item": "007", "date": pd.Timestamp("2024-05-27 11:00"), "units": 31, "till": 2}
    after = shelfcast.update(tmp_path / "run", pd.DataFrame([line]), refit="never")
    assert archive.origin.nunique() == 3 and after.archive.origin.nunique() == 4 and len(after.track)
    assert (after.forecast.forecast > after.forecast.unadjusted).any() and "13" in set(after.series["item"])


def test_a_notebook_shows_the_warnings_and_the_page_itself():
    result = shelfcast.load(STORED / "format-1/forecast")
    page = result.report()
    assert result.warnings[0] in repr(result) and len(repr(page)) < 80 and page._repr_html_().count("<") == 2

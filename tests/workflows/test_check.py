"""`shelfcast check`, and tables as workbooks."""

import shlex

import openpyxl
import pandas as pd
import pytest
from shops import DAYS, chain, forecast, quick

import shelfcast
from shelfcast.cli import main
from shelfcast.store import exports


def test_check_says_how_a_file_was_read_and_its_next_command_works(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales = chain(2, DAYS[-60:]).drop(index=[20, 21])
    sales.to_csv("my till.csv", index=False, sep=";", date_format="%d.%m.%Y", encoding="utf-16")
    assert main(["check", "my till.csv", "--no-correct", "--out", "tidy.parquet"]) == 0
    shown = capsys.readouterr().out
    for fact in (
        "utf-16",
        "%d.%m.%Y",
        "series: shop",
        "60 days",
        f"{sales.units.sum():,.0f}",
        "2 days blank, or silent",
    ):
        assert fact in shown
    assert pd.read_parquet("tidy.parquet").equals(sales.rename(columns={"units": "actual"}).reset_index(drop=True))
    assert main(shlex.split(shown.splitlines()[-1])[1:]) == 0
    assert len(shelfcast.load("run").forecast) == 56


def test_check_does_not_write_over_its_input(tmp_path, capsys):
    chain(1).to_csv(path := tmp_path / "till.csv", index=False)
    assert main(["check", str(path), "--out", str(path)]) == 2
    assert "is the input" in capsys.readouterr().err and "units" in path.read_text()


def test_a_workbook_has_dates_numbers_and_text_that_stays_text(tmp_path):
    names = ["=1+1", "007", "<r>x</r>", "mailto:a"]
    sales = chain(4, DAYS[-30:].tz_localize("Asia/Tokyo")).replace({f"s{n}": name for n, name in enumerate(names)})
    result = quick(sales, format="xlsx", out=tmp_path)
    header, *rows = openpyxl.load_workbook(tmp_path / "forecast.xlsx").active
    assert [cell.value for cell in header] == list(result.forecast) and {row[0].value for row in rows} == set(names)
    assert {tuple(cell.data_type for cell in row) for row in rows} == {("s", "d", "n")}
    assert rows[0][1].value == pd.Timestamp("2024-07-22") and rows[0][2].value == round(result.forecast.forecast[0], 2)


def test_a_table_too_long_for_a_sheet_is_refused_or_if_that_is_not_known_ahead_continued(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "SHEET_ROWS", 14)
    with pytest.raises(shelfcast.InputError, match="backtest table would have 56 rows"):
        forecast(chain(2), format="xlsx", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    result = quick(chain(2), format="xlsx", ignore="2024-03-01..2024-03-10", clean="none", out=tmp_path)
    assert [len(sheet) for sheet in pd.read_excel(tmp_path / "changes.xlsx", None).values()] == [14, 6]
    assert len(result.changes) == 20

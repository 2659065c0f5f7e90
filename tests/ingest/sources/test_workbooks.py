"""Sheets and their cells."""

import datetime

import openpyxl
import pandas as pd
import pytest
from ingest.inputs import CLEAN, DAYS, assert_clean, load, of, shops, total

from shelfcast.core.errors import InputError


def book(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in [list(rows), *rows.to_numpy().tolist()] if isinstance(rows, pd.DataFrame) else rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_the_sheet_with_the_named_columns_is_read(tmp_path):
    titled = [["Daily sales"], [], list(CLEAN), *CLEAN.to_numpy().tolist(), ["Total", None, CLEAN.sales.sum()]]
    assert_clean(load(book(tmp_path / "b.xlsx", notes=[["by", "when"], ["me", 1], ["you", 2]], data=titled)))


def test_sheets_that_are_alike_are_not_guessed_between(tmp_path):
    path = book(tmp_path / "b.xlsx", January=CLEAN[:50], February=CLEAN[50:])
    with pytest.raises(InputError, match=r"January, February.*--sheet"):
        load(path)
    assert_clean(load(path, sheet="*"))
    assert total(load(path, sheet="january")) == CLEAN.sales[:50].sum()


def test_a_workbooks_numbers_need_no_decimal_mark_and_its_ids_are_text(tmp_path):
    sales = shops([7, "007"], DAYS[:2]).assign(sales=[1.234, "2,5", 3, None])
    chain = load(book(tmp_path / "b.xlsx", data=sales))
    assert of(chain, "7").sales.tolist() == [[1.234, 2.5]] and of(chain, "007").blank.tolist() == [[False, True]]


def test_merged_cells_count_for_all_their_rows(tmp_path):
    CLEAN.set_index(["store", "date"]).to_excel(tmp_path / "b.xlsx")
    assert_clean(load(tmp_path / "b.xlsx"))


def test_dates_that_a_spreadsheet_half_swapped_are_mended(tmp_path):
    typed = [datetime.date(2025, day.day, day.month) if day.day < 13 else f"{day:%d/%m/%Y}" for day in CLEAN.date]
    assert_clean(load(book(tmp_path / "b.xlsx", data=CLEAN.assign(date=typed))))


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    workbook = openpyxl.load_workbook(book(tmp_path / "b.xlsx", data=CLEAN))
    workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "b.xlsx")
    with pytest.raises(InputError, match="column XFD and row 1,048,576"):
        load(tmp_path / "b.xlsx")

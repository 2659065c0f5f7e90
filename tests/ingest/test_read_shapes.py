"""Logs, workbooks, tables with a column per period, and lines of totals."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from test_read import DAYS, load, of, shops, total
from test_read_files import CLEAN, assert_clean

from shelfcast.core.errors import InputError

WIDE = CLEAN.pivot(index="store", columns="date", values="sales")
_RANDOM = np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "store": _RANDOM.choice(["a", "b"], 600),
        "date": DAYS[0] + pd.to_timedelta(np.sort(_RANDOM.choice(42 * 1440, 600, replace=False)), "min"),
        "sales": _RANDOM.integers(1, 4, 600),
    }
)
UNNAMED = {"time": None, "target": None}


def book(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in [list(rows), *rows.to_numpy().tolist()] if isinstance(rows, pd.DataFrame) else rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_a_log_without_quantities_is_counted():
    log = shops().drop(columns="sales").sample(500, replace=True, random_state=0)
    chain = load(log, target=None, count=True, freq="D")
    assert total(chain) == 500 and of(chain, "a").sales[0, 3] == ((log.store == "a") & (log.date == DAYS[3])).sum()


def test_returns_are_netted():
    log = pd.concat([shops().assign(sales=units, receipt=units) for units in (5, -2)])
    assert (load(log).blocks[0].sales == 3).all()


def test_two_exports_pasted_into_one_log_stop_the_run():
    log = pd.concat([shops().assign(receipt=receipt) for receipt in range(3)])
    with pytest.raises(InputError, match="pasted together"):
        load(pd.concat([log[log.date <= DAYS[30]], log[log.date > DAYS[20]]]))


def test_the_hour_that_a_clock_change_repeats_is_no_copy():
    hours = pd.date_range("2024-10-25", "2024-10-28 23:00", freq="h", tz="Europe/Berlin")
    assert total(load(shops(["a"], hours.astype(str)).assign(sales=[2, *[1] * 96]))) == 98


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


@pytest.mark.parametrize("name", ["w.csv", "w.xlsx", "frame"])
def test_a_column_per_day_with_totals_on_both_edges(name, tmp_path):
    table = pd.concat([WIDE, WIDE.sum().to_frame("Total").T]).rename_axis("store")
    table = table.assign(Total=table.sum(axis=1))
    {"w.csv": table.to_csv, "w.xlsx": table.to_excel, "frame": id}[name](tmp_path / name)
    chain = load(table if name == "frame" else tmp_path / name, id=None, **UNNAMED)
    assert_clean(chain)
    assert chain.settings.wide and chain.settings.time == "date" and "only sum others" in chain.warnings[0]


def test_an_empty_cell_of_a_wide_table_is_an_absent_row_and_an_empty_series_stays():
    chain = load(
        pd.DataFrame(
            {"store": ["a", "b"], "2025-01": [1, None], "2025-02": None, "2025-03": [3, None], "2025-04": [4, None]}
        ),
        **UNNAMED,
    )
    np.testing.assert_array_equal(of(chain, "a").sales, [[1, np.nan, 3, 4]])
    assert not of(chain, "a").blank.any() and len(of(chain, "b")) == 1


def test_a_mistyped_heading_of_a_wide_table_is_rejected():
    table = WIDE.rename(columns=lambda day: f"{day:%Y-%m-%d}").assign(**{"2025-02-30": 1})
    assert len(load(table, **UNNAMED).rejected) == 3


def test_dated_subtotals_are_left_out_but_a_product_called_total_is_not():
    sales = pd.concat([shops().assign(item=item) for item in ("Colgate Total", "soap")])
    by_store = sales.groupby(["store", "date"], as_index=False).sales.sum().assign(item="Subtotal")
    overall = sales.groupby("date", as_index=False).sales.sum().assign(store="Grand Total")
    chain = load(pd.concat([sales, by_store, overall]), id="store,item")
    assert total(chain) == sales.sales.sum() and len(chain.keys) == 4
    assert len(load(shops(["Total", "Shell", "Aral"])).keys) == 3


def test_a_slip_does_not_decide_the_decimal_mark():
    with pytest.raises(InputError, match="--decimal"):
        load(shops(range(5)).assign(sales=["1.5", *["1.234"] * 209]))


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx"])
def test_a_column_of_times_names_no_series_and_gives_the_hours(name, tmp_path):
    log = LOG.assign(date=LOG.date.dt.normalize(), time=LOG.date.dt.time)
    {"log.csv": log.to_csv, "log.xlsx": log.to_excel}[name](tmp_path / name, index=False)
    assert load(tmp_path / name, id=None).settings.id == ("store",)
    hourly = load(tmp_path / name, freq="h")
    np.testing.assert_array_equal(hourly.blocks[0].sales, load(LOG, freq="h").blocks[0].sales)


def test_a_few_times_of_day_do_not_split_the_series():
    log = pd.concat([shops().assign(time=time) for time in ("08:15", "12:40", "17:05")])
    assert load(log, id=None).settings.id == ("store",)


def test_a_sale_without_its_time_is_not_put_at_midnight():
    log = LOG.assign(date=LOG.date.dt.normalize(), time=LOG.date.dt.strftime("%H:%M").mask(LOG.index == 7))
    assert list(load(log, freq="h").rejected.line) == [9]


def test_the_weekday_of_a_single_series_is_not_taken_for_its_id():
    sales = shops(["a"]).drop(columns="store").assign(day=DAYS.day_name())
    with pytest.raises(InputError, match="--id ''"):
        load(sales, id=None)
    assert len(load(sales, id="").keys) == 1


def test_a_logs_store_numbers_are_not_passed_over():
    with pytest.raises(InputError, match="--id"):
        load(LOG.assign(store=(LOG.store == "a") + 101), id=None)
    assert load(LOG.assign(receipt=LOG.index), id=None).settings.id == ("store",)


@pytest.mark.parametrize("name", ["Receipt No", "item_id", "ticket_number", "unit price"])
def test_a_code_or_a_price_is_not_taken_for_the_sales(name):
    with pytest.raises(InputError, match="--count"):
        load(LOG.rename(columns={"sales": name}), target=None)


@pytest.mark.parametrize("log", [LOG, LOG.assign(date=LOG.date.dt.normalize())], ids=["times", "dates"])
def test_overlapping_logs_that_differ_in_a_row_number_are_not_counted_twice(log):
    with pytest.raises(InputError, match=r"same sales for whole days.*--duplicates"):
        load([log[:400].assign(row=range(400)), log[300:].assign(row=range(300))])
    log = log.assign(receipt=range(600))
    assert total(load([log[::2], log[1::2]])) == log.sales.sum()
    assert total(load([log[::2], log[1::2]], count=True, target=None)) == 600


def test_totals_that_are_repeated_under_new_row_numbers_are_warned_of():
    assert "Added 12 rows" in load(pd.concat([shops(), shops()[30:42]]).assign(row=range(96))).warnings[0]


def test_subtotals_that_are_marked_outside_the_ids_do_not_double_the_sales():
    items = pd.concat([shops().assign(item=item) for item in ("tea", "soap")])
    report = pd.concat([items, shops().assign(item="Total", sales=2 * shops().sales)])
    with pytest.raises(InputError, match="add item to --id"):
        load(report)
    assert total(load(report, id="store,item")) == items.sales.sum()
    assert total(load(LOG.assign(brand=np.where(LOG.index % 5, "Shell", "Total")))) == LOG.sales.sum()


@pytest.mark.parametrize("name", ["Total général", "Total general", "Eindtotaal", "Общий итог", "Ergebnis", ""])
def test_a_pivot_tables_last_line_is_left_out_or_if_it_has_no_name_warned_of(name):
    chain = load(pd.concat([CLEAN, CLEAN.groupby("date", as_index=False).sales.sum().assign(store=name)]))
    assert total(chain) == CLEAN.sales.sum() * (1 if name else 2) and "others" in chain.warnings[0]

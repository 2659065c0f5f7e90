"""Rows that are equal, within a file or between files."""

import pandas as pd
import pytest
from ingest.inputs import CLEAN, DAYS, LOG, TEXT, assert_clean, load, shops, total

from shelfcast.core.errors import InputError


@pytest.mark.parametrize("freq", [None, "W-SUN"])
@pytest.mark.parametrize(("duplicates", "extra"), [("auto", 0), ("drop", 0), ("sum", 6)])
def test_copies_in_a_table_of_totals(duplicates, extra, freq):
    chain = load(pd.concat([shops(), shops()[:3]]), duplicates=duplicates, freq=freq)
    assert total(chain) == 3570 + extra and any("Dropped 3 rows" in text for text in chain.warnings) == (not extra)


def test_copies_in_a_log_are_sales():
    log = pd.concat([shops().assign(sales=units) for units in (1, 1, 2)])
    assert total(load(log)) == 4 * 84 and total(load(log, duplicates="drop")) == 3 * 84


def test_rows_that_differ_in_a_column_that_nothing_reads_are_no_copies():
    assert total(load(pd.concat([shops().assign(till=till) for till in (1, 2)]))) == 2 * 3570


def test_copies_that_could_be_either_stop_the_run():
    with pytest.raises(InputError, match="--duplicates"):
        load(pd.concat([shops(), shops()[:9]]).assign(sales=1))


def test_overlapping_files_are_counted_once(saved, tmp_path):
    saved(CLEAN[:80].to_csv(index=False), "1.csv")
    saved(CLEAN[60:][["sales", "date", "store"]].rename(columns=str.upper).to_csv(index=False), "2.csv")
    assert_clean(load(tmp_path))
    assert_clean(load(tmp_path / "*.csv"))


def test_overlapping_logs_keep_their_own_equal_lines(saved):
    log = pd.concat([shops(["a"]).assign(sales=units) for units in (1, 1, 2)]).sort_values("date")
    assert total(load([saved(log[:80].to_csv(index=False), "1.csv"), saved(log[40:].to_csv(index=False))])) == 168


def test_files_that_disagree_stop_the_run(saved):
    paths = [saved(TEXT, "1.csv"), saved(CLEAN[:1].assign(sales=1).to_csv(index=False))]
    with pytest.raises(InputError, match="--duplicates"):
        load(paths)
    assert total(load(paths, duplicates="sum")) == CLEAN.sales.sum() + 1


def test_two_exports_pasted_into_one_log_stop_the_run():
    log = pd.concat([shops().assign(receipt=receipt) for receipt in range(3)])
    with pytest.raises(InputError, match="pasted together"):
        load(pd.concat([log[log.date <= DAYS[30]], log[log.date > DAYS[20]]]))


def test_the_hour_that_a_clock_change_repeats_is_no_copy():
    hours = pd.date_range("2024-10-25", "2024-10-28 23:00", freq="h", tz="Europe/Berlin")
    assert total(load(shops(["a"], hours.astype(str)).assign(sales=[2, *[1] * 96]))) == 98


@pytest.mark.parametrize("log", [LOG, LOG.assign(date=LOG.date.dt.normalize())], ids=["times", "dates"])
def test_overlapping_logs_that_differ_in_a_row_number_are_not_counted_twice(log):
    with pytest.raises(InputError, match=r"same sales for whole days.*--duplicates"):
        load([log[:400].assign(row=range(400)), log[300:].assign(row=range(300))])
    log = log.assign(receipt=range(600))
    assert total(load([log[::2], log[1::2]])) == log.sales.sum()
    assert total(load([log[::2], log[1::2]], count=True, target=None)) == 600


def test_totals_that_are_repeated_under_new_row_numbers_are_warned_of():
    assert "Added 12 rows" in load(pd.concat([shops(), shops()[30:42]]).assign(row=range(96))).warnings[0]

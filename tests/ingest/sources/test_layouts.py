"""Tables with a column per period, or a column for the time of day."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import CLEAN, LOG, UNNAMED, assert_clean, load, of, shops

WIDE = CLEAN.pivot(index="store", columns="date", values="sales")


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

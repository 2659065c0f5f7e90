"""Dates that are spread over several columns."""

import numpy as np
import pandas as pd
import pytest
from babel.dates import get_month_names
from ingest.inputs import DAYS, LOG, UNNAMED, driver, load, of, shops

from shelfcast.core.errors import InputError

MONTHS = pd.date_range("2022-01-01", periods=30, freq="MS")
WEEKS = pd.date_range("2020-06-01", periods=70, freq="W-MON")
QUARTERS = pd.date_range("2020-01-01", periods=14, freq="QS")
SPANISH = np.array(["", *get_month_names(locale="es").values()])


def in_parts(table, **parts):
    dates = pd.DatetimeIndex(table.date)
    columns = {name: part(dates) if callable(part) else dates.strftime(part) for name, part in parts.items()}
    return table.drop(columns="date").assign(**columns)


def assert_read(chain, dates):
    assert chain.settings.time == "date" and chain.settings.id == ("store",) and chain.rejected.empty
    assert list(chain.timeline.dates[: chain.timeline.end]) == list(dates)
    assert list(of(chain, "a").sales[0]) == list(range(1, len(dates) + 1))


@pytest.mark.parametrize(
    ("dates", "parts"),
    [
        (MONTHS, {"Year": lambda d: d.year, "Month": lambda d: d.month * 1.0}),
        (MONTHS, {"month_name": "%B", "YEAR_ID": "%Y", "Quarter": lambda d: d.quarter}),
        (MONTHS, {"Año": "%Y", "Mes": lambda d: SPANISH[d.month]}),
        (MONTHS, {"OrderYear": "%Y", "OrderMonth": "%m-%b"}),
        (DAYS, {"Year": "%Y", "Month": "%b", "Day": "%d", "Week": "%V", "Day of Week": "%A"}),
        (DAYS, {"Jahr": "%Y", "Monat": "%m", "Tag": "%d"}),
        (DAYS, {"Year": "%Y", "Month": "%m", "Date": "%d"}),
        (WEEKS, {"Year": "%G", "Week No": "%V"}),
        (WEEKS, {"Year": "%G", "Month": "%m", "Week": "W%V"}),
        (QUARTERS, {"Year": "%Y", "Quarter": lambda d: "Q" + d.quarter.astype(str)}),
    ],
)
def test_parts_are_inferred_or_named(dates, parts, tmp_path):
    table = in_parts(shops(dates=dates), **parts)
    table.to_csv(tmp_path / "sales.csv", index=False)
    for sales in (table, tmp_path / "sales.csv"):
        assert_read(load(sales, id=None, **UNNAMED), dates)
    assert_read(load(table, time="date"), dates)


@pytest.mark.parametrize(
    ("dates", "parts"),
    [
        (MONTHS, {"B": "%m", "A": "%Y"}),
        (MONTHS, {"yy year": "%y", "month": "%b"}),
        (WEEKS, {"A": "%G", "B": "%V"}),
        (DAYS, {"D": "%d", "M": "%m", "Y": "%Y"}),
    ],
)
def test_named_parts_need_no_known_headings(dates, parts):
    assert_read(load(in_parts(shops(dates=dates), **parts), time=list(parts)), dates)


@pytest.mark.parametrize(
    ("parts", "time"),
    [
        ({"Day": "%d/%m/%Y", "Clock": "%H:%M"}, "Day,Clock"),
        ({"Day": "%Y-%m-%d", "Hour": "%H"}, "Day"),
        ({"Year": "%Y", "Month": "%m", "Day": "%d", "Hour": "%H"}, None),
        ({"Year": "%Y", "Month": "%b", "Day": "%d", "Time": "%I:%M %p"}, None),
    ],
)
def test_a_time_of_day_is_one_more_part(parts, time):
    chain = load(in_parts(LOG, **parts), time=time, freq="h", duplicates="sum")
    np.testing.assert_array_equal(chain.blocks[0].sales, load(LOG, freq="h").blocks[0].sales)


def test_a_whole_date_wins_over_its_parts():
    table = in_parts(shops(), Year="%Y", Month="%m", When="%Y-%m-%d")
    assert load(table, time=None).settings.time == "When"


def test_joined_tables_may_have_parts_too():
    plan = in_parts(pd.DataFrame({"date": MONTHS, "spend": np.arange(30) + 2.0}), Year="%Y", Month="%b")
    sales = shops(dates=MONTHS[:27])
    for table in (sales, in_parts(sales, Year="%Y", Month="%m")):
        assert list(driver(load(table, known="spend", join=[plan]), "a")) == list(plan.spend)


def test_a_53rd_week_that_the_year_lacks_is_not_added_to_the_next():
    table = pd.DataFrame({"store": "a", "Year": np.repeat([2022, 2023], 53), "Week": [*range(1, 54)] * 2, "sales": 1})
    chain = load(table)
    assert list(chain.rejected.line) == [54, 107] and (chain.blocks[0].sales == 1).all()


def test_a_row_that_lacks_a_part_is_rejected():
    table = in_parts(shops(dates=MONTHS), Year="%Y", Month="%m")
    table.loc[4, "Month"] = ""
    assert list(load(table).rejected.line) == [6]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"Month": "%m", "Day": "%d"}, "does not make a date"),
        ({"Year": "%Y", "Period": lambda d: np.arange(len(d)) % 13 + 1}, "fiscal periods"),
        ({"Fiscal Year": "%Y", "Month": "%b"}, "fiscal years"),
    ],
)
def test_parts_that_make_no_date_are_refused(parts, message):
    with pytest.raises(InputError, match=message):
        load(in_parts(shops(dates=MONTHS), **parts), time=list(parts))

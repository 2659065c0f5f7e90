"""Dates and times as people write them."""

import pandas as pd
import pytest
from ingest.inputs import CLEAN, DAYS, assert_clean, load, shops

from shelfcast.core.errors import InputError


@pytest.mark.parametrize(
    "form",
    [
        *("%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%y/%m/%d", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y", "%Y年%m月%d日"),
        *("%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_spellings_of_dates(form, saved):
    path = saved(CLEAN.assign(date=CLEAN.date.dt.strftime(form)).to_csv(index=False))
    assert_clean(chain := load(path))
    assert_clean(load(path, date_format=chain.settings.date_format))
    assert_clean(load(path, date_format=form))


def test_a_spreadsheets_count_of_days():
    assert_clean(load(CLEAN.assign(date=(CLEAN.date - pd.Timestamp("1899-12-30")).dt.days)))


@pytest.mark.parametrize(
    ("cells", "following"),
    [
        (["2024-11", "2024-12", "2025-01"], "2025-02-01"),
        ([202411, 202412, 202501], "2025-02-01"),
        (["01/11/2024", "01/12/2024", "01/01/2025"], "2025-02-01"),
        (["2024Q3", "2024Q4", "2025Q1"], "2025-04-01"),
        (["2024-W51", "2024-W52", "2025-W01"], "2025-01-06"),
        ([2022, 2023, 2024], "2025-01-01"),
        ([f"2025-01-01T0{hour}:00:00+08:00" for hour in range(3)], "2025-01-01 03:00+08:00"),
    ],
)
def test_spellings_of_periods(cells, following):
    assert load(shops(dates=cells)).timeline.dates[3] == pd.Timestamp(following)


def test_day_and_month_that_could_be_swapped_are_not_guessed():
    sales = shops(dates=["01/02/2025", "01/05/2025", "03/06/2025", "07/06/2025", "08/11/2025"])
    with pytest.raises(InputError, match="--date-format %d/%m/%Y"):
        load(sales)
    assert load(sales, date_format="%d/%m/%Y").timeline.dates[0] == pd.Timestamp("2025-02-01")


def test_the_reading_that_fills_a_calendar_best_is_taken():
    """Read year first, these would be the 25th of nearly every month from 2001 to 2031."""
    year = pd.date_range("2025-01-01", "2025-12-31")
    assert load(shops(dates=year.strftime("%d/%m/%y"))).timeline.dates[:365].equals(year)
    with pytest.raises(InputError, match="--date-format"):
        load(shops(dates=year[:12].strftime("%d/%m/%Y")))


def test_a_mistyped_date_does_not_decide_the_format():
    chain = load(shops(["a"], [*DAYS.strftime("%d/%m/%y"), "31/02/25"]))
    assert chain.timeline.dates[0] == DAYS[0] and len(chain.rejected) == 1


@pytest.mark.parametrize(
    "form",
    [
        *("%d.%m.%Y %H.%M", "%d-%b-%y %I.%M.%S %p", "%d/%m/%Y %Hh%M", "%Y%m%d%H%M%S", "%d%b%Y:%H:%M:%S"),
        *("Mo, %d.%m.%Y %H:%M Uhr", "%Y-%m-%d %H:%M:%S,000 CET", "%B %d, %Y at %I:%M p.m.", "%A %d.%m.%Y %H:%M"),
    ],
)
def test_spellings_of_times(form):
    evenings = DAYS + pd.Timedelta("18:30:00")
    assert load(shops(["a"], evenings.strftime(form))).timeline.dates[:42].equals(evenings)


@pytest.mark.parametrize("length", [20, 42, 360])
def test_days_without_a_year_are_not_taken_for_months(length):
    with pytest.raises(InputError, match="without its year"):
        load(shops(dates=pd.date_range("2025-01-06", periods=length).strftime("%b %d")))


@pytest.mark.parametrize("freq", ["MS", "QS"])
def test_months_with_a_short_year(freq):
    months = pd.date_range("2003-01-01", "2025-06-01", freq=freq)
    assert load(shops(dates=months.strftime("%b-%y"))).timeline.dates[: len(months)].equals(months)


@pytest.mark.parametrize("length", [14, 70])
def test_numbered_weeks_are_not_taken_for_months(length):
    weeks = pd.date_range("2024-01-01", periods=length, freq="W-MON")
    with pytest.raises(InputError, match="--date-format '%G%V'"):
        load(sales := shops(dates=weeks.strftime("%G%V")))
    assert load(sales, date_format="%G%V").timeline.dates[:length].equals(weeks)

"""Dates in other languages, as week labels, as counts since 1970, and as a spreadsheet leaves them."""

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date
from ingest.inputs import LOG, driver, load, shops, total

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.dates import are_dates

DAYS = pd.date_range("2024-01-01", periods=400)
WEEKS = pd.date_range("2020-06-01", periods=70, freq="W-MON")
MONTHS = pd.date_range("2022-01-01", periods=30, freq="MS")


def history(texts, **options):
    chain = load(shops(["a"], texts), **{"time": None, **options})
    assert chain.rejected.empty and list(chain.blocks[0].sales[0]) == list(range(1, len(texts) + 1))
    return list(chain.timeline.dates[: chain.timeline.end])


@pytest.mark.parametrize("style", ["full", "d MMM y", "EEE, dd-MMM-yy"])
@pytest.mark.parametrize("locale", ["es", "de", "fr", "pt", "it", "nl", "pl", "ru", "cs", "hr", "tr", "fi", "el", "hu"])
def test_days_in_other_languages(locale, style):
    assert history([format_date(day, style, locale) for day in DAYS]) == list(DAYS)


@pytest.mark.parametrize("style", ["y LLL", "LLLL y", "LLL-yy"])
@pytest.mark.parametrize("locale", ["en", "es", "de", "fr", "pl", "uk"])
def test_months_in_other_languages(locale, style):
    assert history([format_date(day, style, locale) for day in MONTHS]) == list(MONTHS)


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("3 de marzo de 2025 a las 18:30", "2025-03-03 18:30"),
        ("1er mars 2025", "2025-03-01"),
        ("3. Mrz 2025", "2025-03-03"),
        ("3 sep 2025", "2025-09-03"),
        ("mar. 25/02/2025", "2025-02-25"),
        ("Mar. 3, 2025", "2025-03-03"),
        ("2025年3月3日(月)", "2025-03-03"),
        ("2025/3/3 下午6:30:00", "2025-03-03 18:30"),
        ("2025. 3. 3 오전 12:30:00", "2025-03-03 00:30"),
        ("2025/03/03 午後 0:30", "2025-03-03 12:30"),
        ("2025/03/03 18:30:00 GMT+9", "2025-03-03 18:30+09:00"),
        ("2025-03-03 18:30 UTC+05:30", "2025-03-03 18:30+05:30"),
        ("3 mars 2025 18:30:00 UTC−3", "2025-03-03 18:30-03:00"),
        ("Mon Mar 03 2025 18:30:00 GMT+0100 (Central European Standard Time)", "2025-03-03 18:30+01:00"),
        ("2025-03-03 18:30:00 +0000 UTC", "2025-03-03 18:30Z"),
        ("Mon Mar 03 18:30:00 CET 2025", "2025-03-03 18:30"),
    ],
)
def test_one_date(text, date):
    assert history([text]) == [pd.Timestamp(date)]


def test_a_given_format_holds_for_names_in_another_language():
    texts = [format_date(day, "dd-MMM-yy", "es") for day in DAYS]
    assert history(texts, date_format="%d-%b-%y") == list(DAYS)


def test_a_month_that_differs_between_languages_is_not_guessed():
    with pytest.raises(InputError, match="as a number"):
        history([f"{day} lip 2025" for day in range(1, 20)], time="date")


@pytest.mark.parametrize("texts", [["Pro 13", "Pro 14"], ["Set 10"], ["Store 2001"], ["P01 2025", "P02 2025"]])
def test_names_are_not_dates(texts):
    assert not are_dates(np.array(texts, object))


@pytest.mark.parametrize(
    "form",
    [
        *("W%V %G", "%V/%G", "KW %V %G", "Week %V, %G", "%G-%V", "%G wk %V", "%V. KW %G", "%G年第%V周", "W%V-%g"),
        *("%V.%G", "Semana %V/%G", "%GW%V"),
    ],
)
def test_week_labels(form):
    assert history(WEEKS.strftime(form)) == list(WEEKS)


@pytest.mark.parametrize(
    "texts",
    [[f"{year}-{year - 1999}" for year in range(2012, 2025)], [f"{y}-{p}" for y in (2023, 2024) for p in range(1, 14)]],
)
def test_fiscal_years_and_periods_are_not_weeks(texts):
    with pytest.raises(InputError):
        load(shops(list("abcd"), texts))


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("ticks", [10**9, 10**6, 10**3])
def test_time_since_1970_is_found_and_read(ticks, kind):
    log = LOG.assign(date=(LOG.date.astype("int64") // ticks).astype(kind), order=10**9 + LOG.index)
    chain = load(log, time=None)
    assert chain.settings.time == "date" and chain.settings.date_format is None and total(chain) == LOG.sales.sum()
    assert chain.timeline.dates.tz_localize(None).equals(load(LOG).timeline.dates)


@pytest.mark.parametrize("days", [DAYS, DAYS[:366], DAYS[40:100]])
@pytest.mark.parametrize(
    ("own", "left"),
    [
        ("%m-%d-%Y", "%m/%d/%Y"),
        ("%d-%m-%Y", "%m/%d/%Y"),
        ("%d/%m/%Y", "%d/%m/%y"),
        ("%m/%d/%y", "%d-%m-%Y"),
        ("%Y-%d-%m", "%d/%m/%Y"),
        ("%Y-%m-%d", "%d/%m/%Y"),
    ],
)
def test_dates_that_a_spreadsheet_rewrote_in_part(own, left, days):
    assert history(np.where(days.day < 13, days.strftime(own), days.strftime(left))) == list(days)


def test_a_rewritten_year_in_no_order_is_not_guessed():
    year = DAYS[:366]
    sales = shops(["a"], np.where(year.day < 13, year.strftime("%d-%m-%Y"), year.strftime("%m/%d/%Y")))
    with pytest.raises(InputError, match="--date-format %d-%m-%Y"):
        load(sales := sales.sample(frac=1, random_state=0))
    assert list(load(sales, date_format="%d-%m-%Y").blocks[0].sales[0]) == list(range(1, 367))


def test_a_plan_is_read_in_the_order_of_the_sales():
    sales = shops(dates=pd.date_range(end="2025-03-02", periods=60))
    options = {"known": "promo", "horizon": 7}
    plan = pd.DataFrame({"date": ["03/03/2025", "06/03/2025", "09/03/2025"], "promo": [1, 0, 1]})
    for form in ("%d/%m/%Y", "%d.%m.%y"):
        chain = load(sales.assign(date=sales.date.dt.strftime(form)), join=[plan], **options)
        np.testing.assert_array_equal(driver(chain, "a")[-7::3], [1, 0, 1])
    with pytest.raises(InputError, match="could be 2025-03-06 or 2025-06-03"):
        load(sales, join=[plan], **options)


def test_a_plan_is_read_on_the_calendar_of_the_sales():
    plan = pd.DataFrame({"date": ["01/07/2024", "01/08/2024", "01/09/2024"], "spend": [2, 3, 4]})
    assert list(driver(load(shops(dates=MONTHS), known="spend", join=[plan]), "a")[-3:]) == [2, 3, 4]

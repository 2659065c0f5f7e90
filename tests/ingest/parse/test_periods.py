"""Frequencies, periods and time zones."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import DAYS, load, of, shops, total

from shelfcast.core.errors import InputError


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        *[("min", (1440, 10080)), ("15min", (96, 672)), ("h", (24, 168)), ("D", (7,)), ("B", (5,)), ("2D", (1,))],
        *[("W-MON", (52,)), ("W-FRI", (52,)), ("2W-SUN", (1,)), ("MS", (12,)), ("ME", (12,)), ("BME", (12,))],
        *[("BMS", (12,)), ("QS-JAN", (4,)), ("QS-FEB", (4,)), ("QE-DEC", (4,)), ("6MS", (1,)), ("YS-JAN", (1,))],
        ("YE-JUN", (1,)),
    ],
)
def test_every_calendar_is_inferred_despite_absent_rows(freq, seasons, zone):
    dates = pd.date_range("2000-03-25", periods=63, freq=freq, tz=zone)
    chain = load(shops(dates=dates[:60].delete([3, 10, 11])))
    timeline = chain.timeline
    assert (timeline.freq, timeline.seasons, timeline.end, timeline.partial) == (freq, seasons, 60, ())
    assert list(timeline.dates) == list(dates) and timeline.dates.tz == dates.tz and timeline.starts.tz is None
    assert list(np.flatnonzero(np.isnan(of(chain, "a").sales))) == [3, 10, 11]
    assert list(load(shops(dates=dates[:60]), freq=freq).timeline.dates) == list(dates)


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2024-01-01", periods=15, freq="MS") + pd.Timedelta(days=14),
        pd.date_range("2024-01-01 23:59", periods=15),
        pd.date_range("2024-01-01 00:30", periods=15, freq="h"),
        pd.date_range("2024-03-29", periods=15, freq="6h").tz_localize("Europe/Berlin"),
    ],
)
def test_labels_keep_their_place_in_the_period(dates):
    assert list(load(shops(dates=dates[:12])).timeline.dates) == list(dates)


@pytest.mark.parametrize(
    ("own", "freq", "label", "start"),
    [
        ("W-MON", None, "2024-01-01", "2024-01-01"),
        ("W-FRI", None, "2024-01-05", "2023-12-30"),
        ("D", "W-MON", "2024-01-01", "2023-12-26"),
        ("ME", None, "2024-01-31", "2024-01-01"),
        ("MS", "QE", "2024-03-31", "2024-01-01"),
    ],
)
def test_when_a_period_starts(own, freq, label, start):
    timeline = load(shops(dates=pd.date_range("2024-01-01", periods=30, freq=own)), freq=freq).timeline
    assert (timeline.dates[0], timeline.starts[0]) == (pd.Timestamp(label), pd.Timestamp(start))


@pytest.mark.parametrize("freq", ["W-SUN", "W-MON", "MS", "ME", "QS"])
def test_rows_are_summed_as_pandas_does(freq):
    sales = shops(["a"], pd.date_range("2024-01-10", "2024-11-13"))
    chain, sums = load(sales, freq=freq), sales.resample(freq, on="date").sales.sum()
    assert list(chain.timeline.dates[: len(sums)]) == list(sums.index) and list(chain.blocks[0].sales[0]) == list(sums)
    assert chain.timeline.partial == (0, len(sums) - 1) and len(chain.timeline.dates) == len(sums) - 1 + 3


def test_a_week_is_whole_without_the_day_on_which_nobody_opens():
    assert load(shops(dates=DAYS[DAYS.dayofweek != 6]), freq="W-SUN").timeline.partial == ()


def test_a_day_is_whole_by_closing_time():
    hours = pd.date_range("2025-01-06", periods=240, freq="h")
    hours = hours[(hours.hour >= 8) & (hours.hour <= 19)]
    assert load(shops(dates=hours)).timeline.freq == "h"
    assert load(shops(dates=hours), freq="D").timeline.partial == ()
    assert load(shops(dates=hours[:-4]), freq="D").timeline.partial == (9,)


@pytest.mark.parametrize(("tick", "weekends", "freq"), [("s", True, "D"), ("min", True, "D"), ("s", False, "B")])
def test_a_till_log_is_summed_to_days(tick, weekends, freq):
    days = (DAYS if weekends else DAYS[DAYS.dayofweek < 5]).repeat(200)
    stamps = (days + pd.to_timedelta(np.random.default_rng(0).uniform(8, 20, len(days)), "h")).floor(tick)
    log = pd.DataFrame({"store": "a", "date": stamps, "sales": 1})
    chain = load(log)
    assert chain.timeline.freq == freq and (chain.blocks[0].sales == 200).all() and chain.timeline.partial == ()
    assert total(load(log, freq="h")) == len(log)


def test_a_stray_row_does_not_turn_weeks_into_days():
    weeks = pd.date_range("2024-01-07", periods=30, freq="W-SUN")
    assert load(shops(dates=weeks.insert(3, pd.Timestamp("2024-01-24")))).timeline.freq == "W-SUN"


@pytest.mark.parametrize(("day", "slots"), [("2025-03-30", [0, 1, 3, 4, 5]), ("2025-10-26", [0, 1, 2, 2, 3])])
def test_slots_follow_the_local_clock(day, slots):
    chain = load(shops(["a"], pd.date_range(day, periods=30, freq="h", tz="Europe/Berlin")))
    assert list(chain.timeline.slots[:5]) == slots and list(chain.blocks[0].sales[0]) == list(range(1, 31))


def test_history_ends_at_the_last_recorded_sale():
    sales = shops()
    chain = load(sales.assign(sales=sales.sales.where(sales.date < DAYS[30])), season="28,7")
    assert chain.timeline.end == chain.blocks[0].sales.shape[1] == 30 and chain.timeline.seasons == (7, 28)


@pytest.mark.parametrize(
    ("dates", "options", "message"),
    [
        (DAYS, {"freq": "fortnight"}, "--freq cannot be 'fortnight'"),
        (DAYS, {"freq": "h"}, "cannot be split"),
        (DAYS, {"freq": "YS"}, "no whole period"),
        (pd.date_range("2025-01-01", periods=50, freq="4999s"), {"freq": "s"}, "limit is 100,000 periods"),
        (pd.date_range("2000", periods=9, freq="YS"), {"horizon": 300}, "--horizon 300"),
    ],
)
def test_an_impossible_calendar_is_refused(dates, options, message):
    with pytest.raises(InputError, match=message):
        load(shops(dates=dates), **options)

"""Periods of unequal length."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import driver, load, of, shops

import shelfcast
from shelfcast.core.errors import InputError

DAY = pd.Timedelta(1, "D")
SATURDAY = 5


def fiscal_edges(weeks, month=1, variation="nearest", weekday=SATURDAY):
    """From 2016 to 2031, by pandas' years of 52 or 53 weeks."""
    year = pd.offsets.FY5253(weekday=weekday, startingMonth=month, variation=variation)
    starts = pd.date_range("2016-01-10", periods=15, freq=year) + DAY
    return pd.DatetimeIndex([start + 7 * int(week) * DAY for start in starts for week in np.cumsum([0, *weeks[:-1]])])


def month_edges(*days):
    return pd.DatetimeIndex(
        [month.replace(day=day) for month in pd.date_range("2020", "2030", freq="MS") for day in days]
    )


def by_length(edges, count, by_end):
    """The labels and lengths of all periods, and the sales of the first so many."""
    labels = edges[1:] - DAY if by_end else edges[:-1]
    lengths = np.diff(edges) // DAY
    return labels, lengths, shops(list("abc"), labels[:count]).assign(sales=np.tile(100.0 * lengths[:count], 3))


@pytest.mark.parametrize("by_end", [False, True])
@pytest.mark.parametrize(
    ("edges", "season"),
    [
        (fiscal_edges([4, 4, 5] * 4), 12),
        (fiscal_edges([4, 5, 4] * 4)[5:], 12),
        (fiscal_edges([5, 4, 4] * 4, 8, "last"), 12),
        (fiscal_edges([4, 4, 5] * 4, 12, weekday=6), 12),
        (fiscal_edges([4, 4, 5] * 4, 2, "last"), 12),
        (fiscal_edges([4] * 13, 12), 13),
        (fiscal_edges([13] * 4, 9, "last"), 4),
        (fiscal_edges([16, 12, 12, 12]), 4),
        (month_edges(1, 16), 24),
        (month_edges(1, 15), 24),
        (month_edges(1, 11, 21), 36),
    ],
)
def test_the_calendar_goes_on_with_its_53_week_years(edges, season, by_end):
    labels, lengths, sales = by_length(edges, 7 * season, by_end)
    horizon = len(labels) - 7 * season
    chain = load(sales[~sales.date.isin(labels[[4, 9]])], horizon=horizon)
    timeline = chain.timeline
    assert list(timeline.dates) == list(labels) and list(timeline.starts) == list(edges[:-1])
    assert list(timeline.lengths) == list(lengths) and timeline.seasons == (season,) and not chain.summed
    assert list(load(sales, horizon=horizon, freq=timeline.freq).timeline.dates) == list(labels)


@pytest.mark.parametrize("count", [7, 14, 30])
def test_a_short_history_has_no_53rd_week_and_says_so(count):
    labels, _, sales = by_length(fiscal_edges([4, 4, 5] * 4)[25:], count, False)
    chain = load(sales, horizon=6)
    assert list(chain.timeline.dates) == list(labels[: count + 6]) and "53 weeks" in chain.warnings[0]


def test_the_heading_says_which_end_is_dated():
    labels, _, sales = by_length(fiscal_edges([4, 4, 5] * 4, weekday=6), 30, True)
    chain = load(sales.assign(sales=1.0).rename(columns={"date": "PeriodEnd"}), time="PeriodEnd")
    assert chain.timeline.starts[1] == labels[0] + DAY


@pytest.mark.parametrize(("freq", "season"), [("4W-SUN", 13), ("13W-SAT", 4)])
def test_equal_periods_of_weeks_have_a_yearly_season(freq, season):
    assert load(shops(dates=pd.date_range("2020", periods=18, freq=freq))).timeline.seasons == (season,)


@pytest.mark.parametrize(("freq", "edges"), [("SMS-16", month_edges(1, 16)), ("4-5-4S-SUN-02-04", None)])
def test_days_are_summed_into_a_named_calendar(freq, edges):
    edges = fiscal_edges([4, 5, 4] * 4) if edges is None else edges
    chain = load(shops(["a"], pd.date_range(edges[0], edges[30] + DAY)).assign(sales=1.0), freq=freq)
    assert list(of(chain, "a").sales[0]) == [*np.diff(edges[:31]) // DAY, 2] and chain.timeline.partial == (30,)


def test_half_months_are_summed_to_months_and_fiscal_months_are_not():
    chain = load(by_length(month_edges(1, 16), 25, False)[2], freq="MS")
    assert list(of(chain, "a").sales[0, :2]) == [3100, 2900] and chain.timeline.partial == (12,)
    with pytest.raises(InputError, match="Leave out --freq"):
        load(by_length(fiscal_edges([4, 4, 5] * 4), 25, False)[2], freq="MS")


@pytest.mark.parametrize("by_end", [False, True])
@pytest.mark.parametrize("edges", [fiscal_edges([4, 4, 5] * 4), month_edges(1, 16)])
def test_as_of_counts_the_periods_that_are_over(edges, by_end):
    sales = by_length(edges, 40, by_end)[2]
    assert load(sales, as_of=edges[30] + 3 * DAY).timeline.end == 30
    assert load(sales, as_of=edges[30] - DAY).timeline.end == 30
    assert load(sales, as_of=edges[40] + 3 * DAY).timeline.end == 40
    with pytest.raises(InputError, match="stale"):
        load(sales, as_of=edges[41] - DAY)


def test_plans_on_the_own_calendar_and_by_month():
    labels, _, sales = by_length(fiscal_edges([4, 4, 5] * 4), 24, False)
    for dates in (labels[:27], pd.date_range("2016-02", periods=27, freq="MS")):
        plan = pd.DataFrame({"date": dates, "spend": np.arange(27) + 2.0})
        assert list(driver(load(sales, known="spend", join=[plan]), "a")) == list(plan.spend)


def test_a_fiscal_plan_covers_the_days_of_its_periods():
    edges = fiscal_edges([4, 4, 5] * 4)[:8]
    plan = pd.DataFrame({"date": edges, "spend": np.arange(8) + 2.0})
    chain = load(shops(dates=pd.date_range(edges[0], edges[-1] - 4 * DAY)), known="spend", join=[plan])
    assert list(driver(chain, "a")) == list(plan.spend[:7].repeat(np.diff(edges) // DAY))


@pytest.mark.parametrize("series", [1, 4])
@pytest.mark.parametrize(("freq", "jitter"), [("MS", 9), ("W-MON", 2)])
def test_long_periods_on_no_known_calendar_are_not_days(series, freq, jitter):
    dates = pd.date_range("2022", periods=30, freq=freq)
    sales = shops(range(series), dates + pd.to_timedelta(np.random.default_rng(0).integers(0, jitter, 30), "D"))
    with pytest.raises(InputError, match=r"no calendar.*--freq MS.*--freq D"):
        load(sales)
    timeline = load(sales, freq=freq.replace("MON", "SUN")).timeline
    assert (timeline.end, timeline.partial) == (30, ()) and load(sales, freq="D").timeline.days == 1


def test_a_stored_run_keeps_its_calendar(tmp_path):
    labels, lengths, sales = by_length(fiscal_edges([4, 5, 4] * 4), 92, False)
    plan = pd.DataFrame({"date": labels[:98], "promo": (np.arange(98) % 7 == 1) * 1.0})
    sales["sales"] *= np.tile(1 + plan.promo[:92], 3)
    options = {"id": "store", "time": "date", "target": "sales", "known": "promo", "join": [plan], "backtest": 0}
    shelfcast.forecast(sales, horizon=6, **options).save(tmp_path / "run")
    run = shelfcast.load(tmp_path / "run")
    ahead = run.predict(join=[plan[92:].assign(promo=0)]).forecast.query("store == 'a'")
    assert list(ahead.date) == list(labels[92:98]) and 35 in lengths[95:96]
    np.testing.assert_allclose(ahead.forecast, 100 * lengths[92:98], rtol=0.05)
    assert run.explain(store="a")

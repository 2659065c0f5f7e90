"""Levels that jump, and series that are closed, down or gone. The forest is on, and the seed draws each case."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, forecast, of, quick, random, series, truth

seeds = pytest.mark.parametrize("seed", range(2))


def counts(rates, seed=0, dates=DAYS):
    return pd.concat([series(f"s{i}", random((seed, i)).poisson(one), dates) for i, one in enumerate(rates)])


@seeds
def test_a_level_that_jumped_two_weeks_ago_is_followed(seed):
    rate, factor = random(seed).uniform(20, 60), [0.45, 1.9][seed]
    rates = np.full((30, len(DAYS)), rate)
    rates[:6, -14:] *= factor
    result = forecast(counts(rates, seed), backtest=0)
    assert np.mean([ahead(result, f"s{i}") for i in range(6)]) == pytest.approx(rate * factor, rel=0.15)
    assert error([ahead(result, f"s{i}") for i in range(6, 30)], rate) < 0.05


@seeds
def test_one_bulk_sale_moves_neither_a_slow_sellers_forecast_nor_its_stock(seed):
    draw = random(seed)
    sales = counts(np.full((30, len(DAYS)), 0.3), seed).reset_index(drop=True)
    sales.loc[len(DAYS) - draw.integers(1, 40), "units"] = draw.integers(40, 200)
    result = forecast(sales, backtest=0, cover=7)
    assert of(result.cover, "s0").forecast.item() < 4 and of(result.cover, "s0").p90.item() <= 8
    assert list(result.changes.shop) == ["s0"]


def test_a_last_total_that_holds_two_days_does_not_lower_the_chain():
    weeks = pd.date_range("2022-01-02", periods=150, freq="W")
    sales = counts(np.full((8, 150), 700.0) * np.where(weeks == weeks[-1], 2 / 7, 1), dates=weeks)
    assert error(forecast(sales, horizon=4, backtest=0).totals.forecast, 8 * 700) < 0.03


@seeds
def test_a_break_that_came_every_year_comes_again(seed):
    draw, dates = random(seed), pd.date_range("2023-01-01", "2025-07-27")
    first, last = draw.integers(1, 8), draw.integers(12, 25)

    def closed(days):
        return (days.month == 8) & (days.day >= first) & (days.day <= last)

    sales = chain(dates=dates)
    result = forecast(sales[~closed(pd.DatetimeIndex(sales.day))], horizon=35, backtest=0)
    days = pd.date_range("2025-07-28", periods=35)
    assert ahead(result, "s0") == pytest.approx(truth(days) * ~closed(days), rel=0.1)
    told = of(result.series, "s0").iloc[0]
    assert told.status == "ok" and f"forecast as 0 on 2025-08-{first:02}..2025-08-{last}:" in told.reason


def test_a_closure_does_not_take_in_the_sunday_beside_it_and_comes_every_year():
    sales = chain(dates=pd.date_range("2021-11-01", "2024-12-22"))
    shut = (sales.day.dt.dayofweek == 6) | ((sales.day.dt.month == 12) & sales.day.dt.day.isin([25, 26]))
    found = ahead(quick(sales[~shut], horizon=371), "s0")
    assert list(found[1:6] > 0) == list(found[366:] > 0) == [True, True, False, False, True]


def test_two_stock_outs_a_year_apart_are_no_closure():
    sales = chain(dates=pd.date_range("2023-01-01", "2025-03-02"))
    out = (sales.shop == "s0") & (sales.day.dt.month == 3) & sales.day.dt.day.between(4, 8)
    assert ahead(quick(sales[~out]), "s0").min() > 60


def test_a_product_of_one_christmas_in_under_a_year_of_history_waits_for_the_next():
    dates = pd.date_range("2024-10-01", "2025-04-15")
    rates = [np.full(len(dates), 20), 40 * ((dates >= "2024-11-15") & (dates < "2024-12-25"))]
    found = ahead(quick(counts(rates, dates=dates).query("units > 0"), horizon=250), "s1")
    assert not found[:200].any() and found[-20:].min() > 12


def test_a_product_delisted_at_its_first_christmas_is_forecast_in_half_and_the_reason_says_why():
    dates = pd.date_range("2024-06-01", "2025-12-07")
    rates = [np.full(len(dates), 20), 40 * ((dates >= "2024-10-10") & (dates < "2024-12-30"))]
    told = of(forecast(counts(rates, dates=dates).query("units > 0"), backtest=0).series, "s1").iloc[0]
    assert told.status == "fallback" and "50%" in told.reason and "delisted" in told.reason


def test_a_break_that_came_once_is_an_outage():
    sales = chain(dates=pd.date_range("2023-01-01", "2025-07-27"))
    result = quick(sales[~sales.day.between("2024-08-01", "2024-08-21")], horizon=14)
    assert error(ahead(result, "s0"), truth(pd.date_range("2025-07-28", periods=14))) < 0.05


@pytest.mark.parametrize(("column", "low", "high"), [("product", 0, 0.1), ("machine", 0.25, 0.6)])
def test_a_silent_product_has_been_dropped_where_a_silent_machine_is_down(column, low, high):
    sales = counts(np.full((48, len(DAYS)), 0.6)).query("units > 0")
    number = sales.pop("shop").str[1:].astype(int)
    sales = sales.assign(machine=number % 6, product=number // 6)
    sales = sales[(sales[column] != 0) | (sales.day < DAYS[-29])]
    found = forecast(sales, id=["machine", "product"], backtest=0).forecast
    assert low <= found[found[column] == 0].forecast.mean() < high


def test_a_seller_of_one_unit_in_fifty_days_has_not_ended():
    result = quick(counts(np.full((150, 500), 0.02), dates=pd.date_range("2023-01-01", periods=500)))
    assert (result.series.status == "ended").sum() <= 1


def test_a_product_of_one_christmas_may_come_back():
    dates = pd.date_range("2024-06-01", "2025-12-07")
    rates = [np.full(len(dates), 20), 40 * ((dates >= "2024-12-01") & (dates < "2024-12-25"))]
    result = quick(counts(rates, dates=dates).query("units > 0"))
    assert ahead(result, "s1") == pytest.approx(20, rel=0.25) and "Christmas" in of(result.series, "s1").reason.item()


@pytest.mark.parametrize("was_open", [False, True])
def test_a_plan_opens_a_day_unless_it_was_open_and_sold_nothing_before(was_open):
    sales = chain()
    sales = sales[(sales.day.dt.dayofweek != 2) | (sales.day < DAYS[-56])]
    plan = pd.DataFrame({"day": DAYS.append(AHEAD) if was_open else AHEAD, "open": 1})
    wanted = 0 if was_open else 90
    assert ahead(quick(sales, open="open", join=[plan]), "s0")[2] == pytest.approx(wanted, rel=0.1)
    if not was_open:
        assert ahead(quick(sales).predict(open="open", join=[plan]), "s0")[2] == pytest.approx(wanted, rel=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_steady_growth_over_few_years_goes_on(seed):
    years = pd.date_range("2016-01-01", periods=9, freq="YS")
    sales = series("s0", (1000 + 100 * np.arange(9)) * random(seed).normal(1, 0.005, 9), years)
    assert ahead(quick(sales, horizon=2), "s0") == pytest.approx([1900, 2000], rel=0.02)


def test_a_new_series_in_a_chain_of_three_days_goes_by_the_others():
    result = quick(chain(dates=DAYS[-3:]), new_series=True, join=[pd.DataFrame({"shop": ["new"]})])
    assert 100 < ahead(result, "new").mean() < 200


def test_the_ids_of_a_small_chain_do_not_matter():
    sales = counts(random(0).uniform(2, 40, (20, 1)) * truth(DAYS, 1))
    first, second = (forecast(one, backtest=0).forecast for one in (sales, sales.assign(shop="x" + sales.shop)))
    np.testing.assert_allclose(first.forecast, second.forecast, rtol=1e-5)

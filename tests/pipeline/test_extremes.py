"""Effects where they are very strong, or have very little to go by."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, HORIZON, ahead, chain, error, quick, random, series, truth
from test_drivers import ALL, lifted, planned


def counts(means, dates, count, salt=0):
    """Poisson series that share these means."""
    return pd.concat(series(i, random((salt, i)).poisson(means[: len(dates)]), dates) for i in range(count))


@pytest.mark.parametrize(("rate", "days"), [(0.05, 100), (0.05, 450), (0.1, 800)])
def test_slow_sellers_stay_unbiased_under_calendar_effects(rate, days):
    sales = counts(np.full(days, rate), pd.date_range(end="2024-06-30", periods=days), 400)
    assert quick(sales, horizon=28).forecast.forecast.mean() == pytest.approx(rate, rel=0.13)


def test_a_large_promotion_carries_over_to_a_series_that_never_had_one():
    sales = chain(8, ALL)
    sales["promo"] = np.where(sales.shop == "s0", sales.day == AHEAD[2], random("promo").random(len(sales)) < 0.1)
    values = ahead(planned(lifted(sales, 1 + 7 * sales.promo), known=["promo"]), "s0")
    assert values[2] == pytest.approx(8 * truth(AHEAD)[2], rel=0.15)


def test_two_drivers_that_never_met_multiply():
    sales, dice = chain(3, ALL), random("dice").random(3 * len(ALL))
    both = sales.day == AHEAD[2]
    sales = sales.assign(flyer=(dice < 0.08) | both, tv=(dice > 0.92) | both)
    values = ahead(planned(lifted(sales, 3.0**sales.flyer * 3.0**sales.tv), known=["flyer", "tv"]), "s0")
    assert values[2] == pytest.approx(9 * truth(AHEAD)[2], rel=0.15)


def test_an_item_that_sells_only_on_offer():
    offer = (random("offer").random(len(ALL)) < 0.1) & (AHEAD[0] > ALL) | (AHEAD[2] == ALL)
    sales = counts(np.where(offer, 40, 0.2), ALL, 5).assign(offer=np.tile(offer, 5))
    total = planned(sales, known=["offer"]).totals.forecast / 5
    assert total[2] == pytest.approx(40, rel=0.2) and total.drop(2).max() < 0.6


def test_rare_discounts_keep_their_sizes():
    dates = pd.date_range(end=AHEAD[-1], periods=700)
    sales = chain(30, dates)
    sales["discount"] = random("size").choice([10, 50], len(sales)) * (random("rare").random(len(sales)) < 0.003)
    sales.loc[sales.day >= AHEAD[0], "discount"] = np.tile([0, 10, 0, 50, 0, 0, 0], 30)
    values = ahead(planned(lifted(sales, np.exp(0.02 * sales.discount)), known=["discount"]), "s0")
    assert (values / truth(AHEAD))[[1, 3]] == pytest.approx(np.exp([0.2, 1]), rel=0.1)


def test_a_rivals_price_may_raise_sales_and_the_own_may_not():
    sales = chain(4, ALL).assign(level=lambda t: random("rival").choice([0.8, 1, 1.3], len(t)))
    sales = lifted(sales, sales.level)
    result = planned(sales.rename(columns={"level": "competitor_price"}), known=["competitor_price"])
    assert error(ahead(result, "s0"), truth(AHEAD) * sales.level[len(DAYS) : len(ALL)]) < 0.05
    assert "higher price" in planned(sales.rename(columns={"level": "price"}), known=["price"]).warnings[0]


def test_a_planned_category_that_history_lacks_is_named():
    sales = chain(4, ALL).assign(display=lambda t: random("display").choice(["none", "window"], len(t)))
    sales.loc[sales.day == AHEAD[1], "display"] = "Window"
    warnings = planned(lifted(sales, 1 + (sales.display == "window")), known=["display"]).warnings
    assert any("'Window'" in text for text in warnings)


@pytest.mark.parametrize(("start", "lift", "count"), [("2023-03-01", 5, 20), ("2021-03-01", 30, 5)])
def test_a_strong_summer_comes_back(start, lift, count):
    dates = pd.date_range(start, "2024-08-31")
    means = 20 * (1 + (lift - 1) * np.exp(-(((dates.dayofyear.to_numpy() - 200) / 40) ** 2)))
    total = quick(counts(means, dates[:-150], count), horizon=150).totals.forecast / count
    assert error(total, means[-150:]) < 0.25


def test_a_december_product_among_others():
    dates = pd.date_range("2021-01-01", "2023-12-31")
    means = np.where(dates.month == 12, 50, 0.3)
    sales = pd.concat([chain(10, dates[:-45]), series("xmas", random(1).poisson(means[:-45]), dates[:-45])])
    assert ahead(quick(sales, horizon=45), "xmas").sum() == pytest.approx(means[-45:].sum(), rel=0.5)


def test_christmas_falls_in_its_own_week():
    weeks = pd.date_range("2018-01-07", "2024-01-14", freq="W-SUN")
    means = np.where(
        (weeks - pd.Timedelta(days=6)).strftime("%m%d").isin([f"12{day}" for day in range(19, 26)]), 300, 100
    )
    total = quick(counts(means, weeks[:-HORIZON], 5), country="US").totals.forecast / 5
    assert total.to_numpy() == pytest.approx(means[-HORIZON:], rel=0.2)


def test_the_week_before_the_lunar_new_year_is_found_after_a_leap_month():
    dates = pd.date_range("2019-01-01", "2024-02-16")
    new_years = pd.to_datetime(["2019-02-05", "2020-01-25", "2021-02-12", "2022-02-01", "2023-01-22", "2024-02-10"])
    means = np.where(dates.isin([day - pd.Timedelta(days=n) for day in new_years for n in range(1, 8)]), 200, 100)
    assert error(quick(counts(means, dates[:-28], 5), lunar=True, horizon=28).totals.forecast / 5, means[-28:]) < 0.1


def test_a_fortnight_of_hours_sells_nothing_at_night():
    hours = pd.date_range("2024-01-01", periods=24 * 14, freq="h")
    sales = counts(np.where(hours.hour.isin(range(8, 20)), 20, 0), hours, 3)
    values = ahead(quick(sales[sales.units > 0], horizon=28), 0)[4:]
    assert values[:8].max() == values[20:].max() == 0 and values[8:20].mean() == pytest.approx(20, rel=0.15)

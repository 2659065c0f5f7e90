"""The demand that each narrower rule of cleaning and effects is there for."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, of, quick, random, series, shop, truth
from test_drivers import ALL, lifted, planned
from test_states import counts


def test_slow_sellers_are_closed_when_their_store_is():
    sales = counts(np.full((40, len(DAYS)), 0.15) * (DAYS.dayofweek != 2)).query("units > 0")
    assert list(quick(sales).totals.forecast == 0) == list(AHEAD.dayofweek == 2)


def test_slow_sellers_end_with_their_machine():
    sales = counts(np.full((80, len(DAYS)), 0.06)).query("units > 0")
    sales["machine"] = sales.shop.str[1:].astype(int) % 2
    found = quick(sales[(sales.machine == 1) | (sales.day < DAYS[-70])], id=["machine", "shop"]).series
    assert (found[found.machine == 0].status == "ended").all()


def test_a_day_without_a_case_of_twelve_is_no_outage():
    sales = pd.concat([chain(2), series("cases", 12 * random("cases").poisson(2, len(DAYS)))])
    assert of(quick(sales.query("units > 0")).series, "cases").filled.item() == 0


def test_a_day_without_a_sale_is_no_outage_in_takings_of_few_sales():
    draw = random("takings")
    takings = draw.poisson(0.5, len(DAYS)) * draw.uniform(20, 30, len(DAYS))
    assert of(quick(pd.concat([chain(2), series("a", takings)]).query("units > 0")).series, "a").filled.item() == 0


def test_a_day_without_a_sale_is_no_outage_where_large_sales_are_often_tiny():
    draw = random("lumps")
    sold = np.where(draw.random(len(DAYS)) < 0.05, 0, draw.exponential(500, len(DAYS)).round())
    assert of(quick(pd.concat([chain(2), series("a", sold)]).query("units > 0")).series, "a").filled.item() == 0


def test_a_break_may_keep_its_weekdays():
    def closed(days):
        return days.isocalendar().week.to_numpy(int) == 32

    dates, days = pd.date_range("2021-01-01", "2025-07-27"), pd.date_range("2025-07-28", periods=21)
    found = ahead(quick(chain(dates=dates[~closed(dates)]), horizon=21), "s0")
    assert list(found == 0) == list(closed(days))


@pytest.mark.parametrize(("last_break", "today"), [(2022, "2025-07-31"), (2024, "2025-08-10")])
def test_a_break_is_given_up_after_two_years_without_it_or_a_week_into_it(last_break, today):
    dates = pd.date_range("2019-01-01", today)
    sales = chain(dates=dates[(dates.month != 8) | (dates.year > last_break)])
    assert ahead(quick(sales), "s0").min() > 0


def test_frequent_outages_that_meet_by_chance_are_no_closure():
    dates = pd.date_range("2023-01-01", "2024-12-31")
    down = np.repeat(random("down").random(len(dates) // 12 + 1) < 0.25, 12)[: len(dates)] & (dates < dates[-20])
    sales = pd.concat([chain(2, dates), shop("a", dates=dates)[~down]])
    assert ahead(quick(sales, horizon=365), "a").min() > 0


def test_a_series_has_not_ended_in_a_pause_like_one_that_it_came_back_from():
    sales = pd.concat([chain(2), shop("a").drop([*range(30, 100), *range(140, 203)])])
    assert of(quick(sales).series, "a").status.item() != "ended"


def test_slow_sellers_are_not_taken_to_be_out_of_season():
    dates = pd.date_range("2023-01-01", periods=800)
    found = quick(counts(np.repeat([0.004, 0.02], 150)[:, None].repeat(800, axis=1), dates=dates)).series
    assert (found.model == "last year").sum() <= 2


def test_a_slow_sellers_good_weeks_are_no_bulk_sales():
    rates = np.full((2, 340), [[0.5], [20]])
    rates[0, 100:106] = 60
    assert quick(counts(rates, dates=pd.date_range("2024-01-01", periods=340))).series.outliers[0] == 0


def test_a_fall_that_has_lasted_over_a_week_is_no_run_of_outliers():
    sales = chain()
    sales["units"] *= np.where((sales.shop == "s0") & (sales.day >= DAYS[-10]), 0.2, 1)
    assert error(ahead(quick(sales), "s0"), 0.2 * truth(AHEAD)) < 0.25


def test_the_first_days_of_a_launch_are_no_outliers():
    sales = shop("a")
    sales.loc[:3, "units"] *= [0.05, 0.1, 0.2, 0.4]
    assert not quick(sales).changes.day.isin(DAYS[:4]).any()


def test_small_changes_in_a_nearly_constant_series_are_no_outliers():
    values = 1000 + random("steady").integers(-1, 2, len(DAYS))
    values[[50, 120]] = 1020, 980
    assert quick(series("a", values)).changes.empty


def test_one_bulk_order_during_a_promotion_is_not_its_lift():
    sales = chain(1, ALL).assign(promo=np.arange(len(ALL)) % 20 == 5)
    sales = lifted(sales, 1 + sales.promo)
    sales.loc[[85], "units"] *= 15
    assert ahead(planned(sales, known=["promo"]), "s0")[2] == pytest.approx(2 * truth(AHEAD)[2], rel=0.35)


def test_a_discount_that_is_mostly_zero_is_none_where_the_plan_ends():
    sales = chain(4, ALL).assign(discount=lambda t: 30.0 * (t.day.isin(DAYS[-14:]) | (t.day.dt.day == 9)))
    sales = lifted(sales, 1 + sales.discount / 30)
    result = planned(sales.assign(discount=sales.discount.mask(sales.day > AHEAD[0])), known=["discount"])
    assert error(ahead(result, "s0")[1:], truth(AHEAD)[1:]) < 0.07


def test_spikes_on_random_days_are_no_occasions():
    dates = pd.date_range("2022-01-01", periods=1100)
    sales = chain(20, dates)
    result = quick(lifted(sales, 1 + 2 * (random("spikes").random(len(sales)) < 0.05)), horizon=120)
    usual = np.outer(100 + 20 * np.arange(20), truth(pd.date_range(dates[-1], periods=121)[1:], 1))
    assert (np.array([ahead(result, f"s{i}") for i in range(20)]) > 1.8 * usual).sum() == 0

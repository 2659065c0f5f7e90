"""A history of about a year, in which a peak, a season and a new level look alike."""

import numpy as np
import pandas as pd
import pytest
from shops import quick, random, series

import shelfcast


def selling(usual, dates):
    """Twelve shops, of which the odd ones sell `usual`, and the even ones 300."""
    return pd.concat(series(f"s{i}", random(i).poisson(usual if i % 2 else 300, len(dates)), dates) for i in range(12))


def means(result):
    return result.forecast.groupby("shop").forecast.mean().to_numpy()


def with_christmas(dates, begins="12-01"):
    return selling(np.where((dates.strftime("%m-%d") >= begins) & (dates.strftime("%m-%d") < "12-25"), 540, 300), dates)


@pytest.mark.parametrize(
    ("first", "freq", "begins"),
    [
        ("2023-01-01", "W-SUN", "12-01"),
        ("2024-01-01", "W-SUN", "12-01"),
        ("2023-01-01", "D", "12-01"),
        ("2023-01-02", "D", "11-01"),
        ("2023-07-01", "W-SUN", "12-01"),
    ],
)
def test_a_first_christmas_is_not_carried_into_january(first, freq, begins):
    dates = pd.date_range(first, f"{first[:4]}-12-31", freq=freq)
    assert means(quick(with_christmas(dates, begins), horizon=4)) == pytest.approx(300, rel=0.1)


def test_an_update_keeps_a_passed_christmas_out_of_the_level(tmp_path):
    sales = with_christmas(pd.date_range("2023-03-01", "2024-01-02"))
    quick(sales[sales.day < "2024-01-01"], horizon=4, out=tmp_path)
    result = shelfcast.update(tmp_path, sales[sales.day >= "2024-01-01"], refit="never")
    assert means(result) == pytest.approx(300, rel=0.1)


def test_one_softer_week_does_not_turn_a_new_level_into_a_peak():
    dates = pd.date_range("2023-01-08", "2023-12-31", freq="W-SUN")
    usual = np.select([dates == dates[-1], dates >= "2023-12-01"], [3500, 4200], 3000)
    sales = pd.concat(series(f"s{i}", random(i).poisson(usual), dates) for i in range(12))
    assert means(quick(sales, horizon=4)).mean() > 3400


def test_promotions_that_nobody_named_are_no_passed_peak():
    dates = pd.date_range("2023-01-08", periods=35, freq="W-SUN")
    result = quick(selling(np.where(np.arange(35) % 3, 300, 600), dates), horizon=12)
    assert means(result).mean() == pytest.approx(350, rel=0.05)


def test_a_launch_that_the_second_year_does_not_repeat_was_growth():
    dates = pd.date_range("2023-01-02", periods=371)
    usual = np.minimum(150 + 3.5 * np.arange(371), 300)
    sales = pd.concat(series(f"s{i}", random(i).poisson(usual), dates) for i in range(12))
    assert means(quick(sales, horizon=28)).mean() == pytest.approx(300, rel=0.15)


@pytest.mark.parametrize("weeks", [52, 54])
@pytest.mark.parametrize("january", [0.75, 1.4])
def test_an_unusual_january_is_not_taken_for_growth(weeks, january):
    dates = pd.date_range("2023-01-08", periods=weeks, freq="W-SUN")
    usual = 300 * np.where((dates.month == 1) & (dates.day < 23), january, 1)
    sales = pd.concat(series(f"s{i}", random(i).poisson(usual), dates) for i in range(12))
    assert quick(sales, horizon=8).forecast.query("day > '2024-02'").forecast.mean() == pytest.approx(300, rel=0.08)


@pytest.mark.parametrize("days", [365, 368])
def test_the_first_sales_of_slow_sellers_are_no_peak_of_the_year(days):
    dates = pd.date_range("2023-01-01", periods=days)
    sales = pd.concat(series(f"s{i}", random(i).poisson(0.15, days), dates) for i in range(200))
    assert quick(sales, horizon=28).forecast.forecast.mean() == pytest.approx(0.15, rel=0.1)

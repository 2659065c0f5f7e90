"""Occasions that nobody names, and drivers that bend and linger. The forest is on, and the seed draws each case."""

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import EASTER_ORTHODOX, easter
from shops import ahead, error, forecast, of, quick, random, series, truth

from shelfcast.pipeline.calendar.public import public_holidays

seeds = pytest.mark.parametrize("seed", range(2))


def run(pattern, dates, horizon, seed=0, noise=0.05, plan=None, **options):
    """Five shops sell `pattern` on all but the last `horizon` dates. Gives the result and the first shop's truth."""
    past = dates[:-horizon]
    sold = [pattern[:-horizon] * (1 + i / 5) * random((seed, i)).normal(1, noise, len(past)) for i in range(5)]
    sales = pd.concat([series(f"s{i}", values.round(), past) for i, values in enumerate(sold)])
    options |= {"join": [plan.assign(day=dates)], "known": list(plan)} if plan is not None else {}
    return forecast(sales, horizon=horizon, backtest=0, **options), pattern[-horizon:]


@seeds
def test_a_peak_on_any_date_comes_again_and_is_named(seed):
    draw = random(seed)
    day, lift = pd.Timestamp("2025-03-01") + pd.Timedelta(days=int(draw.integers(300))), draw.uniform(2, 5)
    dates = pd.date_range(end=day + pd.Timedelta(days=3), periods=1130)
    peak = (dates.month == day.month) & (dates.day == day.day)
    result, wanted = run(truth(dates) * np.where(peak, lift, 1), dates, 7, seed)
    assert ahead(result, "s0") == pytest.approx(wanted, rel=0.15)
    assert f"{day.day} {day.month_name()}" in set(result.components.component)


@pytest.mark.parametrize("width", [2, 3, 5])
def test_a_peak_of_several_days_is_not_smeared(width):
    dates = pd.date_range("2021-10-01", "2024-11-17")
    peak = (dates.month == 11) & (dates.day >= 11) & (dates.day < 11 + width)
    result, wanted = run(truth(dates) * np.where(peak, 4, 1), dates, 12)
    assert ahead(result, "s0") == pytest.approx(wanted, rel=0.15)


def test_the_day_after_thanksgiving_is_not_taken_for_a_fourth_friday():
    dates = pd.date_range("2021-06-01", "2024-12-01")
    peak = dates.isin(pd.to_datetime(["2021-11-26", "2022-11-25", "2023-11-24", "2024-11-29"]))
    result, wanted = run(truth(dates) * np.where(peak, 3, 1), dates, 14)
    assert ahead(result, "s0") == pytest.approx(wanted, rel=0.15)


@seeds
def test_the_weeks_before_a_moving_feast_count_in_their_own_month(seed):
    length, lift = random(seed).choice([7, 14, 21]), random(seed).uniform(2, 3)
    days = pd.date_range("2015-01-01", "2024-06-30")
    until = np.array([(easter(day.year) - day.date()).days for day in days])
    months = pd.Series(np.where((until > 0) & (until <= length), 100 * lift, 100), days).resample("MS").sum()
    result, wanted = run(months.to_numpy(), months.index, 6, seed, noise=0.02)
    assert ahead(result, "s0") == pytest.approx(wanted, rel=0.08)


def test_a_pay_day_keeps_to_the_last_working_day():
    dates = pd.date_range("2023-06-01", "2025-09-02")
    paid = dates.isin(pd.date_range(dates[0], dates[-1], freq="BME"))
    result, wanted = run(truth(dates) * np.where(paid, 1.8, 1), dates, 7)
    assert ahead(result, "s0") == pytest.approx(wanted, rel=0.15)


def test_noise_has_no_occasions():
    dates = pd.date_range("2022-01-01", periods=1160)
    result, wanted = run(truth(dates), dates, 60, noise=0.3)
    assert error(ahead(result, "s0"), wanted) < 0.06
    assert set(result.components.component) <= {"level", "season", "correction"}


@seeds
def test_a_promotion_is_followed_by_its_dip(seed):
    draw, weeks = random(seed), pd.date_range("2022-01-02", periods=150, freq="W")
    promo = np.isin(range(150), [*draw.integers(4, 9, 16).cumsum(), 146]).astype(int)
    pattern = 400 * np.where(promo, draw.uniform(2, 6), np.where(np.roll(promo, 1), draw.uniform(0.5, 0.7), 1))
    result, wanted = run(pattern, weeks, 5, seed, plan=pd.DataFrame({"promo": promo}))
    assert ahead(result, "s0") == pytest.approx(wanted, rel=0.12)
    assert "after promo" in set(result.components.component)


@seeds
def test_a_driver_may_act_only_past_a_threshold(seed):
    draw, dates = random(seed), pd.date_range("2024-01-01", periods=300)
    warmth = np.append(draw.normal(20, 6, 293), np.linspace(10, 31, 7))
    pattern = 100 + 8 * np.maximum(warmth - draw.uniform(21, 25), 0)
    result, wanted = run(pattern, dates, 7, seed, plan=pd.DataFrame({"warmth": warmth}))
    assert ahead(result, "s0") == pytest.approx(wanted, rel=0.1)


def test_a_first_price_cut_is_counted_once():
    dates = pd.date_range("2024-01-01", periods=300)
    price = np.where(dates >= dates[-35], 1.5, 2)
    result, wanted = run(truth(dates) * (2 / price) ** 2, dates, 14, plan=pd.DataFrame({"price": price}))
    assert ahead(result, "s0").sum() == pytest.approx(wanted.sum(), rel=0.04)


@pytest.mark.parametrize("months", [13, 15, 18])
def test_a_season_of_months_is_kept_from_little_over_a_year(months):
    dates = pd.date_range("2023-01-01", periods=months + 12, freq="MS")
    result, wanted = run(1000 * (1 + 0.4 * np.sin(dates.month.to_numpy() / 1.91)), dates, 12, noise=0.03)
    assert error(ahead(result, "s0"), wanted) < 0.1


@pytest.mark.parametrize("months", [6, 8, 13, 14])
def test_steady_growth_over_few_months_is_neither_flattened_nor_taken_for_a_season(months):
    dates = pd.date_range("2023-01-01", periods=months + 6, freq="MS")
    result, wanted = run(1000 + 60.0 * np.arange(len(dates)), dates, 6, noise=0.01)
    assert error(ahead(result, "s0"), wanted) < 0.05


def test_a_slump_that_was_seen_once_is_named_with_the_way_to_ignore_it():
    dates = pd.date_range("2024-01-01", periods=430)
    result, _ = run(truth(dates) * np.where((dates >= "2024-02-26") & (dates < "2024-03-20"), 0.4, 1), dates, 14)
    assert any("slump" in warning and "--ignore 2024-02-2" in warning for warning in result.warnings)


@pytest.mark.parametrize("lift", [1, 3])
def test_a_small_chain_is_warned_of_a_peak_and_not_of_its_noise(lift):
    dates = pd.date_range("2024-02-01", periods=400)
    usual = 0.5 * np.where((dates >= "2024-03-15") & (dates < "2024-03-25"), lift, 1)
    for seed in range(4):
        sales = pd.concat(series(f"s{i}", random((seed, i)).poisson(usual), dates) for i in range(16))
        assert any("only once" in warning for warning in quick(sales, horizon=28).warnings) == (lift > 1)


def test_a_holiday_that_was_never_seen_is_named_and_has_wider_quantiles():
    dates = pd.date_range("2024-01-20", "2024-07-07")
    result, _ = run(np.full(len(dates), 100.0), dates, 7, country="US")
    widths = of(result.forecast, "s0").set_index("day").eval("p90 - p10")
    assert widths["2024-07-04"] > 2 * widths["2024-07-02"]
    assert any("never had 'Independence Day'" in warning for warning in result.warnings)


def test_a_countrys_calendar_is_that_of_most_of_its_people():
    def named(code, year):
        return public_holidays(code, range(year, year + 1)).days

    assert pd.Timestamp("2025-04-21") in named("GB", 2025) and pd.Timestamp("2025-08-25") in named("GB", 2025)
    assert pd.Timestamp("2025-04-20") in named("GB", 2025) and pd.Timestamp("2024-05-05") in named("GR", 2024)
    assert pd.Timestamp("2025-05-19") in named("CA", 2025)
    assert pd.Timestamp(easter(2024, EASTER_ORTHODOX)) in named("RU", 2024)
    assert pd.Timestamp(easter(2024)) not in named("RU", 2024)
    assert "estimated" in str(holidays.country_holidays("MA", years=2032, language="en_US").values())
    assert set(named("MA", 2032).values()) <= set(named("MA", 2024).values()) | {"Unity Day"}

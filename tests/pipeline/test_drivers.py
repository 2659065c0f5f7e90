"""Drivers, calendars, closures and stock-outs."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, HORIZON, ahead, chain, error, forecast, of, quick, random, series, shop, truth

from shelfcast import InputError

ALL = DAYS.append(AHEAD)


def planned(sales, **options):
    """A forecast of the last week, whose rows keep their drivers and lose their sales."""
    later = sales.day > sales.day.max() - pd.Timedelta(days=HORIZON)
    return quick(sales.assign(units=sales.units.mask(later)), **options)


def lifted(sales, lift):
    return sales.assign(units=sales.units * lift)


@pytest.fixture
def promoted():
    sales = chain(4, ALL)
    sales["promo"] = np.where(sales.day < AHEAD[0], random("promo").random(len(sales)) < 0.12, sales.day == AHEAD[2])
    return lifted(sales, 1 + sales.promo)


PROMOTED = truth(AHEAD) * (1 + (AHEAD[2] == AHEAD))


@pytest.mark.parametrize("model", ["auto", "seasonal-naive", "statsforecast:AutoTheta"])
def test_every_model_follows_a_promotion_and_cleaning_spares_it(promoted, model):
    result = planned(promoted, known=["promo"], models=[model])
    assert error(ahead(result, "s0"), PROMOTED) < 0.07
    assert not result.changes.merge(promoted).promo.any()


def test_a_plan_that_lists_only_promotions_means_none_elsewhere_and_is_counted(promoted):
    plan = promoted[promoted.promo][["shop", "day", "promo"]]
    result = quick(promoted[promoted.day < AHEAD[0]].drop(columns="promo"), known=["promo"], join=[plan])
    assert error(ahead(result, "s0"), PROMOTED) < 0.05
    assert result.warnings == ["'promo' lacks 24 future values: taken as no."]


def test_a_plan_that_lists_only_discounts_means_none_elsewhere(promoted):
    plan = promoted[promoted.promo][["shop", "day"]].assign(discount=lambda t: random(0).choice([19, 21], len(t)))
    result = quick(promoted[promoted.day < AHEAD[0]], known=["discount"], join=[plan])
    assert error(ahead(result, "s0"), PROMOTED) < 0.05


def test_useless_drivers_are_dropped_and_named_and_copies_do_no_harm(promoted):
    sales = promoted.assign(copy=promoted.promo, flat=3, dice=random("dice").integers(1, 7, len(promoted)))
    result = planned(sales, known=["promo", "copy", "flat", "dice"])
    assert error(ahead(result, "s0"), PROMOTED) < 0.05
    kept = result.importance.set_index("feature").kept
    assert kept["promo"] and not kept["flat"] and not kept["dice"]
    assert any("'dice'" in text and "planned" in text for text in result.warnings)
    assert any("'flat'" in text and "planned" not in text for text in result.warnings)


def test_prices_act_relative_to_each_series_usual_one_and_carry_on():
    sales = chain(6, ALL)
    cut = np.where(sales.day < AHEAD[0], random("cut").choice([1, 1, 1, 0.9, 0.7], len(sales)), 0.8)
    sales = lifted(sales.assign(price=cut * 10.0 ** sales.shop.str[1].astype(int)), cut**-2)
    result = planned(sales.assign(price=sales.price.mask(sales.day > AHEAD[0])), known=["price"])
    assert error(ahead(result, "s0"), truth(AHEAD) / 0.64) < 0.05
    assert error(ahead(result, "s5"), truth(AHEAD, 200) / 0.64) < 0.05


def test_a_price_that_comes_only_with_a_sale_does_not_give_the_sales_away():
    sales = pd.concat(series(i, random(i).poisson(0.4, len(ALL)), ALL) for i in range(30))
    log = sales[(sales.units > 0) | (sales.day >= AHEAD[0])].assign(price=2.5, promo=lambda t: t.day.dt.day < 8)
    result = planned(log, known=["price", "promo"])
    assert result.forecast.forecast.mean() == pytest.approx(0.4, rel=0.15)
    assert not result.importance.set_index("feature").kept[["price", "promo"]].any()


def test_a_category_has_an_effect_for_each_value():
    sales = chain(4, ALL)
    sales["display"] = random("display").choice(["none", "shelf", "window"], len(sales), p=[0.7, 0.2, 0.1])
    lift = sales.display.map({"none": 1, "shelf": 1.3, "window": 2})
    result = planned(lifted(sales, lift), known=["display"])
    assert error(result.forecast.forecast[:HORIZON], truth(AHEAD) * of(sales.assign(x=lift), "s0").x[-HORIZON:]) < 0.05


def test_weather_past_its_forecast_goes_on_at_its_normal():
    dates = pd.date_range("2022-01-01", "2024-07-31")
    normal = pd.Series(10 - 10 * np.cos(2 * np.pi * dates.dayofyear / 365), dates)
    weather = (normal + random("weather").normal(0, 4, len(dates))).rename("heat").rename_axis("day")
    sales = chain(3, dates[:-120])
    result = quick(
        lifted(sales, np.exp(0.03 * sales.day.map(weather))),
        known=["heat"],
        join=[weather[:-117].reset_index()],
        horizon=120,
    )
    assert error(ahead(result, "s0")[-28:], truth(dates[-28:]) * np.exp(0.03 * normal[-28:])) < 0.08
    assert "normal for the time of year" in result.warnings[0]


def test_a_past_driver_is_forecast_first_and_its_future_is_never_read():
    sales = chain(3, noise=0.2).assign(visits=lambda t: t.units * 3)
    late = sales.day > DAYS[-8]
    first, second = (
        forecast(sales.assign(visits=sales.visits * np.where(late, factor, 1)), past=["visits"], backtest=1).backtest
        for factor in (1, 5)
    )
    np.testing.assert_array_equal(first.forecast, second.forecast)
    assert error(of(first, "s0").forecast, truth(DAYS[-7:])) < 0.1


def test_easter_is_found_on_its_new_date_with_the_days_before_it():
    dates = pd.date_range("2021-01-01", "2024-03-24")
    sales, saturdays = chain(4, dates), pd.to_datetime(["2021-04-03", "2022-04-16", "2023-04-08"])
    values = ahead(quick(lifted(sales, 1 + sales.day.isin(saturdays)), country="de-by", horizon=21), "s0")
    assert values[[5, 12, 19]] == pytest.approx([300, 150, 150], rel=0.1)


def test_a_moving_holiday_is_found_in_weekly_data():
    weeks = pd.date_range("2019-01-06", "2024-03-10", freq="W-SUN")
    easters = weeks.isin(pd.to_datetime(["2019-04-21", "2020-04-12", "2021-04-04", "2022-04-17", "2023-04-09"]))
    sales = pd.concat(series(i, random(i).normal(100, 4, len(weeks)) * (1 + easters), weeks) for i in range(5))
    assert ahead(quick(sales, country="US"), 0) == pytest.approx([100, 100, 200, 100, 100, 100, 100], rel=0.12)


def test_a_shop_that_shuts_on_holidays_is_expected_to_shut_again():
    dates = pd.date_range("2021-01-01", "2023-12-22")
    sales = chain(3, dates)
    values = ahead(quick(sales[(sales.day.dt.month != 12) | (sales.day.dt.day != 25)], country="US"), "s0")
    assert values[2] < 10 < 60 < values[3]


def test_each_country_of_a_column_has_its_own_holidays():
    dates = pd.date_range("2020-01-01", "2023-07-01")
    sales = chain(4, dates).assign(land=lambda t: np.where(t.shop < "s2", "US", "FR"))
    result = quick(lifted(sales, 1 + (sales.land == "US") * (sales.day.dt.strftime("%m%d") == "0704")), country="land")
    assert (ahead(result, "s0")[2], ahead(result, "s2")[2]) == pytest.approx((160, 112), rel=0.12)


def test_chinas_make_up_working_days_and_the_end_of_their_calendar():
    import holidays

    dates = pd.date_range("2021-01-01", "2024-02-01")
    sales, swapped = chain(3, dates), pd.to_datetime(sorted(holidays.CN(years=range(2021, 2025)).weekend_workdays))
    result = quick(lifted(sales, 1 + sales.day.isin(swapped)), country="CN")
    assert ahead(result, "s0")[2] == pytest.approx(180, rel=0.12) and not result.warnings  # Sunday 4 February
    assert {"lunar week", "solar term"} <= set(result.importance.feature)
    beyond = pd.date_range(end=f"{max(holidays.CN(years=range(2024, 2060)).weekend_workdays).year}-12-28", periods=800)
    assert "only up to" in quick(chain(1, beyond), country="CN").warnings[0]


def test_solar_terms_and_lunar_weeks_fall_on_their_dates():
    from shelfcast.pipeline.calendar.terms import _lunar_codes

    weeks, terms = _lunar_codes(
        pd.DatetimeIndex(["2024-02-09", "2024-02-10", "2024-02-17", "2024-04-03", "2024-04-04"])
    )
    assert list(weeks[:3]) == [54, 0, 1] and terms[4] == terms[3] + 1  # New Year, and Qingming


def test_an_event_acts_only_where_it_is_held():
    matches = ALL[[20, 45, 80, 111, 150, 181, 205]]
    sales, events = chain(4, ALL), pd.DataFrame({"date": matches, "event": "match", "shop": "s0"})
    result = planned(lifted(sales, 1 + 2 * (sales.day.isin(matches) & (sales.shop == "s0"))), events=events)
    assert (ahead(result, "s0")[2], ahead(result, "s1")[2]) == pytest.approx((270, 108), rel=0.1)


def test_pay_day_is_found():
    dates = pd.date_range("2023-01-01", "2024-06-27")
    sales = chain(4, dates)
    values = ahead(quick(lifted(sales, 1 + 0.5 * sales.day.dt.is_month_start)), "s0")
    assert values[3:5] == pytest.approx([105, 80], rel=0.07)


@pytest.mark.parametrize(
    ("freq", "periods", "horizon"), [("D", 800, 365), ("W", 90, 26), ("MS", 40, 12), ("QS", 16, 8)]
)
def test_the_yearly_shape_comes_back_at_every_frequency(freq, periods, horizon):
    dates = pd.date_range("2020-01-01", periods=periods + horizon, freq=freq)
    shape = 100 + 40 * np.sin(2 * np.pi * dates.dayofyear.to_numpy() / 365)
    sales = pd.concat(
        series(i, shape[:periods] * random(i).normal(1, 0.05, periods), dates[:periods]) for i in range(12)
    )
    assert error(quick(sales, horizon=horizon).totals.forecast / 12, shape[periods:]) < 0.08


def test_hours_have_both_the_day_and_the_week():
    hours = pd.date_range("2024-01-01", periods=24 * 49, freq="h")
    shape = np.asarray((20 + 30 * hours.hour.isin([12, 13])) * np.where(hours.dayofweek == 5, 2, 1))
    sales = series("a", (shape * random(0).normal(1, 0.05, len(hours)))[:-168], hours[:-168])
    assert error(ahead(quick(sales, horizon=168), "a"), shape[-168:]) < 0.07


def test_slow_sellers_borrow_their_groups_week_and_stay_unbiased():
    peaks = {"bread": 0, "beer": 5}
    sales = pd.concat(
        series(f"{kind}{i}", random((kind, i)).poisson(np.where(DAYS.dayofweek == peak, 0.5, 0.1))).assign(kind=kind)
        for kind, peak in peaks.items()
        for i in range(100)
    )
    result = forecast(sales, totals=["kind"], backtest=0)
    assert result.series.model.str.contains("TSB").all()
    for kind, peak in peaks.items():
        wanted = np.where(AHEAD.dayofweek == peak, 50, 10)
        assert error(result.totals[result.totals.kind == kind].forecast, wanted) < 0.2
    assert result.forecast.forecast.sum() == pytest.approx(220, rel=0.08)


def test_closures_and_stock_outs_are_no_low_demand():
    sales = shop("a", dates=ALL).assign(open=~ALL.isin([*DAYS[-30:-20], AHEAD[1]]), stocked=~ALL.isin(DAYS[-15:]))
    sales = lifted(sales, sales.open * np.where(sales.stocked, 1, 0.3))
    result = planned(sales, open="open", in_stock="stocked", backtest=4)
    assert error(ahead(result, "a"), truth(AHEAD) * (AHEAD[1] != AHEAD)) < 0.05 and ahead(result, "a")[1] == 0
    assert result.changes.reason.value_counts()[["closed", "stock-out"]].tolist() == [10, 15]
    assert result.backtest.actual.count() == 5


@pytest.mark.parametrize(("country", "message"), [("Narnia", "ISO code"), ("DE-XX", "BY")])
def test_a_wrong_country_is_named(country, message):
    with pytest.raises(InputError, match=message):
        quick(chain(1), country=country)


@pytest.mark.parametrize("days", [400, 700])
def test_a_peak_that_the_chain_has_seen_once_comes_back(days):
    dates = pd.date_range(end="2024-12-08", periods=days)
    lift = 1 + 2 * ((dates.month == 12) & (dates.day < 25) & (dates.year == 2023))
    sales = pd.concat([lifted(shop(n, dates=dates), lift)[:-14] for n in range(12)])
    forecast = quick(sales, horizon=14).totals.forecast[-5:]
    assert error(forecast, 3 * 12 * truth(dates[-5:])) < 0.15


@pytest.mark.parametrize(("freq", "pattern"), [("QS", [70, 90, 100, 160]), ("MS", [60, 80, 120, 90, 70, 160] * 2)])
def test_a_season_that_was_retraced_needs_no_third_year(freq, pattern):
    pattern = np.array(pattern)
    values = np.tile(pattern, 2)[: max(8, len(pattern) + 6)]
    dates = pd.date_range("2022-01-01", periods=len(values), freq=freq)
    sales = pd.concat([series(name, values * random(name).normal(1, 0.04, len(values)), dates) for name in "abcd"])
    result = quick(sales, horizon=len(pattern))
    assert error(ahead(result, "a"), np.roll(pattern, -len(values))) < 0.1


def test_noise_in_a_short_history_is_not_taken_for_a_season():
    dates = pd.date_range("2022-01-01", periods=16, freq="MS")
    sales = pd.concat([series(n, random(n).poisson(8, 16), dates) for n in range(300)])
    assert ((quick(sales, horizon=12).forecast.forecast - 8) ** 2).mean() ** 0.5 < 1.05

"""The tables, the metrics and the Dataset."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, HORIZON, chain, forecast, of, quick, random, series, shop

from shelfcast import InputError
from shelfcast.core.schema import METRICS


@pytest.fixture(scope="module")
def sales():
    odd = shop("odd")
    odd.loc[[190, 200], "units"] = [np.nan, 900]
    return pd.concat([chain(3), odd, series("slow", random(0).poisson(0.7, 203))], ignore_index=True)


@pytest.fixture(scope="module")
def result(sales):
    return forecast(sales, quantiles=[0.975, 0.1])


def test_the_tables_have_the_contracts_columns(result):
    assert list(result.forecast) == ["shop", "day", "forecast", "p10", "p97.5"]
    assert list(result.totals) == ["level", "day", "forecast", "p10", "p97.5"]
    assert list(result.backtest) == ["shop", "origin", "day", "actual", "forecast", "p10", "p97.5"]
    assert list(result.series) == ["shop", "status", "reason", "model", "filled", "outliers", *METRICS]
    assert list(result.changes) == ["shop", "day", "recorded", "used", "reason"]
    assert list(result.series.shop) == ["odd", "s0", "s1", "s2", "slow"]
    assert list(of(result.forecast, "odd").day) == list(AHEAD)


def test_the_backtest_covers_28_days_and_scores_sales_as_recorded(result, sales):
    assert list(result.backtest.origin.unique()) == list(DAYS[[-29, -22, -15, -8]])
    rows = result.backtest.merge(sales, validate="1:1")
    assert len(rows) == 5 * 28
    np.testing.assert_array_equal(rows.actual, rows.units)


def test_the_metrics_are_what_the_backtest_rows_give(result, sales):
    rows = result.backtest.dropna(subset="actual").assign(error=lambda t: t.forecast - t.actual)
    changes = sales.assign(change=sales.groupby("shop").units.diff(7).abs())
    scale = [of(changes, row.shop).query("day <= @row.origin").change.mean() for row in rows.itertuples()]
    mapes = (100 * (rows.error / rows.actual)[rows.actual != 0].abs()).groupby(rows.shop).mean()
    wanted = {
        "mape": mapes.mean(),
        "wape": 100 * rows.error.abs().sum() / rows.actual.sum(),
        "bias": 100 * rows.error.sum() / rows.actual.sum(),
        "mae": rows.error.abs().mean(),
        "rmse": (rows.error**2).mean() ** 0.5,
        "mase": (rows.error.abs() / scale).groupby(rows.shop).mean().mean(),
        "mape_skipped": (rows.actual == 0).sum(),
        "coverage": 100 * rows.actual.between(rows.p10, rows["p97.5"]).mean(),
    }
    accuracy = result.accuracy.set_index(["level", "method"])
    assert accuracy.loc["series", "final"][list(wanted)].to_dict() == pytest.approx(wanted)
    np.testing.assert_allclose(result.series.mape, mapes)
    sums = rows.groupby("day")[["error", "actual"]].sum()
    assert accuracy.mape["total", "final"] == pytest.approx(100 * (sums.error / sums.actual).abs().mean())


def test_seasonal_naive_is_last_week():
    sales = chain(2)
    last = sales.assign(naive=sales.groupby("shop").units.shift(7)).query("day > @DAYS[-8]")
    accuracy = forecast(sales, backtest=1, correct=False).accuracy.set_index(["level", "method"])
    assert accuracy.mae["series", "seasonal-naive"] == pytest.approx((last.units - last.naive).abs().mean())


@pytest.mark.parametrize(("periods", "tested"), [(60, [20, 20]), (25, [12]), (2, [])])
def test_a_short_history_gets_fewer_or_shorter_windows(periods, tested):
    result = forecast(chain(2, DAYS[-periods:]), horizon=20)
    assert [window["periods"] for window in result.info["backtest"]] == tested
    assert len(result.backtest) == 2 * sum(tested)


def test_with_too_few_errors_the_forest_has_no_weight_and_the_run_says_so():
    result = forecast(chain(1, DAYS[-9:]))
    assert result.info["forest_weight"] == 0
    assert any("forest" in text for text in result.warnings) and any("residuals" in text for text in result.warnings)


def test_the_dataset_holds_the_forecast_by_series_and_time(result):
    dataset = result.dataset
    assert dataset.forecast.dims == ("series", "time") and dataset["p97.5"].shape == (5, HORIZON)
    np.testing.assert_array_equal(dataset.forecast[dataset.shop == "s1"][0], of(result.forecast, "s1").forecast)
    assert list(dataset.time.values) == list(AHEAD.values)


def test_the_summary_fits_a_screen_and_names_the_worst_series(result):
    lines = result.summary().splitlines()
    assert len(lines) <= 21 and max(map(len, lines)) <= 80
    assert any(line.startswith("Worst") and "odd" in line for line in lines)


@pytest.mark.parametrize("name", ["forecast", "status", "origin", "level", "time", "series", "p10", "sales", "row"])
def test_our_columns_give_way_to_the_users(name):
    result = forecast(chain(2, DAYS[-40:]).rename(columns={"shop": name}), id=name, backtest=1, totals=[[name]])
    assert set(result.forecast[name]) == set(result.series[name]) == set(result.backtest[name]) == {"s0", "s1"}
    assert result.forecast.columns.is_unique and len(result.series.columns) == 14
    assert result.dataset.forecast.shape == (2, HORIZON) and "s0" in result.summary()


def test_a_single_series_needs_no_id():
    result = forecast(shop("a")[["day", "units"]], id=None, backtest=1)
    assert list(result.forecast) == ["day", "forecast", "p10", "p90"] and len(result.series) == 1
    assert "1 series" in result.summary()


def test_a_daily_peak_keeps_to_the_local_clock():
    hours = pd.date_range("2025-10-01", "2025-10-25 23:00", freq="h", tz="Europe/Berlin")
    future = quick(
        series("a", 10 + 50 * (hours.hour == 12) + random(1).normal(0, 1, len(hours)), hours), horizon=49
    ).forecast
    assert list(future.nlargest(2, "forecast").day.dt.hour) == [12, 12] and str(future.day.dt.tz) == "Europe/Berlin"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "--horizon"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizn": 3}, "Did you mean horizon"),
        ({"clean": "yes"}, "two-stage"),
        ({"quantiles": [90]}, "below 1"),
        ({"correct": "no"}, "True or False"),
        ({"cover": 8}, "--horizon"),
    ],
)
def test_a_wrong_option_is_named_with_what_it_takes(options, message):
    with pytest.raises(InputError, match=message):
        forecast(chain(1), **options)

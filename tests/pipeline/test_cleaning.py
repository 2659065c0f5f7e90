"""Gaps, outliers and filling."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, forecast, of, quick, random, series, shop, truth


def changed(result, name, reason):
    rows = of(result.changes, name)
    return list(DAYS.get_indexer(rows.day[rows.reason == reason]))


def altered(name, places, factor, **options):
    sales = shop(name, **options)
    sales.loc[places, "units"] *= factor
    return sales


@pytest.fixture(scope="module")
def result():
    slow, dozens = series("slow", random(1).poisson(0.6, 203)), series("dozens", 12 * random(2).poisson(0.4, 203))
    sundays = shop("shut on Sundays")
    return quick(
        pd.concat(
            [
                chain(),
                altered("blanks", [30, 31, 202], np.nan),
                altered("spikes", [50, 120, 199], 6),
                altered("dips", [60, 61, 198], 0.03, noise=0.15),
                altered("zeros", list(range(150, 175)), 0),
                altered("late", list(range(140)), 0),
                altered("step", list(range(196, 203)), 3),
                altered("returns", [40, 200], -1, level=4, noise=0.3),
                shop("outage").drop(range(170, 195)),
                shop("gone")[:100],
                sundays[sundays.day.dt.dayofweek != 6],
                slow[slow.units > 0],
                dozens[dozens.units > 0],
                series("constant", [7] * 203),
                series("never", [0] * 203),
                series("net", random(3).normal(-5, 10, 203)),
            ]
        )
    )


@pytest.mark.parametrize("name", ["blanks", "spikes", "dips", "zeros", "late", "outage"])
def test_faults_do_not_move_the_forecast(result, name):
    assert error(ahead(result, name), truth(AHEAD)) < 0.06


@pytest.mark.parametrize(
    ("name", "reason", "places"),
    [
        ("blanks", "missing", [30, 31, 202]),
        ("outage", "missing", range(170, 195)),
        ("spikes", "outlier", [50, 120, 199]),
        ("dips", "outlier", [60, 61, 198]),
        ("zeros", "outlier", range(150, 175)),
        ("shut on Sundays", "closed", range(6, 203, 7)),
    ],
)
def test_every_change_is_listed_with_what_was_used(result, name, reason, places):
    found = changed(result, name, reason)
    assert set(places) <= set(found) and len(found) <= len(places) + 0.03 * len(DAYS)
    rows = of(result.changes, name).query("reason == @reason")
    if reason == "closed":
        assert rows.used.isna().all()
    else:
        assert error(rows.used, truth(pd.DatetimeIndex(rows.day))) < 0.1


def test_the_series_table_counts_the_changes(result):
    counts = result.changes.groupby(["shop", "reason"]).size()
    table = result.series.set_index("shop")
    assert (table.filled["outage"], table.outliers["spikes"]) == (25, counts["spikes", "outlier"])


@pytest.mark.parametrize(
    ("name", "level"), [("slow", 0.6), ("dozens", 4.8), ("constant", 7), ("net", -5), ("returns", 4)]
)
def test_absent_rows_and_odd_values_leave_the_right_level(result, name, level):
    assert ahead(result, name).mean() == pytest.approx(level, rel=0.4)
    if name != "returns":
        assert of(result.changes, name).empty


def test_a_step_at_the_origin_is_kept(result):
    assert max(changed(result, "step", "outlier"), default=0) < 196
    assert ahead(result, "step").mean() > 230


def test_closing_days_and_ended_series_are_forecast_as_zero(result):
    assert list(ahead(result, "shut on Sundays") == 0) == list(AHEAD.dayofweek == 6)
    gone, never = (of(result.series, name).iloc[0] for name in ("gone", "never"))
    assert (gone.status, gone.reason) == ("ended", f"no sale after {DAYS[99]:%Y-%m-%d}")
    assert never.status == "fallback" and never.reason
    assert not ahead(result, "gone").any() and not ahead(result, "never").any()


def test_the_wavelet_stage_finds_a_spike_that_a_trend_hides_from_the_median():
    values = np.linspace(50, 400, 203) + random(4).normal(0, 3, 203)
    values[60] += 80
    found = {
        clean: changed(quick(series("a", values), clean=clean), "a", "outlier")
        for clean in ("none", "median", "two-stage")
    }
    assert found["none"] == found["median"] == [] and 60 in found["two-stage"] and len(found["two-stage"]) <= 2


def test_the_safety_factors_set_each_side():
    sales = altered("a", [50], 3)
    sales.loc[90, "units"] *= 0.3
    assert {50, 90}.intersection(changed(quick(sales, k_high=100), "a", "outlier")) == {90}
    assert {50, 90}.intersection(changed(quick(sales, k_low=100), "a", "outlier")) == {50}


def test_a_zero_is_an_outlier_only_if_chance_cannot_explain_it():
    small = [series(f"s{i}", random(i).poisson(3, 203)) for i in range(20)]
    changes = quick(pd.concat([altered("large", [100], 0, level=20), *small])).changes
    assert list(changes.shop[changes.recorded == 0]) == ["large"]


@pytest.mark.parametrize(("least", "most", "zeros"), [(4, 4, 1), (5, 6, 2), (8, 9, 2)])
def test_a_standing_order_goes_on_after_a_zero_at_the_origin(least, most, zeros):
    sold = np.append(random(0).integers(least, most + 1, 203 - zeros), [0] * zeros)
    assert ahead(quick(series("a", sold)), "a").mean() == pytest.approx((least + most) / 2, rel=0.1)


def test_spikes_that_recur_stay_in_the_mean():
    sales = pd.concat(
        series(f"s{i}", random(i).normal(100, 5, 203) + 600 * (random(-i).random(203) < 0.04)) for i in range(20)
    )
    result = quick(sales)
    assert result.series.outliers.mean() > 3
    assert result.forecast.forecast.mean() == pytest.approx(sales.units.mean(), rel=0.05)


@pytest.mark.parametrize(("absent", "filled"), [("zero", 0), ("missing", 2)])
def test_absent_can_be_set(absent, filled):
    assert quick(shop("a").drop([100, 150]), absent=absent).series.filled.item() == filled


@pytest.mark.parametrize("ids", ["shop,item", "item,shop"])
def test_a_silent_machine_is_missing_for_its_slow_sellers_even_with_a_stray_sale(ids):
    sales = pd.concat(
        series(machine, random((machine, item)).poisson(0.5, 203)).assign(item=item)
        for machine in "AB"
        for item in range(20)
    )
    down = (sales.shop == "A") & sales.day.between(DAYS[170], DAYS[195])
    stray = down & (sales.day == DAYS[180]) & (sales["item"] == 0)
    result = quick(sales.assign(units=sales.units.mask(stray, 1))[(sales.units > 0) & ~down | stray], id=ids)
    assert set(changed(result, "A", "missing")) == set(range(170, 196)) and of(result.changes, "B").empty
    assert ahead(result, "A").mean() == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize(("places", "value"), [([190], 5000), ([190], 4006381333931), ([201, 202], 3000)])
def test_a_mistyped_figure_reaches_neither_the_forest_nor_the_quantiles(places, value):
    sales = chain(8)
    clean = forecast(sales, backtest=0)
    sales.loc[places, "units"] = value
    result = forecast(sales, backtest=0)
    assert error(ahead(result, "s0"), truth(AHEAD)) < 0.1
    assert error(of(result.forecast, "s0").p90, of(clean.forecast, "s0").p90) < 0.4
    assert error(result.totals.p90, clean.totals.p90) < 0.05


def test_a_barcode_is_no_sale_of_a_slow_seller():
    values = random(6).poisson(0.5, 203)
    values[195] = 4006381333931
    assert ahead(quick(series("a", values)), "a").mean() == pytest.approx(0.5, rel=0.4)


def test_the_first_values_of_a_growing_series_are_no_dips():
    months = pd.date_range("2021-01-01", periods=36, freq="MS")
    result = quick(series("a", np.linspace(10, 200, 36) * random(7).normal(1, 0.02, 36), months), horizon=12)
    assert ahead(result, "a")[-1] == pytest.approx(265, rel=0.1)


def test_a_step_is_not_extrapolated_without_bound():
    assert ahead(quick(altered("a", [200, 201, 202], 30), horizon=60), "a").max() < 2.1 * 4500


def test_a_long_outage_at_the_end_keeps_its_quantiles_wide_and_is_announced():
    result = forecast(pd.concat([chain(), altered("a", list(range(110, 203)), np.nan, noise=0.15)]), backtest=0)
    rows = of(result.forecast, "a")
    assert (rows.p90 - rows.p10).mean() > 25 and "week or more of 1 series" in result.warnings[0]


def test_a_seasonal_product_has_not_ended_in_its_off_season():
    dates = pd.date_range("2022-04-01", "2024-03-25")
    ice = series("ice", np.where(dates.month.isin(range(4, 10)), random(5).poisson(50, len(dates)), 0), dates)
    result = quick(pd.concat([chain(2, dates), ice]), horizon=28)
    assert of(result.series, "ice").status.item() == "fallback"
    assert ahead(result, "ice")[:2].max() < 5 and ahead(result, "ice")[-14:].mean() == pytest.approx(50, rel=0.2)


def test_days_without_a_row_in_a_modest_machine_are_an_outage_but_a_single_one_is_not():
    sales = series("a", 1 + random("a").poisson(3, len(DAYS)))
    changes = quick(pd.concat([sales.drop(index=[100, *range(150, 155)]), shop("b")]), clean="none").changes
    assert list(of(changes, "a").day) == list(DAYS[150:155]) and set(changes.reason) == {"missing"}


@pytest.mark.parametrize("sold", [[10], [10, 12, 9]])
def test_a_few_sales_long_ago_do_not_make_a_steady_seller(sold):
    result = quick(pd.concat([chain(2), series("brief", sold, DAYS[:60])]))
    assert ahead(result, "brief").max() < 0.5 and of(result.series, "brief").filled.item() == 0


def test_the_longer_a_steady_seller_is_silent_the_lower_and_less_sure_its_forecast():
    silent = [shop(f"{days:02}")[:-days] for days in (7, 30, 50, 60)]
    result = quick(pd.concat([chain(2), *silent]), quantiles=[0.1, 0.9], cover=7)
    cover, series = result.cover[:4], result.series[:4]
    assert list(cover.forecast / truth(AHEAD).sum()) == pytest.approx([1, 0.63, 0.16, 0], abs=0.04)
    assert list(series.status) == ["ok", "fallback", "fallback", "ended"] and "63%" in series.reason[1]
    assert cover.p10[1] < 0.1 * cover.p10[0] and cover.p90[1] > 0.9 * cover.forecast[0]

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, forecast, of, quick, series, shop

import shelfcast
from shelfcast import InputError
from shelfcast.ingest import chain as chains

SALES = chain(4).assign(region=lambda rows: np.where(rows.shop < "s2", "north", "south"))


@pytest.fixture(scope="module")
def base():
    return forecast(SALES, totals="region", backtest=0, correct=False, cover=7)


def table(*rows):
    return pd.DataFrame(rows)


def test_rows_apply_in_their_order_and_the_baseline_stays_beside_them(base):
    rows = table(
        {"shop": "s0", "factor": 2},
        {"region": "north", "to": AHEAD[2], "units": 900},
        {"from": AHEAD[2], "factor": 0.5},
    )
    wanted = np.array([ahead(base, f"s{n}") for n in range(4)])
    wanted[0] *= 2
    wanted[:2, :3] *= 900 / wanted[:2, :3].sum()
    wanted[:, 2:] *= 0.5
    result = base.predict(overrides=rows)
    np.testing.assert_allclose(result.forecast.forecast, wanted.ravel(), rtol=1e-6)
    np.testing.assert_array_equal(result.forecast.unadjusted, base.forecast.forecast)
    parts = result.components.groupby("component").units.sum()
    assert parts.sum() == pytest.approx(wanted.sum())
    assert parts.override == pytest.approx(wanted.sum() - base.forecast.forecast.sum())
    assert "Overrides 3 in force: 4 series changed, which takes the total from 3,6" in result.summary()
    assert result.info["overrides"] == pytest.approx(
        {"rows": 3, "series": 4, "before": base.forecast.forecast.sum(), "after": wanted.sum()}
    )


def test_forecast_and_predict_agree_in_any_blocks(base, monkeypatch):
    rows = table({"region": "south", "units": 5000}, {"shop": "s3", "day": AHEAD[1], "factor": 0})
    asked = base.predict(overrides=rows)
    monkeypatch.setattr(chains, "BLOCK_SERIES", 1)
    direct = forecast(SALES, totals="region", backtest=0, correct=False, cover=7, overrides=rows)
    for name in ("forecast", "totals", "cover"):
        pd.testing.assert_frame_equal(direct.tables[name], asked.tables[name], rtol=1e-5)
    assert list(of(direct.forecast, "s3").iloc[1][["forecast", "p10", "p90"]]) == [0, 0, 0]


def test_they_reach_orders_and_can_be_replaced_or_lifted(base, tmp_path):
    base.predict(overrides=table({"shop": "s1", "factor": 1.5}), out=tmp_path)
    result, stock = shelfcast.load(tmp_path), base.series[["shop"]].assign(on_hand=0)
    np.testing.assert_allclose(result.order(stock).order / base.order(stock).order, [1, 1.5, 1, 1], rtol=0.01)
    assert result.predict().difference.empty
    assert f"with an override of +{ahead(base, 's1').sum() / 2:,.0f}" in result.explain(shop="s1")
    assert set(result.predict(overrides=table({"shop": "s2", "factor": 2})).difference.shop) == {"s1", "s2"}
    lifted = result.predict(overrides=pd.DataFrame(columns=["shop", "factor"]))
    pd.testing.assert_frame_equal(lifted.forecast, base.forecast)


def test_units_for_a_series_that_has_no_forecast_are_spread_evenly():
    sales = pd.concat([chain(2), series("gone", [50] * 50 + [0] * 150)])
    rows = of(
        forecast(sales, backtest=0, correct=False, overrides=table({"shop": "gone", "units": 70})).forecast, "gone"
    )
    assert list(rows.forecast) == [10] * 7
    assert ((rows.p10 > 0) & (rows.p10 < 10) & (rows.p90 > 10)).all()


def test_they_last_through_updates_and_are_graded(tmp_path):
    days = DAYS[-7:]
    rows = table({"shop": "s0", "factor": 1.5}, {"shop": "s1", "from": days[0], "to": days[3], "units": 2000})
    first = quick(SALES[SALES.day < days[0]], overrides=rows, out=tmp_path)
    result = shelfcast.update(tmp_path, SALES[SALES.day == days[0]])
    assert ahead(result, "s1")[:3].sum() == pytest.approx(ahead(first, "s1")[1:4].sum())
    result = shelfcast.update(tmp_path, SALES[SALES.day == days[1]], overrides=rows, refit="always")
    assert ahead(result, "s1")[:2].sum() == pytest.approx(ahead(first, "s1")[2:4].sum())
    result = shelfcast.update(tmp_path, SALES[SALES.day > days[1]], overrides=rows)
    np.testing.assert_allclose(result.forecast.forecast / result.forecast.unadjusted, [1.5] * 7 + [1] * 21, rtol=1e-6)
    wape = result.track.query("level == 'series'").set_index("method").wape
    assert wape["unadjusted"] < 6 < 20 < wape["final"]
    assert f"(without overrides {wape['unadjusted']:.1f}%, naive" in result.summary()
    assert "had overrides, and this one has none" in quick(SALES, out=tmp_path).info["warnings"][0]


@pytest.mark.parametrize("other", ["", f"{AHEAD[0]:%d.%m.%Y}"])
def test_the_year_9999_is_no_end(base, tmp_path, other):
    (tmp_path / "o.csv").write_text(f"shop;to;factor\ns0;31.12.9999;2\ns1;{other};1\n")
    np.testing.assert_allclose(ahead(base.predict(overrides=tmp_path / "o.csv"), "s0"), 2 * ahead(base, "s0"), 1e-6)


def test_a_file_as_a_planner_types_it(tmp_path):
    sales = chain(2).assign(shop=lambda rows: rows.shop.str.replace("s", "00"))
    (tmp_path / "o.csv").write_text(
        f"Shop;From;To;Factor;Note\n001;{AHEAD[0]:%d.%m.%Y};{AHEAD[1]:%d.%m.%Y};1,2;fair\n;;;;\n"
    )
    rows = quick(sales, overrides=tmp_path / "o.csv").forecast
    np.testing.assert_allclose(rows.forecast / rows.unadjusted, [1] * 7 + [1.2] * 2 + [1] * 5, rtol=1e-6)


def test_a_factor_has_no_thousands_and_units_take_the_stated_mark(base, tmp_path):
    (tmp_path / "o.csv").write_text('shop,factor,units\ns0,1.125,\ns1,,"1,200"\n')
    result = base.predict(overrides=tmp_path / "o.csv", decimal=".")
    assert ahead(result, "s0") == pytest.approx(1.125 * ahead(base, "s0"))
    assert ahead(result, "s1").sum() == pytest.approx(1200)


def test_a_factor_of_nothing_is_warned_of_until_it_is_lifted():
    delisted = table({"shop": "s0", "new_shop": None, "date": AHEAD[0]})
    rows = table({"shop": "s1", "factor": 0}, {"shop": "s0", "factor": 2})
    result = quick(chain(2), successors=delisted, overrides=rows)
    (warning,) = result.info["warnings"]
    assert warning.startswith("Nothing comes of 1 override, such as that of shop=s0")
    assert result.predict().info["warnings"] == [warning]
    assert not result.predict(overrides=rows[:1]).info["warnings"]


def test_a_day_is_all_its_hours():
    hours = pd.date_range("2024-01-01", periods=500, freq="h")[:480]
    rows = quick(shop("a", dates=hours), horizon=48, overrides=table({"to": "2024-01-21", "factor": 2})).forecast
    np.testing.assert_allclose(rows.forecast / rows.unadjusted, [2] * 24 + [1] * 24, rtol=1e-6)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"shop": "s0", "region": "south", "factor": 2}, "line 2: no series has shop=s0, region=south"),
        ({"store": "s0", "factor": 2}, "column 'store'"),
        ({"shop": "s0"}, "needs a column factor or units"),
        ({"factor": 2, "units": 5}, "either a factor or the units"),
        ({"factor": "20%"}, "the factor is 1.2"),
        ({"factor": -1}, "from 0 up"),
        ({"from": "2025-01-01", "factor": 2}, "outside the horizon"),
        ({"to": DAYS[-1], "factor": 2}, "outside the horizon"),
        ({"to": "2025-01-01", "units": 2}, "reach outside the horizon"),
        ({"from": AHEAD[2], "to": AHEAD[1], "factor": 2}, "to lies before from"),
        ({"from": "soon", "factor": 2}, "'soon' is not a date"),
    ],
)
def test_a_row_that_cannot_be_meant_is_refused(base, row, message):
    with pytest.raises(InputError, match=message):
        base.predict(overrides=table(row))

"""Products and series that have no history."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, forecast, of, quick, series, shop, truth

import shelfcast
from shelfcast import InputError
from shelfcast.cli import main
from shelfcast.new_products.holdout import latest_season
from shelfcast.new_products.learners import draw_folds


def garments(count, seed=0):
    draw = np.random.default_rng(seed)
    table = pd.DataFrame({"sku": [f"{n:03}" for n in range(count)], "kind": draw.choice(["coat", "sock"], count)})
    table["price"] = draw.uniform(10, 60, count).round(2)
    mean = 9000 * table.kind.map({"coat": 1, "sock": 3}) / table.price
    return table.assign(units=(mean * draw.lognormal(0, 0.15, count)).round())


def launch(past, new=None, **options):
    return shelfcast.launch(
        past, new=past[:2].assign(sku=["x", "y"]) if new is None else new, id="sku", target="units", **options
    )


def test_the_command_learns_from_files_as_people_save_them(tmp_path, capsys):
    past, new = garments(120).assign(season=["SS18", "AW18", "SS19"] * 40), garments(300, 1)
    past = past.assign(week_1=0.75 * past.units, week_2=0.25 * past.units, returns=0.1 * past.units)
    past.to_csv(tmp_path / "past.csv", sep=";", decimal=",", index=False)
    with (tmp_path / "past.csv").open("a") as file:
        file.write("999;coat;20;unknown;SS18;;;\nTotal;;;123456;;;;\n")
    odd = pd.DataFrame({"sku": ["hat", "blank"], "kind": ["hat", "Sock "], "price": [30, np.nan]})
    pd.concat([new.drop(columns="units"), odd]).to_excel(tmp_path / "new.xlsx", index=False)
    words = ["launch", tmp_path / "past.csv", "--new", tmp_path / "new.xlsx", "--id", "sku", "--target", "units"]
    assert main([*map(str, words), "--season-column", "season", "--curve", "week_*", "--out", str(tmp_path / "o")]) == 0
    said, result = capsys.readouterr(), shelfcast.load(tmp_path / "o")
    assert "40 products of SS19" in said.out and "lacks them: returns" in said.err and "'hat'" in said.err
    rows, ours = result.forecast.merge(new), result.forecast.set_index("sku").forecast
    assert error(rows.forecast, rows.units) < 0.15 and 0.7 < rows.units.between(rows.p10, rows.p90).mean() < 0.92
    assert 300 < ours["hat"] < ours["blank"] < 1200 and list(result.rejected.line) == [122]
    assert result.features.selected.all() and result.features.importance.sum() == pytest.approx(100)
    r2 = result.comparison.set_index("model").r2
    assert (r2[["linear", "forest", "network"]] > 0.6).all() and r2["average product"] <= 0
    assert result.curve.forecast.to_numpy().reshape(-1, 2) == pytest.approx(np.outer(ours, [0.75, 0.25]))
    like = result.similar.merge(new).merge(past, left_on="past", right_on="sku")
    assert len(like) == 5 * 300 and (like.kind_x == like.kind_y).all() and (like.sold == like.units_y).all()


def test_selection_sees_neither_the_test_nor_the_row_order():
    past = garments(40).drop(columns="price").assign(season=[1, 2] * 20)
    other = past.assign(units=past.units.where(past.season == 1, 5)).sample(frac=1, random_state=0)
    first, second = (launch(one, season_column="season").comparison for one in (past, other))
    assert first.cv_error.equals(second.cv_error) and first.chosen.equals(second.chosen)
    assert (first.mae != second.mae).all()


def test_attributes_that_predict_nothing_are_said_to():
    past = garments(60).drop(columns="price").assign(units=np.random.default_rng(5).poisson(50, 60))
    assert any("predict" in warning for warning in launch(past).warnings)


@pytest.mark.parametrize("columns", [["kind", "price"], []])
def test_a_handful_of_products_give_their_average(columns, tmp_path):
    past = garments(5)[["sku", "units", *columns]]
    result = launch(past, out=tmp_path)
    assert list(result.forecast.forecast) == pytest.approx([past.units.mean()] * 2) and "too few" in result.warnings[0]


@pytest.mark.parametrize(
    ("past", "options", "message"),
    [
        (garments(2), {}, "at least 3"),
        (garments(9).assign(sku=list("abcdefgha")), {}, "sku=a a second time"),
        (garments(9), {"season_column": "kind"}, "--test-season"),
        (garments(9), {"curve": "week_*"}, "no column"),
    ],
)
def test_tables_that_cannot_be_used_say_why(past, options, message):
    with pytest.raises(InputError, match=message):
        launch(past, **options)


@pytest.mark.parametrize(
    "names",
    [
        ["SS18", "AW17", "AW18"],
        ["Winter 2018", "Spring 2019", "Summer 2019"],
        ["FW18/19", "SS19"],
        ["AW1819", "SS19"],
        ["Autumn 1999", "Spring 2000"],
        ["9", "10"],
        ["Q4 2018", "Q1 2019"],
        ["2018-09-01", "2019-03-01"],
    ],
)
def test_the_latest_season_is_told_from_its_name(names):
    assert latest_season(np.array(names), None) == names[-1]


@pytest.mark.parametrize("names", [["Drop 2 SS19", "Drop 9 SS18"], ["SS19", "Q3 2018"], ["spring", "autumn"]])
def test_an_order_of_seasons_that_is_in_doubt_is_asked_for(names):
    with pytest.raises(InputError, match="--test-season"):
        latest_season(np.array(names), None)


def test_a_kind_that_is_hit_or_miss_is_forecast_at_its_mean():
    past = pd.DataFrame({"sku": range(400), "kind": ["risky", "safe"] * 200, "units": [900, 100, *[0, 100] * 3] * 50})
    assert list(launch(past).forecast.forecast) == pytest.approx([225, 100], rel=0.2)


def test_total_rows_are_no_products_and_blank_weeks_after_selling_out_are_none():
    past = pd.DataFrame({"sku": ["a", "b", "Colgate Total", "Total:", None], "units": [100, 100, 100, 300, 300]})
    result = launch(past.assign(w1=[100, 50, 50, 0, 0], w2=[None, 50, 50, 0, 0]), curve="w*")
    assert list(result.forecast.forecast) == [100, 100] and result.curve.forecast.sum() == pytest.approx(200)


def test_a_new_shop_takes_its_likes_promotions_once_and_their_closing_day_but_not_their_ends():
    days = DAYS.append(AHEAD)
    promo = np.arange(len(days)) % 10 < 3
    wanted = np.where(days.dayofweek == 6, 0, 100 * (1 + promo))
    shops = [series(f"s{n}", np.where(days > DAYS[-1], np.nan, wanted), days).assign(promo=promo) for n in range(5)]
    plan = pd.DataFrame({"shop": "new", "day": AHEAD, "promo": np.arange(7) < 2})
    result = quick(
        pd.concat([*shops, *(shops[0][:60].assign(shop=n) for n in "xyz")]), known="promo", join=[plan], new_series=True
    )
    assert ahead(result, "new") == pytest.approx([200, 200, 100, 100, 100, 100, 0], rel=0.1)


def test_a_new_shop_in_a_weekly_chain_takes_its_promotions():
    weeks = pd.date_range("2022-01-02", periods=124, freq="W")
    promo = np.arange(124) % 3 == 0
    values = np.where(np.arange(124) < 120, 100 * (1 + promo), np.nan)
    sales = pd.concat([series(name, values, weeks).assign(promo=promo) for name in "abc"])
    plan = pd.DataFrame({"shop": "new", "day": weeks[-4:], "promo": promo[-4:]})
    result = quick(sales, known="promo", join=[plan], new_series=True, horizon=4)
    assert ahead(result, "new") == pytest.approx([200, 100, 100, 200], rel=0.1)


def test_a_new_shop_sells_by_its_size():
    areas = pd.DataFrame({"shop": [f"s{i}" for i in range(10)], "area": 1000 + 200 * np.arange(10)})
    result = quick(chain(10).query("shop not in ('s1', 's8')"), join=[areas], attributes="area", new_series=True)
    assert [ahead(result, name).mean() for name in ("s1", "s8")] == pytest.approx([120, 260], rel=0.1)


def grid():
    """Three items in four stores. Stores differ by a little, and items by a lot."""
    parts = (
        shop(f"{store}{item}", level * (1 + place / 10), DAYS[-90:]).assign(shop=store, item=item, aisle=f"a{item}")
        for place, store in enumerate("ABCD")
        for item, level in ((1, 10), (2, 100), (3, 1000))
    )
    return pd.concat(parts, ignore_index=True)


def test_a_new_store_sells_each_item_as_the_others_do_and_counts_in_the_totals():
    plan, options = pd.DataFrame({"shop": "E", "item": ["1", "3"]}), {"id": "shop,item", "backtest": 1, "cover": 7}
    result = forecast(grid(), join=[plan], new_series=True, totals=["shop", "aisle"], **options)
    assert list(of(result.series, "E").status) == ["new"] * 2 and result.series.item.dtype == np.int64
    assert error(ahead(result, "E"), np.append(truth(AHEAD, 11.5), truth(AHEAD, 1150))) < 0.2
    assert result.totals.forecast[:7].sum() == pytest.approx(result.forecast.forecast.sum())
    assert result.totals.aisle.nunique() == 3 and "<h1>shop E / item 3</h1>" in result.explain(shop="E", item=3)
    for table in result.forecast, result.totals, result.cover:
        assert (of(table, "E").p90 > 1.1 * of(table, "E").forecast).all()
    assert ahead(result, "A") == pytest.approx(
        ahead(forecast(grid(), totals=["shop", "aisle"], **options), "A"), rel=0.01
    )


def test_without_the_flag_a_new_series_is_ignored_and_counted():
    result = quick(chain(2), join=[pd.DataFrame({"shop": ["s0", "s1", "s9"], "kind": "a"})], attributes="kind")
    assert len(result.series) == 2 and "1 row" in result.warnings[0] and "--new-series" in result.warnings[0]
    with pytest.raises(InputError, match="every id column"):
        quick(chain(2), new_series=True)


def test_a_young_series_leans_on_its_like_less_as_it_grows():
    young = [series(f"days {days}", truth(DAYS[-days:], 80)) for days in (2, 14, 40)]
    result = quick(pd.concat([chain(8), *young]))
    first, second, third = (ahead(result, f"days {days}").mean() for days in (2, 14, 40))
    assert 170 > first > 1.1 * second and second > third == pytest.approx(80, rel=0.02)


def test_codes_with_leading_zeros_are_categories():
    past = garments(60).assign(kind=lambda rows: rows.kind.map({"coat": "01", "sock": "02"}))
    result = launch(past, pd.DataFrame({"sku": ["x"], "kind": ["03"], "price": [30]}))
    assert any("unseen kind" in warning for warning in result.warnings)


@pytest.mark.parametrize("days", [18, 400])
def test_a_block_of_new_series_is_empty_in_the_backtest_at_any_length_of_history(days):
    sales, plan = chain(3, pd.date_range(end=DAYS[-1], periods=days)), pd.DataFrame({"shop": ["soon"]})
    result = forecast(sales, join=[plan], new_series=True, backtest=1, correct=False)
    assert error(ahead(result, "soon"), truth(AHEAD, 120)) < 0.2 and of(result.backtest, "soon").empty


def test_folds_keep_a_seasons_products_together_unless_there_are_too_few_seasons():
    seasons = np.repeat(["SS17", "AW17", "SS18"], 20)
    assert pd.Series(draw_folds(60, seasons, 0)).groupby(seasons).nunique().eq(1).all()
    assert len(set(draw_folds(40, seasons[:40], 0))) == 10

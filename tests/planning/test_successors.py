import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, forecast, of, quick, random, shop, truth

import shelfcast
from shelfcast import InputError
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions

SALES = chain(4)


def renamed(sales, old, new, day, column="shop"):
    return sales.assign(**{column: sales[column].mask((sales[column] == old) & (sales.day >= day), new)})


def links(*rows):
    return pd.DataFrame(rows, columns=["shop", "new_shop", "date"])


def test_a_chain_of_names_is_one_series_whose_sales_count_once(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
    monkeypatch.setattr(partitions, "HELD_CELLS", 500)
    sales = renamed(renamed(SALES, "s0", "b", DAYS[-10]), "b", "c", DAYS[-3])
    options = {"backtest": 2, "correct": False}
    forecast(sales, successors=links(("b", "c", DAYS[-3]), ("s0", "b", DAYS[-10])), out=tmp_path, **options)
    result, plain = shelfcast.load(tmp_path), forecast(SALES, **options)
    assert error(ahead(result, "c"), ahead(plain, "s0")) < 0.01
    assert not ahead(result, "s0").any() and not ahead(result, "b").any()
    assert list(result.series.set_index("shop").status[["s0", "b", "c"]]) == ["ended", "ended", "ok"]
    scored = result.backtest.dropna(subset="actual").merge(sales, how="left")
    assert list(scored.actual) == list(scored.units) and len(scored) == 4 * 14
    assert result.accuracy.wape.iloc[0] == pytest.approx(plain.accuracy.wape.iloc[0], rel=0.1)
    assert result.tables["periods"].sales.sum() == SALES.units.sum()
    assert result.predict().difference.empty and result.alerts.empty
    assert error(result.totals.forecast, plain.totals.forecast) < 0.01
    assert "c" in result.explain(shop="c")
    tested = next(line.y for line in result.plot(shop="c").data if line.name == "backtest")
    assert np.isfinite(np.array(tested, float)).sum() == 3


def test_a_coming_change_hands_over_on_its_date():
    table = links(("s0", "fresh", AHEAD[3]), ("s1", None, AHEAD[5]), ("s2", "s3", AHEAD[2]))
    result, steps = quick(SALES.assign(units=SALES.units.mask(SALES.index == 50)), successors=table), np.arange(7)
    assert result.series.filled.sum() == (result.changes.reason == "missing").sum() == 1
    wanted = {"s0": 100 * (steps < 3), "fresh": 100 * (steps >= 3), "s1": 120 * (steps < 5), "s2": 140 * (steps < 2)}
    for name, level in (wanted | {"s3": np.where(steps < 2, 160, 300)}).items():
        np.testing.assert_allclose(ahead(result, name), truth(AHEAD, level), rtol=0.05)


def test_a_successor_keeps_the_opening_days_of_a_shop_unless_that_shuts_for_good():
    days = DAYS.append(AHEAD)
    sales = chain(2, days).assign(open=lambda rows: rows.day.dt.dayofweek < 6)
    sales["open"] &= (sales.shop == "s0") | (sales.day < AHEAD[2])
    sales["units"] = (sales.units * sales.open).where(sales.day < AHEAD[0])
    result = quick(sales, open="open", successors=links(("s0", "a", AHEAD[2]), ("s1", "b", AHEAD[2])))
    assert list(ahead(result, "a") > 0) == [False] * 2 + [True] * 4 + [False]
    assert (ahead(result, "b")[2:6] > 0).all()


def test_a_product_is_renamed_in_every_shop_with_its_drivers_and_attributes():
    sales = pd.concat(
        shop(f"{n}{item}").assign(shop=n, item=item, kind=item[0]) for n in (1, 2) for item in ("bun", "pie")
    )
    sales["promo"] = random("promo").random(len(sales)) < 0.15
    sales["units"] *= 1 + sales.promo
    table = pd.DataFrame({"Item": ["bun"], "New Item": ["roll"], "date": [AHEAD[0]]})
    plan = pd.DataFrame({"item": "roll", "day": AHEAD, "promo": AHEAD[2] == AHEAD})
    result = quick(sales, id="shop,item", known="promo", join=[plan], totals="kind", successors=table)
    rolls = result.forecast[result.forecast.item == "roll"]
    np.testing.assert_allclose(rolls.forecast, np.tile(truth(AHEAD) * (1 + plan.promo), 2), rtol=0.06)
    assert result.totals.query("kind == 'b'").forecast.sum() == pytest.approx(rolls.forecast.sum())


def test_an_alert_suggests_the_link_and_an_update_keeps_it(tmp_path):
    sales = renamed(SALES, "s0", "fresh", DAYS[-6])
    quick(sales[sales.day < DAYS[-6]], out=tmp_path)
    alerts = shelfcast.update(tmp_path, sales[(sales.day >= DAYS[-6]) & (sales.day < DAYS[-2])]).alerts
    assert list(alerts.alert) == ["successor"] and "fresh began to sell" in of(alerts, "s0").reason.item()
    shelfcast.update(tmp_path, sales[sales.day == DAYS[-2]], successors=links(("s0", "fresh", DAYS[-6])))
    result = shelfcast.update(tmp_path, sales[sales.day == DAYS[-1]])
    assert result.alerts.empty and not ahead(result, "s0").any()
    assert error(ahead(result, "fresh"), truth(AHEAD)) < 0.03
    again = shelfcast.update(tmp_path, sales[sales.day == DAYS[-1]], refit="always")
    whole = quick(sales, successors=links(("s0", "fresh", DAYS[-6])))
    pd.testing.assert_frame_equal(again.forecast, whole.forecast, rtol=1e-6)


def test_no_link_is_suggested_to_a_series_of_another_size():
    sales = pd.concat([SALES[(SALES.shop != "s0") | (SALES.day < DAYS[-4])], shop("kiosk", 10, DAYS[-4:])])
    assert list(quick(sales).alerts.alert) == ["no sales"]


def test_a_link_is_suggested_after_a_high_season_and_a_delisted_series_that_sells_is_told():
    summer = SALES.assign(units=SALES.units * np.where((SALES.shop == "s0") & (SALES.day < DAYS[-30]), 4, 1))
    result = quick(renamed(summer, "s0", "17", DAYS[-6]), successors=links(("s1", None, DAYS[-2])))
    alerts = result.alerts.set_index("alert")
    assert "shop 17 began to sell" in alerts.reason["successor"]
    assert list(alerts.loc["still sold", ["shop", "units"]]) == ["s1", of(SALES, "s1").units[-2:].sum()]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (links(("s0", "s1", DAYS[9]), ("s1", "s0", DAYS[20])), "circle: shop=s. to shop=s. to"),
        (links(("s0", "s0", DAYS[9])), "circle"),
        (links(("s0", "a", DAYS[9]), ("s0", "b", DAYS[9])), "two successors"),
        (links(("s9", "a", DAYS[9])), "line 2: no series has shop=s9"),
        (links(("s0", "a", None)), "give its date"),
        (links((None, "a", DAYS[9])), "give the series"),
        (links(("s0", "a", DAYS[9])).drop(columns="new_shop"), "each with its twin"),
    ],
)
def test_links_that_cannot_be_meant_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        quick(SALES, successors=table)


def test_a_plan_under_only_the_old_name_is_refused(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 1)
    promo = (random("promo").random(len(SALES)) < 0.2).astype(int)
    sales = SALES.assign(promo=promo, units=SALES.units * (1 + promo))
    none = pd.DataFrame({"day": AHEAD, "promo": 0})
    result = quick(sales, known="promo", join=[none], effects=True, successors=links(("s0", "new", AHEAD[0])))
    with pytest.raises(InputError, match="shop=s0 after it has become shop=new"):
        result.predict(join=[none.assign(shop="s0", promo=1)])
    for plan in (none.assign(shop="new", promo=1), none.assign(promo=1)):
        assert (ahead(result.predict(join=[plan]), "new") > 1.5 * ahead(result, "new")).all()

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, chain, quick, random, shop

import shelfcast

SALES = chain(20)
LAST = SALES.day == DAYS[-1]
RANGE = pd.concat(shop(f"{n}{item}", 40, noise=0.1).assign(shop=n, item=item) for n in range(4) for item in "abcdef")


def found(sales, **options):
    alerts = quick(sales, **options).alerts
    assert alerts.units.is_monotonic_decreasing
    return [tuple(None if pd.isna(cell) else cell for cell in row) for row in alerts.iloc[:, :-2].to_numpy()]


def scaled(sales, rows, factor):
    return sales.assign(units=sales.units.mask(rows, (sales.units * factor).round()))


def test_sound_sales_have_none():
    slow = RANGE.assign(units=random("slow").negative_binomial(1, 0.6, len(RANGE)))
    assert found(SALES) == found(RANGE, id="shop,item") == found(slow, id="shop,item") == []


def test_absent_shops_are_each_named():
    absent = [f"s{i}" for i in range(8, 20)]
    assert set(found(SALES[~(LAST & SALES.shop.isin(absent))])) == {
        (None, "low sales"),
        *((one, "no sales") for one in absent),
    }


def test_what_the_chain_or_a_site_explains_is_said_once():
    assert found(scaled(SALES, LAST, 2)) == [(None, "high sales")]
    assert found(scaled(SALES, LAST, 0.2)) == [(None, "low sales")]
    assert found(RANGE[(RANGE.shop != 2) | (RANGE.day < DAYS[-2])], id="shop,item") == [(2, None, "no sales")]


@pytest.mark.parametrize("days", [1, 9])
def test_a_stock_out(days):
    rows = (RANGE.shop == 1) & (RANGE.item == "c") & (RANGE.day >= DAYS[-days])
    assert found(scaled(RANGE, rows, 0), id="shop,item") == [(1, "c", "stock-out")]


def test_a_moved_level_but_no_spike():
    moved = scaled(SALES, (SALES.shop == "s3") & (SALES.day >= DAYS[-7]), 1.6)
    assert found(scaled(moved, LAST & (SALES.shop == "s4"), 9)) == [("s3", "new level")]


@pytest.mark.parametrize("options", [{"open": "open"}, {"ignore": str(DAYS[-1].date())}])
def test_a_stated_closure_is_no_news(options):
    closed = LAST & (SALES.shop == "s3")
    assert found(scaled(SALES, closed, 0).assign(open=~closed), **options) == []


def test_a_forecast_that_stays_too_high_and_one_that_jumps(tmp_path):
    sales = SALES.assign(promo=(random("promo").random(len(SALES)) < 0.1) & (SALES.day < DAYS[-14]))
    sales = scaled(sales, sales.promo, 2)
    planned = pd.DataFrame({"shop": "s1", "day": DAYS[-7:], "promo": True})
    quick(sales[sales.day < DAYS[-7]], known="promo", join=[planned], horizon=14, out=tmp_path)
    plan = pd.DataFrame({"shop": "s2", "day": AHEAD, "promo": True})
    alerts = shelfcast.update(tmp_path, sales[sales.day >= DAYS[-7]], join=[plan], refit="never").alerts
    assert dict(zip(alerts.shop, alerts.alert, strict=True)) == {"s1": "one-sided", "s2": "new forecast"}
    np.testing.assert_allclose(alerts.units, [7 * 140, 7 * 120], rtol=0.1)

"""Drivers, flags, joined tables and events."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import AHEAD, ALL, DAYS, NAN, driver, load, of, shops

from shelfcast.core.errors import InputError
from shelfcast.ingest.validate import drivers


def test_a_join_fills_only_what_the_input_lacks():
    sales = shops().assign(price=2.0)
    sales.loc[1, "price"] = NAN
    plan = pd.DataFrame({"Date ": [DAYS[0], DAYS[1], AHEAD[1], AHEAD[1]], "STORE": list("aaaz"), "price": 9})
    chain = load(sales, known="price", join=[plan])
    np.testing.assert_array_equal(driver(chain, "a"), [2, 9, *[2] * 40, NAN, 9, NAN])
    assert driver(chain, "a").dtype == np.float32 and "No series matches 1 row" in chain.warnings[0]


@pytest.mark.parametrize("plan", [{"store": ["a"], "day": AHEAD[:1]}, {"shop": ["a"], "date": AHEAD[:1]}])
def test_a_plan_with_its_dates_or_ids_under_another_heading_does_not_hold_for_all(plan):
    with pytest.raises(InputError, match="would hold for every"):
        load(shops().assign(promo=0), known="promo", join=[pd.DataFrame(plan).assign(promo=1)])


def test_a_store_list_may_have_a_date_of_its_own():
    stores = pd.DataFrame({"store": ["a", "b"], "opened": DAYS[:2], "price": [3, 2]})
    assert set(driver(load(shops(), known="price", join=[stores]), "a")) == {3}


def test_rows_without_sales_bring_the_future():
    sales = shops(dates=pd.date_range(DAYS[0], periods=50)).assign(promo=1)
    chain = load(sales.assign(sales=sales.sales.where(sales.date.isin(DAYS))), known="promo")
    assert list(driver(chain, "b")) == [1] * 45 and not of(chain, "b").blank.any()


def test_a_plan_wins_over_the_inputs_later_rows_and_says_so():
    sales = shops(dates=ALL).assign(promo=0)
    first, second = (pd.DataFrame({"date": ALL[41:44], "promo": values}) for values in ([1, 1, NAN], [1, 0, 1]))
    chain = load(sales, known="promo", as_of=str(DAYS[-1].date()), join=[first, second])
    assert list(driver(chain, "a")[41:]) == [0, 1, 1, 0]
    assert "disagree on 'promo' in 2 periods" in chain.warnings[-1]


def test_a_list_without_dates_is_no_plan():
    sales = shops(dates=ALL).assign(price=2.0, sales=lambda rows: rows.sales.where(rows.date.isin(DAYS)))
    chain = load(sales, known="price", join=[pd.DataFrame({"store": ["a", "b"], "price": [3, 2]})])
    assert set(driver(chain, "a")) == {2} and "in 3 periods" in chain.warnings[0]


def test_a_category_may_have_hundreds_of_values():
    sales = shops(range(10)).assign(campaign=[f"c{row}" for row in range(420)])
    assert len(load(sales, past="campaign").drivers[0].levels) == 420


def test_drivers_are_averaged_over_a_period():
    chain = load(shops().assign(promo=[1, 0, 0, 0, NAN, NAN, NAN] * 12), past="promo", freq="W-SUN")
    np.testing.assert_array_equal(driver(chain, "a"), [0.25] * 6 + [NAN] * 3)


def test_weather_joins_on_an_attribute_that_another_table_brings(tmp_path):
    (tmp_path / "stores.csv").write_text("store,region\n007,N\n8,S\n")
    weather = shops(["N", "S"], ALL).set_axis(["region", "date", "warmth"], axis=1)
    chain = load(shops([7, 8, 9]), known="warmth", attributes="region", join=[weather, tmp_path / "stores.csv"])
    assert list(driver(chain, 7)) == list(range(1, 46)) and driver(chain, 8)[0] == 46
    assert np.isnan(driver(chain, 9)).all() and of(chain, 9).keys.region.isna().all()


def test_a_store_list_fills_blank_attributes():
    sales = shops().assign(region=["N"] * 41 + [None] * 43)
    chain = load(sales, attributes="region", join=[pd.DataFrame({"store": ["a", "b"], "region": "S"})])
    assert (of(chain, "a").keys.region.item(), of(chain, "b").keys.region.item()) == ("N", "S")


def test_a_weekly_plan_covers_its_days():
    plan = pd.DataFrame({"date": ALL[::7], "promo": [0, 1, 0, 0, 0, 0, 1]})
    chain = load(shops(), known="promo", join=[plan])
    assert list(driver(chain, "a")) == list(plan.promo.repeat(7))[:45] and "2025-01-12" in chain.warnings[0]


def test_a_list_of_mondays_on_offer_is_no_weekly_plan():
    chain = load(shops(), known="promo", join=[pd.DataFrame({"date": ALL[::7], "promo": 1})])
    assert list(np.flatnonzero(driver(chain, "a") == 1)) == list(range(0, 45, 7))


def test_a_daily_table_covers_local_hours():
    hours = pd.date_range("2025-01-06", periods=48, freq="h", tz="Asia/Tokyo")
    chain = load(shops(dates=hours), known="rain", join=[pd.DataFrame({"date": DAYS[:3], "rain": [5, 6, 7]})])
    assert list(driver(chain, "a")) == [5] * 24 + [6] * 24 + [7] * 3


def test_open_and_in_stock_are_true_where_not_given():
    sales = shops().assign(stocked=["no", "", *["yes"] * 82])
    chain = load(sales, open="open", in_stock="stocked", join=[pd.DataFrame({"date": AHEAD[1:2], "open": False})])
    assert list(np.flatnonzero(of(chain, "a").closed)) == [43] and list(np.flatnonzero(of(chain, "a").sold_out)) == [0]


def test_one_closed_day_does_not_close_its_week():
    closures = pd.DataFrame({"date": DAYS[[3, *range(14, 20)]], "open": 0})
    assert list(np.flatnonzero(of(load(shops(), open="open", join=[closures], freq="W-SUN"), "a").closed)) == [2]


def test_events_take_the_values_of_the_keys(tmp_path):
    (tmp_path / "e.csv").write_text("Date;Event;Store\n20.01.2025;fair;7\n21.01.2025;storm;\n22.01.2025;gala;99\n")
    chain = load(shops([7, 8]), events=tmp_path / "e.csv")
    assert chain.events.to_dict("list") == {"date": list(DAYS[14:16]), "event": ["fair", "storm"], "store": [7, None]}
    assert "line 4" in chain.warnings[0] and list(load(shops()).events) == ["date", "event"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": "extra"}, "--known extra has no value from 2025-02-17 to 2025-02-19"),
        ({"past": "extra"}, "84 different texts"),
        ({"open": "extra"}, "--open takes.*'note 0'"),
        ({"known": "p", "join": [pd.DataFrame({"day": ALL, "p": 1})]}, "cannot be joined"),
        ({"known": "p", "join": [pd.DataFrame({"store": "a", "day": ALL, "p": range(45)})]}, "no column 'date'.*'day'"),
        ({"known": "p", "join": [pd.DataFrame({"store": "A1", "date": ALL, "p": 1})]}, "No row.*'A1'"),
        ({"known": "p", "join": [shops(["x", "y"], ALL).set_axis(["extra", "date", "p"], axis=1)]}, "match on 'extra'"),
        ({"attributes": "r", "join": [pd.DataFrame({"store": "a", "r": ["N", "S"]})]}, "'r' must be constant"),
        ({"events": pd.DataFrame({"date": DAYS})}, "date and event"),
    ],
)
def test_a_fault_is_named(options, message, monkeypatch):
    monkeypatch.setattr(drivers, "MAX_LEVELS", 50)
    notes = [f"note {row % (40 if 'known' in options else 84)}" for row in range(84)]
    with pytest.raises(InputError, match=message):
        load(shops().assign(extra=notes), **options).check_futures()

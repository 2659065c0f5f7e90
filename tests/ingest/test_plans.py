"""New plans against a stored run. The reference is what `read` makes of the same table."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import AHEAD, ALL, DAYS, NAN, load, shops

from shelfcast.config.settings import PredictSettings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Panel
from shelfcast.ingest import chain as chains
from shelfcast.ingest import read_plans
from shelfcast.ingest.parse.timeline import periods_of
from shelfcast.ingest.sources import chunks
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.sales import SalesInput

SALES = shops().assign(promo=[0, 1] * 42, price=2.5, display=["aisle", "front"] * 42, warmth=7, visits=30, open=1)
OPTIONS = {"known": ["promo", "price", "display", "warmth"], "past": "visits", "open": "open"}


@pytest.fixture(scope="module")
def run():
    return load(SALES, **OPTIONS)


def plans(chain, *tables, **formats):
    sizes = [len(block) for block in chain.blocks]
    return read_plans(
        chain.settings,
        PredictSettings(join=tables, **formats),
        chain.keys,
        chain.drivers,
        chain.timeline,
        chain.summed,
        sizes,
        chain.description.dates,
    )


def ahead(store="a", **columns):
    return pd.DataFrame({"store": store, "date": AHEAD, **columns})


def values(chain, found, name, store="a"):
    return found.blocks[0][name][list(chain.keys.store).index(store)]


def assert_as_read(sales, plan, name="warmth", **options):
    """A stored run that is given the plan has the horizon of a run that was read with it."""
    stored = load(sales.assign(**{name: 5}), known=name, **options)
    found = plans(stored, plan)
    expected = Panel.stack(load(sales, known=name, join=[plan], **options).blocks).drivers
    horizon = next(iter(expected.values()))[:, stored.timeline.end :]
    nothing = [np.full((len(block), horizon.shape[1]), NAN) for block in stored.blocks]
    stacked = np.concatenate([block.get(name, blank) for block, blank in zip(found.blocks, nothing, strict=True)])
    np.testing.assert_array_equal(stacked, horizon)
    return found


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("promo", ["Yes", "no", ""], [1, 0, NAN]),
        ("promo", [True, False, None], [1, 0, NAN]),
        ("promo", ["1,00", "0,00", "-"], [1, 0, NAN]),
        ("price", ["1,50 €", "", "2"], [1.5, NAN, 2]),
        ("warmth", [-1, 0, NAN], [-1, 0, NAN]),
        ("display", ["front", " front ", None], [1, 1, NAN]),
        ("open", ["no", "yes", ""], [0, 1, NAN]),
    ],
)
def test_values_are_coded_for_the_stored_driver(name, cells, expected, run):
    found = plans(run, ahead(**{name.upper(): cells}))
    assert list(found.blocks[0]) == [name] and found.blocks[0][name].dtype == np.float32
    np.testing.assert_array_equal(values(run, found, name), expected)
    assert np.isnan(values(run, found, name, "b")).all() and not found.warnings and found.rejected.empty


@pytest.mark.parametrize("block_series", [2, 1000])
@pytest.mark.parametrize(
    "columns", [["store", "item", "date"], ["item", "date"], ["region", "date"], ["date"], ["item"]]
)
def test_a_plan_by_any_keys_is_placed_as_in_forecast(columns, block_series, monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", block_series)
    monkeypatch.setattr(chunks, "HELD_ROWS", 100)
    rows = pd.MultiIndex.from_product([list("abc"), [7, 8, 9], ALL], names=["store", "item", "date"]).to_frame(False)
    rows = rows.assign(region=np.where(rows.store == "a", "N", "S"), sales=1.0)
    plan = rows[columns].drop_duplicates().assign(warmth=lambda plan: np.arange(len(plan)) + 2.0)[:-2]
    assert_as_read(rows[rows.date.isin(DAYS)], plan, id=["store", "item"], attributes="region")


@pytest.mark.parametrize(
    ("rows", "freq", "zone", "planned"),
    [
        ("D", None, None, "W-MON"),
        ("D", None, None, "W-SUN"),
        ("D", None, None, "MS"),
        ("B", None, None, "D"),
        ("D", "W-SUN", None, "D"),
        ("D", "MS", None, "D"),
        ("W-MON", None, "Asia/Tokyo", "D"),
        ("h", None, "Europe/Berlin", "h"),
        ("h", None, "Europe/Berlin", "D"),
    ],
)
def test_a_plan_on_any_calendar_is_placed_as_in_forecast(rows, freq, zone, planned):
    dates = pd.date_range(end="2025-10-25 20:00", periods=100, freq=rows, tz=zone, normalize=rows != "h")
    stamps = pd.date_range("2025-07-01", "2026-12-31", freq=planned, tz=zone if planned == "h" else None)
    plan = pd.DataFrame({"date": stamps, "warmth": np.arange(len(stamps)) + 2.0})
    assert_as_read(shops(dates=dates), plan, freq=freq, horizon=10)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("rows", "freq"),
    [
        *[(rows, None) for rows in ("15min", "h", "6h", "D", "B", "2D", "W-MON", "W-FRI", "2W-SUN", "MS", "ME")],
        *[(rows, None) for rows in ("BME", "BMS", "QS-FEB", "QE-DEC", "6MS", "YE-JUN")],
        *[("D", "W-MON"), ("D", "ME"), ("MS", "QS"), ("MS", "YE"), ("h", "4h"), ("h", "D")],
    ],
)
def test_periods_are_rebuilt_from_a_stored_timeline(rows, freq, zone):
    frame = shops(dates=pd.date_range("2000-03-24", periods=63, freq=rows, tz=zone))
    chain = load(frame, freq=freq)
    settings = replace(chain.settings, freq=freq)
    periods = SalesInput(open_input(frame, "sales", settings, []), settings, Diagnostics()).periods
    stored = replace(
        chain.timeline, dates=chain.timeline.dates.as_unit("us"), starts=chain.timeline.starts.as_unit("s")
    )
    rebuilt = periods_of(stored)
    assert rebuilt.freq == periods.freq and rebuilt.labels.equals(periods.labels)
    assert rebuilt.edges.tz == periods.edges.tz and np.array_equal(rebuilt.edges.asi8, periods.edges.asi8)


def test_a_week_that_begins_in_the_history_counts_for_the_horizon():
    run = load(SALES[SALES.date < DAYS[-2]], **OPTIONS)
    found = plans(run, pd.DataFrame({"date": ALL[::7], "promo": [0, 0, 0, 0, 0, 1, 0]}))
    assert list(values(run, found, "promo")) == [1, 1, 0] and "a whole period of W-MON" in found.warnings[0]


def test_one_closed_day_does_not_close_its_week():
    run = load(SALES, open="open", freq="W-SUN")
    days = pd.date_range(AHEAD[0], periods=21)
    found = plans(run, pd.DataFrame({"date": days[[3, *range(7, 13)]], "open": 0}))
    np.testing.assert_array_equal(values(run, found, "open"), [NAN, 0, NAN])
    found = plans(run, pd.DataFrame({"date": days[[3]], "open": 0}))
    assert found.blocks == [{}] and "changes nothing" in found.warnings[0]


def test_a_block_has_only_the_names_with_a_value_there(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 1)
    run = load(SALES, **OPTIONS)
    found = plans(run, ahead(promo=1, price=NAN))
    assert dict(zip(run.keys.store, map(list, found.blocks), strict=True)) == {"a": ["promo"], "b": []}


def test_no_table_is_no_plan(run):
    assert plans(run).blocks == [{}]


def test_the_earlier_table_wins(run):
    found = plans(run, ahead(price=[1, NAN, 3]), pd.DataFrame({"date": AHEAD, "price": 9, "promo": 1}))
    assert list(values(run, found, "price")) == [1, 9, 3] and list(values(run, found, "price", "b")) == [9] * 3
    assert list(values(run, found, "promo")) == [1] * 3


def test_a_plan_need_not_be_written_like_the_sales(saved):
    sales = shops(["é", "b"]).assign(price=2.5)
    content = sales.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252")
    run = load(saved(content), known="price", encoding="cp1252", decimal=",")
    found = plans(run, saved("store,date,price\né,02/17/2025,1.75\n", "plan.csv"))
    np.testing.assert_array_equal(values(run, found, "price", "é"), [1.75, NAN, NAN])


def test_the_format_of_the_sales_settles_a_doubtful_date():
    sales = shops(dates=DAYS[:28]).assign(promo=0)
    plan = pd.DataFrame({"date": ["04/02/2025"], "promo": 1})
    run = load(sales.assign(date=sales.date.dt.strftime("%d/%m/%Y")), known="promo")
    np.testing.assert_array_equal(values(run, plans(run, plan), "promo"), [NAN, 1, NAN])
    with pytest.raises(InputError, match=r"(?s)could be 2025-02-04 or 2025-04-02.*--date-format"):
        plans(load(sales, known="promo"), plan)


def test_a_plan_may_have_its_dates_in_parts(run):
    plan = pd.DataFrame({"Year": 2025, "Month": "Feb", "Day": AHEAD.day, "promo": [1, 0, 1]})
    assert list(values(run, plans(run, plan), "promo")) == [1, 0, 1]


def test_unknown_series_are_warned_of_and_their_values_are_no_fault(run):
    found = plans(run, ahead(["a", "z", "a"], display=["front", "roof", "aisle"]))
    np.testing.assert_array_equal(values(run, found, "display"), [1, NAN, 0])
    assert found.warnings == ["No series matches 1 row of joined table 1, such as joined table 1, line 3."]


def test_only_rows_after_the_horizon_are_warned_of(run):
    plan = pd.DataFrame({"date": pd.date_range(DAYS[-1], periods=6), "display": ["old", *["front"] * 3, "new", "new"]})
    assert not plans(run, plan[:4]).warnings
    found = plans(run, plan)
    assert list(values(run, found, "display")) == [1] * 3
    (warning,) = found.warnings
    assert "Ignored 2 rows" in warning and "2025-02-17 to 2025-02-19" in warning and "line 6" in warning


def test_a_row_without_a_date_is_rejected(run, saved):
    found = plans(run, saved("date,promo\n2025-02-17,1\nsoon,1\n2025-02-19,0\n"))
    assert list(found.rejected.line) == [3] and "Rejected 1 row" in found.warnings[0]


def test_columns_that_were_probably_meant_to_count_are_warned_of(run):
    (warning,) = plans(run, ahead(promo=1, prise=2, visits=3, comment="x")).warnings
    assert "'price' by 'prise'" in warning and "'visits' is a --past driver" in warning
    assert "and not prise, comment" in warning


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (ahead(Promos=1), r"can plan: promo, price, display, warmth, open\. Did you mean 'promo' by 'Promos'"),
        (ahead(visits=1), "'visits' is a --past driver.*run forecast again"),
        (ahead(coupon=1), "columns are: store, date, coupon.*a new one, run forecast again"),
        (ahead(promo=1).assign(date=DAYS[:3]), "horizon, 2025-02-17 to 2025-02-19.*from 2025-01-06 to 2025-01-08"),
        (pd.DataFrame({"date": DAYS[::7], "warmth": range(6)}), "no value for warmth in the horizon"),
        (ahead(promo=None), "no value for promo in the horizon"),
        (ahead(promo=1)[:0], "no value for promo in the horizon"),
        (pd.DataFrame({"store": ["a"], "price": [0]}), "'price' is '0'. Write a price above zero"),
        (ahead(price=["1", "-2,5", "1"]), "a price above zero"),
        (ahead(price=["1,50 €", "0,00 €", "1,50 €"]), "line 3.*a price above zero"),
        (ahead(display=["front", "roof", ""]), "line 3: 'display' is 'roof'.*one of: aisle, front"),
        (ahead(promo=["yes", "no", "maybe"]), "line 4: 'promo' is 'maybe'.*yes or no"),
        (ahead(promo=[1, 0.5, 0]), r"'promo' is '0\.5'.*yes or no"),
        (ahead(open=[1, 2, 0]), "'open' is '2'.*yes or no"),
        (ahead(price=["2.5", "cheap", "3"]), "'price' is the text 'cheap'.*Write a number"),
        (ahead(warmth="yes"), "'warmth' is the text 'yes'"),
        (ahead("z", promo=1), "No row of joined table 1 matches a series"),
        (pd.DataFrame({"promo": [1]}), "cannot be joined"),
        (ahead(promo=[0, 1, 0]).rename(columns={"date": "day"}), "no column 'date'.*'day'"),
    ],
)
def test_a_fault_is_named(plan, message, run):
    with pytest.raises(InputError, match=message):
        plans(run, plan)


def test_a_run_with_nothing_to_plan_says_so():
    with pytest.raises(InputError, match=r"no --known or --open.*run forecast again"):
        plans(load(shops()), ahead(promo=1))


@pytest.mark.parametrize("freq", ["D", "W-MON", None])
def test_memory_does_not_grow_with_the_history(freq):
    run = load(shops(dates=pd.date_range(end=DAYS[-1], periods=4000)).assign(warmth=7), known="warmth")
    keys = pd.DataFrame({"store": np.arange(5000)})
    dates = pd.date_range(run.timeline.dates[0], AHEAD[-1], freq=freq)
    early = pd.DataFrame({"store": 0, "date": dates[:-1], "warmth": np.arange(len(dates) - 1)})
    plan = pd.concat([early, keys.assign(date=dates[-1], warmth=3)]) if freq else keys.assign(warmth=3)
    tracemalloc.start()
    asked, dates = PredictSettings(join=(plan,)), run.description.dates
    found = read_plans(run.settings, asked, keys, run.drivers, run.timeline, False, [len(keys)], dates)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.blocks[0]["warmth"].shape == (5000, 3) and peak < 5000 * 4000 / 4

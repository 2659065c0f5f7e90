"""What the arithmetic of `order` is given, from the options and from tables as people write them."""

import re
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD

from shelfcast import InputError
from shelfcast.workflows import order as workflow

NAN = np.nan


@pytest.fixture
def given(result, monkeypatch, tmp_path):
    """Orders from frames, or from the text of files. Gives the stock and terms by (machine, item), and the warnings."""
    seen, tasks = [], workflow._tasks
    monkeypatch.setattr(workflow, "_tasks", lambda *all: seen.append(all) or tasks(*all))

    def file(name, table):
        if isinstance(table, str):
            (tmp_path / name).write_text(table, "utf-8")
        return tmp_path / name if isinstance(table, str) else table

    def given(stock, arrivals=None, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result.order(file("stock.csv", stock), arrivals=file("due.csv", arrivals), **options)
        _, _, run, _, series, terms, *held = seen[-1]
        index = pd.MultiIndex.from_frame(run.keys.take(series)[["machine", "item"]])
        rows = pd.DataFrame(vars(terms) | ({"on_hand": held[0].on_hand} if held else {}), index).sort_index()
        due = pd.DataFrame(held[0].arrivals, index) if held else None
        return SimpleNamespace(rows=rows, due=due, said="\n".join(str(one.message) for one in caught))

    return given


def test_a_tidy_table_gets_the_defaults_and_no_warning(given, stock):
    found = given(stock, lead_time=2)
    assert found.said == "" and len(found.rows) == 9
    wanted = {"lead_time": 2, "review": 5, "shelf_life": 0, "service": 0.95, "holding_cost": 0, "waste_cost": 0}
    assert found.rows.iloc[0].dropna().to_dict() == wanted | {
        "pack": 1,
        "min_order": 0,
        "capacity": np.inf,
        "on_hand": 3,
    }


def test_a_report_with_a_title_totals_and_decimal_commas(given):
    found = given(
        "Stock count\n\nMACHINE;Item;On Hand;Lead-Time;Service\nM2;007;2,5;1;90%\nM2;12;1.200;;0,8\n\n"
        "M2 Total;;1.202,5;;\nM10;12;-4;2;\nTotal;;1.198,5;;\nCounted by Ana\n",
        lead_time=3,
        service="99%",
    )
    assert found.rows[["on_hand", "lead_time", "service"]].to_numpy().tolist() == [
        [0, 2, 0.99],
        [2.5, 1, 0.9],
        [1200, 3, 0.8],
    ]
    assert "Left out 3 rows" in found.said and "Negative stock counts as none, in 1 row" in found.said
    assert "lacks 6 series with sales ahead" in found.said


@pytest.mark.parametrize("form", ["xlsx", "parquet", "frame"])
def test_ids_that_became_numbers_match(given, stock, tmp_path, form):
    table = stock.query("machine == 'M2'").astype({"item": int})
    if form != "frame":
        (table.to_excel if form == "xlsx" else table.to_parquet)(path := tmp_path / f"stock.{form}", index=False)
        table = path
    assert list(given(table).rows.loc["M2"].index) == ["007", "100", "12"]


def test_a_blank_count_is_no_zero(given):
    found = given("machine,item,on_hand\nM2,007,\nM2,007,4\nM2,12,0\n")
    assert list(found.rows.index) == [("M2", "12")]
    assert re.search(r"No order is made for 1 series whose on_hand is blank, such as .*stock\.csv, line 2", found.said)


def test_two_slots_are_one_series(given):
    found = given("machine,item,on_hand,capacity,pack\nM2,12,4,10,\nM2,12,-1,,6\nM2,12,4,10,6\n", capacity=8)
    assert found.rows[["on_hand", "capacity", "pack"]].to_numpy().tolist() == [[8, 28, 6]]
    assert "1 series with several rows" in found.said


@pytest.mark.parametrize(("column", "term"), [("capcity", "capacity"), ("Pack size", "pack"), ("MOQ", "min_order")])
def test_a_column_that_may_be_a_term_is_pointed_out(given, stock, column, term):
    said = given(stock.assign(**{column: 6, "price": 2, "shelf": "A"})).said
    assert said == f"The column {column!r} of the stock table is not used. If it is the term {term}, name it so."


def test_a_rows_aim_wins_over_the_options(given, stock):
    table = stock.sort_values(["machine", "item"]).head(3).assign(service=[95, NAN, NAN], fill_rate=[NAN, 0.9, NAN])
    aims = given(table, shortage_cost=2, holding_cost=0.1).rows[["service", "fill_rate", "shortage_cost"]]
    np.testing.assert_array_equal(aims, [[0.95, NAN, NAN], [NAN, 0.9, NAN], [NAN, NAN, 2]])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"holding_cost": 1}, "only price a replay"),
        ({"shortage_cost": 1, "holding_cost": 1, "waste_cost": 1}, "nothing expires without a shelf life"),
        ({"pack": 6, "min_order": 7, "capacity": 10}, "Nothing can be ordered"),
    ],
)
def test_a_term_that_does_nothing_is_pointed_out(given, stock, options, said):
    assert said in given(stock, **options).said


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("on_hand\nM2,12,1\nM3,12,1", {}, "1 series that the run does not know:\n.*line 3: item=12, machine=M3"),
        ("on_hand\nM2,Colgate Total,1", {}, "Colgate Total"),
        ("stock\nM2,12,1", {}, "no column 'on_hand'.*has: machine, item, stock"),
        ("on_hand,On Hand\nM2,12,1,2", {}, "both 'on_hand' and 'On Hand'"),
        ("on_hand\nM2,12,lots", {}, "line 2: on_hand cannot be 'lots'"),
        ("on_hand\nM2,12,1,5", {}, "line 2 has more cells"),
        ("on_hand\nM2,12,", {}, "blank for every series"),
        ("on_hand", {}, "lists no series"),
        ("on_hand,lead_time\nM2,12,1,1.5", {}, "line 2: lead_time cannot be '1.5'. It takes a whole number"),
        ("on_hand,service\nM2,12,1,100%", {}, "service cannot be '100%'"),
        ("on_hand,pack\nM2,12,1,6\nM2,12,1,12", {}, "pack of 6 .*line 2.* and of 12 .*line 3"),
        ("on_hand,capacity\nM2,12,1,6\nM2,12,1,", {}, "line 3 has no capacity"),
        ("on_hand,service,shortage_cost\nM2,12,1,0.9,1", {}, "machine=M2 service and shortage_cost"),
        ("on_hand,review\nM2,12,1,9\nM2,007,1,", {"lead_time": 2}, "for item=12, machine=M2 need a horizon of 11"),
        ("on_hand\nM2,12,1", {"lead_time": 7}, "--horizon 8"),
        ("on_hand\nM2,12,1", {"service": 0.9, "fill_rate": 0.9}, "--service and --fill-rate are different aims"),
        ("on_hand\nM2,12,1", {"service": 0.9, "shortage_cost": 1}, "different aims"),
        ("on_hand\nM2,12,1", {"service": 1.65}, "--service cannot be 1.65"),
        ("on_hand\nM2,12,1", {"shortage_cost": 1, "waste_cost": 1}, "a spare unit has none"),
        ("on_hand\nM2,12,1", {"site": "shop"}, "no id 'shop'"),
    ],
)
def test_what_cannot_be_ordered_is_named(given, rows, options, message):
    with pytest.raises(InputError, match=message):
        given(f"machine,item,{rows}\n", **options)


@pytest.mark.parametrize("time", ["day", "Date", "ETA"])
def test_open_orders_are_placed_in_the_horizon(given, stock, time):
    days = [AHEAD[0] - pd.Timedelta(days=3), AHEAD[0], AHEAD[2] + pd.Timedelta(hours=15), AHEAD[-1] + AHEAD.freq]
    lines = [f"PO-1;M2;12;{day:%d.%m.%Y %H:%M};{2**place}" for place, day in enumerate(days)]
    found = given(
        stock, "\n".join([f"ref;machine;item;{time};Quantity", *lines, f"PO-2;M2;5;{AHEAD[0]:%d.%m.%Y %H:%M};9"])
    )
    assert list(found.due.loc["M2", "12"]) == [3, 0, 4, 0, 0, 0, 0] and found.due.sum().sum() == 7
    assert "Counted 1 overdue order" in found.said and "Ignored 1 open order" in found.said


@pytest.mark.parametrize("empty", [pd.DataFrame(), "machine,item,day,quantity\n", "machine,item,day,quantity\n,,,\n"])
def test_there_may_be_no_open_orders(given, stock, empty):
    found = given(stock, empty)
    assert found.said == "" and not found.due.any(axis=None)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("day,quantity\nM2,12,soon,1", "line 2: 'soon' in day is not a date"),
        ("day,quantity\nM2,12,2024-07-23,", "line 2 has no quantity"),
        ("day,quantity\nM2,12,2024-07-23,-1", "quantity cannot be '-1'"),
        ("day,quantity\nM7,12,2024-07-23,1", "machine=M7"),
        ("placed,due,quantity\nM2,12,2024-07-20,2024-07-23,1", r"several columns of dates \(placed, due\)"),
        ("quantity\nM2,12,1", "no column of dates"),
    ],
)
def test_a_faulty_open_order_is_named(given, stock, table, message):
    with pytest.raises(InputError, match=message):
        given(stock, f"machine,item,{table}\n")


def test_a_replay_takes_the_series_and_terms_of_a_stock_table(given):
    found = given("machine,item,pack\nM2,12,6\nM2,007,\n", replay=True, service=0.9, shortage_cost=1)
    assert list(found.rows.pack) == [1, 6] and found.rows.shortage_cost.isna().all()


def test_a_file_of_options_names_tables_beside_it(given, result, stock, tmp_path):
    stock.to_csv(tmp_path / "count.csv", index=False)
    (tmp_path / "job.toml").write_text('stock = "count.csv"\npack = 7\nservice = "90%"')
    assert set(result.order(config=tmp_path / "job.toml").order % 7) == {0}

"""The table of orders, the files for the van, and the runs that can be ordered from."""

import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from shops import AHEAD, DAYS, chain, forecast, quick, shop

import shelfcast
from shelfcast import InputError
from shelfcast.cli import main
from shelfcast.core.schema import ORDER_TABLES
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions
from shelfcast.ordering.replay import POLICIES
from shelfcast.pipeline.clean.sites import infer_site
from shelfcast.report import orders as pages
from shelfcast.tables.orders import policy_table

SITES = ["=<b>Süd", "M2", "M10"]
SIMPLE = {"models": "seasonal-naive", "backtest": 0, "correct": False}


@pytest.fixture
def command(run, stock, tmp_path, monkeypatch, capsys):
    """Gives the exit status, and all that was printed."""
    monkeypatch.chdir(tmp_path)
    stock.assign(on_hand=np.where((stock.machine == "M2") & (stock.item == "12"), 900, 3)).to_csv(
        "stock.csv", index=False
    )

    def command(*words):
        return main(["order", str(run), "--stock", "stock.csv", *map(str, words)]), *capsys.readouterr()

    return command


def test_the_table_is_sorted_by_site_as_people_count(result, stock):
    orders = result.order(stock, lead_time=2)
    assert type(orders) is pd.DataFrame and list(orders) == ["item", "machine", *ORDER_TABLES["orders"].meanings]
    assert list(orders.machine) == np.repeat(SITES, 3).tolist() and list(orders.item[:3]) == ["007", "12", "100"]
    assert orders.order.dtype == np.int64 and set(orders.runs_out) == {AHEAD[0]}
    served = result.forecast[result.forecast.day >= AHEAD[2]].groupby(["item", "machine"]).forecast.sum()
    assert list(orders.demand) == pytest.approx(list(served[zip(orders.item, orders.machine, strict=True)]), rel=0.05)
    assert list(result.order(stock, site="Item").item[:3]) == ["007"] * 3


def test_a_full_shelf_gets_nothing_and_weighed_goods_get_fractions(result, stock):
    orders = result.order(stock.assign(on_hand=9000))
    assert set(orders.order) == {0} and orders.runs_out.isna().all() and orders.runs_out.dtype.kind == "M"
    assert set(result.order(stock.assign(on_hand=0), pack=0.1, capacity=0.35).order) == {0.3}


@pytest.mark.parametrize(
    ("ids", "site"),
    [
        ("sku,shop", "shop"),
        ("region,shop,item,size", "region,shop"),
        ("a,b", "a"),
        ("brand,sku", "brand"),
        ("shop", ""),
    ],
)
def test_the_site_is_inferred(ids, site):
    assert ",".join(infer_site(ids.split(","))) == site


def test_the_command_writes_the_table_and_the_load_list(command, result):
    status, said, warned = command("--lead-time", 1, "--review", 3, "--pack", 6, "--out", "van/orders.csv")
    orders = pd.read_csv("van/orders.csv", dtype={"item": str})
    assert (status, warned) == (0, "") and list(orders.machine.unique()) == ["'=<b>Süd", "M2", "M10"]
    assert list(orders.order) == list(result.order("stock.csv", lead_time=1, review=3, pack=6).order)
    assert not re.search(r"\.\d{4}", Path("van/orders.csv").read_text("utf-8"))
    dates = f"on the shelf on {AHEAD[1].date()}, to last through {AHEAD[3].date()}"
    assert f"{orders.order.sum():,} units in 8 lines, for 3 sites" in said and dates in said
    assert "8 series out of stock before the delivery" in said
    page = Path("van/orders.html").read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page) == ["All sites together", "=&lt;b&gt;Süd", "M2", "M10"]
    assert page.count('type="checkbox"') == 3 + 8 and page.count(dates) == 4
    assert "<script" not in page and "<b>" not in page
    assert command("--capacity", 10, "--out", "van/orders.parquet")[0] == 0
    assert dates not in Path("van/orders.html").read_text("utf-8")
    assert pd.read_parquet("van/orders.parquet").equals(result.order("stock.csv", capacity=10))


def test_a_workbook_prints_a_page_for_each_site(command):
    assert command("--out", "orders.xlsx")[0] == 0 and not Path("orders.html").exists()
    orders, products = openpyxl.load_workbook("orders.xlsx")
    assert [one.id for one in orders.row_breaks.brk] == [4, 7] and orders.print_title_rows == "$1:$1"
    assert (orders["B2"].value, orders["B2"].data_type) == (SITES[0], "s")
    sums = pd.DataFrame(list(orders.values)[1:]).groupby(0)[2].sum()
    wanted = [(item, sums[item], sites) for item, sites in (("007", 3), ("12", 2), ("100", 3))]
    assert list(products.values) == [("item", "order", "sites"), *wanted]


def test_there_may_be_nothing_to_load(result, stock, tmp_path):
    for name in ("orders.csv", "orders.xlsx"):
        result.order(stock.assign(on_hand=9000), out=tmp_path / name)
    assert "nothing to load" in (tmp_path / "orders.html").read_text("utf-8")
    assert [len(sheet) for sheet in pd.read_excel(tmp_path / "orders.xlsx", None).values()] == [9, 0]


def test_a_long_load_list_stops_after_a_whole_site_and_says_so(result, stock, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "MOST_LINES", 7)
    result.order(stock, out=tmp_path / "list.html")
    page = (tmp_path / "list.html").read_text("utf-8")
    assert "only the first 6 lines of 9 lines" in page and "M2" in page and "M10" not in page


def test_nothing_else_is_replaced(command, run, tmp_path):
    Path("mine.html").write_text("<p>mine")
    Path("due.csv").write_text("machine,item,day,quantity\n")
    Path("link.csv").symlink_to("stock.csv")
    before = {path: path.read_bytes() for folder in (run, tmp_path) for path in folder.glob("*.*") if path.is_file()}
    for out in ("stock.csv", "link.csv", "due.csv", "mine.csv", "mine.html", "orders.txt", "stock.csv/orders.csv"):
        assert command("--arrivals", "due.csv", "--out", out)[0] == 2, out
    for out in ("forecast.csv", "report.html", "report.csv", "cover.xlsx", ".shelfcast/orders.csv"):
        assert "a run's own files" in command("--out", run / out)[2]
    assert before == {
        path: path.read_bytes() for folder in (run, tmp_path) for path in folder.glob("*.*") if path.is_file()
    }
    assert "--out is required" in command()[2]


def test_a_failed_write_leaves_both_files_as_they_were(command, tmp_path, monkeypatch):
    command("--out", "orders.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("shelfcast.store.orders.write_frames", fail)
    status, _, warned = command("--pack", 50, "--out", "orders.csv")
    assert status == 1 and "orders.csv cannot be written" in warned
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_warnings_reach_the_terminal_and_the_callers_line(command, result, stock):
    assert "warning: Holding and waste costs" in command("--holding-cost", 1, "--out", "orders.csv")[2]
    with pytest.warns(UserWarning, match="Negative stock") as caught:
        result.order(stock.assign(on_hand=-1))
    assert caught[0].filename == __file__
    with pytest.raises(InputError, match="--stock is required"):
        result.order()


def test_a_replay_has_a_row_for_each_policy(command, run, result, capsys):
    policies = result.order(replay=True, review=2)
    assert list(policies) == list(ORDER_TABLES["replay"].columns) and tuple(policies.policy) == POLICIES
    assert policies.cost.isna().all() and policies.fill_rate.between(0, 1).all()
    assert main(["order", str(run), "--replay", "--review", "2"]) == 0
    assert "10 series, 1 window of 7 days" in capsys.readouterr().out
    assert command("--replay", "--review", 2, "--holding-cost", 1, "--out", "replay.csv")[0] == 0
    assert (pd.read_csv("replay.csv").cost > 0).all() and not Path("replay.html").exists()


def test_a_replay_prices_lost_sales_beside_another_aim():
    each = {
        "demand": [10, 30],
        "met": [8, 22],
        "stock": [8, 0],
        "periods": [4, 0],
        "waste": [1, 2],
        "cost": [5, np.nan],
    }
    each |= {"cycles": [3, 1], "cycles_met": [2, 0]}
    sums = {name: np.tile(values, (len(POLICIES), 1)) for name, values in each.items()}
    assert list(policy_table(sums, np.array([np.nan, 2])).iloc[0, 1:]) == [0.75, 0.5, 2, 3, 5 + 2 * 8]


def test_a_single_series_by_week_needs_no_ids(tmp_path):
    sales = shop("a").drop(columns="shop")
    result = forecast(sales, id=[], freq="W-SUN", horizon=3, **SIMPLE)
    due = pd.DataFrame({"date": [AHEAD[3]], "quantity": 9000})
    assert list(result.order(pd.DataFrame({"on_hand": [5]}), arrivals=due, lead_time=1).order) == [0]
    (tmp_path / "stock.csv").write_text("On hand\n5\n")
    orders = result.order(tmp_path / "stock.csv", lead_time=1, review=1, out=tmp_path / "orders.csv")
    assert list(orders) == list(ORDER_TABLES["orders"].meanings) and orders.order[0] > 0
    monday, sunday = (day.date() for day in AHEAD[[0, -1]] + pd.Timedelta(days=7))
    assert f"on the shelf on {monday}, to last through {sunday}" in (tmp_path / "orders.html").read_text("utf-8")
    result.order(tmp_path / "stock.csv", out=tmp_path / "orders.xlsx")
    with pytest.raises(InputError, match="no backtest to replay"):
        result.order(replay=True)


@pytest.mark.filterwarnings("ignore:the stock table lacks")
def test_each_series_of_many_blocks_gets_its_own_order(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
    monkeypatch.setattr(partitions, "HELD_CELLS", 1000)
    sales = chain(7).assign(order=lambda rows: rows.shop.str[1:].astype(int))
    result = forecast(sales, id="order", **SIMPLE)
    assert len(result._run.blocks) > 3
    orders = result.order(pd.DataFrame({"order": [6, 0, 3], "on_hand": 0, "capacity": [60, 10, 30]}))
    assert orders[["order", "order_"]].to_numpy().tolist() == [[0, 10], [3, 30], [6, 60]]
    assert list(orders.demand) == pytest.approx(
        list(result.forecast.groupby("order").forecast.sum()[[0, 3, 6]]), rel=0.05
    )


@pytest.mark.parametrize("boom", [1, 3])
def test_only_the_rest_of_a_week_that_has_begun_is_ordered_for(boom):
    sales, stock = pd.concat([shop("a"), shop("b")]), pd.DataFrame({"shop": ["a", "b"], "on_hand": 0})
    ahead = (sales.shop == "a") & sales.day.between(DAYS[-7], DAYS[-4])
    sales["units"] *= np.where(ahead, boom, 1)
    options = {"freq": "W-SUN", "horizon": 3, **SIMPLE}
    whole, begun = (
        forecast(sales[(sales.day < DAYS[-7]) | rows], **options).order(stock, review=1) for rows in (False, ahead)
    )
    past = sales[sales.day < DAYS[-7]]
    rest = past.units[past.day.dt.dayofweek > 3].sum() / past.units.sum()
    assert list(begun.demand / whole.demand) == pytest.approx([rest, 1], abs=0.02)
    assert begun.demand[0] < begun.order[0] < 0.7 * whole.order[0] and begun.order[1] == whole.order[1]


def test_a_run_that_cannot_say_is_refused(tmp_path):
    stock = pd.DataFrame({"shop": ["a"], "on_hand": 0})
    with pytest.raises(InputError, match="Run forecast again with --quantiles"):
        quick(shop("a"), models="seasonal-naive").order(stock)
    old = shutil.copytree(Path(__file__).parents[1] / "stored/format-1/forecast", tmp_path / "old")
    with pytest.raises(InputError, match=r"shelfcast 0\.1\.0"):
        shelfcast.load(old).order(stock)


def test_a_replay_says_which_orders_a_short_backtest_cannot_hold():
    result = forecast(chain(2, DAYS[-10:]), models="seasonal-naive")
    with pytest.raises(InputError, match=r"backtest of 5 days is too short to replay an order.* take 7"):
        result.order(replay=True)
    with pytest.warns(UserWarning, match=r"leaves out the orders for .*s1"):
        found = result.order(pd.DataFrame({"shop": ["s0", "s1"], "review": [2, 7]}), replay=True)
    assert found.fill_rate.notna().all()

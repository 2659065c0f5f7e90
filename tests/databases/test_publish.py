"""Publishing a forecast, and the commands from a database to a database."""

import shlex
import threading
from datetime import date

import cloudpickle
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from postgres import SECRET, cut_after
from servers import free_port
from shops import AHEAD, DAYS, chain, quick

import shelfcast
from shelfcast import PublishError
from shelfcast.cli import main
from shelfcast.store import sql_tables
from shelfcast.store.parts import Parts, to_arrow
from shelfcast.store.workspace import Workspace

everywhere = pytest.mark.parametrize("database", ["sqlite", "postgresql", "postgresql+pg8000"], indirect=True)
on_both = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)

OURS = ["shelfcast_alerts", "shelfcast_forecast", "shelfcast_series", "shelfcast_totals"]
IDS = ["007", "", "x'); drop table sales; --", '\\.\n"%s",:a']
SALES = chain(4, DAYS[-42:]).replace({"shop": {f"s{n}": name for n, name in enumerate(IDS)}})
BARE = {"models": "seasonal-naive", "effects": False, "clean": "none"}
FLAGS = shlex.split("--horizon 7 --models seasonal-naive --no-effects --clean none --backtest 0 --no-correct")
FLAGS += ["--quantiles", "", "--id", "shop"]


@pytest.fixture(scope="module")
def first():
    return quick(SALES, totals="shop", **BARE)


@pytest.fixture(scope="module")
def second():
    """A day earlier, with other ids and one more column."""
    numbered = chain(2, DAYS[-42:-1]).replace({"shop": {"s0": "0", "s1": "1"}}).astype({"shop": int})
    return with_tables(result := quick(numbered, **BARE), forecast=result.forecast.assign(p90=1.0))


def with_tables(result, **tables):
    return shelfcast.Result(result.tables.stored | tables, result.info)


def contents(database):
    return {name: database.rows(name).to_csv() for name in database.tables()}


def origins(database, table="shelfcast_forecast"):
    return set(pd.to_datetime(database.rows(table).origin))


@everywhere
def test_the_tables_are_the_results_and_no_other_is_touched(database, first):
    database.put("sales", SALES)
    parts = Parts(tuple(to_arrow(first.forecast[rows]) for rows in (slice(10), slice(10, None))))
    for _ in range(2):
        counts = with_tables(first, forecast=parts).publish(database.url)
    assert database.tables() == ["sales", *OURS] and len(database.rows("sales")) == len(SALES)
    for name in ("forecast", "totals", "series"):
        found, wanted = database.rows(f"shelfcast_{name}"), first.tables[name]
        assert origins(database, f"shelfcast_{name}") == {DAYS[-1]} and counts[f"shelfcast_{name}"] == len(wanted)
        found = found.drop(columns="origin").astype(wanted.dtypes)
        pd.testing.assert_frame_equal(found.fillna(np.nan), wanted.fillna(np.nan))
    assert database.rows("shelfcast_forecast").day[0] in (AHEAD[0].date(), f"{AHEAD[0]:%F}")


@on_both
def test_any_column_name_stays_a_name(database):
    odd = ["origin", "Forecast", 'a"; drop table x; --', "5% :b %s ?", "é" * 40 + "1", "é" * 40 + "2"]
    sales = SALES.assign(**{name: f"v{place}" for place, name in enumerate(odd)})
    quick(SALES, publish=database.url, **BARE)
    quick(sales, id=["shop", *odd], publish=database.url, **BARE).publish(database.url)
    found = database.rows("shelfcast_forecast")
    assert set(pd.to_datetime(found.origin_)) == {DAYS[-1]} and found.forecast_.sum() > 0
    assert sorted(value for value in found.iloc[0] if str(value).startswith("v")) == [f"v{n}" for n in range(6)]
    assert set(odd[:4]) <= set(found)


@on_both
def test_an_hour_that_comes_twice_stays_two(database):
    hours = pd.date_range(end="2024-10-26 23:00", periods=96, freq="h", tz="Europe/Berlin")
    quick(pd.DataFrame({"shop": "a", "day": hours, "units": 5.0}), publish=database.url, **BARE)
    found = database.rows("shelfcast_forecast")
    assert (pd.to_datetime(found.day, utc=True).diff()[1:] == pd.Timedelta("1h")).all()
    assert set(pd.to_datetime(found.origin, utc=True)) == {hours[-1]}


@on_both
def test_columns_may_come_go_and_change_their_type(database, first, second, refusal):
    none = pd.DataFrame({"shop": [], "alert": [], "units": np.empty(0)}).astype({"shop": object, "alert": object})
    with_tables(second, alerts=none).publish(database.url)
    assert set(database.rows("shelfcast_forecast").shop) == {0, 1} and database.rows("shelfcast_alerts").empty
    database.run("create view urgent as select shop from shelfcast_alerts")
    some = pd.DataFrame({"shop": [np.nan, 1], "alert": "silent", "units": 5.0})
    with_tables(second, alerts=some).publish(database.url)
    assert len(database.rows("urgent")) == 2
    database.run("create view shops as select shop from shelfcast_series")
    assert "'shop' of shelfcast_series must become" in refusal(first.publish, database.url, kind=PublishError)
    database.run("drop view shops")
    database.run("drop view urgent")
    first.publish(database.url)
    found = database.rows("shelfcast_forecast")
    assert set(found.shop) == set(IDS) and found.p90.isna().all()


@everywhere
@pytest.mark.parametrize("published", [False, True])
def test_a_failure_in_the_last_table_leaves_all_as_it_was(database, first, second, published, tmp_path, refusal):
    if published:
        first.publish(database.url)
    before = contents(database)
    lost = Parts((to_arrow(second.series), tmp_path / "removed.parquet"))
    assert "as they were" in refusal(with_tables(second, series=lost).publish, database.url, kind=PublishError)
    assert contents(database) == before


@on_both
def test_readers_see_the_old_rows_until_the_commit_and_keep_their_views(database, first, monkeypatch):
    first.publish(database.url)
    database.run("create view week as select sum(forecast) units from shelfcast_forecast")
    if on_server := not database.url.startswith("sqlite"):
        database.run("grant select on shelfcast_forecast to pg_monitor")
    seen, replace = [], sql_tables.replace_tables
    monkeypatch.setattr(
        sql_tables, "replace_tables", lambda *given: (replace(*given), seen.append(database.rows("week").units[0]))[0]
    )
    with_tables(first, forecast=first.forecast.assign(forecast=1.0)).publish(database.url)
    assert seen == [pytest.approx(first.forecast.forecast.sum())] and database.rows("week").units[0] == 28
    assert not on_server or database.rows("has_table_privilege('pg_monitor', 'shelfcast_forecast', 'select')").all(None)


@on_postgresql
def test_publishers_at_the_same_time_leave_one_forecast(database, first):
    first.publish(database.url)
    threads = [threading.Thread(target=first.publish, args=[database.url]) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert len(database.rows("shelfcast_forecast")) == len(first.forecast)


@on_postgresql
def test_no_other_table_is_reached_through_ours(database, first, refusal):
    database.run("create table mine as select 'a' shop", "create view shelfcast_totals as select * from mine")
    assert "is a view" in refusal(first.publish, database.url, kind=PublishError)
    database.run("drop view shelfcast_totals")
    first.publish(database.url)
    database.run(
        "alter table shelfcast_series add unique (shop)",
        "create table notes (shop text references shelfcast_series (shop) on delete cascade)",
        "insert into notes values ('007')",
    )
    assert "would change notes" in refusal(first.publish, database.url, kind=PublishError)
    assert len(database.rows("notes")) == len(database.rows("mine")) == 1


@on_postgresql
def test_a_cut_connection_leaves_the_old_tables(database, first, refusal):
    first.publish(database.url)
    before = contents(database)
    large = with_tables(first, series=first.series.sample(20_000, replace=True))
    with cut_after(200_000, database.engine.url.port) as port:
        message = refusal(large.publish, database.through(port), kind=PublishError)
    assert "The connection was lost" in message and "as they were" in message and contents(database) == before


@on_postgresql
def test_the_run_stands_and_the_message_gives_the_retry(database, tmp_path, capsys):
    run, down = str(tmp_path / "my run"), database.through(free_port())
    assert main(["forecast", database.put("sales", SALES), *FLAGS, "--publish", down, "--out", run]) == 1
    said = capsys.readouterr().err
    *retry, url = shlex.split(said.splitlines()[-1])
    assert retry == ["shelfcast", "publish", run] and url == f"postgresql://{down.partition('@')[2]}"
    assert main(["publish", run, database.url]) == 0 and origins(database) == {DAYS[-1]}
    assert "shelfcast_forecast: 28 rows" in (told := capsys.readouterr().out) and SECRET not in said + told
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@on_postgresql
def test_a_result_that_was_not_saved_comes_with_the_error(database):
    with pytest.raises(PublishError, match="`result`") as caught:
        quick(SALES, publish=database.through(free_port()), **BARE)
    assert caught.value.result.publish(database.url)["shelfcast_forecast"] == 28


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        (f"host=db password={SECRET}", "not the URL of a database"),
        (f"postgresql://ann:{SECRET}@127.0.0.1:port/db", "not the URL of a database"),
        (f"postgresql://127.0.0.1:1/db?password=a#{SECRET}", "no # and table"),
        ("sqlite:///no/such/folder/shop.db", "There is no folder"),
        ("sqlite:///:memory:", "names no file"),
        ("postgresql+psycho://127.0.0.1:1/db", "no driver"),
    ],
)
def test_a_bad_url_is_refused_before_the_work(url, problem, first, refusal):
    assert problem in refusal(quick, "absent.csv", publish=url)
    assert problem in refusal(first.predict, join="absent.csv", publish=url)


def test_publish_and_query_hold_for_one_command(database, tmp_path, monkeypatch):
    fingerprints, checkpoints = [], Workspace.checkpoints
    monkeypatch.setattr(Workspace, "checkpoints", lambda *given: fingerprints.append(given[1]) or checkpoints(*given))
    quick(database.put("sales", SALES), out=tmp_path / "run", **BARE)
    quick(database.url, query="select * from sales", publish=database.url, out=tmp_path / "run", **BARE)
    assert fingerprints[0] == fingerprints[1]
    database.run("delete from shelfcast_forecast")
    run = shelfcast.load(tmp_path / "run")
    run.predict()
    assert database.rows("shelfcast_forecast").empty and not {"publish", "query"} & set(run.info["settings"])
    run.predict(publish=database.url)
    assert origins(database) == {DAYS[-1]}


@on_postgresql
def test_no_password_travels_to_a_worker(database, monkeypatch):
    stores = database.put("stores", pd.DataFrame({"shop": IDS, "region": "north"}))
    sent, compute = [], Client.compute
    monkeypatch.setattr(
        Client, "compute", lambda *given, **how: sent.append(cloudpickle.dumps(given[1:])) or compute(*given, **how)
    )
    options = {"join": stores, "attributes": "region", "publish": database.url, **BARE}
    with Client(processes=False, n_workers=1, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        quick(dd.from_pandas(SALES, npartitions=1), **options)
        quick(database.put("sales", SALES), **options)
    assert sent and not any(SECRET.encode() in message for message in sent) and origins(database) == {DAYS[-1]}


def test_the_other_commands_read_a_database(database, tmp_path, capsys, refusal):
    sales = database.put("sales", chain(2, DAYS[-84:]))
    assert main(["check", database.url, "--query", "select * from sales", "--out", str(tmp_path / "tidy.csv")]) == 0
    assert "168 rows" in capsys.readouterr().out
    options = {"horizon": 7, "backtest": 1, "correct": False, **BARE}
    assert len(shelfcast.compare(sales, vary={"fill": ["mean", "none"]}, **options).scores) == 4
    assert "leave out --publish" in refusal(shelfcast.compare, sales, publish=database.url)
    stock = database.put("stock", pd.DataFrame({"shop": ["s0", "s1"], "on_hand": 0}))
    arrivals = database.put("due", pd.DataFrame({"shop": ["s0"], "day": date(2024, 7, 22), "quantity": 10**5}))
    orders = shelfcast.forecast(sales, **options).order(stock, arrivals=arrivals, out=tmp_path / "orders.csv")
    assert list(orders.order > 0) == [False, True]
    assert "is a database" in refusal(shelfcast.load, database.url)

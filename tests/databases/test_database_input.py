"""Tables, views and queries as the input."""

import gc
import sys
import tempfile
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import psutil
import pytest
from ingest.inputs import ALL, CLEAN, DAYS, assert_clean, driver, load, of, shops, total
from postgres import PASSWORD, SECRET, cut_after
from servers import free_port

from shelfcast.config.settings import Settings
from shelfcast.core.database_url import DatabaseUrl
from shelfcast.core.paths import shown
from shelfcast.ingest.sources import chunks, spool
from shelfcast.ingest.sources import database as reading
from shelfcast.ingest.sources.arrow_columns import from_values
from shelfcast.ingest.sources.opening import SALES, open_input

SERVERS = ["postgresql", "postgresql+pg8000"]
everywhere = pytest.mark.parametrize("database", ["sqlite", *SERVERS], indirect=True)
on_a_server = pytest.mark.parametrize("database", SERVERS, indirect=True)
on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)
MANY = "select 'a' as store, date '2025-01-01' + n % 42 as date, 1 as sales from generate_series(1, 20000) n"


def cells(url, query=None):
    table = open_input(url, SALES, Settings(horizon=1, query=query), [])
    chunk, _ = table.head(table.columns, 10**6)
    return pd.DataFrame({name: chunk.plain(name, np.arange(len(chunk))) for name in table.columns})


@everywhere
def test_a_table_a_view_and_a_query_give_the_same(database):
    assert_clean(chain := load(database.put("sales", CLEAN)))
    assert chain.source.endswith("#sales") and SECRET not in str(chain.files)
    database.run('create view "Sales; 5% ""net"" a.b:c" as select * from sales')
    assert_clean(load(f'{database.url}#Sales; 5% "net" a.b:c'))
    schema = "main" if database.url.startswith("sqlite") else "public"
    assert_clean(load(f"{database.url}#{schema}.SALES"))
    query = "-- all; of it\nwith s as (select * from sales) select * from s where store not like '%:x;%' ; -- done"
    assert_clean(load(database.url, query=query))


def test_the_query_is_the_main_inputs_alone(database, refusal):
    database.put("sales", shops())
    plan = database.put("plan", shops(dates=ALL).drop(columns="sales").assign(promo=np.arange(90) % 2))
    events = database.put("events", pd.DataFrame({"date": DAYS[[3]], "event": "fair"}))
    chain = load(database.url, query="select * from sales where store = 'a'", join=plan, known="promo", events=events)
    assert len(chain.keys) == 1 and driver(chain, "a").sum() == 22 and list(chain.events.event) == ["fair"]
    assert "--query stands in for a table" in refusal(load, plan, query="select 1")
    assert "--query needs a database" in refusal(load, CLEAN, query="select 1")
    assert "--query" not in refusal(load, CLEAN, join=database.url)


def test_a_file_of_options_finds_a_database_beside_it(database, tmp_path):
    database.put("stores", pd.DataFrame({"store": ["a", "b"], "region": ["n", "s"]}))
    (tmp_path / "job.toml").write_text('join = "sqlite:///shop.db#stores"\npublish = "sqlite:///shop.db"')
    chain = load(shops(), config=tmp_path / "job.toml", attributes="region")
    assert sorted(chain.keys.region) == ["n", "s"] and chain.settings.publish == database.url


@on_a_server
def test_postgresql_keeps_its_types(database):
    database.run(
        "create type size as enum ('S', 'M'); create schema mart",
        "create materialized view mart.t as select '007'::char(3) code, 9007199254740993::numeric ean, "
        "1.234::numeric(8, 3) kilos, 1e20::numeric(30) long, 9007199254740993 big, date '2025-01-06' as day, "
        "timestamptz '2025-01-06 23:30+02' as at, timestamp '2025-01-06 23:30' as local, true flag, 'S'::size size, "
        f"'{UUID(int=1)}'::uuid as key, '' empty, null::int nothing, array[1] list",
        "create view mart.v as select * from mart.t union all select (null::mart.t).*",
    )
    assert len(cells(f"{database.url}#mart.t")) == 1
    found = cells(f"{database.url}#mart.v")
    assert found.drop(columns=["nothing", "list"]).iloc[0].tolist() == [
        *("007", 9007199254740993, 1.234, str(10**20), 9007199254740993, pd.Timestamp("2025-01-06")),
        *(pd.Timestamp("2025-01-06 21:30Z"), pd.Timestamp("2025-01-06 23:30"), True, "S", str(UUID(int=1)), ""),
    ]
    assert found.iloc[1].isna().all() and found.nothing.isna().all()


@on_postgresql
def test_times_go_onto_the_shops_clock_and_infinity_is_no_date(database):
    query = (
        "select 'a' store, timestamptz '2025-01-06 23:30Z' + n * interval '12h' as date, 1.234 sales, "
        "date 'infinity' valid_to, 2.5::money price from generate_series(0, 83) n"
    )
    chain = load(database.url, query=query, timezone="Europe/Berlin", freq="D")
    assert chain.timeline.label(0) == "2025-01-07" and total(chain) == pytest.approx(84 * 1.234)
    assert (found := cells(database.url, query)).valid_to.isna().all() and set(found.price) == {2.5}


def test_sqlite_may_change_a_columns_type_at_any_row(database, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CELLS", 30)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 20)
    sales = [None] * 10 + [2] * 10 + [2.5] * 10 + ["3"] * 11 + ["n/a"]
    rows = [(store, f"{day:%F}", units) for store in (7, "007") for day, units in zip(DAYS, sales, strict=True)]
    database.run("create table sales (store, date date, sales)")
    with database.engine.begin() as connection:
        connection.exec_driver_sql("insert into sales values (?, ?, ?)", rows)
    chain = load(f"{database.url}#sales")
    assert sorted(chain.keys.store) == ["007", "7"] and np.nansum(of(chain, "007").sales) == 78
    numbers = cells(database.url, "select sales from sales where rowid <= 30").sales
    assert numbers.dtype == float and numbers.sum() == 45


def test_a_drivers_values_lose_nothing():
    assert from_values([Decimal("1E+3"), 2**60 + 1, None]).to_pylist() == [1000, 2**60 + 1, None]
    assert from_values([2**70, 1]).to_pylist() == [str(2**70), "1"]
    summer = datetime.fromisoformat("2025-07-01 12:00+02:00")
    assert from_values([summer])[0].as_py() == datetime(2025, 7, 1, 10, tzinfo=UTC)


@everywhere
def test_nothing_is_written_and_a_wrong_name_is_told(database, refusal):
    url = database.put("sales", CLEAN)
    for query in (
        "delete from sales",
        "select * from sales; commit; delete from sales",
        "with gone as (delete from sales returning *) select * from gone",
        "with one as (select 1) delete from sales returning *",
        "select * into copied from sales",
    ):
        refusal(load, database.url, query=query)
    assert database.tables() == ["sales"] and len(database.rows("sales")) == len(CLEAN)
    assert "has no table or view 'saless'. Its tables are: sales." in refusal(load, f"{url}s")
    assert "names no table: end it with # and the table's name, or give --query" in refusal(load, database.url)
    said = refusal(load, database.url, query="select closed from sales")
    assert "closed" in said and "connection" not in said
    assert "no rows" in refusal(load, database.url, query="select * from sales where 1 = 0")


@on_a_server
def test_a_function_cannot_write_either(database, refusal):
    database.run("create sequence receipts")
    assert "never changes a database" in refusal(load, database.url, query="select nextval('receipts')")
    assert not database.rows("receipts").is_called[0]


def test_a_mistyped_path_makes_no_database(tmp_path, refusal):
    assert "There is no database" in refusal(load, f"sqlite:///{tmp_path / 'shpo.db'}#sales")
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.csv").write_text(CLEAN.to_csv())
    assert "not a database" in refusal(load, f"sqlite:///{tmp_path / 'a.csv'}#sales")


@on_a_server
def test_a_wrong_password_is_told_from_a_missing_server(database, refusal):
    url = database.put("sales", CLEAN)
    assert "Check the user and the password" in refusal(load, url.replace(SECRET, SECRET + "x"))
    assert "that the server is running" in refusal(load, database.through(free_port()) + "#sales")


@on_postgresql
def test_a_password_may_be_pasted_as_it_is_or_be_a_parameter(database, refusal):
    login, place = database.put("sales", CLEAN).removeprefix("postgresql://shop:").split("@")
    assert_clean(load(f"postgres://shop:{PASSWORD}@{place}"))
    assert_clean(load(f"postgresql://{place}".replace("#", f"?user=shop&password={login}#")))
    assert "***" in refusal(load, f"postgresql://{place}".replace("#", f"?password=a&{SECRET}=b#"))


@pytest.mark.parametrize("password", [PASSWORD, "12/x9Zq", "12#x9Zq", "12?a=x9Zq", "a@x9Zq?b=c", "x9Zq\n@"])
def test_no_password_is_shown(password):
    url = f"mysql+pymysql://ann:{password}@host:3306/db#sales"
    assert DatabaseUrl.of(url).login == f"ann:{password}"
    assert shown(url) == "mysql+pymysql://host:3306/db#sales" and SECRET not in repr(DatabaseUrl.of(url))
    assert shown(f"postgresql://host/db?password={password}#sales") == "postgresql://host/db#sales"
    assert SECRET not in shown(f"--url=postgresql://ann:{password}@host:port/db")


@on_a_server
@pytest.mark.parametrize("size", [400_000, 400_011])
def test_a_cut_connection_is_never_a_short_table(database, size, refusal):
    with cut_after(size, database.engine.url.port) as port:
        assert len(cells(database.through(port), f"{MANY} limit 10")) == 10
        assert "The connection was lost" in refusal(load, database.through(port), query=MANY)


@on_a_server
def test_an_error_in_a_late_row_is_never_a_short_table(database, refusal):
    assert "division by zero" in refusal(load, database.url, query=f"{MANY} where 1 / (20000 - n) >= 0")


@on_postgresql
def test_the_rows_are_asked_for_once_and_leave_no_file(database, monkeypatch, tmp_path, refusal):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4000)
    monkeypatch.setattr(chunks, "HELD_ROWS", 15000)
    asked = []
    stream = reading.stream_postgresql
    monkeypatch.setattr(reading, "stream_postgresql", lambda *given: asked.append(given[1]) or stream(*given))
    gc.collect()
    before = psutil.Process().num_fds()
    assert total(load(database.url, query=MANY, duplicates="sum")) == 20000 and asked == [MANY]
    refusal(load, database.url, query=MANY, target="units")
    gc.collect()
    assert not list(tmp_path.iterdir()) and psutil.Process().num_fds() == before


@pytest.mark.parametrize(
    ("url", "absent", "remedy"),
    [
        ("sqlite:///shop.db", "sqlalchemy", 'pip install "shelfcast[database]"'),
        ("postgresql://127.0.0.1:1/db", "adbc_driver_postgresql", 'pip install "shelfcast[postgresql]"'),
        ("mysql+pymysql://127.0.0.1:1/db", "pymysql", "pip install pymysql"),
        ("postgresql+psycho://127.0.0.1:1/db", "psycho", "Check its spelling"),
    ],
)
def test_a_missing_package_is_named(url, absent, remedy, monkeypatch, refusal):
    monkeypatch.setitem(sys.modules, absent, None)
    assert remedy in refusal(load, f"{url}#sales")

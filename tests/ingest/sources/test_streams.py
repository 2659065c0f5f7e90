"""Polars, Arrow and DuckDB frames."""

import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from ingest.inputs import ALL, CLEAN, assert_clean, driver, load, shops, total

from shelfcast import InputError
from shelfcast.ingest.sources import chunks

KINDS = {
    "polars": pl.from_pandas,
    "categories": lambda frame: pl.from_pandas(frame).cast({"store": pl.Categorical, "date": pl.Date}),
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "table": pa.table,
    "reader": lambda frame: pa.table(frame).to_reader(max_chunksize=5),
    "dataset": lambda frame: ds.dataset(pa.table(frame)),
    "duckdb": duckdb.from_df,
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_each_kind_stands_for_the_sales_and_for_a_plan(make, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 60)
    monkeypatch.setattr(chunks, "HELD_ROWS", 100)
    assert_clean(load(make(CLEAN)))
    plan = shops(dates=ALL).drop(columns="sales").assign(promo=np.arange(90) % 2)
    assert driver(load(shops(), join=make(plan), known="promo"), "a").sum() == 22


def test_decimals_are_numbers_and_long_ids_keep_their_digits():
    sales = duckdb.from_df(shops(["1"])).select(
        "9007199254740993::hugeint as store, date, 1.234::decimal(6, 3) as sales, [1] as list, {'a': 1} as struct"
    )
    chain = load(sales)
    assert list(chain.keys.store) == [9007199254740993] and total(chain) == pytest.approx(42 * 1.234)
    assert list(load(pa.table(shops([Decimal(10**30 + 1)]))).keys.store) == [str(10**30 + 1)]


def test_a_rejected_row_has_its_line(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 20)
    sales = shops().astype({"sales": str})
    sales.loc[50, "sales"] = "many"
    assert list(load(pa.table(sales)).rejected.line) == [52]


def test_a_reader_that_has_been_read_is_refused():
    load(reader := KINDS["reader"](CLEAN))
    with pytest.raises(InputError, match="only once"):
        load(reader)


def test_a_stream_that_fails_is_no_short_table():
    def batches():
        yield from pa.table(CLEAN).to_batches()
        raise OSError("the disk has gone")

    with pytest.raises(InputError, match="the disk has gone"):
        load(pa.RecordBatchReader.from_batches(pa.table(CLEAN).schema, batches()))
    with pytest.raises(InputError, match="Cannot read the sales table from this LazyFrame"):
        load(KINDS["lazy"](CLEAN).cast({"store": pl.Int64}))


def test_no_optional_package_is_imported():
    code = "import sys, shelfcast.cli.commands; print({'polars', 'duckdb', 'sqlalchemy', 'psycopg'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

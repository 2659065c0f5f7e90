"""Folders as Spark, Hive and their like leave them."""

import gzip
import shutil
import sys

import numpy as np
import pytest
from deltalake import DeltaTable, write_deltalake
from ingest.inputs import CLEAN, TEXT, assert_clean, load, of, shops, total

from shelfcast.core.errors import InputError

WRITERS = {"csv": "to_csv", "xlsx": "to_excel"}


def by_store(folder, name, sales=CLEAN):
    for store, rows in sales.groupby("store"):
        (path := folder / f"store={store}" / name).parent.mkdir(parents=True)
        getattr(rows.drop(columns="store"), WRITERS.get(path.suffix[1:], "to_parquet"))(path, index=False)
        for byproduct in ("_SUCCESS", f".{name}.crc", f"{name}.metadata", "_committed_123"):
            (path.parent / byproduct).write_bytes(b"\0\1")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "000000_0", "a.parquet.gzip", "a.parquet.gz"])
@pytest.mark.parametrize("pattern", ["", "*", "*/*", "**", "store=*/[a0]*"])
def test_folders_stand_for_a_column_however_the_files_are_reached(name, pattern, tmp_path):
    folder = by_store(tmp_path / "exported=2025-06-30", name)
    assert_clean(load(folder / pattern, id=None, time=None))
    if pattern in ("*", "*/*"):
        assert_clean(load(sorted(folder.glob(pattern)), id=None, time=None))


def test_folders_in_an_archive_stand_for_a_column(tmp_path):
    assert_clean(load(shutil.make_archive(tmp_path / "all", "zip", by_store(tmp_path / "sales", "a.csv"))))


def test_a_folder_above_a_lone_file_counts_only_if_it_is_named(tmp_path):
    file = by_store(tmp_path, "a.csv") / "store=Café/a.csv"
    assert len(of(load(file), "Café")) == 1 and load(file, id=None).settings.id == ()


def test_empty_lines_and_repeated_headers_within_such_folders_are_no_rows(tmp_path):
    for file in by_store(tmp_path, "a.csv").glob("*/a.csv"):
        file.write_text(file.read_text() + "\n,\ndate,sales\n")
    assert_clean(load(tmp_path))


def test_a_files_own_column_wins_over_its_folders(tmp_path):
    (tmp_path / "STORE=all").mkdir()
    (tmp_path / "STORE=all/a.csv").write_text(TEXT)
    assert_clean(load(tmp_path))


def in_folders(root, parts):
    for folder, rows in parts.items():
        (root / folder).mkdir()
        rows.to_csv(root / folder / "a.csv", index=False)
    return root


def test_folders_of_overlapping_exports_are_no_series(tmp_path):
    parts = {"export=1": CLEAN[CLEAN.date < "2025-02-01"], "export=2": CLEAN[CLEAN.date > "2025-01-15"]}
    with pytest.raises(InputError, match=r"same sales for whole days.*folder"):
        load(in_folders(tmp_path, parts), id=None)


def test_folders_of_stores_that_often_agree_are_series(tmp_path):
    sales = CLEAN.assign(sales=np.random.default_rng(0).poisson(0.3, len(CLEAN)))
    assert load(by_store(tmp_path, "a.csv", sales), id=None).settings.id == ("store",)


def test_folders_of_months_leave_the_dates_to_the_files(tmp_path):
    parts = dict(list(CLEAN.groupby(CLEAN.date.dt.strftime("month=%Y-%m"))))
    assert_clean(load(in_folders(tmp_path, parts), id=None, time=None))


def test_files_are_told_by_their_content(saved, tmp_path):
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False)
    assert_clean(load(saved((tmp_path / "a.xlsx").read_bytes(), "download")))
    assert_clean(load(saved(gzip.compress(TEXT.encode()), "a.csv.gzip")))
    assert_clean(load(saved(gzip.compress(CLEAN.to_parquet()), "a.parquet.gzip")))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a lake")
    for sales in (CLEAN.assign(sales=1.0), CLEAN):
        write_deltalake(folder / "sales", sales, mode="overwrite", partition_by="store")
    DeltaTable(folder / "sales").create_checkpoint()
    return folder


@pytest.mark.parametrize("pattern", ["", "sales", "sales/*", "sales/*/*.parquet", "**/*.parquet"])
def test_a_delta_table_is_read_as_it_is_now(pattern, lake):
    assert_clean(load(lake / pattern))
    if "*" in pattern:
        assert_clean(load(sorted(lake.glob(pattern))))


def test_a_delta_tables_partition_is_read_as_it_is_now(lake):
    (folder,) = lake.glob("sales/store=S*")
    assert total(load(folder)) == CLEAN.sales[CLEAN.store == "São Paulo"].sum()


def test_a_delta_tables_partitions_may_be_of_any_type(tmp_path):
    sales = CLEAN[:6].assign(date=CLEAN.date.dt.date, promo=[True, False] * 3, note=[None, "it's", "it's"] * 2)
    write_deltalake(tmp_path, sales, partition_by=["promo", "note", "date"])
    assert total(load(tmp_path / "*/*/date=2025-01-0[6-9]")) == sales.sales[:4].sum()


def test_some_files_of_a_delta_table_are_refused(tmp_path):
    for rows in (CLEAN[:50], CLEAN[50:]):
        write_deltalake(tmp_path, rows.reset_index(drop=True), mode="append")
    with pytest.raises(InputError, match="Name the table's folder"):
        load(next(tmp_path.glob("*.parquet")))


def test_a_delta_table_follows_deletions_and_new_columns(tmp_path):
    sales = shops([1, 2, 3]).rename(columns={"sales": "Units Sold"})
    write_deltalake(tmp_path, sales[:60], partition_by="store", configuration={"delta.enableDeletionVectors": "true"})
    write_deltalake(tmp_path, sales[60:].reset_index(drop=True).assign(note="a"), mode="append", schema_mode="merge")
    DeltaTable(tmp_path).delete('"Units Sold" > 120')
    assert total(load(tmp_path, target="units sold")) == sum(range(121))
    assert total(load(tmp_path / "store=3", target="units sold")) == sum(range(85, 121))


def test_delta_tables_in_folders_that_stand_for_a_column(tmp_path):
    for store, rows in CLEAN.groupby("store"):
        write_deltalake(tmp_path / f"store={store}", rows.drop(columns="store").reset_index(drop=True))
    assert_clean(load(tmp_path))


def test_without_deltalake_the_install_command_is_given(lake, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r'pip install "shelfcast\[delta\]"'):
        load(lake / "sales/*/*.parquet")


@pytest.mark.parametrize("pattern", ["", "sales", "sales/data", "sales/data/*.parquet"])
@pytest.mark.parametrize(("form", "mark"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/x.commit")])
def test_other_table_formats_are_refused_by_name(form, mark, pattern, tmp_path):
    for name, content in {mark: b"{}", "data/a.parquet": CLEAN.to_parquet()}.items():
        (tmp_path / "sales" / name).parent.mkdir(parents=True)
        (tmp_path / "sales" / name).write_bytes(content)
    with pytest.raises(InputError, match=f"is an Apache {form} table"):
        load(tmp_path / pattern)

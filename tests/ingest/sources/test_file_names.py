"""A file or a sheet for each store."""

import pandas as pd
import pytest
from ingest.inputs import LOG, load, shops, total

from shelfcast.core.errors import InputError


def save(folder, parts):
    for name, rows in parts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(rows.drop(columns="store").to_csv(index=False) + ",\ndate,sales\n")
    return folder


@pytest.mark.parametrize("column", ["file", "store"])
@pytest.mark.parametrize("name", ["{store}.csv", "{store}/sales.csv", "{store}_2025-0{month}.csv"])
def test_the_names_of_the_files_name_the_series(name, column, tmp_path):
    sales = shops(["north", "south"])
    names = [name.format(store=row.store, month=row.date.month) for row in sales.itertuples()]
    chain = load(save(tmp_path, dict(list(sales.groupby(names)))), id=column)
    assert set(chain.keys[column]) == {"north", "south"} and total(chain) == sales.sales.sum() and chain.rejected.empty


def test_a_sheet_per_store(tmp_path):
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        for store, rows in shops().groupby("store"):
            rows.drop(columns="store").to_excel(book, sheet_name=store, index=False)
    for column in ("sheet", "store"):
        assert set(load(tmp_path / "b.xlsx", sheet="*", id=column).keys[column]) == {"a", "b"}


def test_months_name_no_store(tmp_path):
    sales = shops(["a"])
    with pytest.raises(InputError, match="no column 'store'"):
        load(save(tmp_path, {"sales Jan 2025.csv": sales[:26], "sales Feb 2025.csv": sales[26:]}))


def test_such_files_are_never_added_in_silence(tmp_path):
    logs = save(tmp_path, {f"{store}.csv": rows for store, rows in LOG.groupby("store")})
    assert "add file or sheet to --id" in load(logs, id=None).warnings[0]
    with pytest.raises(InputError, match="add file or sheet to --id"):
        load(save(tmp_path, {f"{store}.csv": rows for store, rows in shops().groupby("store")}), id=None)

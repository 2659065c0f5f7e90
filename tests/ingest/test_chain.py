"""Frames to blocks of series."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import DAYS, load, of, shops, total

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Panel
from shelfcast.ingest import read


def test_absent_blank_and_zero_stay_apart():
    sales = shops().drop(1)
    sales.loc[[2, 3], "sales"] = [np.nan, 0]
    before = sales.copy()
    chain = load(sales)
    np.testing.assert_array_equal(of(chain, "a").sales[0, :5], [1, np.nan, np.nan, 0, 5])
    assert list(np.flatnonzero(of(chain, "a").blank)) == [2]
    assert of(chain, "b").closed.shape == (1, 45) and chain.rows == 83 and not chain.warnings
    pd.testing.assert_frame_equal(sales, before)


def test_hashes_depend_on_the_text_of_the_ids_alone():
    def hash_of(names, name):
        return of(load(shops(names)), name).hashes.item()

    assert hash_of([7, 8], 7) == hash_of(["x", "7"], "7") == hash_of([7.0, np.nan], 7) != hash_of(["007"], "007")


def test_blocks_are_even_ranges_of_hashes_whatever_the_row_order():
    sales = shops(range(2500), DAYS[:3])
    chain, shuffled = load(sales), load(sales.sample(frac=1, random_state=0))
    assert [len(block) for block in chain.blocks] == [833, 834, 833]
    whole, again = Panel.stack(chain.blocks), Panel.stack(shuffled.blocks)
    assert (whole.hashes[1:] > whole.hashes[:-1]).all() and whole.keys.equals(again.keys)
    np.testing.assert_array_equal(again.sales[:, 0], 3 * whole.keys.store + 1)


def test_sums_are_the_same_to_the_bit_in_any_row_order():
    sales = shops().assign(sales=np.random.default_rng(0).lognormal(0, 5, 84))
    first, second = (load(rows, freq="W-SUN").blocks[0].sales for rows in (sales, sales.sample(frac=1, random_state=1)))
    assert first.tobytes() == second.tobytes() and first.sum() == pytest.approx(sales.sales.sum())


@pytest.mark.parametrize("dtype", ["int16", "Int64", "category", "string", "float64", "int64[pyarrow]"])
def test_keys_keep_their_dtype(dtype):
    sales = shops([3, -5]).astype({"store": dtype})
    keys = load(sales).blocks[0].keys
    assert keys.store.dtype == sales.store.dtype and set(keys.store) == set(sales.store)


def test_a_blank_id_is_a_series_of_its_own():
    sales = pd.concat([shops(["a", None]).assign(item=item) for item in ("x", None)])
    chain = load(sales, id="store,item")
    assert len(chain.blocks[0]) == 4 and total(chain) == sales.sales.sum()


def test_a_single_series_needs_no_id():
    chain = read(shops(["a"]).set_index("date")[["sales"]], Settings(horizon=3))
    assert chain.blocks[0].keys.shape == (1, 0) and chain.settings.id == () and total(chain) == 903


def test_dask_and_xarray_objects():
    import dask.dataframe as dd

    array = shops().set_index(["store", "date"]).sales.to_xarray()
    by_series = array.rename(store="series").drop_vars("series").assign_coords(store=("series", ["a", "b"]))
    for sales in (dd.from_pandas(shops(), npartitions=3), array, by_series):
        np.testing.assert_array_equal(of(read(sales, Settings(horizon=3)), "b").sales[0], np.arange(43, 85))


@pytest.mark.parametrize(
    ("sales", "options", "message"),
    [
        (shops(), {"target": "sale"}, "--target.*'sale'.*Did you mean sales.*store, date, sales"),
        (shops(), {"known": "sales"}, "both --target and --known"),
        (shops().rename(columns={"sales": "x"}).assign(z=1), {"target": None}, r"(?s)--target.*x: 1, 2, 3"),
        (shops().assign(region=["N"] * 83 + ["S"]), {"attributes": "region"}, "'region' must be constant.*line 85"),
        (shops().assign(sales=np.nan), {}, "no value in its column 'sales'"),
        (shops()[:0], {}, "no rows"),
        (shops().assign(date=range(84)), {}, "'0' in date is not a date"),
        (shops().assign(sales=["many"] * 6 + [1] * 78), {}, "6 of the 84 rows"),
        (pd.concat([shops(), shops().sales], axis=1), {}, "more than one column 'sales'"),
        ({"store": []}, {}, "DataFrame"),
    ],
)
def test_a_fault_is_named(sales, options, message):
    with pytest.raises(InputError, match=message):
        load(sales, **options)


def test_a_receipt_number_as_an_id_is_refused():
    log = pd.DataFrame({"store": range(300_000), "date": np.resize(pd.date_range("2022", periods=999), 300_000)})
    with pytest.raises(InputError, match=r"300,000 series of 1,002 periods.*Check --id"):
        load(log, target=None, count=True)


def test_a_log_without_quantities_is_counted():
    log = shops().drop(columns="sales").sample(500, replace=True, random_state=0)
    chain = load(log, target=None, count=True, freq="D")
    assert total(chain) == 500 and of(chain, "a").sales[0, 3] == ((log.store == "a") & (log.date == DAYS[3])).sum()


def test_returns_are_netted():
    log = pd.concat([shops().assign(sales=units, receipt=units) for units in (5, -2)])
    assert (load(log).blocks[0].sales == 3).all()

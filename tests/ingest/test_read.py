"""Frames to blocks: series, columns, copies and rejected rows."""

import numpy as np
import pandas as pd
import pytest

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Panel
from shelfcast.ingest import read

DAYS = pd.date_range("2025-01-06", periods=42)
AHEAD = pd.date_range("2025-02-17", periods=3)


def shops(names=("a", "b"), dates=DAYS):
    """Sales count up from 1, series after series."""
    frame = pd.MultiIndex.from_product([names, dates], names=["store", "date"]).to_frame(index=False)
    return frame.assign(sales=np.arange(1.0, len(frame) + 1))


def load(sales, **options):
    return read(sales, Settings.of({"id": "store", "time": "date", "target": "sales", "horizon": 3, **options}))


def of(chain, store):
    """The panel of one series."""
    whole = Panel.stack(chain.blocks)
    return whole.take(np.flatnonzero(whole.keys[chain.settings.id[0]] == store))


def total(chain):
    return sum(np.nansum(block.sales) for block in chain.blocks)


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


def test_columns_are_inferred_where_one_reading_is_possible():
    sales = pd.concat([shops().assign(item=item, promo=0) for item in "xy"]).rename(columns={"date": "Day"})
    settings = read(sales, Settings(horizon=3)).settings
    assert (settings.id, settings.time, settings.target) == (("store", "item"), "Day", "sales")
    assert (settings.freq, settings.season, settings.format) == ("D", (7,), "csv")
    assert read(shops([1, 2]), Settings(horizon=3)).settings.id == ("store",)


def test_options_take_the_spelling_of_the_input():
    sales = shops().assign(region="N", land="DE").set_axis(["Store ", "DATE", " Sales", "Region", "Land"], axis=1)
    settings = load(sales, totals=["region,store"], country="land").settings
    assert (settings.id, settings.time, settings.target) == (("Store ",), "DATE", " Sales")
    assert (settings.attributes, settings.totals) == (("Land", "Region"), (("Region", "Store "),))
    assert settings.country == "Land" and load(shops(), country="DE").settings.country == "DE"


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


def test_a_few_bad_rows_are_set_aside():
    dates = pd.to_datetime([None, "2025-01-07", "2026-01-07", "1970-01-01"])
    chain = load(pd.concat([shops(), pd.DataFrame({"store": "c", "date": dates, "sales": [1, np.inf, 1, 1]})]))
    assert list(chain.rejected.line) == [86, 87, 88, 89] and "Rejected 4 rows" in chain.warnings[0]
    assert [reason.split(" is ")[1][:9] for reason in chain.rejected.reason] == [
        *("not a dat", "not a fin", "far from ", "far from ")
    ]
    assert chain.timeline.end == 42 and len(chain.blocks[0]) == 2


def test_a_second_season_is_not_far_from_the_first():
    assert load(shops(dates=DAYS.append(DAYS[:20] + pd.Timedelta(days=364)))).rejected.empty


@pytest.mark.parametrize("freq", [None, "W-SUN"])
@pytest.mark.parametrize(("duplicates", "extra"), [("auto", 0), ("drop", 0), ("sum", 6)])
def test_copies_in_a_table_of_totals(duplicates, extra, freq):
    chain = load(pd.concat([shops(), shops()[:3]]), duplicates=duplicates, freq=freq)
    assert total(chain) == 3570 + extra and any("Dropped 3 rows" in text for text in chain.warnings) == (not extra)


def test_copies_in_a_log_are_sales():
    log = pd.concat([shops().assign(sales=units) for units in (1, 1, 2)])
    assert total(load(log)) == 4 * 84 and total(load(log, duplicates="drop")) == 3 * 84


def test_rows_that_differ_in_a_column_that_nothing_reads_are_no_copies():
    assert total(load(pd.concat([shops().assign(till=till) for till in (1, 2)]))) == 2 * 3570


def test_copies_that_could_be_either_stop_the_run():
    with pytest.raises(InputError, match="--duplicates"):
        load(pd.concat([shops(), shops()[:9]]).assign(sales=1))

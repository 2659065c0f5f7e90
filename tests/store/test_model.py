"""The stored model: what it holds, and that a result stays true to it."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shops import DAYS, HORIZON, chain, forecast, quick, random, shop

import shelfcast
from shelfcast.core.model_schema import MODEL_TABLES
from shelfcast.store.parts import from_column, to_column


def spelled(kind):
    if pa.types.is_list(kind):
        return spelled(kind.value_type) + "[]"
    return {"float": "float32", "double": "float64", "string": "text"}.get(str(kind), str(kind))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Between them these runs have every column."""
    days = pd.date_range(end="2024-06-30", periods=420 + HORIZON)
    sales = chain(8, days).assign(region=lambda t: t.shop < "s4", area=lambda t: 10 + t.shop.str[1].astype(int))
    sales = sales.assign(warmth=random(1).normal(size=len(sales)), visits=sales.units, kind=sales.day.dt.day_name())
    paid = sales.day.isin(pd.date_range(days[0], days[-1], freq="BME"))
    sales["units"] = (sales.units * (1 + paid)).mask(sales.day >= days[-HORIZON])
    events = pd.DataFrame({"date": days[[20, -3]], "event": "fair/50%"})
    rich = {"known": ["warmth", "kind"], "past": "visits", "country": "CN", "events": events, "totals": "region"}
    rich["overrides"] = pd.DataFrame({"shop": ["s1"], "factor": [2]})
    folder = tmp_path_factory.mktemp("models")
    forecast(sales, **rich, attributes="area", backtest=1, out=folder / "rich")
    peaked = shop("a").assign(units=lambda t: t.units * (1 + t.day.isin(DAYS[-30:-15])))
    quick(peaked, models=["seasonal-naive", "statsforecast:Naive"], out=folder / "other")
    return folder


@pytest.mark.parametrize("table", MODEL_TABLES)
def test_every_column_is_declared_with_its_type(table, folders):
    declared = {
        re.escape(f"{section.path}/{name}".lstrip("/")).replace(r"\*", "[^/]*"): kind
        for section in MODEL_TABLES[table][1]
        for name, kind in section.columns.items()
    }
    unseen = set(declared)
    for file in folders.glob(f"*/.shelfcast/run-*/{table}-*.parquet"):
        for column in pq.read_schema(file):
            (pattern,) = (one for one in declared if re.fullmatch(one, column.name))
            assert spelled(column.type) == declared[pattern], column.name
            unseen.discard(pattern)
    # A level has a weight only where it has shown a gain.
    assert unseen <= {"global_model/level_weights/[^/]*"}


def test_a_run_holds_only_parquet_and_json(folders):
    assert {file.suffix for file in folders.glob("*/.shelfcast/run-*/*")} == {".parquet"}


@pytest.mark.parametrize("run", ["rich", "other"])
def test_a_loaded_model_gives_exactly_its_own_forecast(run, folders):
    result = shelfcast.load(folders / run)
    again = result.predict()
    assert again.forecast.equals(result.forecast) and again.totals.equals(result.totals) and again.difference.empty


def test_holidays_keep_their_names_whatever_the_package_says_later(folders, monkeypatch):
    monkeypatch.setattr("holidays.country_holidays", lambda *_, **__: 1 / 0)
    result = shelfcast.load(folders / "rich")
    assert result.predict().difference.empty and "</html>" in result.explain(shop="s0")


@pytest.mark.parametrize("shape", [(3,), (3, 4), (2, 3, 4), (3, 0)])
@pytest.mark.parametrize("kind", [np.float32, np.int16, bool])
def test_an_array_comes_back_from_its_column(shape, kind):
    values = random(0).integers(0, 3, shape).astype(kind)
    back = from_column(pa.chunked_array([to_column(values)]))
    assert back.dtype == values.dtype and np.array_equal(back, values)


def test_an_edited_table_is_not_saved_and_reaches_no_other_answer(tmp_path):
    result = quick(chain())
    wanted = result.forecast.copy()
    result.forecast.loc[result.forecast.shop == "s0", "forecast"] *= 2
    with pytest.raises(shelfcast.InputError, match="'forecast' has been edited"):
        result.save(tmp_path / "run")
    assert not (tmp_path / "run").exists() and result.predict().forecast.equals(wanted)
    assert float(result.dataset.forecast.sum()) == pytest.approx(wanted.forecast.sum())


def test_an_edit_by_way_of_the_mapping_of_tables_is_caught_too(tmp_path):
    result = quick(chain())
    result.tables["totals"]["forecast"] *= 2
    with pytest.raises(shelfcast.InputError, match="'totals' has been edited"):
        result.save(tmp_path)


def test_a_table_that_was_sorted_or_given_a_column_is_saved_as_it_was_made(tmp_path):
    result = quick(chain())
    wanted = result.forecast.copy()
    result.forecast.sort_values("forecast", inplace=True)
    result.forecast["week"] = 1
    result.save(tmp_path)
    assert shelfcast.load(tmp_path).forecast.equals(wanted)


def test_a_result_whose_folder_was_replaced_keeps_what_it_has_read_and_explains_the_rest(tmp_path):
    made = quick(chain(), out=tmp_path / "run")
    loaded = shelfcast.load(tmp_path / "run")
    wanted = loaded.forecast
    quick(chain(2, DAYS[:100]), out=tmp_path / "run")
    assert loaded.forecast is wanted and made.predict().forecast.equals(wanted)
    asks = [loaded.predict, loaded.summary, loaded.report, loaded.plot, lambda: loaded.save(tmp_path / "copy")]
    for ask in [*asks, lambda: loaded.totals, lambda: loaded.components, lambda: loaded.dataset]:
        with pytest.raises(shelfcast.InputError, match="a later run has replaced"):
            ask()
    assert not (tmp_path / "copy").exists() and "a later run has replaced" in repr(loaded)

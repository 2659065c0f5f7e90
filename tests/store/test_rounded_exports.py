"""Text exports have the digits that mean something, and still add up."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, chain, quick, shop

import shelfcast
from shelfcast.core.rounding import rounded, rounded_parts
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions

SALES = pd.concat([chain(12, DAYS[-60:]), shop("s99", dates=DAYS[-60:])[:20]], ignore_index=True)
# Weighed goods, under ids that are fractions too.
SALES = SALES.assign(shop=SALES.shop.str[1:].astype(int) + 0.0625, units=SALES.units / 7.3)
SALES = SALES.assign(aisle=np.where(SALES.shop < 5, "near", "far"))
OPTIONS = {"totals": "aisle", "components": True, "backtest": 1, "cover": "2..4", "quantiles": [0.1, 0.9]}


def test_small_values_keep_three_digits_and_order_is_kept():
    values = np.array([119.21362686018952, 0.12345, 0.000012345, -0.9996, -1e-17, np.nan])
    np.testing.assert_array_equal(rounded(values), [119.21, 0.123, 0.0000123, -1, 0, np.nan])
    assert (np.diff(rounded(np.geomspace(1e-9, 1e9, 100_000))) >= 0).all()


def test_parts_add_up_to_their_rounded_sum():
    parts = np.array([1.003, 2.003, 3.004, 0.00123, -0.00123, 0.0104, 0.00004])
    assert list(rounded_parts(parts, np.array([0, 3, 5]))) == [1, 2, 3.01, 0.00123, -0.00123, 0.0104, 0]
    assert sorted(rounded_parts(np.full(50, 1.004), np.array([0]))) == [1] * 30 + [1.01] * 20


@pytest.mark.parametrize(("form", "large"), [("csv", False), ("csv", True), ("xlsx", False)])
def test_totals_and_components_add_up_and_what_was_given_stays_exact(form, large, tmp_path, monkeypatch):
    if large:
        monkeypatch.setattr(chains, "BLOCK_SERIES", 5)
        monkeypatch.setattr(partitions, "HELD_CELLS", 100)
    result = quick(SALES, **OPTIONS, format=form, out=tmp_path)

    def read(name):
        file = tmp_path / f"{name}.{form}"
        return pd.read_csv(file, float_precision="round_trip") if form == "csv" else pd.read_excel(file)

    forecast, totals = read("forecast"), read("totals")
    assert list(forecast.forecast) == list(result.forecast.forecast.round(2))
    assert list(forecast.shop) == list(result.forecast.shop)
    assert list(read("backtest").actual.dropna()) == pytest.approx(list(result.backtest.actual.dropna()), rel=1e-15)
    parts = read("components").groupby(["shop", "day"], sort=False).units.sum()
    assert list(parts) == pytest.approx(list(forecast.forecast), abs=1e-9)
    near = forecast[forecast.shop < 5]
    for sums, rows in (totals[totals.level == "total"], forecast), (totals[totals.aisle == "near"], near):
        assert list(sums.forecast) == pytest.approx(list(rows.groupby("day").forecast.sum()), abs=1e-9)

    statuses = dict(zip(result.series.shop, result.series.status, strict=True))
    assert len(set(statuses.values())) > 1
    shelfcast.load(tmp_path).predict(out=tmp_path / "asked")
    for cover in read("cover"), read("asked/cover"):
        assert dict(zip(cover.shop, cover.status, strict=True)) == statuses
        assert set(pd.to_datetime(cover["from"])) == {AHEAD[1]} and set(pd.to_datetime(cover["to"])) == {AHEAD[3]}
    assert list(result.cover.set_index("shop").sum().index) == ["forecast", "p10", "p90"]


def test_parquet_is_exact(tmp_path):
    result = quick(SALES, format="parquet", out=tmp_path)
    assert pd.read_parquet(tmp_path / "forecast.parquet").equals(result.forecast)

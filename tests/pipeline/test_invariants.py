"""What always holds, on seeded random chains with awkward series in them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shops import DAYS, chain, forecast, series

from shelfcast.ingest import chain as reader
from shelfcast.workflows import training

NUMBERS = ["forecast", "p10", "p90"]
seeded = settings(deadline=None, derandomize=True, database=None)

KINDS = {
    "steady": lambda rng, n: rng.normal(100, 10, n).round(),
    "slow": lambda rng, n: rng.poisson(0.3, n),
    "wild": lambda rng, n: rng.lognormal(2, 2, n),
    "falling": lambda rng, n: np.linspace(90, 0, n),
    "constant": lambda rng, n: np.full(n, 3),
    "zero": lambda rng, n: np.zeros(n),
    "huge": lambda rng, n: rng.normal(1e14, 1e13, n),
    "tiny": lambda rng, n: rng.uniform(0, 1e-6, n),
    "blank": lambda rng, n: np.where(rng.random(n) < 0.6, np.nan, 5),
    "returns": lambda rng, n: rng.poisson(4, n) * np.where(rng.random(n) < 0.03, -1, 1),
    "signed": lambda rng, n: rng.normal(0, 5, n),
    "stopped": lambda rng, n: rng.poisson(20, n) * (np.arange(n) < n / 3),
}


@st.composite
def chains(draw, least=2):
    rng, periods = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(least, 150))
    parts = [series("anchor", rng.poisson(30, periods))]
    for place, kind in enumerate(draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=8))):
        part = series(f"{kind} {place}", KINDS[kind](rng, int(rng.integers(1, periods + 1))))
        parts.append(part[(rng.random(len(part)) > rng.choice([0, 0.2])) | (part.index == 0)])
    return pd.concat(parts, ignore_index=True)


def assert_same(first, second):
    assert len(first) == len(second) > 0
    np.testing.assert_allclose(first[NUMBERS], second[NUMBERS], rtol=1e-6)


@settings(seeded, max_examples=60)
@given(chains(), st.integers(1, 40))
def test_every_series_gets_sane_numbers_that_add_up(sales, horizon):
    result = forecast(sales, horizon=horizon, freq="D", backtest=2)
    assert len(result.forecast) == sales.shop.nunique() * horizon
    for table in (result.forecast, result.backtest, result.totals):
        assert np.isfinite(table[NUMBERS]).all(axis=None) and (table.p10 <= table.p90).all()
    negatives = (sales.units < 0).groupby(sales.shop).mean()
    assert (result.forecast[result.forecast.shop.map(negatives) < 0.1][NUMBERS] >= 0).all(axis=None)
    np.testing.assert_allclose(
        result.totals.forecast, result.forecast.groupby("day").forecast.sum(), rtol=1e-9, atol=1e-9
    )
    assert ((result.series.status == "ok") == (result.series.reason == "")).all()
    assert "per second" in result.summary()


@settings(seeded, max_examples=12)
@given(chains(least=60), st.integers(3, 12))
def test_a_backtest_window_equals_a_run_that_ended_at_its_origin(sales, horizon):
    backtest = forecast(sales, horizon=horizon, backtest=2).backtest
    origin = backtest.origin.min()
    earlier = forecast(sales[sales.day <= origin], horizon=horizon, freq="D", backtest=0).forecast
    window = backtest[backtest.origin == origin]
    assert_same(window, earlier[earlier.shop.isin(window.shop)])


@settings(seeded, max_examples=8)
@given(chains(least=30), st.integers(0, 100))
def test_row_order_workers_and_backtest_change_nothing(sales, seed):
    first = forecast(sales, workers=1, backtest=0)
    second = forecast(sales.sample(frac=1, random_state=seed), workers=3, backtest=2)
    assert_same(first.forecast, second.forecast)
    assert_same(first.totals, second.totals)


@pytest.fixture
def small_pilot(monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_SERIES", 12)


def test_the_size_of_blocks_changes_nothing(small_pilot, monkeypatch):
    whole = forecast(chain(30), backtest=1)
    monkeypatch.setattr(reader, "BLOCK_SERIES", 7)
    cut = forecast(chain(30), backtest=1)
    for name in ("forecast", "backtest", "totals"):
        assert_same(getattr(whole, name), getattr(cut, name))
    pd.testing.assert_frame_equal(whole.accuracy, cut.accuracy)


def test_series_that_start_later_do_not_displace_an_earlier_pilot(small_pilot):
    newcomers = [series(f"new {i}", [500, 600, 700]) for i in range(40)]
    first, second = (forecast(sales, backtest=1).backtest for sales in (chain(30), pd.concat([chain(30), *newcomers])))
    assert second.day.min() < DAYS[-3]
    assert_same(first, second)


def test_an_active_client_runs_the_tasks_and_gives_the_same_numbers():
    from distributed import Client, get_task_stream

    local = forecast(chain(), backtest=1)
    with (
        Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"),
        get_task_stream() as stream,
    ):
        remote = forecast(chain(), backtest=1)
    assert any(str(task["key"]).startswith("fit-") for task in stream.data)
    assert_same(local.forecast, remote.forecast)

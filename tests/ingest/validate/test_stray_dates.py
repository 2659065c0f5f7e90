"""A few rows before or after the rest do not decide where the history begins or ends."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import load, shops

YEAR = pd.date_range(end="2025-06-29", periods=200)
DAY = pd.Timedelta(1, "D")


def chain_of(count, dates=YEAR):
    return shops([f"s{number}" for number in range(count)], dates)


def with_rows(sales, dates, stores="s0"):
    return pd.concat([sales, pd.DataFrame({"store": stores, "date": dates, "sales": 5.0})], ignore_index=True)


def span(chain):
    return chain.timeline.dates[0], chain.timeline.dates[chain.timeline.end - 1], len(chain.rejected)


@pytest.mark.parametrize("series", [1, 2, 3, 40])
@pytest.mark.parametrize("days", [4, 9, 86, -4, -9, -86])
def test_a_mistyped_row_at_any_distance(series, days):
    sales = chain_of(series)
    sales.loc[100, "date"] = YEAR[-1 if days > 0 else 0] + days * DAY
    assert span(load(sales)) == (YEAR[0], YEAR[-1], 1)


@pytest.mark.parametrize(("freq", "periods"), [("W-SUN", 60), ("W-MON", 20), ("MS", 24), ("ME", 24), ("B", 100)])
@pytest.mark.parametrize("series", [3, 40])
@pytest.mark.parametrize("steps", [4, 10])
def test_a_stray_row_on_other_calendars(freq, periods, series, steps):
    dates = pd.date_range("2023-01-02", periods=periods + steps, freq=freq)
    chain = load(with_rows(chain_of(series, dates[:periods]), dates[-1:]))
    assert span(chain) == (dates[0], dates[periods - 1], 1) and chain.timeline.freq == freq


@pytest.mark.parametrize(
    ("days", "stores"),
    [
        ([5, 30, 31, 70], list("abcd")),
        ([30, 30, 30], ["s0", "s1", "s2"]),
        ([30, 31, 32], "s0"),
        ([30, 61, 91, 122], "s0"),
        (list(range(8, 90, 9)), [f"s{number}" for number in range(10)]),
    ],
)
def test_several_stray_rows_at_both_ends(days, stores):
    steps = pd.to_timedelta(days, "D")
    sales = with_rows(with_rows(chain_of(40), YEAR[-1] + steps, stores), YEAR[0] - steps, stores)
    assert span(load(sales)) == (YEAR[0], YEAR[-1], 2 * len(days))


def test_one_empty_day_sets_a_lone_row_apart_from_a_chain():
    assert span(load(with_rows(chain_of(3), [YEAR[-1] + 2 * DAY]))) == (YEAR[0], YEAR[-1], 1)


def test_a_stray_receipt_in_a_till_log():
    random = np.random.default_rng(0)
    moments = YEAR.repeat(30) + pd.to_timedelta(random.integers(8 * 3600, 20 * 3600, 6000), "s")
    log = pd.DataFrame({"store": random.choice(list("abc"), 6000), "date": moments, "sales": 1.0})
    assert span(load(with_rows(log, [moments[-1] + 12 * DAY] * 3, list("abc")))) == (YEAR[0], YEAR[-1], 3)


@pytest.mark.parametrize("series", [3, 40])
@pytest.mark.parametrize("days", [[1], [1, 2, 3], range(1, 30), range(10, 20), [1, 3, 4, 7, 9, 10]])
def test_a_store_that_reports_alone_counts(series, days):
    steps = pd.to_timedelta(list(days), "D")
    sales = with_rows(with_rows(chain_of(series), YEAR[-1] + steps), YEAR[0] - steps)
    assert span(load(sales)) == (YEAR[0] - steps[-1], YEAR[-1] + steps[-1], 0)


def test_mondays_first_row_counts_in_a_chain_that_shuts_on_sundays():
    assert load(with_rows(chain_of(40, YEAR[YEAR.dayofweek < 6]), [YEAR[-1] + DAY])).rejected.empty


@pytest.mark.parametrize(("series", "days"), [(3, 1), (40, 1), (2, 2), (1, 3)])
def test_a_chain_that_reopens_counts(series, days):
    dates = YEAR.append(pd.date_range("2025-08-01", periods=days))
    assert span(load(chain_of(series, dates))) == (YEAR[0], dates[-1], 0)


def test_a_sparse_series_keeps_its_first_and_last_sale():
    for seed in range(30):
        gaps = np.random.default_rng(seed).geometric(0.15, 60)
        gaps[[1, -1]] = 2 * gaps.max()
        assert load(shops(["a"], YEAR[0] + pd.to_timedelta(gaps.cumsum(), "D"))).rejected.empty, seed


def test_as_of_says_that_a_lone_row_is_history():
    sales = with_rows(chain_of(40), [pd.Timestamp("2025-07-09")])
    assert span(load(sales, as_of="2025-07-09"))[1:] == (pd.Timestamp("2025-07-09"), 0)

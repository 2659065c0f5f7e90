"""Whether a gap in `compare` is noise."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from shops import DAYS, chain

import shelfcast
from shelfcast.evaluate.significance import Losses, margins
from shelfcast.ingest import chain as chains
from shelfcast.report import verdict

TESTS = Path(__file__).parents[1]
found = runpy.run_path(str(TESTS.parent / "benchmarks/significance.py"))["found"]


def sample(series=6, periods=28):
    draw = np.random.default_rng(0)
    actual = draw.uniform(50, 150, (series, periods))
    return actual, list(actual + draw.normal(0, 10, (3, series, periods)))


def test_the_margin_is_that_of_a_paired_t_test_on_the_windows():
    actual, forecasts = sample()
    behind, margin = margins(Losses.of(actual, forecasts), 0, 7)
    first, second = (np.abs(one - actual).sum(axis=0).reshape(4, 7).sum(axis=1) for one in forecasts[:2])
    ends = 400 * np.array(stats.ttest_rel(second, first).confidence_interval()) / actual.sum()
    assert [behind[1] - margin[1], behind[1] + margin[1]] == pytest.approx(ends)


@pytest.mark.parametrize("horizon", [7, 28])
def test_blocks_add_up_and_unscored_periods_count_for_nothing(horizon):
    actual, forecasts = sample()
    whole = margins(Losses.of(actual, forecasts), 1, horizon)
    actual = np.pad(actual, ((0, 1), (0, horizon)), constant_values=np.nan)
    forecasts = [np.pad(one, ((0, 1), (0, horizon))) for one in forecasts]
    blocks = [Losses.of(actual[rows], [one[rows] for one in forecasts]) for rows in (slice(2), slice(2, None))]
    np.testing.assert_allclose(margins(Losses.add(blocks), 1, horizon), whole)


@pytest.mark.parametrize(("windows", "horizon"), [(3, 14), (12, 1), (1, 14)])
def test_errors_that_persist_and_go_together_raise_few_false_alarms(windows, horizon):
    assert found(windows, horizon, "both", 0, trials=300) < 0.08


def test_a_real_difference_is_found():
    assert found(6, 14, "both", 0.2, trials=50) > 0.9 and found(1, 14, "independent", 0.2, trials=50) > 0.9


def test_one_value_or_no_sales_cannot_be_judged():
    actual, forecasts = sample(1, 1)
    assert np.isnan(margins(Losses.of(actual, forecasts), 0, 1)[1]).all()
    actual, forecasts = sample()
    assert np.isnan(margins(Losses.of(0 * actual, forecasts), 0, 7)).all()


@pytest.mark.parametrize(
    ("margin", "windows", "words"),
    [
        (0.1, 3, 'No clear winner: "a" and "b"'),
        (0.01, 3, '"a" wins'),
        (0.01, 1, '"a" leads on these dates'),
        (np.nan, 1, "too short"),
    ],
)
def test_a_winner_is_named_only_beyond_the_noise(margin, windows, words):
    wapes = np.array([11.76, 11.78, 11.5])
    ranking = pd.DataFrame({"name": ["a", "b", "naive"], "wape": wapes, "mae": wapes, "behind": wapes - 11.76})
    said = verdict.of(ranking.assign(margin=margin), {"scored_windows": windows})
    assert words in " ".join([said.headline, *said.details])
    assert ("beats every combination" in said.details[-1]) == (margin > 0)


def test_compare_tells_a_tie_from_a_loss_whatever_the_blocks(monkeypatch):
    sales = chain(5, DAYS[-90:]).drop(index=[30, 31, 115])
    promo = np.random.default_rng(0).random(len(sales)) < 0.3
    sales = sales.assign(promo=promo, units=sales.units * (1 + promo))
    options = {"horizon": 7, "backtest": 4, "id": "shop", "correct": False, "models": "ets"}
    study = shelfcast.compare(sales, vary=["known=promo,none", "fill=mean,arima"], **options)
    rows = study.comparison.query("level == 'series'")
    assert list(rows.behind) == pytest.approx(list(rows.wape - rows.wape.min()), abs=1e-4)
    assert list(rows.behind <= rows.margin) == list(rows.known == "promo")
    assert all("No clear winner" in text and "within the noise" in text for text in (study.summary(), study.report()))
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
    again = shelfcast.compare(sales, vary=["known=promo,none", "fill=mean,arima"], **options)
    assert list(again.comparison.margin) == pytest.approx(list(study.comparison.margin), abs=1e-4)


def test_a_comparison_of_format_1_names_no_winner_and_says_why():
    study = shelfcast.load(TESTS / "stored/format-1/compare")
    assert "by more than the noise" not in study.report() and "Run compare again" in study.report()

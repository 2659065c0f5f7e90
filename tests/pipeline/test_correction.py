"""The forest, the quantiles, cover and totals."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, forecast, random, series, shop, truth

from shelfcast.core.groups import Sums
from shelfcast.execution.scheduler import Scheduler, task
from shelfcast.pipeline.distribution.noise import Noise
from shelfcast.pipeline.hierarchy.quantiles import SumErrors
from shelfcast.pipeline.hierarchy.reconcile import give, pull
from shelfcast.pipeline.residual.weight import choose_weight

ALL = DAYS.append(AHEAD)


def with_outcome(sales, **options):
    result = forecast(sales[sales.day < AHEAD[0]], backtest=0, **options)
    return result, sales[sales.day >= AHEAD[0]]


def test_the_forest_corrects_a_poor_model_and_says_what_it_used():
    result = forecast(chain(20, noise=0.2), models=["seasonal-naive"], backtest=2)
    wape = result.accuracy.query("level == 'series'").set_index("method").wape
    assert result.info["forest_weight"] > 0.8 and wape["final"] < 0.85 * wape["uncorrected"]
    used = result.importance.query("stage == 'forest'")
    assert used.importance.sum() == pytest.approx(100) and 0.2 < used.oob_score.iloc[0] < 0.6


def test_a_constant_series_is_not_corrected_for_the_errors_of_others():
    growing = [series(i, np.linspace(10, 100, 203) ** 2 * random(i).normal(1, 0.1, 203)) for i in range(9)]
    rows = forecast(pd.concat([*growing, series(9, [7] * 203)]), backtest=0).forecast.query("shop == 9")
    np.testing.assert_allclose(rows[["forecast", "p10", "p90"]], 7, rtol=0.005)


@pytest.mark.parametrize(("truth", "wanted"), [(1, 1), (0.3, 0.3), (0, 0), (-1, 0)])
def test_the_weight_follows_origins_that_agree(truth, wanted):
    moves = random(0).normal(size=(10, 2000))
    errors = truth * moves + random(1).normal(size=moves.shape)
    assert choose_weight(errors, moves, np.ones_like(moves), prior=0.6) == pytest.approx(wanted, abs=0.03)


def test_the_weight_stays_near_its_prior_where_origins_disagree():
    moves = np.ones((4, 100))
    assert choose_weight(moves * [[9], [-9], [8], [-8]], moves, moves, prior=0.6) == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "counts"])
def test_quantiles_hold(draw):
    rng, shape = random(draw), (300, len(ALL))
    values = {
        "normal": rng.normal(100, 10, shape),
        "lognormal": rng.lognormal(3, 0.8, shape),
        "counts": rng.poisson(1.5, shape),
    }
    result, outcome = with_outcome(pd.concat(series(i, row, ALL) for i, row in enumerate(values[draw])))
    rows = result.forecast.merge(outcome)
    assert (rows.units > rows.p90).mean() < 0.13 and (rows.units >= rows.p90).mean() > 0.07
    assert (rows.units < rows.p10).mean() < 0.13 and (rows.units <= rows.p10).mean() > 0.07


def test_bands_widen_with_the_horizon_and_past_what_was_tested():
    walks = random(2).normal(size=(2000, 20)).cumsum(axis=1)
    walks[:, 10:] = np.nan
    ones = np.ones_like(walks)
    high = (
        SumErrors(100 + walks, 100 * ones, ones).quantiles([0.9], walks.shape[1]).around(100 * ones[:1], ones[:1])[0, 0]
        - 100
    )
    np.testing.assert_allclose(high[[3, 9]], 1.28 * np.sqrt([4, 10]), rtol=0.1)
    assert (np.diff(high) > 0).all() and high[19] > 1.28 * np.sqrt(20)


def test_cover_holds_its_service_level_in_whole_units():
    sales = pd.concat(series(i, random(i).poisson(2, len(ALL)), ALL) for i in range(400))
    result, outcome = with_outcome(sales, cover="3..7", quantiles=[0.95])
    cover, demand = result.cover.set_index("shop"), outcome[outcome.day >= AHEAD[2]].groupby("shop").units.sum()
    np.testing.assert_allclose(cover.forecast, result.forecast.query("day >= @AHEAD[2]").groupby("shop").forecast.sum())
    assert 0.93 < (demand <= cover.p95).mean() < 0.99 and (cover.p95 % 1 == 0).all()


@pytest.mark.parametrize(("shared", "deviation"), [(0, 10 * 30**0.5), (1, 300)])
def test_a_totals_band_knows_whether_series_err_together(shared, deviation):
    noise = random(3).normal(0, 10, (30, 203))
    sales = pd.concat(series(i, 100 + noise[0 if shared else i]) for i in range(30))
    totals = forecast(sales, backtest=0).totals
    assert (totals.p90 - totals.p10).mean() == pytest.approx(2.56 * deviation, rel=0.3)


def test_totals_add_up_at_every_level_and_keep_the_keys_values():
    sales = chain(6).assign(
        region=lambda t: t.shop.str[1].astype(int) % 2, kind=lambda t: np.where(t.shop < "s3", "a", "b")
    )
    result = forecast(sales, totals=["region", ["region", "kind"]], backtest=1)
    rows = result.forecast.merge(sales[["shop", "region", "kind"]].drop_duplicates())
    for level, keys in {"total": [], "region": ["region"], "region/kind": ["region", "kind"]}.items():
        totals = result.totals[result.totals.level == level]
        np.testing.assert_allclose(totals.forecast, rows.groupby([*keys, "day"]).forecast.sum())
        assert (totals.p10 < totals.forecast).all() and (totals.forecast < totals.p90).all()
        assert result.accuracy.query("level == @level and method == 'final'").wape.item() < 5
    assert str(result.totals.region.dtype) == "Int64"


def test_series_move_to_meet_a_direct_forecast_and_the_surest_move_least():
    ids, values, spread = np.zeros(3, np.uint64), np.full((3, 1), 100.0), np.array([[0.0], [10], [20]])
    room = give(values, spread)
    moves = pull(np.array([[315.0]]), Sums.of(ids, forecast=values, give=room)).of(ids) * room
    np.testing.assert_allclose(moves[:, 0], [0, 5, 10])


def test_series_move_towards_a_total_that_sees_their_trend(monkeypatch):
    monkeypatch.setattr("shelfcast.pipeline.residual.examples._LEAST_ROWS", np.inf)  # The forest would see it first.
    sales = pd.concat(series(i, random(i).poisson(20 + np.arange(203) / 10)) for i in range(30))
    result = forecast(sales, models=["statsforecast:HistoricAverage"], backtest=1)
    wape = result.accuracy.query("level == 'total'").set_index("method").wape
    assert result.info["level_weights"]["total"] > 0.8 and wape["final"] < 0.3 * wape["uncorrected"]


def test_one_series_that_ended_does_not_pull_down_others_that_are_briefly_silent():
    sundays = shop("shut").query("day.dt.dayofweek != 6")
    result = forecast(pd.concat([chain(6), shop("gone")[:150], shop("late")[:-2], sundays]), backtest=0)
    assert error(ahead(result, "late"), truth(AHEAD)) < 0.04
    assert error(ahead(result, "shut")[:6], truth(AHEAD)[:6]) < 0.04


def test_the_spread_stays_bounded_where_sales_have_all_but_stopped():
    noise = Noise.of(SimpleNamespace(deviation=np.array([0.05]), size=np.array([5e-8])))
    assert noise.spread(np.array([[0.003]])).item() < 0.1


def test_only_the_warning_that_threads_cause_in_scikit_learn_is_hidden():
    messages = ["`sklearn.utils.parallel.delayed` should be used with Parallel", "a real one"]
    with pytest.warns(UserWarning) as shown:
        Scheduler(2).run("warn", [task(warnings.warn, message) for message in messages])
    assert [str(one.message) for one in shown] == messages[1:]

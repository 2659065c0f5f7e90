"""The families and paths against scipy's, and calibration against demand whose distribution is known."""

import re

import numpy as np
import pandas as pd
import pytest
from known import demand
from scipy import stats
from shops import DAYS, chain, forecast, of, random, series, truth
from test_states import counts

from shelfcast.pipeline.distribution.calibration import Calibration
from shelfcast.pipeline.distribution.distribution import Distribution
from shelfcast.pipeline.distribution.forecast import BlockForecast, Uncertainty
from shelfcast.pipeline.distribution.marginal import AMOUNTS, COUNTS, SIGNED, chances_around
from shelfcast.pipeline.distribution.noise import Noise

LEVELS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999])


def twin(mean, dispersion):
    if dispersion == 1:
        return stats.poisson(mean)
    if dispersion < 1:
        return stats.binom(round(mean / (1 - dispersion)), 1 - dispersion)
    return stats.nbinom(mean / (dispersion - 1), 1 / dispersion)


@pytest.mark.parametrize(
    ("mean", "dispersion"), [(0.02, 1), (0.4, 6), (3, 1), (3, 0.7), (25, 2.5), (300, 4), (5000, 1)]
)
def test_counts_have_the_quantiles_and_chances_of_their_family(mean, dispersion):
    found, exact = demand([mean], 1, dispersion).quantiles(LEVELS).ravel(), twin(mean, dispersion)
    assert found == pytest.approx(exact.ppf(LEVELS), abs=0 if mean < 40 else 0.12 * exact.std())
    cells = np.full(len(found), float(mean))
    chances = chances_around(cells, cells * dispersion, np.full(len(found), COUNTS, np.int8), found)
    wanted = exact.cdf([found - 1, found, 0 * found])
    assert chances == pytest.approx(wanted, abs=1e-9 if mean < 40 else 0.005)


def test_amounts_are_gamma_and_signed_sales_normal():
    amounts, signed = (demand([m], 1, 4, kind).quantiles(LEVELS).ravel() for m, kind in ((50, AMOUNTS), (-2, SIGNED)))
    assert amounts == pytest.approx(stats.gamma(12.5, scale=4).ppf(LEVELS), rel=0.01)
    assert signed == pytest.approx(stats.norm(-2, 8**0.5).ppf(LEVELS))


@pytest.mark.parametrize("seed", range(5))
def test_paths_have_the_forecast_as_their_mean_and_agree_with_the_quantiles(seed):
    draw = random(seed)
    rates, kind = np.exp(draw.uniform(-1.5, 8, 20)), [COUNTS, AMOUNTS][seed % 2]
    more = {"survival": draw.choice([1, 0.6]), "other": draw.uniform(0.3, 2), "chance": draw.choice([0, 0.2])}
    known = demand(rates, 3, draw.uniform(1, 4), kind, draw.uniform(0, 0.6), **more)
    quantiles = known.quantiles([0.5, 0.9])
    for rows, paths in known.paths(3):
        assert paths.mean(axis=(1, 2)) == pytest.approx(rates[rows], rel=0.08)
        assert kind == AMOUNTS or (paths % 1 == 0).all()
        for level, found in zip([0.5, 0.9], quantiles[:, rows, :, None], strict=True):
            assert (paths < found).mean(axis=2).max() < level + 0.04
            assert (paths <= found).mean(axis=2).min() > level - 0.04


@pytest.mark.parametrize("periods", [2, 7, 28, 150])
def test_a_sum_of_independent_counts_is_poisson(periods):
    rates, levels = np.array([[0.2], [2], [20]]), np.array([0.1, 0.5, 0.9, 0.95])
    found, exact = demand(rates, periods).cover(np.ones((3, periods), bool), levels).T, stats.poisson(rates * periods)
    assert (exact.cdf(found) > levels - 0.025).all() and (exact.cdf(found - 1) < levels + 0.025).all()


def test_a_series_has_the_same_paths_in_any_block_and_over_any_length():
    (_, alone), (_, among) = (
        next(demand([5], 70, persistence=0.3).paths(4)),
        next(demand([9, 5], 70, persistence=0.3).paths(70)),
    )
    np.testing.assert_array_equal(alone[0], among[1, :4])


@pytest.mark.parametrize("wander", [0, 0.25])
def test_cover_keeps_its_promise_whether_or_not_days_err_together(wander):
    levels = random(wander).normal(size=(80, len(DAYS)))
    for t in range(1, len(DAYS)):
        levels[:, t] = 0.9 * levels[:, t - 1] + 0.19**0.5 * levels[:, t]
    result = forecast(counts(30 * np.exp(wander * levels)), cover=7, quantiles=[0.1, 0.5, 0.9])
    found = result.calibration.query("level != 'total'")
    assert (found.below < 100 * found["quantile"] + 5).all() and (found.at_or_below > 100 * found["quantile"] - 5).all()
    final = result.accuracy.query("method == 'final'").set_index("level")
    past = result.backtest
    errors = past[["actual"]].to_numpy() - past[["p10", "p50", "p90"]].to_numpy()
    pinball = np.maximum(errors * [0.1, 0.5, 0.9], errors * [-0.9, -0.5, -0.1]).mean()
    assert final.wql["series"] == pytest.approx(200 * pinball / past.actual.mean())
    weeks = past.groupby(["shop", "origin"])[["actual", "forecast"]].sum()
    assert final.wape["cover"] == pytest.approx(100 * (weeks.actual - weeks.forecast).abs().sum() / weeks.actual.sum())
    held = "".join(f" +{final.coverage[level]:.0f}%" for level in ("series", "cover", "total"))
    assert re.search(f"from p10 to p90 +80%{held}", result.summary())


def test_a_steady_grower_among_noisy_shops_keeps_its_forecast_and_a_narrow_band():
    line = 500 + 2.0 * np.arange(len(DAYS) + 7)
    steady = series("steady", line[:-7] * random(0).normal(1, 0.003, len(DAYS)))
    found = of(forecast(pd.concat([chain(20, noise=0.3), steady]), backtest=0).forecast, "steady")
    assert found.forecast.to_numpy() == pytest.approx(line[-7:], rel=0.015)
    assert ((found.p90 - found.p10) / found.forecast).max() < 0.15


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_what_the_chain_saw_once_may_return_or_stay_away(factor):
    dates = pd.date_range("2023-03-01", periods=420)
    rates = np.full((30, 420), 20.0)
    rates[:, 55:83] *= factor
    cover = forecast(counts(rates, dates=dates), cover=7, quantiles=[0.05, 0.95], backtest=0).cover
    low, high = sorted([140, 140 * factor])
    assert cover.p5.mean() < 1.05 * low and cover.p95.mean() > 0.95 * high


def test_a_machine_that_may_have_gone_sells_nothing_or_as_before():
    sales = chain(6)
    sales = sales[(sales.shop != "s0") | (sales.day < DAYS[-35])]
    cover = of(forecast(sales, cover=7, quantiles=[0.2, 0.8], backtest=0).cover, "s0")
    assert cover.p20.item() == 0 and cover.p80.item() == pytest.approx(truth(DAYS[:7]).sum(), rel=0.15)


@pytest.mark.parametrize("mean", [0.03, 0.3, 0.9, 1.3, 6.5])
def test_counts_keep_their_mean_however_narrow_they_are_said_to_be(mean):
    _, paths = next(demand([mean], 1, dispersion=0.05).paths(1))
    assert paths.mean() == pytest.approx(mean, rel=0.06)


def test_a_few_sales_that_were_all_but_ruled_out_give_no_other_series_a_vast_tail():
    # Products that have faded, and then sell a few again.
    rates = np.full((60, len(DAYS)), 0.4)
    rates[:30] = np.where((np.arange(len(DAYS)) + 3 * np.arange(30)[:, None]) % 90 < 6, 3, 0)
    sales = counts(rates)
    result = forecast(sales, backtest=0)
    orders = result.order(result.series[["shop"]].assign(on_hand=0), fill_rate=0.99)
    steady = orders[orders.shop.str[1:].astype(int) >= 30]
    assert steady.order.mean() < 3 * stats.poisson.ppf(0.99, 7 * 0.4)


def test_a_series_that_may_have_stopped_is_no_noisier_for_it_if_it_goes_on():
    survival, one, no = np.array([1, 0.1]), np.ones((2, 1)), np.zeros(2, bool)
    noise = Noise(deviation=10 * one, size=100 * one, cancelled=0 * one, doubt=0 * one)
    mean = 100 * survival[:, None]
    risk = Uncertainty(factor=one, lasting=0 * survival, persistence=0 * survival, other=one, chance=0 * one)
    both = BlockForecast(mean, mean, one < 0, noise, survival, integer=~no, signed=no, in_outage=no, uncertainty=risk)
    sure, doubtful = Distribution(both.outlook, Calibration.usual().shape).quantiles([0.9, 0.99])[..., 0].T
    assert doubtful[1] == pytest.approx(sure[0], abs=1)


@pytest.mark.parametrize(("rate", "days", "older"), [(10, 1, [chain(6)]), (1, 3, [])])
def test_a_handful_of_sales_leaves_the_level_in_doubt(rate, days, older):
    young = [series(f"y{i}", random((i, days)).poisson(rate, days)) for i in range(100)]
    cover = forecast(pd.concat(older + young), cover=7, quantiles=[0.05, 0.95], backtest=0).cover
    cover, exact = cover[cover.shop.str.startswith("y") & (cover.forecast > 0)], stats.poisson(7 * rate)
    assert (exact.cdf(cover.p95) - exact.cdf(cover.p5 - 1)).mean() > 0.85


def test_sales_and_returns_that_cancel_are_as_noisy_as_they_were():
    signed = [series(f"n{i}", random(i).normal(0, 10, len(DAYS))) for i in range(4)]
    found = forecast(pd.concat([chain(30), *signed]), backtest=0).forecast.query("shop.str.startswith('n')")
    assert (found.p90 - found.p10).mean() == pytest.approx(2 * stats.norm.ppf(0.9, scale=10), rel=0.2)


@pytest.mark.parametrize("periods", [7, 90])
def test_doubt_about_a_young_level_does_not_fade(periods):
    _, paths = next(demand([100], periods, kind=SIGNED, lasting=0.5).paths(periods))
    assert paths.sum(axis=1).var() == pytest.approx(50 * periods**2 + 50 * periods, rel=0.05)


def test_a_product_of_one_weekday_is_as_uncertain_as_its_sales_on_that_day():
    weekly = np.tile(np.where(DAYS.dayofweek == 5, 6.0, 0.01), (15, 1))
    cover = forecast(counts([*weekly, *np.full((30, len(DAYS)), 8.0)]), cover=7, quantiles=[0.95], backtest=0).cover
    assert stats.poisson.cdf(cover[cover.shop.str[1:].astype(int) < 15].p95, 6.06).mean() > 0.92

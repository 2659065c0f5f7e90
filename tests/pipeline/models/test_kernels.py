"""The kernels against their plain twins, and against statsforecast at fixed coefficients."""

import naive
import numpy as np
import pytest
from scipy.optimize import least_squares

from shelfcast.pipeline.models.ets import Ets
from shelfcast.pipeline.models.interface import History
from shelfcast.pipeline.models.intermittent import Tsb
from shelfcast.pipeline.models.kernels import decompose, ets, filtering
from shelfcast.pipeline.models.kernels.families import ETS, SARIMA
from shelfcast.pipeline.models.kernels.lanes import LANES
from shelfcast.pipeline.models.kernels.optimiser import minimise
from shelfcast.pipeline.models.sarima import Sarima

SERIES = LANES + 3


def ragged(rng, periods, m, gaps=0.1):
    """Series of many lengths with gaps, enough to leave the second batch part empty."""
    values = 1 + 0.2 * np.sin(2 * np.pi * np.arange(periods) / m) + rng.normal(0, 0.05, (SERIES, periods))
    first = rng.integers(0, periods // 2, SERIES)
    values[rng.random(values.shape) < gaps] = np.nan
    values[np.arange(periods) < first[:, None]] = np.nan
    return values.astype(np.float32), first


def predicted(family, values, first, seeds, x, horizon):
    """The one-step predictions, and then the forecast from the final states."""
    seeds, x, rows = np.float32(seeds), np.float32(x), np.arange(len(values))
    states = filtering.start(family, seeds, x)
    past = np.full_like(values, np.nan)
    gaps, ahead = np.full((2, len(values), horizon), np.nan, np.float32)
    filtering.advance(family, values, first, rows, x, states, past)
    filtering.advance(family, gaps, 0 * rows, rows, x, states, ahead)
    return np.hstack([past, ahead])


def ets_twin(y, horizon, x, seed):
    alpha, beta, gamma, phi, level, trend, multiplicative = map(float, x)
    return naive.ets(y, horizon, alpha, beta * alpha, gamma * (1 - alpha), phi, level, trend, seed, multiplicative)


def sarima_twin(y, horizon, x, seed):
    ar1, ar2, ma1, ma2, sar, sma, constant, level, d, seasonal_d = map(float, x)
    before = np.array([seed[-2] - seed[-1], *seed[:-1]]) + level
    if not seasonal_d:
        before[-1] = seed[-1] + level
    ar, ma = [ar1 * (1 - ar2), ar2], [ma1 * (1 + ma2), ma2]
    return naive.sarima(y, horizon, ar, ma, sar, sma, d, seasonal_d, len(seed) - 1, constant, before)


@pytest.mark.parametrize("multiplicative", [0, 1])
@pytest.mark.parametrize("m", [2, 7, 52, 168])
def test_ets_equals_its_twin(m, multiplicative):
    rng = np.random.default_rng(m)
    values, first = ragged(rng, 400, m)
    x = rng.uniform(
        [0.05, 0, 0, 0.8, 0.9, -0.01, multiplicative], [0.5, 0.1, 0.3, 1, 1.1, 0.01, multiplicative], (SERIES, 7)
    )
    seeds = multiplicative + rng.normal(0, 0.1, (SERIES, m))
    out = predicted(ETS, values, first, seeds, x, 2 * m)
    for i, start in enumerate(first):
        assert np.isnan(out[i, :start]).all()
        np.testing.assert_allclose(out[i, start:], ets_twin(values[i, start:], 2 * m, x[i], seeds[i]), atol=5e-4)


@pytest.mark.parametrize("m", [1, 2, 7, 52])
def test_sarima_equals_its_twin(m):
    rng = np.random.default_rng(m)
    values, first = ragged(rng, 300, m)
    x = np.column_stack([rng.uniform(-0.5, 0.5, (SERIES, 6)), rng.normal(0, 0.01, SERIES), np.ones(SERIES)])
    x = np.column_stack([x, rng.integers(0, 2, SERIES), rng.integers(0, 1 + (m > 1), SERIES)])
    seeds = rng.normal(0, 0.1, (SERIES, m + 1))
    out = predicted(SARIMA, values, first, seeds, x, 20)
    for i, start in enumerate(first):
        wanted = sarima_twin(values[i, start:], 20, x[i], seeds[i])
        np.testing.assert_allclose(out[i, start:], wanted, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("trend", "damped"), [("N", False), ("A", False), ("A", True)])
@pytest.mark.parametrize("season", ["N", "A", "M"])
def test_ets_equals_statsforecast(trend, damped, season):
    from statsforecast.ets import pegelsresid_C

    rng, m = np.random.default_rng(0), 1 if season == "N" else 7
    y = 1 + 0.002 * np.arange(120) + 0.2 * np.sin(2 * np.pi * np.arange(120) / 7) + rng.normal(0, 0.05, 120)
    seed = np.zeros(1) if season == "N" else (season == "M") + rng.normal(0, 0.1, m)
    alpha, beta, gamma, phi = 0.3, 0.03 * (trend == "A"), 0.14 * (season != "N"), 0.9 if damped else 1.0
    slope = 0.01 * (trend == "A")
    states = np.array([1.0, *([slope] if trend == "A" else []), *(seed[::-1] if m > 1 else [])])
    x = [[alpha, beta / alpha, gamma / (1 - alpha), phi, 1, slope, season == "M"]]
    ours = predicted(ETS, np.float32([y]), np.zeros(1, int), [seed], x, 14)[0]
    # Its filter is the oracle for the forecasts too: it must find no error in them. Its own forecast function sums the
    # damping as phi + phi + phi^2..., where the model has phi + phi^2 + phi^3...
    continued = np.append(y, ours[120:])
    errors = pegelsresid_C(continued, m, states, "A", trend, season, damped, alpha, beta, gamma, phi, 1)[1]
    np.testing.assert_allclose(continued - ours, errors, atol=2e-5)


@pytest.mark.parametrize(("d", "seasonal_d"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_sarima_equals_statsforecast(d, seasonal_d):
    """Its Kalman filter and our recursion start differently, and agree once the start is forgotten."""
    from statsforecast.models import ARIMA

    y = np.sin(2 * np.pi * np.arange(400) / 7) + np.random.default_rng(1).normal(0, 0.3, 400)
    fixed = {"ar1": 0.4, "ar2": 0.2, "ma1": -0.45, "ma2": 0.125, "sar1": 0.3, "sma1": -0.6}
    theirs = ARIMA((2, d, 2), 7, (1, seasonal_d, 1), include_mean=False, fixed=fixed).forecast(y, 14)["mean"]
    x = [[0.4 / 0.8, 0.2, -0.45 / 1.125, 0.125, 0.3, -0.6, 0, 0, d, seasonal_d]]
    ours = predicted(SARIMA, np.float32([y]), np.zeros(1, int), np.zeros((1, 8)), x, 14)[0, 400:]
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def fit_holt(values, first, rows, goals=np.inf):
    start = np.tile([0.5, 0.3, 0, 0.9, 1, 0, 0], (len(rows), 1))
    lower, upper = np.array([[1e-4, 0, 0, 0.9, -9, 0, 0], [1, 1, 0, 0.9, 9, 0, 0]])
    seeds, observed = np.zeros((len(values), 1), np.float32), np.isfinite(values).sum(axis=1)
    x, losses = minimise(ETS, values, first, observed, seeds, rows, start, lower, upper, goals)
    return losses, x


def test_the_optimiser_does_as_well_as_scipys():
    values, first = ragged(np.random.default_rng(2), 150, 60)
    losses, x = fit_holt(values, first, np.arange(SERIES))
    assert (x[:, ets.PHI] == np.float32(0.9)).all()
    for i in range(0, SERIES, 3):
        y = values[i, first[i] :]

        def errors(free, y=y):
            return np.nan_to_num(y - ets_twin(y, 0, [*free[:2], 0, 0.9, free[2], 0, 0], [0]))

        best = least_squares(errors, [0.5, 0.3, 1], bounds=([1e-4, 0, -9], [1, 1, 9]))
        assert losses[i] < 1.005 * 2 * best.cost
        assert losses[i] == pytest.approx((errors(x[i, [0, 1, 4]]) ** 2).sum(), rel=1e-4)


def test_a_series_fit_does_not_depend_on_its_batch():
    values, first = ragged(np.random.default_rng(3), 151, 30)
    rows = np.random.default_rng(0).permutation(3 * SERIES) % SERIES
    together = fit_holt(values, first, rows)
    for place, row in enumerate(rows):
        losses, x = fit_holt(values, first, np.array([row]))
        assert losses[0] == together[0][place]
        np.testing.assert_array_equal(x[0], together[1][place])


@pytest.mark.parametrize("model", [Ets(), Sarima()], ids=["ets", "sarima"])
def test_a_series_search_does_not_depend_on_its_batch(model):
    values, _ = ragged(np.random.default_rng(6), 151, 7)
    values[::2] = np.nan_to_num(values[::2], nan=1).cumsum(axis=1) % 9
    together = model.fit(History.of(values, 7)).fitted.forecast(9)
    for row in range(SERIES):
        np.testing.assert_array_equal(model.fit(History.of(values[[row]], 7)).fitted.forecast(9)[0], together[row])


def test_only_a_candidate_that_would_miss_its_goal_is_given_up():
    values, first = ragged(np.random.default_rng(2), 150, 60)
    best, _ = fit_holt(values, first, rows := np.arange(SERIES))
    np.testing.assert_array_equal(fit_holt(values, first, rows, 1.001 * best)[0], best)
    assert (fit_holt(values, first, rows, 0.1 * best)[0] > best).any()


@pytest.mark.parametrize("periods", [1, 7, 199, 500])
def test_tsb_equals_its_twin_and_statsforecast(periods):
    from statsforecast.models import TSB

    rng = np.random.default_rng(periods)
    values = np.float32(rng.poisson(rng.uniform(0, 1, (SERIES, 1)), (SERIES, periods)))
    values[:, 1:][rng.random((SERIES, periods - 1)) < 0.1] = np.nan
    values[0, -1], values[1] = -1, 0
    history = History.of(values, 7, np.ones(SERIES, bool))
    for y, rate in zip(history.values, Tsb().fit(history).fitted.rates, strict=True):
        sales = np.tile(y[~np.isnan(y)].clip(0), 200)[-200:].astype(float)
        assert rate == pytest.approx(naive.tsb(sales, 0.1, 0.05), rel=1e-12)
        assert rate == pytest.approx(TSB(0.1, 0.05).forecast(sales, 1)["mean"][0], rel=1e-9)


def test_a_history_is_surveyed_as_numpy_would():
    values, _ = ragged(np.random.default_rng(7), 50, 7, gaps=0.4)
    values[0] = np.nan
    history = History.of(values - 0.8, 7)
    known = ~np.isnan(values)
    assert (history.first == known.argmax(axis=1)).all() and (history.observed == known.sum(axis=1)).all()
    assert history.longest_gap.tolist() == [np.diff(np.flatnonzero(row)).max(initial=1) - 1 for row in known]
    np.testing.assert_array_equal(history.extremes, [f.reduce(history.values, axis=1) for f in (np.fmin, np.fmax)])


def test_steady_growth_is_a_drift_and_a_jump_across_a_long_gap_is_none():
    walks = 100 + np.random.default_rng(8).normal(0, 1, (2, 300)).cumsum(axis=1)
    walks[0] += 0.3 * np.arange(300)
    walks[1, 100:250], walks[1, 250:] = np.nan, walks[1, 250:] + 100
    history = History.of(walks, 1)
    forecast = Ets().fit(history).fitted.forecast(101) * history.scale[:, None]
    assert (forecast[:, -1] - forecast[:, 0]) / 100 == pytest.approx([0.3, 0], abs=0.1)


def test_kpss_equals_statsmodels():
    from statsmodels.tsa.stattools import kpss

    y = np.float32(np.random.default_rng(4).normal(0, 1, 200).cumsum())
    ours = decompose.kpss(y[None], np.zeros(1, int), np.zeros((1, 1), np.float32))[0]
    with pytest.warns(Warning):
        assert ours == pytest.approx(kpss(y.astype(float), nlags=3)[0], rel=1e-5)


@pytest.mark.parametrize("m", [4, 7])
def test_a_seasonal_pattern_is_found_through_a_trend_and_gaps(m):
    rng, t = np.random.default_rng(5), np.arange(40 * m)
    pattern = np.linspace(-0.3, 0.3, m)
    y = 1 + t / 200 + pattern[t % m] + rng.normal(0, 0.02, len(t))
    y[rng.random(len(t)) < 0.1] = np.nan
    added, _, evidence = decompose.seasonal_patterns(np.float32([y, rng.normal(1, 0.1, len(t))]), np.zeros(2, int), m)
    np.testing.assert_allclose(added[0], pattern, atol=0.02)
    assert evidence[0] > 100 > 4 > evidence[1]

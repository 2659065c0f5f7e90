"""The kernels of the effects, the cleaning and the forest, each against a plain statement of what it computes."""

from itertools import groupby

import naive
import numpy as np
import pandas as pd
import pytest
from scipy.stats import t as student
from sklearn.tree import DecisionTreeRegressor

from shelfcast.core import arrays
from shelfcast.pipeline.clean.closures import closing_times, recurring_outages
from shelfcast.pipeline.clean.outages import outages
from shelfcast.pipeline.effects import backfit
from shelfcast.pipeline.effects.recurring import pursue
from shelfcast.pipeline.models.naive import repeat_last_season
from shelfcast.pipeline.residual.forest import train_forest

SHAPE, LEVELS = (5, 60), 4
ROWS = np.arange(SHAPE[0])


@pytest.fixture(params=range(3))
def draw(request):
    return np.random.default_rng(request.param)


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def runs(mask):
    """The first place and the end of each run of true values."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], mask, [0]])))
    return zip(edges[::2], edges[1::2], strict=True)


def patchy(draw, rows, periods):
    """Slow and fast sellers with gaps and returns, a weekday that closes for a while, and a slump."""
    rates = np.exp(draw.uniform(-1.5, 3, (rows, 1))).repeat(periods, axis=1)
    for row in rates:
        row[(begin := draw.integers(periods)) : begin + draw.integers(100) : 7] = 0
        row[(begin := draw.integers(periods)) : begin + draw.integers(40)] = 0.1
    sales = draw.poisson(rates).astype(np.float32)
    sales[draw.random(sales.shape) < 0.01] = -1
    sales[draw.random(sales.shape) < 0.05] = np.nan
    return sales


def test_sums_and_bridges(draw):
    values = draw.random(SHAPE, np.float32)
    close(arrays.window_sums(values, 3), pd.DataFrame(values.T).rolling(7, 1, center=True).sum().T)
    members = np.array([0, 1, 0, 2, 1])
    close(arrays.sum_by(values, members, 3), pd.DataFrame(values).groupby(members).sum())
    values[draw.random(SHAPE) < 0.4] = np.nan
    close(arrays.bridge(values, True), pd.DataFrame(values).interpolate(axis=1, limit_direction="both"))
    close(arrays.bridge(values, False), pd.DataFrame(values).ffill(axis=1).bfill(axis=1))


def test_recent_means_and_seasonal_naive_step_over_gaps(draw):
    values = draw.random(SHAPE, np.float32)
    values[draw.random(SHAPE) < 0.6] = np.nan
    close(arrays.recent_mean(values, 9), [row[~np.isnan(row)][-9:].mean() for row in values])
    close(repeat_last_season(values.astype(float), 7, 10), [naive.seasonal_naive(row, 7, 10) for row in values])


def test_the_evidence_of_a_term_is_the_poisson_score_and_information(draw):
    sales, expected, x, fractions = draw.random((4, *SHAPE), np.float32)
    codes = draw.integers(0, LEVELS - 1, SHAPE).astype(np.int16)
    halves = backfit.alternate_occasions(codes, LEVELS)
    for row, half in zip(codes, halves, strict=True):
        seen = [code for code, _ in groupby(row)]
        turns = [seen[: place + 1].count(code) % 2 for place, code in enumerate(seen)]
        assert list(half) == list(np.repeat(turns, [len(list(run)) for _, run in groupby(row)]))

    flags, in_half = np.eye(LEVELS)[codes], np.eye(2)[halves]
    hats = flags * (1 - fractions[..., None]) + np.eye(LEVELS)[codes + 1] * fractions[..., None]
    factors = draw.random((SHAPE[0], LEVELS))
    for design, evidence, scale, given in (
        (flags, backfit.factor_evidence, backfit.scale_by_level, [codes]),
        (hats, backfit.curve_evidence, backfit.scale_between_levels, [codes, fractions]),
    ):
        wanted = [np.einsum("st,stl,sth->hsl", one, design, in_half) for one in (sales - expected, expected)]
        close(evidence(sales, expected, *given, halves, ROWS, LEVELS), wanted)
        scale(scaled := sales.copy(), *given, ROWS, factors)
        close(scaled, sales * np.einsum("stl,sl->st", design, factors))
    wanted = [(one @ in_half[0]).T[..., None] for one in (x * (sales - expected), x * x * expected)]
    close(backfit.slope_evidence(sales, expected, x, halves[0]), wanted)


def test_noise_and_its_limits(draw):
    sales, expected = draw.exponential(1, (2, *SHAPE)).astype(np.float32)
    dispersion = ((sales - expected) ** 2).sum(axis=1) / expected.sum(axis=1)
    close(backfit.dispersion(sales, expected), dispersion)
    reach = np.maximum(0.5 * np.sqrt(dispersion[:, None] * np.maximum(expected, dispersion[:, None])), expected)
    close(backfit.winsorise(sales, expected, dispersion, 0.5, 1.0), sales.clip(expected - reach, expected + reach))
    squares = (sales.reshape(SHAPE[0], -1, 6).sum(axis=2) ** 2).sum(axis=1)
    close(backfit.persistence(sales, 6), (squares / (sales**2).sum(axis=1) - 1) / 5)


def test_an_outage_is_a_run_that_chance_explains_worse_than_a_fault(draw):
    counts = draw.poisson(draw.uniform(3, 12, (40, 1)), (40, 90)).astype(np.float32)
    for row in counts:
        row[(begin := draw.integers(20, 80)) : begin + draw.integers(1, 6)] = 0
    wanted = np.zeros(counts.shape)
    for y, lengths in zip(counts, wanted, strict=True):
        for begin, end in runs(y == 0):
            around, length = np.append(y[:begin][-28:], y[end:][:28]), end - begin
            chance = np.exp(-around[around > 0]).mean()
            lengths[begin:end] = length * (chance < 0.02 and chance**length < 0.005 / length**2)
    assert wanted.any() and (outages(counts, np.ones(40), np.full(40, 0.02), False) == wanted).all()


@pytest.mark.parametrize("with_strays", [False, True])
def test_outages_equal_their_twin(draw, with_strays):
    sales, units, highest = patchy(draw, 60, 150), draw.choice([0.0, 1, 6], 60), draw.choice([0.001, 0.1, 1], 60)
    wanted = np.array([naive.outages(*one, with_strays) for one in zip(sales, units, highest, strict=True)])
    assert wanted.any() and (outages(sales, units, highest, with_strays) == wanted).all()


def test_a_long_outage_may_have_hundreds_of_stray_sales():
    selling = np.float32([[20] * 50 + ([0] * 9 + [1]) * 200 + [0] * 9 + [20] * 50])
    assert (outages(selling, np.ones(1), np.ones(1), True)[0, 50:-50] == 201 * 9).all()


def test_closing_times_equal_their_twin(draw):
    sales = patchy(draw, 60, 150)
    wanted = np.array([naive.closing_times(y, 7, 14) for y in sales])
    assert wanted[:, 150:].any() and (closing_times(sales, np.arange(164) % 7, 7) == wanted).all()


def test_closing_times_are_the_weekdays_that_were_skipped_for_weeks_running(draw):
    phases, closed = np.arange(154) % 7, np.zeros((6, 154), bool)
    for row in closed:
        first = draw.integers(14, 100)
        row[first : draw.choice([first + 35, 154]) : 7] = True
    sales = np.where(closed, 0, 10)[:, :140].astype(np.float32)
    assert (closing_times(sales, phases, 7) == closed).all()


def test_only_an_outage_that_came_in_most_years_recurs(draw):
    year, periods = 50, np.arange(200)
    likes = np.array([periods + year * count for count in (-1, -2, -3, 1, 2, 3)], np.int32)
    likes[(likes < 0) | (likes >= 200)] = -1
    first = draw.integers(3, 15)
    yearly, once = np.isin(periods % year, range(first, first + 6)), (periods >= 80) & (periods < 83)
    down = np.array([yearly | once, once])
    assert (recurring_outages(~down, down, down, likes, 10)[0] == [yearly, 0 * once]).all()


def test_an_occasion_is_kept_where_its_bayes_factor_passes(draw):
    """One candidate with four single days, in rows with ever larger lifts."""
    days, noise = np.array([5, 15, 25, 35], np.int32), 0.1
    sales = np.ones((60, 40), np.float32)
    sales[:, days] += np.linspace(0, 1.5, 60)[:, None] + draw.normal(0, 0.02, (60, 4))
    candidate = np.array([0, 4]), np.zeros(1, int), np.ones(1, bool), np.arange(4, dtype=np.int32), days
    found, _ = pursue(
        sales, np.ones_like(sales), np.zeros(60), np.full((60, 1), noise**2), *candidate, np.ones(4, np.float32), 40
    )
    errors = sales[:, days] - 1
    effect = errors.mean(axis=1, keepdims=True)
    with_it = student.logpdf(errors, 3, effect, np.hypot(noise, 0.25 * effect))
    evidence = (with_it - student.logpdf(errors, 3, 0, noise)).sum(axis=1)
    clear = np.abs(evidence - 9) > 0.2
    np.testing.assert_allclose(found[clear, 5], (1 + effect[:, 0] * (evidence > 9))[clear], rtol=0.01)


def test_the_pursuit_of_occasions_equals_its_twin(draw):
    """Runs of one and of three days in a cycle of 20, of which the last is partly ahead."""
    starts = [(first, width) for width in (1, 3) for first in range(17)]
    candidates = [[list(range(t, t + width)) for t in range(first, 120, 20)] for first, width in starts]
    expected = (draw.uniform(20, 60, (8, 110)) * (draw.random((8, 110)) > 0.1)).astype(np.float32)
    lifts = draw.choice([1, 0.3, 2.5], (8, 20), p=[0.8, 0.1, 0.1])
    sales = draw.poisson(expected * lifts[:, np.arange(110) % 20]).astype(np.float32)
    entries = [(c, n, day) for c, some in enumerate(candidates) for n, days in enumerate(some) for day in days]
    candidate, occurrence, unit = np.array(entries, np.int32).T.copy()
    bounds, shares = np.searchsorted(candidate, np.arange(35)), np.ones(len(unit), np.float32)
    layout = bounds, np.zeros(34, int), np.ones(34, bool), occurrence, unit, shares
    found, codes = pursue(sales, expected, np.ones(8), np.full((8, 1), 0.01), *layout, np.int32(120))
    close(found, [naive.pursue(y, mu, 1, 0.01, candidates, 120) for y, mu in zip(sales, expected, strict=True)])
    assert (codes[:, 110:] >= 0).any() and ((codes >= 0) == (found != 1)).all()


def test_a_tree_equals_scikit_learns_where_every_value_has_a_bin(draw, monkeypatch):
    monkeypatch.setattr("shelfcast.pipeline.residual.forest._FEATURE_SHARE", 1)
    table = draw.integers(0, 20, (3000, 4)).astype(np.float32)
    errors = np.sin(table).sum(axis=1) / 9 + draw.normal(0, 0.1, len(table))
    grown = train_forest(table, errors, np.ones(len(table)), trees=1, seed=0)
    (rows,) = grown.drawn
    tree = DecisionTreeRegressor(min_samples_leaf=12).fit(table[rows], errors[rows])
    close(grown.forest.predict(table[rows]), tree.predict(table[rows]))
    np.testing.assert_allclose(grown.gains, tree.feature_importances_, atol=0.01)

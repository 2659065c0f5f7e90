"""Each series' effects: sales = local level x season x exp(terms), with coefficients shrunk towards the pooled ones.

The pilot's series learn the pooled part as they are fitted. Every block then takes it as given.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects.regression import Pooled, Regression
from shelfcast.pipeline.effects.retracing import are_seasonal, least_agreement, retracing
from shelfcast.pipeline.effects.terms import DRIVER, Slope, Term, shared_factor
from shelfcast.pipeline.effects.yearly import SOURCE as YEARLY
from shelfcast.pipeline.effects.yearly import Years, are_strong

SEASON = "season"

# Before the yearly shape is added, and again after it.
_SWEEPS, _CAREFUL_SWEEPS = 2, 5
_LARGE_STEP = 0.15
_LEVEL_DAYS = 91
_STRONG_EFFECT = np.log(1.15)
_LEAST_PEAK = 3.0


@dataclass(frozen=True, eq=False)
class Effects:
    """Multipliers of shape (series, history and horizon), 1 on average over each series' history."""

    season: np.ndarray
    by_source: dict[str, np.ndarray]
    total: np.ndarray
    """The product of `by_source`."""
    level: np.ndarray
    """(series, history): the local level that the multipliers act on."""
    explained: np.ndarray
    """(series, history): where a driver, event or holiday has a strong effect."""
    pooled: Pooled


def estimate_effects(
    demand: np.ndarray,
    terms: Sequence[Term],
    yearly: bool,
    timeline: Timeline,
    periods: int,
    ids: Mapping[str, np.ndarray],
    pooled: Pooled | None,
    careful: bool = False,
) -> Effects:
    """`ids` holds the series' group ids by key column. With `pooled` None, these series are the pilot.

    A few sweeps settle most series. Those with very strong effects are fitted again, with `careful`.
    """
    series, history = demand.shape
    yearly = yearly and history >= timeline.per_year > 13
    # A season of a year of weeks would take the yearly shape's evidence, with two values to a level.
    m = 1 if yearly and timeline.season > timeline.per_year / 2 else timeline.season
    season = [shared_factor(SEASON, SEASON, timeline.slots[:periods] % m, m, series)] if m > 1 else []
    regression = Regression(demand, timeline, max(timeline.span(_LEVEL_DAYS, 6), m // 2), ids, pooled, careful)
    sweeps = _CAREFUL_SWEEPS if careful else _SWEEPS
    regression.add([*season, *terms])
    if season and history < 3 * m:
        agreement, changes = retracing(demand, m)
        if pooled is None:
            regression.pooled.seasonal = are_seasonal(agreement, changes)
        regression.proven[season[0]] = (agreement > least_agreement(changes, regression.pooled.seasonal))[:, None]
    for _ in range(sweeps):
        regression.sweep(final=False)
    shaped: Sequence[Slope] = []
    unsettled = np.zeros(series, bool)
    if yearly:
        # A very strong season swells the dispersion about the usual level, and would be shrunk as if it were noise.
        noise = np.minimum(regression.dispersions, 4 * regression.noise(timeline.span(7, 3)) if careful else np.inf)
        years = Years.of(regression.sales, regression.exposure(), noise, timeline, periods)
        regression.pooled.shapes = regression.pooled.shapes or years.shapes(regression.groups)
        shaped = years.terms(regression.pooled.shapes, ids, strong=careful)
        regression.add(shaped)
        unsettled = are_strong(shaped)
        if careful:
            regression.try_in_full(shaped)
    steps = [regression.sweep(final=left == 1) for left in range(sweeps, 0, -1)]
    rows = np.flatnonzero((unsettled | (steps[-1] > _LARGE_STEP)) & (not careful))
    if pooled is None and len(rows) > series / 2:
        return estimate_effects(demand, terms, yearly, timeline, periods, ids, None, careful=True)
    effects = _multipliers(regression, season, [*terms, *shaped], periods)
    if len(rows):
        some = [term.take(rows) for term in terms], yearly, timeline, periods, {key: ids[key][rows] for key in ids}
        settled = estimate_effects(demand[rows], *some, effects.pooled, careful=True)
        for name in ("season", "total", "level", "explained"):
            getattr(effects, name)[rows] = getattr(settled, name)
        for source, multiplier in settled.by_source.items():
            effects.by_source[source][rows] = multiplier
    return effects


def _multipliers(regression: Regression, season: Sequence[Term], terms: Sequence[Term], periods: int) -> Effects:
    known, history = regression.known, regression.known.shape[1]

    def centred(multiplier: np.ndarray) -> np.ndarray:
        average = ratio((multiplier[:, :history] * known).sum(axis=1), known.sum(axis=1), empty=1)
        return ratio(multiplier, average[:, None], empty=1)

    # A ratio found where the level was next to nothing must not meet a real level: no effect exceeds the series' peak.
    peak = (regression.sales / np.maximum(regression.level(known), 0.5)).max(axis=1, keepdims=True).clip(_LEAST_PEAK)
    # A high season lifts the local level with it, so its peak is taken over the mean.
    high_season = np.maximum(regression.sales.max(axis=1, keepdims=True), peak)
    calendar, drivers = np.ones((2, len(known), periods), np.float32)
    explained, by_source = np.zeros(known.shape, bool), {}
    for source in dict.fromkeys(term.source for term in terms):
        members = [term for term in terms if term.source == source]
        multiplier = regression.multiplier(members, periods)
        if any(term.explains for term in members):
            explained |= np.abs(np.log(multiplier[:, :history] + 1e-9)) > _STRONG_EFFECT
        multiplier, limit = centred(multiplier), high_season if source == YEARLY else peak
        planned = members[0].name.startswith(DRIVER)
        if planned and (multiplier > limit).any():
            # What a driver did for its like, it may do for a series that has not had it yet.
            limit = np.maximum(limit, centred(regression.multiplier(members, periods, pooled=True)))
        by_source[source] = np.minimum(multiplier, limit)
        product = drivers if planned else calendar
        product *= by_source[source]
    cycle = np.minimum(centred(regression.multiplier(season, periods)), peak)
    total = centred(drivers * np.minimum(calendar, np.maximum(peak, by_source.get(YEARLY, 0))))
    level = regression.level((cycle * total)[:, :history] * known) * regression.size.astype(np.float32)
    return Effects(cycle, by_source, total, level, explained, regression.pooled)

"""Each series' effects: sales = local level x season x exp(terms), with coefficients shrunk towards the pooled ones.

The training sample's series learn the pooled part as they are fitted. Every block then takes it as given.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.groups import GroupIds
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.trees import put_rows, take_rows
from shelfcast.pipeline.clean.gaps import Gaps
from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.drivers import Coding, driver_terms, forecast_values, known_values, number_scales
from shelfcast.pipeline.effects.multipliers import Coefficients, Effects, Multipliers, has_yearly_shape, season_terms
from shelfcast.pipeline.effects.recurring import SOURCE as OCCASIONS
from shelfcast.pipeline.effects.recurring import Search
from shelfcast.pipeline.effects.regression import PooledEffects, Regression
from shelfcast.pipeline.effects.retracing import are_seasonal, least_agreement, retracing
from shelfcast.pipeline.effects.terms import DRIVER, Slope, Term, multiplier
from shelfcast.pipeline.effects.yearly import Years, are_strong
from shelfcast.pipeline.job import Job


@dataclass(frozen=True, eq=False)
class EffectsFit:
    """The effects as they were fitted to a block. The arrays are (series, history)."""

    effects: Effects | None
    """None if the options need none."""
    pooled: PooledEffects | None
    past: Multipliers
    multiplier: np.ndarray
    """What is divided out before the models."""
    level: np.ndarray
    """The local level that the multipliers act on."""
    explained: np.ndarray
    """Where a driver, event or holiday has a strong effect."""
    drivers: dict[Driver, np.ndarray]
    terms: list[Term]
    """The drivers' values, and the terms of those and of the calendar. Both run through the horizon."""

    @property
    def least_divisor(self) -> np.ndarray | float:
        if self.effects is None:
            return tuning.LEAST_DIVISOR
        return tuning.LEAST_DIVISOR * np.minimum(self.effects.coefficients.usual_drivers, 1)[:, None]

    def remove(self, demand: np.ndarray, multiplier: np.ndarray) -> np.ndarray:
        """Demand as it would have been without the multiplier."""
        divisor = np.maximum(multiplier, self.least_divisor)
        return (demand + self.level * (divisor - multiplier)) / divisor

    def put_back(self, adjusted: np.ndarray, multiplier: np.ndarray) -> np.ndarray:
        """The inverse of `remove`."""
        divisor = np.maximum(multiplier, self.least_divisor)
        return adjusted * divisor - self.level * (divisor - multiplier)


def estimate_effects(panel: Panel, gaps: Gaps, pooled: PooledEffects | None, job: Job) -> EffectsFit:
    """With `pooled` None, these series are the training sample."""
    settings, traits = job.settings, gaps.traits
    origin = gaps.demand.shape[1]
    drivers = known_values(panel, job, origin) | forecast_values(panel, job, origin)
    none = Multipliers.none(gaps.demand.shape).by_length(job.timeline, 0)
    if not (settings.needs_effects or traits.dormant.any()):
        return EffectsFit(
            effects=None,
            pooled=None,
            past=none,
            multiplier=none.total,
            level=none.total,
            explained=np.broadcast_to(False, gaps.demand.shape),
            drivers=drivers,
            terms=[],
        )
    scales = pooled.scales if pooled else number_scales(drivers, origin)
    codings = {driver.name: Coding.of(driver, values[:, :origin], scales) for driver, values in drivers.items()}
    terms = [
        term for one, values in drivers.items() for term in driver_terms(one, codings[one.name], values, job.timeline)
    ]
    terms = [*terms, *job.calendar.terms(panel.groups)] if settings.effects else []

    # Ratios say nothing about a series that crosses zero, nor about one that has stopped.
    demand = np.where((traits.signed | traits.ended)[:, None], np.nan, gaps.demand / none.total)
    found, pooled = regress(demand, terms, panel.groups, pooled, scales, job)

    young = (~np.isnan(gaps.demand)).sum(axis=1) < tuning.SEASONS_TO_STAND_ALONE * job.timeline.season
    effects = Effects(
        coefficients=found.coefficients,
        codings=codings,
        driver_forecasts={one.name: values[:, origin:].copy() for one, values in drivers.items() if not one.known},
        exempt=traits.signed,
        borrows_season=(traits.intermittent | young) & settings.effects,
    )
    past = effects.applied(found.past).by_length(job.timeline, 0)
    return EffectsFit(
        effects=effects,
        pooled=pooled,
        past=past,
        multiplier=past.outside_models(effects.borrows_season),
        level=found.level,
        explained=found.explained,
        drivers=drivers,
        terms=terms,
    )


@dataclass(frozen=True, eq=False)
class Solution:
    """Of the regression, with a row for each series."""

    coefficients: Coefficients
    past: Multipliers
    level: np.ndarray
    explained: np.ndarray


def regress(
    demand: np.ndarray,
    terms: Sequence[Term],
    groups: GroupIds,
    pooled: PooledEffects | None,
    scales: dict[str, float],
    job: Job,
    careful: bool = False,
) -> tuple[Solution, PooledEffects]:
    """A few sweeps settle most series. Those with very strong effects are fitted again, with `careful`."""
    timeline = job.timeline
    series, origin = demand.shape
    yearly = job.settings.effects and has_yearly_shape(timeline, origin)
    season = season_terms(timeline, yearly, series)
    m = season[0].levels if season else 1
    regression = Regression(
        demand,
        timeline,
        max(timeline.span(tuning.LEVEL_DAYS, tuning.LEAST_LEVEL_PERIODS), m // 2),
        groups,
        pooled,
        careful,
    )
    sweeps = tuning.CAREFUL_SWEEPS if careful else tuning.SWEEPS
    regression.add([*season, *(term for term in terms if not term.waits)])
    seasonal = pooled.seasonal if pooled else False
    if season and origin < tuning.SEASONS_TO_RETRACE * m:
        agreement, changes = retracing(demand, m)
        seasonal = seasonal if pooled else are_seasonal(agreement, changes)
        regression.proven[season[0]] = (agreement > least_agreement(changes, seasonal))[:, None]
    for _ in range(sweeps):
        regression.sweep(final=False)

    occasions = pooled.occasions if pooled else None
    found: list[Slope] = []
    codes = np.full((series, job.settings.horizon), -1, np.int16)
    if job.settings.effects and (candidates := job.calendar.candidates):
        search = Search.of(regression, candidates, job)
        occasions = occasions if pooled else search.pooled(regression.groups)
        logs, codes = search.own(occasions, groups)
        found = [Slope(OCCASIONS, OCCASIONS, logs, explains=True)]
        regression.fix(found[0])
    regression.add([term for term in terms if term.waits])

    shapes = pooled.shapes if pooled else None
    shaped: Sequence[Slope] = []
    unsettled = np.zeros(series, bool)
    if yearly:
        periods = origin + job.settings.horizon
        years = Years.of(regression.sales, regression.exposure(), regression.dispersions, timeline, periods)
        shapes = shapes or years.shapes(regression.groups)
        shaped = years.terms(shapes, groups, strong=careful)
        regression.add(shaped, circular=years.once)
        unsettled = are_strong(shaped)
        if careful:
            regression.try_in_full(shaped)
    steps = [regression.sweep(final=left == 1) for left in range(sweeps, 0, -1)]

    rows = np.flatnonzero((unsettled | (steps[-1] > tuning.LARGE_STEP)) & (not careful))
    if pooled is None and len(rows) > series / 2:
        return regress(demand, terms, groups, None, scales, job, careful=True)
    pooled = PooledEffects(
        priors=regression.priors, shapes=shapes, occasions=occasions, scales=scales, seasonal=seasonal
    )
    solution = _solution(regression, [*found, *shaped], codes)
    if len(rows):
        some = [term.take(rows) for term in terms]
        refitted, _ = regress(demand[rows], some, take_rows(groups, rows), pooled, scales, job, careful=True)
        put_rows(solution, rows, refitted)
    return solution, pooled


def _solution(regression: Regression, made: Sequence[Term], occasions: np.ndarray) -> Solution:
    """The terms that are `made` of the history cannot be made again from a stored model."""
    known, own, terms = regression.known, regression.by_name, list(regression.coefficients)
    series, origin = known.shape
    peak = (
        (regression.sales / np.maximum(regression.level(known), tuning.LEAST_PEAK_LEVEL))
        .max(axis=1)
        .clip(tuning.LEAST_PEAK)
    )
    coming = [term.during(slice(origin, None)) for term in made]
    coefficients = Coefficients(
        own=own,
        pooled={
            term.name: regression.priors[term.name].centre(regression.ids, series)
            for term in terms
            if term.source.startswith(DRIVER)
        },
        means={},
        peak=peak,
        high_season=np.maximum(regression.sales.max(axis=1), peak),
        ahead={
            source: multiplier([t for t in coming if t.source == source], own, occasions.shape)
            for source in dict.fromkeys(term.source for term in made)
        },
        occasions=occasions,
    )

    def centre(name: str, values: np.ndarray) -> np.ndarray:
        coefficients.means[name] = ratio((values * known).sum(axis=1), known.sum(axis=1), empty=1)
        return coefficients.centre(name, values)

    uncentred = coefficients.uncentred(terms, origin)
    explained = np.zeros(known.shape, bool)
    for source in {term.source for term in terms if term.explains}:
        explained |= np.abs(np.log(uncentred[source] + 1e-9)) > tuning.STRONG_EFFECT
    past = coefficients.capped(uncentred, centre)
    level = regression.level(past.season * past.total * known) * regression.size.astype(np.float32)
    return Solution(coefficients=coefficients, past=past, level=level, explained=explained)

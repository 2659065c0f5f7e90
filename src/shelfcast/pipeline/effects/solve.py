"""The regression from start to finish: sweeps, the search for occasions, the yearly shape, and sweeps again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.groups import GroupIds
from shelfcast.core.trees import put_rows, take_rows
from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.multipliers import Coefficients, Multipliers, season_terms
from shelfcast.pipeline.effects.passed_peak import find_passed_peak, passed_peak_terms
from shelfcast.pipeline.effects.pooling import PooledOccasions
from shelfcast.pipeline.effects.recurring import SOURCE as OCCASIONS
from shelfcast.pipeline.effects.recurring import Search
from shelfcast.pipeline.effects.regression import PooledEffects, Regression
from shelfcast.pipeline.effects.retracing import are_seasonal, least_agreement, retracing
from shelfcast.pipeline.effects.terms import DRIVER, Slope, Term, multiplier
from shelfcast.pipeline.effects.yearly import Years, are_strong, has_yearly_shape
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.origins import longest_carry


@dataclass(frozen=True, eq=False)
class Solution:
    """The fitted regression, with a row for each series. `level` and `explained` are as in `EffectsFit`."""

    coefficients: Coefficients
    past: Multipliers
    level: np.ndarray
    explained: np.ndarray


def _begin(
    demand: np.ndarray, groups: GroupIds, pooled: PooledEffects | None, job: Job, careful: bool
) -> tuple[Regression, list[Term], bool]:
    """An empty regression, the season's terms, and whether there is a yearly shape."""
    timeline = job.timeline
    yearly = bool(pooled.shapes) if pooled else job.settings.effects and has_yearly_shape(timeline, demand.shape[1])
    season = season_terms(timeline, yearly, len(demand))
    reach = max(timeline.span(tuning.LEVEL_DAYS, tuning.LEAST_LEVEL_PERIODS), season[0].levels // 2 if season else 0)
    return Regression(demand, timeline, reach, groups, pooled, careful), season, yearly


def _years(regression: Regression, job: Job, beyond: int = 0) -> Years:
    periods = regression.sales.shape[1] + job.settings.horizon + beyond
    return Years.of(regression.sales, regression.exposure(), regression.dispersions, job.timeline, periods)


@dataclass(frozen=True, eq=False)
class _Found:
    """The occasions that nobody named."""

    terms: list[Slope]
    codes: np.ndarray
    own: np.ndarray
    pooled: PooledOccasions | None


def _find_occasions(regression: Regression, pooled: PooledEffects | None, searched: np.ndarray, job: Job) -> _Found:
    """Find occasions, and add them to the regression. Only the `searched` series may have some of their own."""
    if not (job.settings.effects and job.calendar.candidates):
        return _Found([], np.full((len(searched), job.settings.horizon), -1, np.int16), searched & False, None)
    search = Search.of(regression, job.calendar.candidates, job)
    shared = pooled.occasions if pooled else search.pooled(regression.groups)
    logs, codes, own = search.own(shared, dict(regression.ids), searched)
    regression.fix(term := Slope(OCCASIONS, OCCASIONS, logs, explains=True))
    return _Found([term], codes, own, shared)


def carry(
    demand: np.ndarray, terms: Sequence[Term], groups: GroupIds, pooled: PooledEffects, earlier: Coefficients, job: Job
) -> Solution:
    """Apply the `earlier` coefficients to a longer history. The found occasions and yearly shapes are built again."""
    regression, season, _ = _begin(demand, groups, pooled, job, careful=False)
    regression.keep([*season, *(term for term in terms if not term.waits)], earlier.own)
    regression.settle(final=False)
    found = _find_occasions(regression, pooled, earlier.has_occasions, job)
    regression.keep([term for term in terms if term.waits], earlier.own)
    shaped = _years(regression, job).terms(pooled.shapes, groups, earlier.strong) if pooled.shapes else []
    passed = passed_peak_terms(pooled.passed_peak, len(demand), demand.shape[1] + job.settings.horizon)
    regression.keep([*shaped, *passed], earlier.own)
    regression.winsorised = regression.sales
    regression.settle(final=True)
    return _solution(regression, found, [*passed, *shaped], earlier.strong.copy())


def regress(
    demand: np.ndarray,
    terms: Sequence[Term],
    groups: GroupIds,
    pooled: PooledEffects | None,
    scales: dict[str, float],
    job: Job,
    careful: bool = False,
) -> tuple[Solution, PooledEffects]:
    """Fit the effects, and give the pooled ones too, which are learned here if `pooled` is None.

    A few sweeps settle most series. Those with very strong effects are fitted again with `careful`, which takes more.
    """
    timeline = job.timeline
    series, origin = demand.shape
    regression, season, yearly = _begin(demand, groups, pooled, job, careful)
    m = season[0].levels if season else 1
    sweeps = tuning.CAREFUL_SWEEPS if careful else tuning.SWEEPS
    regression.add([*season, *(term for term in terms if not term.waits)])
    seasonal = pooled.seasonal if pooled else False
    if season and origin < tuning.SEASONS_TO_RETRACE * m:
        agreement, changes = retracing(demand, m)
        seasonal = seasonal if pooled else are_seasonal(agreement, changes)
        regression.proven[season[0]] = (agreement > least_agreement(changes, seasonal))[:, None]
    for _ in range(sweeps):
        regression.sweep(final=False)

    found = _find_occasions(regression, pooled, np.ones(series, bool), job)
    regression.add([term for term in terms if term.waits])

    shapes, heights = (pooled.shapes, pooled.passed_peak) if pooled else (None, None)
    if job.settings.effects and not pooled:
        heights = find_passed_peak(regression, timeline)
    shaped: Sequence[Slope] = []
    unsettled = np.zeros(series, bool)
    if yearly:
        years = _years(regression, job, 0 if shapes else longest_carry(timeline))
        shapes = shapes or years.shapes(regression.groups)
        years = years.until(origin + job.settings.horizon)
        shaped = years.terms(shapes, groups, strong=np.full(series, careful))
        # The shape is smoothed, so its last periods already show some of what is only due after the origin.
        latest = np.arange(len(years.once)) >= origin - timeline.span(tuning.BROAD_DAYS, 0)
        regression.add(shaped, no_evidence=years.once | latest)
        unsettled = are_strong(shaped)
        if careful:
            regression.try_in_full(shaped)
    regression.add(passed := passed_peak_terms(heights, series, origin + job.settings.horizon))
    # The chain has shown that there was a peak, whose own sales would pass for noise in each series.
    regression.proven |= dict.fromkeys(passed, np.ones((series, 1), bool))
    steps = [regression.sweep(final=left == 1) for left in range(sweeps, 0, -1)]

    rows = np.flatnonzero((unsettled | (steps[-1] > tuning.LARGE_STEP)) & (not careful))
    if pooled is None and len(rows) > series / 2:
        return regress(demand, terms, groups, None, scales, job, careful=True)
    pooled = PooledEffects(
        priors=regression.priors,
        shapes=shapes,
        passed_peak=heights,
        occasions=found.pooled,
        scales=scales,
        seasonal=seasonal,
    )
    solution = _solution(regression, found, [*passed, *shaped], np.full(series, careful))
    if len(rows):
        some = [term.take(rows) for term in terms]
        refitted, _ = regress(demand[rows], some, take_rows(groups, rows), pooled, scales, job, careful=True)
        put_rows(solution, rows, refitted)
    return solution, pooled


def _solution(regression: Regression, found: _Found, of_the_year: Sequence[Term], strong: np.ndarray) -> Solution:
    # These terms are built from the history, which a stored model lacks, so their multipliers ahead are stored.
    made, occasions = [*found.terms, *of_the_year], found.codes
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
        has_occasions=found.own,
        strong=strong,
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

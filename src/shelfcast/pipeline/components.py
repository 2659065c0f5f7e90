"""Why a forecast is what it is: its parts in units of sales, and the size of each driver's effect."""

from collections.abc import Iterator

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.panel import Driver
from shelfcast.core.schema import own_name
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.calendar.terms import MAKE_UP_DAYS
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.effects.drivers import after
from shelfcast.pipeline.effects.multipliers import Effects
from shelfcast.pipeline.effects.recurring import SOURCE as FOUND
from shelfcast.pipeline.effects.terms import DRIVER
from shelfcast.pipeline.job import Job

Component = tuple[np.ndarray | str, np.ndarray]
"""A name, or a name for each cell, and (series, horizon) units of sales."""

# Effects multiply, so each one's units are measured on top of those before it. Flags come last, so that a promotion's
# units are just what the forecast loses with the flag off.
_ORDER = ("number", "price", "category", "flag")


def _occasion_names(source: str, baseline: Baseline, job: Job, origin: int) -> np.ndarray | str:
    if source == MAKE_UP_DAYS:
        return source
    if source == FOUND and baseline.state.effects and job.calendar.candidates:
        return np.array([*job.calendar.candidates.titles, ""], object)[baseline.state.effects.coefficients.occasions]
    local = job.calendar.occasions[source]
    codes = local.occasions.codes[local.rows(baseline.state.groups), origin : origin + job.settings.horizon]
    return np.array([*local.occasions.titles, ""], object)[codes]


def _departures(baseline: Baseline, job: Job, origin: int) -> Iterator[tuple[np.ndarray | str, np.ndarray, np.ndarray]]:
    """For each kind of occasion and each driver: its name, its multiplier, and the multiplier of a usual period."""
    effects, ahead = baseline.state.effects, baseline.effects
    if effects is None:
        return
    for source, multiplier in ahead.calendar.items():
        if source in (*job.calendar.occasions, MAKE_UP_DAYS, FOUND):
            yield _occasion_names(source, baseline, job, origin), multiplier, effects.coefficients.at_rest(source)
    for name in (after(driver.name) for driver in job.drivers):
        if name in ahead.drivers:
            yield name, ahead.drivers[name], effects.coefficients.at_rest(DRIVER + name)
    for driver in sorted(job.drivers, key=lambda driver: _ORDER.index(driver.kind)) if ahead.drivers else ():
        usual = effects.of_driver(driver, effects.codings[driver.name].usual[:, None])
        yield driver.name, ahead.drivers[driver.name], usual


def components(baseline: Baseline, forecast: BlockForecast, job: Job, origin: int) -> list[Component]:
    """The parts that add up to `forecast`. The level comes first: the sales of a usual period, without the season."""
    state, timeline = baseline.state, job.timeline
    # A series that crosses zero has no effects, and one that is out of season repeats last year.
    multiplied = ~(state.traits.signed | state.traits.dormant)[:, None]
    taken = [driver.name for driver in job.drivers]
    parts: list[Component] = []
    rest, usual_effects = baseline.sales, np.ones((len(baseline.sales), 1))
    for name, multiplier, usual in reversed(list(_departures(baseline, job, origin))):
        without = np.where(multiplied & (multiplier != usual), ratio(rest * usual, multiplier), rest)
        parts.append((name, rest - without))
        rest, usual_effects = without, usual_effects * usual

    if state.effects:
        usual_effects = np.where(multiplied, usual_effects / state.effects.coefficients.total_mean[:, None], 1)
    seasonal = state.ensemble.seasonal_part(timeline.steps(origin, job.settings.horizon), timeline.season)
    level = baseline.in_sales(baseline.adjusted - seasonal * state.shift, usual_effects)
    level = np.where(state.traits.dormant[:, None], 0, level)
    # Where the two differ by no more than float32's rounding, there is no season.
    level = np.where(np.isclose(level, rest, rtol=1e-5, atol=0), rest, level)
    return [
        (own_name("level", taken), level),
        (own_name("season", taken), rest - level),
        *reversed(parts),
        (own_name("correction", taken), forecast.unadjusted - baseline.sales),
        (own_name("override", taken), forecast.mean - forecast.unadjusted),
    ]


def driver_effects(effects: Effects, driver: Driver) -> Iterator[tuple[str | None, np.ndarray]]:
    """(series,): a flag's lift in percent, a price's elasticity, or percent per unit of a number.

    A category yields each of its values, with its lift over the commonest one.
    """
    coding = effects.codings[driver.name]
    if driver.kind in ("flag", "category"):
        values = [1] if driver.kind == "flag" else range(len(driver.levels))
        multipliers = effects.of_driver(driver, np.tile(np.array(values, np.float32), (len(coding.usual), 1)))
        found = 100 * (ratio(multipliers, effects.of_driver(driver, coding.usual[:, None]), empty=1) - 1)
    elif driver.kind == "price":
        found = effects.coefficients.own[DRIVER + driver.name]
    else:
        # The effect may bend, so this is its average over the middle half of the range.
        ends = coding.usual[:, None] + np.outer(coding.scale, [-0.5, 0.5]).astype(np.float32)
        low, high = effects.of_driver(driver, ends).T
        found = 100 * np.expm1(ratio(np.log(ratio(high, low, empty=1)), coding.scale).clip(max=50))[:, None]
    for value, column in zip(driver.levels or [None], found.T, strict=True):
        yield value, np.where(effects.exempt, 0, column.astype(float)) + 0

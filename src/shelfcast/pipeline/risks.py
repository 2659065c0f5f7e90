"""The risks of a forecast: the predictors of its error's size, and the chance that a peak seen once stays away."""

import numpy as np
import pandas as pd

from shelfcast.core.arrays import mean, ratio, window_sums
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.distribution.calibration import USUAL_COEFFICIENTS, Risks
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.distribution.noise import noisiness
from shelfcast.pipeline.effects.yearly import SOURCE as YEARLY
from shelfcast.pipeline.effects.yearly import YearlyShapes
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import HANDFUL
from shelfcast.pipeline.priors import Priors

NOTABLE = 1.25
"""A departure by this factor is a peak or a slump."""
# The least chance that a peak or slump seen once does not return: on any date, and within `_NEAR_DAYS` of a holiday.
_ONE_OFF, _ONE_OFF_AT_A_HOLIDAY, _NEAR_DAYS = 0.2, 0.05, 7


def _seen_once(
    baseline: Baseline, shapes: YearlyShapes | None, days_off: np.ndarray, job: Job, origin: int
) -> tuple[np.ndarray, np.ndarray]:
    """(series, horizon) each: the forecast's multiple if a peak or slump stays away, and the chance of that."""
    timeline, shape, past = job.timeline, baseline.effects.calendar.get(YEARLY), baseline.state.past_errors
    if shape is None or shapes is None or past is None or origin >= 2 * round(timeline.per_year):
        return np.ones(days_off.shape, np.float32), np.zeros(days_off.shape, np.float32)
    periods = origin + np.arange(shape.shape[1])
    other = ratio(shape.clip(past.yearly.min(axis=1)[:, None], past.yearly.max(axis=1)[:, None]), shape, empty=1)
    once = (np.abs(np.log(other.clip(1e-3))) > np.log(NOTABLE)) & (periods < 2 * round(timeline.per_year))
    once &= ~(baseline.state.traits.signed | baseline.state.traits.dormant)[:, None]
    middles = timeline.starts[periods] + pd.Timedelta(timeline.days / 2, "D")
    christmas = (middles.month == 12) & (middles.day >= 10)
    holiday = christmas | (window_sums(days_off.astype(np.float32), timeline.span(_NEAR_DAYS, 0)) > 0)
    # The two outcomes must average to the forecast. So the less of the chain's peak it repeats, the likelier is none.
    seen = ratio(np.exp(shapes.chain[periods] - np.median(shapes.chain)) * past.yearly[:, :1], shape, empty=1)
    implied = ratio((1 - seen) * (other - seen), (other - seen) ** 2) * ((seen - 1) * (other - 1) < 0)
    chance = np.maximum(implied, np.where(holiday, _ONE_OFF_AT_A_HOLIDAY, _ONE_OFF))
    # The second outcome takes at most half of the paths, and half of the mean.
    chance = np.minimum(chance, 0.5 / np.maximum(other, 1))
    return np.where(once, other, 1).astype(np.float32), (chance * once).astype(np.float32)


def _of_a_handful(count: np.ndarray, variance: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two variances that a handful of errors understates: Poisson noise, and the standard error of the level."""
    lacking = ((1 - count / HANDFUL).clip(0) * (count > 0))[:, None]
    counting = lacking * (counted - variance).clip(0)
    return counting, lacking * ratio(variance + counting, count[:, None])


def risks_of(baseline: Baseline, forecast: BlockForecast, priors: Priors, job: Job) -> Risks | None:
    """The risks of the uncorrected forecast. None if the state keeps no past errors."""
    if (past := baseline.state.past_errors) is None:
        return None
    origin = priors.origin
    sales, noise, horizon = np.abs(forecast.mean), forecast.noise, job.settings.horizon
    spread, own, steps = noise.spread(sales), noise.scaled(sales), np.arange(horizon)
    days_off = job.calendar.days_off(baseline.state.groups, origin + horizon)[:, origin:]
    members = np.stack(list(baseline.members.values()))
    disagreement = np.sqrt(mean((members - mean(members, axis=0)) ** 2, axis=0)) * baseline.multiplier
    columns = past.sizes | {
        "any forecast": 1,
        "periods ahead": np.log1p(steps),
        "wandering level": np.log1p(steps * past.smoothing[:, None] ** 2) / 2,
        "doubt": np.log(ratio(spread, own, empty=1)).clip(0, 4),
        "models disagree": np.log1p(ratio(disagreement, spread)).clip(max=3),
        "strong effects": np.log1p(ratio(sales * np.abs(np.log(baseline.multiplier.clip(0.1, 10))), spread)),
        "holiday": days_off,
        "above the usual": np.log(noise.relative_size(sales)),
        "noisiness": noisiness(sales, spread).clip(max=2.3),
        "size": np.log(sales + 0.1 * noise.size + 1e-6),
    }
    table = np.empty((len(USUAL_COEFFICIENTS), *sales.shape), np.float32)
    for layer, name in zip(table, USUAL_COEFFICIENTS, strict=True):
        layer[:] = columns[name]
    other, chance = _seen_once(baseline, priors.effects.shapes if priors.effects else None, days_off, job, origin)
    young = baseline.state.cold_start.doubt[:, None] * sales
    counting, level = _of_a_handful(past.count, spread**2, sales * forecast.integer[:, None])
    unmeasured = counting + (level - young**2).clip(0)
    variance = spread**2 + unmeasured
    return Risks(
        table=np.moveaxis(table, 0, -1),
        widening=np.sqrt(ratio(variance, spread**2, empty=1)).astype(np.float32),
        tried=1 - ratio(baseline.untried**2 + unmeasured, variance).clip(max=1).astype(np.float32),
        lasting=ratio(np.maximum(young.mean(axis=1) ** 2, level.mean(axis=1)), variance.mean(axis=1)).clip(max=1),
        other=other,
        chance=chance,
    )

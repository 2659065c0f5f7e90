"""Shrinking the level of a young or new series towards that of similar ones, its like."""

from dataclasses import dataclass, replace

import numpy as np

from shelfcast.core.arrays import mean, ratio
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.core.trees import take_rows
from shelfcast.pipeline.clean.cleaned import Cleaned
from shelfcast.pipeline.coldstart.prior import ColdStartPrior
from shelfcast.pipeline.effects.estimate import EffectsFit
from shelfcast.pipeline.effects.solve import regress
from shelfcast.pipeline.effects.terms import DRIVER
from shelfcast.pipeline.job import Job

USUAL_NOISE = 0.2
"""The coefficient of variation of one period's sales, beyond Poisson's, where no history tells it."""
# For this long from its first sale, a series leans on its like.
_YOUNG_DAYS = 28
# The coefficient of variation of a young series' daily sales, beyond Poisson's.
_DAILY_NOISE = 0.4
# The drivers' average lift is measured on this many series.
_LIFT_SERIES = 100


@dataclass(frozen=True, eq=False)
class ColdStart:
    """(series,) each. The forecast of a series without effects is `factor` times the models', plus `level`."""

    factor: np.ndarray
    level: np.ndarray
    doubt: np.ndarray
    """The standard deviation of its level, as a share of it."""
    noise: np.ndarray
    """The same of one period's sales, where there are no past errors to tell."""


def _lately(multiplier: np.ndarray, timeline: Timeline) -> np.ndarray:
    return multiplier[:, -2 * timeline.span(_YOUNG_DAYS, 4) :].mean(axis=1)


def _lift(panel: Panel, rows: np.ndarray, effects: EffectsFit, job: Job) -> np.ndarray:
    """By how much the drivers would lately have moved these series' sales, going by the pooled effects alone."""
    terms = [term.take(rows) for term in effects.terms if term.source.startswith(DRIVER)]
    if not (len(rows) and terms and effects.pooled):
        return np.ones(len(rows))
    unknown = np.full((len(rows), effects.level.shape[1]), np.nan, np.float32)
    found, _ = regress(unknown, terms, take_rows(panel.groups, rows), effects.pooled, effects.pooled.scales, job)
    return _lately(np.prod(list(found.past.drivers.values()), axis=0), job.timeline)


def learn_cold_start(prior: ColdStartPrior, sample: Panel, effects: EffectsFit | None, job: Job) -> ColdStartPrior:
    prior = prior.learned(sample, job.settings.attributes, job.timeline)
    if effects is None or not len(sample):
        return prior
    return replace(prior, lift=float(_lift(sample, np.arange(min(len(sample), _LIFT_SERIES)), effects, job).mean()))


def cold_start(panel: Panel, cleaned: Cleaned, effects: EffectsFit, prior: ColdStartPrior, job: Job) -> ColdStart:
    timeline, traits = job.timeline, cleaned.gaps.traits
    origin = cleaned.adjusted.shape[1]
    span = timeline.span(_YOUNG_DAYS, 4)
    new = (panel.first_records >= origin) & job.settings.new_series
    old = (np.abs(panel.sales[:, : max(origin - span, 0)]) > 0).any(axis=1)
    # In a history that short, all series are young.
    rows = np.flatnonzero(~(old | traits.signed) if origin > 2 * span else new)
    like, own, age = np.zeros((3, len(panel)))
    if len(rows):
        own[rows] = mean(cleaned.adjusted[rows])
        age[rows] = (~np.isnan(cleaned.gaps.demand[rows])).sum(axis=1) / span
        levels = prior.levels(panel.take(rows), timeline) * _lift(panel, rows, effects, job)
        like[rows] = ratio(levels, _lately(effects.multiplier[rows], timeline))
    return _shrunk(like * (new | (own > 0)), prior.doubt, own, age, traits.integer)


def _shrunk(like: np.ndarray, doubt: float, own: np.ndarray, age: np.ndarray, integer: np.ndarray) -> ColdStart:
    """Weigh each series' `own` level against its like's, by their precisions.

    One that is far off keeps more of its own.

    `like` is 0 for a series that is not shrunk. `age` runs from 0, with no history, to 1, where shrinking ends.
    """
    known = own > 0
    counted = integer * ratio(1, like)
    distance = np.log(ratio(like, own, 1), where=like > 0, out=np.zeros(len(like)))
    prior = np.maximum(doubt**2, distance**2 / 4)
    variance = (_DAILY_NOISE**2 + counted) / np.maximum(_YOUNG_DAYS * age, 1)
    weight = np.where(known, variance / (variance + prior) * (1 - age), 1) * (like > 0)
    return ColdStart(
        factor=np.exp(weight * distance),
        level=np.where(known, 0, like),
        doubt=np.sqrt(weight) * min(doubt, 1),
        noise=np.sqrt(USUAL_NOISE**2 + counted) * (like > 0) * ~known,
    )

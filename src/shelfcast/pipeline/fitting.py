"""The last stage of a fit: the models, a recent shift of level, and last year's sales for series out of season."""

import numpy as np

from shelfcast.core.arrays import ratio, window_sums
from shelfcast.core.groups import GroupIds
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.baseline import effects_ahead
from shelfcast.pipeline.clean.cleaned import Cleaned
from shelfcast.pipeline.clean.gaps import Change, Gaps
from shelfcast.pipeline.distribution.noise import Noise
from shelfcast.pipeline.effects.context import context_of
from shelfcast.pipeline.effects.estimate import EffectsFit
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import Divided, Ensemble, EnsembleFit, fit_ensemble
from shelfcast.pipeline.models.shift import shift_factors
from shelfcast.pipeline.models.window import latest, window_lengths
from shelfcast.pipeline.state import Future


def fit_models(
    cleaned: Cleaned,
    effects: EffectsFit,
    future: Future,
    groups: GroupIds,
    job: Job,
    earlier: tuple[Ensemble, np.ndarray] | None = None,
) -> tuple[EnsembleFit, np.ndarray]:
    """The fitted ensemble, and how many periods each series was fitted on.

    `earlier` is an ensemble to advance, with a mask of the series to fit afresh. It is not used with `--history`: a
    window that has moved on starts from another level.
    """
    settings, timeline = job.settings, job.timeline
    series, origin = cleaned.adjusted.shape
    changed = cleaned.changes != Change.NONE
    context = None
    if any(model.dated for model in job.models.values()):
        _, ahead = effects_ahead(effects.effects, future, groups, job, origin)
        context = context_of(effects.terms, np.hstack([effects.multiplier, ahead]), timeline, settings.effects)

    def fit(values: np.ndarray, horizon: int, divided: Divided | None = None) -> EnsembleFit:
        """Fit the adjusted history, or an earlier part of it."""
        periods = values.shape[1]
        return fit_ensemble(
            job.models,
            values,
            timeline,
            horizon,
            intermittent=cleaned.gaps.traits.intermittent,
            filled=changed[:, :periods],
            dropped=None if cleaned.dropped is None else cleaned.dropped[:, :periods],
            context=context,
            earlier=earlier if settings.history == "all" else None,
            divided=divided,
        )

    if settings.history == "auto":
        lengths = window_lengths(cleaned.adjusted, ~changed, timeline, settings.horizon, lambda *a: fit(*a).forecast)
    else:
        lengths = np.full(series, origin if isinstance(settings.history, str) else min(settings.history, origin))
    return fit(latest(cleaned.adjusted, lengths), settings.horizon, _divided(effects, timeline)), lengths


def _divided(effects: EffectsFit, timeline: Timeline) -> Divided:
    """How dividing out the effects has scaled the recent errors, and how a forecast's spread will scale them back."""
    multiplier = timeline.to_clock(effects.multiplier, 1)[:, -2 * timeline.memory :]
    one = np.ones((1, 1), multiplier.dtype)
    unit = Noise(deviation=one, size=one, cancelled=0 * one, doubt=0 * one)
    return Divided(divisor=np.maximum(multiplier, effects.least_divisor), restored=unit.scaled(multiplier))


def level_shift(cleaned: Cleaned, effects: EffectsFit, models: EnsembleFit, job: Job) -> np.ndarray:
    """(series, horizon): a factor on the models' forecast. It is 1 unless the models include `auto`."""
    timeline, horizon = job.timeline, job.settings.horizon
    if "auto" not in job.settings.models:
        return np.ones((len(cleaned.adjusted), horizon), np.float32)
    season = np.ones_like(cleaned.adjusted)
    if effects.effects:
        season = np.where(effects.effects.borrows_season[:, None], season, effects.past.season)
    errors = timeline.from_clock(models.errors, season.shape[1])
    m = min(timeline.season, season.shape[1])
    forecast = models.forecast * ~cleaned.gaps.traits.signed[:, None]
    ahead = season[:, -m:][:, models.steps % m]
    return shift_factors(cleaned.adjusted, errors, season, ratio(ahead, forecast.clip(0)), timeline)


def dormant_last_year(gaps: Gaps, job: Job) -> np.ndarray:
    """A level of zero times any yearly shape stays zero, so a series that is out of season repeats last year."""
    rows, horizon = gaps.traits.dormant, job.settings.horizon
    last_year = np.zeros((len(rows), horizon), np.float32)
    if rows.any():
        sales = np.nan_to_num(gaps.actual[rows]).astype(np.float32)
        reach = job.timeline.span(3.4, 0)
        year = round(job.timeline.per_year)
        smooth = ratio(window_sums(sales, reach), window_sums(np.ones_like(sales), reach))
        smooth = np.pad(smooth[:, -year:], ((0, 0), (max(year - sales.shape[1], 0), 0)))
        last_year[rows] = smooth[:, np.arange(horizon) % year]
    return last_year

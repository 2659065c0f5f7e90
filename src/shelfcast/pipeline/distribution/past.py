"""What a series' history says of how far its next forecasts will be off."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.core.arrays import mean, median, ratio, recent_mean, window_sums
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.distribution.noise import SPREAD_POWER
from shelfcast.pipeline.effects.multipliers import Multipliers
from shelfcast.pipeline.effects.yearly import SOURCE as YEARLY
from shelfcast.pipeline.models.ensemble import HANDFUL, EnsembleFit

# A phase's mean error is taken over `_SEASONS`, and shrunk towards the overall one as if by `_USUAL_SEASONS` more.
_SEASONS, _USUAL_SEASONS = 26, 4


def _log_ratio(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The log of `values` over `usual`, with a floor, since a few errors may all be 0."""
    return np.log(ratio(values + 0.15 * usual, 1.15 * usual, empty=1)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class PastErrors:
    sizes: dict[str, np.ndarray]
    """By risk, (series, 1 or horizon): the log of the one-step errors' size at some times over their recent size."""
    count: np.ndarray
    """(series,): the number of one-step errors."""
    smoothing: np.ndarray
    """(series,): ETS's alpha, the share of an error that goes into the level."""
    yearly: np.ndarray
    """(series, 2): the yearly shape's usual multiplier, and the last week's, before a coming peak lifts it."""

    @classmethod
    def of(cls, models: EnsembleFit, adjusted: np.ndarray, effects: Multipliers, timeline: Timeline) -> Self:
        ensemble, steps, m = models.ensemble, models.steps, timeline.season
        year, long = round(timeline.per_year), timeline.span(365, 36)
        errors = np.abs(models.errors[:, -max(long, _SEASONS * m) :]).astype(np.float32, order="C")
        series, periods = errors.shape
        usual = recent_mean(errors, timeline.memory)[:, None]
        growth = ratio(ensemble.size, recent_mean(np.abs(adjusted), long), empty=1).clip(0.1, 10)
        enough = timeline.span(182, 24) if timeline.days >= 1 else _SEASONS * m
        count = (~np.isnan(errors)).sum(axis=1)
        sizes = {
            # A normal error's mean size is 0.8 of its deviation. Where it is less, the deviation is a few spikes'.
            "mean error": _log_ratio(usual, 0.8 * ensemble.deviation[:, None]),
            "errors lately": _log_ratio(recent_mean(errors, max(2 * min(m, timeline.span(7)), 4))[:, None], usual),
            "errors in the long run": _log_ratio((recent_mean(errors, long) * growth**SPREAD_POWER)[:, None], usual),
            "few errors": np.log(enough / count[:, None].clip(HANDFUL, enough)),
            "errors at this phase": np.zeros((series, 1)),
            "errors a year before": np.zeros((series, 1)),
        }
        if 1 < m <= periods and m < year / 2:
            seasons = errors[:, -min(periods // m, _SEASONS) * m :]
            overall, phases = mean(seasons)[:, None], seasons.reshape(series, seasons.shape[1] // m, m)
            by_phase = (np.nansum(phases, axis=1) + _USUAL_SEASONS * overall) / (
                (~np.isnan(phases)).sum(axis=1) + _USUAL_SEASONS
            )
            sizes["errors at this phase"] = _log_ratio(by_phase, overall)[:, steps % m]
        if 4 <= year <= periods:
            then, reach = np.ascontiguousarray(errors[:, -year:]), timeline.span(3, 0)
            counts = window_sums((~np.isnan(then)).astype(np.float32), reach)
            near = (window_sums(np.nan_to_num(then), reach) + usual) / (counts + 1)
            sizes["errors a year before"] = _log_ratio(near[:, steps % year], usual)
        alphas = [fit.parameters(ensemble.scale).get("alpha", 0 * ensemble.scale) for fit in ensemble.fits.values()]
        shape = effects.calendar.get(YEARLY, np.ones((series, 1), np.float32))
        return cls(
            sizes={name: values.astype(np.float32) for name, values in sizes.items()},
            count=count,
            smoothing=np.nan_to_num(np.max(alphas, axis=0)).astype(np.float32),
            yearly=np.column_stack([median(shape), median(shape[:, -timeline.span(7) :])]).astype(np.float32),
        )

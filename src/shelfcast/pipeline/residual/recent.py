"""What the forest is told of a series' history: its size, its zeros, and simple forecasts to set beside the models'."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.core.arrays import mean, ratio, recent_mean, window_sums
from shelfcast.pipeline.clean.cleaned import Cleaned
from shelfcast.pipeline.effects.estimate import EffectsFit
from shelfcast.pipeline.effects.multipliers import Multipliers
from shelfcast.pipeline.effects.yearly import SOURCE as YEARLY
from shelfcast.pipeline.job import Job


def without_yearly_shape(effects: Multipliers) -> np.ndarray:
    return ratio(effects.pattern, effects.calendar[YEARLY]) if YEARLY in effects.calendar else effects.pattern


def _last(values: np.ndarray, count: int) -> np.ndarray:
    """The last `count` periods, with NaN for those before the history."""
    return np.pad(values[:, -count:], ((0, 0), (max(count - values.shape[1], 0), 0)), constant_values=np.nan)


def _same_phase(adjusted: np.ndarray, job: Job) -> Iterator[tuple[str, np.ndarray]]:
    """The mean of each future period's phase over the last few seasons."""
    timeline, origin = job.timeline, adjusted.shape[1]
    steps = timeline.slots[origin : origin + job.settings.horizon] - timeline.slots[origin - 1] - 1
    for season in timeline.seasons:
        for count in (1, 4) if 1 < season < timeline.per_year / 2 else ():
            means = mean(_last(adjusted, count * season).reshape(len(adjusted), count, season), empty=np.nan)
            yield f"same phase in the last {count * season}", means[:, steps % season]


@dataclass(frozen=True, eq=False)
class LastYear:
    """The sales of a year before the horizon, without last year's drivers, holidays and season."""

    sharp: np.ndarray
    smooth: np.ndarray
    """(series, horizon) each."""
    growth: np.ndarray
    """(series,): the latest sales over those of a year before."""

    @classmethod
    def of(cls, cleaned: Cleaned, effects: EffectsFit, usual: np.ndarray, job: Job) -> Self:
        timeline, horizon = job.timeline, job.settings.horizon
        year = round(timeline.per_year)
        lately, near, around = timeline.span(28, 3), timeline.span(3, 0), timeline.span(14)
        # Column `lately` is a year before the origin.
        sales = _last(effects.remove(cleaned.winsorized, without_yearly_shape(effects.past)), year + lately)
        stretch = sales[:, : lately + horizon + around]
        then = lately + np.arange(horizon) % year
        known = (~np.isnan(stretch)).astype(np.float32)
        sharp, smooth = (
            ratio(window_sums(np.nan_to_num(stretch), reach), window_sums(known, reach), np.nan)[:, then]
            for reach in (near, around)
        )
        before = mean(sales[:, :lately], empty=np.nan)
        growth = ratio(recent_mean(sales, lately) + 0.2 * usual, before + 0.2 * usual, 1)
        return cls(sharp=sharp, smooth=smooth, growth=growth.clip(1 / 3, 3))


@dataclass(frozen=True, eq=False)
class RecentSales:
    """Summaries of the latest demand, with its effects and season divided out."""

    size: np.ndarray
    change: np.ndarray
    """The mean absolute change over one horizon, rounded up to whole seasons."""
    zero_share: np.ndarray
    zero_share_lately: np.ndarray
    """(series,) each."""
    means: dict[str, np.ndarray]
    """(series,) each: the means of the last period, the last three, and so on up to a year."""
    same_phase: dict[str, np.ndarray]
    """(series, horizon) each."""
    last_year: LastYear | None

    @classmethod
    def of(cls, cleaned: Cleaned, effects: EffectsFit, job: Job) -> Self:
        timeline = job.timeline
        adjusted = effects.remove(cleaned.winsorized, effects.past.pattern)
        sizes = np.abs(adjusted)
        zeros = 1 - np.sign(np.abs(cleaned.gaps.demand))
        week, year = timeline.span(7), timeline.span(365, 24)
        usual = recent_mean(sizes, year)
        counts = sorted({1, 3, *(week * weeks for weeks in (1, 2, 4, 8, 13, 26)), year})
        season = timeline.season if timeline.season < timeline.per_year / 2 else 1
        lag = min(-(-job.settings.horizon // season) * season, max(adjusted.shape[1] // 2, 1))
        return cls(
            change=recent_mean(np.abs(adjusted[:, lag:] - adjusted[:, :-lag]), timeline.memory),
            size=0.8 * recent_mean(sizes, timeline.span(56, 6)) + 0.2 * usual,
            zero_share=recent_mean(zeros, year),
            zero_share_lately=recent_mean(zeros, timeline.span(28, 4)),
            means={f"mean of the last {count}": recent_mean(adjusted, count) for count in counts},
            same_phase=dict(_same_phase(adjusted, job)),
            last_year=LastYear.of(cleaned, effects, usual, job) if round(timeline.per_year) >= 4 else None,
        )

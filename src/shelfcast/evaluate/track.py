"""How the forecasts that were really issued have done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.core.arrays import naive_scale
from shelfcast.core.groups import Sums, add_figures, add_levels
from shelfcast.core.timeline import Timeline
from shelfcast.evaluate.backtest import NAIVE
from shelfcast.evaluate.metrics import Quantiles, errors, pool
from shelfcast.pipeline.models.naive import repeat_last_season

METHODS = ("final", "unadjusted", NAIVE)
# One wild sale is no drift, so an error is capped at this many standard deviations.
_MOST_DEVIATIONS = 3
# A mean absolute error of over this many standard deviations is a drift. A sound forecast has 0.8 at most.
_DRIFTED = 1.2
# Seasonal naive steps back over a gap by at most this many seasons.
_SEASONS_BACK = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Issued:
    """A block's forecast from an earlier origin. The arrays are (series, horizon), and NaN for a later series."""

    moment: int
    """The origin as one of `Timeline.moments`, which identifies the issue."""
    origin: int
    forecast: np.ndarray
    unadjusted: np.ndarray
    deviation: np.ndarray
    quantiles: Quantiles


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a block has sold since the earliest origin that is to be graded."""

    first: int
    actual: np.ndarray
    """(series, periods from `first` on), which is some seasons before that origin."""
    scale: np.ndarray
    """MASE's unit, from before it."""

    @classmethod
    def of(cls, actual: np.ndarray, origin: int, timeline: Timeline) -> Self:
        first = max(origin - _SEASONS_BACK * timeline.season, 0)
        return cls(first, actual[:, first:].copy(), naive_scale(actual[:, :origin], timeline.season))

    def after(self, origin: int, horizon: int) -> np.ndarray:
        return self.actual[:, origin - self.first :][:, :horizon]

    def naive(self, origin: int, horizon: int, season: int) -> np.ndarray:
        before = np.ascontiguousarray(self.actual[:, : origin - self.first][:, -_SEASONS_BACK * season :])
        return np.nan_to_num(repeat_last_season(before, season, horizon)[:, -horizon:])


def scores(actual: np.ndarray, forecast: np.ndarray, scale: np.ndarray, quantiles: Quantiles) -> dict[str, np.ndarray]:
    """Sums for `metrics.overall`. Each array has that of all steps together, and then that of each step."""
    cells = errors(actual, forecast, scale, quantiles)
    by_row, by_step = ({name: one.sum(axis, dtype=float) for name, one in cells.items()} for axis in (1, 0))
    means = {"sum of mape": 100 * by_step["relative"], "rows with mape": by_step["nonzero"]}
    means |= {"sum of mase": by_step["scaled"], "rows with mase": by_step["scalable"]}
    steps = by_step | means
    return {name: np.append(value, steps[name]) for name, value in pool(by_row).items()}


@dataclass(frozen=True, eq=False)
class Grades:
    """The scores of past issues, as sums that add up across blocks. The first key is an issue's moment."""

    series: dict[tuple[int, str, str], np.ndarray]
    """By method and figure, as `scores` gives them."""
    levels: dict[tuple[int, str], Sums]
    """By level, over the graded periods: their `count`, the `actual` sales, and each method's forecasts."""
    lately: dict[str, float]
    """Over the last week: the summed absolute `error` and `deviation` of each period's latest forecast."""

    @classmethod
    def add(cls, parts: Sequence["Grades"]) -> "Grades":
        return cls(
            series={key: np.sum([part.series[key] for part in parts], axis=0) for key in parts[0].series},
            levels=add_levels([part.levels for part in parts]),
            lately=add_figures([part.lately for part in parts]),
        )

    @property
    def has_drifted(self) -> bool:
        return self.lately["error"] > _DRIFTED * self.lately["deviation"] > 0


def latest(issues: Sequence[Issued], name: str, series: int, periods: range) -> np.ndarray:
    """(series, periods): the array of this `name` from the last issue that covered each. `issues` come oldest first."""
    found = np.full((series, len(periods)), np.nan, np.float32)
    for issue in issues:
        values, first = getattr(issue, name), max(issue.origin, periods.start)
        if first < (stop := min(issue.origin + values.shape[1], periods.stop)):
            own = values[:, first - issue.origin : stop - issue.origin]
            np.copyto(found[:, first - periods.start : stop - periods.start], own, where=~np.isnan(own))
    return found


def grade(
    issues: Sequence[Issued], outcome: Outcome | None, groups: Mapping[str, np.ndarray], timeline: Timeline
) -> Grades:
    """Score each issue against the sales since, for the series and for their totals."""
    grades = Grades(series={}, levels={}, lately={"error": 0, "deviation": 0})
    if outcome is None:
        return grades
    for issue in (issue for issue in issues if issue.origin < timeline.end):
        actual = outcome.after(issue.origin, issue.forecast.shape[1])
        steps = actual.shape[1]
        actual = actual + 0 * issue.forecast[:, :steps]
        naive = outcome.naive(issue.origin, steps, timeline.season)
        forecasts = dict(zip(METHODS, (issue.forecast[:, :steps], issue.unadjusted[:, :steps], naive), strict=True))
        quantiles = {"final": {p: values[:, :steps] for p, values in issue.quantiles.items()}}
        for method, forecast in forecasts.items():
            figures = scores(actual, forecast, outcome.scale, quantiles.get(method, {}))
            grades.series.update({(issue.moment, method, name): values for name, values in figures.items()})
        counted = ~np.isnan(actual)
        arrays = {
            name: np.where(counted, one, 0).astype(float) for name, one in {"actual": actual, **forecasts}.items()
        }
        grades.levels.update({(issue.moment, at): Sums.of(ids, count=counted, **arrays) for at, ids in groups.items()})

    week = range(max(timeline.end - timeline.span(7), outcome.first), timeline.end)
    forecast, deviation = (latest(issues, name, len(outcome.actual), week) for name in ("unadjusted", "deviation"))
    error = np.minimum(np.abs(outcome.after(week.start, len(week)) - forecast), _MOST_DEVIATIONS * deviation)
    grades.lately.update(error=np.nansum(error), deviation=deviation.sum(where=~np.isnan(error), dtype=float))
    return grades

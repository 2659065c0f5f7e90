"""What a series would sell, to judge by those that share its id and attribute values.

Each key column gives a clue: what the other series with that value have sold lately. The pilot shows how much each clue
is worth, so that a store and its region do not count twice, and a column that says nothing does no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio
from shelfcast.core.groups import Groups, Sums, group_ids, large_groups, places
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline

Volumes = dict[tuple[str, ...], Sums]
"""By key column, and by none for the chain: `sold` and `open` periods, in whole weeks to keep the sums small."""

_RECENT_WEEKS = 8
# A group's mean counts as if this share of an average series belonged to it too.
_PRIOR_SERIES = 0.1
_PRIOR_DOUBT = 0.5
_LEAST_AMOUNTS = 6
USUAL_NOISE = 0.2
"""Of one period's sales, as a share of them, beside that of counting."""


def _weekly(panel: Panel, timeline: Timeline) -> dict[str, np.ndarray]:
    week = timeline.span(7)
    periods = panel.sales.shape[1] // week * week
    selling = panel.sales[:, :periods] > 0
    unable = panel.blank[:, :periods] | panel.closed[:, :periods] | panel.sold_out[:, :periods]
    able = np.logical_or.accumulate(selling, axis=1) & ~unable
    arrays = {"sold": np.where(selling & able, panel.sales[:, :periods], 0), "open": able}
    weeks = {name: one.reshape(len(panel), periods // week, week).sum(axis=2) for name, one in arrays.items()}
    # A series that has ended says nothing about what its like sells.
    sales = np.pad((weeks["sold"] > 0).cumsum(axis=1), ((0, 0), (_RECENT_WEEKS, 0)))
    live = sales[:, _RECENT_WEEKS:] > sales[:, :-_RECENT_WEEKS]
    return {"sold": weeks["sold"], "open": (weeks["open"] * live).astype(float)}


def _logged(values: pd.Series) -> np.ndarray:
    """NaN for what is not a positive number."""
    numbers = pd.to_numeric(values.astype(str), errors="coerce").to_numpy(float)
    return np.log(np.where((numbers > 0) & np.isfinite(numbers), numbers, np.nan))


def find_kinds(keys: pd.DataFrame, settings: Settings) -> Groups:
    return large_groups(keys, [*(settings.id or ()), *settings.attributes], 2)


def count_volumes(panel: Panel, kinds: Groups, timeline: Timeline) -> Volumes:
    weekly = _weekly(panel, timeline)
    return {column: Sums.among(ids, group_ids(panel.keys, column), **weekly) for column, ids in kinds.items()}


@dataclass(frozen=True, eq=False)
class Likeness:
    """At one origin."""

    weeks: slice
    recent: Volumes
    weights: np.ndarray | None = None
    """Of a constant and each clue, in the logarithm of a series' sales. None if no series has a past to learn from."""
    doubt: float = _PRIOR_DOUBT
    """How far a series lies from its like, as the standard deviation of that logarithm."""
    bounds: tuple[float, float] = (0, np.inf)
    sizes: dict[str, float] = field(default_factory=dict)
    """The attributes that are amounts, such as a floor area or a price, with their typical logarithms."""
    lift: float = 1
    """The part of the recent sales that the drivers made, as a factor."""

    @classmethod
    def at(cls, volumes: Volumes, timeline: Timeline, origin: int) -> Self:
        last = origin // timeline.span(7)
        weeks = slice(max(last - _RECENT_WEEKS, 0), last)
        recent = {
            column: Sums(sums.ids, {name: values[:, weeks].sum(axis=1) for name, values in sums.arrays.items()})
            for column, sums in volumes.items()
        }
        return cls(weeks, recent)

    def _clues(self, panel: Panel, timeline: Timeline) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(series, clues), and each series' own sales and open periods, which its clues leave out."""
        sold, periods = (values[:, self.weeks].sum(axis=1) for values in _weekly(panel, timeline).values())
        usual = float(ratio(self.recent[()]["sold"], self.recent[()]["open"])[0]) or 1
        prior, clues = _PRIOR_SERIES * _RECENT_WEEKS * timeline.span(7), [np.ones(len(panel))]
        for column, sums in self.recent.items():
            if column:
                rows = places(sums.ids, group_ids(panel.keys, column))
                others = np.maximum(sums["sold"][rows] - sold, 0) / usual + prior
                clues.append(np.log(ratio(others, (sums["open"][rows] - periods + prior) * (rows >= 0), 1)))
        clues += [np.nan_to_num(_logged(panel.keys[name]) - typical) for name, typical in self.sizes.items()]
        return np.column_stack(clues), sold, periods

    def learned(self, pilot: Panel, attributes: Sequence[str], timeline: Timeline) -> Self:
        logs = {name: values[~np.isnan(values)] for name in attributes for values in [_logged(pilot.keys[name])]}
        sizes = {name: values.mean() for name, values in logs.items() if len(np.unique(values)) >= _LEAST_AMOUNTS}
        clues, sold, periods = replace(self, sizes=sizes)._clues(pilot, timeline)
        if not (active := sold > 0).any():
            return self
        clues, levels, count = clues[active], (sold[active] / periods[active]), clues.shape[1]
        # A ridge draws the weights towards a half. None is negative: leaving a series out would reward that.
        groups = count - 1 - len(sizes)
        ridge, share = 0.3 * np.eye(count)[1:], 0.3 * 0.5 * (np.arange(count - 1) < groups)
        limits = np.array([(-np.inf, np.inf), *[(0, 1.25)] * groups, *[(-3, 3)] * len(sizes)]).T
        weights = lsq_linear(np.vstack([clues, ridge]), np.append(np.log(levels), share), limits, "bvls").x
        squares = ((np.log(levels) - clues @ weights) ** 2).sum()
        weights[0] += np.log(levels.sum() / np.exp(clues @ weights).sum())
        doubt = float(np.sqrt((squares + 2 * _PRIOR_DOUBT**2) / (len(levels) + 1)))
        return replace(self, weights=weights, doubt=doubt, bounds=(levels.min(), levels.max()), sizes=sizes)

    def levels(self, panel: Panel, timeline: Timeline) -> np.ndarray:
        """(series,): the sales per open period of each one's like, without drivers; 0 if there is none."""
        if self.weights is None:
            return np.zeros(len(panel))
        return np.exp(self._clues(panel, timeline)[0] @ self.weights).clip(*self.bounds) / self.lift


@dataclass(frozen=True, eq=False)
class Leaning:
    """(series,) each. The forecast of a series without effects is `factor` times the models', plus `level`."""

    factor: np.ndarray
    level: np.ndarray
    doubt: np.ndarray
    """The standard deviation of its level, as a share of it."""
    noise: np.ndarray
    """The same of one period's sales, where there are no past errors to tell."""


def lean(like: np.ndarray, doubt: float, own: np.ndarray, age: np.ndarray, whole: np.ndarray) -> Leaning:
    """`like` is 0 for a series that stands alone. `age` runs from 0, with no history, to 1, where it does.

    The two levels are weighed by their precision. Sales far from their like's show that it is not their like.
    """
    known = own > 0
    counted = whole * ratio(1, like)
    distance = np.log(ratio(like, own, 1), where=like > 0, out=np.zeros(len(like)))
    prior = np.maximum(doubt**2, distance**2 / 4)
    variance = (0.4**2 + counted) / np.maximum(28 * age, 1)
    weight = np.where(known, variance / (variance + prior) * (1 - age), 1) * (like > 0)
    noise = np.sqrt(USUAL_NOISE**2 + counted) * (like > 0) * ~known
    return Leaning(np.exp(weight * distance), np.where(known, 0, like), np.sqrt(weight) * min(doubt, 1), noise)

"""What a series would sell, to judge by those that share its id and attribute values.

Each key column gives a clue: what the other series with the same value have sold lately. A regression on the training
sample weighs the clues, so that a store and its region do not count twice, and a column that says nothing does no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio
from shelfcast.core.groups import CHAIN, GroupIds, Sums, large_groups, places
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline

_RECENT_WEEKS = 8
# A group's mean counts as if this share of an average series belonged to it too.
_PRIOR_SERIES = 0.1
# The standard deviation of a series' log level about its like's, before the training sample has measured it.
_PRIOR_DOUBT = 0.5
# A numeric attribute with this many distinct values is an amount, and not only a label.
_LEAST_AMOUNTS = 6


def _ends(timeline: Timeline, periods: int) -> np.ndarray:
    """Where the weeks end within these periods.

    The first week is cut into days, for a chain that is younger than one.
    """
    day, week = timeline.span(1), timeline.span(7)
    return np.union1d(np.arange(day, min(week, periods + 1), day), np.arange(week, periods + 1, week)).astype(int)


def _first_recent(ends: np.ndarray, timeline: Timeline) -> np.ndarray:
    """For each of these week ends, the first week that counts as recent then."""
    return np.searchsorted(ends, ends - _RECENT_WEEKS * timeline.span(7), side="right")


def _weekly(panel: Panel, timeline: Timeline) -> dict[str, np.ndarray]:
    """(series, weeks) each: the units `sold`, and the periods that were `open`."""
    if not len(ends := _ends(timeline, panel.sales.shape[1])):
        return dict.fromkeys(("sold", "open"), np.zeros((len(panel), 0)))
    periods = ends[-1]
    selling, able = panel.sales[:, :periods] > 0, panel.on_sale(periods)
    sold, opened = (
        np.add.reduceat(values, np.append(0, ends[:-1]), axis=1, dtype=float)
        for values in (np.where(selling & able, panel.sales[:, :periods], 0), able)
    )
    # A series that has ended says nothing about what its like sells.
    sales = np.pad((sold > 0).cumsum(axis=1), ((0, 0), (1, 0)))
    return {"sold": sold, "open": opened * (sales[:, 1:] > sales[:, _first_recent(ends, timeline)])}


def _logged(values: pd.Series) -> np.ndarray:
    """NaN for what is not a positive number."""
    numbers = pd.to_numeric(values.astype(str), errors="coerce").to_numpy(float)
    return np.log(np.where((numbers > 0) & np.isfinite(numbers), numbers, np.nan))


def find_kinds(keys: pd.DataFrame, settings: Settings) -> GroupIds:
    """The groups of like series: those of two or more that share the value of an id or attribute."""
    return large_groups(keys, [*settings.ids, *settings.attributes], 2)


def count_volumes(panel: Panel, kinds: GroupIds, timeline: Timeline) -> dict[str, Sums]:
    """By key column: the units `sold` and the `open` periods, in whole weeks to keep the sums small."""
    weekly = _weekly(panel, timeline)
    return {column: Sums.among(ids, panel.groups[column], **weekly) for column, ids in kinds.items()}


def _recent(weekly: np.ndarray, origin: int, timeline: Timeline) -> np.ndarray:
    ends = _ends(timeline, origin)
    return weekly[:, _first_recent(ends, timeline).max(initial=0) : len(ends)].sum(axis=1)


def _least_squares(design: np.ndarray, values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Least squares within (2, columns) limits. They seldom bind, which spares the slow import of scipy.optimize."""
    free = np.linalg.lstsq(design, values, rcond=None)[0]
    if (free == free.clip(*limits)).all():
        return free
    from scipy.optimize import lsq_linear

    return lsq_linear(design, values, limits, "bvls").x


@dataclass(frozen=True, eq=False)
class ColdStartPrior:
    origin: int
    volumes: dict[str, Sums]
    """`count_volumes`, summed over the latest weeks."""
    weights: np.ndarray | None = None
    """The regression of log sales on a constant and the clues. None if no series has a past to learn from."""
    doubt: float = _PRIOR_DOUBT
    """The standard deviation of that regression's residuals."""
    bounds: tuple[float, float] = (0.0, np.inf)
    amounts: dict[str, float] = field(default_factory=dict)
    """The attributes that are amounts, such as a floor area or a price, with their typical logarithms."""
    lift: float = 1.0
    """The part of the recent sales that the drivers made, as a factor."""

    @classmethod
    def at(cls, volumes: dict[str, Sums], timeline: Timeline, origin: int) -> Self:
        recent = {
            column: Sums(sums.ids, {name: _recent(weekly, origin, timeline) for name, weekly in sums.arrays.items()})
            for column, sums in volumes.items()
        }
        return cls(origin=origin, volumes=recent)

    def _clues(self, panel: Panel, timeline: Timeline) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(series, clues), and each series' own sales and open periods, which its clues leave out."""
        sold, periods = (_recent(weekly, self.origin, timeline) for weekly in _weekly(panel, timeline).values())
        usual = float(ratio(self.volumes[CHAIN]["sold"], self.volumes[CHAIN]["open"])[0]) or 1
        prior = _PRIOR_SERIES * _RECENT_WEEKS * timeline.span(7)
        clues = [np.ones(len(panel))]
        for column, sums in self.volumes.items():
            if column != CHAIN:
                rows = places(sums.ids, panel.groups[column])
                others = np.maximum(sums["sold"][rows] - sold, 0) / usual + prior
                clues.append(np.log(ratio(others, (sums["open"][rows] - periods + prior) * (rows >= 0), 1)))
        clues += [np.nan_to_num(_logged(panel.keys[name]) - typical) for name, typical in self.amounts.items()]
        return np.column_stack(clues), sold, periods

    def learned(self, sample: Panel, attributes: Sequence[str], timeline: Timeline) -> Self:
        """With its weights fitted to the training sample."""
        logs = {name: values[~np.isnan(values)] for name in attributes for values in [_logged(sample.keys[name])]}
        amounts = {name: values.mean() for name, values in logs.items() if len(np.unique(values)) >= _LEAST_AMOUNTS}
        clues, sold, periods = replace(self, amounts=amounts)._clues(sample, timeline)
        if not (active := sold > 0).any():
            return self
        clues = clues[active]
        levels = sold[active] / periods[active]
        count = clues.shape[1]
        groups = count - 1 - len(amounts)
        # A ridge draws the groups' weights towards a half. They may not be negative: leaving a series out of its own
        # group's mean would reward that.
        ridge = 0.3 * np.eye(count)[1:]
        halves = 0.3 * 0.5 * (np.arange(count - 1) < groups)
        limits = np.array([(-np.inf, np.inf), *[(0, 1.25)] * groups, *[(-3, 3)] * len(amounts)]).T
        weights = _least_squares(np.vstack([clues, ridge]), np.append(np.log(levels), halves), limits)
        squares = ((np.log(levels) - clues @ weights) ** 2).sum()
        weights[0] += np.log(levels.sum() / np.exp(clues @ weights).sum())
        doubt = float(np.sqrt((squares + 2 * _PRIOR_DOUBT**2) / (len(levels) + 1)))
        return replace(self, weights=weights, doubt=doubt, bounds=(levels.min(), levels.max()), amounts=amounts)

    def levels(self, panel: Panel, timeline: Timeline) -> np.ndarray:
        """(series,): the sales per open period of each one's like, without drivers; 0 if there is none."""
        if self.weights is None:
            return np.zeros(len(panel))
        return np.exp(self._clues(panel, timeline)[0] @ self.weights).clip(*self.bounds) / self.lift

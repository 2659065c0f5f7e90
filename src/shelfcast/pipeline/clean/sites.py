"""When a whole store, machine or file is silent: its closing times and its outages."""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import sum_by
from shelfcast.core.groups import CHAIN, GroupIds, Sums, large_groups, places
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean.silence import closing_times, outages

# Small sites are many, so some would fall silent by chance. Their series are judged one by one.
_LEAST_SERIES = 4


def longest_outage(timeline: Timeline) -> int:
    """A silence that has lasted longer is no longer taken for a fault."""
    return timeline.span(56, least=4)


def weekly_closures(sales: np.ndarray, timeline: Timeline, periods: int) -> np.ndarray:
    """(series, periods): see `closing_times`. Periods longer than a day have none."""
    week = timeline.span(7)
    if timeline.days > 1 or week < 2:
        return np.zeros((len(sales), periods), bool)
    closed = closing_times(sales, timeline.slots[:periods] % week, week)
    if (day := timeline.span(1)) > 1:
        # An hour that has never had a sale is known in days, where a time of the week takes weeks.
        hours = timeline.slots[:periods] % day
        sold = sum_by((sales > 0).T, hours[: sales.shape[1]], day).T
        closed |= closing_times(sales, hours, day) & (sold == 0)[:, hours]
    return closed


def find_sites(keys: pd.DataFrame, settings: Settings) -> GroupIds:
    """Nothing says which id column is the store or machine. An item that stops in all stores at once is as telling."""
    return large_groups(keys, settings.id or (), _LEAST_SERIES)


def count_selling(panel: Panel, sites: GroupIds) -> dict[str, Sums]:
    """How many series of each site sold in each period, and how many could have."""
    periods = panel.sales.shape[1]
    selling = panel.sales > 0
    unable = panel.blank | panel.closed[:, :periods] | panel.sold_out[:, :periods]
    able = np.logical_or.accumulate(selling, axis=1) & ~unable
    return {at: Sums.among(ids, panel.groups[at], selling=selling, able=able) for at, ids in sites.items()}


@dataclass(frozen=True, eq=False)
class Sites:
    """What the sites' silences mean, as far as they are known at an origin."""

    origin: int
    silences: dict[str, Sums]
    """By the column that names the sites: `closed` over history and horizon, and `outage` over the history."""

    @classmethod
    def at(cls, counts: dict[str, Sums], timeline: Timeline, origin: int, horizon: int) -> Self:
        silences = {}
        for column, sums in counts.items():
            able = sums["able"][:, :origin]
            telling = able >= (1 if column == CHAIN else _LEAST_SERIES)
            selling = np.where(telling, sums["selling"][:, :origin], np.nan).astype(np.float32)
            closed = weekly_closures(selling, timeline, origin + horizon)
            selling[closed[:, :origin]] = np.nan
            outage = outages(selling, longest_outage(timeline)) & ~np.isnan(selling) & (able > 1)
            silences[column] = Sums(sums.ids, {"closed": closed, "outage": outage})
        return cls(origin, silences)

    def of(self, groups: GroupIds) -> tuple[np.ndarray, np.ndarray]:
        """`closed` and `outage` for each series, from any site that it belongs to."""
        found = [(sums, places(sums.ids, groups[column])) for column, sums in self.silences.items()]
        closed, outage = (
            reduce(or_, (sums[name][rows] & (rows >= 0)[:, None] for sums, rows in found))
            for name in ("closed", "outage")
        )
        return closed, outage

"""When a whole store, machine or file is silent: its closing times and its outages."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.clean.silence import closing_times, outages
from shelfcast.groups import Sums, group_ids, places
from shelfcast.panel import Panel
from shelfcast.settings import Settings
from shelfcast.timeline import Timeline


def longest_outage(timeline: Timeline) -> int:
    """A silence that has lasted longer is no longer taken for a fault."""
    return timeline.span(56, least=4)


def weekly_closures(sales: np.ndarray, timeline: Timeline, periods: int) -> np.ndarray:
    """(series, periods): see `closing_times`. Periods longer than a day have none."""
    week = timeline.span(7)
    if timeline.days > 1 or week < 2:
        return np.zeros((len(sales), periods), bool)
    return closing_times(sales, timeline.slots[:periods] % week, week)


def site_ids(panel: Panel, settings: Settings) -> np.ndarray:
    """The first of several id columns names the store or machine. With one, the file is the only site."""
    columns = settings.id or ()
    return group_ids(panel.keys, columns[:1] if len(columns) > 1 else ())


def count_selling(panel: Panel, settings: Settings) -> Sums:
    """By site and period, how many series sold, and how many could have."""
    periods = panel.sales.shape[1]
    selling = panel.sales > 0
    able = np.logical_or.accumulate(selling, axis=1) & ~(panel.blank | panel.closed[:, :periods])
    return Sums.of(site_ids(panel, settings), selling=selling, able=able & ~panel.sold_out[:, :periods])


@dataclass(frozen=True, eq=False)
class Sites:
    """What each site's silences mean, as far as they are known at an origin."""

    ids: np.ndarray
    closed: np.ndarray
    """(sites, history and horizon)"""
    outage: np.ndarray
    """(sites, history)"""

    @classmethod
    def at(cls, counts: Sums, timeline: Timeline, origin: int, horizon: int) -> Self:
        selling, able = (np.vstack([counts[name], counts[name].sum(axis=0)])[:, :origin] for name in counts.arrays)
        selling = np.where(able > 0, selling, np.nan).astype(np.float32)
        closed = weekly_closures(selling, timeline, origin + horizon)
        closed = closed | closed[-1]
        selling[closed[:, :origin]] = np.nan
        # A site of one series is judged as a series.
        outage = outages(selling, longest_outage(timeline)) & (able > 1)
        return cls(counts.ids, closed[:-1], outage[:-1] | outage[-1])

    def of(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`closed` and `outage` with a row for each of these site ids."""
        rows = places(self.ids, ids)
        return self.closed[rows], self.outage[rows]

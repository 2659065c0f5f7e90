"""A stored block with the new lines and the new plans in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.panel import Driver, Lines, Panel
from shelfcast.core.timeline import Extent
from shelfcast.ingest.assemble.blocks import restated
from shelfcast.ingest.assemble.grid import Grid
from shelfcast.ingest.assemble.joined_drivers import Conflicts, JoinedRows, add_joined
from shelfcast.ingest.assemble.overlap import Evidence, Meeting, Verdicts
from shelfcast.ingest.assemble.partitions import stacked
from shelfcast.ingest.assemble.shuffle import Shuffle, pick
from shelfcast.ingest.parse.frequency import DAY


@dataclass(frozen=True, eq=False, kw_only=True)
class Roster:
    """The series of one block, with any that join it."""

    number: int
    keys: pd.DataFrame
    hashes: np.ndarray
    sites: np.ndarray
    """A hash of each one's site."""
    groups: Sequence[np.ndarray]
    """Each one's group in each joined table."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Merged:
    panel: Panel
    conflicts: list[Conflicts]
    withdrawn: np.ndarray
    """How many stored lines went without a new one in their place, and their units."""


def _alike(lines: Lines, names: Sequence[str]) -> Lines:
    """With these drivers' columns, which one input may have and another lack."""
    return {name: np.full(len(lines["sales"]), np.nan, np.float32) for name in names} | lines


@dataclass(frozen=True, eq=False, kw_only=True)
class Merger:
    """What all blocks share."""

    new: Shuffle
    """The new lines, with a bucket for each block."""
    span: pd.DataFrame
    """Of the units in which new lines could meet stored ones."""
    timed: bool
    detailed_from: int
    """The stored periods before this have only their sums. It is past them all where a period has one row."""
    lines_from: int | None
    """The same for the merged block."""
    adding: bool
    joined: Sequence[JoinedRows]
    parsed: Mapping[str, Driver]
    """The drivers, `open` and `in_stock` that the new lines have."""
    drivers: Sequence[Driver]
    extent: Extent
    begun: pd.Timestamp | None
    offset: int
    masked: np.ndarray
    settings: Settings

    def widened(self, stored: Panel, roster: Roster) -> Panel:
        return stored.widened(roster.keys, roster.hashes, self.drivers, self.extent, self.offset)

    def _sums(self, panel: Panel, new: Lines) -> Lines:
        """The stored cells that have no lines, each as one, in the periods of the `new` ones."""
        wanted = np.unique(new["period"][new["period"] < self.detailed_from])
        series, places = np.nonzero(~np.isnan(panel.sales[:, wanted]))
        periods = wanted[places]
        return {
            "series": series.astype(np.int32),
            "period": periods,
            "stamp": periods * np.int64(DAY.value),
            "mark": np.zeros(len(series), np.uint64),
            "export": np.zeros(len(series), np.int32),
            "sales": panel.sales[series, periods],
        }

    def _sold(self, roster: Roster) -> Lines:
        new = self.new[roster.number]
        return pick(new, ~np.isnan(new["sales"]))

    def _stored(self, panel: Panel, new: Lines) -> Lines:
        """What the new lines are compared with."""
        if self.lines_from is None:
            return self._sums(panel, new)
        return panel.lines or pick(new, slice(0))

    def _on_sums(self, panel: Panel, new: Lines, sites: np.ndarray) -> pd.DataFrame:
        """By site and period, where new lines fall on sums that have no lines: the `stored` and the `new` units."""
        early = pick(new, new["period"] < self.detailed_from)
        cells = pd.Series(early["sales"]).groupby([early["series"], early["period"]]).sum()
        series, periods = (cells.index.get_level_values(level).to_numpy(int) for level in (0, 1))
        units = pd.DataFrame({"stored": panel.sales[series, periods], "new": cells.array}, [sites[series], periods])
        return units.dropna().groupby(level=[0, 1]).sum()

    def evidence(self, stored: Panel, roster: Roster) -> tuple[Evidence, pd.DataFrame]:
        """That of the stored lines, and that of the sums."""
        panel, new = self.widened(stored, roster), self._sold(roster)
        meeting = Meeting(self._stored(panel, new), new, roster.sites, self.span, self.timed)
        return meeting.evidence(), self._on_sums(panel, new, roster.sites)

    def merged(self, stored: Panel, roster: Roster, verdicts: Verdicts) -> Merged:
        panel, every, new = self.widened(stored, roster), self.new[roster.number], self._sold(roster)
        old = self._stored(panel, new)
        gone, withdrawn = np.zeros(len(old["sales"]), bool), np.zeros(2)
        if len(self.span):
            meeting = Meeting(old, new, roster.sites, self.span, self.timed)
            gone = meeting.gives_way(verdicts)
            withdrawn[:] = len(lost := old["sales"][gone & ~meeting.same_stamp]), lost.sum()
        columns = [name for name in old | new if name.startswith("driver ")]
        staying = _alike(pick(old, ~gone), columns)
        lines = [staying, _alike(every, columns)]
        if self.adding and self.lines_from is not None:
            lines.append(_alike(self._sums(panel, new), columns))
        both = stacked(lines)

        shape = len(panel), self.extent.periods
        grid = Grid(both["series"], both["period"], shape)
        changed, given = np.zeros((2, *shape), bool)
        changed[new["series"], new["period"]] = changed[old["series"][gone], old["period"][gone]] = True
        given[every["series"], every["period"]] = True
        history = np.s_[:, : self.extent.recorded]
        sales = np.where(changed[history], grid.sum(both["sales"])[history], panel.sales)
        sales[:, self.masked] = np.nan
        blank = np.isnan(sales) & (given[history] | panel.blank & ~changed[history]) | self.masked

        values = {
            name: np.where(given, grid.of_driver(driver, both[f"driver {name}"]), np.float32(np.nan))
            for name, driver in self.parsed.items()
        }
        if self.begun:
            self._keep_plan_of_begun_period(values, panel, every)
        conflicts = self._add_plans(values, panel, roster)
        kept = None
        if self.lines_from is not None:
            kept = stacked([staying, _alike(new, columns)])
            kept = pick(kept, kept["period"] >= self.lines_from)
        panel = replace(restated(panel, values, self.settings), sales=sales, blank=blank, lines=kept)
        return Merged(panel=panel, conflicts=conflicts, withdrawn=withdrawn)

    def _keep_plan_of_begun_period(self, values: dict[str, np.ndarray], panel: Panel, new: Lines) -> None:
        """In place. The days that have passed must not stand for a whole week that was planned, and is forecast."""
        period, old = self.extent.recorded - 1, panel.lines or {}
        replanned = np.isin(np.arange(len(panel)), new["series"][(new["period"] == period) & np.isnan(new["sales"])])
        for driver in (driver for driver in panel.drivers if driver.known and driver.name in values):
            stored = panel.drivers[driver][:, period]
            planned = ~replanned & ~np.isnan(stored)
            # A value that only sums up the days that the run already had is no plan.
            if (column := old.get(f"driver {driver.name}")) is not None:
                grid = Grid(old["series"], np.where(old["period"] == period, 0, -1), (len(panel), 1))
                planned &= ~np.isclose(stored, grid.of_driver(driver, column)[:, 0])
            values[driver.name][planned, period] = stored[planned]

    def _add_plans(self, values: dict[str, np.ndarray], panel: Panel, roster: Roster) -> list[Conflicts]:
        """In place. A new plan wins over a stored one, but not over what the sales have recorded."""
        past = np.s_[:, : self.extent.recorded - bool(self.begun)]
        recorded = {name: np.isnan(own[past]) & ~np.isnan(panel.sales[past]) for name, own in values.items()}
        conflicts = add_joined(values, self.joined, roster.number, roster.groups, self.extent.recorded, self.begun)
        for name, earlier in recorded.items():
            values[name][past][earlier] = np.nan
        return conflicts

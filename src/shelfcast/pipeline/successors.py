"""A series that takes another's place is fitted on the sales of both, and from then on only it is forecast."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.groups import places
from shelfcast.core.panel import Panel, Succession
from shelfcast.core.timeline import Timeline

_FLAGS = ("blank", "closed", "sold_out")


@dataclass(frozen=True, eq=False, kw_only=True)
class Links:
    """Series by their hashes, with periods that may lie past the horizon."""

    retired: np.ndarray
    until: np.ndarray
    """An entry for each series that is replaced or delisted."""
    heirs: np.ndarray
    ancestors: np.ndarray
    since: np.ndarray
    """An entry for each successor and each series that it descends from, with when it takes over that one's demand."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Inheritance:
    """What some series of a block take from others. Every array has a row for each, by ascending hash."""

    hashes: np.ndarray
    succession: Succession
    sales: np.ndarray
    """The sum of its ancestors'."""
    flags: dict[str, np.ndarray]
    drivers: dict[str, np.ndarray]
    """Of an ancestor that has a value."""
    plan: dict[str, np.ndarray]
    """(series, history and horizon): the coming periods in which an ancestor is stated to be `closed` or `opened`."""

    @classmethod
    def of(cls, hashes: np.ndarray, links: Links, family: Panel, timeline: Timeline) -> Self:
        """For the block of these `hashes`. `family` has all the heirs and ancestors as recorded, by ascending hash."""
        hashes = hashes[np.isin(hashes, links.retired) | np.isin(hashes, links.heirs)]
        (recorded, periods), count = timeline.extent, len(hashes)
        found = cls(
            hashes=hashes,
            succession=Succession.none((count, periods)),
            sales=np.full((count, recorded), np.nan),
            flags={name: np.zeros((count, recorded), bool) for name in _FLAGS},
            drivers={one.name: np.full((count, periods), np.nan, np.float32) for one in family.drivers},
            plan={name: np.zeros((count, periods), bool) for name in ("closed", "opened")},
        )
        rows = places(hashes, links.retired)
        found.succession.until[rows[rows >= 0]] = links.until[rows >= 0]
        lately = np.nansum(family.sales[:, max(timeline.end - timeline.span(28, 3), 0) : timeline.end], axis=1).clip(0)
        own = np.flatnonzero(np.isin(links.heirs, hashes))
        rows, sources = places(hashes, links.heirs[own]), places(family.hashes, links.ancestors[own])
        together = np.bincount(rows, lately[sources], count) + np.append(lately, 0)[places(family.hashes, hashes)]
        waiting, borrowed = np.zeros((count, periods), bool), found.succession.borrowed
        for row, source, since in zip(rows, sources, links.since[own], strict=True):
            sales, lacking = family.sales[source], np.isnan(found.sales[row])
            found.sales[row] = np.where(lacking, sales, found.sales[row] + np.nan_to_num(sales))
            spoken = ~np.isnan(sales) | family.blank[source] | family.closed[source, :recorded]
            for name, flags in found.flags.items():
                np.copyto(flags[row], getattr(family, name)[source, :recorded], where=lacking & spoken)
            for driver, values in family.drivers.items():
                np.copyto(found.drivers[driver.name][row], values[source], where=~np.isnan(values[source]))
            # A store that shuts for good as it hands over does not shut its successor.
            if family.opened[source, since:].any() or not family.closed[source, since : since + 1].any():
                for name, stated in found.plan.items():
                    stated[row, recorded:] |= getattr(family, name)[source, recorded:]
            borrowed[row, :since] += ratio(lately[source], together[row], empty=1)
            waiting[row, :since] = True
        borrowed[:, : timeline.end] = (waiting[:, :recorded] | (np.nan_to_num(found.sales) != 0))[:, : timeline.end]
        borrowed[borrowed > 1 - 1e-5] = 1
        return found

    def applied(self, panel: Panel) -> Panel:
        if not len(self.hashes):
            return panel
        rows, (recorded, periods) = places(panel.hashes, self.hashes), panel.extent
        succession = Succession.none(panel.closed.shape)
        succession.borrowed[rows], succession.until[rows] = self.succession.borrowed, self.succession.until
        arrays = {name: getattr(panel, name).copy() for name in ("sales", "opened", *_FLAGS)}
        own = panel.sales[rows]
        arrays["sales"][rows] = np.where(np.isnan(own), self.sales, own + np.nan_to_num(self.sales))
        # Where it sold nothing itself, the period is what its ancestors say.
        theirs = (self.succession.borrowed[:, :recorded] > 0) & (np.nan_to_num(own) == 0)
        for name, flags in self.flags.items():
            arrays[name][rows, :recorded] = np.where(theirs, flags, arrays[name][rows, :recorded])
        arrays["blank"] &= np.isnan(arrays["sales"])
        arrays["opened"][rows] |= self.plan["opened"] & ~panel.closed[rows]
        arrays["closed"][rows] |= self.plan["closed"] & ~arrays["opened"][rows]
        gone = np.arange(periods) >= succession.until[:, None]
        arrays |= {"closed": arrays["closed"] | gone, "opened": arrays["opened"] & ~gone}
        drivers = {driver: values.copy() for driver, values in panel.drivers.items()}
        for driver, values in drivers.items():
            inherited = self.drivers[driver.name]
            stale = np.isnan(values[rows]) | np.pad(theirs, ((0, 0), (0, periods - recorded))) & ~np.isnan(inherited)
            values[rows] = np.where(stale, inherited, values[rows])
        return replace(panel, drivers=drivers, succession=succession, **arrays)

"""The rows of the sales as numbers, sorted into slabs of series that fit in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from shelfcast.core.lazy import cached_property
from shelfcast.ingest.assemble.distinct import Distinct
from shelfcast.ingest.assemble.grid import Grid
from shelfcast.ingest.assemble.shuffle import Pile
from shelfcast.ingest.parse.dates import Dates
from shelfcast.ingest.parse.grouping import Rows, fingerprints, mixed
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.chunks import Scan, Table
from shelfcast.ingest.validate.columns import present
from shelfcast.ingest.validate.diagnostics import Notes
from shelfcast.ingest.validate.drivers import Gauge
from shelfcast.ingest.validate.duplicates import Copies
from shelfcast.ingest.validate.keys import describe_series
from shelfcast.ingest.validate.sales import SalesTable
from shelfcast.ingest.validate.subtotals import Subtotals, summing_series

HELD_CELLS = 16_000_000


@dataclass(frozen=True, eq=False)
class Slab:
    """Consecutive series, as (series, periods) arrays that run through the horizon."""

    sales: np.ndarray
    occupied: np.ndarray
    drivers: dict[str, np.ndarray]


class Slabs:
    """The rows in buckets. A slab has one, or if it has too many rows for that, several that share out its cells."""

    def __init__(self, sales: SalesTable, gauges: Mapping[str, Gauge], scratch: Path, notes: Notes) -> None:
        self.sales, self.gauges = sales, gauges
        series, periods, rows = len(sales.survey.hashes), len(sales.periods), sales.survey.series_rows
        self.large = series * periods > HELD_CELLS
        slabs = min(-(-2 * series * periods // HELD_CELLS), series) if self.large else 1
        self.bounds = np.linspace(0, series, slabs + 1).round().astype(int)
        slab_rows = np.add.reduceat(rows, self.bounds[:-1])

        # Copies are told by every column, which need not be read where no period has two rows.
        thorough = sales.summed or rows.max() > periods
        while True:
            # Telling copies takes about eight times the memory.
            self.shares = np.ceil(slab_rows * (8 if thorough else 1) / limits.HELD_ROWS).astype(int)
            self.firsts = np.append(0, self.shares.cumsum())
            self._only: tuple[Rows, Grid] | None = None
            self.pile, own_notes = Pile(self.firsts[-1], scratch), Notes()
            described, units, current = self._sort(thorough and sales.settings.duplicates != "sum", own_notes)
            if thorough or not self._crowded():
                break
            self.pile.discard()
            thorough = True
        sales.scan.release()
        notes.warnings += own_notes.warnings
        notes.rejected += own_notes.rejected
        self.copies = Copies(self.pile, sales.origin, sales.settings, notes) if thorough else None

        keys, hashes = describe_series(described, sales.ids, sales.settings.attributes)
        places = np.searchsorted(sales.survey.hashes, hashes)
        kept = current[places]
        if sales.survey.has_totals:
            kept &= ~summing_series(keys, units[places], sales.ids, notes)
        self.keys, self.hashes = keys[kept].reset_index(drop=True), hashes[kept]
        self._places = places[kept]

    @cached_property
    def rows(self) -> list[slice]:
        """Each slab's places among the keys."""
        bounds = np.searchsorted(self._places, self.bounds).tolist()
        return [slice(*ends) for ends in pairwise(bounds)]

    def _sort(self, thorough: bool, notes: Notes) -> tuple[Table, np.ndarray, np.ndarray]:
        """Fill the pile. Gives rows that describe the series, their units, and which have a row by the cutoff."""
        sales, hashes, settings = self.sales, self.sales.survey.hashes, self.sales.settings
        columns, parsed = sales.origin.columns, (*sales.ids, sales.time, settings.target)
        others = [name for name in columns if thorough and name not in parsed and columns.count(name) == 1]
        unread = [name for name in others if name not in sales.scan.columns]
        scan = Scan(sales.origin, [*sales.scan.columns, *unread]) if unread else sales.scan
        attributes = present(settings.attributes, sales.origin)
        described, checked = Distinct([*sales.ids, *attributes]), 2 * len(hashes)
        units, current = np.zeros(len(hashes)), np.full(len(hashes), sales.cutoff is None)
        gauges = {name: gauge.fresh() for name, gauge in self.gauges.items()}
        subtotals = Subtotals(len(hashes))
        for table, dates, values in sales.screened(scan, notes):
            groups, members, found = table.series(sales.ids)
            places = np.searchsorted(hashes, found).astype(np.int32)
            described.add(table, None if attributes else members)
            # An attribute that varies must not fill the memory before it is found out.
            if len(described.seen) > checked:
                describe_series(described.table(), sales.ids, attributes)
                checked *= 2
            series = places[groups]
            if sales.cutoff:
                allowed = sales.cutoff.allows(dates.stamps)[dates.codes]
                values, current[series[allowed]] = np.where(allowed, values, np.nan), True
            for name in others:
                subtotals.add(table.frame[name], series, values)
            if sales.survey.has_totals or others:
                units[places] += np.bincount(groups, np.nan_to_num(values), len(members))
            rows = {"series": series, "period": sales.periods.place(dates.stamps)[dates.codes], "sales": values}
            rows |= {f"driver {name}": gauge.read(table) for name, gauge in gauges.items()}
            if thorough:
                rows |= self._marks(table, dates, rows, others)
            self.pile.add(rows, self._buckets(rows))
        subtotals.check(units, sales.origin.name)
        for gauge in gauges.values():
            gauge.close(notes)
        return described.table(), units, current

    def _marks(self, table: Table, dates: Dates, rows: Rows, others: list[str]) -> Rows:
        """What `Copies` needs."""
        stamps, series, sales = dates.stamps, rows["series"], self.sales
        moment = slot = mixed(series, stamps.asi8[dates.codes])
        if sales.own is None:
            days = stamps.tz_localize(None).normalize().asi8[dates.codes]
            slot = mixed(series, days if sales.timeline.days >= 1 else rows["period"])
        if dates.offsets is not None:  # The hour that a clock change repeats.
            moment = mixed(moment, dates.offsets[dates.codes])
            slot = slot if sales.own is None else moment
        content = mixed(moment, rows["sales"].astype(float) + 0, fingerprints(table.frame, others))
        return {"moment": moment, "slot": slot, "content": content, "number": table.numbers.to_numpy()}

    def _buckets(self, rows: Rows) -> np.ndarray | None:
        if self.pile.buckets == 1:
            return None
        slabs = np.searchsorted(self.bounds, rows["series"], side="right") - 1
        if self.pile.buckets == len(self.shares):
            return slabs
        return self.firsts[slabs] + (rows["series"] + rows["period"]) % self.shares[slabs]

    def _grids(self, slab: int, places: np.ndarray) -> Iterator[tuple[Rows, Grid]]:
        """The slab's buckets, placed on those of its series that are at these places of the survey."""
        last = self.bounds[slab + 1]
        if self._only and len(places) == last:
            yield self._only
            return
        lookup = np.full(last, -1, np.int32)
        lookup[places] = np.arange(len(places))
        for bucket in range(self.firsts[slab], self.firsts[slab + 1]):
            rows = self.pile[bucket]
            series = rows["series"] if len(places) == last else lookup[rows["series"]]
            placed = rows, Grid(series, rows["period"], (len(places), len(self.sales.periods)))
            self._only = placed if self.pile.buckets == 1 and len(places) == last else None
            yield placed

    def _crowded(self) -> bool:
        places = (np.arange(*self.bounds[slab : slab + 2]) for slab in range(len(self.shares)))
        return any(grid.crowded for slab, every in enumerate(places) for _, grid in self._grids(slab, every))

    def slab(self, number: int) -> Slab:
        arrays: dict[str, np.ndarray] = {}
        occupied = np.empty(0, bool)
        for rows, grid in self._grids(number, self._places[self.rows[number]]):
            layers = {"sales": grid.sum(self.copies.without(rows) if self.copies else rows["sales"])}
            layers |= {
                f"driver {n}": grid.of_driver(gauge.driver, rows[f"driver {n}"]) for n, gauge in self.gauges.items()
            }
            occupied = grid.occupied | occupied if arrays else grid.occupied
            arrays = (
                {name: np.fmax(arrays[name], layer, out=layer) for name, layer in layers.items()} if arrays else layers
            )
        drivers = {name: arrays[f"driver {name}"] for name in self.gauges}
        return Slab(arrays["sales"], occupied, drivers)

    def empty(self, series: int) -> Slab:
        """For series that have no row."""
        shape = series, len(self.sales.periods)
        drivers = {name: np.full(shape, np.nan, np.float32) for name in self.gauges}
        return Slab(np.full(shape, np.nan), np.zeros(shape, bool), drivers)

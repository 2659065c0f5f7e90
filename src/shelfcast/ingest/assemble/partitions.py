"""The rows of the sales as numbers, sorted into partitions of series that fit in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from shelfcast.core.lazy import cached_property
from shelfcast.ingest.assemble.distinct import DistinctRows
from shelfcast.ingest.assemble.grid import Grid
from shelfcast.ingest.assemble.shuffle import Shuffle
from shelfcast.ingest.parse.dates import Dates
from shelfcast.ingest.parse.grouping import Rows, hash_cells, hash_numbers
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.chunks import Chunk, Scan
from shelfcast.ingest.validate.columns import present
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.drivers import DriverParser
from shelfcast.ingest.validate.duplicates import Duplicates
from shelfcast.ingest.validate.keys import describe_series
from shelfcast.ingest.validate.sales import SalesInput
from shelfcast.ingest.validate.subtotals import Subtotals, total_series

HELD_CELLS = 16_000_000


@dataclass(frozen=True, eq=False)
class Partition:
    """Consecutive series, as (series, periods) arrays that run through the horizon."""

    sales: np.ndarray
    occupied: np.ndarray
    drivers: dict[str, np.ndarray]


class Partitions:
    """The rows in buckets. A partition has one or, if it has too many rows, several that share out its cells."""

    def __init__(
        self, sales: SalesInput, parsers: Mapping[str, DriverParser], scratch: Path, diagnostics: Diagnostics
    ) -> None:
        self.sales, self.parsers = sales, parsers
        series = len(sales.profile.hashes)
        periods = len(sales.periods)
        rows = sales.profile.series_rows
        self.large = series * periods > HELD_CELLS
        partitions = min(-(-2 * series * periods // HELD_CELLS), series) if self.large else 1
        self.bounds = np.linspace(0, series, partitions + 1).round().astype(int)
        partition_rows = np.add.reduceat(rows, self.bounds[:-1])

        # Copies are told by every column, which need not be read where no period has two rows.
        check_duplicates = sales.summed or rows.max() > periods
        while True:
            # Telling copies takes about eight times the memory.
            self.bucket_counts = np.ceil(partition_rows * (8 if check_duplicates else 1) / limits.HELD_ROWS).astype(int)
            self.first_buckets = np.append(0, self.bucket_counts.cumsum())
            self._only: tuple[Rows, Grid] | None = None
            self.shuffle = Shuffle(self.first_buckets[-1], scratch)
            attempt = Diagnostics()
            described, units, current = self._shuffle_rows(
                check_duplicates and sales.settings.duplicates != "sum", attempt
            )
            if check_duplicates or not self._crowded():
                break
            self.shuffle.discard()
            check_duplicates = True
        sales.scan.release()
        diagnostics.warnings += attempt.warnings
        diagnostics.rejected += attempt.rejected
        self.duplicates = (
            Duplicates(self.shuffle, sales.input, sales.settings, diagnostics) if check_duplicates else None
        )

        keys, hashes = describe_series(described, sales.ids, sales.settings.attributes)
        places = np.searchsorted(sales.profile.hashes, hashes)
        kept = current[places]
        if sales.profile.has_totals:
            kept &= ~total_series(keys, units[places], sales.ids, sales.input.name, diagnostics)
        self.keys = keys[kept].reset_index(drop=True)
        self.hashes = hashes[kept]
        self._places = places[kept]

    @cached_property
    def rows(self) -> list[slice]:
        """Each partition's places among the keys."""
        bounds = np.searchsorted(self._places, self.bounds).tolist()
        return [slice(*ends) for ends in pairwise(bounds)]

    def _shuffle_rows(self, check_duplicates: bool, diagnostics: Diagnostics) -> tuple[Chunk, np.ndarray, np.ndarray]:
        """Fill the shuffle. Gives rows that describe the series, their units, and which have a row by the cutoff."""
        sales = self.sales
        hashes = sales.profile.hashes
        settings = sales.settings
        columns = sales.input.columns
        parsed = (*sales.ids, sales.time, settings.target)
        others = [name for name in columns if check_duplicates and name not in parsed and columns.count(name) == 1]
        unread = [name for name in others if name not in sales.scan.columns]
        scan = Scan(sales.input, [*sales.scan.columns, *unread]) if unread else sales.scan
        attributes = present(settings.attributes, sales.input)
        described = DistinctRows([*sales.ids, *attributes])
        checked = 2 * len(hashes)
        units = np.zeros(len(hashes))
        current = np.full(len(hashes), sales.cutoff is None)
        parsers = {name: parser.fresh() for name, parser in self.parsers.items()}
        subtotals = Subtotals(len(hashes))
        for chunk, dates, values in sales.valid_rows(scan, diagnostics):
            groups, members, found = chunk.series(sales.ids)
            places = np.searchsorted(hashes, found).astype(np.int32)
            described.add(chunk, None if attributes else members)
            # An attribute that varies must not fill the memory before it is found out.
            if len(described.seen) > checked:
                describe_series(described.chunk(), sales.ids, attributes)
                checked *= 2
            series = places[groups]
            if sales.cutoff:
                allowed = sales.cutoff.allows(dates.stamps)[dates.codes]
                values = np.where(allowed, values, np.nan)
                current[series[allowed]] = True
            for name in others:
                subtotals.add(chunk.frame[name], series, values)
            if sales.profile.has_totals or others:
                units[places] += np.bincount(groups, np.nan_to_num(values), len(members))
            rows = {"series": series, "period": sales.periods.place(dates.stamps)[dates.codes], "sales": values}
            rows |= {f"driver {name}": parser.read(chunk) for name, parser in parsers.items()}
            if check_duplicates:
                rows |= self._duplicate_keys(chunk, dates, rows, others)
            self.shuffle.add(rows, self._buckets(rows))
        subtotals.check(units, sales.input.name)
        for parser in parsers.values():
            parser.close(diagnostics)
        return described.chunk(), units, current

    def _duplicate_keys(self, chunk: Chunk, dates: Dates, rows: Rows, others: list[str]) -> Rows:
        """What `Duplicates` needs."""
        stamps = dates.stamps
        series = rows["series"]
        sales = self.sales
        moment = slot = hash_numbers(series, stamps.asi8[dates.codes])
        if sales.row_freq is None:
            days = stamps.tz_localize(None).normalize().asi8[dates.codes]
            slot = hash_numbers(series, days if sales.timeline.days >= 1 else rows["period"])
        if dates.offsets is not None:  # The hour that a clock change repeats.
            moment = hash_numbers(moment, dates.offsets[dates.codes])
            slot = slot if sales.row_freq is None else moment
        content = hash_numbers(moment, rows["sales"].astype(float) + 0, hash_cells(chunk.frame, others))
        return {"moment": moment, "slot": slot, "content": content, "row_id": chunk.row_ids.to_numpy()}

    def _buckets(self, rows: Rows) -> np.ndarray | None:
        if self.shuffle.buckets == 1:
            return None
        partitions = np.searchsorted(self.bounds, rows["series"], side="right") - 1
        if self.shuffle.buckets == len(self.bucket_counts):
            return partitions
        return self.first_buckets[partitions] + (rows["series"] + rows["period"]) % self.bucket_counts[partitions]

    def _grids(self, partition: int, places: np.ndarray) -> Iterator[tuple[Rows, Grid]]:
        """The partition's buckets, placed on those of its series that are at these places of the profile."""
        last = self.bounds[partition + 1]
        if self._only and len(places) == last:
            yield self._only
            return
        lookup = np.full(last, -1, np.int32)
        lookup[places] = np.arange(len(places))
        for bucket in range(self.first_buckets[partition], self.first_buckets[partition + 1]):
            rows = self.shuffle[bucket]
            series = rows["series"] if len(places) == last else lookup[rows["series"]]
            placed = rows, Grid(series, rows["period"], (len(places), len(self.sales.periods)))
            self._only = placed if self.shuffle.buckets == 1 and len(places) == last else None
            yield placed

    def _crowded(self) -> bool:
        places = (np.arange(*self.bounds[partition : partition + 2]) for partition in range(len(self.bucket_counts)))
        return any(grid.crowded for partition, every in enumerate(places) for _, grid in self._grids(partition, every))

    def partition(self, number: int) -> Partition:
        arrays: dict[str, np.ndarray] = {}
        occupied = np.empty(0, bool)
        for rows, grid in self._grids(number, self._places[self.rows[number]]):
            layers = {"sales": grid.sum(self.duplicates.without(rows) if self.duplicates else rows["sales"])}
            layers |= {
                f"driver {n}": grid.of_driver(parser.driver, rows[f"driver {n}"]) for n, parser in self.parsers.items()
            }
            occupied = grid.occupied | occupied if arrays else grid.occupied
            arrays = (
                {name: np.fmax(arrays[name], layer, out=layer) for name, layer in layers.items()} if arrays else layers
            )
        drivers = {name: arrays[f"driver {name}"] for name in self.parsers}
        return Partition(sales=arrays["sales"], occupied=occupied, drivers=drivers)

    def empty(self, series: int) -> Partition:
        """For series that have no row."""
        shape = series, len(self.sales.periods)
        drivers = {name: np.full(shape, np.nan, np.float32) for name in self.parsers}
        return Partition(sales=np.full(shape, np.nan), occupied=np.zeros(shape, bool), drivers=drivers)

"""The rows of the sales as numbers, sorted into partitions of series that fit in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Driver, Lines
from shelfcast.core.timeline import Timeline
from shelfcast.ingest.assemble.grid import Grid
from shelfcast.ingest.assemble.shuffle import Shuffle, pick
from shelfcast.ingest.assemble.sorting import Buckets, Seen, Sorting, sort_rows
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.grouping import Rows
from shelfcast.ingest.parse.periods import has_times
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.validate.columns import present
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.drivers import DriverParser
from shelfcast.ingest.validate.duplicates import Copies, Dropped, judge_copies
from shelfcast.ingest.validate.keys import describe_series
from shelfcast.ingest.validate.sales import SalesInput
from shelfcast.ingest.validate.subtotals import total_series
from shelfcast.ingest.validate.time_columns import clock_column

HELD_CELLS = 16_000_000
# A row that is compared with others takes so many times the memory while it waits, and while it is compared.
_WAITING, _COMPARED = 3, 8
# The lines of the periods that reach into so many last days are kept.
_LINE_DAYS = 35


@dataclass(frozen=True, eq=False)
class Partition:
    """Consecutive series, as (series, periods) arrays that run through the horizon."""

    sales: np.ndarray
    occupied: np.ndarray
    drivers: dict[str, np.ndarray]
    lines: Lines | None


def is_large(series: int, periods: int) -> bool:
    return series * periods > HELD_CELLS


def first_with_lines(timeline: Timeline) -> int:
    """The first period whose single rows are kept, so that `update` can tell which of its rows are new."""
    return max(timeline.end - timeline.span(_LINE_DAYS), 0)


def stacked(parts: Sequence[Lines]) -> Lines:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True, eq=False, kw_only=True)
class SortedRows:
    """What a task needs to make any partition."""

    shuffle: Shuffle
    buckets: Buckets
    periods: int
    drivers: Mapping[str, Driver]
    dropped: Dropped | None = None
    """Which copies to drop. `None` if no cell has several rows."""

    def grids(self, number: int, kept: np.ndarray | None) -> Iterator[tuple[Rows, Grid]]:
        """A partition's rows in lots, each with its grid over the series that are `kept`. No two lots share a cell."""
        first, last = self.buckets.bounds[number : number + 2]
        lookup = None if kept is None or kept.all() else np.where(kept, kept.cumsum() - 1, -1)
        shape = int(last - first if kept is None else kept.sum()), self.periods
        for bucket in self.buckets.of_partition(number):
            for rows in [self.shuffle[bucket]] if self.dropped else self.shuffle.parts(bucket):
                series = rows["series"] - np.int32(first) if first else rows["series"]
                yield rows, Grid(series if lookup is None else lookup[series], rows["period"], shape)

    def _lines(self, rows: Rows, grid: Grid, sales: np.ndarray, wanted: np.ndarray | slice) -> Lines:
        """The `wanted` of the rows that fall on the grid."""
        names = "period", "stamp", "mark", "export", *(f"driver {one}" for one in self.drivers)
        own = {name: rows[name] for name in names}
        lines = pick(own | {"sales": sales}, np.arange(len(sales))[grid.inside][wanted])
        return lines | {
            "series": (grid.cells[wanted] // self.periods).astype(np.int32),
            "sales": lines["sales"].astype(float),
        }

    def lines(self, number: int, kept: np.ndarray) -> Iterator[Lines]:
        """All the lines of a partition, some at a time. A copy that is not to be counted has blank sales."""
        for rows, grid in self.grids(number, kept):
            yield self._lines(rows, grid, self.dropped.without(rows) if self.dropped else rows["sales"], slice(None))

    def _no_lines(self) -> Lines:
        kinds = {"period": np.int32, "stamp": np.int64, "mark": np.uint64, "series": np.int32, "sales": np.float64}
        kinds |= {"export": np.int32} | {f"driver {name}": np.float32 for name in self.drivers}
        return {name: np.empty(0, kind) for name, kind in kinds.items()}

    def partition(self, number: int, kept: np.ndarray, lines_from: int | None) -> Partition:
        """Make the arrays of the series that are `kept`. A `number` past the last is for series with no row."""
        lines = [self._no_lines()]
        shape = int(kept.sum()), self.periods
        sales, occupied = np.full(shape, np.nan), np.zeros(shape, bool)
        drivers = {name: np.full(shape, np.nan, np.float32) for name in self.drivers}
        for rows, grid in self.grids(number, kept) if number < len(self.buckets.counts) else ():
            grid.put(occupied, True)
            if self.dropped:
                np.fmax(sales, grid.sum(counted := self.dropped.without(rows)), out=sales)
                if lines_from is not None:
                    wanted = ((rows["period"] >= lines_from) & ~np.isnan(counted))[grid.inside]
                    lines.append(self._lines(rows, grid, counted, np.flatnonzero(wanted)))
            else:
                grid.put(sales, rows["sales"])
            for name, dense in drivers.items():
                if self.dropped:
                    np.fmax(dense, grid.of_driver(self.drivers[name], rows[f"driver {name}"]), out=dense)
                else:
                    grid.put(dense, rows[f"driver {name}"])
        return Partition(
            sales=sales, occupied=occupied, drivers=drivers, lines=None if lines_from is None else stacked(lines)
        )


def _is_crowded(number: int, rows: SortedRows) -> bool:
    """Whether any cell of this partition has several rows."""
    occupied = np.zeros((np.diff(rows.buckets.bounds)[number], rows.periods), bool)
    placed = 0
    for _, grid in rows.grids(number, None):
        grid.put(occupied, True)
        placed += len(grid.cells)
    return int(np.count_nonzero(occupied)) < placed


def _copies(bucket: int, shuffle: Shuffle) -> tuple[None, Copies]:
    return None, Copies.of(shuffle[bucket])


class Partitions:
    """The second pass over the sales, and what it has shown."""

    def __init__(
        self, sales: SalesInput, parsers: Mapping[str, DriverParser], folder: Path, diagnostics: Diagnostics
    ) -> None:
        self.sales = sales
        scan, profile = sales.scan, sales.profile
        series = len(profile.hashes)
        periods = len(sales.periods)
        self.large = is_large(series, periods)
        self.far = scan.crew.shares_folder and (self.large or scan.far)
        """Whether the workers of a cluster make the partitions."""
        self.workers = scan.crew.on(self.far)
        partitions = min(-(-2 * series * periods // HELD_CELLS), series) if self.large else 1
        self.bounds = np.linspace(0, series, partitions + 1).round().astype(int)

        # Copies are told by every column, which need not be read where no period has two rows.
        self.crowded = sales.several_rows or profile.series_rows.max() > periods
        rows, seen = self._sort(parsers, folder)
        if not self.crowded and any(self.workers.map(_is_crowded, [(n,) for n in range(partitions)], rows)):
            rows.shuffle.discard()
            self.crowded = True
            rows, seen = self._sort(parsers, folder)
        scan.release()

        seen.row_filter.close(diagnostics)
        units = np.zeros(series) if seen.units is None else seen.units
        seen.subtotals.check(units, sales.input.name)
        for parser in seen.parsers.values():
            parser.close(diagnostics)
        self.sorted = replace(rows, dropped=self._dropped(rows.shuffle, diagnostics)) if self.crowded else rows

        keys, hashes = describe_series(seen.described.chunk(), sales.ids, sales.settings.attributes)
        places = np.searchsorted(profile.hashes, hashes)
        kept = np.ones(len(places), bool) if seen.current is None else seen.current[places]
        self.has_totals = False
        """Whether series were left out that only sum others."""
        if profile.has_totals:
            totals = total_series(keys, units[places], sales.ids, sales.input.name, diagnostics, sales.settled(hashes))
            kept &= ~totals
            self.has_totals = bool(totals.any())
        self.keys = keys[kept].reset_index(drop=True)
        self.hashes = hashes[kept]
        self._kept = np.zeros(series, bool)
        self._kept[places[kept]] = True

    @property
    def is_log(self) -> bool:
        return bool(self.sorted.dropped and self.sorted.dropped.is_log)

    @cached_property
    def kept(self) -> list[np.ndarray]:
        """For each partition, which of its series are kept in `keys`."""
        return np.split(self._kept, self.bounds[1:-1])

    @cached_property
    def rows(self) -> list[slice]:
        """Each partition's places among the keys."""
        return [slice(*ends) for ends in pairwise(accumulate((int(one.sum()) for one in self.kept), initial=0))]

    def _sort(self, parsers: Mapping[str, DriverParser], folder: Path) -> tuple[SortedRows, Seen]:
        sales = self.sales
        scan, profile, settings = sales.scan, sales.profile, sales.settings
        others = sales.other_columns if self.crowded and settings.duplicates != "sum" else None
        scan.add_columns(others or ())
        is_finer = sales.row_freq is None or frequency.days(sales.row_freq) < 1
        clock = clock_column(sales.input, others) if others and not has_times(sales.sold) else None
        self.timed = bool(self.crowded and (clock or (is_finer and has_times(sales.sold))))
        """Whether the lines have times of day."""
        partition_rows = np.add.reduceat(profile.series_rows, self.bounds[:-1])
        counts = np.ceil(partition_rows * (_COMPARED if self.crowded else 1) / limits.HELD_ROWS).astype(int)
        buckets = Buckets(self.bounds, counts)
        many = self.large or profile.rows * (_WAITING if self.crowded else 1) > limits.HELD_ROWS
        # Workers that cannot reach the folder send their rows here.
        shuffle = Shuffle(len(buckets), folder if self.far or (many and not scan.far) else None)
        sorting = Sorting(
            parser=sales.parser,
            columns=list(dict.fromkeys([*sales.columns, *(others or ())])),
            ids=sales.ids,
            attributes=present(settings.attributes, sales.input),
            drivers=parsers,
            hashes=profile.hashes,
            periods=sales.periods,
            cutoff=sales.cutoff,
            has_totals=profile.has_totals,
            others=others,
            clock=clock,
            traced=self.crowded or sales.goes_on,
            is_log=sales.row_freq is None,
            within_days=sales.timeline.days < 1,
            buckets=buckets,
            shuffle=shuffle,
        )
        lots, seen = scan.map_and_add(sort_rows, Seen.add, sorting, last=self.crowded)
        shuffle.lots.extend(lot for stretch in lots for lot in stretch)
        drivers = {name: parser.driver for name, parser in parsers.items()}
        return SortedRows(shuffle=shuffle, buckets=buckets, periods=len(sales.periods), drivers=drivers), seen

    def _dropped(self, shuffle: Shuffle, diagnostics: Diagnostics) -> Dropped:
        settings = self.sales.settings
        if settings.duplicates == "sum":
            return Dropped(overlap=False, again=False, is_log=self.sales.row_freq is None or not self.sales.summed)
        _, copies = self.workers.map_and_add(_copies, Copies.add, [(n,) for n in range(shuffle.buckets)], shuffle)
        return judge_copies(copies, self.sales.input.names, settings, diagnostics, self.sales.known_as_log)

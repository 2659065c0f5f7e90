"""The second pass: each stretch of the sales becomes numbers, which are sorted into the buckets of their series."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.distinct import DistinctRows
from shelfcast.ingest.assemble.shuffle import Lot, Shuffle
from shelfcast.ingest.parse.dates import Dates
from shelfcast.ingest.parse.frequency import DAY
from shelfcast.ingest.parse.grouping import Rows, hash_cells, hash_numbers
from shelfcast.ingest.parse.periods import Periods
from shelfcast.ingest.sources.chunks import LINE_BITS, Chunk
from shelfcast.ingest.validate.cutoff import Cutoff
from shelfcast.ingest.validate.drivers import DriverParser
from shelfcast.ingest.validate.keys import describe_series
from shelfcast.ingest.validate.rows import RowFilter
from shelfcast.ingest.validate.sales import RowParser
from shelfcast.ingest.validate.subtotals import Subtotals
from shelfcast.ingest.validate.time_columns import times_of_day


@dataclass(frozen=True, eq=False)
class Buckets:
    """A partition has one or, if it has too many rows, several that share out its cells."""

    bounds: np.ndarray
    """Each partition's first series, and the end of the last."""
    counts: np.ndarray
    """Of each partition."""

    def __len__(self) -> int:
        return int(self.counts.sum())

    def of_partition(self, number: int) -> range:
        return range(self.counts[:number].sum(), self.counts[: number + 1].sum())

    def of_rows(self, places: np.ndarray, groups: np.ndarray, periods: np.ndarray) -> np.ndarray | None:
        """A row's series is the entry of `places` for its group."""
        if len(self) == 1:
            return None
        partitions = (np.searchsorted(self.bounds, places, side="right") - 1).astype(np.int32)
        if len(self) == len(self.counts):
            return partitions[groups]
        counts = self.counts.astype(np.int32)
        firsts = counts.cumsum(dtype=np.int32) - counts
        return firsts[partitions][groups] + (places[groups] + periods) % counts[partitions][groups]


@dataclass(eq=False, kw_only=True)
class Seen:
    """What the rows say beside their numbers. It adds up across stretches."""

    series: int
    ids: Sequence[str]
    described: DistinctRows
    """Rows that have the series' ids and attributes."""
    row_filter: RowFilter
    parsers: dict[str, DriverParser]
    subtotals: Subtotals
    units: np.ndarray | None
    """By series, if any row could be a total."""
    current: np.ndarray | None
    """Which series have a row by the cutoff, if there is one."""

    def check_attributes(self) -> None:
        """One that varies must not fill the memory before it is found out."""
        if len(self.described.seen) > 2 * self.series:
            describe_series(self.described.chunk(), self.ids, self.described.columns[len(self.ids) :])

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        first = parts[0]
        total = cls(
            series=first.series,
            ids=first.ids,
            described=DistinctRows.add_up([part.described for part in parts]),
            row_filter=RowFilter.add([part.row_filter for part in parts]),
            parsers={name: DriverParser.add([part.parsers[name] for part in parts]) for name in first.parsers},
            subtotals=Subtotals.add_up([part.subtotals for part in parts]),
            units=None if first.units is None else np.sum(np.array([part.units for part in parts]), axis=0),
            current=None if first.current is None else np.any(np.array([part.current for part in parts]), axis=0),
        )
        total.check_attributes()
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
class Sorting:
    """All that a stretch needs to know of the whole input."""

    parser: RowParser
    columns: Sequence[str]
    ids: Sequence[str]
    attributes: Sequence[str]
    drivers: Mapping[str, DriverParser]
    hashes: np.ndarray
    """Of all the series, ascending."""
    periods: Periods
    cutoff: Cutoff | None
    has_totals: bool
    others: Sequence[str] | None
    """The further columns by which copies are told, or `None` if none are looked for."""
    traced: bool
    """Whether the rows keep their `stamp`, `mark` and `export`, as `Lines` have them."""
    clock: str | None
    """Among the `others`, the column that has the time of day which the dates lack."""
    is_log: bool
    within_days: bool
    """Whether the periods are shorter than a day."""
    buckets: Buckets
    shuffle: Shuffle

    def duplicate_keys(self, chunk: Chunk, dates: Dates, rows: Rows) -> Rows:
        """What `Copies` needs."""
        stamps = dates.stamps
        series = hash_numbers(rows["series"])
        moment = slot = hash_numbers(stamps.asi8[dates.codes], start=series)
        if self.is_log:
            days = (stamps.tz_localize(None).asi8 // DAY.value)[dates.codes]
            slot = hash_numbers(rows["period"] if self.within_days else days, start=series)
        if dates.offsets is not None:  # The hour that a clock change repeats.
            moment = hash_numbers(dates.offsets[dates.codes], start=moment)
            slot = slot if self.is_log else moment
        content = hash_numbers(rows["sales"].astype(float) + 0, rows["mark"], start=moment)
        return {"moment": moment, "slot": slot, "content": content, "row_id": chunk.row_ids.to_numpy()}


def sort_rows(chunks: Iterable[Chunk], sorting: Sorting) -> tuple[list[Lot], Seen]:
    count = len(sorting.hashes)
    seen = Seen(
        series=count,
        ids=sorting.ids,
        described=DistinctRows([*sorting.ids, *sorting.attributes]),
        row_filter=sorting.parser.row_filter(),
        parsers={name: parser.fresh() for name, parser in sorting.drivers.items()},
        subtotals=Subtotals(count),
        units=np.zeros(count) if sorting.has_totals or sorting.others else None,
        current=np.zeros(count, bool) if sorting.cutoff else None,
    )
    lots = []
    for read in chunks:
        chunk, dates, values = sorting.parser.valid_rows(read.only(sorting.columns), seen.row_filter)
        groups, members, found = chunk.series(sorting.ids)
        places = np.searchsorted(sorting.hashes, found).astype(np.int32)
        if not np.array_equal(sorting.hashes.take(places, mode="clip"), found):
            raise InputError(f"{chunk.name} changed while it was being read. Run again once it is complete.")
        seen.described.add(chunk, None if sorting.attributes else members)
        seen.check_attributes()
        series = places[groups]
        if sorting.cutoff and seen.current is not None:
            allowed = sorting.cutoff.allows(dates.stamps)[dates.codes]
            values = np.where(allowed, values, np.nan)
            seen.current[series[allowed]] = True
        for name in sorting.others or ():
            seen.subtotals.add(chunk.frame[name], series, values)
        if seen.units is not None:
            seen.units[places] += np.bincount(groups, np.nan_to_num(values), len(members))
        rows = {"series": series, "period": sorting.periods.place(dates.stamps)[dates.codes], "sales": values}
        rows |= {f"driver {name}": parser.read(chunk) for name, parser in seen.parsers.items()}
        if sorting.traced:
            rows["stamp"] = dates.stamps.tz_localize(None).asi8[dates.codes]
            rows["stamp"] += times_of_day(chunk.frame[sorting.clock]) if sorting.clock else 0
            rows["mark"] = hash_cells(chunk.frame, sorted(sorting.others or (), key=str.casefold))
            rows["export"] = (chunk.row_ids.to_numpy() >> LINE_BITS).astype(np.int32)
        if sorting.others is not None:
            rows |= sorting.duplicate_keys(chunk, dates, rows)
        lots.append(sorting.shuffle.sort(rows, sorting.buckets.of_rows(places, groups, rows["period"])))
    return lots, seen

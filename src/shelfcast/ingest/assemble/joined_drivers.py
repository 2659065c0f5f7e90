"""A joined table's drivers, placed on the series and the periods of each partition."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Driver
from shelfcast.core.words import count
from shelfcast.ingest.assemble.grid import Grid
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.assemble.matching import Matcher, match_on, no_match
from shelfcast.ingest.assemble.placement import Placement
from shelfcast.ingest.assemble.shuffle import Shuffle, pick
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.dates import Dates
from shelfcast.ingest.parse.grouping import hash_numbers
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.periods import Periods
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.chunks import Chunk
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.drivers import DriverParser


@dataclass(frozen=True, eq=False, kw_only=True)
class Axes:
    """The series and the periods that tables are joined to."""

    settings: Settings
    keys: pd.DataFrame
    partitions: Sequence[slice]
    """Each partition's places among the keys."""
    periods: Periods
    summed: bool
    """Whether the rows of the sales were finer than the periods."""
    first: int = 0
    """The first of the periods whose values are wanted."""
    sales_columns: Sequence[str] = ()
    """The columns of the sales, if those are being read. An error may suggest matching on one."""


@dataclass(eq=False)
class Conflicts:
    """What the rows of a joined table contradict in one partition."""

    each_other: bool = False
    the_sales: Counter[str] = field(default_factory=Counter)
    """By driver, the number of coming periods in which they differ from the sales' own later rows."""


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinedRows:
    """What a task needs to place a table's drivers on any partition."""

    shuffle: Shuffle
    placements: Mapping[str, Placement]
    drivers: Mapping[str, Driver]
    past: Sequence[str]
    begins: pd.Timestamp | None
    """Its first date, on the local clock."""

    def layers(self, partition: int, groups: np.ndarray) -> tuple[dict[str, np.ndarray], Conflicts]:
        """Each driver as (series, periods from `Axes.first` on) float32. `groups` has the group of each series."""
        if not self.drivers:
            return {}, Conflicts()
        rows = self.shuffle[partition]
        cells = len(pd.unique(hash_numbers(rows["group"], rows["stamp"])))
        disagree = cells < len(rows["group"]) and cells < len(pd.unique(hash_numbers(*rows.values())))
        groups, ours = np.unique(groups, return_inverse=True)
        theirs = np.searchsorted(groups, rows["group"])
        layers = {}
        for name, placement in self.placements.items():
            grid = Grid(theirs, placement.place_rows(rows["stamp"], theirs), (len(groups), placement.width))
            dense = grid.of_driver(self.drivers[name], rows[f"driver {name}"])
            layers[name] = np.ascontiguousarray(placement.to_periods(dense)[ours])
        return layers, Conflicts(each_other=disagree)

    def overrule(self, planned: np.ndarray, own: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Write the `planned` values over the sales' later `values` in place, and give where they differed.

        `own` marks the values that still come from the sales. A table without dates is no plan, and overrules nothing.
        """
        both = own & ~np.isnan(planned)
        differed = both & ~np.isclose(planned, values)
        if self.begins is not None:
            np.copyto(values, planned, where=both)
            own &= ~both
        return differed


class JoinedDrivers:
    """Sorts a joined table's rows into the partitions whose series they match.

    Series that match the same rows form a group. Each chunk of the table goes through `match` and `add`. After `close`,
    `layers` gives the arrays.
    """

    def __init__(
        self, join: Join, parsers: Mapping[str, DriverParser], axes: Axes, scratch: Path, diagnostics: Diagnostics
    ) -> None:
        self.join = join
        self.parsers = parsers
        self.axes = axes
        self.diagnostics = diagnostics
        self.on = match_on(axes.keys, join.scan.columns, axes.settings)
        if not parsers:
            # A blank attribute would make a row that was used look like one that matched nothing.
            self.on = [name for name in self.on if name in (axes.settings.id or ())] or self.on
        self._matcher = Matcher(axes.keys, self.on)
        self._groups = self._matcher(axes.keys[:0])[0]

        size = len(axes.partitions)
        partition_of = np.repeat(np.arange(size), [rows.stop - rows.start for rows in axes.partitions])
        # A group's partitions are `_reach` entries of `_destinations`, from its entry of `_firsts` on.
        groups, self._destinations = np.divmod(np.unique(self._groups * size + partition_of), size)
        self._reach = np.bincount(groups)
        self._firsts = self._reach.cumsum() - self._reach
        self._shuffle = Shuffle(size, scratch if size > 1 else None)
        self._seen = 0
        self._unmatched = 0
        self._example: Chunk | None = None
        self._disagreed: Counter[str] = Counter()

    @cached_property
    def placements(self) -> dict[str, Placement]:
        axes = self.axes
        return {
            name: Placement(self.join, name, parser.switch is not None, axes.periods, axes.first, axes.summed)
            for name, parser in self.parsers.items()
        }

    def match(self, chunk: Chunk) -> np.ndarray:
        """Each row's group: -1 if it has none, which `close` reports."""
        groups = self._matcher(chunk.frame)[1]
        unmatched = np.flatnonzero(groups < 0)
        self._seen += len(chunk)
        self._unmatched += len(unmatched)
        if self._example is None and len(unmatched):
            self._example = chunk.take(unmatched[:1])
        return groups

    def add(self, groups: np.ndarray, dates: Dates | None, values: Mapping[str, np.ndarray]) -> None:
        """Send rows to their partitions. `values` has a column for each driver."""
        rows = {"group": groups, "stamp": 0 * groups if dates is None else dates.stamps.asi8[dates.codes]}
        rows |= {f"driver {name}": column for name, column in values.items()}
        matched = np.flatnonzero(groups >= 0) if values else np.empty(0, int)
        step = max(4 * limits.CHUNK_ROWS // self._reach.max(), 1)
        for part in np.split(matched, range(step, len(matched), step)):
            copies = self._reach[groups[part]]
            turns = np.arange(copies.sum()) - (copies.cumsum() - copies).repeat(copies)
            partitions = self._destinations[self._firsts[groups[part]].repeat(copies) + turns]
            self._shuffle.lots.append(self._shuffle.sort(pick(rows, part.repeat(copies)), partitions))

    def close(self, advice: str = "") -> None:
        """Say how the table was read. `advice` follows the warning about rows that match no series."""
        self.join.scan.release()
        warnings = self.diagnostics.warnings
        if example := self._example:
            if self._unmatched == self._seen:
                raise no_match(self.axes.keys, example, self.axes.settings)
            rows = count(self._unmatched, "row")
            warnings.append(f"No series matches {rows} of {example.name}, such as {example.where(0)}.{advice}")
        for name, placement in self.placements.items():
            if (longer := placement.longer) and frequency.days(longer.freq) > 1:
                warnings.append(
                    f"Each {name!r} in {self.join.name} holds for a whole period of {longer.freq.freqstr}: the first "
                    f"from {longer.edges[0].date()} to {(longer.edges[1] - frequency.DAY).date()}."
                )

    @cached_property
    def rows(self) -> JoinedRows:
        """What tasks need of this table. It is ready after `close`."""
        return JoinedRows(
            shuffle=self._shuffle,
            placements=self.placements,
            drivers={name: parser.driver for name, parser in self.parsers.items()},
            past=self.axes.settings.past,
            begins=self.join.dates.stamps.tz_localize(None).min() if self.join.dates else None,
        )

    def groups(self, partition: int) -> np.ndarray:
        """The group of each series in a partition."""
        return self._groups[self.axes.partitions[partition]]

    def layers(self, partition: int) -> dict[str, np.ndarray]:
        layers, conflicts = self.rows.layers(partition, self.groups(partition))
        self.note(conflicts)
        return layers

    def note(self, conflicts: Conflicts) -> None:
        self._disagreed.update(conflicts.the_sales)
        if conflicts.each_other:
            self._report_several_rows()

    def disagreements(self) -> Iterator[str]:
        """Warnings of where the table and the sales differ. They are complete once every partition has been made."""
        for name, periods in (+self._disagreed).items():
            used = (
                "The sales table is used, as the other has no dates" if self.join.dates is None else "The plan is used"
            )
            yield (
                f"{self.join.name} and the later rows of the sales table disagree on {name!r} in "
                f"{count(periods, 'period')} to forecast, over all series. {used}."
            )

    def _report_several_rows(self) -> None:
        """Rows that disagree are averaged, unless a column that the table could be matched on tells them apart."""
        join = self.join
        settings = self.axes.settings
        on = self.on if join.dates is None else [*self.on, str(settings.time)]
        problem = f"{join.name} has rows that disagree for the same {', '.join(on)}"
        if join.dates is None:
            raise InputError(f"{problem}. If it has dates, call their column {settings.time!r}, as the sales do.")
        used = [*join.scan.columns, str(settings.target)]
        unused = [name for name in join.scan.input.columns if spelling(name, used) is None]
        if shared := [name for name in unused if spelling(name, self.axes.sales_columns) is not None]:
            raise InputError(f"{problem}. To match on {shared[0]!r} too, add it to --attributes or --id.")
        if (warning := f"{problem}: they are averaged.") not in self.diagnostics.warnings:
            self.diagnostics.warnings.append(warning)


def read_joined(
    join: Join, parsers: Mapping[str, DriverParser], axes: Axes, scratch: Path, diagnostics: Diagnostics
) -> JoinedDrivers:
    """All the rows of a table that is joined to the sales."""
    joined = JoinedDrivers(join, parsers, axes, scratch, diagnostics)
    for chunk, dates in join.valid_rows(diagnostics):
        joined.add(joined.match(chunk), dates, {name: parser.read(chunk) for name, parser in parsers.items()})
    for parser in parsers.values():
        parser.close(diagnostics)
    names_series = joined.on == list(axes.settings.id or ())
    joined.close(" To forecast new series, add --new-series." if names_series else "")
    return joined


def add_joined(
    arrays: dict[str, np.ndarray],
    tables: Sequence[JoinedRows],
    partition: int,
    groups: Sequence[np.ndarray],
    recorded: int,
    begun: pd.Timestamp | None,
) -> list[Conflicts]:
    """Add the tables' drivers to those of the sales, in place. The sales win in the `recorded` periods, then a plan.

    If the last of those has only `begun`, at this time, a plan that reaches back to then wins there too.
    """
    earliest = recorded - bool(begun)
    own = {name: ~np.isnan(values[:, earliest:]) for name, values in arrays.items()}
    found = []
    for table, own_groups in zip(tables, groups, strict=True):
        layers, conflicts = table.layers(partition, own_groups)
        first = recorded - bool(begun and table.begins and table.begins <= begun)
        for name in (name for name in layers if name in own and name not in table.past):
            differed = table.overrule(
                layers[name][:, first:], own[name][:, first - earliest :], arrays[name][:, first:]
            )
            conflicts.the_sales[name] = int(differed[:, recorded - first :].sum())
        fill_blanks(arrays, layers)
        found.append(conflicts)
    return found


def fill_blanks(arrays: dict[str, np.ndarray], layers: Mapping[str, np.ndarray]) -> None:
    """Add a further table's layers, in place. The values that are there already win."""
    for name, layer in layers.items():
        dense = arrays.setdefault(name, layer)
        np.copyto(dense, layer, where=np.isnan(dense))

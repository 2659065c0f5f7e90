"""A joined table's drivers, placed on the series and the periods of each partition."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pandas import offsets

from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.grid import Grid
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.assemble.matching import Matcher, match_on, no_match
from shelfcast.ingest.assemble.shuffle import Shuffle, pick
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.grouping import Rows, hash_numbers
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.periods import Periods, local_stamps, periods_spanning
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.validate.columns import present
from shelfcast.ingest.validate.diagnostics import Diagnostics, counted
from shelfcast.ingest.validate.drivers import DriverParser
from shelfcast.ingest.validate.sales import SalesInput


class JoinedDrivers:
    """Series that match the same rows form a group. A row goes to every partition that has a series of its group."""

    def __init__(
        self,
        join: Join,
        parsers: Mapping[str, DriverParser],
        sales: SalesInput,
        keys: pd.DataFrame,
        partitions: Sequence[slice],
        scratch: Path,
        diagnostics: Diagnostics,
    ) -> None:
        self.join = join
        self.parsers = parsers
        self.sales = sales
        self.partitions = partitions
        self.diagnostics = diagnostics
        self.on = match_on(keys, join.scan.columns, sales.settings)
        if not parsers:
            # A blank attribute would make a row that was used look like one that matched nothing.
            self.on = [name for name in self.on if name in sales.ids] or self.on
        self.match = Matcher(keys, self.on)
        self.groups = self.match(keys[:0])[0]
        self.shuffle = Shuffle(len(partitions), scratch)
        self._shuffle_rows(keys)
        self.longer = {name: self._longer(name) for name in parsers}

    def _shuffle_rows(self, keys: pd.DataFrame) -> None:
        partition_of = np.repeat(np.arange(len(self.partitions)), [rows.stop - rows.start for rows in self.partitions])
        groups, partitions = np.divmod(
            np.unique(self.groups * len(self.partitions) + partition_of), len(self.partitions)
        )
        reach = np.bincount(groups)
        firsts = reach.cumsum() - reach
        step = max(4 * limits.CHUNK_ROWS // reach.max(), 1)
        seen = 0
        lost = 0
        example = None
        for chunk, dates in self.join.valid_rows(self.diagnostics):
            theirs = self.match(chunk.frame)[1]
            seen = seen + len(chunk)
            lost = lost + int((theirs < 0).sum())
            example = example or (chunk.take(np.flatnonzero(theirs < 0)[:1]) if lost else None)
            rows = {"group": theirs, "stamp": 0 * theirs if dates is None else dates.stamps.asi8[dates.codes]}
            rows |= {f"driver {name}": parser.read(chunk) for name, parser in self.parsers.items()}
            matched = np.flatnonzero(theirs >= 0) if self.parsers else np.empty(0, int)
            for part in np.split(matched, range(step, len(matched), step)):
                copies = reach[theirs[part]]
                turns = np.arange(copies.sum()) - (copies.cumsum() - copies).repeat(copies)
                self.shuffle.add(
                    pick(rows, part.repeat(copies)), partitions[firsts[theirs[part]].repeat(copies) + turns]
                )
        self.join.scan.release()
        for parser in self.parsers.values():
            parser.close(self.diagnostics)
        if example:
            if lost == seen:
                raise no_match(keys, example, self.sales.settings)
            self.diagnostics.warnings.append(
                f"No series matches {counted(lost, 'row')} of {example.name}, such as {example.where(0)}."
                + " To forecast new series, add --new-series." * (self.on == list(self.sales.ids))
            )

    def _is_list(self, name: str) -> bool:
        """A list of the Saturdays with an offer looks weekly too, but has nothing to say about any other day."""
        counts = self.join.profile.drivers[name].rows
        return len(counts) == 1 and counts.sum() >= self.join.dated_rows

    def _longer(self, name: str) -> Periods | None:
        """The table's own periods, if they are longer than the run's and this driver holds throughout them."""
        if self.join.dates is None:
            return None
        local = local_stamps(self.join.dates.stamps)
        length = frequency.days(self.sales.periods.freq)
        row_freq = frequency.infer_freq(local) if len(local) else None
        if row_freq is not None and frequency.days(row_freq) > 1 and frequency.regularity(local) < 0.75:
            row_freq = offsets.Day()
        if (
            row_freq is None
            or frequency.days(row_freq) < 1.5 * length
            or (frequency.days(row_freq) > 1 and self._is_list(name))
        ):
            return None
        if frequency.days(row_freq) >= 1 > length and (local != local.normalize()).any():
            return None
        longer = periods_spanning(local, offsets.Day() if isinstance(row_freq, offsets.BDay) else row_freq, row_freq)
        if frequency.days(row_freq) > 1:
            self.diagnostics.warnings.append(
                f"Each {name!r} in {self.join.name} holds for a whole period of {longer.freq.freqstr}: the first from "
                f"{longer.edges[0].date()} to {(longer.edges[1] - frequency.DAY).date()}."
            )
        return longer

    def layers(self, partition: int) -> dict[str, np.ndarray]:
        """(series, periods) for each driver."""
        if not self.parsers:
            return {}
        rows = self.shuffle[partition]
        periods = self.sales.periods
        self._check_one_row_each(rows)
        groups, ours = np.unique(self.groups[self.partitions[partition]], return_inverse=True)
        theirs = np.searchsorted(groups, rows["group"])
        layers = {}
        for name, parser in self.parsers.items():
            places, width, column_of_period = self._places(name, rows["stamp"], theirs)
            dense = Grid(theirs, places, (len(groups), width)).of_driver(parser.driver, rows[f"driver {name}"])
            if column_of_period is not None:
                dense = np.pad(dense, [(0, 0), (0, 1)], constant_values=np.nan)[:, column_of_period]
            layers[name] = np.ascontiguousarray(dense[ours]).reshape(len(ours), len(periods))
        return layers

    def _places(self, name: str, times: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, int, np.ndarray | None]:
        """Each row's column in a grid of so many, and each period's column there if they are not the same."""
        periods = self.sales.periods
        dates = self.join.dates
        if dates is None:
            return np.zeros(len(times), int), 1, np.zeros(len(periods), int)
        codes, found = pd.factorize(times)
        stamps = pd.DatetimeIndex(found, tz=dates.stamps.tz and "UTC")
        stamps = stamps.tz_convert(dates.stamps.tz) if stamps.tz else stamps
        if longer := self.longer[name]:
            return longer.place(stamps)[codes], len(longer), longer.place(periods.edges[:-1].tz_localize(None))
        places = periods.place(stamps)
        if isinstance(periods.freq, offsets.BDay):
            places[stamps.dayofweek >= 5] = -1
        places = places[codes]
        if self.parsers[name].switch and self._is_list(name) and self._lists_days(dates.stamps):
            # A holiday does not close its week: it takes five days in seven.
            listed = pd.Series(codes).groupby([groups, places]).transform("nunique").to_numpy()
            places = np.where(7 * listed >= 5 * frequency.days(periods.freq), places, -1)
        return places, len(periods), None

    def _lists_days(self, stamps: pd.DatetimeIndex) -> bool:
        """Whether the table's dates stand for single days of the run's longer periods."""
        periods = self.sales.periods
        labelled = stamps[periods.place(stamps) >= 0].tz_localize(None).isin(periods.labels.tz_localize(None)).all()
        return frequency.days(periods.freq) > 1 and (self.sales.summed or not labelled)

    def _check_one_row_each(self, rows: Rows) -> None:
        """Rows that disagree are averaged, unless a column that the table could be matched on tells them apart."""
        cells = hash_numbers(rows["group"], rows["stamp"])
        count = len(pd.unique(cells))
        if count == len(cells) or count == len(pd.unique(hash_numbers(*rows.values()))):
            return
        join = self.join
        settings = self.sales.settings
        on = self.on if join.dates is None else [*self.on, str(settings.time)]
        problem = f"{join.name} has rows that disagree for the same {', '.join(on)}"
        if join.dates is None:
            raise InputError(f"{problem}. If it has dates, call their column {settings.time!r}, as the sales do.")
        used = [*join.scan.columns, str(settings.target)]
        unused = [name for name in join.scan.input.columns if spelling(name, used) is None]
        if shared := present(unused, self.sales.input):
            raise InputError(f"{problem}. To match on {shared[0]!r} too, add it to --attributes or --id.")
        if (warning := f"{problem}: they are averaged.") not in self.diagnostics.warnings:
            self.diagnostics.warnings.append(warning)

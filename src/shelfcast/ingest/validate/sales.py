"""The table of sales as a whole: how it is written, which of its rows count, and the periods that it spans."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.timeline import Timeline
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.dates import Dates, coded_dates
from shelfcast.ingest.parse.frequency import DAY, Freq
from shelfcast.ingest.parse.numbers import read_numbers
from shelfcast.ingest.parse.periods import Periods, local_stamps
from shelfcast.ingest.parse.timeline import build_timeline
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.date_parts import parts_of
from shelfcast.ingest.sources.scan import Scan
from shelfcast.ingest.validate.columns import driver_columns, present
from shelfcast.ingest.validate.cutoff import Cutoff
from shelfcast.ingest.validate.date_range import plausible_range
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.profile import Profile
from shelfcast.ingest.validate.row_calendar import row_calendar
from shelfcast.ingest.validate.rows import Faults, RowFilter
from shelfcast.ingest.validate.subtotals import Settled

# So many cells, nearly all empty, come from an id that is a receipt number, or from a wrong --freq.
MAX_SPARSE_CELLS = 200_000_000
_SPARSE = 100


@dataclass(frozen=True, kw_only=True)
class RowParser:
    """Reads any chunk by what the first pass has settled."""

    name: str
    rows: int
    """How many rows the whole input has."""
    time: str
    target: str | None
    decimal: str | None
    dates: DateFormat
    span: tuple[int, int] = (pd.Timestamp.min.value, pd.Timestamp.max.value)
    """The first and the last time of the history, in nanoseconds."""

    def row_filter(self) -> RowFilter:
        return RowFilter(self.name, self.rows)

    def valid_rows(self, chunk: Chunk, row_filter: RowFilter) -> tuple[Chunk, Dates, np.ndarray]:
        """The rows with a date, and sales that are a number or blank."""
        dates = coded_dates(*chunk.coded(self.time), self.dates)
        faults = Faults()
        if target := self.target:
            sales, unreadable = read_numbers(chunk.frame[target], self.decimal)
            if unreadable.any():
                faults[f"{{}} in {target} is not a finite number"] = chunk.frame[target], unreadable
        else:
            sales = np.ones(len(chunk), np.int8)
        first, last = self.span
        far = ((dates.stamps.asi8 < first) | (dates.stamps.asi8 > last)) & dates.stamps.notna()
        if far.any():
            rows = far[dates.codes] & ~np.isnan(sales)
            faults[f"{{}} in {self.time} is far from all other dates"] = chunk.frame[self.time], rows
        if (keep := row_filter.dated(chunk, self.time, dates, faults)) is None:
            return chunk, dates, sales
        return chunk.take(keep), dates.take(keep), sales[keep]

    def days(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        """Each row's day since 1970, and its sales or NaN."""
        dates = coded_dates(*chunk.coded(self.time), self.dates)
        sales = read_numbers(chunk.frame[self.target], self.decimal).values if self.target else np.ones(len(chunk))
        days = dates.stamps.tz_localize(None).asi8 // DAY.value
        return days[dates.codes], np.where(dates.stamps.notna()[dates.codes], sales, np.nan)


# Further passes, for the rare input that needs one.


def _filtered(chunks: Iterable[Chunk], parser: RowParser) -> tuple[None, RowFilter]:
    row_filter = parser.row_filter()
    for chunk in chunks:
        parser.valid_rows(chunk, row_filter)
    return None, row_filter


def _sellers(
    chunks: Iterable[Chunk], parser: RowParser, ids: Sequence[str], wanted: np.ndarray
) -> tuple[None, pd.DataFrame]:
    """The series that have sales on each of the `wanted` days."""
    parts = []
    for chunk in chunks:
        days, sales = parser.days(chunk)
        groups, _, hashes = chunk.series(ids)
        rows = np.isin(days, wanted) & ~np.isnan(sales)
        parts.append(pd.DataFrame({"day": days[rows], "series": hashes[groups[rows]]}))
    return None, _distinct(parts)


def _distinct(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts).drop_duplicates()


def _by_day(chunks: Iterable[Chunk], parser: RowParser) -> tuple[None, pd.Series]:
    parts = [pd.Series(sales).groupby(days).sum(min_count=1).dropna() for days, sales in map(parser.days, chunks)]
    return None, _summed(parts)


def _summed(parts: Sequence[pd.Series]) -> pd.Series:
    return pd.concat(parts).groupby(level=0).sum()


def thinned(stamps: pd.DatetimeIndex, counts: np.ndarray) -> pd.Series:
    """The first and the last stamp of each day, which give the same timeline. The first has the day's row count."""
    rows = pd.Series(counts, stamps).sort_index()
    days = rows.index.tz_localize(None).normalize()
    first, last = ~days.duplicated(), ~days.duplicated(keep="last")
    rows = (rows.groupby(days).transform("sum") * first)[first | last]
    return rows.groupby(level=0).sum().rename_axis("stamp").rename("rows")


class SalesInput:
    """The first pass over the sales, and the formats and the timeline that follow from it."""

    goes_on = False
    """Whether it continues a stored run."""
    known_as_log = False

    def __init__(
        self,
        table: Input,
        settings: Settings,
        diagnostics: Diagnostics,
        crew: Crew | None = None,
        is_log: bool = False,
        folder: Path | None = None,
    ) -> None:
        """`is_log` is what the first rows suggest. A log's other columns will be needed, so they are read at once."""
        self.input = table
        self.settings = settings
        self.ids = settings.id or ()
        self.time = str(settings.time)
        self.drivers = present(driver_columns(settings), table)
        wanted = [*self.ids, self.time, *filter(None, [settings.target]), *settings.attributes, *self.drivers]
        parsed = (*self.ids, self.time, settings.target)
        self.other_columns = [name for name in table.unique_columns if name not in parsed]
        self.columns = present(wanted, table)
        self.scan = Scan(table, self.columns, crew, folder)
        self.scan.add_columns(self.other_columns if is_log and settings.duplicates != "sum" else ())
        self.profile = Profile.of(self.scan, self.time, self.drivers, settings.target, self.ids)
        self.decimal = self.profile.decimal(settings)
        self.dates = self._read_dates()
        diagnostics.warnings += self.dates.warnings
        counts = self.profile.recorded(self.dates, self.decimal)
        stamps = self.dates.stamps
        self.parser = RowParser(
            name=table.name,
            rows=self.profile.rows,
            time=self.time,
            target=settings.target,
            decimal=self.decimal,
            dates=self.dates.format,
        )
        first, last = self._span(stamps, counts)
        self.parser = replace(self.parser, span=(first, last))
        near = (stamps.asi8 >= first) & (stamps.asi8 <= last) & stamps.notna()
        try:
            self.timeline, self.periods = self._build_timeline(stamps[near], counts[near], diagnostics)
        except InputError:
            # Rows that cannot be read are the likelier cause.
            self.scan.map_and_add(_filtered, RowFilter.add, self.parser)[1].close(Diagnostics())
            raise
        calendar = self.row_freq.freqstr if self.row_freq else None
        form = replace(self.dates.format, parts=tuple(parts_of(table).items()), calendar=calendar)
        self.dates = self.dates._replace(format=form)

    @property
    def date_format(self) -> DateFormat:
        return self.dates.format

    def settled(self, hashes: np.ndarray) -> Settled:
        """What is known beforehand of which series are totals: nothing, unless there is a stored run."""
        return Settled(real=np.zeros(len(hashes), bool), has_totals=False)

    def _read_dates(self) -> Dates:
        return self.profile.dates(self.settings)

    def _span(self, stamps: pd.DatetimeIndex, counts: np.ndarray) -> tuple[int, int]:
        return plausible_range(stamps, counts, self._series_on, self.settings.as_of)

    def _row_calendar(self, stamps: pd.DatetimeIndex, diagnostics: Diagnostics) -> Freq | None:
        rows, series = self.profile.rows, len(self.profile.hashes)
        return row_calendar(
            local_stamps(stamps), rows, series, self._totals, self.settings, self.input.name, diagnostics
        )

    def _all_stamps(self, stamps: pd.DatetimeIndex, counts: np.ndarray) -> tuple[pd.DatetimeIndex, np.ndarray]:
        """The stamps and counts of the whole history. An update adds the stored run's to this input's."""
        return stamps, counts

    def _series_on(self, wanted: np.ndarray) -> list[set[int]]:
        _, found = self.scan.map_and_add(_sellers, _distinct, self.parser, self.ids, wanted)
        return [set(found.series[found.day == day]) for day in wanted]

    def _totals(self) -> pd.Series:
        _, totals = self.scan.map_and_add(_by_day, _summed, self.parser)
        return totals.set_axis(pd.to_datetime(totals.index, unit="D"))

    def _build_timeline(
        self, stamps: pd.DatetimeIndex, counts: np.ndarray, diagnostics: Diagnostics
    ) -> tuple[Timeline, Periods]:
        recorded = counts > 0
        name = self.input.name
        rows = self.profile.rows
        series = len(self.profile.hashes)
        if not recorded.any():
            problem = (
                f"no value in its column {self.settings.target or self.time!r}" if rows else "no rows below its header"
            )
            outcome = "the run stays as it was" if self.goes_on else "there is nothing to forecast from"
            raise InputError(f"{name} has {problem}, so {outcome}.")
        self.sold = stamps[recorded]
        """This input's stamps that have sales."""
        inside = (stamps >= self.sold.min()) & (stamps <= self.sold.max())
        self.row_freq = self._row_calendar(stamps[inside], diagnostics)
        stamps, counts = self._all_stamps(stamps[inside], counts[inside])
        self.cutoff = Cutoff(as_of=self.settings.as_of, row_freq=self.row_freq) if self.settings.as_of else None
        if self.cutoff:
            counts = counts[self.cutoff.allows(stamps)]
            stamps = self.cutoff.history(stamps, name)
        self.stamps = thinned(stamps, np.pad(counts, (0, len(stamps) - len(counts))))
        timeline, periods = build_timeline(stamps, self.row_freq, self.settings, name)
        if series * len(periods) > max(MAX_SPARSE_CELLS, _SPARSE * int(rows + self.goes_on * self.stamps.sum())):
            raise InputError(
                f"{name} has {series:,} series of {len(periods):,} periods, but only {rows:,} rows. Past "
                f"{MAX_SPARSE_CELLS:,} periods in all, one in {_SPARSE} must have a row. Check --id, or choose a "
                "longer --freq."
            )
        return timeline, periods

    def inferred(self) -> Settings:
        """The settings with all that the sales have shown."""
        settings, first = self.settings, self.input.sources[0]
        return replace(
            settings,
            freq=self.timeline.freq,
            season=self.timeline.seasons,
            format=settings.format or ("parquet" if first.format == "parquet" else "csv"),
            encoding=settings.encoding or self.input.encoding,
            date_format=self.date_format.pattern,
            decimal=self.decimal,
        )

    @property
    def several_rows(self) -> bool:
        """Whether a period is known to have several rows, before any are compared."""
        return self.summed

    @property
    def summed(self) -> bool:
        """Whether the rows are finer than the periods."""
        return self.row_freq is None or frequency.days(self.row_freq) < self.timeline.days

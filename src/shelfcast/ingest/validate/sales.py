"""The table of sales as a whole: how it is written, which of its rows count, and the periods that it spans."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.timeline import Timeline
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.dates import Dates
from shelfcast.ingest.parse.numbers import read_numbers
from shelfcast.ingest.parse.periods import Periods, clock
from shelfcast.ingest.parse.timeline import lay_out
from shelfcast.ingest.sources.chunks import Input, Scan, Table
from shelfcast.ingest.validate.columns import driver_columns, present
from shelfcast.ingest.validate.cutoff import Cutoff
from shelfcast.ingest.validate.date_range import plausible
from shelfcast.ingest.validate.diagnostics import Notes
from shelfcast.ingest.validate.profile import Survey
from shelfcast.ingest.validate.rows import Faults, Screen

# So many cells, nearly all empty, come from an id that is a receipt number, or from a wrong --freq.
MAX_SPARSE_CELLS, _SPARSE = 200_000_000, 100


class SalesTable:
    def __init__(self, origin: Input, settings: Settings) -> None:
        self.origin, self.settings, self.ids, self.time = origin, settings, settings.id or (), str(settings.time)
        self.drivers = present(driver_columns(settings), origin)
        wanted = [*self.ids, self.time, *filter(None, [settings.target]), *settings.attributes, *self.drivers]
        self.scan = Scan(origin, present(wanted, origin))
        self.survey = Survey(self.scan, self.time, self.drivers, settings.target, self.ids)
        self.decimal, self.dates = self.survey.decimal(settings), self.survey.dates(settings)
        counts, stamps = self.survey.recorded(self.dates, self.decimal), self.dates.stamps
        self.first, self.last = plausible(stamps, counts)
        near = (stamps.asi8 >= self.first) & (stamps.asi8 <= self.last) & stamps.notna()
        try:
            self.timeline, self.periods = self._lay_out(stamps[near], counts[near] > 0)
        except InputError:
            # Rows that cannot be read are the likelier cause.
            for _ in self.screened(self.scan, Notes()):
                pass
            raise

    def _lay_out(self, stamps: pd.DatetimeIndex, recorded: np.ndarray) -> tuple[Timeline, Periods]:
        name, rows, series = self.origin.name, self.survey.rows, len(self.survey.hashes)
        if not recorded.any():
            problem = (
                f"no value in its column {self.settings.target or self.time!r}" if rows else "no rows below its header"
            )
            raise InputError(f"{name} has {problem}, so there is nothing to forecast from.")
        stamps = stamps[(stamps >= stamps[recorded].min()) & (stamps <= stamps[recorded].max())]
        self.own = frequency.infer_freq(clock(stamps), rows / series)
        self.cutoff = Cutoff(self.settings.as_of, self.own) if self.settings.as_of else None
        timeline, periods = lay_out(
            self.cutoff.history(stamps, name) if self.cutoff else stamps, self.own, self.settings, name
        )
        if series * len(periods) > max(MAX_SPARSE_CELLS, _SPARSE * rows):
            raise InputError(
                f"{name} has {series:,} series of {len(periods):,} periods, but only {rows:,} rows. Past "
                f"{MAX_SPARSE_CELLS:,} periods in all, one in {_SPARSE} must have a row. Check --id, or choose a "
                "longer --freq."
            )
        return timeline, periods

    @property
    def summed(self) -> bool:
        """Whether the rows are finer than the periods."""
        return self.own is None or frequency.days(self.own) < self.timeline.days

    def screened(self, scan: Scan, notes: Notes) -> Iterator[tuple[Table, Dates, np.ndarray]]:
        """The rows with a date, and sales that are a number or blank."""
        screen, target = Screen(self.origin.name, self.survey.rows), self.settings.target
        for table in scan:
            dates, faults = self.dates.like(table.coded(self.time)), Faults()
            if target:
                sales, unreadable = read_numbers(table.frame[target], self.decimal)
                if unreadable.any():
                    faults[f"{{}} in {target} is not a finite number"] = table.frame[target], unreadable
            else:
                sales = np.ones(len(table), np.int8)
            if (
                far := ((dates.stamps.asi8 < self.first) | (dates.stamps.asi8 > self.last)) & dates.stamps.notna()
            ).any():
                rows = far[dates.codes] & ~np.isnan(sales)
                faults[f"{{}} in {self.time} is far from all other dates"] = table.frame[self.time], rows
            if (keep := screen.dated(table, self.time, dates, faults)) is not None:
                table, dates, sales = table.take(keep), dates._replace(codes=dates.codes[keep]), sales[keep]
            yield table, dates, sales
        screen.close(notes)

"""Tables with a column for each period or for each series, as rows of series, date and sales."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import from_codes, is_blank, labels
from shelfcast.ingest.parse.dates import are_dates
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.period_labels import YEAR, is_year, month_number
from shelfcast.ingest.parse.totals import TOTAL, total_labels
from shelfcast.ingest.sources.chunks import Batch, Source
from shelfcast.ingest.sources.steps import Counts, Step, read_with

LEAST_PERIODS = 3

_YEAR_OR_MONTH = re.compile(r"(?:19|20)\d\d(?:[01]\d)?|4\d{4}")
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+")
_WHOLE_YEAR = re.compile(r"(?:(?:fy|ytd|year) ?)?(?:19|20)\d\d(?: ytd)?|(?:fy|ytd) ?\d\d", re.IGNORECASE)
_PART_OF_YEAR = re.compile(r"(?<![a-z])(?:q|h|qtr|quarter)\.? ?[1-4](?!\d)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Wide(Step):
    """Turns a column per period or per series into rows. An empty cell gives no row, as in a pivot table."""

    across: Literal["period", "month", "year", "series"]
    """What a column holds."""
    heading: str
    """The column that gets the dates, or the names of the series."""
    target: str
    beside: str | None = None
    """The column that has the year of the months, or the month of the years."""
    months: tuple[str, ...] = ()
    """With a column per year: the months in the column `beside`, in their order."""
    labels: tuple[str, ...] = ()
    """With a column per series: the columns that are not series."""
    sums: tuple[str, ...] = ()
    """With a column per series: the columns that add some series up."""
    planned: bool = False
    """Whether a row without any sales still brings every series its drivers."""

    def _split(self, source: Source) -> tuple[list[str], list[str], list[str]]:
        """The columns of labels, of sales, and of sums."""
        columns = source.columns
        if self.across == "series":
            sums = [name for name in columns if spelling(name, self.sums) is not None]
            rest = [name for name in columns if name not in sums and spelling(name, self.labels) is None]
            values = [name for name in rest if not _UNNAMED.fullmatch(name)]
        else:
            values = month_columns(columns) if self.across == "month" else period_columns(columns)
            coarse = [name for name in columns if _WHOLE_YEAR.fullmatch(name) or _PART_OF_YEAR.search(name)]
            sums = [name for name in columns if TOTAL.search(name) or name in coarse]
        taken = set(values)
        if not values:
            raise InputError(
                f"{source.name} is read as a column per period, but no column is headed by a date such as 2025-06-29 "
                f"or 2025-06. Its columns begin: {', '.join(columns[:10])}."
            )
        if len(taken) < len(values):
            twice = pd.Index(values)[pd.Index(values).duplicated()][0]
            raise InputError(f"{source.name} has more than one column {twice!r}: rename or remove the others.")
        sums = [name for name in sums if name not in taken]
        taken |= {*sums, spelling(self.beside or "", columns) or ""}
        return [name for name in columns if name not in taken], values, sums

    def columns(self, source: Source) -> list[str]:
        return [*self._split(source)[0], self.heading, self.target]

    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        every, values, sums = self._split(source)
        counts.update(name for name in sums if not TOTAL.search(name))
        kept = [name for name in columns if name in every]
        for frame, lines, overlong in read_with(source, [*kept, *values], filter(None, [self.beside])):
            cells = frame[values].to_numpy()
            given = pd.notna(cells)
            given[given] = cells[given] != ""
            if self.across == "period" or self.planned:
                # A series with no value at all must not vanish, nor a day that is yet to come.
                bare = np.any([~is_blank(frame[name]) for name in kept], axis=0) & ~given.any(axis=1)
                given[bare, : None if self.planned else 1] = True
            rows, places = np.nonzero(given)
            long = {name: frame[name].array.take(rows) for name in kept}
            if self.beside:
                codes, parts = labels(frame[self.beside])
                dates = [date for part in parts for date in self._dates(part, values, source.name)]
                long[self.heading] = from_codes(codes[rows].astype(int) % len(parts) * len(values) + places, dates)
            else:
                long[self.heading] = pd.Categorical.from_codes(places, values)
            long[self.target] = cells[given]
            yield Batch(frame=pd.DataFrame(long, copy=False), lines=lines[rows], overlong=overlong)

    def _dates(self, part: str, headings: Sequence[str], file: str) -> list[str]:
        """The date of each cell in a row whose year or month is `part`."""
        if self.across == "month":
            return _months_of(part, headings, file)
        if part not in self.months:
            return [part] * len(headings)
        return [_months_of(year, self.months, file)[self.months.index(part)] for year in headings]

    def warnings(self, counts: Counts) -> Iterator[str]:
        if counts:
            yield f"Left out {len(counts):,} of the columns, as they sum others, such as {next(iter(counts))!r}."


def period_columns(columns: Sequence[str]) -> list[str]:
    """The headings that are periods: from the first date on, all that have a digit.

    So a mistyped date is rejected, and not taken for a label.
    """
    numbered = [name for name in columns if re.search(r"\d", name) and not _UNNAMED.fullmatch(name)]
    numbered = [name for name in numbered if not TOTAL.search(name)]
    for place, name in enumerate(islice(numbered, 20)):
        if _YEAR_OR_MONTH.fullmatch(name) or are_dates(np.array([name], object)):
            return _finest(numbered[place:])
    return []


def _finest(periods: list[str]) -> list[str]:
    """Drop years and quarters that stand beside shorter periods, since they are sums of those."""
    for coarse in (_WHOLE_YEAR.fullmatch, _PART_OF_YEAR.search):
        finer = [name for name in periods if not coarse(name)]
        periods = finer if len(finer) >= min(LEAST_PERIODS, len(periods)) else periods
    return periods


def month_columns(columns: Sequence[str]) -> list[str]:
    """The headings that are consecutive months without a year."""
    months = {name: month for name in columns if (month := month_number(name))}
    steps = [(after - before) % 12 for before, after in pairwise(months.values())]
    # Stores may be numbered from 1.
    least = 12 if all(map(str.isdecimal, months)) else LEAST_PERIODS
    return list(months) if len(months) >= least and set(steps) == {1} else []


def _months_of(year: str, headings: Sequence[str], file: str) -> list[str]:
    """The date of each month's column, in a row of this year."""
    months = [month_number(name) or 0 for name in headings]
    if not (is_year(year) and (found := YEAR.fullmatch(year))):
        # A line of totals is told by the word in its date.
        return [year if total_labels(np.array([year])) else f"{year} {name}".strip() for name in headings]
    if months[0] > months[-1] and not found[2]:
        raise InputError(
            f"The years of {file} run from {headings[0]} to {headings[-1]}, so {year} may be the year that begins or "
            f"the one that ends then. Write it as {found[1]}/{int(found[1]) + 1} or {int(found[1]) - 1}/{found[1]}."
        )
    return [f"{int(found[1]) + (month < months[0])}-{month:02}" for month in months]

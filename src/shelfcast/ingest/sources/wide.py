"""Tables with a column for each period, as rows of series, date and sales."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.dates import are_dates
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.totals import TOTAL
from shelfcast.ingest.sources.chunks import Batch, Input, Source

_YEAR_OR_MONTH = re.compile(r"(?:19|20)\d\d(?:[01]\d)?|4\d{4}")
_LEAST_PERIODS = 3


class WideSource:
    """An empty cell is a period without a row, as in a pivot table."""

    def __init__(self, source: Source, periods: list[str], target: str) -> None:
        self.name = source.name
        self.format = source.format
        self.encoding = source.encoding
        self.source = source
        self.periods = periods
        self.target = target
        taken = set(periods)
        labels = [name for name in source.columns if name not in taken and not TOTAL.search(name)]
        self.labels = labels
        self.columns = [*labels, "date", target]
        if len(taken) < len(periods):
            twice = pd.Index(periods)[pd.Index(periods).duplicated()][0]
            raise InputError(f"{source.name} has more than one column {twice!r}: rename or remove the others.")

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        labels = [name for name in columns if name in self.labels]
        for frame, lines, overlong in self.source.batches([*labels, *self.periods]):
            cells = frame[self.periods].to_numpy()
            given = pd.notna(cells)
            given[given] = cells[given] != ""
            # A series with no value at all must not vanish.
            named = np.any([text(frame[name]) != "" for name in labels], axis=0)
            given[:, 0] |= named & ~given.any(axis=1)
            rows, periods = np.nonzero(given)
            long = {name: frame[name].array.take(rows) for name in labels}
            long |= {"date": pd.Categorical.from_codes(periods, self.periods), self.target: cells[given]}
            yield Batch(frame=pd.DataFrame(long, copy=False), lines=lines[rows], overlong=overlong)


def _period_columns(columns: list[str]) -> list[str]:
    """All that have a digit, from the first date on. So a mistyped date is rejected, and not taken for a label."""
    numbered = [name for name in columns if re.search(r"\d", name) and not re.fullmatch(r"column \d+", name)]
    numbered = [name for name in numbered if not TOTAL.search(name)]
    for place, name in enumerate(islice(numbered, 20)):
        if _YEAR_OR_MONTH.fullmatch(name) or are_dates(np.array([name], object)):
            return numbered[place:]
    return []


def unpivot(sales: Input, settings: Settings) -> Input | None:
    """The input in rows, if it is wide."""
    first = sales.sources[0].columns
    has_dates = settings.time and spelling(settings.time, first) is not None
    if settings.wide is False or (not settings.wide and (has_dates or settings.count)):
        return None
    periods = _period_columns(first)
    if not settings.wide and (len(periods) < _LEAST_PERIODS or 2 * len(periods) < len(first) - 10):
        return None
    sources = []
    for source in sales.sources:
        if not (periods := _period_columns(source.columns)):
            raise InputError(
                f"{source.name} is read as a column per period, but no column is headed by a date such as 2025-06-29 "
                f"or 2025-06. Its columns begin: {', '.join(source.columns[:10])}."
            )
        sources.append(WideSource(source, periods, settings.target or "sales"))
    return Input(name=sales.name, sources=tuple(sources))

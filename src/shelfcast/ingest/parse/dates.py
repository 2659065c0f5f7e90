"""A column of dates: its format is inferred once from the distinct values, and then holds for every part of it."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from shelfcast.ingest.parse.cells import distinct
from shelfcast.ingest.parse.date_format import TICKS_PER_SECOND, DateFormat, Written, as_numbers, typed
from shelfcast.ingest.parse.date_patterns import are_days, infer_pattern
from shelfcast.ingest.parse.date_text import WEEK_WORDS, DateTexts, days_of, parse
from shelfcast.ingest.parse.zones import infer_clock

EPOCH = "%s"
"""As `--date-format`, for numbers that count from 1970."""

_SAMPLE = 200
_WEEK_HEADING = re.compile(
    rf"(?:(?:iso|cal|calendar|year|yr|jahr)[\W_]*)*(?:{WEEK_WORDS})(?:[\W_]*(?:id|no|nr))?", re.I
)
# From 1989 to 2033. A larger number is a date without separators, such as 2025062918.
_EPOCH_SECONDS = 6e8, 2e9


class Dates(NamedTuple):
    codes: np.ndarray
    stamps: pd.DatetimeIndex
    """A lookup table for `codes`: NaT where a cell is blank or unreadable."""
    format: DateFormat
    offsets: np.ndarray | None = None
    """A number for each stamp's UTC offset, where they were written and the stamps have no time zone."""
    warnings: tuple[str, ...] = ()
    """What the inference of the format had to assume."""

    def take(self, rows: np.ndarray) -> "Dates":
        """The rows at these places, or where this mask is true."""
        return self._replace(codes=self.codes[rows])


def apply_format(column: pd.Series, form: DateFormat) -> Dates:
    """Read a column of dates whose format is known."""
    return coded_dates(*distinct(column), form)


def coded_dates(codes: np.ndarray, values: pd.Index, form: DateFormat) -> Dates:
    """As `apply_format`, from the codes and values that `distinct` gives."""
    return _dates(codes, form.read(values), form)


def read_dates(
    column: pd.Series,
    given: str | None,
    file: str,
    sales: DateFormat | None = None,
    timezone: str | None = None,
    rows: np.ndarray | None = None,
    parquet: bool = False,
) -> Dates:
    """Infer the format of a column of dates, and read it.

    `given` and `timezone` are the user's options. For a joined table, `sales` is the format of the sales. `rows` says
    how many rows each value stands for, and `parquet` whether they come from such a file.
    """
    codes, values = distinct(column)
    where = f"{file}, column {column.name!r}"
    if (stamps := typed(values)) is not None:
        form = DateFormat()
        written = Written(stamps=stamps)
    elif unit := epoch_unit(values, given):
        form = DateFormat(epoch=unit)
        written = form.read(values)
    else:
        texts = DateTexts.of(values)
        if names_weeks(str(column.name)) and texts.days.str.fullmatch(r"(?:19|20)\d{4}").mean() > 0.5:
            # Only the heading tells 202506 from a month.
            given = given or "%G%V"
        form = infer_pattern(texts.days, None if given == EPOCH else given, sales, where)
        written = form.read_texts(texts)
    counts = np.bincount(codes.astype(np.int64) % len(written.stamps), rows, len(written.stamps))
    form, warning = infer_clock(form, written, counts, timezone, sales, parquet and stamps is not None)
    return _dates(codes, written, form)._replace(warnings=(f"{where} {warning}",) if warning else ())


def names_weeks(heading: str) -> bool:
    return bool(_WEEK_HEADING.fullmatch(heading))


def _dates(codes: np.ndarray, written: Written, form: DateFormat) -> Dates:
    stamps = form.on_shops_clock(written)
    offsets = None
    if written.zones is not None and stamps.tz is None:
        offsets = pd.util.hash_array(written.zones.to_numpy())[written.zone_codes]
    return Dates(codes=codes, stamps=stamps, format=form, offsets=offsets)


def epoch_unit(values: pd.Index, given: str | None = None) -> str | None:
    """The unit in which most of these distinct values count the time since 1970, if they do."""
    sample = values[:: -(-len(values) // _SAMPLE) or 1]
    if given not in (None, EPOCH) and parse(sample.astype(str), str(given)).notna().any():
        return None
    numbers = as_numbers(sample)
    least, most = (1e8, 8e9) if given == EPOCH else _EPOCH_SECONDS
    for unit, ticks in TICKS_PER_SECOND.items():
        if ((numbers >= least * ticks) & (numbers < most * ticks)).sum() > len(sample) / 2:
            return unit
    return None


def are_dates(texts: np.ndarray) -> bool:
    """Whether most of these distinct texts are dates in one format. Short numbers are not taken for any."""
    return are_days(days_of(texts))

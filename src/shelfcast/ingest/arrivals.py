"""The open orders of `order`, by series and period of the horizon."""

from dataclasses import replace

import numpy as np
import pandas as pd

from shelfcast.config import options as take
from shelfcast.config.ordering import OrderSettings
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.schema import own_name
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import count
from shelfcast.ingest.assemble.series_rows import find_headings, letters, match_series, numbers, read_rows
from shelfcast.ingest.parse.cells import compacted, sample, text
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.dates import are_dates, read_dates
from shelfcast.ingest.parse.timeline import periods_of
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.columns import SHOWN
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.time_columns import with_dates


def read_arrivals(
    asked: OrderSettings,
    settings: Settings,
    keys: pd.DataFrame,
    listed: np.ndarray,
    timeline: Timeline,
    date_format: DateFormat,
    diagnostics: Diagnostics,
) -> np.ndarray:
    """The units on order that arrive in each period, as (listed series, horizon).

    `keys` has the ids of the run's series, and `listed` the places of those to order for. `date_format` is that of the
    run's sales.
    """
    arrivals = np.zeros((len(listed), settings.horizon))
    if asked.arrivals is None:
        return arrivals
    ids = list(keys)
    quantity, time = own_name("quantity", ids), own_name("date", ids)
    settings = replace(settings, encoding=asked.encoding)
    table = open_input(asked.arrivals, "the table of arrivals", settings, [quantity, time])
    if not table.columns or not len(read_rows(table, {name: name for name in table.unique_columns})):
        return arrivals
    table = with_dates(table, settings, dict(date_format.parts))
    headings = find_headings(table, [*ids, quantity])
    headings[time] = _time_column(
        table, [name for name in table.unique_columns if name not in headings.values()], settings
    )
    chunk, series = match_series(read_rows(table, headings), keys, [quantity], diagnostics)
    units = numbers(chunk, quantity, asked.decimal, take.amount)
    if (blank := np.isnan(units)).any():
        raise InputError(f"{chunk.where(int(blank.argmax()))} has no quantity. Give one, or remove the row.")
    rows = pd.Index(listed).get_indexer(series)
    if not (due := (rows >= 0) & (units > 0)).any():
        return arrivals
    chunk = chunk.take(due)
    column = compacted(chunk.frame[time]).rename(headings[time])
    dates = read_dates(column, asked.date_format, chunk.name, date_format, settings.timezone)
    diagnostics.warnings += dates.warnings
    stamps = dates.stamps.as_unit("ns")[dates.codes]
    if stamps.hasnans:
        row = int(stamps.isna().argmax())
        raise InputError(
            f"{chunk.where(row)}: {text(column)[row][:SHOWN]!r} in {column.name} is not a date. Give the day on which "
            "the order arrives, or say how dates are written with --date-format."
        )
    steps, inside = _steps(chunk, stamps, timeline, diagnostics)
    np.add.at(arrivals, (rows[due][inside], steps[inside]), units[due][inside])
    return arrivals


def _time_column(table: Input, free: list[str], settings: Settings) -> str:
    for wanted in (str(settings.time), "date"):
        if named := [name for name in free if letters(name) == letters(wanted)]:
            return named[0]
    frame = table.head(free, 1000)[0].frame
    dated = [name for name in free if frame[name].dtype.kind == "M" or are_dates(sample(frame[name]))]
    if len(dated) != 1:
        found = f"several columns of dates ({', '.join(dated)})" if dated else "no column of dates"
        raise InputError(f"{table.name} has {found}. Name the one with the day of arrival 'date'.")
    return dated[0]


def _steps(
    chunk: Chunk, stamps: pd.DatetimeIndex, timeline: Timeline, diagnostics: Diagnostics
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's step of the horizon, and whether it arrives before the horizon ends."""
    if timeline.freq == "B":
        # What comes on a weekend was not on Friday's shelf.
        stamps = stamps + pd.to_timedelta(np.where(stamps.dayofweek >= 5, 7 - stamps.dayofweek, 0), "D")
    horizon = periods_of(timeline).between(timeline.end, len(timeline.dates))
    steps, late = horizon.place(stamps), horizon.end_before(stamps)
    if (overdue := (steps < 0) & ~late).any():
        diagnostics.warnings.append(
            f"Counted {count(int(overdue.sum()), 'overdue order')} as arriving in the first period, "
            f"{timeline.label(timeline.end)}, such as {chunk.where(int(overdue.argmax()))}. Remove any that have come "
            "and are in on_hand."
        )
    if late.any():
        diagnostics.warnings.append(
            f"Ignored {count(int(late.sum()), 'open order')} due after the horizon's last period, "
            f"{timeline.label(-1)}, such as {chunk.where(int(late.argmax()))}."
        )
    return steps.clip(0), ~late

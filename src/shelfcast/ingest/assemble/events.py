"""The table of `--events`."""

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.words import count
from shelfcast.ingest.assemble.matching import comparable
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.dates import read_dates
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.columns import present
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.rows import RowFilter
from shelfcast.ingest.validate.time_columns import with_dates

MAX_ROWS = 5_000_000


def read_events(
    keys: pd.DataFrame, settings: Settings, date_format: DateFormat, diagnostics: Diagnostics
) -> pd.DataFrame:
    """`date`, `event` and the keys that say whose event it is, with the values of `keys`: null for everyone's."""
    if settings.events is None:
        return pd.DataFrame({"date": pd.DatetimeIndex([]), "event": np.array([], object)})
    source = open_input(settings.events, "the table of events", settings, ["date", "event"])
    source = with_dates(source, settings, dict(date_format.parts))
    time = present(["date", str(settings.time)], source)[:1]
    if not time or not present(["event"], source):
        raise InputError(f"--events needs the columns date and event. {source.name} has: {', '.join(source.columns)}.")
    scope = present([name for name in keys if name not in ("date", "event")], source)
    chunk, whole = source.head([*time, "event", *scope], MAX_ROWS)
    if not whole:
        raise InputError(f"--events: {source.name} has over {MAX_ROWS:,} rows. Give so many as a --known driver.")
    dates = read_dates(chunk.frame[time[0]], settings.date_format, chunk.name, date_format, settings.timezone)
    diagnostics.warnings += dates.warnings
    row_filter = RowFilter(chunk.name, len(chunk))
    if (keep := row_filter.dated(chunk, time[0], dates, {})) is not None:
        chunk = chunk.take(keep)
        dates = dates.take(keep)
    row_filter.close(diagnostics)
    events = pd.DataFrame({"date": dates.stamps.tz_localize(None)[dates.codes], "event": text(chunk.frame["event"])})
    lost = np.zeros(len(events), bool)
    for name in scope:
        ours, codes, texts = comparable(keys[name], chunk.frame[name])
        series = {value: row for row, value in enumerate(ours) if value}
        rows = np.array([series.get(value, -1) for value in texts])[codes]
        events[name] = np.array([*keys[name], None], dtype=object)[rows]
        lost |= (rows < 0) & (texts != "")[codes]
    if lost.any():
        example = chunk.where(int(lost.argmax()))
        diagnostics.warnings.append(
            f"No series matches {count(int(lost.sum()), 'row')} of {chunk.name}, such as {example}."
        )
    events = events[~lost & (events.event != "")].drop_duplicates()
    return events.sort_values(["date", "event"], ignore_index=True)


def moved_on(stored: pd.DataFrame, given: pd.DataFrame, now: pd.Timestamp) -> pd.DataFrame:
    """The stored events with those of an update. An event that is given a coming date loses its stored coming ones."""
    moved = stored.event.isin(given.event[given.date >= now]) & (stored.date >= now)
    events = pd.concat([one for one in (stored[~moved], given) if len(one)] or [given]).drop_duplicates()
    return events.sort_values(["date", "event"], ignore_index=True)

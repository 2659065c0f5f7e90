"""The table of `--events`."""

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.matching import comparable
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.dates import read_dates
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.columns import present
from shelfcast.ingest.validate.diagnostics import Notes, counted
from shelfcast.ingest.validate.rows import Screen

MAX_ROWS = 5_000_000


def read_events(keys: pd.DataFrame, settings: Settings, date_format: str | None, notes: Notes) -> pd.DataFrame:
    """`date`, `event` and the keys that say whose event it is, with the values of `keys`: null for everyone's."""
    if settings.events is None:
        return pd.DataFrame({"date": pd.DatetimeIndex([]), "event": np.array([], object)})
    source = open_input(settings.events, "the table of events", settings, ["date", "event"])
    time = present(["date", str(settings.time)], source)[:1]
    if not time or not present(["event"], source):
        raise InputError(f"--events needs the columns date and event. {source.name} has: {', '.join(source.columns)}.")
    scope = present([name for name in keys if name not in ("date", "event")], source)
    table, whole = source.head([*time, "event", *scope], MAX_ROWS)
    if not whole or len(table) > MAX_ROWS:
        raise InputError(f"--events: {source.name} has over {MAX_ROWS:,} rows. Give so many as a --known driver.")
    dates, screen = (
        read_dates(table.frame[time[0]], settings.date_format, table.name, date_format),
        Screen(table.name, len(table)),
    )
    if (keep := screen.dated(table, time[0], dates, {})) is not None:
        table, dates = table.take(keep), dates._replace(codes=dates.codes[keep])
    screen.close(notes)
    events = pd.DataFrame({"date": dates.stamps.tz_localize(None)[dates.codes], "event": text(table.frame["event"])})
    lost = np.zeros(len(events), bool)
    for name in scope:
        ours, codes, texts = comparable(keys[name], table.frame[name])
        series = {value: row for row, value in enumerate(ours) if value}
        rows = np.array([series.get(value, -1) for value in texts])[codes]
        events[name] = np.array([*keys[name], None], dtype=object)[rows]
        lost |= (rows < 0) & (texts != "")[codes]
    if lost.any():
        example = table.where(int(lost.argmax()))
        notes.warnings.append(
            f"No series matches {counted(int(lost.sum()), 'row')} of {table.name}, such as {example}."
        )
    events = events[~lost & (events.event != "")].drop_duplicates()
    return events.sort_values(["date", "event"], ignore_index=True)

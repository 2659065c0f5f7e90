"""Dates that a planner has typed beside a row, such as the first day of an override."""

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.timeline import Timeline
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.dates import read_dates
from shelfcast.ingest.sources.chunks import Chunk, stack_frames

# Business systems write the year 9999 for this, which pandas cannot hold.
NEVER = pd.Timestamp("2250-01-01")


def typed_dates(chunk: Chunk, names: list[str], settings: Settings, sales: DateFormat) -> list[pd.DatetimeIndex]:
    """The dates of each column, on the local clock. They are read together, as one may settle the other's format."""
    found = dict.fromkeys(names, pd.DatetimeIndex([pd.NaT] * len(chunk)))
    texts = {name: pd.Series(text(chunk.frame[name]), dtype=object) for name in names if name in chunk.frame}
    never = {name: cells.str.contains(r"\b9999(?:1231)?\b").to_numpy(bool) for name, cells in texts.items()}
    found |= {name: found[name].where(~rows, NEVER) for name, rows in never.items()}
    given = {name: (cells != "").to_numpy() & ~never[name] for name, cells in texts.items()}
    if not (filled := [name for name, rows in given.items() if rows.any()]):
        return list(found.values())
    cells = [chunk.frame[name].mask(never[name]).to_frame(names[0]) for name in filled]
    column = stack_frames(cells)[names[0]]
    dates = read_dates(column, None, chunk.name, sales, settings.timezone)
    for name, codes in zip(filled, np.split(dates.codes, len(filled)), strict=True):
        found[name] = dates.stamps.tz_localize(None)[codes].where(~never[name], NEVER)
        if (unread := given[name] & found[name].isna()).any():
            row = int(unread.argmax())
            raise InputError(
                f"{chunk.where(row)}: {text(chunk.frame[name])[row][:40]!r} is not a date such as 2025-06-29."
            )
    return list(found.values())


def first_periods(dates: pd.DatetimeIndex, timeline: Timeline) -> np.ndarray:
    """The period in which something that begins on each date starts: the one that has the date, or else the next.

    Past the timeline, that is the number of periods.
    """
    if timeline.days <= 1:
        return timeline.starts.searchsorted(dates.floor("D") if timeline.days == 1 else dates)
    within = (timeline.starts.searchsorted(dates, side="right") - 1).clip(0)
    return np.where(dates < timeline.finish, within, len(timeline.starts))

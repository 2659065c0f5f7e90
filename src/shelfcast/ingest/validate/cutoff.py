"""`--as-of` and `--ignore`: the recorded sales that a run must not use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas import offsets

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.calendars import Calendar
from shelfcast.ingest.parse.frequency import DAY, Freq
from shelfcast.ingest.parse.periods import Periods, local_stamps, localize, trading_days
from shelfcast.ingest.validate.diagnostics import Diagnostics

_INSTANT = pd.Timedelta(1, "s")


def _end_of(text: str) -> pd.Timestamp:
    """The last moment that a text includes: for a date without a time, the end of its day."""
    return pd.Timestamp(text) + (DAY - pd.Timedelta(1) if ":" not in text else pd.Timedelta(0))


@dataclass(frozen=True)
class Cutoff:
    as_of: str
    row_freq: Freq | None
    """The frequency of the rows, or `None` for a log."""

    def allows(self, stamps: pd.DatetimeIndex) -> np.ndarray:
        """Which stamps count. A week or month that is dated by its start counts once it is over, or if it is named."""
        local = stamps.tz_localize(None)
        end = _end_of(self.as_of)
        row_freq = self.row_freq
        if row_freq is None or frequency.days(row_freq) <= 1 or not frequency.labels_its_start(row_freq):
            return np.asarray(local <= end)
        over = frequency.shift(local.normalize(), row_freq, 1) - _INSTANT <= end
        return np.asarray(over | (local.normalize() == end.normalize()))

    def history(self, stamps: pd.DatetimeIndex, file: str) -> pd.DatetimeIndex:
        """The stamps that count, extended to the cutoff if the shops were only shut. Raises for stale input."""
        kept = stamps[self.allows(stamps)]
        end = _end_of(self.as_of)
        if kept.empty:
            raise InputError(f"--as-of {self.as_of} leaves no sales: {file} begins on {stamps.min().date()}.")
        local = local_stamps(kept)
        row_freq = self.row_freq
        if len(kept) == len(stamps):
            by_day = (
                row_freq is None
                or frequency.days(row_freq) == 1
                or (frequency.days(row_freq) < 1 and ":" not in self.as_of)
            )
            latest = local[-1:].normalize() if by_day else local[-1:]
            if self.allows(frequency.shift(latest, trading_days(local) if by_day else row_freq, 1))[0]:
                last = str(local[-1]).removesuffix(" 00:00:00")
                raise InputError(f"{file} is stale: its last sales are of {last}, and --as-of is {self.as_of}.")
            return kept
        if isinstance(row_freq, Calendar):
            shut = row_freq.periods(local[-1], int((end - local[-1]).days / row_freq.days) + 2)[0][1:]
        else:
            shut = pd.date_range(local[-1], end, freq=row_freq) if row_freq else pd.DatetimeIndex([end.floor("s")])
        shut = shut[self.allows(shut)]
        if isinstance(row_freq, offsets.BDay) or (row_freq is None and local.dayofweek.max() < 5):
            shut = shut[shut.dayofweek < 5]
        return kept.append(localize(shut, kept.tz) if kept.tz else shut)


def ignored(ranges: tuple[str, ...], periods: Periods, recorded: int, diagnostics: Diagnostics) -> np.ndarray:
    """Which of the recorded periods have a part in one of these `FROM..TO`."""
    edges = periods.edges[: recorded + 1].tz_localize(None)
    found = np.zeros(recorded, bool)
    for text in ranges:
        first, last = text.split("..")
        touched = (edges[1:] > pd.Timestamp(first)) & (edges[:-1] <= _end_of(last))
        if not touched.any():
            diagnostics.warnings.append(f"--ignore {text} lies outside the history, and changes nothing.")
        found |= touched
    if found.all():
        raise InputError("--ignore covers the whole history, so there is nothing to forecast from.")
    return found

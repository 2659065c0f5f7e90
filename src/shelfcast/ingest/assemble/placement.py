"""Which of a run's periods the dates of a joined table stand for."""

import numpy as np
import pandas as pd
from pandas import offsets

from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.calendars import Calendar
from shelfcast.ingest.parse.periods import Periods, local_stamps, periods_spanning


class Placement:
    """Places one driver's rows in the columns of a grid, from which the run's periods from `first` on are taken."""

    def __init__(self, join: Join, name: str, is_switch: bool, periods: Periods, first: int, summed: bool) -> None:
        """All the run's `periods` decide how the dates are read, though only those from `first` on are wanted."""
        wanted = periods.between(first, len(periods))
        self.dates = join.dates
        self.longer = _longer_periods(join, name, periods)
        self._columns = wanted
        self._column_of_period: np.ndarray | None = None
        self._needs_most_days = False
        if self.dates is None:
            self._column_of_period = np.zeros(len(wanted), int)
        elif self.longer:
            starts = wanted.edges[:-1].tz_localize(None)
            if _unequal(self.longer.freq, periods.freq):
                # A fiscal month may begin a few days before the month that it stands for.
                starts += (wanted.edges[1:].tz_localize(None) - starts) / 2
            used = self.longer.place(starts)
            used = used[used >= 0]
            self._columns = self.longer.between(used.min(), used.max() + 1) if len(used) else self.longer.between(0, 0)
            self._column_of_period = self._columns.place(starts)
        elif is_switch and _is_list(join, name):
            self._needs_most_days = _are_single_days(self.dates.stamps, periods, summed)

    @property
    def width(self) -> int:
        return 1 if self.dates is None else len(self._columns)

    def place(self, stamps: pd.DatetimeIndex) -> np.ndarray:
        """The column of each of the table's stamps: -1 if it falls in none."""
        places = self._columns.place(stamps)
        if not self.longer and isinstance(self._columns.freq, offsets.BDay):
            places[stamps.dayofweek >= 5] = -1
        return places

    def place_rows(self, times: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The column of each row, from its stamp in nanoseconds and its group of series."""
        if self.dates is None:
            return np.zeros(len(times), int)
        zone = self.dates.stamps.tz
        codes, found = pd.factorize(times)
        stamps = pd.DatetimeIndex(found, tz="UTC").tz_convert(zone) if zone else pd.DatetimeIndex(found)
        places = self.place(stamps)[codes]
        if self._needs_most_days:
            # A holiday does not close its week: it takes five days in seven.
            listed = pd.Series(codes).groupby([groups, places]).transform("nunique").to_numpy()
            places = np.where(7 * listed >= 5 * frequency.days(self._columns.freq), places, -1)
        return places

    def to_periods(self, dense: np.ndarray) -> np.ndarray:
        """(groups, width) to (groups, periods)."""
        if self._column_of_period is None:
            return dense
        return np.pad(dense, [(0, 0), (0, 1)], constant_values=np.nan)[:, self._column_of_period]


def _unequal(*freqs: frequency.Freq) -> bool:
    return any(isinstance(freq, Calendar) for freq in freqs)


def _is_list(join: Join, name: str) -> bool:
    """Whether a column has one value throughout, as a list of Saturdays on offer does. It holds only on its dates."""
    counts = join.profile.drivers[name].rows
    return len(counts) == 1 and counts.sum() >= join.dated_rows


def _longer_periods(join: Join, name: str, periods: Periods) -> Periods | None:
    """The table's own periods, if they are longer than the run's and this driver holds throughout them."""
    if join.dates is None:
        return None
    local = local_stamps(join.dates.stamps)
    row_freq = frequency.infer_freq(local) if len(local) else None
    if row_freq is None:
        return None
    if frequency.days(row_freq) > 1 and frequency.regularity(local) < 0.75:
        row_freq = offsets.Day()
    row_days = frequency.days(row_freq)
    period_days = frequency.days(periods.freq)
    # Months and fiscal months are as long as each other, but a date of the one may miss its period of the other.
    askew = _unequal(periods.freq, row_freq) and bool(frequency.months(row_freq) or frequency.months(periods.freq))
    if row_days < (0.9 if askew else 1.5) * period_days or (row_days > 1 and _is_list(join, name)):
        return None
    if row_days >= 1 > period_days and (local != local.normalize()).any():
        return None
    return periods_spanning(local, offsets.Day() if isinstance(row_freq, offsets.BDay) else row_freq, row_freq)


def _are_single_days(stamps: pd.DatetimeIndex, periods: Periods, summed: bool) -> bool:
    """Whether the table's dates stand for single days of the run's longer periods."""
    labelled = stamps[periods.place(stamps) >= 0].tz_localize(None).isin(periods.labels.tz_localize(None)).all()
    return frequency.days(periods.freq) > 1 and (summed or not labelled)

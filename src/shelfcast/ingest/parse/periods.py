"""Consecutive periods of one frequency, and placing time stamps in them."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd
from pandas import offsets

from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.calendars import Calendar
from shelfcast.ingest.parse.frequency import DAY, HOUR, Freq, commonest


@dataclass(frozen=True, eq=False)
class Periods:
    """Consecutive periods of one frequency."""

    freq: Freq
    labels: pd.DatetimeIndex
    edges: pd.DatetimeIndex
    """When each period begins, and when the last one ends. They have a time zone only if an hour can repeat."""

    def __len__(self) -> int:
        return len(self.labels)

    def place(self, stamps: pd.DatetimeIndex) -> np.ndarray:
        """The period of each stamp: -1 outside them all. A stamp without a time zone is on the local clock."""
        places = self._search(stamps)
        return np.where(places < len(self), places, -1).astype(np.int32)

    def end_before(self, stamps: pd.DatetimeIndex) -> np.ndarray:
        """Which stamps lie after the last period."""
        return self._search(stamps) >= len(self)

    def _search(self, stamps: pd.DatetimeIndex) -> np.ndarray:
        if stamps.tz is not None and self.labels.tz is not None:
            stamps = stamps.tz_convert(self.labels.tz)
        if self.edges.tz is None:
            stamps = stamps.tz_localize(None)
        elif stamps.tz is None:
            stamps = localize(stamps, self.edges.tz)
        return np.searchsorted(self.edges.asi8, stamps.asi8, side="right") - 1

    def between(self, first: int, stop: int) -> "Periods":
        """Those from `first` to before `stop`."""
        return Periods(freq=self.freq, labels=self.labels[first:stop], edges=self.edges[first : stop + 1])


def local_stamps(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The sorted, distinct stamps on the local clock."""
    return stamps.dropna().tz_localize(None).unique().sort_values()


def has_times(stamps: pd.DatetimeIndex) -> bool:
    local = local_stamps(stamps)
    return bool((local != local.normalize()).any())


def periods_spanning(stamps: pd.DatetimeIndex, freq: Freq, row_freq: Freq | None, ahead: int = 0) -> Periods:
    """The periods from the first stamp's to `ahead` after the last one's. `row_freq` is the stamps' own frequency."""
    local = local_stamps(stamps)
    length = frequency.days(freq)
    count = int((local[-1] - local[0]) / DAY / length + 2 * HOUR / DAY / length) + ahead + 4
    # Stamps that are periods already keep their time of day, or their day of the month.
    as_given = row_freq is not None and frequency.days(row_freq) == length
    if length < 1:
        step = pd.Timedelta(freq)
        phase = pd.Timedelta(commonest(local.asi8 % step.value) if as_given else 0)
        back = (local[0] - phase) - (local[0] - phase).floor(step)
        if step <= HOUR:
            labels = edges = pd.date_range(stamps.min() - back, periods=count, freq=step)
        else:
            labels = edges = pd.date_range(local[0] - back, periods=count, freq=step)
    else:
        labels, edges = _calendar(local.normalize(), freq, count, as_given)
        if as_given and len(times := (local - local.normalize()).unique()) == 1:
            labels += times[0]
    if labels.tz is None and stamps.tz is not None:
        labels = localize(labels, stamps.tz)
    first, last = Periods(freq=freq, labels=labels[:-1], edges=edges).place(
        pd.DatetimeIndex([stamps.min(), stamps.max()])
    )
    return Periods(freq=freq, labels=labels, edges=edges).between(first, last + 1 + ahead)


def _calendar(
    dates: pd.DatetimeIndex, freq: Freq, count: int, as_given: bool
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """The labels and first days of `count` periods of whole days, from no later than the first date's."""
    if isinstance(freq, Calendar):
        return freq.periods(dates[0], count)
    if months := frequency.months(freq):
        month = dates[0].replace(day=1)
        first = freq.rollforward(month) if frequency.labels_its_end(freq) else freq.rollback(month + 6 * DAY)
        labels = pd.date_range(first, periods=count, freq=freq)
        starts = (labels.to_period("M") - (months - 1) * frequency.labels_its_end(freq)).to_timestamp()
        if as_given and freq.name[0] != "B" and labels[0].day == 1 and dates.day.nunique() == 1 and dates[0].day <= 28:
            labels += (dates[0].day - 1) * DAY
        return labels, starts
    if isinstance(freq, offsets.Week) and not (as_given and freq.weekday == commonest(dates.dayofweek) == 0):
        labels = pd.date_range(freq.rollforward(dates[0]), periods=count, freq=freq)
        return labels, labels - (7 * freq.n - 1) * DAY
    labels = pd.date_range(freq.rollback(dates[0]), periods=count, freq=freq)
    return labels, labels


def localize(stamps: pd.DatetimeIndex, zone: tzinfo | str) -> pd.DatetimeIndex:
    return stamps.tz_localize(zone, ambiguous=np.ones(len(stamps), bool), nonexistent="shift_forward")


def trading_days(local: pd.DatetimeIndex) -> pd.DateOffset:
    """An offset that steps over the weekdays on which nothing was ever sold."""
    trading = np.isin(range(7), local.dayofweek) | (local[-1].normalize() - local[0].normalize() < 13 * DAY)
    return offsets.CustomBusinessDay(weekmask=trading.astype(int).tolist())

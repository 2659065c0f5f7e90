"""The periods of a run: its history and its horizon, on one calendar."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

YEAR_DAYS = 365.2425


class Extent(NamedTuple):
    recorded: int
    """The periods of the history, and one more if that is partly recorded."""
    periods: int
    """Those of the history and the horizon."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """Period `t` is labelled `dates[t]`. An origin `t` knows the periods before `t`, and forecasts from `t` on."""

    dates: pd.DatetimeIndex
    """Labels in the user's calendar and time zone: `end` periods of history, then the horizon."""
    starts: pd.DatetimeIndex
    """When each period begins, on the local clock and without a time zone."""
    slots: np.ndarray
    """Each period's place on the local clock: 0, 1, 2... except that clock changes skip or repeat places."""
    freq: str
    days: float
    """The calendar days that a period covers, on average: 1/24, 1 (also for `B`), 7, 30.44."""
    seasons: tuple[int, ...]
    """Season lengths in periods, shortest first. `(1,)` if there is none."""
    end: int
    """The final origin. A partly recorded last period is `end` itself, the first to be forecast."""
    partial: tuple[int, ...] = ()
    """The periods, first or last, that the input covers only in part."""
    lengths: np.ndarray | None = None
    """The days in each period, on a calendar such as 4-4-5. Sales are taken to be proportional to them."""

    @property
    def season(self) -> int:
        """The season that the models fit. Longer ones are effects."""
        return self.seasons[0]

    @property
    def extent(self) -> Extent:
        return Extent(self.end + bool(self.begun), len(self.dates))

    @property
    def moments(self) -> np.ndarray:
        """Each period in ascending nanoseconds, which identify it on another timeline of the same frequency."""
        return (self.dates if self.days < 1 else self.starts).as_unit("ns").asi8

    @property
    def per_year(self) -> float:
        """Periods in a year."""
        return YEAR_DAYS / self.days * (5 / 7 if self.freq == "B" else 1)

    @property
    def finish(self) -> pd.Timestamp:
        """When the last period ends, on the local clock."""
        if self.lengths is None and (months := round(12 * self.days / YEAR_DAYS, 6)) in range(1, 1200):
            return self.starts[-1] + pd.DateOffset(months=int(months))
        return self.starts[-1] + pd.Timedelta(self.days if self.lengths is None else self.lengths[-1], "D")

    def span(self, days: float, least: int = 1) -> int:
        """A number of calendar days as a number of periods, but at least `least`."""
        return max(least, round(days * self.per_year / YEAR_DAYS))

    @property
    def memory(self) -> int:
        """How many periods count as recent."""
        return self.span(91, least=18)

    @property
    def begun(self) -> pd.Timestamp | None:
        """The start of the horizon's first period, if the sales reach into it."""
        return self.starts[self.end] if self.end in self.partial else None

    def label(self, period: int) -> str:
        return self.dates[period].strftime("%Y-%m-%d" if self.days >= 1 else "%Y-%m-%d %H:%M")

    @property
    def clock_changes(self) -> bool:
        return bool((np.diff(self.slots) != 1).any())

    def steps(self, origin: int, horizon: int) -> np.ndarray:
        """(horizon,): how far on the local clock each period lies past the origin, counted from 0.

        If a clock change repeats the hour before the origin, that hour takes the step of its phase a season later.
        """
        steps = self.slots[origin : origin + horizon] - self.slots[:origin].max() - 1
        return np.where(steps < 0, steps % self.season, steps)

    def to_clock(self, values: np.ndarray, skipped: float | bool) -> np.ndarray:
        """(series, periods) laid out by `slots`, so that a season is a fixed number of columns.

        An hour that a clock change leaves out is `skipped`. Of a repeated hour, the second counts.
        """
        if not self.clock_changes:
            return values
        slots = self.slots[: values.shape[1]]
        regular = np.full((len(values), slots.max() + 1), skipped, values.dtype)
        regular[:, slots] = values
        return regular

    def from_clock(self, values: np.ndarray, periods: int) -> np.ndarray:
        """The inverse of `to_clock`, for values that came from this many `periods`."""
        return values[:, self.slots[:periods]] if self.clock_changes else values

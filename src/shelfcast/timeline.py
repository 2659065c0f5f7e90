"""The periods of a run: its history and its horizon, on one calendar."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

YEAR_DAYS = 365.2425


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

    @property
    def season(self) -> int:
        """The season that the models fit. Longer ones are effects."""
        return self.seasons[0]

    @property
    def per_year(self) -> float:
        """Periods in a year."""
        return YEAR_DAYS / self.days * (5 / 7 if self.freq == "B" else 1)

    def span(self, days: float, least: int = 1) -> int:
        """So many calendar days as a number of periods."""
        return max(least, round(days * self.per_year / YEAR_DAYS))

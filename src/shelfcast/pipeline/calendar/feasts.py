"""The feasts that move through the year. Sales may follow them in any country, holidays or not."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
from dateutil.easter import EASTER_ORTHODOX, easter

from shelfcast.pipeline.calendar.public import PublicHolidays

# The mean lunar year, and one Eid al-Fitr. The observed Eids differ from the computed ones by a day, rarely two.
_LUNAR_YEAR, _AN_EID = 354.36706, np.datetime64("2024-04-10T06")
_DAYS_BETWEEN_EIDS = 67.9
_DAYS_OF_ONE_FEAST = 20


def lunar_new_years(years: range) -> np.ndarray:
    from tyme4py.lunar import LunarDay

    days = (LunarDay(year, 1, 1).get_solar_day() for year in years)
    return np.array([date(day.get_year(), day.get_month(), day.get_day()) for day in days], "M8[D]")


def _eids(years: range, later: float) -> np.ndarray:
    count = np.arange(int(1.04 * (years.start - 2024)) - 12, int(1.04 * (years.stop - 2024)) + 12)
    return (_AN_EID + np.rint(24 * (count * _LUNAR_YEAR + later)).astype("m8[h]")).astype("M8[D]")


def _moving_holidays(book: PublicHolidays) -> dict[str, np.ndarray]:
    """By name, the first days of the holidays whose dates move by over a week from year to year."""
    found = {}
    for name, days in pd.Series(list(book.days), list(book.days.values()), "M8[ns]").groupby(level=0):
        firsts = days[~(days.diff().dt.days < _DAYS_OF_ONE_FEAST)]
        if len(firsts) > 2 and "(" not in name and np.ptp(firsts.dt.dayofyear) > 7:
            found[name] = firsts.to_numpy().astype("M8[D]")
    return found


def _follows(days: np.ndarray, feast: np.ndarray, slack: int) -> bool:
    """Whether these days keep one distance from that feast, to within `slack` days."""
    return bool(np.ptp((days - feast[np.abs(days[:, None] - feast).argmin(axis=1)]).astype(int)) <= slack)


def moving_feasts(years: range, books: Sequence[PublicHolidays]) -> dict[str, np.ndarray]:
    """Their dates by name. A country's own dates of the Eids stand in for the computed ones."""
    feasts = {
        "Easter": np.array([easter(year) for year in years], "M8[D]"),
        "Orthodox Easter": np.array([easter(year, EASTER_ORTHODOX) for year in years], "M8[D]"),
        "Thanksgiving": np.busday_offset([f"{year}-11" for year in years], 3, "forward", weekmask="Thu"),
        "Chinese New Year": lunar_new_years(years),
    }
    eids = {"Eid al-Fitr": _eids(years, 0), "Eid al-Adha": _eids(years, _DAYS_BETWEEN_EIDS)}
    for book in books:
        for name, days in _moving_holidays(book).items():
            if name in eids or not any(_follows(days, feast, 0) for feast in feasts.values()):
                feasts.setdefault(name, days)
    return eids | feasts

"""Calendars whose periods are unequal by design, which no pandas offset describes: 4-4-5 weeks, and half months."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from shelfcast.core.timeline import YEAR_DAYS

_DAY = pd.Timedelta(1, "D")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
# The weeks in each period of a year.
_YEARS = {
    "4-4-5": (4, 4, 5) * 4,
    "4-5-4": (4, 5, 4) * 4,
    "5-4-4": (5, 4, 4) * 4,
    "13x4": (4,) * 13,
    "4x13": (13,) * 4,
    "16-12-12-12": (16, 12, 12, 12),
    "12-12-12-16": (12, 12, 12, 16),
    "2x26": (26, 26),
    "1x52": (52,),
}
# A year that ends nearest a month's end, or on its last such weekday, or that begins on its first.
_USUAL_LATEST_DAYS = (4, 1, 7)
_LEAST_DATES = 5
_NEARLY_ALL = 0.9
_MOSTLY = 0.75


@dataclass(frozen=True, kw_only=True)
class Calendar(ABC):
    dated_by_end: bool

    @property
    @abstractmethod
    def freqstr(self) -> str:
        """The alias that `--freq` takes for this calendar."""

    @property
    @abstractmethod
    def per_year(self) -> int: ...

    @abstractmethod
    def starts(self, first_year: int, last_year: int) -> np.ndarray:
        """The first days, as `datetime64[D]`, of at least the periods that touch these years."""

    @property
    def days(self) -> float:
        return YEAR_DAYS / self.per_year

    def periods(self, first: pd.Timestamp, count: int) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        """The labels and the first days of so many periods, from the one that holds this day."""
        edges = self.starts(first.year, first.year + count // self.per_year + 2)
        place = np.searchsorted(edges, np.datetime64(first.date()), side="right") - 1
        edges = edges[place : place + count + 1]
        labels = edges[1:] - 1 if self.dated_by_end else edges[:-1]
        return pd.DatetimeIndex(labels).as_unit("ns"), pd.DatetimeIndex(edges[:-1]).as_unit("ns")

    def shift(self, stamps: pd.DatetimeIndex, steps: int) -> pd.DatetimeIndex:
        """The label of the period so many after each stamp's. NaT stays."""
        known = stamps.dropna()
        if known.empty:
            return stamps
        edges = self.starts(known.min().year - 1, known.max().year + 2)
        places = np.searchsorted(edges, stamps.fillna(known[0]).to_numpy().astype(edges.dtype), side="right") - 1
        labels = edges[places + steps + 1] - 1 if self.dated_by_end else edges[places + steps]
        return pd.DatetimeIndex(labels).as_unit("ns").where(stamps.notna())

    def is_on_offset(self, stamp: pd.Timestamp) -> bool:
        """Whether a day labels a period. The name is that of pandas' offsets."""
        return bool(self.shift(pd.DatetimeIndex([stamp]), 0)[0] == stamp.normalize())


@dataclass(frozen=True, kw_only=True)
class SplitMonths(Calendar):
    """Half months, or periods of ten days."""

    cuts: tuple[int, ...]
    """The days of the month that label a period, beside its first or its last."""

    @property
    def freqstr(self) -> str:
        return "-".join(["SME" if self.dated_by_end else "SMS", *map(str, self.cuts)])

    @property
    def per_year(self) -> int:
        return 12 * (len(self.cuts) + 1)

    def starts(self, first_year: int, last_year: int) -> np.ndarray:
        months = np.arange(f"{first_year}-01", f"{last_year + 1}-02", dtype="datetime64[M]").astype("datetime64[D]")
        return (months[:, None] + np.array([0, *(cut - 1 + self.dated_by_end for cut in self.cuts)])).ravel()


@dataclass(frozen=True, kw_only=True)
class FiscalWeeks(Calendar):
    """Years of whole weeks. A 53rd week goes to the last period."""

    pattern: str
    first_day: date
    """The first day of any one fiscal year."""
    latest: tuple[int, int] | None = None
    """The month and day on or before which each year begins. With `None`, every year has 52 weeks."""

    @property
    def freqstr(self) -> str:
        head = self.pattern + "SE"[self.dated_by_end]
        if self.latest is None:
            return f"{head}-{self.first_day}"
        return f"{head}-{_WEEKDAYS[self.first_day.weekday()]}-{self.latest[0]:02}-{self.latest[1]:02}"

    @property
    def per_year(self) -> int:
        return len(_YEARS[self.pattern])

    def starts(self, first_year: int, last_year: int) -> np.ndarray:
        first_day = np.datetime64(self.first_day)
        if self.latest is None:
            before = (np.datetime64(f"{first_year}-01-01") - first_day).astype(int) // 364
            years = first_day + 364 * (before + np.arange((last_year - first_year) * 366 // 364 + 4))
        else:
            month, day = self.latest
            januaries = np.arange(str(first_year - 1), str(last_year + 2), dtype="datetime64[Y]")
            latest = (januaries.astype("datetime64[M]") + month - 1).astype("datetime64[D]") + day - 1
            years = latest - (latest - first_day).astype(int) % 7
        return (years[:, None] + 7 * np.cumsum([0, *_YEARS[self.pattern][:-1]])).ravel()


def _fiscal(pattern: str, dated_by_end: bool, weekday: int, latest: tuple[int, int]) -> FiscalWeeks:
    """A calendar with 53-week years. Its `first_day` is fixed by the weekday, so that equal rules compare equal."""
    first_day = date.fromisocalendar(2000, 1, weekday + 1)
    return FiscalWeeks(dated_by_end=dated_by_end, pattern=pattern, first_day=first_day, latest=latest)


def parse_calendar(alias: str) -> Calendar | None:
    """The calendar whose `freqstr` this is."""
    if found := re.fullmatch(r"SM([SE])((?:-\d\d?)*)", alias):
        cuts = tuple(sorted({int(cut) for cut in found[2].split("-")[1:]})) or (15,)
        return SplitMonths(dated_by_end=found[1] == "E", cuts=cuts) if 1 < cuts[0] <= cuts[-1] < 28 else None
    if not (found := re.fullmatch(rf"({'|'.join(_YEARS)})([SE])-(\d{{4}}|{'|'.join(_WEEKDAYS)})(-\d\d-\d\d)", alias)):
        return None
    pattern, side, year, rest = found.groups()
    try:
        day = date.fromisoformat((year if year.isdigit() else "2000") + rest)
    except ValueError:
        return None
    if year.isdigit():
        return FiscalWeeks(dated_by_end=side == "E", pattern=pattern, first_day=day)
    return _fiscal(pattern, side == "E", _WEEKDAYS.index(year), (day.month, day.day))


def split_months(dates: pd.DatetimeIndex) -> SplitMonths | None:
    """The calendar of sorted, distinct midnights that fall on the same few days of every month."""
    days = pd.Series(np.where(dates.is_month_end | (dates.day >= 30), 31, dates.day)).value_counts()
    usual = sorted(days.index[days > days.max() / 3])
    if len(dates) < _LEAST_DATES or len(usual) < 2 or (usual[0] == 1) == (usual[-1] == 31):
        return None
    cuts = tuple(int(day) for day in usual if day not in (1, 31))
    calendar = SplitMonths(dated_by_end=bool(usual[-1] == 31), cuts=cuts)
    even = np.diff([0, *cuts, 30]).min() >= 5
    return calendar if even and _accepts(calendar, dates, int(days[usual].sum())) else None


def fiscal_weeks(dates: pd.DatetimeIndex, dated_by_end: bool | None = None) -> FiscalWeeks | None:
    """The calendar of sorted, distinct midnights whole weeks apart, unless its periods are all equal.

    The dates cannot show which end of its period each is. Unless that is given, Sundays and Mondays begin one.
    """
    weekday = int(np.bincount(dates.dayofweek).argmax())
    on_weekday = dates[dates.dayofweek == weekday]
    if len(on_weekday) < max(_LEAST_DATES, _NEARLY_ALL * len(dates)):
        return None
    by_end = weekday not in (0, 6) if dated_by_end is None else dated_by_end
    edges = on_weekday + int(by_end) * _DAY
    days = edges.to_numpy().astype("datetime64[D]")

    def hits(calendar: FiscalWeeks) -> int:
        starts = calendar.starts(dates[0].year, dates[-1].year + 1)
        return int((starts[np.searchsorted(starts, days)] == days).sum())

    best = max(_candidates(edges, by_end), key=hits, default=None)
    if best is None or (best.latest is None and len(set(_YEARS[best.pattern])) == 1):
        return None
    return best if _accepts(best, dates, hits(best)) else None


def _candidates(edges: pd.DatetimeIndex, dated_by_end: bool) -> Iterator[FiscalWeeks]:
    """The calendars that might have these first days, likeliest first. Those with no 53rd week lead."""
    gap = np.median(np.diff(edges.asi8)) / _DAY.value
    patterns = [name for name, weeks in _YEARS.items() if 0.75 < gap * len(weeks) / 364 < 1.25]
    for pattern in patterns:
        for edge in edges[:13]:
            yield FiscalWeeks(dated_by_end=dated_by_end, pattern=pattern, first_day=edge.date())
    latest = {(day.month, day.day) for edge in edges[:26] for day in pd.date_range(edge, periods=7)}
    for month, day in sorted(latest, key=lambda rule: (rule[1] not in _USUAL_LATEST_DAYS, rule[1] != 4, rule)):
        for pattern in patterns:
            yield _fiscal(pattern, dated_by_end, edges[0].dayofweek, (month, day))


def _accepts(calendar: Calendar, dates: pd.DatetimeIndex, hits: int) -> bool:
    """Whether nearly all the dates label a period, and most periods have one."""
    return hits >= max(_NEARLY_ALL * len(dates), _MOSTLY * ((dates[-1] - dates[0]).days / calendar.days + 1))


def sales_date_the_end(totals: pd.Series, per_year: int) -> bool | None:
    """Whether periods are dated by their end, or `None` if that is unclear.

    A longer period sells more, so the `totals` by date show whether a long gap lies before its date or after it.
    """
    gaps = np.diff(totals.index.asi8) / _DAY.value
    falls = -np.diff(np.log(totals.where(totals > 0).to_numpy(float)))
    usual = np.quantile(gaps, 0.25, method="lower")
    long = np.flatnonzero((gaps > usual) & (gaps < 1.6 * usual))
    if len(long) < 3 and len(gaps) > per_year:
        # A 53rd week lies next to Christmas, so only its difference from another year tells.
        other = np.where(long >= per_year, long - per_year, np.minimum(long + per_year, len(gaps) - 1))
        falls[long] -= falls[other]
    votes = falls[long] / np.log(gaps[long] / usual)
    votes = votes[np.isfinite(votes)]
    return None if not len(votes) or abs(np.median(votes)) < 0.4 else bool(np.median(votes) < 0)

"""The days that might be occasions: every date, every nth weekday, pay days, and the weeks around the moving feasts.

They are built by day and summed to periods. `effects/recurring.py` keeps those on which sales have departed again and
again.
"""

import calendar
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.origins import REFIT_DAYS

# Days around a feast, both included. Ramadan is the 29 or 30 before its Eid, and Lent the 46 before Easter.
_WINDOWS = (
    *((-days, -1) for days in (2, 3, 4, 7, 10, 14, 21, 29, 30, 46)),
    *((0, days - 1) for days in (2, 3, 4, 7, 14)),
    (1, 7),
    (-7, 7),
)
_NEAR, _NEAR_EASTER = range(-10, 8), range(-52, 61)
_STRETCHES = (7, 14, 28)
# Weekends and long weekends: the weekday that anchors each, its length, and how many of its days precede the anchor.
_WEEKENDS = (5, 2, 0), (5, 3, 1), (4, 3, 0)
_PAY_DAYS = (10, 15, 20, 25)
_ORDINALS = ("first", "second", "third", "fourth", "last")


class _Days(NamedTuple):
    """Several candidates. The arrays have an entry for each day of each occurrence."""

    titles: list[str]
    """Empty for a decoy. It keeps others from claiming what belongs to the yearly shape or the day of the month."""
    candidate: np.ndarray
    occurrence: np.ndarray
    day: np.ndarray
    width: int = 1


def _running(anchors: _Days, width: int, days: int, before: int = 0) -> _Days:
    """Runs of `width` days at each of the anchors, starting `before` days earlier. `days` is the calendar's length."""
    candidate, occurrence = (np.repeat(np.asarray(one), width) for one in (anchors.candidate, anchors.occurrence))
    day = (anchors.day[:, None] + np.arange(width) - before).ravel()
    titles = [f"{width} days {'around' if before else 'from'} {title}" for title in anchors.titles]
    inside = (day >= 0) & (day < days)
    return _Days(titles, candidate[inside], occurrence[inside], day[inside], width)


def _dates(days: pd.DatetimeIndex, by_day: bool) -> Iterator[_Days]:
    """Yearly candidates: each date, each nth weekday of a month, short runs from those, and decoys of 1 to 4 weeks."""
    every, year, month = np.arange(len(days)), days.year.to_numpy(), days.month.to_numpy() - 1
    titles = [f"{day} {name}" for name in calendar.month_name[1:] for day in range(1, 32)]
    yield (dates := _Days(titles, 31 * month + days.day - 1, year, every))
    yield from (_running(dates, width, len(days)) for width in (2, 3, 5) if by_day)

    titles = [
        f"{n} {day} of {name}" for name in calendar.month_name[1:] for n in _ORDINALS for day in calendar.day_name
    ]
    nth, last = (days.day - 1) // 7, days.day > days.days_in_month - 7
    for place, chosen in ((nth, nth < 4), (4, last)):
        code = 35 * month + 7 * place + days.dayofweek
        yield _Days(titles, code[chosen], year[chosen], every[chosen])
        for weekday, width, before in _WEEKENDS if by_day else ():
            start = chosen & (days.dayofweek == weekday)
            yield _running(_Days(titles, code[start], year[start], every[start]), width, len(days), before)

    for width in _STRETCHES:
        for shift in sorted({width * part // 3 for part in range(3)}):
            stretch = (days.dayofyear - 1 + shift) // width
            yield _Days([""] * (stretch.max() + 1), stretch, year, every, width)


def _monthly(days: pd.DatetimeIndex, days_off: np.ndarray) -> Iterator[_Days]:
    """Monthly candidates: first and last weekdays, pay days, and a decoy for each day of the month."""
    every, month = np.arange(len(days)), (12 * days.year + days.month).to_numpy()
    yield _Days([""] * 31, days.day - 1, month, every)
    yield _Days([""], 0 * every[days.is_month_end], month[days.is_month_end], every[days.is_month_end])
    for ordinal, chosen in (("first", days.day <= 7), ("last", days.day > days.days_in_month - 7)):
        titles = [f"{ordinal} {name} of the month" for name in calendar.day_name]
        yield _Days(titles, days.dayofweek[chosen], month[chosen], every[chosen])

    months = np.unique(days.to_numpy().astype("M8[M]"))
    rules = {"last working day": ((months + 1).astype("M8[D]") - 1, "backward")}
    rules |= {"first working day": (months.astype("M8[D]"), "forward")}
    rules |= {f"working day by day {day}": (months.astype("M8[D]") + day - 1, "backward") for day in _PAY_DAYS}
    for title, (due, roll) in rules.items():
        paid = np.busday_offset(due, 0, roll, holidays=days_off)  # type: ignore[call-overload]
        yield _around(days, f"{title} of the month", paid, 0, 0)


def _around(days: pd.DatetimeIndex, title: str, anchors: np.ndarray, first: int, last: int) -> _Days:
    """One candidate: the days from `first` to `last`, counted from each of the anchor dates."""
    day = (anchors.astype("M8[D]") - days.to_numpy().astype("M8[D]")[0]).astype(int)[:, None] + np.arange(
        first, last + 1
    )
    occurrence, step = np.nonzero((day >= 0) & (day < len(days)))
    return _Days([title], 0 * step, occurrence, day[occurrence, step], last - first + 1)


def _feasts(days: pd.DatetimeIndex, feasts: Mapping[str, np.ndarray], single_days: bool) -> Iterator[_Days]:
    for name, anchors in feasts.items():
        for first, last in _WINDOWS:
            side = "before" if last < 0 else "around" if first < 0 else "from"
            yield _around(days, f"{last - first + 1} days {side} {name}", anchors, first, last)
        for offset in (_NEAR_EASTER if "Easter" in name else _NEAR) if single_days else ():
            title = f"day {abs(offset)} {'before' if offset < 0 else 'after'} {name}" if offset else name
            yield _around(days, title, anchors, offset, offset)


def _weekday_counts(days: pd.DatetimeIndex, days_off: np.ndarray) -> Iterator[_Days]:
    """Trading-day candidates, for months and quarters."""
    every, working = np.arange(len(days)), np.is_busday(days.to_numpy().astype("M8[D]"), holidays=days_off)
    kinds = {"days": every, "working days": every[working], "weekdays": every[days.dayofweek < 5]}
    kinds |= {"days but Sundays": every[days.dayofweek < 6], "weekend days": every[days.dayofweek > 4]}
    for title, chosen in kinds.items():
        yield _Days([f"number of {title}"], 0 * chosen, 0 * chosen, chosen)
    yield _Days([f"number of {name}s" for name in calendar.day_name], days.dayofweek, 0 * every, every)


@dataclass(frozen=True, eq=False)
class Candidates:
    """A sparse table of which units each candidate covers. A unit is a day, or a period if that is longer."""

    titles: tuple[str, ...]
    widths: np.ndarray
    """(candidates,): the units that an occurrence spans."""
    candidate: np.ndarray
    occurrence: np.ndarray
    unit: np.ndarray
    share: np.ndarray
    """An entry for each unit of each occurrence of each candidate, sorted.

    `share` is how much of the unit it covers.
    """
    units: np.ndarray
    """Each period's unit. Further days follow the horizon, for as long as a fit may be reused."""

    @classmethod
    def of(cls, timeline: Timeline, feasts: Mapping[str, np.ndarray], days_off: np.ndarray) -> Self:
        """`feasts` has the dates of each moving feast, and `days_off` the public holidays."""
        starts, last = timeline.starts.normalize(), timeline.finish - pd.Timedelta(1, "s")
        if timeline.days <= 1:
            later = pd.date_range(starts[-1], periods=1 + REFIT_DAYS, freq="B" if timeline.freq == "B" else "D")[1:]
            starts, last = starts.append(later), later[-1]
        days = pd.date_range(starts[0], last)
        firsts, units = np.unique(starts, return_inverse=True)
        unit_of_day = np.searchsorted(firsts, days, side="right") - 1
        if timeline.days <= 1:
            unit_of_day[~days.isin(firsts)] = -1
        if by_months(timeline):
            found = [*_feasts(days, feasts, single_days=False), *_weekday_counts(days, days_off)]
        else:
            # If two candidates have had the same days so far, the first wins. A feast is the likelier cause.
            found = [
                *_feasts(days, feasts, single_days=True),
                *_dates(days, timeline.days <= 1),
                *_monthly(days, days_off),
            ]

        first = np.cumsum([0, *(len(some.titles) for some in found)])
        candidate = np.concatenate(
            [begin + np.asarray(one.candidate) for begin, one in zip(first, found, strict=False)]
        )
        occurrence = np.concatenate([some.occurrence for some in found])
        unit = unit_of_day[np.concatenate([some.day for some in found])]
        shape = first[-1], occurrence.max() + 1, len(firsts)
        cells = np.ravel_multi_index((candidate[unit >= 0], occurrence[unit >= 0], unit[unit >= 0]), shape)
        cells, counts = np.unique(cells, return_counts=True)
        candidate, occurrence, unit = (part.astype(np.int32) for part in np.unravel_index(cells, shape))
        length = max(timeline.days, 1)
        titles = [title for some in found for title in some.titles]
        widths = np.array([max(round(some.width / length), 1) for some in found for _ in some.titles], np.int32)
        used, candidate = np.unique(candidate, return_inverse=True)
        return cls(
            titles=tuple(titles[one] for one in used),
            widths=widths[used],
            candidate=candidate.astype(np.int32),
            occurrence=occurrence,
            unit=unit,
            share=(counts / length).astype(np.float32),
            units=units.astype(np.int32),
        )

    def moved_on(self, timeline: Timeline) -> Self | None:
        """The same candidates for a timeline that has grown, or None if they do not reach its end."""
        units = np.unique(timeline.starts.normalize(), return_inverse=True)[1]
        if units.max() > self.units.max():
            return None
        return replace(self, units=np.append(units, np.arange(units.max() + 1, self.units.max() + 1)).astype(np.int32))

    def departures(self, origin: int, season: int) -> Self:
        """For months and quarters: each share less its mean at that time of year, which the season already explains."""
        shares = np.zeros((len(self.titles), len(self.units)), np.float32)
        np.add.at(shares, (self.candidate, self.unit), self.share)
        for phase in range(min(season, origin)):
            shares[:, phase::season] -= shares[:, phase:origin:season].mean(axis=1, keepdims=True)
        candidate, unit = (part.astype(np.int32) for part in np.nonzero(np.abs(shares) > 1e-4))
        return type(self)(
            titles=self.titles,
            widths=self.widths,
            candidate=candidate,
            occurrence=unit,
            unit=unit,
            share=shares[candidate, unit],
            units=self.units,
        )


def by_months(timeline: Timeline) -> bool:
    return timeline.days > 27

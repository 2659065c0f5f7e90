"""Silences that keep to the week or the year: the series is closed then, and will be again.

Arrays are (series, periods). In `sales`, NaN is a period to pass over.
"""

import numpy as np
import pandas as pd

from shelfcast.core.arrays import sum_by
from shelfcast.core.jit import inner, kernel
from shelfcast.core.timeline import Timeline

_IMPROBABLE = np.log(1e-4)
_LEAST_CLOSED_WEEKS = 3
# Of the outages that come at the same time of two years, no more than this share may do so by chance.
_COINCIDENCE = 0.02


@kernel
def closing_times(sales: np.ndarray, phases: np.ndarray, week: int) -> np.ndarray:
    """(series, history and horizon): the times of the week that a regular seller has skipped for weeks running.

    `phases` gives each period's time of the week. A closure that reaches the origin goes on through the horizon.
    """
    periods = sales.shape[1]
    closed = np.zeros((len(sales), len(phases)), np.bool_)
    began, weeks = np.empty(week, np.int64), np.empty(week, np.int64)
    seen, sold = np.empty(week), np.empty(week)
    for i in range(len(sales)):
        y = sales[i]
        weeks[:] = 0
        # A round of made-up sales after the origin ends the runs that are still open.
        for t in range(periods + week):
            phase = phases[t] if t < periods else t - periods
            if t < periods and not y[t] > 0:
                if not np.isnan(y[t]):
                    began[phase] = began[phase] if weeks[phase] else t
                    weeks[phase] += 1
                continue
            run, weeks[phase] = weeks[phase], 0
            if run < _LEAST_CLOSED_WEEKS:
                continue
            seen[:] = sold[:] = 0
            for other in range(max(began[phase] - week // 2, 0), min(t - week // 2, periods)):
                seen[phases[other]] += not np.isnan(y[other])
                sold[phases[other]] += y[other] > 0
            chances = sales_made = 0.0
            for other in range(week):
                if sold[other] > 0:
                    chances += seen[other]
                    sales_made += sold[other]
            if run * np.log((chances - sales_made + 1) / (chances + 2)) < _IMPROBABLE and sales_made > run:
                for other in range(began[phase], t if t < periods else len(phases)):
                    closed[i, other] |= phases[other] == phase
    return closed


def weekly_closures(sales: np.ndarray, timeline: Timeline, periods: int) -> np.ndarray:
    """See `closing_times`. Periods longer than a day have none."""
    week = timeline.span(7)
    if timeline.days > 1 or week < 2:
        return np.zeros((len(sales), periods), bool)
    closed = closing_times(sales, timeline.slots[:periods] % week, week)
    if (day := timeline.span(1)) > 1:
        # An hour that has never had a sale is known in days, where a time of the week takes weeks.
        hours = timeline.slots[:periods] % day
        sold = sum_by((sales > 0).T, hours[: sales.shape[1]], day).T
        closed |= closing_times(sales, hours, day) & (sold == 0)[:, hours]
    return closed


@inner
def _overlap(begins: np.ndarray, ends: np.ndarray, begin: int, end: int) -> float:
    """The most that one of these stretches shares with that one, over what the two span together."""
    most = 0.0
    for k in range(len(begins)):
        most = max(most, (min(end, ends[k]) - max(begin, begins[k])) / (max(end, ends[k]) - min(begin, begins[k])))
    return most


@kernel
def recurring_outages(selling: np.ndarray, down: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The silences with a period `down` that came in most years, and their next return. (series, history and horizon)

    `shifts` is (ways, years, history and horizon): each period's like in the other years, or -1. Next year's is
    first.
    """
    origin = selling.shape[1]
    closed = np.zeros((len(selling), shifts.shape[2]), np.bool_)
    begins, ends = np.empty(origin, np.int64), np.empty(origin, np.int64)
    for i in range(len(selling)):
        count, since, marked, first = 0, 0, False, selling[i].argmax()
        for t in range(first, origin + 1):
            if t == origin or selling[i, t]:
                if marked:
                    begins[count], ends[count] = since, t
                    count += 1
                since, marked = t + 1, False
            else:
                marked |= down[i, t]
        for k in range(count):
            length = ends[k] - begins[k]
            alike = (2 * (ends[:count] - begins[:count]) >= length).sum()
            best, chosen = 0.0, -1
            for way in range(len(shifts)):
                years, matches, fit = 0, 0, 0.0
                for year in range(shifts.shape[1]):
                    begin = shifts[way, year, begins[k]]
                    if first < begin < origin:
                        # A silence that is still going on is compared as far as it has come.
                        until = begin + length if ends[k] == origin else origin
                        shared = _overlap(
                            begins[:count], np.minimum(ends[:count], until), begin, min(begin + length, origin)
                        )
                        years, matches, fit = years + 1, matches + (shared >= 0.5), fit + shared
                chance = max(alike - matches - 1, 0) * length / (origin - first)
                if matches and 2 * matches >= years and chance**matches < _COINCIDENCE and fit > best:
                    best, chosen = fit, way
            if chosen >= 0:
                closed[i, begins[k] : ends[k]] = True
                again = shifts[chosen, 0, begins[k]]
                # Not if it is well overdue.
                due = again >= origin or not selling[i, origin - 1] or 2 * (origin - again) < length
                if again >= 0 and ends[k] < origin and due:
                    closed[i, max(again, origin) : again + length] = True
    return closed


def yearly_closures(sales: np.ndarray, down: np.ndarray, timeline: Timeline, periods: int) -> np.ndarray:
    """See `recurring_outages`. A closure keeps either its dates or its weekdays."""
    closed = np.zeros((len(sales), periods), bool)
    years = int(sales.shape[1] / timeline.per_year)
    if not years or timeline.per_year < 4 or not len(rows := np.flatnonzero(down.any(axis=1))):
        return closed
    starts, half = timeline.starts[:periods], pd.Timedelta(min(timeline.days, 20) / 2, "D")
    shifts = np.empty((2, 2 * years, periods), np.int32)
    for place, count in enumerate([*range(1, years + 1), *range(-years, 0)]):
        days = starts + pd.DateOffset(years=count), starts + pd.Timedelta(weeks=round(count * 365.25 / 7))
        for way, then in enumerate(days):
            found = starts.searchsorted(then - half)
            shifts[way, place] = np.where((found < periods) & (then + half >= starts[0]), found, -1)
    closed[rows] = recurring_outages(sales[rows] > 0, down[rows], shifts)
    return closed

"""Silences that keep to the week or the year: the series is closed then, and will be again.

Arrays are (series, periods). In `sales`, NaN is a period to pass over.
"""

import numpy as np
import pandas as pd

from shelfcast.core.arrays import sum_by
from shelfcast.core.jit import inner, kernel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean import tuning


@inner
def _trading_periods(y: np.ndarray, phases: np.ndarray, seen: np.ndarray, sold: np.ndarray) -> int:
    """The number of known periods at the times of the week that have had a sale. `seen` and `sold` are scratch."""
    seen[:] = sold[:] = 0
    for t in range(len(y)):
        seen[phases[t]] += not np.isnan(y[t])
        sold[phases[t]] += y[t] > 0
    trading = 0
    for phase in range(len(seen)):
        trading += seen[phase] * (sold[phase] > 0)
    return trading


@inner
def _is_closure(weeks: int, sales: int, trading: int) -> bool:
    """Whether chance cannot explain these silent `weeks`, given `sales` in `trading` periods (Laplace's rule)."""
    return sales > weeks and ((trading - sales + 1) / (trading + 2)) ** weeks < tuning.CLOSURE_CHANCE


@kernel
def closing_times(sales: np.ndarray, phases: np.ndarray, week: int) -> np.ndarray:
    """(series, history and horizon): the times of the week that a regular seller has skipped for weeks running.

    `phases` gives each period's time of the week. A closure that reaches the origin goes on through the horizon.
    """
    origin = sales.shape[1]
    closed = np.zeros((len(sales), len(phases)), np.bool_)
    # For each time of the week: the period in which its silence began, and the weeks that it has lasted.
    began, silent_weeks = np.empty(week, np.int64), np.empty(week, np.int64)
    seen, sold, sales_before = np.empty(week, np.int64), np.empty(week, np.int64), np.zeros(origin + 1, np.int64)
    for i in range(len(sales)):
        y = sales[i]
        silent_weeks[:] = 0
        for t in range(origin):
            sales_before[t + 1] = sales_before[t] + (y[t] > 0)
        # A week of made-up sales after the origin ends the silences that are still going on.
        for t in range(origin + week):
            phase = phases[t] if t < origin else t - origin
            if t < origin and not y[t] > 0:
                if not np.isnan(y[t]):
                    began[phase] = began[phase] if silent_weeks[phase] else t
                    silent_weeks[phase] += 1
                continue
            weeks, silent_weeks[phase] = silent_weeks[phase], 0
            if weeks < tuning.LEAST_CLOSED_WEEKS:
                continue
            first, last = max(began[phase] - week // 2, 0), min(t - week // 2, origin)
            meanwhile = sales_before[last] - sales_before[first]
            # Counting is slow. Most silences would be no proof even if every trading period had had a sale.
            if not _is_closure(weeks, meanwhile, meanwhile):
                continue
            if _is_closure(weeks, meanwhile, _trading_periods(y[first:last], phases[first:last], seen, sold)):
                for period in range(began[phase], t if t < origin else len(phases)):
                    closed[i, period] |= phases[period] == phase
    return closed


def weekly_closures(sales: np.ndarray, timeline: Timeline, periods: int) -> np.ndarray:
    """(series, periods): the `closing_times` of the week and of the day. Periods longer than a day have none."""
    week = timeline.span(7)
    if timeline.days > 1 or week < 2:
        return np.zeros((len(sales), periods), bool)
    closed = closing_times(sales, timeline.slots[:periods] % week, week)
    if (day := timeline.span(1)) > 1:
        # An hour of the day that has never had a sale takes only three days to show, and not three weeks.
        hours = timeline.slots[:periods] % day
        sold = sum_by(np.ascontiguousarray((sales > 0).T), hours[: sales.shape[1]], day).T
        closed |= closing_times(sales, hours, day) & (sold == 0)[:, hours]
    return closed


@inner
def _overlap(begins: np.ndarray, ends: np.ndarray, begin: int, end: int) -> float:
    """The best overlap of the stretch from `begin` to `end` with any of these, as intersection over union."""
    most = 0.0
    for k in range(len(begins)):
        most = max(most, (min(end, ends[k]) - max(begin, begins[k])) / (max(end, ends[k]) - min(begin, begins[k])))
    return most


@inner
def _stretches(selling: np.ndarray, down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each outage begins and ends. Closed days within it do not break it."""
    begins, ends = np.empty(len(down), np.int64), np.empty(len(down), np.int64)
    count, within = 0, False
    for t in range(len(down)):
        if down[t]:
            if not within:
                begins[count] = t
                count += 1
            ends[count - 1] = t + 1
        within = (within or down[t]) and not selling[t]
    return begins[:count], ends[:count]


@kernel
def recurring_outages(
    selling: np.ndarray, down: np.ndarray, shared: np.ndarray, likes: np.ndarray, long: int
) -> tuple[np.ndarray, np.ndarray]:
    """The outages that came in most years, and for each series the sum of their overlaps with the other years'.

    `likes` is (years, periods): the matching period in each other year, or -1. Two years suffice only for an outage of
    `long` periods, or one that the series' site `shared`.
    """
    origin = selling.shape[1]
    recurring, fits = np.zeros(selling.shape, np.bool_), np.zeros(len(selling))
    for i in range(len(selling)):
        first = selling[i].argmax()
        begins, ends = _stretches(selling[i], down[i])
        for k in range(len(begins)):
            begin, end = begins[k], ends[k]
            length, going_on = end - begin, not selling[i, end:].any()
            years, matches, fit = 0, 0, 0.0
            for year in range(len(likes)):
                then = likes[year, begin]
                if first < then < origin:
                    # One that is still going on is compared as far as it has come.
                    until = then + length if going_on else origin
                    overlap = _overlap(begins, np.minimum(ends, until), then, min(then + length, origin))
                    years, matches, fit = years + 1, matches + (overlap >= tuning.LEAST_OVERLAP), fit + overlap
            others = max((ends - begins >= tuning.LEAST_OVERLAP * length).sum() - matches - 1, 0)
            chance = len(begins) * (others * length / (origin - first)) ** matches
            enough = matches > 1 or length >= long or shared[i, begin:end].any()
            if matches and 2 * matches >= years and enough and chance < tuning.COINCIDENCE:
                recurring[i, begin:end] = True
                fits[i] += fit
    return recurring, fits


def _likes(timeline: Timeline, periods: int, by_weekday: bool) -> np.ndarray:
    """(years, periods): the matching period one, two... years earlier, and then later; -1 outside the timeline."""
    starts, half = timeline.starts[:periods], pd.Timedelta(min(timeline.days, 20) / 2, "D")
    years = int(periods / timeline.per_year)
    likes = np.empty((2 * years, periods), np.int32)
    for place, count in enumerate([*range(-1, -years - 1, -1), *range(1, years + 1)]):
        then = starts + (pd.Timedelta(weeks=round(count * 365.25 / 7)) if by_weekday else pd.DateOffset(years=count))
        found = starts.searchsorted(then - half)
        likes[place] = np.where((found < periods) & (then + half >= starts[0]), found, -1)
    return likes


def _returns(recurring: np.ndarray, selling: np.ndarray, likes: np.ndarray, week: int) -> np.ndarray:
    """(series, history and horizon): the past closures, and their coming dates unless those have lately had sales."""
    origin, periods = recurring.shape[1], likes.shape[1]
    first = max(origin - week, 0)
    due, sold, seen = *np.zeros((2, len(selling), periods - first), bool), np.zeros(periods - first, int)
    for then in likes[: len(likes) // 2, first:]:
        known = (then >= 0) & (then < origin)
        due |= recurring[:, np.where(known, then, 0)] & known
        sold |= selling[:, np.where(known, then, 0)] & known & (seen < tuning.YEARS_TO_GIVE_UP)
        seen += known
    lately, ahead = np.split(due & ~sold, [origin - first], axis=1)
    # A closure that should have begun a week ago, and has not, is not expected this year.
    overdue = lately.all(axis=1, keepdims=True) & selling[:, first + week // 2 :].any(axis=1, keepdims=True)
    return np.hstack([recurring, ahead & ~(np.logical_and.accumulate(ahead, axis=1) & overdue)])


def yearly_closures(
    sales: np.ndarray, down: np.ndarray, shared: np.ndarray, timeline: Timeline, periods: int
) -> np.ndarray:
    """(series, periods): the outages that recur each year, on the same dates or weekdays, whichever fits better."""
    closed = np.zeros((len(sales), periods), bool)
    rows = np.flatnonzero(down.any(axis=1))
    if not (4 <= timeline.per_year < sales.shape[1] and len(rows)):
        return closed
    selling, best = sales[rows] > 0, np.zeros(len(rows))
    for by_weekday in (False, True):
        likes = _likes(timeline, periods, by_weekday)
        recurring, fits = recurring_outages(
            selling, down[rows], shared[rows], likes, timeline.span(tuning.LONG_BREAK_DAYS)
        )
        better = fits > best
        closed[rows[better]] = _returns(recurring[better], selling[better], likes, timeline.span(7))
        best = np.maximum(best, fits)
    return closed

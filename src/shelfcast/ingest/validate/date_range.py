"""Which dates belong to the history, and which are strays before or after it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from shelfcast.ingest.parse.frequency import DAY
from shelfcast.ingest.validate.rows import max_unreadable

# Evidence is in nats: the logarithm of how much likelier something is as a mistake than as a sale.
_MISTAKE = 7.5
"""What it takes to believe that a date is wrong: about one in 2,000."""
_REPEATED = 1.5
"""What it takes for a date that follows a wrong one at the usual step, since a slip is often repeated."""
_ALONE = 5.0
"""The most evidence that a nearly empty period gives, since a store may really report alone."""
_HOLE = 3.0
"""The evidence from a table that is complete but for about as many rows as lie outside it."""
_RECENT_GAPS = 100
_RECENT_COUNTS = 20
_LEAST_DAYS = 5
# Months and fiscal periods differ by this much.
_SAME_GAP = 1.25

SeriesOn = Callable[[np.ndarray], list[set[int]]]
"""From days, counted from 1970, to the series that have a row on each."""


def plausible_range(
    stamps: pd.DatetimeIndex, counts: np.ndarray, series_on: SeriesOn, as_of: str | None
) -> tuple[int, int]:
    """The first and the last time of the history, in nanoseconds. `counts` has the rows with sales of each stamp."""
    counts = counts * stamps.notna()
    first, last = _near_range(stamps, counts)
    near = (counts > 0) & (stamps.asi8 >= first) & (stamps.asi8 <= last)
    times = stamps.asi8[near]
    day_of = stamps[near].tz_localize(None).asi8 // DAY.value
    days, codes = np.unique(day_of, return_inverse=True)
    rows = np.bincount(codes, counts[near])
    spare = max_unreadable(int(counts.sum()))
    late = _strays(days, rows, spare, series_on)
    if as_of and (stated := pd.Timestamp(as_of).value // DAY.value) in days:
        # The user says that this day is history.
        late = min(late, int((days > stated).sum()))
    if late:
        last = int(times[day_of < days[-late]].max())
        days = days[:-late]
        rows = rows[:-late]
    if early := _strays(days[::-1], rows[::-1], spare, series_on):
        first = int(times[day_of >= days[early]].min())
    return first, last


def _strays(days: np.ndarray, rows: np.ndarray, spare: int, series_on: SeriesOn) -> int:
    """How many of the last days are likelier mistakes than sales. They hold at most `spare` rows."""
    gaps = np.abs(np.diff(days))
    most = min(int((rows[::-1].cumsum() <= spare).sum()), len(days) - _LEAST_DAYS, len(days) // 3)
    series: list[set[int]] = []
    best = 0
    best_evidence = 0.0
    for count in range(most, 0, -1):
        usual_gaps = gaps[:-count][-_RECENT_GAPS:]
        if not (opening := _surprise(gaps[-count:][:1], usual_gaps)[0]):
            continue
        usual_rows = np.quantile(rows[:-count][-_RECENT_COUNTS:], 0.25)
        found = rows[-count:].mean()
        fullness = min(found / usual_rows, 1)
        alone = min(_ALONE, -4 * np.log(fullness))
        # A chain that reopens brings all its rows, as mistakes would not.
        together = 2 * (found - 1) * fullness**2
        hole = _HOLE * _left_holes(gaps[:-count], rows[:-count], rows[-count:].sum())
        if opening + alone + hole - together <= _MISTAKE - _REPEATED * (count > 1):
            continue
        series = series or series_on(days[-count:])
        surprises = _surprise(gaps[-count:], usual_gaps)
        # A store that goes on alone is one oddity. Each further series that turns up is another.
        seen: set[int] = set()
        oddities = 0
        for present in series[-count:]:
            oddities += not present <= seen
            seen |= present
        cost = _MISTAKE + np.where(surprises[1:] > _REPEATED + 1, _MISTAKE, _REPEATED + surprises[1:]).sum()
        evidence = surprises.sum() + alone * oddities + (hole - together) * count - cost
        if evidence > best_evidence:
            best = count
            best_evidence = evidence
    return best


def _surprise(gaps: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How rare it is for a gap to be as long, or as short, as each. Past the longest, the chance falls with length."""
    as_long = (usual * _SAME_GAP >= gaps[:, None]).sum(axis=1)
    as_short = (usual <= gaps[:, None] * _SAME_GAP).sum(axis=1)
    rarity = (len(usual) + 1) / (np.minimum(as_long, as_short) + 1)
    return np.log(np.where(rarity < 2, 1, rarity) * np.maximum(gaps / usual.max(), 1))


def _left_holes(gaps: np.ndarray, rows: np.ndarray, strays: float) -> bool:
    """Whether the table has a row for every series and period, but for about as many as these strays."""
    steps = np.round(gaps / np.median(gaps))
    complete = min((steps == 1).mean(), (rows == np.median(rows)).mean()) >= 0.9
    return complete and strays / 2 <= (steps.sum() + 1) * np.median(rows) - rows.sum() <= strays


def _near_range(stamps: pd.DatetimeIndex, counts: np.ndarray) -> tuple[int, int]:
    """The first and the last time, leaving out rows beyond a gap of over half a year that has no precedent.

    This catches a wrong year, or a date that stands for "unknown", even on a whole day's rows.
    """
    order = np.flatnonzero(counts)[np.argsort(stamps.asi8[counts > 0])]
    everything = pd.Timestamp.min.value, pd.Timestamp.max.value
    if len(order) < 4:
        return everything
    days = stamps.asi8[order] / DAY.value
    below = counts[order].cumsum()
    gaps = np.diff(days)
    total = below[-1]
    low, high = np.searchsorted(below, [total // 10 + 1.5, total - total // 10 - 1]).clip(0, len(order) - 1)
    if low >= high:
        return everything
    few = np.minimum(below, total - below)[:-1] <= max_unreadable(total)
    # Many rows beyond a gap are history, unless it is so long that their date must stand for "unknown".
    breaks = (gaps > max(180, 3 * gaps[low:high].max())) & (few | (gaps > max(7300, 5 * (days[high] - days[low]))))
    first = np.flatnonzero(breaks[:low]).max(initial=-1) + 1
    last = high + np.flatnonzero(breaks[high:]).min(initial=len(order) - 1 - high)
    return int(stamps.asi8[order[first]]), int(stamps.asi8[order[last]])

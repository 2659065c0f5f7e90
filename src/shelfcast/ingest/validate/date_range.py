"""Which dates belong to the history, and which lie too far from it to be right."""

import numpy as np
import pandas as pd

from shelfcast.ingest.parse.frequency import DAY
from shelfcast.ingest.validate.rows import max_unreadable


def plausible_range(stamps: pd.DatetimeIndex, counts: np.ndarray) -> tuple[int, int]:
    """The first and last time, in nanoseconds, that lie beyond no gap for which the history gives no precedent."""
    counts = counts * stamps.notna()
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

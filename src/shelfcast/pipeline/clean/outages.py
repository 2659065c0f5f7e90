"""Whether a run of zeros is chance or an outage, for a series' sales or for a site's count of selling series.

The values around the run give the chance of a zero, as a mixture of Poisson counts. An outage is the likelier cause
once that chance, over the whole run, falls below the prior chance of an outage so long.
"""

import numpy as np

from shelfcast.core.jit import inner, kernel
from shelfcast.pipeline.clean import tuning


@inner
def _next_sale(y: np.ndarray, t: int) -> int:
    while t < len(y) and not y[t] > 0:
        t += 1
    return t


@inner
def _past_strays(y: np.ndarray, begin: int, end: int) -> tuple[int, int]:
    """Extend a run of zeros over lone sales, such as a technician's tests. Gives its new end, and their number."""
    strays = 0
    while end < len(y):
        further = _next_sale(y, end + 1)
        before, after = end - begin - strays, further - end - 1
        if min(before, after) < tuning.LEAST_BESIDE_STRAY or before + after < tuning.LEAST_AROUND_STRAY:
            break
        end, strays = further, strays + 1
    return end, strays


@inner
def _poisson_zero(before: np.ndarray, after: np.ndarray, sales: int, unit: float) -> float:
    """The chance of a zero, if each positive value around a run is a Poisson mean. `sales` is their number."""
    total = chance = 0.0
    for side in (before, after):
        for value in side:
            total += max(value, 0)
    lump = max(unit, tuning.LEAST_LUMP * total / sales)
    for side in (before, after):
        for value in side:
            chance += np.exp(-value / lump) if value > 0 else 0
    return chance / sales


@inner
def _is_outage(chance: float, zeros: int, strays: int) -> bool:
    """Whether an outage explains a run better than a `chance` of a zero in each period does."""
    if strays:
        # Each stray could have fallen in any period. The factor is shared among the zeros, or it would overflow.
        chance *= zeros ** (strays / zeros)
    return tuning.ZEROS_PER_STRAY * strays < zeros and chance**zeros < tuning.OUTAGE_HAZARD / zeros**2


@kernel
def outages(counts: np.ndarray, units: np.ndarray, highest_chances: np.ndarray, with_strays: bool) -> np.ndarray:
    """(rows, periods): in each period of an outage, the number of zeros in that outage; elsewhere 0.

    NaN periods are skipped. `units` has the step in which each row sells. A run is never an outage where the chance of
    a zero reaches the row's `highest_chances`.
    """
    history = counts.shape[1]
    lengths, known = np.zeros(counts.shape, np.int32), np.empty(history, counts.dtype)
    periods, sales_before = np.empty(history + 1, np.int64), np.zeros(history + 1, np.int64)
    for i in range(len(counts)):
        # Closing up the gaps first makes a run's neighbours two slices, and their count of sales two differences.
        n = 0
        for t in range(history):
            known[n], periods[n], sales_before[n + 1] = counts[i, t], t, sales_before[n] + (counts[i, t] > 0)
            n += not np.isnan(counts[i, t])
        y, periods[n] = known[:n], history

        begin = 0
        while begin < n:
            if y[begin] != 0:
                begin += 1
                continue
            end, strays = _next_sale(y, begin), 0
            if with_strays:
                end, strays = _past_strays(y, begin, end)
            zeros = end - begin - strays
            first, last = max(begin - tuning.OUTAGE_NEIGHBOURS, 0), min(end + tuning.OUTAGE_NEIGHBOURS, n)
            neighbours = begin - first + last - end
            sales = sales_before[begin] - sales_before[first] + sales_before[last] - sales_before[end]
            if sales > (1 - tuning.USUAL_ZERO_SHARE) * neighbours:
                chance = _poisson_zero(y[first:begin], y[end:last], sales, units[i])
            else:
                chance = 1 - sales / (neighbours + 1)
            # A few sales do not make a steady seller of a series that is silent for longer than it sold.
            steady = neighbours >= min(zeros, tuning.OUTAGE_NEIGHBOURS // 2) and chance < highest_chances[i]
            if steady and _is_outage(chance, zeros, strays):
                lengths[i, periods[begin] : periods[end]] = zeros
            begin = end
    return lengths

"""Whether a run of zeros is chance or an outage, for a series' sales or for a site's count of selling series.

The values around the run give the chance of a zero, as a mixture of Poisson counts. An outage is the likelier cause
once that chance, over the whole run, falls below the prior chance of an outage so long.
"""

import numpy as np

from shelfcast.core.jit import inner, kernel
from shelfcast.pipeline.clean import tuning


@inner
def _run_end(y: np.ndarray, begin: int) -> int:
    end = begin
    while end < len(y) and not y[end] > 0:
        end += 1
    return end


@inner
def _zero_chance(before: np.ndarray, after: np.ndarray, sales: int, unit: float) -> float:
    """From the values on either side of a run, of which so many are `sales`."""
    total = chance = 0.0
    for side in (before, after):
        for value in side:
            total += max(value, 0)
    lump = max(unit, tuning.LEAST_LUMP * total / sales)
    for side in (before, after):
        for value in side:
            chance += np.exp(-value / lump) if value > 0 else 0
    return chance / sales


@kernel
def outages(counts: np.ndarray, units: np.ndarray, highest_chances: np.ndarray, with_strays: bool) -> np.ndarray:
    """(rows, periods): for each period of an outage, the number of its zeros; else 0. NaN is a period to pass over.

    `units` has each row's smallest step. Where a zero is likelier than its `highest_chances`, no run is an outage.
    """
    history = counts.shape[1]
    lengths, known = np.zeros(counts.shape, np.int32), np.empty(history, counts.dtype)
    # For each known value: its period, and the number of sales before it.
    periods, sold = np.empty(history + 1, np.int64), np.zeros(history + 1, np.int64)
    for i in range(len(counts)):
        n = 0
        for t in range(history):
            known[n], periods[n], sold[n + 1] = counts[i, t], t, sold[n] + (counts[i, t] > 0)
            n += not np.isnan(counts[i, t])
        y, periods[n], t = known[:n], history, 0
        while t < n:
            if y[t] != 0:
                t += 1
                continue
            end, strays = _run_end(y, t), 0
            # Step over a technician's test sale.
            while with_strays and end < n and end - t - strays >= tuning.LEAST_BESIDE_STRAY:
                further = _run_end(y, end + 1)
                if further - end <= tuning.LEAST_BESIDE_STRAY or further - t - strays <= tuning.LEAST_AROUND_STRAY:
                    break
                end, strays = further, strays + 1
            length = end - t - strays
            first, last = max(t - tuning.OUTAGE_NEIGHBOURS, 0), min(end + tuning.OUTAGE_NEIGHBOURS, n)
            count, sales = t - first + last - end, sold[t] - sold[first] + sold[last] - sold[end]
            chance = 1 - sales / (count + 1)
            if sales > (1 - tuning.USUAL_ZERO_SHARE) * count:
                chance = _zero_chance(y[first:t], y[end:last], sales, units[i])
            # A few sales do not make a steady seller of a series that is silent for longer than it sold.
            tested = (
                count >= min(length, tuning.OUTAGE_NEIGHBOURS // 2)
                and chance < highest_chances[i]
                and tuning.ZEROS_PER_STRAY * strays < length
            )
            # Each stray sale could have fallen in any of the run's periods.
            if tested and chance**length * float(length) ** strays < tuning.OUTAGE_HAZARD / length**2:
                lengths[i, periods[t] : periods[end]] = length
            t = end
    return lengths

"""Whether a run of zeros is chance or an outage, for a series' sales or for a site's count of selling series.

The values around the run give the chance of a zero, as a mixture of Poisson counts. An outage is the likelier cause
once that chance, over the whole run, falls below the prior chance of an outage so long.
"""

import numpy as np

from shelfcast.core.jit import inner, kernel
from shelfcast.pipeline.clean import tuning


@inner
def _neighbours(y: np.ndarray, begin: int, end: int, found: np.ndarray) -> int:
    """Put the known values on either side of a run in `found`, and count them."""
    count = 0
    for t, step in ((begin - 1, -1), (end, 1)):
        wanted = count + tuning.OUTAGE_NEIGHBOURS
        while 0 <= t < len(y) and count < wanted:
            if not np.isnan(y[t]):
                found[count] = y[t]
                count += 1
            t += step
    return count


@inner
def _run_end(y: np.ndarray, begin: int) -> tuple[int, int]:
    """Where the run of zeros ends, and how many known values it has."""
    end, length = begin, 0
    while end < len(y) and not y[end] > 0:
        length += not np.isnan(y[end])
        end += 1
    return end, length


@inner
def _zero_chance(neighbours: np.ndarray, unit: float) -> float:
    total = sales = 0.0
    for value in neighbours:
        total += max(value, 0)
        sales += value > 0
    if sales <= (1 - tuning.USUAL_ZERO_SHARE) * len(neighbours):
        return 1 - sales / (len(neighbours) + 1)
    lump, chance = max(unit, tuning.LEAST_LUMP * total / sales), 0.0
    for value in neighbours:
        chance += np.exp(-value / lump) if value > 0 else 0
    return chance / sales


@kernel
def outages(counts: np.ndarray, units: np.ndarray, highest_chances: np.ndarray, with_strays: bool) -> np.ndarray:
    """(rows, periods): for each period of an outage, the number of its zeros; else 0. NaN is a period to pass over.

    `units` has each row's smallest step. Where a zero is likelier than its `highest_chances`, no run is an outage.
    """
    lengths, found = np.zeros(counts.shape, np.int32), np.empty(2 * tuning.OUTAGE_NEIGHBOURS)
    for i in range(len(counts)):
        y, t, highest_chance = counts[i], 0, highest_chances[i]
        while t < len(y):
            if y[t] != 0:
                t += 1
                continue
            end, length = _run_end(y, t)
            strays = 0
            while (
                end < len(y) and length >= tuning.LEAST_BESIDE_STRAY and with_strays
            ):  # Step over a technician's test sale.
                further, more = _run_end(y, end + 1)
                if more < tuning.LEAST_BESIDE_STRAY or length + more < tuning.LEAST_AROUND_STRAY:
                    break
                end, length, strays = further, length + more, strays + 1
            count = _neighbours(y, t, end, found)
            chance = _zero_chance(found[:count], units[i])
            # Each stray sale could have fallen in any of the run's periods.
            likelihood = length * np.log(chance + 1e-300) + strays * np.log(length)
            # A few sales do not make a steady seller of a series that is silent for longer than it sold.
            tested = (
                count >= min(length, tuning.OUTAGE_NEIGHBOURS // 2)
                and chance < highest_chance
                and tuning.ZEROS_PER_STRAY * strays < length
            )
            if tested and likelihood < np.log(tuning.OUTAGE_HAZARD / length**2):
                lengths[i, t:end] = length
            t = end
    return lengths

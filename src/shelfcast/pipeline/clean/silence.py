"""Tests of whether a stretch without sales is chance. Arrays are (series, periods); NaN is a period to pass over."""

import numpy as np

from shelfcast.core.jit import inner, kernel

_IMPROBABLE = np.log(1e-4)
_LEAST_CLOSED_WEEKS = 3
_NEIGHBOURS = 28
# A modest seller that is still silent after so many periods is more likely gone than out of order.
_LONGEST_OPEN_BREAK = 7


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


@inner
def _neighbours(y: np.ndarray, begin: int, end: int, found: np.ndarray) -> int:
    """Put the known values on either side of a run in `found`, and count them."""
    count = 0
    for t, step in ((begin - 1, -1), (end, 1)):
        wanted = count + _NEIGHBOURS
        while 0 <= t < len(y) and count < wanted:
            if not np.isnan(y[t]):
                found[count] = y[t]
                count += 1
            t += step
    return count


@inner
def _run_end(y: np.ndarray, begin: int, low: float) -> tuple[int, int]:
    """Where the run of values up to `low` ends, and how many known values it has."""
    end, length = begin, 0
    while end < len(y) and not y[end] > low:
        length += not np.isnan(y[end])
        end += 1
    return end, length


@kernel
def breaks_in_steady_sales(sales: np.ndarray, absent: np.ndarray, integer: np.ndarray, longest_open: int) -> np.ndarray:
    """For each period in a run of zeros whose neighbours never come near zero, the run's length; else 0.

    In an `integer` series, one or two units are near zero too. A run of `absent` rows also counts if it is improbably
    long, in a series that sells in nearly every period. At the origin, a run counts up to `longest_open` periods.
    """
    lengths, found = np.zeros(sales.shape, np.int32), np.empty(2 * _NEIGHBOURS)
    for i in range(len(sales)):
        y, t = sales[i], 0
        while t < len(y):
            if y[t] != 0:
                t += 1
                continue
            end, length = _run_end(y, t, 0.0)
            # The usual case in a slow seller, settled without a look at the other neighbours.
            if integer[i] and t > 0 and end < len(y) and 0 < y[t - 1] <= 2 and y[end] <= 2:
                t = end
                continue
            count = _neighbours(y, t, end, found)
            total = zeros = low = 0.0
            for value in found[:count]:
                total += value
                zeros += value == 0
            near = max(0.25 * total / max(count - zeros, 1), 2.0 * integer[i])
            for value in found[:count]:
                low += value != 0 and value <= near
            # Frequent zeros mark a slow seller too, such as one that sells by the dozen.
            steady = low < 0.035 * count and zeros < 0.3 * count and (end < len(y) or length <= longest_open)
            # A few sales do not make a steady seller of a series that is silent for longer than it sold.
            steady &= count >= min(length, _NEIGHBOURS // 2)
            regular = zeros < 0.1 * count and length * np.log((zeros + 1) / (count + 2)) < _IMPROBABLE
            regular &= count >= _NEIGHBOURS // 2 and absent[i, t] and (end < len(y) or length <= _LONGEST_OPEN_BREAK)
            if steady or regular:
                lengths[i, t:end] = length
            t = end
    return lengths


@kernel
def outages(selling: np.ndarray, longest_open: int) -> np.ndarray:
    """The periods in which a site is improbably silent, from how many of its series sold in each.

    A silence that reaches the origin counts only up to `longest_open` periods: then the site has shut.
    """
    out, found = np.zeros(selling.shape, np.bool_), np.empty(2 * _NEIGHBOURS)
    for i in range(len(selling)):
        y, t = selling[i], 0
        while t < len(y):
            if y[t] != 0:
                t += 1
                continue
            end, length = _run_end(y, t, 0.0)
            while end < len(y) and length >= 2:  # Step over a stray sale, such as a technician's test.
                further, more = _run_end(y, end + 1, 0.0)
                if more < 2 or length + more < 7:
                    break
                end, length = further, length + more
            count = _neighbours(y, t, end, found)
            total = zeros = 0.0
            for value in found[:count]:
                total += value
                zeros += value == 0
            strays = 0
            for value in y[t:end]:
                strays += value > 0
            chance = max(np.exp(-total / max(count, 1)), zeros / max(count, 1), 1e-300)
            # Each stray sale could have fallen in any of the run's periods.
            if length * np.log(chance) + strays * np.log(length) < _IMPROBABLE and 4 * strays < length:
                out[i, t:end] = end < len(y) or end - t <= longest_open
            t = end
    return out

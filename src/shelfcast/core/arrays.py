"""Reductions that the stages share, over (series, periods) arrays with NaN in the gaps."""

from typing import Any

import numpy as np

from shelfcast.core.jit import kernel

_SHORT_STRETCH = 10


def ratio(top: Any, bottom: Any, empty: float = 0.0) -> np.ndarray:
    """`top / bottom`, and `empty` where `bottom` is not positive."""
    kind, positive = np.result_type(top, bottom, np.float32), np.greater(bottom, 0)
    # A masked division would take three times as long.
    if np.count_nonzero(positive) == positive.size:
        return np.asarray(np.divide(top, bottom, dtype=kind))
    with np.errstate(divide="ignore", invalid="ignore"):
        out = np.asarray(np.divide(top, bottom, dtype=kind))
    np.copyto(out, empty, where=~positive)
    return out


def mean(values: np.ndarray, axis: int = 1, empty: float = 0.0) -> np.ndarray:
    """The mean of the known values, or `empty` where there is none."""
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis), known.sum(axis, dtype=values.dtype), empty)


def median(values: np.ndarray) -> np.ndarray:
    """The median of each row's known values; NaN if it has none. `np.nanmedian` loops over rows in Python."""
    ordered, count = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1)
    rows = np.arange(len(values))
    return (ordered[rows, np.maximum(count - 1, 0) // 2] + ordered[rows, count // 2]) / 2


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, probabilities: np.ndarray | float) -> np.ndarray:
    """Interpolated between the values. NumPy's own weighted quantiles only step from one to the next."""
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return np.interp(probabilities, below / weights.sum(), values[order])


@kernel
def recent_mean(values: np.ndarray, count: int) -> np.ndarray:
    """The mean of each row's last `count` known values; 0 if there is none."""
    means = np.zeros(len(values), values.dtype)
    for i in range(len(values)):
        total, seen = 0.0, 0
        for t in range(values.shape[1] - 1, -1, -1):
            if seen == count:
                break
            if not np.isnan(values[i, t]):
                total += values[i, t]
                seen += 1
        means[i] = total / max(seen, 1)
    return means


@kernel
def window_sums(values: np.ndarray, reach: int) -> np.ndarray:
    """For every period, the sum of the values within `reach` periods of it. There must be no NaN."""
    periods, last = values.shape[1], len(values) - 1
    sums, running = np.empty_like(values), np.zeros((4, periods + 2 * reach + 1))
    # A running sum is a chain of dependent additions, so four rows are summed at once to keep the CPU busy.
    for i in range(0, len(values), 4):
        a, b, c, d = values[i], values[min(i + 1, last)], values[min(i + 2, last)], values[min(i + 3, last)]
        of_a, of_b, of_c, of_d = (
            running[0, reach + 1 :],
            running[1, reach + 1 :],
            running[2, reach + 1 :],
            running[3, reach + 1 :],
        )
        sum_a = sum_b = sum_c = sum_d = 0.0
        for t in range(periods):
            sum_a, sum_b, sum_c, sum_d = sum_a + a[t], sum_b + b[t], sum_c + c[t], sum_d + d[t]
            of_a[t], of_b[t], of_c[t], of_d[t] = sum_a, sum_b, sum_c, sum_d
        for k in range(min(4, len(values) - i)):
            behind, row = running[k], sums[i + k]
            behind[reach + periods + 1 :] = behind[reach + periods]
            ahead = behind[2 * reach + 1 :]
            for t in range(periods):
                row[t] = ahead[t] - behind[t]
    return sums


def stretch_sums(values: np.ndarray, width: int) -> np.ndarray:
    """Sums over consecutive stretches of `width` periods, of which the last may be short. There must be no NaN."""
    # `reduceat` has an overhead for each stretch, so a loop is faster for short ones.
    if width > _SHORT_STRETCH:
        return np.add.reduceat(values, np.arange(0, values.shape[1], width), axis=1)
    sums = values[:, ::width].copy()
    for offset in range(1, width):
        later = values[:, offset::width]
        sums[:, : later.shape[1]] += later
    return sums


@kernel
def sum_by(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, columns) float64: the rows summed by group. There must be no NaN."""
    sums = np.zeros((count, values.shape[1]))
    for i in range(len(values)):
        total, row = sums[groups[i]], values[i]
        for t in range(len(row)):
            total[t] += row[t]
    return sums


@kernel
def bridge(values: np.ndarray, straight: bool) -> np.ndarray:
    """Gaps filled with a straight line, or else with the value before them. The ends are held; an empty row is 0."""
    out = values.copy()
    for i in range(len(out)):
        row, last = out[i], -1
        for t in range(len(row)):
            if np.isnan(row[t]):
                continue
            if last < 0:
                row[:t] = row[t]
            else:
                for gap in range(last + 1, t):
                    row[gap] = row[last] + (row[t] - row[last]) * (gap - last) / (t - last) * straight
            last = t
        row[last + 1 :] = row[last] if last >= 0 else 0
    return out


def naive_scale(actual: np.ndarray, season: int) -> np.ndarray:
    """(rows, 1): MASE's unit, the mean absolute change over a season, or over a period where history is shorter."""
    seasonal, plain = (mean(np.abs(actual[:, lag:] - actual[:, :-lag]), empty=np.nan) for lag in (season, 1))
    return np.where(np.isnan(seasonal), plain, seasonal)[:, None]


def trailing(mask: np.ndarray) -> np.ndarray:
    """How many of each row's last periods are all true."""
    return np.where(mask.all(axis=1), mask.shape[1], mask[:, ::-1].argmin(axis=1))


def trailing_run(mask: np.ndarray) -> np.ndarray:
    """The mask with only its last unbroken run, and only if that reaches the end."""
    return trailing(mask)[:, None] > np.arange(mask.shape[1])[::-1]

"""Classical decomposition and the unit-root test: where the recursions start, and how far SARIMA differences.

`values` is (series, periods) with NaN in gaps. Phases count from each series' `first` period.
"""

import numpy as np

from shelfcast.core.jit import inner, kernel


@inner
def _moving_average(
    y: np.ndarray, pattern: np.ndarray, sums: np.ndarray, counts: np.ndarray, means: np.ndarray
) -> None:
    """Write the centred moving average of `y` less its `pattern` to `means`. `sums` and `counts` are scratch."""
    m, phase, total, count = len(pattern), 0, 0.0, 0.0
    for t in range(len(y)):
        known = not np.isnan(y[t])
        total += y[t] - pattern[phase] if known else 0.0
        count += known
        sums[t + 1], counts[t + 1] = total, count
        phase = phase + 1 if phase + 1 < m else 0
    # An even season has half of each end of its window. Slices let the loop run on vectors.
    even = 1 - m % 2
    inner_sums, last_sums, end_sums = sums[even:], sums[m:], sums[m + even :]
    inner_counts, last_counts, end_counts = counts[even:], counts[m:], counts[m + even :]
    for t in range(len(means)):
        total = end_sums[t] - sums[t] + last_sums[t] - inner_sums[t]
        means[t] = total / (end_counts[t] - counts[t] + last_counts[t] - inner_counts[t])


@kernel(allocates=False)
def _decompose(
    values: np.ndarray,
    first: np.ndarray,
    by_period: np.ndarray,
    by_phase: np.ndarray,
    patterns: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """The kernel of `seasonal_patterns`. `by_period` and `by_phase` are scratch."""
    sums, counts, means = by_period[0], by_period[1], by_period[2]
    pattern, excesses, bases = by_phase[0], by_phase[1], by_phase[2]
    m, half = len(pattern), len(pattern) // 2
    for i in range(len(values)):
        y = values[i, first[i] :]
        centred = y[half : max(len(y) - half, 0)]
        for phase in range(m):
            pattern[phase] = 0
        # A gap tilts the moving average by its phase's share of the season, so a second round corrects for that.
        for _ in range(2):
            _moving_average(y, pattern, sums, counts, means[: len(centred)])
            squares = between = phases = count = 0.0
            for offset in range(m):
                excess = base = seen = 0.0
                for t in range(offset, len(centred), m):
                    if not np.isnan(centred[t]):
                        excess += centred[t] - means[t]
                        squares += (centred[t] - means[t]) ** 2
                        base += means[t]
                        seen += 1
                phase = (offset + half) % m
                pattern[phase], excesses[phase], bases[phase] = excess / max(seen, 1.0), excess, base
                between += pattern[phase] * excess
                phases += seen > 0
                count += seen
            if counts[len(y)] == len(y):
                break
        if phases < 2 or count <= phases:
            continue
        evidence[i] = between / (phases - 1) / max((squares - between) / (count - phases), 1e-12)
        trust = max(0.0, 1 - 1 / max(evidence[i], 1e-12))
        for phase in range(m):
            patterns[0, i, phase] = trust * pattern[phase]
            if bases[phase] > 0:
                patterns[1, i, phase] = max(1 + trust * excesses[phase] / bases[phase], 1e-3)


def seasonal_patterns(values: np.ndarray, first: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Additive and multiplicative patterns (series, m) about a centred moving average, and their F statistics.

    Each pattern is shrunk by the share of its variance that noise explains.
    """
    patterns, evidence = np.zeros((2, len(values), m), np.float32), np.zeros(len(values))
    patterns[1] = 1
    _decompose(values, first, np.zeros((3, values.shape[1] + 1)), np.zeros((3, m)), patterns, evidence)
    return patterns[0], patterns[1], evidence


@kernel
def opening_lines(values: np.ndarray, first: np.ndarray, pattern: np.ndarray, count: int) -> np.ndarray:
    """(series, 2): the line through the first `count` values less `pattern`, as its level at -1 and its slope."""
    lines = np.zeros((len(values), 2), np.float32)
    for i in range(len(values)):
        y = values[i, first[i] :]
        n = sum_t = sum_y = sum_tt = sum_ty = 0.0
        for t in range(len(y)):
            if n == count:
                break
            if not np.isnan(y[t]):
                value = y[t] - pattern[i, t % pattern.shape[1]]
                n += 1
                sum_t += t + 1
                sum_y += value
                sum_tt += (t + 1) ** 2
                sum_ty += (t + 1) * value
        if n > 1:
            lines[i, 1] = (n * sum_ty - sum_t * sum_y) / (n * sum_tt - sum_t**2)
        lines[i, 0] = (sum_y - lines[i, 1] * sum_t) / max(n, 1)
    return lines


@kernel
def kpss(values: np.ndarray, first: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """The KPSS statistic for level stationarity (Kwiatkowski et al., 1992) of the values less `pattern`."""
    statistics, kept = np.zeros(len(values)), np.empty(values.shape[1])
    for i in range(len(values)):
        n, phase, total = 0, 0, 0.0
        for value in values[i, first[i] :]:
            if not np.isnan(value):
                kept[n] = value - pattern[i, phase]
                total += kept[n]
                n += 1
            phase = phase + 1 if phase + 1 < pattern.shape[1] else 0
        walk = walks = variance = 0.0
        for t in range(n):
            kept[t] -= total / n
            walk += kept[t]
            walks += walk**2
        # Bartlett's estimate of the long-run variance is the mean square of the sums over every window of this width.
        width, window = int(3 * np.sqrt(n) / 13) + 1, 0.0
        for t in range(n + width - 1):
            window += (kept[t] if t < n else 0.0) - (kept[t - width] if t >= width else 0.0)
            variance += window**2 / width
        if variance > 1e-12 * n:
            statistics[i] = walks / (n * variance)
    return statistics

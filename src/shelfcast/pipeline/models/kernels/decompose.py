"""Classical decomposition and the unit-root test: where the recursions start, and how far SARIMA differences.

`values` is (series, periods) with NaN in gaps. Phases count from each series' `first` period.
"""

import numpy as np

from shelfcast.core.jit import inner, kernel


@inner
def _running_sums(y: np.ndarray, m: int, pattern: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    """Running sums and counts of the values less their season, from which any window's mean is two look-ups."""
    sums[0] = counts[0] = 0
    phase = 0
    for t in range(len(y)):
        known = not np.isnan(y[t])
        sums[t + 1] = sums[t] + (y[t] - pattern[phase] if known else 0.0)
        counts[t + 1] = counts[t] + known
        phase = phase + 1 if phase + 1 < m else 0


@kernel
def seasonal_patterns(values: np.ndarray, first: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Additive and multiplicative patterns (series, m) about a centred moving average, and their F statistics.

    Each pattern is shrunk by the share of its variance that noise explains.
    """
    added, ratios = np.zeros((len(values), m), np.float32), np.ones((len(values), m), np.float32)
    evidence = np.zeros(len(values))
    sums, counts = np.empty(values.shape[1] + 1), np.empty(values.shape[1] + 1)
    excess, base, seen, pattern = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    half, even = m // 2, 1 - m % 2
    for i in range(len(values)):
        y = values[i, first[i] :]
        pattern[:] = 0
        # A gap tilts the moving average by its phase's share of the season, so a second round corrects for that.
        for _ in range(2):
            _running_sums(y, m, pattern, sums, counts)
            excess[:] = base[:] = seen[:] = 0
            squares, phase = 0.0, half % m
            for t in range(half, len(y) - half):
                if not np.isnan(y[t]):
                    begin, end = t - half, t + half + 1
                    total = sums[end] - sums[begin] + sums[end - even] - sums[begin + even]
                    mean = total / (counts[end] - counts[begin] + counts[end - even] - counts[begin + even])
                    excess[phase] += y[t] - mean
                    base[phase] += mean
                    seen[phase] += 1
                    squares += (y[t] - mean) ** 2
                phase = phase + 1 if phase + 1 < m else 0
            between, phases, count = 0.0, 0, 0.0
            for phase in range(m):
                pattern[phase] = excess[phase] / max(seen[phase], 1)
                between += pattern[phase] * excess[phase]
                phases += seen[phase] > 0
                count += seen[phase]
            if counts[len(y)] == len(y):
                break
        if phases < 2 or count <= phases:
            continue
        evidence[i] = between / (phases - 1) / max((squares - between) / (count - phases), 1e-12)
        trust = max(0.0, 1 - 1 / max(evidence[i], 1e-12))
        for phase in range(m):
            added[i, phase] = trust * pattern[phase]
            if base[phase] > 0:
                ratios[i, phase] = max(1 + trust * excess[phase] / base[phase], 1e-3)
    return added, ratios, evidence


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

"""The inner loops of the effects' quasi-Poisson regression, one term at a time.

`sales` and `expected` are (series, history) and both 0 in gaps, so that gaps carry no evidence. A term's evidence is
its `score` and `information`: the likelihood's gradient and curvature, whose ratio is Newton's step. Both are
(2, series, levels), for the two halves of the periods.
"""

import numpy as np

from shelfcast.core.jit import kernel
from shelfcast.pipeline.effects import tuning


@kernel
def alternate_occasions(codes: np.ndarray, levels: int) -> np.ndarray:
    """Assign each period to a half of the evidence: a level's occurrences go to the two halves in turn."""
    halves = np.zeros(codes.shape, np.uint8)
    for i in range(len(codes)):
        runs = np.zeros(levels, np.int64)
        for t, code in enumerate(codes[i]):
            if code >= 0:
                runs[code] += t == 0 or codes[i, t - 1] != code
                halves[i, t] = runs[code] % 2
    return halves


@kernel
def factor_evidence(
    sales: np.ndarray, expected: np.ndarray, codes: np.ndarray, halves: np.ndarray, rows: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    score, information = np.zeros((2, len(sales), levels)), np.zeros((2, len(sales), levels))
    for i in range(len(sales)):
        y, mu, code, half = sales[i], expected[i], codes[rows[i]], halves[rows[i]]
        for t in range(len(y)):
            if code[t] >= 0:
                score[half[t], i, code[t]] += y[t] - mu[t]
                information[half[t], i, code[t]] += mu[t]
    return score, information


@kernel
def scale_by_level(values: np.ndarray, codes: np.ndarray, rows: np.ndarray, factors: np.ndarray) -> None:
    """Multiply each period by its level's factor, in place."""
    for i in range(len(values)):
        row, code, factor = values[i], codes[rows[i]], factors[i]
        for t in range(len(row)):
            if code[t] >= 0:
                row[t] *= factor[code[t]]


@kernel
def curve_evidence(
    sales: np.ndarray,
    expected: np.ndarray,
    codes: np.ndarray,
    fractions: np.ndarray,
    halves: np.ndarray,
    rows: np.ndarray,
    levels: int,
) -> tuple[np.ndarray, np.ndarray]:
    """As `factor_evidence`, with each period shared between the knots on either side of it."""
    score, information = np.zeros((2, len(sales), levels)), np.zeros((2, len(sales), levels))
    for i in range(len(sales)):
        y, mu, code, half = sales[i], expected[i], codes[rows[i]], halves[rows[i]]
        for t in range(len(y)):
            for knot, share in ((code[t] + 0, 1.0 - fractions[i, t]), (code[t] + 1, np.float64(fractions[i, t]))):
                score[half[t], i, knot] += share * (y[t] - mu[t])
                information[half[t], i, knot] += share * mu[t]
    return score, information


@kernel
def scale_between_levels(
    values: np.ndarray, codes: np.ndarray, fractions: np.ndarray, rows: np.ndarray, factors: np.ndarray
) -> None:
    """As `scale_by_level`, with the factor interpolated between knots."""
    for i in range(len(values)):
        row, code, factor = values[i], codes[rows[i]], factors[i]
        for t in range(len(row)):
            row[t] *= factor[code[t]] + fractions[i, t] * (factor[code[t] + 1] - factor[code[t]])


@kernel
def slope_evidence(
    sales: np.ndarray, expected: np.ndarray, x: np.ndarray, half: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    score, information = np.zeros((2, len(sales), 1)), np.zeros((2, len(sales), 1))
    for i in range(len(sales)):
        y, mu, values = sales[i], expected[i], x[i]
        g = h = 0.0
        for t in range(len(y)):
            g += values[t] * (y[t] - mu[t])
            h += values[t] * values[t] * mu[t]
            if t + 1 == len(y) or half[t + 1] != half[t]:
                score[half[t], i, 0] += g
                information[half[t], i, 0] += h
                g = h = 0.0
    return score, information


@kernel
def persistence(values: np.ndarray, width: int) -> np.ndarray:
    """Each row's mean autocorrelation within stretches of `width` periods, taken about zero; 0 if negative."""
    out = np.zeros(len(values))
    for i in range(len(values)):
        row, stretches, squares = values[i], 0.0, 0.0
        for begin in range(0, len(row), width):
            total = 0.0
            for value in row[begin : begin + width]:
                total += value
                squares += np.float64(value) ** 2
            stretches += total**2
        if stretches > squares:
            out[i] = (stretches / squares - 1) / (width - 1)
    return out


@kernel
def dispersion(sales: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Variance over mean, for each series."""
    out = np.ones(len(sales))
    for i in range(len(sales)):
        y, mu = sales[i], expected[i]
        errors = total = squares = 0.0
        for t in range(len(y)):
            errors += np.float64(y[t] - mu[t]) ** 2
            total += mu[t]
            squares += np.float64(mu[t]) ** 2
        if total > 0:
            out[i] = max(errors, tuning.LEAST_NOISE**2 * squares) / total
    return out


@kernel
def winsorise(
    sales: np.ndarray, expected: np.ndarray, dispersions: np.ndarray, deviations: float, multiple: float
) -> np.ndarray:
    """The sales, clipped to `deviations` standard deviations around the fit, or `multiple` times the fit if wider."""
    out = np.empty_like(sales)
    for i in range(len(sales)):
        y, mu, row, phi = sales[i], expected[i], out[i], np.float32(dispersions[i])
        for t in range(len(y)):
            reach = max(np.float32(deviations) * np.sqrt(phi * max(mu[t], phi)), np.float32(multiple) * mu[t])
            row[t] = min(max(y[t], mu[t] - reach), mu[t] + reach)
    return out

"""The inner loops of the effects' quasi-Poisson regression, one term at a time.

`sales` and `expected` are (series, history) and both 0 in gaps, so that gaps carry no evidence. A term's evidence is
its `score` and `information`: the likelihood's gradient and curvature, whose ratio is Newton's step.
"""

import numpy as np

from shelfcast.jit import kernel


@kernel
def factor_evidence(
    sales: np.ndarray, expected: np.ndarray, codes: np.ndarray, rows: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    score, information = np.zeros((len(sales), levels)), np.zeros((len(sales), levels))
    for i in range(len(sales)):
        y, mu, code, g, h = sales[i], expected[i], codes[rows[i]], score[i], information[i]
        for t in range(len(y)):
            if code[t] >= 0:
                g[code[t]] += y[t] - mu[t]
                h[code[t]] += mu[t]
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
def slope_evidence(sales: np.ndarray, expected: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    score, information = np.zeros((len(sales), 1)), np.zeros((len(sales), 1))
    for i in range(len(sales)):
        y, mu, values = sales[i], expected[i], x[i]
        g = h = 0.0
        for t in range(len(y)):
            g += values[t] * (y[t] - mu[t])
            h += values[t] * values[t] * mu[t]
        score[i, 0], information[i, 0] = g, h
    return score, information


@kernel
def persistence(values: np.ndarray) -> np.ndarray:
    """Each row's correlation with itself one period earlier, about zero."""
    out = np.zeros(len(values))
    for i in range(len(values)):
        row, across, squares = values[i], 0.0, 0.0
        for t in range(1, len(row)):
            across += np.float64(row[t]) * row[t - 1]
            squares += np.float64(row[t]) * row[t]
        out[i] = min(max(across / squares, 0.0), 0.9) if squares > 0 else 0.0
    return out


@kernel
def dispersion(sales: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Variance over mean, for each series. Noise of 0.3% is the least that is believed."""
    out = np.ones(len(sales))
    for i in range(len(sales)):
        y, mu = sales[i], expected[i]
        errors = total = squares = 0.0
        for t in range(len(y)):
            errors += np.float64(y[t] - mu[t]) ** 2
            total += mu[t]
            squares += np.float64(mu[t]) ** 2
        if total > 0:
            out[i] = max(errors, 1e-5 * squares) / total
    return out


@kernel
def winsorise(sales: np.ndarray, expected: np.ndarray, dispersions: np.ndarray, deviations: float) -> np.ndarray:
    """The sales, held within so many standard deviations of what is expected."""
    out = np.empty_like(sales)
    for i in range(len(sales)):
        y, mu, row, phi = sales[i], expected[i], out[i], np.float32(dispersions[i])
        for t in range(len(y)):
            reach = np.float32(deviations) * np.sqrt(phi * max(mu[t], phi))
            row[t] = min(max(y[t], mu[t] - reach), mu[t] + reach)
    return out

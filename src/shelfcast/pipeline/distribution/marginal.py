"""One period's sales, from their mean and variance: negative binomial counts, gamma amounts, or normal if signed.

A quantile is asked for by its normal score z, or by u = Φ(z). Calibration shifts those, and keeps the families.
"""

import math

import numpy as np

from shelfcast.core.jit import inner, kernel

AMOUNTS, COUNTS, SIGNED = range(3)

# Counts are summed term by term up to this mean, and this variance over the mean. Past either, a gamma is rounded.
_LARGEST_MEAN, _LARGEST_DISPERSION = 40, 50
# Wilson and Hilferty's cube stands for a gamma up to this coefficient of variation. Noisier sales are counts of lumps.
_NOISIEST_CUBE, _LUMP_DISPERSION = 1.5, 8
_NEGLIGIBLE = 1e-14


def possible_deviation(mean: np.ndarray, deviation: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """The deviation, raised for counts to the least that whole numbers with this mean can have.

    Rare sales show next to nothing of their variance, so that floor nears Poisson's as the mean falls from 1.
    """
    fraction = mean % 1
    least = np.maximum(fraction * (1 - fraction), mean * (1 - mean**2))
    return np.maximum(deviation, np.sqrt(least * (kind == COUNTS)))


@inner
def _lump(mean: float, variance: float, kind: int) -> float:
    """The step of the count distribution that these sales are given; 0 if they get a gamma."""
    if kind == COUNTS and variance <= _LARGEST_DISPERSION * mean:
        return 1.0 if mean < 1 or (mean < _LARGEST_MEAN and variance >= mean / 2) else 0.0
    if variance <= (_NOISIEST_CUBE * mean) ** 2:
        return 0.0
    lump = variance / mean / _LUMP_DISPERSION
    return np.rint(lump) if kind == COUNTS else lump


@inner
def _katz(mean: float, variance: float) -> tuple[float, float, float]:
    """Katz's family, P(k + 1) = P(k) (a + b k) / (k + 1), as P(0), a and b: binomial, Poisson or negative binomial."""
    share = mean / variance
    a, b = mean * share, 1 - share
    zero = math.exp(-a) if abs(b) < 1e-6 else share ** (a / b)
    return zero, a, b


@inner
def _fill(out: np.ndarray, mean: float, variance: float, kind: int, z: np.ndarray, u: np.ndarray) -> None:
    """Write the quantiles at these ascending scores to `out`."""
    lump = _lump(mean, variance, kind)
    if variance <= 0 or (mean <= 0 and kind != SIGNED):
        out[:] = np.rint(mean) if kind == COUNTS else mean
    elif kind == SIGNED:
        for j in range(len(out)):
            out[j] = mean + math.sqrt(variance) * z[j]
    elif lump > 0:
        p, a, b = _katz(mean / lump, variance / lump**2)
        k, below = 0.0, p
        for j in range(len(out)):
            while below < u[j] and a + b * k > 0 and (p > _NEGLIGIBLE or k * lump < mean):
                p *= (a + b * k) / (k + 1)
                k, below = k + 1, below + p
            out[j] = k * lump
    else:
        c = variance / (3 * mean) ** 2
        root = math.sqrt(c)
        for j in range(len(out)):
            out[j] = mean * max(1 - c + root * z[j], 0.0) ** 3
        if kind == COUNTS:
            for j in range(len(out)):
                out[j] = np.rint(out[j])


@inner
def _between(out: np.ndarray, table: np.ndarray, place: float) -> None:
    """Write the table's row at a fractional `place` to `out`, by linear interpolation."""
    row = int(place)
    low, high = table[row], table[min(row + 1, len(table) - 1)]
    for j in range(len(out)):
        out[j] = low[j] + (high[j] - low[j]) * (place - row)


@kernel
def sales_at(
    means: np.ndarray, variances: np.ndarray, kinds: np.ndarray, places: np.ndarray, z: np.ndarray, u: np.ndarray
) -> np.ndarray:
    """(cells, draws): ascending quantiles.

    `z` and `u` are (classes, draws), and `places` each cell's fractional class.
    """
    sales = np.empty((len(means), z.shape[1]))
    own_z, own_u = np.empty(z.shape[1]), np.empty(z.shape[1])
    for i in range(len(means)):
        _between(own_z, z, places[i])
        _between(own_u, u, places[i])
        _fill(sales[i], means[i], variances[i], kinds[i], own_z, own_u)
    return sales


@inner
def _normal(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))


@inner
def _cube_below(sales: float, mean: float, variance: float) -> float:
    """A gamma's distribution function, by Wilson and Hilferty's cube root."""
    c = variance / (3 * mean) ** 2
    return _normal(((sales / mean) ** (1 / 3) - 1 + c) / math.sqrt(c))


@kernel
def chances_around(means: np.ndarray, variances: np.ndarray, kinds: np.ndarray, sales: np.ndarray) -> np.ndarray:
    """(3, cells): the chance of less than these sales, of no more than them, and of none.

    Variances must be positive.
    """
    found = np.zeros((3, len(means)))
    for i in range(len(means)):
        mean, variance, y = means[i], variances[i], max(sales[i], 0.0)
        lump = _lump(mean, variance, kinds[i])
        if kinds[i] == SIGNED:
            found[:2, i] = _normal((sales[i] - mean) / math.sqrt(variance))
        elif lump > 0:
            p, a, b = _katz(mean / lump, variance / lump**2)
            k, below, found[2, i] = 0.0, p, p
            while k + 0.5 < y / lump and a + b * k > 0 and (p > _NEGLIGIBLE or k * lump < mean):
                p *= (a + b * k) / (k + 1)
                k, below = k + 1, below + p
            found[0, i], found[1, i] = below - p, below
        else:
            half = 0.5 if kinds[i] == COUNTS else 0.0
            found[0, i] = _cube_below(y - half, mean, variance) if y > half else 0.0
            found[1, i], found[2, i] = _cube_below(y + half, mean, variance), _cube_below(half, mean, variance)
    return found


@kernel
def mixed_quantiles(
    first: np.ndarray, second: np.ndarray, chances: np.ndarray, survival: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """(cells, probabilities): the quantiles of a mixture of two outcomes and of no sales at all.

    Each outcome is (cells, draws): its quantiles at evenly spaced probabilities. The `second` has these `chances`,
    given `survival`. The probabilities must be ascending.
    """
    draws = first.shape[1]
    found = np.empty((len(first), len(probabilities)))
    for i in range(len(first)):
        a, b, below, value = 0, 0, 1 - survival[i], 0.0
        for j, probability in enumerate(probabilities):
            while below < probability and a + b < 2 * draws:
                if b == draws or (a < draws and first[i, a] <= second[i, b]):
                    value, a, below = first[i, a], a + 1, below + survival[i] * (1 - chances[i]) / draws
                else:
                    value, b, below = second[i, b], b + 1, below + survival[i] * chances[i] / draws
            found[i, j] = value
    return found

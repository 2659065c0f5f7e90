"""SARIMA(p, d, q)(P, D, Q) by conditional sum of squares, with p, q <= 2 and the rest <= 1.

The model is a cascade of short filters, so a step costs the same at any season length m:

    a = (1 - D B^m) y        w = (1 - d B) a - constant        u = (1 - ar1 B - ar2 B^2) w
    (1 + sma B^m) z = (1 - sar B^m) u                          (1 + ma1 B + ma2 B^2) error = z
"""

import numpy as np

from shelfcast.core.jit import inner
from shelfcast.pipeline.models.kernels.lanes import any_lane, full, is_gap, load, store, where

# The columns of the parameters. The first six are partial autocorrelations: while they lie within (-1, 1), the model
# is stationary and invertible (Barndorff-Nielsen and Schou, 1973). LEVEL shifts the values before the first period.
AR1, AR2, MA1, MA2, SAR, SMA, CONSTANT, LEVEL, DIFFERENCE, SEASONAL_DIFFERENCE = range(10)
# A state is the last a, the last two w and the last two errors, and for each phase y, u and z of one season ago.
HEAD, PER_PHASE = 5, 3

# Keeps errors that decay over a run of zeros out of the denormal range, where some CPUs are a hundred times slower.
_TINY = 1e-10


@inner
def start(x: np.ndarray, seed: np.ndarray, state: np.ndarray) -> None:
    """`seed` holds the m values before the first period, less LEVEL, and then the last seasonal difference of them."""
    m = len(seed) - 1
    for row in range(len(state)):
        store(state, row, full(0))
    store(state, 0, load(seed, m) + (1 - load(x, SEASONAL_DIFFERENCE)) * load(x, LEVEL))
    for phase in range(m):
        store(state, HEAD + PER_PHASE * phase, load(seed, phase) + load(x, LEVEL))


@inner
def recursion(x: np.ndarray, y: np.ndarray, state: np.ndarray, done: int, out: np.ndarray, predicting: bool) -> None:
    ar2, ma2, sar, sma = load(x, AR2), load(x, MA2), load(x, SAR), load(x, SMA)
    ar1, ma1 = load(x, AR1) * (1 - ar2), load(x, MA1) * (1 + ma2)
    d, seasonal_d, constant = load(x, DIFFERENCE), load(x, SEASONAL_DIFFERENCE), load(x, CONSTANT) + _TINY
    a1, w1, w2, error1, error2 = load(state, 0), load(state, 1), load(state, 2), load(state, 3), load(state, 4)
    lagged = state[HEAD:]
    row = PER_PHASE * done % len(lagged)
    for t in range(len(y)):
        value = load(y, t)
        from_season, from_level = seasonal_d * load(lagged, row), d * a1 + constant
        from_ar, from_lags = ar1 * w1 + ar2 * w2, sar * load(lagged, row + 1) + sma * load(lagged, row + 2)
        from_ma = ma1 * error1 + ma2 * error2
        a = value - from_season
        w = a - from_level
        u = w - from_ar
        z = u - from_lags
        error = z - from_ma
        gap = is_gap(value)
        if any_lane(gap):  # There the prediction stands in for the value: the cascade runs backwards from no error.
            error = where(gap, 0, error)
            z = where(gap, from_ma, z)
            u = where(gap, z + from_lags, u)
            w = where(gap, u + from_ar, w)
            a = where(gap, w + from_level, a)
            value = where(gap, a + from_season, value)
        store(lagged, row, value)
        store(lagged, row + 1, u)
        store(lagged, row + 2, z)
        row = row + PER_PHASE if row + PER_PHASE < len(lagged) else 0
        a1, w1, w2, error1, error2 = a, w, w1, error, error1
        store(out, t, value - error if predicting else error)
    store(state, 0, a1)
    store(state, 1, w1)
    store(state, 2, w2)
    store(state, 3, error1)
    store(state, 4, error2)

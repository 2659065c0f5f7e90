"""Exponential smoothing in error-correction form (Hyndman et al., 2008).

A step cannot begin before the last one's error is known. So the state holds what is expected of the coming period,

    base = level + phi trend        growth = phi trend

and one error leads to the next through a subtraction and a multiply-add.
"""

import numpy as np

from shelfcast.core.jit import inner
from shelfcast.pipeline.models.kernels.lanes import any_lane, is_gap, load, store, where

# The columns of the parameters. BETA is a share of alpha and GAMMA a share of 1 - alpha, which makes the usual
# region a box. MULTIPLICATIVE is 0 or 1, and the same for all the series of a call.
ALPHA, BETA, GAMMA, PHI, LEVEL, TREND, MULTIPLICATIVE = range(7)
# A state is the base, the growth, and the seasonal state of each phase.
HEAD, PER_PHASE = 2, 1

# Keeps states that decay over a run of zeros out of the denormal range, where some CPUs are a hundred times slower.
_TINY = 1e-10
_LEAST_DIVISOR = 1e-3


@inner
def start(x: np.ndarray, seed: np.ndarray, state: np.ndarray) -> None:
    """`seed` holds the seasonal state of each phase."""
    growth = load(x, PHI) * load(x, TREND)
    store(state, 0, load(x, LEVEL) + growth)
    store(state, 1, growth)
    for phase in range(len(seed)):
        store(state, HEAD + phase, load(seed, phase))


@inner
def recursion(x: np.ndarray, y: np.ndarray, state: np.ndarray, done: int, out: np.ndarray, predicting: bool) -> None:
    alpha, phi = load(x, ALPHA), load(x, PHI)
    to_growth, to_season = phi * load(x, BETA) * alpha, load(x, GAMMA) * (1 - alpha)
    to_base = alpha + to_growth
    multiplicative = any_lane(load(x, MULTIPLICATIVE) > 0)
    base, growth = load(state, 0), load(state, 1)
    row = HEAD + done % (len(state) - HEAD)
    for t in range(len(y)):
        value, seasonal = load(y, t), load(state, row)
        growth = phi * growth + _TINY
        if multiplicative:
            predicted = base * seasonal
            error = where(is_gap(value), 0, value - predicted)
            shock = error * (1 / where(seasonal > _LEAST_DIVISOR, seasonal, _LEAST_DIVISOR))
            seasonal += to_season * error / where(base > _LEAST_DIVISOR, base, _LEAST_DIVISOR)
        else:
            predicted = base + seasonal
            shock = error = where(is_gap(value), 0, value - seasonal - base)
            seasonal += to_season * error
        base = base + growth + to_base * shock
        growth += to_growth * shock
        if len(state) > HEAD + 1:
            store(state, row, seasonal)
            row = row + 1 if row + 1 < len(state) else HEAD
        store(out, t, predicted if predicting else error)
    store(state, 0, base)
    store(state, 1, growth)

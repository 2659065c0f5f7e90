"""Exponential smoothing in error-correction form (Hyndman et al., 2008)."""

import numpy as np

from shelfcast.core.jit import inner, kernel
from shelfcast.pipeline.models.kernels.lanes import Lanes, any_lane, full, is_gap, load, store, where
from shelfcast.pipeline.models.kernels.optimiser import advancer, minimiser, starter

# The columns of the parameters. BETA is a share of alpha and GAMMA a share of 1 - alpha, which makes the usual
# region a box. MULTIPLICATIVE is 0 or 1, and the same for all the series of a call.
ALPHA, BETA, GAMMA, PHI, LEVEL, TREND, MULTIPLICATIVE = range(7)
# A state is the level, the trend, and the seasonal state of each phase.
HEAD, PER_PHASE = 2, 1

# Keeps states that decay over a run of zeros out of the denormal range, where some CPUs are a hundred times slower.
_TINY = 1e-10
_LEAST_DIVISOR = 1e-3


@inner
def _start(x: np.ndarray, seed: np.ndarray, room: np.ndarray) -> np.ndarray:
    """`seed` holds the seasonal state of each phase."""
    store(room, 0, load(x, LEVEL))
    store(room, 1, load(x, TREND))
    for phase in range(len(seed)):
        store(room, HEAD + phase, load(seed, phase))
    return room[: HEAD + len(seed)]


@inner
def _recursion(x: np.ndarray, y: np.ndarray, state: np.ndarray, done: int, out: np.ndarray, predicting: bool) -> Lanes:
    alpha, phi = load(x, ALPHA), load(x, PHI)
    beta, gamma = load(x, BETA) * alpha, load(x, GAMMA) * (1 - alpha)
    multiplicative = any_lane(load(x, MULTIPLICATIVE) > 0)
    level, trend, season = load(state, 0), load(state, 1), state[HEAD:]
    phase = done % len(season)
    loss = full(0)
    for t in range(len(y)):
        value, seasonal = load(y, t), load(season, phase)
        trend = phi * trend + _TINY
        level += trend
        predicted = level * seasonal if multiplicative else level + seasonal
        error = where(is_gap(value), 0, value - predicted)
        if multiplicative:
            shock = error * (1 / where(seasonal > _LEAST_DIVISOR, seasonal, _LEAST_DIVISOR))
            seasonal += gamma * error / where(level > _LEAST_DIVISOR, level, _LEAST_DIVISOR)
        else:
            shock = error
            seasonal += gamma * error
        level += alpha * shock
        trend += beta * shock
        loss += error * error
        if len(season) > 1:
            store(season, phase, seasonal)
            phase = phase + 1 if phase + 1 < len(season) else 0
        store(out, t, predicted if predicting else error)
    store(state, 0, level)
    store(state, 1, trend)
    return loss


_minimise, _start_all, _advance = minimiser(_start, _recursion), starter(_start), advancer(_recursion, HEAD, PER_PHASE)


@kernel
def fit(*arguments: np.ndarray) -> np.ndarray:
    """See `minimiser`."""
    return _minimise(*arguments)


@kernel
def start(*arguments: np.ndarray) -> None:
    """See `starter`."""
    _start_all(*arguments)


@kernel
def advance(*arguments: np.ndarray) -> None:
    """See `advancer`."""
    _advance(*arguments)

"""One least-squares optimiser for every model family: Levenberg-Marquardt within bounds, a series to a lane.

A family supplies `recursion(x, y, seed, scratch, out, predicting) -> sum of squared errors`. All its arrays are
(rows, LANES): parameters `x`, values `y` with NaN in gaps, the states before the first period `seed`, and working space
of `SCRATCH` times the rows of `seed`. It writes one-step errors to `out` (0 in a gap), or predictions if `predicting`.

Each series starts in row 0 of its lane, and gaps pad its end. So any lengths share a batch, and a forecast is the
prediction over trailing gaps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from shelfcast.core.jit import inner
from shelfcast.pipeline.models.kernels.lanes import LANES, Lanes, any_lane, full, load, store, unless, where

SCRATCH = 3

_MAX_ITERATIONS, _MAX_ATTEMPTS = 20, 4
# A lane stops when a step gains less than this in -2 log likelihood: far below the 2 that AICc charges a parameter.
_TOLERANCE = 0.1
# The step of the finite differences. Parameters and values are near 1, and this is about the root of float32's step.
_NUDGE = 5e-4


@inner
def _batch(rows: int) -> np.ndarray:
    """An empty (rows, LANES) array whose rows each fill one cache line."""
    memory = np.empty((rows + 1) * LANES, np.float32)
    skip = np.int64(-memory.ctypes.data % 64) // 4
    return memory[skip : skip + rows * LANES].reshape(rows, LANES)


@inner
def _gather(table: np.ndarray, rows: np.ndarray, batch: np.ndarray) -> None:
    for lane in range(LANES):
        row = rows[min(lane, len(rows) - 1)]
        for column in range(table.shape[1]):
            batch[column, lane] = table[row, column]


@inner
def _gather_series(values: np.ndarray, first: np.ndarray, rows: np.ndarray, batch: np.ndarray, ahead: int) -> int:
    """Put each series at the top of its lane, and return the rows in use. Spare lanes repeat the last series."""
    length = 0
    for row in rows:
        length = max(length, values.shape[1] - first[row] + ahead)
    for lane in range(LANES):
        row = rows[min(lane, len(rows) - 1)]
        series = values[row, first[row] :]
        for t in range(len(series)):
            batch[t, lane] = series[t]
        for t in range(len(series), length):
            batch[t, lane] = np.nan
    return length


@inner
def _dot(left: np.ndarray, right: np.ndarray, length: int) -> Lanes:
    # Two sums hide the latency of the additions. A period's parity picks its sum, whatever the batch's length.
    even = odd = full(0)
    for t in range(0, length - 1, 2):
        even += load(left, t) * load(right, t)
        odd += load(left, t + 1) * load(right, t + 1)
    if length % 2:
        even += load(left, length - 1) * load(right, length - 1)
    return even + odd


@inner
def _solve(
    normal: np.ndarray, gradient: np.ndarray, moves: np.ndarray, damping: Lanes, work: np.ndarray, k: int
) -> None:
    """Solve the damped normal equations of `k` parameters by elimination. The step lands in `work[i, k]`."""
    for i in range(k):
        row, free = work[i], load(moves, i) > 0
        for j in range(i + 1, k):
            store(row, j, where(free & (load(moves, j) > 0), load(normal[j], i), 0))
        store(row, i, where(free, load(normal[i], i) * (1 + damping) + 1e-20, 1))
        store(row, k, where(free, 0 - load(gradient, i), 0))
    for i in range(k):
        for j in range(i + 1, k):
            ratio = load(work[i], j) / load(work[i], i)
            for column in range(j, k + 1):
                store(work[j], column, load(work[j], column) - ratio * load(work[i], column))
    for i in range(k - 1, -1, -1):
        step = load(work[i], k)
        for j in range(i + 1, k):
            step -= load(work[i], j) * load(work[j], k)
        store(work[i], k, step / load(work[i], i))


@inner
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        store(target, row, load(source, row))


def _inner_of(recursion: Any) -> Callable[[Any], Any]:
    """`inner`, under a name that has the family in it.

    numba tells functions of one name apart by a counter that each process starts anew. Of two that were cached by
    different processes with the same count, it would run the first that it loads in place of both.
    """

    def renamed(function: Any) -> Any:
        function.__qualname__ = f"{recursion.__module__}.{function.__name__}"
        return inner(function)

    return renamed


def minimiser(recursion: Any) -> Any:
    """`minimise(values, first, rows, seeds, parameters, lower, upper) -> losses` for a family's recursion.

    Every argument but `rows` has a row per series, and `rows` says which to fit, in batches of neighbours. `parameters`
    holds the starting point and receives the result. A parameter with equal bounds is fixed.
    """

    @_inner_of(recursion)
    def descend(
        x: np.ndarray, low: np.ndarray, high: np.ndarray, y: np.ndarray, seed: np.ndarray, columns: np.ndarray
    ) -> Lanes:
        size, length = len(x), len(y)
        trial, gradient, moves, scratch = _batch(size), _batch(size), _batch(size), _batch(SCRATCH * len(seed))
        normal = _batch(size * size).reshape(size, size, LANES)
        work = _batch(size * (size + 1)).reshape(size, size + 1, LANES)
        errors, trial_errors, varied = columns[size], columns[size + 1], np.empty(size, np.int64)
        observed = full(0)
        for t in range(length):
            observed += where(load(y, t) < np.inf, 1, 0)
        loss, damping = recursion(x, y, seed, scratch, errors, np.False_), full(1e-3)
        running = loss > 0
        for _ in range(_MAX_ITERATIONS):
            k = 0
            for j in range(size):
                value, free = load(x, j), running & (load(low, j) < load(high, j))
                if not any_lane(free):
                    continue
                nudge, slope = where(value + _NUDGE > load(high, j), -_NUDGE, _NUDGE), columns[k]
                _copy(x, trial)
                store(trial, j, where(free, value + nudge, value))
                recursion(trial, y, seed, scratch, slope, np.False_)
                per_unit = 1 / nudge
                for t in range(length):
                    store(slope, t, (load(slope, t) - load(errors, t)) * per_unit)
                for i in range(k + 1):
                    store(normal[k], i, _dot(slope, columns[i], length))
                uphill = _dot(slope, errors, length)
                pinned = ((value <= load(low, j)) & (uphill > 0)) | ((value >= load(high, j)) & (uphill < 0))
                store(gradient, k, uphill)
                store(moves, k, where(unless(free, pinned), 1, 0))
                varied[k] = j
                k += 1
            trying, before, enough = running, loss, loss * _TOLERANCE / observed
            for _ in range(_MAX_ATTEMPTS):
                _solve(normal, gradient, moves, damping, work, k)
                _copy(x, trial)
                for i in range(k):
                    j = varied[i]
                    value = load(x, j) + load(work[i], k)
                    value = where(value > load(low, j), value, load(low, j))
                    store(trial, j, where(value < load(high, j), value, load(high, j)))
                trial_loss = recursion(trial, y, seed, scratch, trial_errors, np.False_)
                better = trying & (trial_loss < loss)
                for j in range(size):
                    store(x, j, where(better, load(trial, j), load(x, j)))
                for t in range(length):
                    store(errors, t, where(better, load(trial_errors, t), load(errors, t)))
                damping = where(better, damping * 0.25, where(trying, damping * 8 + 0.1, damping))
                trying = unless(trying, trial_loss < loss + enough)
                loss = where(better, trial_loss, loss)
                if not any_lane(trying):
                    break
            running = running & (before - loss > enough)
            if not any_lane(running):
                break
        return loss

    @_inner_of(recursion)
    def minimise(
        values: np.ndarray,
        first: np.ndarray,
        rows: np.ndarray,
        seeds: np.ndarray,
        parameters: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
    ) -> np.ndarray:
        size, periods = parameters.shape[1], values.shape[1]
        x, low, high, loss = _batch(size), _batch(size), _batch(size), _batch(1)
        y, seed = _batch(periods), _batch(seeds.shape[1])
        columns = _batch((size + 2) * periods).reshape(size + 2, periods, LANES)
        losses = np.full(len(values), np.inf)
        for begin in range(0, len(rows), LANES):
            batch = rows[begin : begin + LANES]
            length = _gather_series(values, first, batch, y, np.int64(0))
            _gather(seeds, batch, seed)
            _gather(parameters, batch, x)
            _gather(lower, batch, low)
            _gather(upper, batch, high)
            store(loss, 0, descend(x, low, high, y[:length], seed, columns))
            for lane, row in enumerate(batch):
                losses[row] = loss[0, lane]
                for j in range(size):
                    parameters[row, j] = x[j, lane]
        return losses

    return minimise


def predictor(recursion: Any) -> Any:
    """`predict(values, first, rows, seeds, parameters, out)` for a family's recursion.

    `out` is (series, history and horizon): it receives one-step predictions from `first` on, then the forecasts.
    """

    @_inner_of(recursion)
    def predict(
        values: np.ndarray,
        first: np.ndarray,
        rows: np.ndarray,
        seeds: np.ndarray,
        parameters: np.ndarray,
        out: np.ndarray,
    ) -> None:
        x, seed, scratch = _batch(parameters.shape[1]), _batch(seeds.shape[1]), _batch(SCRATCH * seeds.shape[1])
        y, predicted = _batch(out.shape[1]), _batch(out.shape[1])
        for begin in range(0, len(rows), LANES):
            batch = rows[begin : begin + LANES]
            length = _gather_series(values, first, batch, y, out.shape[1] - values.shape[1])
            _gather(seeds, batch, seed)
            _gather(parameters, batch, x)
            recursion(x, y[:length], seed, scratch, predicted, np.True_)
            for lane, row in enumerate(batch):
                path = out[row, first[row] :]
                for t in range(len(path)):
                    path[t] = predicted[t, lane]

    return predict

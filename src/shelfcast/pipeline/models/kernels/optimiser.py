"""One least-squares optimiser for every model family: Levenberg-Marquardt within bounds, a series to a lane.

A family supplies two functions, whose arrays are all (rows, LANES):

- `start(x, seed, room) -> state` makes the state before the first period, in the first rows of `room`, from the
  parameters `x` and the seasonal `seed`. A state is a head, and then a ring with some rows for each phase.
- `recursion(x, y, state, done, out, predicting) -> sum of squared errors` carries a state that has seen `done` periods
  through the values `y`, with NaN in gaps. It writes one-step errors to `out` (0 in a gap), or predictions if
  `predicting`.

Each series starts in row 0 of its lane, and gaps pad its end. So any lengths share a batch, and a forecast is the
prediction over gaps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from shelfcast.core.jit import inner
from shelfcast.pipeline.models.kernels.lanes import LANES, Lanes, any_lane, full, load, store, unless, where

_MAX_ITERATIONS, _MAX_ATTEMPTS = 20, 4
# A lane stops when a step gains less than this in -2 log likelihood: far below the 2 that AICc charges a parameter.
_TOLERANCE = 0.1
_MOST_DAMPING = 100
# The step of the finite differences. Parameters and values are near 1, and this is about the root of float32's step.
_NUDGE = 5e-4


@inner
def _batch(rows: int) -> np.ndarray:
    """An empty (rows, LANES) array whose rows each fill one cache line."""
    memory = np.empty((rows + 1) * LANES, np.float32)
    skip = np.int64(-memory.ctypes.data % 64) // 4
    return memory[skip : skip + rows * LANES].reshape(rows, LANES)


@inner
def _room(seed: np.ndarray) -> np.ndarray:
    """For any family's state."""
    return _batch(3 * len(seed) + 2)


@inner
def _gather(table: np.ndarray, rows: np.ndarray, batch: np.ndarray) -> None:
    for lane in range(LANES):
        row = rows[min(lane, len(rows) - 1)]
        for column in range(table.shape[1]):
            batch[column, lane] = table[row, column]


@inner
def _gather_series(values: np.ndarray, first: np.ndarray, rows: np.ndarray, batch: np.ndarray) -> int:
    """Put each series at the top of its lane, and return the rows in use. Spare lanes repeat the last series."""
    length = 0
    for row in rows:
        length = max(length, values.shape[1] - first[row])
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


def minimiser(start: Any, recursion: Any) -> Any:
    """`minimise(values, first, rows, seeds, parameters, lower, upper) -> losses` for a family's recursion.

    Every argument but `rows` has a row per series, and `rows` says which to fit, in batches of neighbours. `parameters`
    holds the starting point and receives the result. A parameter with equal bounds is fixed.
    """

    @_inner_of(recursion)
    def descend(
        x: np.ndarray, low: np.ndarray, high: np.ndarray, y: np.ndarray, seed: np.ndarray, columns: np.ndarray
    ) -> Lanes:
        size, length = len(x), len(y)
        trial, gradient, moves = _batch(size), _batch(size), _batch(size)
        room, none = _room(seed), np.int64(0)
        normal = _batch(size * size).reshape(size, size, LANES)
        work = _batch(size * (size + 1)).reshape(size, size + 1, LANES)
        errors, trial_errors, varied = columns[size], columns[size + 1], np.empty(size, np.int64)
        observed = full(0)
        for t in range(length):
            observed += where(load(y, t) < np.inf, 1, 0)
        loss = recursion(x, y, start(x, seed, room), none, errors, np.False_)
        damping = full(1e-3)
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
                recursion(trial, y, start(trial, seed, room), none, slope, np.False_)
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
                trial_loss = recursion(trial, y, start(trial, seed, room), none, trial_errors, np.False_)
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
            # A lane whose every step overshot has not converged. It goes on with the damping that it has reached.
            running = running & ((before - loss > enough) | (trying & (damping < _MOST_DAMPING)))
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
            length = _gather_series(values, first, batch, y)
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


def starter(start: Any) -> Any:
    """`start_all(seeds, parameters, states)`, which writes each series' state before its first period."""

    @_inner_of(start)
    def start_all(seeds: np.ndarray, parameters: np.ndarray, states: np.ndarray) -> None:
        x, seed = _batch(parameters.shape[1]), _batch(seeds.shape[1])
        room, rows = _room(seed), np.arange(len(states))
        for begin in range(0, len(rows), LANES):
            batch = rows[begin : begin + LANES]
            _gather(seeds, batch, seed)
            _gather(parameters, batch, x)
            state = start(x, seed, room)
            for lane, row in enumerate(batch):
                for j in range(len(state)):
                    states[row, j] = state[j, lane]

    return start_all


def advancer(recursion: Any, head: int, per_phase: int) -> Any:
    """`advance(values, first, rows, parameters, states, out)` for a family's recursion and the layout of its state.

    It carries the `states` of these `rows` through their `values` from `first` on, in place, and writes the one-step
    predictions to `out`. A state's ring always begins with the phase that comes next.
    """

    @_inner_of(recursion)
    def advance(
        values: np.ndarray,
        first: np.ndarray,
        rows: np.ndarray,
        parameters: np.ndarray,
        states: np.ndarray,
        out: np.ndarray,
    ) -> None:
        periods, ring = values.shape[1], states.shape[1] - head
        x, state = _batch(parameters.shape[1]), _batch(states.shape[1])
        y, predicted = _batch(periods), _batch(periods)
        for begin in range(0, len(rows), LANES):
            batch = rows[begin : begin + LANES]
            longest = _gather_series(values, first, batch, y)
            _gather(parameters, batch, x)
            _gather(states, batch, state)
            done = np.int64(0)
            # The lanes' series end at different steps, and each state is taken before the padding moves it on.
            while done < longest:
                stop = longest
                for row in batch:
                    if done < periods - first[row] < stop:
                        stop = periods - first[row]
                recursion(x, y[done:stop], state, done, predicted[done:stop], np.True_)
                done = stop
                for lane, row in enumerate(batch):
                    if periods - first[row] == done:
                        for j in range(head):
                            states[row, j] = state[j, lane]
                        for j in range(ring):
                            states[row, head + j] = state[head + (j + per_phase * done) % ring, lane]
                        for t in range(done):
                            out[row, first[row] + t] = predicted[t, lane]

    return advance

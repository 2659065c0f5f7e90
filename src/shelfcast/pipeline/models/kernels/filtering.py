"""Running a family's recursion at given parameters: over a history, over later periods, or over a horizon of gaps."""

import numpy as np

from shelfcast.core.jit import kernel
from shelfcast.pipeline.models.kernels import families
from shelfcast.pipeline.models.kernels.batches import batch, put, take
from shelfcast.pipeline.models.kernels.families import Family
from shelfcast.pipeline.models.kernels.lanes import LANES


def _usual(array: np.ndarray) -> np.ndarray:
    """The one array type that the kernels are compiled for. A stored run's read-only arrays would need another."""
    return np.require(array, np.float32, ["C", "W"])


@kernel(allocates=False)
def _start(
    code: int, seeds: np.ndarray, parameters: np.ndarray, states: np.ndarray, batches: tuple[np.ndarray, ...]
) -> None:
    seed, x, state = batches
    for begin in range(0, len(states), LANES):
        lanes = min(LANES, len(states) - begin)
        for lane in range(lanes):
            put(seeds[begin + lane], seed, lane)
            put(parameters[begin + lane], x, lane)
        families.start(code, x, seed, state)
        for lane in range(lanes):
            take(state, lane, states[begin + lane])


def start(family: Family, seeds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Each series' state before its first period."""
    states = np.empty((len(seeds), family.state_size(seeds)), np.float32)
    batches = tuple(batch(array.shape[1]) for array in (seeds, parameters, states))
    _start(family.code, _usual(seeds), _usual(parameters), states, batches)
    return states


@kernel(allocates=False)
def _advance(
    family: tuple[int, ...],
    values: np.ndarray,
    first: np.ndarray,
    rows: np.ndarray,
    parameters: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
    batches: tuple[np.ndarray, ...],
) -> None:
    code, head, per_phase, _ = family
    y, x, state, predicted = batches
    periods, ring = values.shape[1], len(state) - head
    for begin in range(0, len(rows), LANES):
        some = rows[begin : begin + LANES]
        # Spare lanes keep an earlier series, or zeros.
        for lane in range(len(some)):
            row = some[lane]
            put(values[row, first[row] :], y, lane)
            put(parameters[row], x, lane)
            put(states[row], state, lane)
        done = np.int64(0)
        # The lanes' series end at different steps, and each state is taken before the padding moves it on.
        while True:
            stop = periods + 1
            for row in some:
                if done < periods - first[row] < stop:
                    stop = periods - first[row]
            if stop > periods:
                break
            families.recursion(code, x, y[done:stop], state, done, predicted[done:stop], np.True_)
            done = stop
            turned = per_phase * done % ring
            for lane in range(len(some)):
                row = some[lane]
                if periods - first[row] == done:
                    take(state, lane, states[row, :head])
                    take(state[head + turned :], lane, states[row, head : head + ring - turned])
                    take(state[head:], lane, states[row, head + ring - turned :])
                    take(predicted, lane, out[row, first[row] :])


def advance(
    family: Family,
    values: np.ndarray,
    first: np.ndarray,
    rows: np.ndarray,
    parameters: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
) -> None:
    """Carry the `states` of these `rows` through their `values` from `first` on, in place.

    The one-step predictions go to `out`. A state's ring always begins with the phase that comes next.
    """
    if len(rows):
        values, parameters = _usual(values), _usual(parameters)
        batches = tuple(batch(array.shape[1]) for array in (values, parameters, states, out))
        _advance(tuple(family), values, first, rows, parameters, states, out, batches)

"""Moving series into the lanes of a batch, which is a (rows, LANES) array, and out again."""

import math

import numpy as np

from shelfcast.core.jit import inner
from shelfcast.pipeline.models.kernels.lanes import LANES


def batch(*shape: int) -> np.ndarray:
    """Zeros of (*shape, LANES), with each row on one cache line."""
    size = math.prod(shape) * LANES
    memory = np.zeros(size + LANES, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    return memory[skip : skip + size].reshape(*shape, LANES)


@inner
def put(values: np.ndarray, target: np.ndarray, lane: int) -> None:
    """Put the values at the top of a lane, and gaps below them."""
    for row in range(len(values)):
        target[row, lane] = values[row]
    for row in range(len(values), len(target)):
        target[row, lane] = np.nan


@inner
def take(source: np.ndarray, lane: int, values: np.ndarray) -> None:
    for row in range(len(values)):
        values[row] = source[row, lane]

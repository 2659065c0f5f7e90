"""The model families that the optimiser serves. It is compiled once for all of them.

A family supplies two functions, whose arrays are all (rows, LANES):

- `start(x, seed, state)` writes the state before the first period, from the parameters `x` and the seasonal `seed`.
  A state is a head, and then a ring with some rows for each phase.
- `recursion(x, y, state, done, out, predicting)` carries a state that has seen `done` periods through the values `y`,
  with NaN in gaps. It writes one-step errors to `out` (0 in a gap), or predictions if `predicting`.

Each series starts in row 0 of its lane, and gaps pad its end. So any lengths share a batch, and a forecast is the
prediction over gaps.
"""

from typing import NamedTuple

import numpy as np

from shelfcast.core.jit import inline
from shelfcast.pipeline.models.kernels import ets, sarima


class Family(NamedTuple):
    code: int
    head: int
    per_phase: int
    seed_beyond_phases: int

    def state_size(self, seeds: np.ndarray) -> int:
        return self.head + self.per_phase * (seeds.shape[1] - self.seed_beyond_phases)


_ETS, _SARIMA = range(2)
ETS, SARIMA = Family(_ETS, ets.HEAD, ets.PER_PHASE, 0), Family(_SARIMA, sarima.HEAD, sarima.PER_PHASE, 1)


@inline
def start(code: int, x: np.ndarray, seed: np.ndarray, state: np.ndarray) -> None:
    if code == _ETS:
        ets.start(x, seed, state)
    else:
        sarima.start(x, seed, state)


@inline
def recursion(
    code: int, x: np.ndarray, y: np.ndarray, state: np.ndarray, done: int, out: np.ndarray, predicting: bool
) -> None:
    if code == _ETS:
        ets.recursion(x, y, state, done, out, predicting)
    else:
        sarima.recursion(x, y, state, done, out, predicting)

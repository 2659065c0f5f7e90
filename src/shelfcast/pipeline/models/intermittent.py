"""TSB (Teunter, Syntetos and Babai, 2011), which `auto` adds for slow sellers.

Unlike Croston's method it is unbiased, and its forecast fades when sales stop.
"""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.jit import kernel
from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Model

_SIZE_SMOOTHING, _CHANCE_SMOOTHING = 0.1, 0.05
# TSB starts from its first value, which is always a sale. This many periods are enough to forget that start.
_PERIODS = 200


@kernel(allocates=False)
def _tsb(values: np.ndarray, rows: np.ndarray, latest: np.ndarray, rates: np.ndarray) -> None:
    """The smoothed chance of a sale times its smoothed size. These rows must have a value; `latest` is scratch."""
    for row in rows:
        count = 0
        for t in range(values.shape[1] - 1, -1, -1):
            if count < _PERIODS and not np.isnan(values[row, t]):
                latest[count] = values[row, t]
                count += 1
        # A shorter history is led in by copies of itself.
        for age in range(count, _PERIODS):
            latest[age] = latest[age - count]
        chance, size = 1.0 * (latest[_PERIODS - 1] > 0), 0.0
        for age in range(_PERIODS - 1, -1, -1):
            chance += _CHANCE_SMOOTHING * ((latest[age] > 0) - chance)
            if latest[age] > 0:
                size += (_SIZE_SMOOTHING if size else 1) * (latest[age] - size)
        rates[row] = chance * size


@dataclass(frozen=True, eq=False)
class FittedTsb(Fitted):
    rates: np.ndarray

    def labels(self) -> list[str]:
        return ["TSB"] * len(self.rates)

    def parameters(self, scale: np.ndarray) -> dict[str, np.ndarray]:
        return {"rate": self.rates * scale}

    def forecast(self, horizon: int) -> np.ndarray:
        return self.rates[:, None].astype(np.float32).repeat(horizon, axis=1)


class Tsb(Model):
    name = "tsb"
    fitted = FittedTsb

    def suits(self, history: History) -> np.ndarray:
        return history.intermittent & (history.observed > 0)

    def fit(self, history: History) -> Estimate:
        rates = np.full(len(history), np.nan)
        _tsb(history.values, np.flatnonzero(self.suits(history)), np.empty(_PERIODS), rates)
        return Estimate(FittedTsb(rates))

"""statsforecast's TSB, which `auto` adds for slow sellers. Unlike Croston's it is unbiased, and fades with sales."""

from dataclasses import dataclass

import numpy as np

from shelfcast.pipeline.models.interface import History, Model

_SIZE_SMOOTHING, _CHANCE_SMOOTHING = 0.1, 0.05
# TSB starts from its first value, and a series starts with a sale. After so many periods that start is forgotten.
_PERIODS = 200


@dataclass(frozen=True, eq=False)
class FittedTsb:
    history: History
    rates: np.ndarray

    @property
    def labels(self) -> list[str]:
        return ["TSB"] * len(self.history)

    @property
    def failures(self) -> dict[int, str]:
        return {}

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {"rate": self.rates * self.history.scale}

    def predict(self, horizon: int) -> np.ndarray:
        out = np.full((len(self.history), self.history.values.shape[1] + horizon), np.nan, np.float32)
        out[:, -horizon:] = self.rates[:, None]
        return out


class Tsb(Model):
    name = "tsb"

    def suits(self, history: History) -> np.ndarray:
        return history.slow & (history.observed > 0)

    def fit(self, history: History) -> FittedTsb:
        rates, rows = np.full(len(history), np.nan), np.flatnonzero(self.suits(history))
        if len(rows):
            from statsforecast.models import TSB  # It takes seconds to import.

            model = TSB(_SIZE_SMOOTHING, _CHANCE_SMOOTHING)
            for row in rows:
                values = history.values[row]
                sales = np.maximum(values[~np.isnan(values)][-_PERIODS:], 0, dtype=float)
                # A shorter history is led in by copies of itself.
                sales = sales if len(sales) == _PERIODS else np.resize(sales[::-1], _PERIODS)[::-1].copy()
                rates[row] = model.forecast(sales, 1)["mean"][0]
        return FittedTsb(history, rates)

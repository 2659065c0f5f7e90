"""statsforecast's TSB, which `auto` adds for slow sellers. Unlike Croston's it is unbiased, and fades with sales."""

from dataclasses import dataclass

import numpy as np

from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Model

_SIZE_SMOOTHING, _CHANCE_SMOOTHING = 0.1, 0.05
# TSB starts from its first value, and a series starts with a sale. After so many periods that start is forgotten.
_PERIODS = 200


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
        rows = np.flatnonzero(self.suits(history))
        if len(rows):
            from statsforecast.models import TSB  # It takes seconds to import.

            model = TSB(_SIZE_SMOOTHING, _CHANCE_SMOOTHING)
            for row in rows:
                values = history.values[row]
                sales = np.maximum(values[~np.isnan(values)][-_PERIODS:], 0, dtype=float)
                # A shorter history is led in by copies of itself.
                sales = sales if len(sales) == _PERIODS else np.resize(sales[::-1], _PERIODS)[::-1].copy()
                rates[row] = model.forecast(sales, 1)["mean"][0]
        return Estimate(FittedTsb(rates))

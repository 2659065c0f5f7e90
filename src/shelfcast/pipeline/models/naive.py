"""Seasonal naive: each period repeats the last known value of its phase."""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.jit import kernel
from shelfcast.pipeline.models.interface import History, Model


@kernel
def repeat_last_season(values: np.ndarray, season: int, horizon: int) -> np.ndarray:
    """(series, history and horizon). A phase that has had no value yet takes the series' latest."""
    out, last = np.empty((len(values), values.shape[1] + horizon), values.dtype), np.empty(season, values.dtype)
    for i in range(len(values)):
        last[:], latest, phase = np.nan, np.nan, 0
        for t in range(out.shape[1]):
            out[i, t] = latest if np.isnan(last[phase]) else last[phase]
            if t < values.shape[1] and not np.isnan(values[i, t]):
                last[phase] = latest = values[i, t]
            phase = phase + 1 if phase + 1 < season else 0
    return out


@dataclass(frozen=True, eq=False)
class FittedSeasonalNaive:
    history: History

    @property
    def labels(self) -> list[str]:
        return [SeasonalNaive.name] * len(self.history)

    @property
    def failures(self) -> dict[int, str]:
        return {}

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {}

    def predict(self, horizon: int) -> np.ndarray:
        return repeat_last_season(self.history.values, self.history.season, horizon)


class SeasonalNaive(Model):
    name = "seasonal-naive"

    def fit(self, history: History) -> FittedSeasonalNaive:
        return FittedSeasonalNaive(history)

"""Seasonal naive: each period repeats the last known value of its phase."""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.jit import kernel
from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Model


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
class FittedSeasonalNaive(Fitted):
    last_season: np.ndarray
    """(series, phases), from the one that comes next."""

    def forecast(self, horizon: int) -> np.ndarray:
        return self.last_season[:, np.arange(horizon) % self.last_season.shape[1]]


class SeasonalNaive(Model):
    name = "seasonal-naive"
    fitted = FittedSeasonalNaive

    def fit(self, history: History) -> Estimate:
        m = history.season
        path = repeat_last_season(history.values, m, m)
        return Estimate(FittedSeasonalNaive(path[:, -m:].copy()), path[:, :-m])

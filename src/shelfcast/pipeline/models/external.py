"""Another library's model behind our interface: one series at a time, in a helper process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.core import isolated
from shelfcast.core.timeline import YEAR_DAYS, Timeline
from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Model

_LEAST_EFFECT = 0.05


@dataclass(frozen=True, eq=False)
class DatedSeries:
    """One series from its first value on, with its effects left in. All but `sales` run through the horizon."""

    sales: np.ndarray
    dates: pd.DatetimeIndex
    effects: np.ndarray
    numbers: dict[str, np.ndarray]
    categories: dict[str, np.ndarray]
    occasions: dict[str, np.ndarray]
    seasons: dict[int, float]
    """The seasons that its history holds twice: each length in periods, with that length in days."""
    yearly: bool

    @classmethod
    def of(cls, history: History, row: int) -> Self:
        context = history.context
        assert context
        first, origin = history.first[row], history.values.shape[1]
        timeline = context.timeline
        effects = context.effects[row, first:]
        sales = history.values[row, first:] * history.scale[row] * effects[: origin - first]
        numbers, categories, occasions = (
            {name: values[row, first:] for name, values in arrays.items()}
            for arrays in (context.numbers, context.categories, context.occasions)
        )
        seasons = {m: _days(m, timeline) for m in timeline.seasons if 1 < m <= len(sales) / 2}
        yearly = context.yearly and len(sales) >= 2 * timeline.per_year and max(seasons.values(), default=0) < 360
        return cls(
            sales=sales,
            dates=context.dates[first:],
            effects=effects,
            numbers=numbers,
            categories=categories,
            occasions=occasions,
            seasons=seasons,
            yearly=yearly,
        )

    def without_effects(self, forecast: np.ndarray) -> np.ndarray:
        """The forecast with the effects divided out, so that it can be averaged with the other models'."""
        return forecast / np.maximum(self.effects[len(self.sales) :][: len(forecast)], _LEAST_EFFECT)


def _days(periods: int, timeline: Timeline) -> float:
    return YEAR_DAYS if periods == round(timeline.per_year) else periods * YEAR_DAYS / timeline.per_year


@dataclass(frozen=True, eq=False)
class FittedExternal(Fitted):
    """Such a model's own state could be kept only as a pickle, so its forecast stands in for it."""

    path: np.ndarray
    """(series, horizon)"""

    def forecast(self, horizon: int) -> np.ndarray:
        beyond = max(horizon - self.path.shape[1], 0)
        return np.pad(self.path[:, :horizon], ((0, 0), (0, beyond)), constant_values=np.nan)


class External(Model):
    external = True
    fitted = FittedExternal

    def forecast_each(
        self, history: History, forecaster: Callable[..., np.ndarray], arguments: Callable[[int], Any], seconds: float
    ) -> Estimate:
        """Call `forecaster` with each row's `arguments` and the horizon. It gives sales, and has `seconds` to do so."""
        path = np.full((len(history), history.horizon), np.nan, np.float32)
        failures = {}
        for row in range(len(history)):
            try:
                forecast = isolated.call(forecaster, *arguments(row), history.horizon, seconds=seconds)
            except isolated.CallError as error:
                failures[row] = f"{self.name} failed: {error}"
            else:
                with np.errstate(all="ignore"):
                    path[row] = forecast / history.scale[row]
        return Estimate(FittedExternal(path), failures=failures)

"""A random forest for each series, on its lags and drivers. It forecasts every step directly."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.pipeline.models.external import DatedSeries, External
from shelfcast.pipeline.models.interface import Estimate, History

_TREES = 60
_EXAMPLES = 2000
_DRAWN_SHARE = 0.7
_LEAST_VALUES = 8


def _features(series: DatedSeries, origins: np.ndarray, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each period as seen from its origin: the features, and the recent size that sales are relative to."""
    sales, season = pd.Series(series.sales), min(series.seasons, default=1)
    long = max(8 * season, 12) if season <= 24 else season

    def recent(values: pd.Series, count: int) -> np.ndarray:
        return values.rolling(count, min_periods=1).mean().ffill().to_numpy()[origins - 1]

    size = recent(sales.abs(), long) + 0.05 * (sales.abs().mean() or 1)
    lags = [recent(sales, count) for count in sorted({1, 3, season, long})]
    columns = [periods - origins]
    for m in series.seasons:
        last = periods - m * ((periods - origins) // m + 1)
        by_phase = pd.DataFrame(np.pad(series.sales, (0, -len(sales) % m), constant_values=np.nan).reshape(-1, m))
        for count in (1, 4):
            means = by_phase.rolling(count, min_periods=1).mean().ffill().to_numpy().ravel()
            lags.append(np.where(last >= 0, means[last], np.nan))
        columns.append(periods % m)
    columns += [series.dates.dayofyear[periods]] if series.yearly else []
    columns += [values[periods] for values in (series.numbers | series.categories | series.occasions).values()]
    return np.column_stack([*columns, *(np.nan_to_num(lag / size, nan=1) for lag in lags)]), size


def _forecast(series: DatedSeries, seed: int, horizon: int) -> np.ndarray:
    from sklearn.ensemble import RandomForestRegressor

    end, known = len(series.sales), np.flatnonzero(~np.isnan(series.sales))
    if len(known) < _LEAST_VALUES:
        raise ValueError(f"too few values ({len(known)})")
    # Each value is an example several times over, as seen from origins at random distances.
    periods = known[1:][-_EXAMPLES:].repeat(np.clip(_EXAMPLES // len(known), 1, 4))
    origins = periods - np.random.default_rng(seed).integers(np.minimum(periods, horizon))
    table, size = _features(series, origins, periods)
    # scikit-learn would take a fraction as one of the sum of the weights, which are in units of sales.
    drawn = round(_DRAWN_SHARE * len(table))
    forest = RandomForestRegressor(_TREES, min_samples_leaf=8, max_features=0.5, max_samples=drawn, random_state=seed)
    forest.fit(table, series.sales[periods] / size, size)
    table, size = _features(series, np.full(horizon, end), end + np.arange(horizon))
    return series.without_effects(forest.predict(table) * size)


@dataclass(frozen=True)
class Forest(External):
    name = "forest"
    dated = True
    settings: Settings

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings)

    def fit(self, history: History) -> Estimate:
        def arguments(row: int) -> tuple[DatedSeries, int]:
            return DatedSeries.of(history, row), self.settings.seed

        return self.forecast_each(history, _forecast, arguments, self.settings.model_timeout)

"""Prophet, the library, with the run's seasons, holidays and drivers."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.pipeline.models.external import DatedSeries, External
from shelfcast.pipeline.models.interface import Estimate, History

_MOST_HARMONICS = 10


def _holidays(series: DatedSeries, periods: int) -> pd.DataFrame | None:
    """Each day around each occasion is a holiday of its own, as with Prophet's windows."""
    days = [
        (f"{name} {codes[t]}", series.dates[t].normalize())
        for name, codes in series.occasions.items()
        for t in np.flatnonzero(codes[:periods] >= 0)
    ]
    return pd.DataFrame(days, columns=["holiday", "ds"]).drop_duplicates() if days else None


def _forecast(series: DatedSeries, growth: Any, capacity: float, horizon: int) -> np.ndarray:
    import prophet

    origin = len(series.sales)
    model = prophet.Prophet(
        growth=growth,
        holidays=_holidays(series, origin + horizon),
        yearly_seasonality=series.yearly,
        weekly_seasonality=False,
        daily_seasonality=False,
        uncertainty_samples=0,
    )
    for periods, days in series.seasons.items():
        model.add_seasonality(f"season of {periods}", days, min(periods // 2, _MOST_HARMONICS))
    flags = [codes == code for codes in series.categories.values() for code in np.unique(codes[:origin])[1:]]
    # Prophet reserves some column names, so the users' are not passed on.
    regressors = {f"x{n}": values.astype(float) for n, values in enumerate([*series.numbers.values(), *flags])}
    for name in regressors:
        model.add_regressor(name)
    table = pd.DataFrame({"ds": series.dates, **regressors}).head(origin + horizon)
    table["floor"], table["cap"] = min(np.nanmin(series.sales), 0), capacity * np.nanmax(np.abs(series.sales))
    model.fit(table.head(origin).assign(y=series.sales))
    return series.without_effects(model.predict(table.tail(horizon)).yhat.to_numpy())


@dataclass(frozen=True)
class Prophet(External):
    name = "prophet"
    dated = True
    settings: Settings

    @classmethod
    def of(cls, settings: Settings) -> Self:
        if not find_spec("prophet"):
            raise InputError("--models prophet needs the Prophet library, which is not installed: pip install prophet")
        return cls(settings)

    def fit(self, history: History) -> Estimate:
        def arguments(row: int) -> tuple[DatedSeries, str, float]:
            return DatedSeries.of(history, row), self.settings.growth, self.settings.capacity

        return self.forecast_each(history, _forecast, arguments, self.settings.model_timeout)

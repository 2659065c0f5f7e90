"""Any statsforecast model behind our interface, one series at a time."""

import inspect
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

import numpy as np

from shelfcast.errors import InputError
from shelfcast.models.interface import History, Model
from shelfcast.models.naive import repeat_last_season


@dataclass(frozen=True, eq=False)
class FittedStatsforecast:
    name: str
    history: History
    fits: dict[int, Any]
    failures: dict[int, str]

    @property
    def labels(self) -> list[str]:
        return [self.name] * len(self.history)

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {}

    def predict(self, horizon: int) -> np.ndarray:
        out = np.full((len(self.history), self.history.values.shape[1] + horizon), np.nan, np.float32)
        for row, fit in self.fits.items():
            try:
                with np.errstate(all="ignore"):
                    out[row, -horizon:] = fit.predict(horizon)["mean"] / self.history.scale[row]
            except Exception as error:  # noqa: BLE001 - see `fit`
                self.failures[row] = _reason(self.name, error)
        return out


def _reason(name: str, error: Exception) -> str:
    return f"{name} failed: {' '.join(str(error).split()) or type(error).__name__}"


class Statsforecast(Model):
    def __init__(self, prototype: Any) -> None:
        self.prototype, self.name = prototype, f"statsforecast:{prototype}"

    @classmethod
    def named(cls, name: str, season: int) -> Self:
        from statsforecast import models  # It takes seconds to import.

        offered = {
            title: kind
            for title, kind in vars(models).items()
            if inspect.isclass(kind) and hasattr(kind, "predict") and not title.startswith("_")
        }
        kind = next((kind for title, kind in offered.items() if title.lower() == name.lower()), None)
        if kind is None:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, offered, 1))
            raise InputError(f"--models: statsforecast has no {name!r}.{hint} It has: {', '.join(sorted(offered))}.")
        arguments = inspect.signature(kind).parameters
        if lacking := [key for key, a in arguments.items() if a.default is a.empty and key != "season_length"]:
            raise InputError(
                f"--models: statsforecast's {name} needs {', '.join(lacking)}. "
                f"Choose another, or pass it as an object in Python: models=[{name}(...)]."
            )
        return cls(kind(**({"season_length": season} if "season_length" in arguments else {})))

    def fit(self, history: History) -> FittedStatsforecast:
        # These models cannot step over a masked period: with a NaN in its input, AutoARIMA can forecast 0.
        stand_ins = repeat_last_season(history.values, history.season, 0)
        values = np.where(np.isnan(history.values), stand_ins, history.values) * history.scale[:, None]
        fits, failures = {}, {}
        for row, first in enumerate(history.first):
            try:
                with np.errstate(all="ignore"):
                    fits[row] = self.prototype.new().fit(values[row, first:])
            except Exception as error:  # noqa: BLE001 - statsforecast raises bare Exception for series it cannot fit
                failures[row] = _reason(self.name, error)
        return FittedStatsforecast(self.name, history, fits, failures)

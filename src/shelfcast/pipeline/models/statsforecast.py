"""Any statsforecast model behind our interface, one series at a time."""

import inspect
from difflib import get_close_matches
from typing import Any, Self

import numpy as np

from shelfcast.config.settings import MODELS
from shelfcast.core.errors import InputError
from shelfcast.pipeline.models.external import External
from shelfcast.pipeline.models.interface import Estimate, History
from shelfcast.pipeline.models.naive import repeat_last_season

_METHODS = {"new": "new()", "fit": "fit(y)", "predict": "predict(h)"}


def _forecast(prototype: Any, values: np.ndarray, horizon: int) -> np.ndarray:
    return np.broadcast_to(np.asarray(prototype.new().fit(values).predict(horizon)["mean"], float), horizon)


class Statsforecast(External):
    def __init__(self, prototype: Any, seconds: float) -> None:
        self.prototype, self.seconds = prototype, seconds
        self.name = f"statsforecast:{prototype}"

    @classmethod
    def given(cls, model: Any, seconds: float) -> Self:
        """A user's object."""
        if isinstance(model, type):
            raise InputError(f"models has the class {model.__name__}: pass an object, as in {model.__name__}(...).")
        if lacking := [call for name, call in _METHODS.items() if not callable(getattr(model, name, None))]:
            raise InputError(
                f"models cannot use this {type(model).__name__}: it lacks {' and '.join(lacking)}. As in "
                "statsforecast, new() must give an unfitted copy, fit(y) the model fitted to one array, and predict(h) "
                f"a dict whose 'mean' has the next h values. Or name one of: {', '.join(MODELS)}."
            )
        return cls(model, seconds)

    @classmethod
    def named(cls, name: str, season: int, seconds: float) -> Self:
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
        return cls(kind(**({"season_length": season} if "season_length" in arguments else {})), seconds)

    def fit(self, history: History) -> Estimate:
        # These models cannot step over a masked period: with a NaN in its input, AutoARIMA can forecast 0.
        stand_ins = repeat_last_season(history.values, history.season, 0)
        values = np.where(np.isnan(history.values), stand_ins, history.values) * history.scale[:, None]

        def arguments(row: int) -> tuple[Any, np.ndarray]:
            return self.prototype, values[row, history.first[row] :]

        return self.forecast_each(history, _forecast, arguments, self.seconds)

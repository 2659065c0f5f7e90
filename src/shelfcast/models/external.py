"""Another library's model behind our interface: one series at a time, in a helper process."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shelfcast import isolated
from shelfcast.models.interface import History


@dataclass(frozen=True, eq=False)
class FittedExternal:
    """The fit itself waits for `predict`, so that only numbers come back from the helper."""

    name: str
    history: History
    forecaster: Callable[..., np.ndarray]
    """Takes a series' `arguments` and the horizon, and gives a forecast in the units of the sales."""
    arguments: Callable[[int], tuple[Any, ...]]
    seconds: float
    failures: dict[int, str] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return [self.name] * len(self.history)

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {}

    def predict(self, horizon: int) -> np.ndarray:
        history = self.history
        out = np.full((len(history), history.values.shape[1] + horizon), np.nan, np.float32)
        for row in range(len(history)):
            try:
                forecast = isolated.call(self.forecaster, *self.arguments(row), horizon, seconds=self.seconds)
            except isolated.CallError as error:
                self.failures[row] = f"{self.name} failed: {error}"
            else:
                with np.errstate(all="ignore"):
                    out[row, -horizon:] = forecast / history.scale[row]
        return out

"""The spread of a forecast: a first guess at its standard deviation, which calibration then refines."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.pipeline.models.ensemble import Ensemble

# Sales' variance grows faster than their mean (Poisson) and slower than its square: Taylor's law.
SPREAD_POWER = 0.7


def noisiness(forecast: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The log of the coefficient of variation."""
    return np.log(ratio(deviation, np.abs(forecast), empty=100).clip(1e-3, 100))


@dataclass(frozen=True, eq=False)
class Noise:
    deviation: np.ndarray
    """(series, 1): the standard deviation of the models' one-step errors."""
    size: np.ndarray
    """(series, 1): the sales that it was measured at."""
    cancelled: np.ndarray
    """(series, 1): the part of that size which returns cancel. It makes noise even where net sales are zero."""
    doubt: np.ndarray
    """(series, horizon or 1): a further deviation, where there is cause to doubt the forecast itself."""

    @classmethod
    def of(cls, ensemble: Ensemble, doubt: np.ndarray | None = None) -> Self:
        deviation = ensemble.deviation[:, None]
        # Where sales have all but stopped, any forecast would be so many times their size that its spread had no bound.
        size = np.maximum(ensemble.size[:, None], 0.1 * deviation)
        cancelled = (ensemble.size - np.abs(ensemble.fallback) * ensemble.scale).clip(0)[:, None]
        return cls(deviation=deviation, size=size, cancelled=cancelled, doubt=0 * deviation if doubt is None else doubt)

    def relative_size(self, forecast: np.ndarray) -> np.ndarray:
        return ratio(np.abs(forecast) + self.cancelled + 0.1 * self.size, 1.1 * self.size, 1)

    def scaled(self, forecast: np.ndarray) -> np.ndarray:
        """The one-step deviation to expect at these sales."""
        return self.deviation * self.relative_size(forecast) ** SPREAD_POWER

    def spread(self, forecast: np.ndarray) -> np.ndarray:
        return np.hypot(self.scaled(forecast), self.doubt)

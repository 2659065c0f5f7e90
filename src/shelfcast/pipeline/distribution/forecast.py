"""A block's forecast from one origin: the expected sales, and how far they may be off."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.pipeline.distribution.noise import Noise
from shelfcast.pipeline.distribution.quantiles import ErrorQuantiles, covered


@dataclass(frozen=True, eq=False)
class BlockForecast:
    mean: np.ndarray
    """(series, horizon)"""
    uncorrected: np.ndarray
    """The same before the forest and the totals."""
    structural_zero: np.ndarray
    """(series, horizon): closed or ended, so that nothing can be sold."""
    noise: Noise
    level_doubt: np.ndarray
    """(series,): a relative error that all periods share, of a series that is young or may have stopped."""
    integer: np.ndarray
    signed: np.ndarray
    in_outage: np.ndarray

    @property
    def spread(self) -> np.ndarray:
        return np.where(self.structural_zero, 0, self.noise.spread(self.mean))

    def moved(self, by: np.ndarray) -> Self:
        mean = self.mean + by
        return replace(self, mean=np.where(self.signed[:, None], mean, np.maximum(mean, 0)))

    def quantiles(self, errors: ErrorQuantiles) -> np.ndarray:
        """(quantiles, series, horizon)"""
        return self._possible(errors.around(self.mean, self.spread))

    def cover(self, periods: tuple[int, int], errors: ErrorQuantiles) -> tuple[np.ndarray, np.ndarray]:
        """The demand over these periods together, (series,), and its (quantiles, series)."""
        demand = covered(self.mean, periods)
        spread = np.hypot(np.sqrt(covered(self.spread**2, periods)), demand * self.level_doubt[:, None])
        return demand[:, 0], self._possible(errors.around(demand, spread))[..., 0]

    def _possible(self, quantiles: np.ndarray) -> np.ndarray:
        quantiles = np.where(self.signed[:, None], quantiles, np.maximum(quantiles, 0))
        return np.where(self.integer[:, None], np.rint(quantiles) + 0, quantiles)

"""A block's forecast from one origin: the expected sales, and how far they may be off."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.lazy import cached_property
from shelfcast.pipeline.distribution.distribution import Outlook
from shelfcast.pipeline.distribution.marginal import AMOUNTS, COUNTS, SIGNED
from shelfcast.pipeline.distribution.noise import Noise

# A forecast near 0 with a wide spread would mean a tiny chance of a vast sale. So its variance is capped at that of
# counts in lumps of `_MOST_LUMPS` times the series' own, plus a standard deviation of `_MOST_NOISE` means.
_MOST_LUMPS, _MOST_NOISE = 3, 2


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """What calibration makes of a forecast's risks. It holds when the mean is moved."""

    factor: np.ndarray
    """(series, horizon): the standard deviation over the spread."""
    lasting: np.ndarray
    persistence: np.ndarray
    other: np.ndarray
    chance: np.ndarray
    """As in `Outlook`."""


@dataclass(frozen=True, eq=False)
class BlockForecast:
    mean: np.ndarray
    """(series, horizon)"""
    uncorrected: np.ndarray
    """The mean before the forest and the reconciliation."""
    structural_zero: np.ndarray
    """(series, horizon): closed or ended, so that nothing can be sold."""
    noise: Noise
    survival: np.ndarray
    integer: np.ndarray
    signed: np.ndarray
    in_outage: np.ndarray
    uncertainty: Uncertainty | None = None
    """None where no errors were measured."""

    @property
    def unadjusted(self) -> np.ndarray:
        """The mean without any overrides."""
        return self.mean

    @property
    def spread(self) -> np.ndarray:
        return np.where(self.structural_zero, 0, self.noise.spread(self.mean))

    def moved(self, by: np.ndarray) -> Self:
        mean = self.mean + by
        return replace(self, mean=np.where(self.signed[:, None], mean, np.maximum(mean, 0)))

    @cached_property
    def outlook(self) -> Outlook:
        assert self.uncertainty
        risk, signed, survival = self.uncertainty, self.signed[:, None], np.where(self.signed, 1, self.survival)
        going_on = replace(self, mean=self.mean / survival[:, None])
        mean = np.abs(going_on.mean)
        lump = np.maximum(ratio(self.noise.deviation**2, self.noise.size), self.integer[:, None])
        widest = np.where(signed, np.inf, np.sqrt(mean * (_MOST_LUMPS * lump + _MOST_NOISE**2 * mean)))
        return Outlook(
            mean=self.mean,
            deviation=np.minimum(going_on.spread * risk.factor, widest),
            other=risk.other,
            chance=risk.chance,
            survival=survival,
            lasting=risk.lasting,
            persistence=risk.persistence,
            kind=np.select([self.signed, self.integer], [SIGNED, COUNTS], AMOUNTS).astype(np.int8),
        )

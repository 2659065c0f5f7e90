"""The quantiles of totals, from their out-of-sample errors, each in units of its own spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from shelfcast.pipeline.distribution.noise import noisiness

_LEAST_ERRORS, _LEAST_ROWS = 40, 4
_ERRORS_PER_CLASS, _MOST_CLASSES = 1500, 10


def _quantiles(errors: np.ndarray, probabilities: Sequence[float]) -> np.ndarray:
    """Past the five most extreme errors, a tail goes on as a normal one would."""
    edge = min(5 / len(errors), 0.25)
    seen = np.clip(probabilities, edge, 1 - edge)
    return np.quantile(errors, seen) + errors.std() * (ndtri(probabilities) - ndtri(seen))


def _growth(errors: np.ndarray, steps: np.ndarray, horizon: int) -> np.ndarray:
    """(horizon,): the size of the errors at each step, with a variance that rises in a straight line."""
    counts = np.bincount(steps)
    tested = np.flatnonzero(counts)
    sizes = (np.bincount(steps, np.abs(errors))[tested] / counts[tested]) ** 2
    slope = np.polyfit(tested, sizes, 1, w=np.sqrt(counts[tested]))[0].clip(0) if len(tested) > 2 else 0
    start = max(np.average(sizes - slope * tested, weights=counts[tested]), sizes.min() / 2, 1e-12)
    ahead = np.arange(horizon)
    return np.sqrt(start + slope * ahead) * np.maximum((ahead + 1) / len(counts), 1) ** 0.25


@dataclass(frozen=True, eq=False)
class ErrorQuantiles:
    """Errors are skewed where sales are noisy, so each class of noisiness has its own quantiles."""

    noisiness: np.ndarray
    """(classes,), ascending"""
    offsets: np.ndarray
    """(quantiles, horizon, classes), in spreads"""

    @classmethod
    def normal(cls, probabilities: Sequence[float], horizon: int) -> Self:
        """For want of past errors: normal quantiles, with a level that drifts by a fifth of the noise each period."""
        growth = np.sqrt(1 + 0.2**2 * np.arange(horizon))
        return cls(noisiness=np.zeros(1), offsets=np.outer(ndtri(probabilities), growth)[..., None])

    def around(self, forecast: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """(quantiles, series, horizon)"""
        classes = len(self.noisiness)
        place = np.interp(noisiness(forecast, spread), self.noisiness, np.arange(classes))
        below = place.astype(int)
        steps = np.arange(forecast.shape[1])
        low, high = self.offsets[:, steps, below], self.offsets[:, steps, np.minimum(below + 1, classes - 1)]
        return forecast + spread * (low + (high - low) * (place - below))


@dataclass(frozen=True, eq=False)
class SumErrors:
    """Past forecasts and their outcomes, (rows, horizon) each, which give any quantile."""

    actual: np.ndarray
    """NaN where it is not known."""
    forecast: np.ndarray
    spread: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        return cls(*np.empty((3, 0, 0)))

    @property
    def _usable(self) -> np.ndarray:
        return ~np.isnan(self.actual) & (self.spread > 0)

    @property
    def suffices(self) -> bool:
        return bool(self._usable.sum() >= _LEAST_ERRORS and self._usable.any(axis=1).sum() >= _LEAST_ROWS)

    @property
    def errors(self) -> np.ndarray:
        """The known errors, each divided by its spread."""
        return ((self.actual - self.forecast)[self._usable] / self.spread[self._usable]).clip(-50, 50)

    @property
    def typical_error(self) -> float:
        """Their root mean square; 1 if there are too few."""
        return float(np.sqrt(np.mean(self.errors**2))) or 1 if self.suffices else 1

    @property
    def persistence(self) -> float:
        """The error of a whole horizon's sum, over what it would be if its periods were perfectly correlated."""
        if not self.suffices:
            return 1.0
        usable = self._usable[rows := self._usable.any(axis=1)]
        errors, spreads = (one[rows].sum(axis=1, where=usable) for one in (self.actual - self.forecast, self.spread))
        return min(float(np.sqrt(np.mean((errors / spreads) ** 2))) / self.typical_error, 1.0)

    def quantiles(self, probabilities: Sequence[float], horizon: int) -> ErrorQuantiles:
        """The errors' quantiles by step and class of noisiness, in ascending order."""
        probabilities = sorted(probabilities)
        if not (probabilities and self.suffices):
            return ErrorQuantiles.normal(probabilities, horizon)
        usable, errors = self._usable, self.errors
        steps = np.nonzero(usable)[1]
        noisy = noisiness(self.forecast[usable], self.spread[usable])
        classes = np.clip(len(errors) // _ERRORS_PER_CLASS, 1, _MOST_CLASSES)
        members = np.searchsorted(np.quantile(noisy, np.arange(1, classes) / classes), noisy)
        centres, offsets = [], []
        for rows in (members == member for member in np.unique(members)):
            growth = _growth(errors[rows], steps[rows], horizon)
            centres.append(np.median(noisy[rows]))
            offsets.append(np.outer(_quantiles(errors[rows] / growth[steps[rows]], probabilities), growth))
        return ErrorQuantiles(noisiness=np.array(centres), offsets=np.stack(offsets, axis=-1))

"""Quantiles from out-of-sample errors, each in units of its own series' spread."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.pipeline.models.ensemble import Ensemble

_LEAST_ERRORS = 40
_ERRORS_PER_CLASS, _MOST_CLASSES = 1500, 10
# Sales' variance grows faster than their mean (Poisson) and slower than its square: Taylor's law.
_SPREAD_POWER = 0.7


@dataclass(frozen=True, eq=False)
class Noise:
    deviation: np.ndarray
    """(series, 1): of the models' one-step errors."""
    level: np.ndarray
    """(series, 1): the sales that it was measured at."""
    doubt: np.ndarray
    """(series, horizon or 1): a further deviation, where there is cause to doubt the forecast itself."""

    @classmethod
    def of(cls, ensemble: Ensemble, doubt: np.ndarray | None = None) -> Self:
        deviation = ensemble.noise[:, None]
        # Where sales have all but stopped, any forecast would be so many times the level that its spread had no bound.
        level = np.maximum(ensemble.level[:, None], 0.1 * deviation)
        return cls(deviation, level, 0 * deviation if doubt is None else doubt)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.deviation[rows], self.level[rows], self.doubt[rows])

    def spread(self, forecast: np.ndarray) -> np.ndarray:
        """The deviation to expect at these sales."""
        scaled = self.deviation * ratio(np.abs(forecast) + 0.1 * self.level, 1.1 * self.level, 1) ** _SPREAD_POWER
        return np.hypot(scaled, self.doubt)


def _noisiness(forecast: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.log(ratio(spread, np.abs(forecast), empty=100).clip(1e-3, 100))


def _normal(probabilities: Iterable[float]) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(probability) for probability in probabilities])


def _quantiles(errors: np.ndarray, probabilities: Sequence[float]) -> np.ndarray:
    """Past the five most extreme errors, a tail goes on as a normal one would."""
    edge = min(5 / len(errors), 0.25)
    seen = np.clip(probabilities, edge, 1 - edge)
    return np.quantile(errors, seen) + errors.std() * (_normal(probabilities) - _normal(seen))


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
class Bands:
    """Errors are skewed where sales are noisy, so each class of noisiness has its own quantiles."""

    noisiness: np.ndarray
    """(classes,), ascending"""
    offsets: np.ndarray
    """(quantiles, horizon, classes), in spreads"""
    learned: bool

    @classmethod
    def normal(cls, probabilities: Sequence[float], horizon: int) -> Self:
        """From the models' residuals alone, with a level that drifts by a fifth of the noise each period."""
        growth = np.sqrt(1 + 0.2**2 * np.arange(horizon))
        return cls(np.zeros(1), np.outer(_normal(probabilities), growth)[..., None], learned=False)

    @classmethod
    def learn(
        cls, actual: np.ndarray, forecast: np.ndarray, spread: np.ndarray, probabilities: Sequence[float]
    ) -> Self:
        """From past forecasts, (rows, horizon). `actual` is NaN where it is not known."""
        horizon, usable = actual.shape[1], ~np.isnan(actual) & (spread > 0)
        if usable.sum() < _LEAST_ERRORS or usable.any(axis=1).sum() < 4:
            return cls.normal(probabilities, horizon)
        errors = ((actual - forecast)[usable] / spread[usable]).clip(-50, 50)
        steps, noisiness = np.nonzero(usable)[1], _noisiness(forecast[usable], spread[usable])
        classes = np.clip(len(errors) // _ERRORS_PER_CLASS, 1, _MOST_CLASSES)
        members = np.searchsorted(np.quantile(noisiness, np.arange(1, classes) / classes), noisiness)
        centres, offsets = [], []
        for rows in (members == member for member in np.unique(members)):
            growth = _growth(errors[rows], steps[rows], horizon)
            centres.append(np.median(noisiness[rows]))
            offsets.append(np.outer(_quantiles(errors[rows] / growth[steps[rows]], probabilities), growth))
        return cls(np.array(centres), np.stack(offsets, axis=-1), learned=True)

    def around(self, forecast: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """(quantiles, series, horizon)"""
        classes = len(self.noisiness)
        place = np.interp(_noisiness(forecast, spread), self.noisiness, np.arange(classes))
        below, steps = place.astype(int), np.arange(forecast.shape[1])
        low, high = self.offsets[:, steps, below], self.offsets[:, steps, np.minimum(below + 1, classes - 1)]
        return forecast + spread * (low + (high - low) * (place - below))

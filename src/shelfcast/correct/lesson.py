"""What the pilot's forecasts from earlier origins teach at one origin: the forest, its weight and the quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.arrays import ratio, recent_mean
from shelfcast.correct.bands import Bands, Noise
from shelfcast.correct.features import Features, features
from shelfcast.correct.forest import Forest
from shelfcast.origin import Outlook
from shelfcast.settings import Settings

_LEAST_ROWS = 200
_VALIDATED_SHARE = 0.3
_LARGEST_ERROR = 8.0


def noise_of(outlook: Outlook) -> Noise:
    level = recent_mean(np.abs(outlook.plain), outlook.job.memory)
    return Noise(outlook.ensemble.noise[:, None], level[:, None])


def covered(values: np.ndarray, settings: Settings) -> np.ndarray:
    """(rows, 1): the sum over the periods of `cover`."""
    first, last = settings.cover or (1, 0)
    return values[:, first - 1 : last].sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Trial:
    """The pilot's forecasts from one training origin. It holds nothing of what happened next."""

    origin: int
    hashes: np.ndarray
    forecast: np.ndarray
    settled: np.ndarray
    noise: Noise
    features: Features | None

    @classmethod
    def of(cls, outlook: Outlook) -> Self:
        table = features(outlook) if outlook.job.settings.correct else None
        return cls(outlook.now, outlook.panel.hashes, outlook.forecast, outlook.settled, noise_of(outlook), table)

    def outcome(self, hashes: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """(series, horizon): what was sold, as far as `actual` goes."""
        known = actual[np.searchsorted(hashes, self.hashes), self.origin : self.origin + self.forecast.shape[1]]
        return np.pad(known, ((0, 0), (0, self.forecast.shape[1] - known.shape[1])), constant_values=np.nan)


def _correction(forest: Forest, known: Features) -> np.ndarray:
    """(series, horizon), in sales."""
    correction, wanted = np.zeros(known.unit.shape), known.unit > 0
    if wanted.any():
        correction[wanted] = forest.predict(known.table[wanted]) * known.unit[wanted]
    return correction


def _train(trials: Sequence[Trial], hashes: np.ndarray, actual: np.ndarray, seed: int) -> Forest | None:
    tables, errors, units = [], [], []
    for trial in trials:
        assert trial.features
        error = trial.outcome(hashes, actual) - trial.forecast
        usable = ~np.isnan(error) & (trial.features.unit > 0)
        tables.append(trial.features.table[usable])
        units.append(trial.features.unit[usable])
        errors.append(error[usable] / units[-1])
    if sum(map(len, errors)) < _LEAST_ROWS:
        return None
    # Large series count for more, as they do in the totals, but no giant outweighs the rest.
    weights = np.concatenate(units)
    weights = np.minimum(weights, np.quantile(weights, 0.95))
    scaled = np.concatenate(errors).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    return Forest.train(np.concatenate(tables), scaled, weights / weights.mean(), seed)


def _weight(errors: np.ndarray, corrections: np.ndarray, units: np.ndarray) -> float:
    usable = ~np.isnan(errors) & (units > 0)
    errors, corrections, units = errors[usable], corrections[usable], units[usable]
    return float(ratio((errors * corrections / units).sum(), (corrections**2 / units).sum()).clip(0, 1))


@dataclass(frozen=True, eq=False)
class Lesson:
    forest: Forest | None
    weight: float
    bands: Bands
    cover_bands: Bands

    @classmethod
    def learn(cls, trials: Sequence[Trial], hashes: np.ndarray, actual: np.ndarray, settings: Settings) -> Self:
        """`actual` has a row for each of `hashes`, and ends at the origin: later sales cannot be seen from here."""
        probabilities = sorted(settings.quantiles)
        if not trials:
            return cls(None, 0.0, Bands.normal(probabilities, settings.horizon), Bands.normal(probabilities, 1))
        outcomes = [trial.outcome(hashes, actual) for trial in trials]
        forecasts, forest, weight = [trial.forecast for trial in trials], None, 0.0
        split = int(len(trials) * (1 - _VALIDATED_SHARE))
        if settings.correct and (earlier := _train(trials[:split], hashes, actual[:, : trials[split].origin], settings.seed)):
            later = [trial.features for trial in trials[split:] if trial.features]
            corrections = [_correction(earlier, known) for known in later]
            errors = np.vstack(outcomes[split:]) - np.vstack(forecasts[split:])
            weight = _weight(errors, np.vstack(corrections), np.vstack([known.unit for known in later]))
            forecasts[split:] = [old + weight * more for old, more in zip(forecasts[split:], corrections, strict=True)]
            forest = _train(trials, hashes, actual, settings.seed)

        outcome, forecast = np.vstack(outcomes), np.vstack(forecasts)
        settled = np.vstack([trial.settled for trial in trials])
        spread = np.vstack([trial.noise.spread(one) for trial, one in zip(trials, forecasts, strict=True)]) * ~settled
        sums = covered(np.where(settled, 0, outcome), settings), covered(forecast, settings)
        cover_bands = Bands.learn(*sums, np.sqrt(covered(spread**2, settings)), probabilities)
        return cls(forest, weight, Bands.learn(outcome, forecast, spread, probabilities), cover_bands)

    def correct(self, outlook: Outlook) -> np.ndarray:
        """The block's forecast with the forest's correction."""
        if not (self.forest and self.weight):
            return outlook.forecast
        return outlook.constrain(outlook.forecast + self.weight * _correction(self.forest, features(outlook)))

"""What the pilot's forecasts from earlier origins teach at one origin: the forest, its weight and the quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio
from shelfcast.pipeline.distribution.quantiles import Bands, Noise
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.residual.features import Features, features
from shelfcast.pipeline.residual.forest import Forest, out_of_bag_score, train_forest
from shelfcast.pipeline.residual.weight import choose_weight

_LEAST_ROWS = 200
_TREES, _VALIDATION_TREES = 40, 20
_VALIDATED_SHARE = 0.3
_BAND_ORIGINS = 18
_USUAL_WEIGHT = 0.6
_LARGEST_ERROR = 8.0
# A series whose noise is below this share of its sales has little to correct, whatever its like needed.
_LEAST_NOISE = 0.01
# Whether a series that has fallen silent comes back is all or nothing, so the fate of a few says little.
_LEAST_UNHEARD = 10


def covered(values: np.ndarray, settings: Settings) -> np.ndarray:
    """(rows, 1): the sum over the periods of `cover`."""
    first, last = settings.cover or (1, 0)
    return values[:, first - 1 : last].sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Trial:
    """Forecasts from one origin, as the forest sees them. It holds nothing of what happened next."""

    origin: int
    hashes: np.ndarray
    forecast: np.ndarray
    settled: np.ndarray
    signed: np.ndarray
    noise: Noise
    features: Features
    unheard: np.ndarray

    @classmethod
    def of(cls, outlook: Outlook) -> Self:
        settings, none = outlook.job.settings, np.zeros((len(outlook.panel), 1))
        known = features(outlook) if settings.correct or settings.quantiles else Features((), none, none, none)
        untried = np.hypot(outlook.level_doubt, outlook.leaning.noise)[:, None] * outlook.forecast
        noise, hashes = Noise.of(outlook.ensemble, np.hypot(known.doubt, untried)), outlook.panel.hashes
        gaps = outlook.gaps
        return cls(outlook.now, hashes, outlook.forecast, outlook.settled, gaps.signed, noise, known, gaps.unheard)

    def sparing_unheard(self) -> Self:
        """With nothing for the forest to learn or correct in the series that are in an outage."""
        return replace(self, features=replace(self.features, unit=self.features.unit * ~self.unheard[:, None]))

    def outcome(self, hashes: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """(series, horizon): what was sold, as far as `actual` goes. That has a row for each of `hashes`."""
        outcome: np.ndarray = np.full(self.forecast.shape, np.nan)
        known = actual[:, self.origin : self.origin + outcome.shape[1]]
        outcome[:, : known.shape[1]] = known[np.searchsorted(hashes, self.hashes)]
        return outcome

    def spread(self, forecast: np.ndarray) -> np.ndarray:
        return np.where(self.settled, 0, self.noise.spread(forecast))

    def correction(self, forest: Forest) -> np.ndarray:
        """(series, horizon): the error that the forest expects, in sales."""
        unit = np.minimum(self.features.unit, self.spread(self.forecast) / _LEAST_NOISE)
        correction, wanted = np.zeros(unit.shape), unit > 0
        if wanted.any():
            correction[wanted] = forest.predict(self.features.table[wanted]) * unit[wanted]
        return correction

    def moved(self, by: np.ndarray) -> np.ndarray:
        return np.where(self.signed[:, None], self.forecast + by, np.maximum(self.forecast + by, 0))


def _examples(
    trials: Sequence[Trial], hashes: np.ndarray, actual: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """(features, scaled errors, weights), or None if there are too few."""
    tables, errors, units = [], [], []
    for trial in trials:
        unit = trial.features.unit
        # A slow seller's every sale is many times its mean, and is no freak.
        limit = _LARGEST_ERROR * np.maximum(unit, trial.spread(trial.forecast))
        error = (trial.outcome(hashes, actual) - trial.forecast).clip(-limit, limit)
        usable = ~np.isnan(error) & (unit > 0)
        tables.append(trial.features.table[usable])
        errors.append(ratio(error, unit)[usable])
        units.append(unit[usable])
    if sum(map(len, errors)) < _LEAST_ROWS:
        return None
    # Large series count for more, as they do in the totals, but no giant outweighs the rest.
    weights = np.concatenate(units, dtype=float)
    weights = np.minimum(weights, min(np.quantile(weights, 0.95), 30 * np.quantile(weights, 0.75)))
    return np.concatenate(tables), np.concatenate(errors), weights / weights.mean()


@dataclass(frozen=True, eq=False)
class Lesson:
    forest: Forest | None
    oob_score: float
    weight: float
    bands: Bands
    cover_bands: Bands
    knows_outages: bool = False

    def apply(self, trial: Trial) -> np.ndarray:
        """The forecast with the forest's correction."""
        if not self.weight:
            return trial.forecast
        return trial.moved(
            self.weight * (trial if self.knows_outages else trial.sparing_unheard()).correction(self.forest)
        )


def learn_lesson(
    trials: Sequence[Trial], hashes: np.ndarray, actual: np.ndarray, settings: Settings
) -> tuple[Lesson, dict[int, np.ndarray]]:
    """The lesson, and by origin the latest trials' forecasts as corrected by a forest that had not seen them.

    `actual` ends at the origin that the lesson is for, so later sales cannot be seen from here.
    """
    probabilities = sorted(settings.quantiles)
    if not trials:
        return Lesson(
            None, np.nan, 0.0, Bands.normal(probabilities, settings.horizon), Bands.normal(probabilities, 1)
        ), {}
    knows_outages = len({one for trial in trials for one in trial.hashes[trial.unheard]}) >= _LEAST_UNHEARD
    trials = trials if knows_outages else [trial.sparing_unheard() for trial in trials]
    outcomes = [trial.outcome(hashes, actual) for trial in trials]
    forecasts, forest, weight, score = [trial.forecast for trial in trials], None, 0.0, np.nan
    split = int(len(trials) * (1 - _VALIDATED_SHARE))
    later = trials[split:]
    if settings.correct and (examples := _examples(trials[:split], hashes, actual[:, : later[0].origin])):
        forest = train_forest(*examples, _VALIDATION_TREES, settings)
        moves = [trial.correction(forest) for trial in later]
        errors = [outcome - trial.forecast for outcome, trial in zip(outcomes[split:], later, strict=True)]
        weight = choose_weight(errors, moves, [trial.features.unit for trial in later], _USUAL_WEIGHT)
        forecasts[split:] = [trial.moved(weight * move) for trial, move in zip(later, moves, strict=True)]
        examples = _examples(trials, hashes, actual) or examples
        forest = train_forest(*examples, _TREES, settings)
        score = out_of_bag_score(forest, *examples)

    corrected = {trial.origin: one for trial, one in zip(later, forecasts[split:], strict=True)}

    # Older errors come from shorter histories, and would make the bands too wide.
    trials, outcomes, forecasts = trials[-_BAND_ORIGINS:], outcomes[-_BAND_ORIGINS:], forecasts[-_BAND_ORIGINS:]
    outcome, forecast = np.vstack(outcomes), np.vstack(forecasts)
    spread = np.vstack([trial.spread(one) for trial, one in zip(trials, forecasts, strict=True)])
    demand = covered(np.where(np.vstack([trial.settled for trial in trials]), 0, outcome), settings)
    cover_bands = Bands.learn(demand, covered(forecast, settings), np.sqrt(covered(spread**2, settings)), probabilities)
    bands = Bands.learn(outcome, forecast, spread, probabilities)
    return Lesson(forest, score, weight, bands, cover_bands, knows_outages), corrected

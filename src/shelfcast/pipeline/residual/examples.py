"""The training sample's forecasts from earlier origins, and their errors as the forest is shown them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.pipeline.distribution.calibration import Risks
from shelfcast.pipeline.distribution.forecast import BlockForecast

_LEAST_ROWS = 200
_VALIDATED_SHARE = 0.3
# The squared t statistic from which a bias is corrected. Neighbouring folds overlap, so it overstates the evidence.
_BIAS_EVIDENCE = 16.0
# The cap on the error that all series share on one date, in standard deviations of such errors.
_LARGEST_SHOCK = 3.0


@dataclass(frozen=True, eq=False)
class Features:
    names: tuple[str, ...]
    table: np.ndarray
    """(series, horizon, features) float32"""
    unit: np.ndarray
    """(series, horizon): the sales that an error of 1 stands for. 0 where there is nothing to correct."""
    change: np.ndarray
    """(series, 1): how much sales change over a horizon, as a share of them."""
    doubt: np.ndarray
    """(series, horizon), in sales: large where other forecasts disagree, or a strong effect is at work."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The training sample's forecasts from an earlier origin. It holds nothing of what happened next."""

    origin: int
    hashes: np.ndarray
    forecast: BlockForecast
    features: Features
    risks: Risks
    groups: dict[str, np.ndarray]
    direct: dict[str, np.ndarray]
    """By level of totals: each series' group, and the direct forecasts of the groups' sums."""


@dataclass(frozen=True, eq=False)
class Actuals:
    """The training sample's sales up to an origin, so that later ones cannot be seen from there."""

    hashes: np.ndarray
    sales: np.ndarray

    def after(self, fold: Fold, until: int | None = None) -> np.ndarray:
        """(series, horizon): what was sold, as far as it is known before the period `until`."""
        outcome: np.ndarray = np.full(fold.forecast.mean.shape, np.nan)
        known = self.sales[:, :until][:, fold.origin : fold.origin + outcome.shape[1]]
        outcome[:, : known.shape[1]] = known[np.searchsorted(self.hashes, fold.hashes)]
        return outcome


def error_unit(forecast: BlockForecast, features: Features, knows_outages: bool) -> np.ndarray:
    """`features.unit`, with 0 for a series in an outage unless the forest has learned from enough of those."""
    return features.unit if knows_outages else features.unit * ~forecast.in_outage[:, None]


def examples_of(
    folds: Sequence[Fold], actuals: Actuals, knows_outages: bool, until: int | None = None, distrust: float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The forest's training set: (features, scaled errors, weights), or None if there are too few.

    It uses the sales before `until`. `distrust` is the share of each fold's common error to take out.
    """
    tables, errors, units, dates, biases = [], [], [], [], []
    for number, fold in enumerate(folds):
        unit, spread = error_unit(fold.forecast, fold.features, knows_outages), fold.forecast.spread
        error = actuals.after(fold, until) - fold.forecast.mean
        usable = ~np.isnan(error) & (unit > 0) & (spread > 0)
        error, unit, spread = error[usable], unit[usable], spread[usable]
        tables.append(fold.features.table[usable])
        # arcsinh damps errors beyond a spread, or the few largest would decide every split.
        damped = spread * np.arcsinh(error / spread)
        shared = ratio(damped.sum(), spread.sum()) * (1 - 1 / max(usable.any(axis=1).sum(), 1))
        errors.append((damped - distrust * shared * spread) / unit)
        units.append(unit)
        dates.append(number * usable.shape[1] + np.nonzero(usable)[1])
        biases += [error.sum() / unit.sum()] if usable.any() else []
    if sum(map(len, errors)) < _LEAST_ROWS:
        return None
    # Large series count for more, as they do in the totals, but no giant outweighs the rest.
    weights = np.concatenate(units, dtype=float)
    weights = np.minimum(weights, min(np.quantile(weights, 0.95), 30 * np.quantile(weights, 0.75)))
    weights /= weights.mean()
    damped = _without_shocks(np.concatenate(errors), weights, np.concatenate(dates))
    # Damping has moved the mean of skewed errors.
    return np.concatenate(tables), damped - np.average(damped, weights=weights) + _bias(np.array(biases)), weights


def _bias(means: np.ndarray) -> float:
    """The mean of the folds' mean errors, shrunk towards 0 as far as they disagree."""
    bias, variance = means.mean(), means.var() / max(len(means) - 1, 1)
    return float(bias * np.clip(1 - _BIAS_EVIDENCE * ratio(variance, bias**2), 0, 1))


def _without_shocks(errors: np.ndarray, weights: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """The errors, with any extreme part that all series shared on one date clipped. It is one event, not many."""
    places = np.unique(dates, return_inverse=True)[1]
    totals = np.bincount(places, weights)
    shared = np.bincount(places, weights * errors) / totals
    chance = np.sqrt(np.bincount(places, weights**2) * np.average(errors**2, weights=weights)) / totals
    usual = np.median(shared)
    limit = _LARGEST_SHOCK * np.maximum(1.5 * np.median(np.abs(shared - usual)), chance)
    return errors - (shared - shared.clip(usual - limit, usual + limit))[places]


def validation_start(folds: Sequence[Fold]) -> int:
    """The first of the folds that are held out to validate what is learned from the earlier ones."""
    return int(len(folds) * (1 - _VALIDATED_SHARE))

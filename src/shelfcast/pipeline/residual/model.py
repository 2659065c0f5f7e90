"""The forest that corrects the models, learned from the training sample's forecasts from earlier origins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.distribution.quantiles import Calibration
from shelfcast.pipeline.residual.forest import Forest, out_of_bag_score, train_forest
from shelfcast.pipeline.residual.weight import choose_weight

_LEAST_ROWS = 200
_TREES, _VALIDATION_TREES = 40, 20
_VALIDATED_SHARE = 0.3
# Older errors come from shorter histories, and would make the quantiles too wide.
_CALIBRATION_FOLDS = 18
_USUAL_WEIGHT = 0.8
# Of the squared errors that it has not seen.
_TRUSTED_SHARE = 0.25
# The squared t statistic from which a bias is corrected. Neighbouring folds overlap, so it overstates the evidence.
_BIAS_EVIDENCE = 16.0
# In standard deviations of the error that all series share on a date.
_LARGEST_SHOCK = 3.0
# A series whose noise is below this share of its sales has little to correct, whatever its like needed.
_LEAST_NOISE = 0.01
# Whether a series that has fallen silent comes back is all or nothing, so the fate of a few says little.
_LEAST_OUTAGES = 10


@dataclass(frozen=True, eq=False)
class Features:
    names: tuple[str, ...]
    table: np.ndarray
    """(series, horizon, features) float32"""
    unit: np.ndarray
    """(series, horizon): the sales that an error of 1 stands for. 0 where there is nothing to correct."""
    doubt: np.ndarray
    """(series, horizon), in sales: large where other forecasts disagree, or a strong effect is at work."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The training sample's forecasts from an earlier origin. It holds nothing of what happened next."""

    origin: int
    hashes: np.ndarray
    forecast: BlockForecast
    features: Features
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


def _unit(forecast: BlockForecast, features: Features, knows_outages: bool) -> np.ndarray:
    return features.unit if knows_outages else features.unit * ~forecast.in_outage[:, None]


def _expected_error(forest: Forest, forecast: BlockForecast, features: Features, knows_outages: bool) -> np.ndarray:
    """(series, horizon), in sales."""
    unit = np.minimum(_unit(forecast, features, knows_outages), forecast.spread / _LEAST_NOISE)
    error, wanted = np.zeros(unit.shape), unit > 0
    error[wanted] = forest.predict(features.table[wanted]) * unit[wanted]
    return error


@dataclass(frozen=True, eq=False)
class ResidualModel:
    forest: Forest
    weight: float
    knows_outages: bool
    """Whether it has learned from enough series in an outage to correct one."""
    importances: dict[str, float]
    """By feature, in the order in which the forest takes them: its share of the gain."""
    oob_score: float

    def correct(self, forecast: BlockForecast, features: Features) -> BlockForecast:
        if not self.weight:
            return forecast
        return forecast.moved(self.weight * _expected_error(self.forest, forecast, features, self.knows_outages))


def _examples(
    folds: Sequence[Fold], actuals: Actuals, knows_outages: bool, until: int | None = None, distrust: float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """(features, scaled errors, weights), or None if there are too few.

    Of the error that all of a fold's series share, so much `distrust` is taken out.
    """
    tables, errors, units, dates, biases = [], [], [], [], []
    for number, fold in enumerate(folds):
        unit, spread = _unit(fold.forecast, fold.features, knows_outages), fold.forecast.spread
        error = actuals.after(fold, until) - fold.forecast.mean
        usable = ~np.isnan(error) & (unit > 0) & (spread > 0)
        error, unit, spread = error[usable], unit[usable], spread[usable]
        tables.append(fold.features.table[usable])
        # Errors count ever less past a spread, or the few largest would decide every split.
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
    """As much of the folds' mean errors as they agree on."""
    bias, variance = means.mean(), means.var() / max(len(means) - 1, 1)
    return float(bias * np.clip(1 - _BIAS_EVIDENCE * ratio(variance, bias**2), 0, 1))


def _without_shocks(errors: np.ndarray, weights: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """Less the rare part of what all series shared on one date. It happened once, however many rows tell of it."""
    places = np.unique(dates, return_inverse=True)[1]
    totals = np.bincount(places, weights)
    shared = np.bincount(places, weights * errors) / totals
    chance = np.sqrt(np.bincount(places, weights**2) * np.average(errors**2, weights=weights)) / totals
    usual = np.median(shared)
    limit = _LARGEST_SHOCK * np.maximum(1.5 * np.median(np.abs(shared - usual)), chance)
    return errors - (shared - shared.clip(usual - limit, usual + limit))[places]


def validation_start(folds: Sequence[Fold]) -> int:
    """The folds from this one on judge what is learned from those before."""
    return int(len(folds) * (1 - _VALIDATED_SHARE))


def learn_residuals(
    folds: Sequence[Fold], actuals: Actuals, settings: Settings
) -> tuple[ResidualModel | None, list[BlockForecast]]:
    """Also each fold's forecast: the latest as corrected by a forest that had not seen them, and the rest as made."""
    forecasts = [fold.forecast for fold in folds]
    split = validation_start(folds)
    later = folds[split:]
    knows_outages = len({one for fold in folds for one in fold.hashes[fold.forecast.in_outage]}) >= _LEAST_OUTAGES
    examples = _examples(folds[:split], actuals, knows_outages, until=later[0].origin) if settings.correct else None
    if examples is None:
        return None, forecasts

    earlier = Forest.of(train_forest(*examples, _VALIDATION_TREES, settings))
    moves = [_expected_error(earlier, fold.forecast, fold.features, knows_outages) for fold in later]
    errors = [actuals.after(fold) - fold.forecast.mean for fold in later]
    units = [_unit(fold.forecast, fold.features, knows_outages) for fold in later]
    weight = choose_weight(errors, moves, units, _USUAL_WEIGHT)
    forecasts[split:] = [fold.forecast.moved(weight * move) for fold, move in zip(later, moves, strict=True)]

    # A fold's shared error is one observation, and the forest would find a cause for each. In a large chain that moves
    # the total more than it helps, unless the forest has shown that it explains much.
    before = sum(np.nansum(ratio(error**2, unit)) for error, unit in zip(errors, units, strict=True))
    after = sum(
        np.nansum(ratio((e - weight * move) ** 2, unit)) for e, move, unit in zip(errors, moves, units, strict=True)
    )
    distrust = float(np.clip(1 - (1 - ratio(after, before, empty=1)) / _TRUSTED_SHARE, 0, 1))
    examples = _examples(folds, actuals, knows_outages, distrust=distrust) or examples
    regressor = train_forest(*examples, _TREES, settings)
    model = ResidualModel(
        forest=Forest.of(regressor),
        weight=weight,
        knows_outages=knows_outages,
        importances=dict(zip(folds[0].features.names, regressor.feature_importances_.tolist(), strict=True)),
        oob_score=out_of_bag_score(regressor, *examples),
    )
    return model, forecasts


def calibrate(folds: Sequence[Fold], forecasts: Sequence[BlockForecast], actuals: Actuals) -> Calibration:
    """The errors that are left after the correction."""
    latest = list(zip(folds, forecasts, strict=True))[-_CALIBRATION_FOLDS:]
    return Calibration(
        actual=np.vstack([np.where(forecast.structural_zero, 0, actuals.after(fold)) for fold, forecast in latest]),
        forecast=np.vstack([forecast.mean for _, forecast in latest]),
        spread=np.vstack([forecast.spread for _, forecast in latest]),
    )

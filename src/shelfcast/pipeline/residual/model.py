"""The forest that corrects the models, learned from the training sample's forecasts from earlier origins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio, weighted_quantiles
from shelfcast.pipeline.distribution.calibration import PastForecasts
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.residual.examples import Actuals, Features, Fold, error_unit, examples_of, validation_start
from shelfcast.pipeline.residual.forest import Forest, out_of_bag_score, train_forest
from shelfcast.pipeline.residual.weight import choose_weight

_TREES, _VALIDATION_TREES = 80, 20
_USUAL_WEIGHT = 0.8
# A forest that explains this share of the held-out squared errors may learn the folds' common errors in full.
_TRUSTED_SHARE = 0.25
# A series steadier than this quantile of the training series, or than this relative change, has little to correct. Its
# correction is scaled down in proportion.
_QUIET_SHARE, _LEAST_CHANGE = 0.03, 0.01
# Whether a series that has fallen silent comes back is all or nothing, so the fate of a few says little.
_LEAST_OUTAGES = 10


def _least_change(folds: Sequence[Fold]) -> float:
    """The relative change below which a series is steadier than nearly all that the forest learns from."""
    changes = np.concatenate([fold.features.change[:, 0] for fold in folds])
    sizes = np.concatenate([fold.features.unit.mean(axis=1, dtype=float) for fold in folds])
    return max(float(weighted_quantiles(changes, sizes + 1e-30, _QUIET_SHARE)), _LEAST_CHANGE)


def _expected_error(
    forest: Forest, forecast: BlockForecast, features: Features, knows_outages: bool, least_change: float
) -> np.ndarray:
    """(series, horizon): the forest's prediction of the error, in sales."""
    unit = error_unit(forecast, features, knows_outages) * np.minimum(features.change / least_change, 1)
    return np.where(unit > 0, forest.predict(features.table) * unit, 0)


@dataclass(frozen=True, eq=False)
class ResidualModel:
    forest: Forest
    weight: float
    knows_outages: bool
    """Whether it has learned from enough series in an outage to correct one."""
    least_change: float
    """A series whose `Features.change` is below this is corrected only in proportion."""
    importances: dict[str, float]
    """By feature, in the order in which the forest takes them: its share of the gain."""
    oob_score: float

    def correct(self, forecast: BlockForecast, features: Features) -> BlockForecast:
        if not self.weight:
            return forecast
        error = _expected_error(self.forest, forecast, features, self.knows_outages, self.least_change)
        return forecast.moved(self.weight * error)


def learn_residuals(
    folds: Sequence[Fold], actuals: Actuals, settings: Settings
) -> tuple[ResidualModel | None, list[BlockForecast]]:
    """Train the forest, and choose its weight on held-out folds. The model is None if there are too few errors.

    Also gives each fold's forecast: the held-out ones corrected by a forest that had not seen them, the rest as made.
    """
    forecasts = [fold.forecast for fold in folds]
    split = validation_start(folds)
    later = folds[split:]
    knows_outages = len({one for fold in folds for one in fold.hashes[fold.forecast.in_outage]}) >= _LEAST_OUTAGES
    examples = examples_of(folds[:split], actuals, knows_outages, until=later[0].origin) if settings.correct else None
    if examples is None:
        return None, forecasts

    earlier = train_forest(*examples, _VALIDATION_TREES, settings.seed).forest
    least_change = _least_change(folds)
    moves = [_expected_error(earlier, fold.forecast, fold.features, knows_outages, least_change) for fold in later]
    errors = [actuals.after(fold) - fold.forecast.mean for fold in later]
    units = [error_unit(fold.forecast, fold.features, knows_outages) for fold in later]
    weight = choose_weight(errors, moves, units, _USUAL_WEIGHT)
    forecasts[split:] = [fold.forecast.moved(weight * move) for fold, move in zip(later, moves, strict=True)]

    # A fold's shared error is one observation, and the forest would find a cause for each. In a large chain that moves
    # the total more than it helps, unless the forest has shown that it explains much.
    before = sum(np.nansum(ratio(error**2, unit)) for error, unit in zip(errors, units, strict=True))
    after = sum(
        np.nansum(ratio((e - weight * move) ** 2, unit)) for e, move, unit in zip(errors, moves, units, strict=True)
    )
    distrust = float(np.clip(1 - (1 - ratio(after, before, empty=1)) / _TRUSTED_SHARE, 0, 1))
    examples = examples_of(folds, actuals, knows_outages, distrust=distrust) or examples
    grown = train_forest(*examples, _TREES, settings.seed)
    model = ResidualModel(
        forest=grown.forest,
        weight=weight,
        knows_outages=knows_outages,
        least_change=least_change,
        importances=dict(zip(folds[0].features.names, grown.gains.tolist(), strict=True)),
        oob_score=out_of_bag_score(grown, *examples),
    )
    return model, forecasts


def with_outcomes(folds: Sequence[Fold], forecasts: Sequence[BlockForecast], actuals: Actuals) -> list[PastForecasts]:
    """Pair the `forecasts` of `learn_residuals` with the sales that followed, for the calibration."""
    return [
        PastForecasts(
            forecast=forecast,
            risks=fold.risks,
            actual=actuals.after(fold),
            age=np.full(len(fold.hashes), len(folds) - 1 - place),
            corrected=np.full(len(fold.hashes), forecast is not fold.forecast),
        )
        for place, (fold, forecast) in enumerate(zip(folds, forecasts, strict=True))
    ]

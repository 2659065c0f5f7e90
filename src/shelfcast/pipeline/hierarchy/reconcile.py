"""Moving series towards the direct forecasts of their sums, at the levels where the training sample shows a gain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.groups import ByGroup, Sums
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.residual.examples import Actuals, Fold, validation_start
from shelfcast.pipeline.residual.weight import choose_weight

_LARGEST_MOVE = 0.3
# A prior weight below zero, so that a level needs a clear gain to move anything.
_SCEPTICAL = -0.2


def give(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """How far each forecast may be moved: an uncertain one further than a sure one."""
    return np.minimum(spread, _LARGEST_MOVE * np.abs(mean))


def pull(direct: np.ndarray, sums: Sums, weight: float = 1) -> ByGroup:
    """For each sum and period, the share of their give by which its series must move to meet the direct forecast.

    `sums` has the series' `forecast` and `give`.
    """
    # A sum of new series has no history to be forecast from.
    gap = np.where(direct == 0, 0, direct - sums["forecast"])
    return ByGroup(sums.ids, weight * ratio(gap, sums["give"]).clip(-1, 1))


def reconcile(forecast: BlockForecast, groups: Mapping[str, np.ndarray], pulls: Mapping[str, ByGroup]) -> BlockForecast:
    """Move each series by its `give` times its sums' pulls. `groups` and `pulls` are by level of totals."""
    if not pulls:
        return forecast
    room = give(forecast.mean, forecast.spread)
    return replace(forecast, mean=sum((one.of(groups[level]) * room for level, one in pulls.items()), forecast.mean))


def learn_level_weights(
    folds: Sequence[Fold], forecasts: Sequence[BlockForecast], actuals: Actuals
) -> dict[str, float]:
    """How far to move towards each level, judged on the sums of the latest folds' corrected `forecasts`.

    The levels share a weight of 1.
    """
    by_level: dict[str, list[Sums]] = {}
    for fold, forecast in list(zip(folds, forecasts, strict=True))[validation_start(folds) :]:
        outcome = actuals.after(fold)
        room = give(forecast.mean, forecast.spread)
        for level, direct in fold.direct.items():
            groups = fold.groups[level]
            moves = pull(direct, Sums.of(groups, forecast=forecast.mean, give=room)).of(groups) * room
            arrays = {"error": outcome - forecast.mean, "move": moves, "size": np.abs(forecast.mean)}
            scored = {name: np.where(np.isnan(outcome), 0, values) for name, values in arrays.items()}
            by_level.setdefault(level, []).append(Sums.of(groups, **scored))
    weights = {}
    for level, parts in by_level.items():
        errors, steps, sizes = ([sums[name] for sums in parts] for name in ("error", "move", "size"))
        weights[level] = choose_weight(errors, steps, sizes, _SCEPTICAL)
    return {level: weight / max(sum(weights.values()), 1) for level, weight in weights.items() if weight}

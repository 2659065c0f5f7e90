"""Moving series towards the direct forecasts of their sums, at the levels where the pilot shows a gain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.groups import Sums, places
from shelfcast.pipeline.distribution.quantiles import Bands
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.hierarchy.totals import Direct, level_ids, summed_histories
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.residual.model import Trial
from shelfcast.pipeline.residual.weight import choose_weight

_LARGEST_MOVE = 0.3
# A prior weight below zero, so that a level needs a clear gain to move anything.
_SCEPTICAL = -0.2


def give(forecast: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """How far each forecast may be moved: an uncertain one further than a sure one."""
    return np.minimum(spread, _LARGEST_MOVE * np.abs(forecast))


def sum_forecasts(ids: np.ndarray, forecast: np.ndarray, spread: np.ndarray) -> Sums:
    return Sums.of(ids, forecast=forecast, give=give(forecast, spread))


def pull(direct: np.ndarray, sums: Sums, weight: float = 1) -> Sums:
    """For each sum and period, the share of their give by which its series must move to meet the direct forecast."""
    # A sum of new series has no history to be forecast from.
    gap = np.where(direct == 0, 0, direct - sums["forecast"])
    return Sums(sums.ids, {"pull": weight * ratio(gap, sums["give"]).clip(-1, 1)})


def move(pulls: Sums, ids: np.ndarray, forecast: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return pulls["pull"][places(pulls.ids, ids)] * give(forecast, spread)


@dataclass(frozen=True, eq=False)
class Total:
    """What a level's sums over all blocks say at one origin."""

    direct: Direct
    bands: Bands
    pulls: Sums

    @classmethod
    def of(cls, sums: Sums, job: Job, weight: float) -> Self:
        direct = Direct.of(sums, job)
        return cls(direct, direct.bands(job), pull(direct.forecast, sums, weight))

    def quantiles(self, ids: np.ndarray, forecast: np.ndarray) -> np.ndarray:
        """(quantiles, sums, horizon) around these forecasts. A sum that did not exist at the origin has no band."""
        rows = places(self.direct.ids, ids)
        spread = self.direct.noise.take(rows).spread(forecast) * (rows >= 0)[:, None] * (forecast != 0)
        quantiles = self.bands.around(forecast, spread)
        return np.where(self.direct.signed[rows, None] | (forecast < 0), quantiles, np.maximum(quantiles, 0))


@dataclass(frozen=True, eq=False)
class SummedTrial:
    """A trial, and by level its series' groups and the direct forecasts of their sums."""

    trial: Trial
    ids: dict[str, np.ndarray]
    direct: dict[str, np.ndarray]

    @classmethod
    def of(cls, outlook: Outlook) -> Self:
        ids = level_ids(outlook.panel.keys, outlook.job.settings)
        sums = summed_histories(outlook, ids) if outlook.job.settings.correct and len(outlook.panel) > 1 else {}
        return cls(Trial.of(outlook), ids, {level: Direct.of(one, outlook.job).forecast for level, one in sums.items()})


def level_weights(
    trials: Sequence[SummedTrial], corrected: Mapping[int, np.ndarray], hashes: np.ndarray, actual: np.ndarray
) -> dict[str, float]:
    """How far to move towards each level, judged on the sums of the `corrected` forecasts. Levels share the weight."""
    by_level: dict[str, list[Sums]] = {}
    for summed in (one for one in trials if one.trial.origin in corrected):
        forecast, outcome = corrected[summed.trial.origin], summed.trial.outcome(hashes, actual)
        spread, scored = summed.trial.spread(forecast), ~np.isnan(outcome)
        for level, direct in summed.direct.items():
            ids = summed.ids[level]
            moves = move(pull(direct, sum_forecasts(ids, forecast, spread)), ids, forecast, spread)
            arrays = {"error": outcome - forecast, "move": moves, "size": np.abs(forecast)}
            by_level.setdefault(level, []).append(
                Sums.of(ids, **{k: np.where(scored, v, 0) for k, v in arrays.items()})
            )
    weights = {}
    for level, parts in by_level.items():
        errors, steps, sizes = ([sums[name] for sums in parts] for name in ("error", "move", "size"))
        weights[level] = choose_weight(errors, steps, sizes, _SCEPTICAL)
    return {level: weight / max(sum(weights.values()), 1) for level, weight in weights.items() if weight}

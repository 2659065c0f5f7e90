"""Sums of series, forecast directly from their summed history.

Series err together, so a total's quantiles cannot be had from theirs. They come from rolling forecasts of the sum.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import mean, naive_scale, ratio
from shelfcast.core.groups import ByGroup, GroupIds, Sums, combined, places
from shelfcast.core.timeline import Timeline
from shelfcast.core.trees import take_rows
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.clean.cleaned import Cleaned
from shelfcast.pipeline.coldstart.shrinkage import USUAL_NOISE
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.distribution.noise import Noise
from shelfcast.pipeline.hierarchy.quantiles import SumErrors
from shelfcast.pipeline.hierarchy.reconcile import give, pull
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import EnsembleFit, fit_ensemble
from shelfcast.pipeline.models.ets import Ets
from shelfcast.pipeline.models.sarima import Sarima
from shelfcast.pipeline.origins import training_origins

TOTAL, SERIES, COVER = "total", "series", "cover"
"""The levels that are not named by key columns."""

_MODELS = {model.name: model for model in (Ets(), Sarima())}
_ROLLING_ORIGINS, _ROLLING_SUMS = 16, 64
# A sum is fitted on this many periods, or seasons if that is more. Older ones only cost time.
_MOST_PERIODS, _LEAST_SEASONS = 1500, 10
# A period in which less than this share of a group was trading says little about the group.
_LEAST_EXPOSURE = 0.3


def _longest_history(timeline: Timeline) -> int:
    return max(_MOST_PERIODS, _LEAST_SEASONS * timeline.season)


def levels(totals: Sequence[Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """The key columns of each level, by its name."""
    named = {"/".join(columns): tuple(columns) for columns in totals if columns}
    return {TOTAL: ()} | {name + "_" * (name in (TOTAL, SERIES, COVER)): columns for name, columns in named.items()}


def level_groups(groups: GroupIds, totals: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """By level, the group of each series."""
    return {name: combined(groups, columns) for name, columns in levels(totals).items()}


def sum_histories(
    cleaned: Cleaned, baseline: Baseline, forecast: BlockForecast, groups: Mapping[str, np.ndarray]
) -> dict[str, Sums]:
    """A block's part of each level's sums.

    They are the `sales` with their gaps filled, their `exposure` (how effects, launches and closures moved them), the
    `doubt` that new series bring, and the series' `forecast` with its `give`.
    """
    if not groups:
        return {}
    traits, cold_start = baseline.state.traits, baseline.state.cold_start
    sales = np.where(np.isnan(cleaned.winsorized), cleaned.imputed, cleaned.winsorized)
    trading = np.hstack([~np.isnan(sales), ~baseline.closed * traits.survival[:, None].astype(np.float32)])
    size = (mean(np.abs(cleaned.adjusted)) + cold_start.level)[:, None]
    arrays = {
        "sales": np.where(np.isnan(sales), 0, sales),
        "exposure": size * np.hstack([cleaned.multiplier, baseline.multiplier]) * trading,
        "doubt": (cold_start.level * np.hypot(cold_start.doubt, USUAL_NOISE))[:, None],
        "forecast": forecast.mean,
        "give": give(forecast.mean, forecast.spread),
    }
    return {level: Sums.of(ids, **arrays) for level, ids in groups.items()}


@dataclass(frozen=True, eq=False)
class Direct:
    """The direct forecast of a level's sums from one origin."""

    adjusted: np.ndarray
    """The history that was fitted."""
    fit: EnsembleFit
    forecast: np.ndarray

    @classmethod
    def of(cls, sums: Sums, job: Job) -> Self:
        origin, exposure = sums["sales"].shape[1], sums["exposure"]
        lately = exposure[:, max(origin - job.timeline.memory, 0) : origin].mean(axis=1, keepdims=True)
        past, ahead = np.split(ratio(exposure, lately), [origin], axis=1)
        adjusted = np.where(past > _LEAST_EXPOSURE, ratio(sums["sales"], past), np.nan)
        adjusted[:, : max(origin - _longest_history(job.timeline), 0)] = np.nan
        fit = fit_ensemble(_MODELS, adjusted, job.timeline, job.settings.horizon)
        return cls(adjusted=adjusted, fit=fit, forecast=fit.forecast * ahead)

    def errors(self, job: Job) -> SumErrors:
        """The errors of rolling forecasts of some sums. All origins are fitted in one batch, aligned at their ends."""
        horizon, origin = job.settings.horizon, self.adjusted.shape[1]
        if not (origins := training_origins(origin, horizon, job.timeline, _ROLLING_ORIGINS)):
            return SumErrors.empty()
        padded = np.pad(self.adjusted[:_ROLLING_SUMS], ((0, 0), (origin, horizon)), constant_values=np.nan)
        windows = np.vstack([padded[:, earlier : earlier + origin + horizon] for earlier in origins])
        past, actual = windows[:, :origin][:, -_longest_history(job.timeline) :], windows[:, origin:]
        fit = fit_ensemble(_MODELS, past, replace(job.timeline, slots=np.arange(origin + horizon)), horizon)
        forecast = fit.forecast
        spread = Noise.of(fit.ensemble).spread(forecast)
        # The quantiles go around the series' sum, which does not share these forecasts' bias: each error counts both
        # ways.
        return SumErrors(
            actual=np.vstack([actual, 2 * forecast - actual]),
            forecast=np.vstack([forecast, forecast]),
            spread=np.vstack([spread, spread]),
        )


@dataclass(frozen=True, eq=False)
class LevelModel:
    """What a level's sums over all blocks say at one origin. The arrays have a row for each of `pulls.ids`."""

    pulls: ByGroup
    noise: Noise
    signed: np.ndarray
    scale: np.ndarray
    """MASE's unit."""
    errors: SumErrors

    @classmethod
    def of(cls, sums: Sums, job: Job, weight: float, calibrated: bool) -> Self:
        direct = Direct.of(sums, job)
        return cls(
            pulls=pull(direct.forecast, sums, weight),
            noise=Noise.of(direct.fit.ensemble, sums["doubt"]),
            signed=(direct.adjusted < 0).mean(axis=1) > 0.1,
            scale=naive_scale(sums["sales"], job.timeline.season),
            errors=direct.errors(job) if calibrated else SumErrors.empty(),
        )

    def spread(self, ids: np.ndarray, forecast: np.ndarray) -> np.ndarray:
        """The spread of these forecasts of the sums with these ids. It is 0 for a sum that is newer than the origin."""
        rows = places(self.pulls.ids, ids)
        return take_rows(self.noise, rows).spread(forecast) * (rows >= 0)[:, None] * (forecast != 0)

    def quantiles(self, ids: np.ndarray, forecast: np.ndarray, probabilities: Sequence[float]) -> np.ndarray:
        """(quantiles, sums, horizon)"""
        signed = self.signed[places(self.pulls.ids, ids), None]
        return self._around(forecast, self.spread(ids, forecast), signed, probabilities)

    def quantiles_of_parts(self, total: Sums, parts: Sums, probabilities: Sequence[float]) -> np.ndarray:
        """The quantiles of a level that has no model of its own, from this model of the grand total.

        The sums have the series' `forecast`, `deviation` and its square, the `variance`. All pairs of series are taken
        to have the same correlation: that which gives the total its own spread.
        """
        spread = self.spread(total.ids, total["forecast"])
        apart, together = total["variance"], total["deviation"] ** 2
        correlation = ratio((spread * self.errors.typical_error) ** 2 - apart, together - apart).clip(0, 1)
        of_parts, of_total = (
            (1 - correlation) * sums["variance"] + correlation * sums["deviation"] ** 2 for sums in (parts, total)
        )
        return self._around(parts["forecast"], spread * np.sqrt(ratio(of_parts, of_total)), self.signed, probabilities)

    def _around(
        self, forecast: np.ndarray, spread: np.ndarray, signed: np.ndarray, probabilities: Sequence[float]
    ) -> np.ndarray:
        quantiles = self.errors.quantiles(probabilities, forecast.shape[1]).around(forecast, spread)
        return np.where(signed | (forecast < 0), quantiles, np.maximum(quantiles, 0))

"""Sums of series, forecast directly from their summed history.

Series err together, so a total's quantiles cannot be had from theirs. They come from rolling forecasts of the sum.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import mean, ratio
from shelfcast.core.groups import Sums, group_ids
from shelfcast.evaluate.metrics import naive_scale
from shelfcast.evaluate.windows import training_origins
from shelfcast.pipeline.coldstart.prior import USUAL_NOISE
from shelfcast.pipeline.distribution.quantiles import Bands, Noise
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import average
from shelfcast.pipeline.models.ets import Ets
from shelfcast.pipeline.models.sarima import Sarima

_MODELS = (Ets(), Sarima())
_ROLLING_ORIGINS, _ROLLING_SUMS = 16, 64
# A period in which less than this share of a group was trading says little about the group.
_LEAST_EXPOSURE = 0.3


def levels(settings: Settings) -> dict[str, tuple[str, ...]]:
    """The key columns of each level, by its name."""
    named = {"/".join(columns): columns for columns in settings.totals if columns}
    return {"total": ()} | {name + "_" * (name in ("total", "series")): columns for name, columns in named.items()}


def level_ids(keys: pd.DataFrame, settings: Settings) -> dict[str, np.ndarray]:
    """By level, the group of each series."""
    return {name: group_ids(keys, columns) for name, columns in levels(settings).items()}


def summed_histories(outlook: Outlook, ids: Mapping[str, np.ndarray]) -> dict[str, Sums]:
    """By level: `sales` with their gaps filled, and `exposure`: how effects, launches and closures moved them.

    The summed history cannot show the `doubt` that new series bring.
    """
    gaps, now = outlook.gaps, outlook.now
    sales = np.where(np.isnan(outlook.tamed), outlook.used, outlook.tamed)
    trading = np.hstack([~np.isnan(sales), ~gaps.closed_ahead * gaps.survival[:, None].astype(np.float32)])
    size = (mean(np.abs(outlook.plain)) + outlook.leaning.level)[:, None]
    arrays = {"sales": np.where(trading[:, :now], sales, 0), "exposure": size * outlook.multiplier * trading}
    arrays["doubt"] = (outlook.leaning.level * np.hypot(outlook.leaning.doubt, USUAL_NOISE))[:, None]
    return {level: Sums.of(groups, **arrays) for level, groups in ids.items()}


@dataclass(frozen=True, eq=False)
class Direct:
    """A level's sums at one origin."""

    ids: np.ndarray
    forecast: np.ndarray
    noise: Noise
    signed: np.ndarray
    scale: np.ndarray
    """MASE's unit."""
    plain: np.ndarray
    """The history that was fitted."""

    @classmethod
    def of(cls, sums: Sums, job: Job) -> Self:
        now, exposure = sums["sales"].shape[1], sums["exposure"]
        exposure = ratio(exposure, exposure[:, max(now - job.timeline.memory, 0) : now].mean(axis=1, keepdims=True))
        plain = np.where(exposure[:, :now] > _LEAST_EXPOSURE, ratio(sums["sales"], exposure[:, :now]), np.nan)
        ensemble = average(_MODELS, plain, job.timeline, job.settings.horizon)
        noise = Noise.of(ensemble, sums["doubt"])
        signed = (plain < 0).mean(axis=1) > 0.1
        scale = naive_scale(sums["sales"], job.timeline.season)
        return cls(sums.ids, ensemble.forecast * exposure[:, now:], noise, signed, scale, plain)

    def bands(self, job: Job) -> Bands:
        """From rolling forecasts of some of the sums. All origins are fitted in one batch, aligned at their ends."""
        plain, horizon, probabilities = self.plain[:_ROLLING_SUMS], job.settings.horizon, sorted(job.settings.quantiles)
        now = plain.shape[1]
        origins = training_origins(now, horizon, job.timeline, _ROLLING_ORIGINS)
        if not (origins and probabilities):
            return Bands.normal(probabilities, horizon)
        padded = np.pad(plain, ((0, 0), (now, horizon)), constant_values=np.nan)
        windows = np.vstack([padded[:, origin : origin + now + horizon] for origin in origins])
        past, actual = windows[:, :now], windows[:, now:]
        ensemble = average(_MODELS, past, replace(job.timeline, slots=np.arange(now + horizon)), horizon)
        noise = Noise.of(ensemble)
        forecast = np.vstack([ensemble.forecast] * 2)
        # The bands go around the series' sum, which does not share these forecasts' bias: each error counts both ways.
        mirrored = np.vstack([actual, 2 * ensemble.forecast - actual])
        return Bands.learn(mirrored, forecast, np.vstack([noise.spread(ensemble.forecast)] * 2), probabilities)

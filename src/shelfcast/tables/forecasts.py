"""A block's rows of the tables about the future: forecast, cover, difference, components and effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.groups import Sums
from shelfcast.core.schema import quantile_names
from shelfcast.pipeline.components import Component, driver_effects
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.distribution.quantiles import Calibration, ErrorQuantiles
from shelfcast.pipeline.effects.multipliers import Effects
from shelfcast.pipeline.job import Job
from shelfcast.tables.layout import Columns


def long_form(kept: np.ndarray, start: int, **arrays: np.ndarray) -> Columns:
    """(series, periods) arrays as columns, with a row for each kept cell."""
    rows, steps = np.nonzero(kept)
    return {"row": rows, "period": start + steps} | {name: values[kept] for name, values in arrays.items()}


def _stacked(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True, eq=False)
class WantedQuantiles:
    """The error quantiles that the settings ask for, worked out once for all blocks."""

    of_periods: ErrorQuantiles
    of_cover: ErrorQuantiles | None

    @classmethod
    def of(cls, calibration: Calibration, settings: Settings) -> Self:
        of_cover = calibration.summed(settings.cover).quantiles(settings.quantiles, 1) if settings.cover else None
        return cls(of_periods=calibration.quantiles(settings.quantiles, settings.horizon), of_cover=of_cover)


def forecast_rows(forecast: BlockForecast, errors: WantedQuantiles, job: Job) -> dict[str, Columns]:
    """`forecast`, and `cover` if it is wanted."""
    names = quantile_names(job.settings.quantiles)
    quantiles = dict(zip(names, forecast.quantiles(errors.of_periods), strict=True))
    every = np.ones(forecast.mean.shape, bool)
    tables = {"forecast": long_form(every, job.timeline.end, forecast=forecast.mean, **quantiles)}
    if job.settings.cover and errors.of_cover:
        demand, covering = forecast.cover(job.settings.cover, errors.of_cover)
        tables["cover"] = {"row": np.arange(len(demand)), "forecast": demand, **dict(zip(names, covering, strict=True))}
    return tables


def sum_ahead(forecast: BlockForecast, groups: Mapping[str, np.ndarray]) -> dict[str, Sums]:
    """By level: a block's part of the totals."""
    spread = forecast.spread
    return {
        level: Sums.of(ids, forecast=forecast.mean, spread=spread, variance=spread**2) for level, ids in groups.items()
    }


def difference_rows(before: np.ndarray, after: np.ndarray, job: Job) -> Columns:
    return long_form(before != after, job.timeline.end, before=before, after=after)


def component_rows(components: Sequence[Component], job: Job) -> Columns:
    parts = []
    for place, (name, units) in enumerate(components):
        names = np.broadcast_to(np.asarray(name, object), units.shape)
        parts.append(long_form((units != 0) | (place == 0), job.timeline.end, component=names, units=units))
        parts[-1]["order"] = np.full(len(parts[-1]["row"]), place)
    rows = _stacked(parts)
    order = np.lexsort([rows["period"], rows["row"]])
    return {name: values[order] for name, values in rows.items()}


def effect_rows(effects: Effects, job: Job) -> Columns:
    parts = []
    for driver in job.drivers:
        for value, effect in driver_effects(effects, driver):
            labels = {"driver": driver.name, "kind": driver.kind, "value": value or ""}
            texts = {name: np.full(len(effect), text, object) for name, text in labels.items()}
            parts.append({"row": np.arange(len(effect)), **texts, "effect": effect})
    return _stacked(parts)

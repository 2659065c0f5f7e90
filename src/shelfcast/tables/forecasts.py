"""A block's rows of the tables about the future: forecast, cover, difference, components and effects."""

from collections.abc import Mapping, Sequence

import numpy as np

from shelfcast.core.groups import Sums
from shelfcast.core.rounding import rounded
from shelfcast.core.schema import quantile_names
from shelfcast.pipeline.components import Component, driver_effects
from shelfcast.pipeline.distribution.distribution import Distribution, Shape
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.effects.multipliers import Effects
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.overrides import Overridden
from shelfcast.tables.layout import Columns


def long_form(kept: np.ndarray, start: int, **arrays: np.ndarray) -> Columns:
    """(series, periods) arrays as columns, with a row for each kept cell."""
    rows, steps = np.nonzero(kept)
    return {"row": rows, "period": start + steps} | {name: values[kept] for name, values in arrays.items()}


def _stacked(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _baseline(forecast: BlockForecast) -> dict[str, np.ndarray]:
    return {"unadjusted": forecast.unadjusted} if isinstance(forecast, Overridden) else {}


def forecast_rows(forecast: BlockForecast, shape: Shape, job: Job, status: np.ndarray) -> dict[str, Columns]:
    """`forecast`, and `cover` if it is wanted, which has each series' `status`."""
    wanted, every = job.settings.quantiles, np.ones(forecast.mean.shape, bool)
    demand, names = Distribution(forecast.outlook, shape) if wanted else None, quantile_names(wanted)
    quantiles = dict(zip(names, demand.quantiles(wanted), strict=True)) if demand else {}
    tables = {
        "forecast": long_form(every, job.timeline.end, forecast=forecast.mean, **quantiles, **_baseline(forecast))
    }
    if job.settings.cover:
        first, last = job.settings.cover
        covered = every[:, :last] & (np.arange(last) >= first - 1)
        quantiles = dict(zip(names, demand.cover(covered, wanted), strict=True)) if demand else {}
        summed = forecast.mean[:, first - 1 : last].sum(axis=1)
        tables["cover"] = {"row": np.arange(len(summed)), "forecast": summed, **quantiles, "status": status}
        for name, step in (("from", first), ("to", last)):
            tables["cover"][name] = job.timeline.dates[np.full(len(summed), job.timeline.end + step - 1)]
    return tables


def _deviation(forecast: BlockForecast) -> np.ndarray:
    return forecast.outlook.deviation if forecast.uncertainty else forecast.spread


def issued_arrays(forecast: BlockForecast, tables: Mapping[str, Columns], job: Job) -> dict[str, np.ndarray]:
    """(series, horizon) each: what the archive keeps. `tables` are those of `forecast_rows`."""
    bands = {
        name: tables["forecast"][name].reshape(forecast.mean.shape) for name in quantile_names(job.settings.quantiles)
    }
    return {"forecast": forecast.mean, "deviation": _deviation(forecast), **bands, **_baseline(forecast)}


def sum_ahead(forecast: BlockForecast, groups: Mapping[str, np.ndarray]) -> dict[str, Sums]:
    """By level: a block's part of the totals."""
    deviation = _deviation(forecast)
    arrays = {"forecast": forecast.mean, "deviation": deviation, "variance": deviation**2}
    arrays["rounded"] = rounded(forecast.mean)
    return {level: Sums.of(ids, **arrays) for level, ids in groups.items()}


def moved(before: np.ndarray, after: np.ndarray) -> dict[str, float]:
    """Figures that add up across blocks."""
    return {"series": (before != after).any(axis=1).sum(), "before": before.sum(), "after": after.sum()}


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

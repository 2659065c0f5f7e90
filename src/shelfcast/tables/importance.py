"""Which drivers and features mattered, and what became of the drivers that did not."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from shelfcast.core.arrays import mean, ratio
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.schema import TABLES
from shelfcast.pipeline.effects.drivers import FILLS
from shelfcast.pipeline.effects.multipliers import Multipliers
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.residual.model import ResidualModel
from shelfcast.pipeline.state import Fit

Usage = dict[tuple[str, str], float]
"""By source and figure, sums that add up across blocks."""

Correlations = dict[tuple[str, str, str], float]
"""By two columns, the `sum` of their correlations within series, and the `count` of those."""

_MOST_CORRELATED = 12


def effect_usage(fit: Fit, ahead: Multipliers, job: Job) -> Usage:
    """How far each source moved a block's sales."""
    figures: Usage = {}
    demand = fit.cleaned.gaps.demand
    size = mean(np.abs(demand)) if job.settings.effects else np.empty(0)
    for source, past in fit.effects.past.by_source.items():
        figures[source, "moved"] = size @ np.sqrt(mean((past - 1) ** 2 + 0 * demand))
        figures[source, "size"] = size.sum()
        figures[source, "acts"] = (np.ptp(np.hstack([past, ahead.by_source[source]]), axis=1) > 0).sum()
    return figures


def plan_usage(panel: Panel, filled: Mapping[Driver, np.ndarray], structural_zero: np.ndarray, job: Job) -> Usage:
    """What the plan of each known driver lacked or varied, and which of a category's values have a past."""
    figures: Usage = {}
    end = job.timeline.end
    for driver in (driver for driver in filled if driver.known and job.settings.effects):
        values = filled[driver]
        for code, level in enumerate(driver.levels):
            figures[driver.name, f"past {level}"] = (values[:, :end] == code).sum()
        figures[driver.name, "lacking"] = (np.isnan(panel.drivers[driver][:, end:]) & ~structural_zero).sum()
        figures[driver.name, "varies"] = (np.ptp(np.nan_to_num(values[:, end - 1 :], nan=-1), axis=1) > 0).sum()
    return figures


def stored_usage(importance: pd.DataFrame) -> Usage:
    """As much of `effect_usage` as the warnings need, from the table that was made of it."""
    effects = importance[importance.stage == "effects"]
    return {(source, "acts"): float(kept) for source, kept in zip(effects.feature, effects.kept, strict=True)}


def correlate(fit: Fit, job: Job) -> Correlations:
    """Of the sales and the drivers that are numbers, over the periods with usable sales."""
    drivers = [driver for driver in job.drivers if driver.kind != "category"][:_MOST_CORRELATED]
    if not drivers:
        return {}
    demand = fit.cleaned.gaps.demand
    names = [job.settings.target or "sales", *(driver.name for driver in drivers)]
    values = (fit.effects.drivers[driver][:, : demand.shape[1]] + 0 * demand for driver in drivers)
    layers = np.stack([demand, *values], axis=1)
    varies = np.fmax.reduce(layers, axis=2) > np.fmin.reduce(layers, axis=2)
    layers = np.nan_to_num(layers - mean(layers, axis=2)[..., None]).astype(float) * varies[..., None]
    layers = ratio(layers, np.linalg.norm(layers, axis=2, keepdims=True))
    figures = {"sum": np.einsum("sat,sbt->ab", layers, layers), "count": np.einsum("sa,sb->ab", *[1.0 * varies] * 2)}
    return {(names[a], names[b], k): table[a, b] for k, table in figures.items() for a, b in np.ndindex(table.shape)}


def correlations(figures: Correlations) -> pd.DataFrame:
    """The mean over the series in which both columns vary."""
    rows = [(a, b, total / (figures[a, b, "count"] or np.nan)) for (a, b, k), total in figures.items() if k == "sum"]
    return pd.DataFrame(rows, columns=["one", "other", "correlation"]).astype({"correlation": float})


def _totals(figures: Usage) -> pd.DataFrame:
    sources = list(dict.fromkeys(source for source, _ in figures))
    totals = pd.DataFrame(0.0, sources, ["moved", "size", "acts", "lacking", "varies"])
    for (source, name), value in figures.items():
        if name in totals:
            totals.loc[source, name] = value
    return totals


def importance(figures: Usage, residual: ResidualModel | None) -> pd.DataFrame:
    rows = [
        ("effects", source, 100 * total["moved"] / (total["size"] or 1), total["acts"] > 0, np.nan)
        for source, total in _totals(figures).iterrows()
    ]
    if residual:
        rows += [
            ("forest", name, 100 * share, True, residual.oob_score) for name, share in residual.importances.items()
        ]
    table = pd.DataFrame(rows, columns=TABLES["importance"].columns).astype({"importance": float, "kept": bool})
    return table.sort_values(["stage", "importance"], ascending=[True, False], ignore_index=True)


def driver_warnings(figures: Usage, drivers: Iterable[Driver]) -> list[str]:
    totals = _totals(figures)
    warnings = []
    for driver in drivers if len(totals) else ():
        name = driver.name
        total = totals.loc[name]
        if not total["acts"]:
            lacks = "no fall in sales at a higher price" if driver.kind == "price" else "no effect of it"
            ignored = ", so the forecast ignores the changes planned for it" if total["varies"] else ""
            warnings.append(f"Dropped the driver {name!r}: the history shows {lacks}{ignored}.")
            continue
        if total["lacking"]:
            warnings.append(f"{name!r} lacks {total['lacking']:,.0f} future values: {FILLS[driver.kind]}.")
        if new := [repr(level) for level in driver.levels if figures.get((name, f"past {level}")) == 0]:
            warnings.append(f"{name!r} has never been {' or '.join(new)} before, so that has no effect yet.")
    return warnings

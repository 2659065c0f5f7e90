"""Which drivers and features mattered, and what became of the drivers that did not."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from shelfcast.core.arrays import mean, ratio
from shelfcast.core.panel import Driver
from shelfcast.core.schema import TABLES
from shelfcast.pipeline.effects.drivers import FILLS
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.residual.model import Lesson

Usage = dict[tuple[str, str], float]
"""By source and figure, sums that add up across blocks."""

Correlations = dict[tuple[str, str, str], float]
"""By two columns, the `sum` of their correlations within series, and the `count` of those."""

_MOST_CORRELATED = 12


def usage(outlook: Outlook) -> Usage:
    """How far each source moved a block's sales, and what the plan of each known driver lacked or varied."""
    figures: Usage = {}
    if not outlook.job.settings.effects:
        return figures
    demand, now = outlook.gaps.demand, outlook.now
    size, trading = mean(np.abs(demand)), ~outlook.settled
    for source, effect in outlook.effects.by_source.items():
        figures[source, "moved"] = size @ np.sqrt(mean((effect[:, :now] - 1) ** 2 + 0 * demand))
        figures[source, "size"] = size.sum()
        figures[source, "acts"] = (np.ptp(effect, axis=1) > 0).sum()
    for driver, values in outlook.driver_values.items():
        for code, level in enumerate(driver.levels if driver.known else ()):
            figures[driver.name, f"past {level}"] = (values[:, :now] == code).sum()
        if driver.known:
            figures[driver.name, "lacking"] = (np.isnan(outlook.panel.drivers[driver][:, now:]) & trading).sum()
            figures[driver.name, "varies"] = (np.ptp(np.nan_to_num(values[:, now - 1 :], nan=-1), axis=1) > 0).sum()
    return figures


def correlate(outlook: Outlook) -> Correlations:
    """Of the sales and the drivers that are numbers, over the periods with usable sales."""
    drivers = [driver for driver in outlook.panel.drivers if driver.kind != "category"][:_MOST_CORRELATED]
    if not drivers:
        return {}
    demand = outlook.gaps.demand
    names = [outlook.job.settings.target or "sales", *(driver.name for driver in drivers)]
    layers = np.stack([demand, *(outlook.driver_values[one][:, : outlook.now] + 0 * demand for one in drivers)], axis=1)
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
    for key, value in figures.items():
        totals.loc[key] = value
    return totals


def importance(figures: Usage, lesson: Lesson, features: Sequence[str]) -> pd.DataFrame:
    rows = [
        ("effects", source, 100 * total["moved"] / (total["size"] or 1), total["acts"] > 0, np.nan)
        for source, total in _totals(figures).iterrows()
    ]
    if lesson.forest:
        shares, score = lesson.forest.feature_importances_, lesson.oob_score
        rows += [("forest", name, 100 * share, True, score) for name, share in zip(features, shares, strict=True)]
    table = pd.DataFrame(rows, columns=TABLES["importance"].columns).astype({"importance": float, "kept": bool})
    return table.sort_values(["stage", "importance"], ascending=[True, False], ignore_index=True)


def driver_warnings(figures: Usage, drivers: Iterable[Driver]) -> list[str]:
    totals, warnings = _totals(figures), []
    for driver in drivers if len(totals) else ():
        name, total = driver.name, totals.loc[driver.name]
        if not total["acts"]:
            lacks = "no fall in sales at a higher price" if driver.kind == "price" else "no effect of it"
            ignored = ", so the forecast ignores the changes planned for it" if total["varies"] else ""
            warnings.append(f"Dropped the driver {name!r}: the history shows {lacks}{ignored}.")
            continue
        if total["lacking"]:
            warnings.append(f"{name!r} lacks {total['lacking']:,.0f} future values: {FILLS[driver.kind]}.")
        if new := [repr(level) for level in driver.levels if total.get(f"past {level}") == 0]:
            warnings.append(f"{name!r} has never been {' or '.join(new)} before, so that has no effect yet.")
    return warnings

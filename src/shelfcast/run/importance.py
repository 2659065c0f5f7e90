"""Which drivers and features mattered, and what became of the drivers that did not."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from shelfcast.arrays import mean
from shelfcast.correct.lesson import Lesson
from shelfcast.drivers.regressors import FILLS
from shelfcast.origin import Outlook
from shelfcast.panel import Driver
from shelfcast.schema import TABLES

Usage = dict[tuple[str, str], float]
"""By source and figure, sums that add up across blocks."""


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

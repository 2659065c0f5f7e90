"""For one block: the backtests of all the variants, and their scores against the same actuals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shelfcast.core.groups import Sums, add_figures, add_levels
from shelfcast.core.panel import Panel
from shelfcast.evaluate.metrics import metrics, pool, tally, wins
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.hierarchy.totals import level_ids
from shelfcast.pipeline.job import Job, Origin
from shelfcast.tables.status import Columns
from shelfcast.workflows.finish import adjusted
from shelfcast.workflows.fit import Benchmark, Projection, project
from shelfcast.workflows.pilot import Plan

Pulls = Sequence[Sequence[Mapping[str, Sums]]]
"""By variant, window and level."""


@dataclass(frozen=True, eq=False)
class Entries:
    projections: list[list[Projection]]
    """By variant and window."""
    benchmarks: list[Benchmark]
    actual: np.ndarray
    fallbacks: np.ndarray
    """By variant: in how many fits a model failed."""


def enter(
    panel: Panel, base: Job, origins: Sequence[Origin], jobs: Sequence[Job], plans: Sequence[Sequence[Plan]]
) -> tuple[Entries, dict[tuple[int, int, str], Sums]]:
    """Also the sums that a variant's series are moved towards, by variant, window and level."""
    projections: list[list[Projection]] = [[] for _ in jobs]
    sums: dict[tuple[int, int, str], Sums] = {}
    ids, benchmarks = level_ids(panel.keys, base.settings), []
    fallbacks = np.zeros(len(jobs), int)
    for window, origin in enumerate(origins[:-1]):
        outlook = Outlook(panel, base, origin)
        benchmarks.append(Benchmark.of(outlook))
        for place, job in enumerate(jobs):
            plan = plans[place][window]
            outlook = Outlook(panel, job, plan.origin).reusing(outlook)
            projection, summed = project(
                outlook, plan, {level: ids[level][outlook.rows] for level in plan.level_weights}
            )
            projections[place].append(projection)
            fallbacks[place] += len(outlook.ensemble.failures)
            sums |= {(place, window, level): one for level, one in summed.items()}
    actual = Outlook(panel, base, origins[-1]).gaps.actual[:, origins[0].period :].copy()
    return Entries(projections, benchmarks, actual, fallbacks), sums


@dataclass(frozen=True, eq=False)
class Standings:
    """What adds up across blocks. Lists have an entry for each variant, and then one for seasonal naive."""

    tallies: list[dict[str, float]]
    wins: np.ndarray
    levels: dict[str, Sums]
    """Over the scored rows: their `count`, the `actual` sales, and each entry's forecasts under its number."""
    by_step: np.ndarray
    """(entries, horizon): the absolute errors. A last row has the sales."""

    @classmethod
    def add(cls, parts: Sequence["Standings"]) -> "Standings":
        tallies = [add_figures(entry) for entry in zip(*(part.tallies for part in parts), strict=True)]
        won, by_step = (np.sum([getattr(part, name) for part in parts], axis=0) for name in ("wins", "by_step"))
        return cls(tallies, won, add_levels([part.levels for part in parts]), by_step)


def score(keys: pd.DataFrame, base: Job, entries: Entries, pulls: Pulls) -> tuple[list[Columns], Standings]:
    """Each variant's metrics by series, and the block's part of the standings."""
    ids, horizon, (count, width) = level_ids(keys, base.settings), base.settings.horizon, entries.actual.shape

    def in_a_row(windows: Sequence[np.ndarray]) -> np.ndarray:
        dense = np.full((count, len(windows), horizon), np.nan)
        for place, values in enumerate(windows):
            dense[entries.projections[0][place].rows, place] = values
        return dense.reshape(count, -1)[:, :width]

    forecasts = [
        in_a_row([adjusted(window, ids, pull).forecast for window, pull in zip(windows, own, strict=True)])
        for windows, own in zip(entries.projections, pulls, strict=True)
    ]
    forecasts.append(in_a_row([one.naive for one in entries.benchmarks]))
    scale = in_a_row([one.scale for one in entries.benchmarks])
    actual = np.where(np.isnan(forecasts[-1]), np.nan, entries.actual)
    tallies, counted = [tally(actual, one, scale, ()) for one in forecasts], ~np.isnan(actual)
    arrays = {"actual": actual} | {str(place): one for place, one in enumerate(forecasts)}
    arrays = {name: np.where(counted, values, 0) for name, values in arrays.items()}
    sizes = [np.nansum(np.abs(values), axis=0) for values in (*(one - actual for one in forecasts), actual)]
    return [metrics(one) for one in tallies[:-1]], Standings(
        [pool(one) for one in tallies],
        wins(tallies[:-1]),
        {level: Sums.of(groups, count=counted, **arrays) for level, groups in ids.items()},
        np.array([np.bincount(np.arange(width) % horizon, one) for one in sizes]),
    )

"""The second pass, for one block: a forecast from every origin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.core.groups import Sums, add_figures, add_levels
from shelfcast.core.panel import Panel
from shelfcast.evaluate.metrics import naive_scale
from shelfcast.pipeline.distribution.quantiles import Noise
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.hierarchy.reconcile import sum_forecasts
from shelfcast.pipeline.hierarchy.totals import level_ids, summed_histories
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.naive import repeat_last_season
from shelfcast.pipeline.residual.model import Trial
from shelfcast.tables.importance import Correlations, Usage, correlate, usage
from shelfcast.tables.status import Columns, changes, statuses, unheard
from shelfcast.workflows.pilot import Plan


@dataclass(frozen=True, eq=False)
class Projection:
    """A block's forecast from one origin, without the arrays that led to it."""

    rows: np.ndarray
    """The series of the block that it covers."""
    forecast: np.ndarray
    uncorrected: np.ndarray
    settled: np.ndarray
    noise: Noise
    whole: np.ndarray
    signed: np.ndarray
    level_doubt: np.ndarray
    """(series,): a relative error that all periods share."""

    def spread(self, forecast: np.ndarray) -> np.ndarray:
        return np.where(self.settled, 0, self.noise.spread(forecast))


@dataclass(frozen=True, eq=False)
class Benchmark:
    """What a backtest window is measured against."""

    naive: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, outlook: Outlook) -> "Benchmark":
        actual, season = outlook.gaps.actual, outlook.job.timeline.season
        naive = repeat_last_season(actual, season, outlook.horizon)[:, outlook.now :]
        return cls(np.nan_to_num(naive), naive_scale(actual, season))


@dataclass(frozen=True, eq=False)
class BlockFit:
    projections: list[Projection]
    """The backtest windows, oldest first, and then the final forecast."""
    benchmarks: list[Benchmark]
    actual: np.ndarray
    """(series, periods from the first origin to the end)"""
    series: Columns
    changes: Columns
    fits: Columns


@dataclass(frozen=True, eq=False)
class FitSums:
    """What adds up across blocks."""

    levels: list[dict[str, Sums]]
    """By origin and level: the summed histories and forecasts."""
    usage: Usage
    unheard: int
    correlations: Correlations

    @classmethod
    def add(cls, parts: Sequence["FitSums"]) -> "FitSums":
        levels = [add_levels(origin) for origin in zip(*(part.levels for part in parts), strict=True)]
        usage, correlations = add_figures([p.usage for p in parts]), add_figures([p.correlations for p in parts])
        return cls(levels, usage, sum(part.unheard for part in parts), correlations)


def project(outlook: Outlook, plan: Plan, ids: dict[str, np.ndarray]) -> tuple[Projection, dict[str, Sums]]:
    trial = Trial.of(outlook)
    forecast, gaps = plan.lesson.apply(trial), outlook.gaps
    sums = summed_histories(outlook, ids) if ids else {}
    for level, groups in ids.items():
        sums[level].arrays.update(sum_forecasts(groups, forecast, trial.spread(forecast)).arrays)
    traits = gaps.whole, gaps.signed, outlook.level_doubt
    return Projection(outlook.rows, forecast, trial.forecast, trial.settled, trial.noise, *traits), sums


def fit_block(panel: Panel, job: Job, plans: Sequence[Plan]) -> tuple[BlockFit, FitSums]:
    projections, levels, benchmarks = [], [], []
    ids = level_ids(panel.keys, job.settings)
    for plan in plans:
        outlook, scored = Outlook(panel, job, plan.origin), plan is not plans[-1]
        summed = scored or job.settings.quantiles or plan.level_weights
        projection, sums = project(outlook, plan, {level: ids[level][outlook.rows] for level in ids if summed})
        projections.append(projection)
        levels.append(sums)
        if scored:
            benchmarks.append(Benchmark.of(outlook))
    fits = {f"{name} {key}": values for name, fit in outlook.ensemble.fits for key, values in fit.parameters.items()}
    actual = outlook.gaps.actual[:, plans[0].origin.period :].copy()
    fit = BlockFit(
        projections, benchmarks, actual, statuses(outlook), changes(outlook), fits | {"window": outlook.window}
    )
    return fit, FitSums(levels, add_figures([usage(outlook)]), unheard(outlook), correlate(outlook))

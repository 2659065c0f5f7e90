"""The second pass, for one block: a forecast from every origin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.arrays import mean
from shelfcast.clean.gaps import Change
from shelfcast.correct.bands import Noise
from shelfcast.correct.lesson import noise_of
from shelfcast.evaluate.metrics import naive_scale
from shelfcast.evaluate.totals import summed_histories
from shelfcast.groups import Sums
from shelfcast.models.naive import repeat_last_season
from shelfcast.origin import Job, Outlook
from shelfcast.panel import Panel
from shelfcast.run.pilot import Plan

Columns = dict[str, np.ndarray]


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
    sums: dict[str, Sums]


@dataclass(frozen=True, eq=False)
class Benchmark:
    """What a backtest window is measured against."""

    naive: np.ndarray
    scale: np.ndarray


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
    effects: dict[str, np.ndarray]
    """By source: the sales that it moved, and the sales that it could have."""


def _statuses(outlook: Outlook) -> Columns:
    gaps, timeline, now = outlook.gaps, outlook.job.timeline, outlook.now
    status, reason = np.full(len(outlook.panel), "ok", object), np.full(len(outlook.panel), "", object)
    labels, year = np.array(outlook.ensemble.labels(), object), round(timeline.per_year)
    for row, failure in outlook.ensemble.failures.items():
        status[row], reason[row] = "fallback", failure
    unsold = np.isnan(gaps.demand).all(axis=1)
    status[unsold], reason[unsold], labels[unsold] = "fallback", "no usable sale on record", "zero"
    for row in np.flatnonzero(gaps.ended | gaps.dormant):
        reason[row] = f"no sale after {timeline.label(np.flatnonzero(np.abs(gaps.demand[row]) > 0)[-1])}"
        if gaps.dormant[row]:
            status[row], labels[row] = "fallback", "last year"
            reason[row] += ", but it came back from such a pause last year"
        else:
            status[row], labels[row] = "ended", "zero"
            if (gaps.demand[row, max(now - year, 0) : max(now - year + outlook.horizon, 0)] > 0).any():
                reason[row] += "; it sold in the coming periods last year"
    filled = np.isin(outlook.changes, [Change.MISSING, Change.STOCK_OUT, Change.PARTIAL])
    outliers = outlook.changes == Change.OUTLIER
    return {"status": status, "reason": reason, "model": labels, "filled": filled.sum(axis=1), "outliers": outliers.sum(axis=1)}


def _changes(outlook: Outlook) -> Columns:
    rows, periods = np.nonzero(outlook.changes)
    reasons = outlook.changes[rows, periods]
    used = outlook.used[rows, periods].astype(float) if len(rows) else np.empty(0)
    if outlook.now in outlook.job.timeline.partial:
        cut = np.flatnonzero(~np.isnan(outlook.panel.sales[:, outlook.now]))
        rows, periods = np.append(rows, cut), np.append(periods, np.full(len(cut), outlook.now))
        reasons, used = np.append(reasons, np.full(len(cut), Change.PARTIAL)), np.append(used, np.full(len(cut), np.nan))
    names = np.array([change.name.lower().replace("_", "-") for change in Change], object)
    return {"row": rows, "period": periods, "recorded": outlook.panel.sales[rows, periods], "used": used, "reason": names[reasons]}


def _effect_sizes(outlook: Outlook) -> dict[str, np.ndarray]:
    if not outlook.job.settings.effects:
        return {}
    size, known = mean(np.abs(outlook.gaps.demand)), ~np.isnan(outlook.gaps.demand)
    return {
        source: np.array([size @ np.sqrt(mean(np.where(known, (effect[:, : outlook.now] - 1) ** 2, np.nan))), size.sum()])
        for source, effect in outlook.effects.by_source.items()
    }


def fit_block(panel: Panel, job: Job, plans: Sequence[Plan]) -> BlockFit:
    projections, benchmarks, timeline = [], [], job.timeline
    for plan in plans:
        outlook = Outlook(panel, job, plan.origin)
        gaps, scored = outlook.gaps, plan is not plans[-1]
        sums = summed_histories(outlook) if scored or job.settings.quantiles or job.settings.correct else {}
        forecasts = plan.lesson.correct(outlook), outlook.forecast, outlook.settled
        projections.append(Projection(outlook.rows, *forecasts, noise_of(outlook), gaps.whole, gaps.signed, sums))
        if scored:
            naive = repeat_last_season(gaps.actual, timeline.season, outlook.horizon)[:, outlook.now :]
            benchmarks.append(Benchmark(np.nan_to_num(naive), naive_scale(gaps.actual, timeline.season)))
    fits = {f"{name} {key}": values for name, fit in outlook.ensemble.fits for key, values in fit.parameters.items()}
    actual = gaps.actual[:, plans[0].origin.period :].copy()
    return BlockFit(projections, benchmarks, actual, _statuses(outlook), _changes(outlook), fits, _effect_sizes(outlook))

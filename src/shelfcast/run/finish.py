"""The third pass, for one block: quantiles, scores and the rows of the tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.correct.bands import Bands
from shelfcast.correct.lesson import Lesson, covered
from shelfcast.evaluate.metrics import Tally, metrics, tally
from shelfcast.evaluate.totals import levels
from shelfcast.groups import Sums, group_ids
from shelfcast.origin import Job
from shelfcast.panel import Panel
from shelfcast.run.fit import BlockFit, Columns, Projection
from shelfcast.run.pilot import Plan
from shelfcast.schema import METRICS, quantile_names

METHODS = ("final", "uncorrected", "seasonal-naive")


@dataclass(frozen=True, eq=False)
class BlockResult:
    tables: dict[str, Columns]
    """In each, `row` is the series' place in the block, and `period` and `origin` are places on the timeline."""
    tallies: dict[str, Tally]
    """By method."""
    ahead: dict[str, Sums]
    """By level: the final forecasts."""
    scored: dict[str, Sums]
    """By level: the actuals and each method's forecasts, over the scored rows of the backtest."""


def _quantiles(bands: Bands, forecast: np.ndarray, spread: np.ndarray, projection: Projection) -> np.ndarray:
    quantiles = bands.around(forecast, spread)
    quantiles = np.where(projection.signed[:, None], quantiles, np.maximum(quantiles, 0))
    return np.where(projection.whole[:, None], np.rint(quantiles) + 0, quantiles)


def _spread(projection: Projection) -> np.ndarray:
    return np.where(projection.settled, 0, projection.noise.spread(projection.forecast))


def _cover(projection: Projection, lesson: Lesson, job: Job) -> Columns:
    demand = covered(projection.forecast, job.settings)
    spread = np.sqrt(covered(_spread(projection) ** 2, job.settings))
    quantiles = _quantiles(lesson.cover_bands, demand, spread, projection)[..., 0]
    named = dict(zip(quantile_names(job.settings.quantiles), quantiles, strict=True))
    return {"row": projection.rows, "forecast": demand[:, 0], **named}


def _long(kept: np.ndarray, start: int, **arrays: np.ndarray) -> Columns:
    """(series, periods) arrays as columns, with a row for each kept cell."""
    rows, steps = np.nonzero(kept)
    return {"row": rows, "period": start + steps} | {name: values[kept] for name, values in arrays.items()}


def finish_block(panel: Panel, job: Job, plans: Sequence[Plan], fit: BlockFit) -> BlockResult:
    settings, names = job.settings, quantile_names(job.settings.quantiles)
    start, shape = plans[0].origin.period, fit.actual.shape
    past = {name: np.full(shape, np.nan) for name in (*METHODS, "scale")}
    quantiles, origins = np.full((len(names), *shape), np.nan), np.zeros(shape, int)
    for plan, window, benchmark in zip(plans, fit.projections, fit.benchmarks, strict=False):
        begin = plan.origin.period - start
        width = min(settings.horizon, shape[1] - begin)
        cells = window.rows, slice(begin, begin + width)
        scale = np.broadcast_to(benchmark.scale, window.forecast.shape)
        for name, values in zip(past, (window.forecast, window.uncorrected, benchmark.naive, scale), strict=True):
            past[name][cells] = values[:, :width]
        quantiles[:, *cells] = _quantiles(plan.lesson.bands, window.forecast, _spread(window), window)[..., :width]
        origins[cells] = plan.origin.period - 1
    tested = ~np.isnan(past["final"])
    actual = np.where(tested, fit.actual, np.nan)
    tallies = {name: tally(actual, past[name], past["scale"], quantiles if name == "final" else ()) for name in METHODS}
    scores = metrics(tallies["final"])

    final, lesson = fit.projections[-1], plans[-1].lesson
    ahead = dict(zip(names, _quantiles(lesson.bands, final.forecast, _spread(final), final), strict=True))
    banded = dict(zip(names, quantiles, strict=True))
    tables = {
        "forecast": _long(np.ones(final.forecast.shape, bool), job.timeline.end, forecast=final.forecast, **ahead),
        "series": {"row": final.rows, **fit.series} | {name: scores[name] for name in METRICS},
        "backtest": _long(tested, start, origin=origins, actual=actual, forecast=past["final"], **banded),
        "changes": fit.changes,
        **({"cover": _cover(final, lesson, job)} if settings.cover else {}),
        "fits": {"row": final.rows, **fit.fits},
    }
    counted = ~np.isnan(actual)
    scored = {name: np.where(counted, values, 0) for name, values in {**past, "actual": actual}.items() if name != "scale"}
    ids = {name: group_ids(panel.keys, columns) for name, columns in levels(settings).items()}
    return BlockResult(
        tables,
        tallies,
        {name: Sums.of(groups, forecast=final.forecast) for name, groups in ids.items()},
        {name: Sums.of(groups, count=counted, **scored) for name, groups in ids.items()},
    )

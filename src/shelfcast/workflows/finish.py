"""The third pass, for one block: quantiles, scores and the rows of the tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shelfcast.core.groups import Sums, add_figures, add_levels
from shelfcast.core.schema import METRICS, quantile_names
from shelfcast.evaluate.metrics import metrics, pool, tally
from shelfcast.pipeline.distribution.quantiles import Bands
from shelfcast.pipeline.hierarchy.reconcile import move
from shelfcast.pipeline.hierarchy.totals import level_ids
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.residual.model import Lesson, covered
from shelfcast.tables.status import Columns
from shelfcast.workflows.fit import BlockFit, Projection
from shelfcast.workflows.pilot import Plan

METHODS = ("final", "uncorrected", "seasonal-naive")


@dataclass(frozen=True, eq=False)
class Scores:
    """What adds up across blocks."""

    tallies: dict[str, dict[str, float]]
    """By method."""
    ahead: dict[str, Sums]
    """By level: the final forecasts."""
    scored: dict[str, Sums]
    """By level: the actuals and each method's forecasts, over the scored rows of the backtest."""

    @classmethod
    def add(cls, parts: Sequence["Scores"]) -> "Scores":
        tallies = {name: add_figures([part.tallies[name] for part in parts]) for name in METHODS}
        return cls(tallies, add_levels([p.ahead for p in parts]), add_levels([p.scored for p in parts]))


def _quantiles(bands: Bands, forecast: np.ndarray, spread: np.ndarray, projection: Projection) -> np.ndarray:
    quantiles = bands.around(forecast, spread)
    quantiles = np.where(projection.signed[:, None], quantiles, np.maximum(quantiles, 0))
    return np.where(projection.whole[:, None], np.rint(quantiles) + 0, quantiles)


def adjusted(projection: Projection, ids: Mapping[str, np.ndarray], pulls: Mapping[str, Sums]) -> Projection:
    """With its series moved towards the direct forecasts of their sums."""
    forecast, spread = projection.forecast, projection.spread(projection.forecast)
    moves = (move(pull, ids[level][projection.rows], forecast, spread) for level, pull in pulls.items())
    return replace(projection, forecast=sum(moves, forecast))


def _cover(projection: Projection, lesson: Lesson, job: Job) -> Columns:
    demand = covered(projection.forecast, job.settings)
    spread = np.sqrt(covered(projection.spread(projection.forecast) ** 2, job.settings))
    spread = np.hypot(spread, demand * projection.level_doubt[:, None])
    quantiles = _quantiles(lesson.cover_bands, demand, spread, projection)[..., 0]
    named = dict(zip(quantile_names(job.settings.quantiles), quantiles, strict=True))
    return {"row": projection.rows, "forecast": demand[:, 0], **named}


def _long(kept: np.ndarray, start: int, **arrays: np.ndarray) -> Columns:
    """(series, periods) arrays as columns, with a row for each kept cell."""
    rows, steps = np.nonzero(kept)
    return {"row": rows, "period": start + steps} | {name: values[kept] for name, values in arrays.items()}


def finish_block(
    keys: pd.DataFrame, job: Job, plans: Sequence[Plan], fit: BlockFit, pulls: Sequence[Mapping[str, Sums]]
) -> tuple[dict[str, Columns], Scores]:
    """In each table, `row` is the series' place in the block, and `period` and `origin` are places on the timeline."""
    ids = level_ids(keys, job.settings)
    *windows, final = (adjusted(projection, ids, one) for projection, one in zip(fit.projections, pulls, strict=True))
    settings, names = job.settings, quantile_names(job.settings.quantiles)
    start, shape = plans[0].origin.period, fit.actual.shape
    past = {name: np.full(shape, np.nan) for name in (*METHODS, "scale")}
    quantiles, origins = np.full((len(names), *shape), np.nan), np.zeros(shape, int)
    for plan, window, benchmark in zip(plans, windows, fit.benchmarks, strict=False):
        begin = plan.origin.period - start
        width = min(settings.horizon, shape[1] - begin)
        cells = window.rows, slice(begin, begin + width)
        scale = np.broadcast_to(benchmark.scale, window.forecast.shape)
        for name, values in zip(past, (window.forecast, window.uncorrected, benchmark.naive, scale), strict=True):
            past[name][cells] = values[:, :width]
        quantiles[:, *cells] = _quantiles(plan.lesson.bands, window.forecast, window.spread(window.forecast), window)[
            ..., :width
        ]
        origins[cells] = plan.origin.period - 1
    tested = ~np.isnan(past["final"])
    actual = np.where(tested, fit.actual, np.nan)
    tallies = {name: tally(actual, past[name], past["scale"], quantiles if name == "final" else ()) for name in METHODS}
    scores = metrics(tallies["final"])

    lesson = plans[-1].lesson
    ahead = dict(zip(names, _quantiles(lesson.bands, final.forecast, final.spread(final.forecast), final), strict=True))
    banded = dict(zip(names, quantiles, strict=True))
    tables = {
        "forecast": _long(np.ones(final.forecast.shape, bool), job.timeline.end, forecast=final.forecast, **ahead),
        "series": {"row": final.rows, **fit.series} | {name: scores[name] for name in METRICS},
        "backtest": _long(tested, start, origin=origins, actual=actual, forecast=past["final"], **banded),
        "changes": fit.changes,
        **({"cover": _cover(final, lesson, job)} if settings.cover else {}),
        "fits": {"row": final.rows, **fit.fits},
        "uncorrected": {
            "row": final.rows,
            "forecast": pd.Series(list(final.uncorrected.astype(np.float32))).to_numpy(),
        },
    }
    counted = ~np.isnan(actual)
    scored = {
        name: np.where(counted, values, 0) for name, values in {**past, "actual": actual}.items() if name != "scale"
    }
    return tables, Scores(
        {name: pool(sums) for name, sums in tallies.items()},
        {name: Sums.of(groups, forecast=final.forecast) for name, groups in ids.items()},
        {name: Sums.of(groups, count=counted, **scored) for name, groups in ids.items()},
    )

"""`forecast`: read, learn, fit and finish. The blocks exchange only sums and the global model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core import precompile
from shelfcast.core.groups import ByGroup, Sums, add_levels
from shelfcast.core.paths import locate
from shelfcast.evaluate.backtest import Place, Scores, Variant
from shelfcast.execution.scheduler import datum, local_cores, task
from shelfcast.pipeline.hierarchy.totals import TOTAL, LevelModel, levels
from shelfcast.store.checkpoint import read_fit, write_fit
from shelfcast.store.history import Block, open_block
from shelfcast.store.model import StoredModel, model_part, series_part
from shelfcast.store.parts import Parts, StoredTable, Tables
from shelfcast.store.publish import check_publish, publish
from shelfcast.store.run import StoredRun
from shelfcast.tables.accuracy import accuracy_tables
from shelfcast.tables.doubts import horizon_warnings
from shelfcast.tables.highlights import Highlights
from shelfcast.tables.importance import correlations, driver_warnings, importance
from shelfcast.tables.layout import Layout, ranks_by_block
from shelfcast.tables.totals import totals_table
from shelfcast.workflows.blocks import BlockFit, FitSums, finish_block, fit_block
from shelfcast.workflows.record import describe
from shelfcast.workflows.result import Result
from shelfcast.workflows.runner import Outlet, check_exports
from shelfcast.workflows.start import Start, started
from shelfcast.workflows.stored import component_table
from shelfcast.workflows.training import learning_tasks, learning_warnings, level_models


def _fit(block: Block, variant: Variant, checkpoint: Path | None) -> tuple[BlockFit | Path, FitSums]:
    if checkpoint is None:
        return fit_block(open_block(block), variant)
    if not (done := read_fit(checkpoint)):
        write_fit(checkpoint, done := fit_block(open_block(block), variant))
    return checkpoint, done[1]


@dataclass(frozen=True, eq=False)
class _Finished:
    """What adds up across blocks."""

    scores: Scores
    ahead: dict[str, Sums]
    highlights: Highlights

    @classmethod
    def add(cls, parts: Sequence["_Finished"]) -> "_Finished":
        return cls(
            scores=Scores.add([part.scores for part in parts]),
            ahead=add_levels([part.ahead for part in parts]),
            highlights=Highlights.add([part.highlights for part in parts]),
        )


def _finish(
    block: Block,
    fitted: BlockFit | Path,
    rank: np.ndarray,
    outlet: Outlet,
    variant: Variant,
    pulls: Mapping[Place, ByGroup],
) -> tuple[dict[str, Any], _Finished]:
    panel, job = open_block(block), variant.job
    if not isinstance(fitted, BlockFit):
        fitted = (read_fit(fitted) or fit_block(panel, variant))[0]
    columns, outlooks, scores, ahead = finish_block(fitted, variant, pulls)
    tables = {name: Layout(job).of_series(name, values, block.keys, rank) for name, values in columns.items()}
    finished = _Finished(scores=scores, ahead=ahead, highlights=Highlights.of(panel, job, columns, rank))
    stored = {"states": series_part(fitted.state)} | ({"windows": series_part(outlooks)} if outlooks else {})
    return outlet.take(tables | stored), finished


def _periods(start: Start, finished: _Finished) -> pd.DataFrame:
    """The calendar, with the whole chain's sales, backtest and changes in each period."""
    timeline, total = start.job.timeline, finished.scores.levels[TOTAL]
    backtest = np.full(len(timeline.dates), np.nan)
    backtest[start.origins[0] : timeline.end] = np.where(total["count"] > 0, total["final"], np.nan)[0]
    calendar = {"date": timeline.dates, "start": timeline.starts, "slot": timeline.slots}
    calendar |= {} if timeline.lengths is None else {"days": timeline.lengths}
    table = pd.DataFrame(calendar | finished.highlights.by_period | {"backtest": backtest})
    # An outage of the whole chain is a gap in its sales, and no fall to zero.
    return table.assign(sales=table.sales.mask((table.sales == 0) & (table.missing > 0)))


def _chain_tables(
    start: Start, model: StoredModel, windows: Sequence[Mapping[str, LevelModel]], sums: FitSums, finished: _Finished
) -> dict[str, StoredTable]:
    """Those that are not made block by block."""
    chain, job = start.chain, start.job
    return {
        "totals": totals_table(chain.keys, finished.ahead, model.levels, job),
        **accuracy_tables(finished.scores, windows, job.settings),
        "importance": importance(sums.usage, model.global_model.residual),
        "rejected": chain.rejected,
        "history": start.history(),
        "model": Parts((model_part(model),)),
        "events": chain.events,
        "periods": _periods(start, finished),
        "correlations": correlations(sums.correlations),
        "highlights": finished.highlights.cards(),
        "spread": finished.highlights.wape_ranges(),
    }


def _record(start: Start, model: StoredModel, sums: FitSums, finished: _Finished) -> dict[str, Any]:
    settings, learned = start.job.settings, model.global_model
    of_plan = driver_warnings(sums.usage, start.chain.drivers)
    warnings = list(of_plan)
    if sums.long_outages:
        warnings.append(
            f"The last week or more of {sums.long_outages:,} series has no usable sales, which is taken as an outage. "
            "The changes table lists it. Where a long silence has lowered a forecast, the series table says so."
        )
    warnings += horizon_warnings(learned.priors.effects, start.job)
    warnings += learning_warnings(learned, settings)
    return describe("forecast", start, int(finished.scores.tallies["final"]["count"]), warnings) | {
        "statuses": {status: int(number) for status, number in finished.highlights.statuses.items()},
        "forest_weight": learned.residual.weight if learned.residual else 0.0,
        "level_weights": learned.level_weights,
        "tested_quantiles": list(settings.quantiles),
        "tested_cover": settings.cover and list(settings.cover),
        "plan_warnings": of_plan,
    }


def _run(start: Start) -> Result:
    chain, job, runner = start.chain, start.job, start.runner
    scheduler, settings = runner.scheduler, job.settings
    blocks = [datum(block) for block in start.blocks]
    checkpoints = start.checkpoints()

    learning = learning_tasks(start.blocks, chain.first_records, job, start.totals, start.origins)
    variant = Variant(job, dict(zip(start.origins, scheduler.run("learn", learning), strict=True)))
    shared = datum(variant)

    fitting = [task(_fit, block, shared, datum(path)) for block, path in zip(blocks, checkpoints, strict=True)]
    fits, sums = scheduler.fold("fit", fitting, FitSums.add)

    direct, pulls = level_models(scheduler, [variant], sums.levels)
    ranks = ranks_by_block(chain.keys[list(settings.id or ())], start.blocks)
    common = shared, datum(pulls)
    each = zip(blocks, fits, ranks, runner.outlets(len(blocks), chain.large), strict=True)
    finishing = [task(_finish, block, *map(datum, own), *common) for block, *own in each]
    parts, finished = scheduler.fold("finish", finishing, _Finished.add)
    tables = runner.gather(parts)

    with scheduler.timed("finish"):
        *windows, final = (
            {level: one for (_, at, level), one in direct.items() if at == origin} for origin in start.origins
        )
        totals = {level: columns for level, columns in levels(settings.totals).items() if columns}
        model = StoredModel(
            calendar=job.calendar,
            global_model=variant.global_models[job.timeline.end],
            levels=final,
            totals=totals,
            window_shapes={str(at): variant.global_models[at].calibration.shape for at in start.origins[:-1]},
        )
        tables |= _chain_tables(start, model, windows, sums, finished)
    info = _record(start, model, sums, finished)
    if settings.components:
        tables["components"] = component_table(StoredRun(Tables(tables), info), runner)
    return Result(tables, info)


def forecast(sales: Any, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Result:
    folder = None if out is None else locate(out)
    settings = Settings.of(options)
    check_publish(settings.publish)
    with precompile.alongside(local_cores(settings)), started(sales, settings, folder) as start:
        check_exports(start.chain.keys, start.job.settings, folder)
        result = _run(start)
        if folder:
            result.commit(folder, start.runner.space.run, start.runner.writers)
    publish(result, settings.publish, folder)
    return result

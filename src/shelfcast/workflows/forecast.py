"""The three passes of a run: read, fit and finish. They exchange only sums and what the pilot learned."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.groups import Sums
from shelfcast.core.lazy import importing
from shelfcast.core.paths import locate
from shelfcast.execution.scheduler import datum, task
from shelfcast.pipeline.hierarchy.reconcile import Total
from shelfcast.pipeline.job import Job
from shelfcast.store.checkpoint import read_fit, write_fit
from shelfcast.store.exports import check_sheets
from shelfcast.store.folder import check_run
from shelfcast.store.parts import Block, Parts, Table, open_block, write_part
from shelfcast.store.workspace import part_path
from shelfcast.tables.highlights import Highlights
from shelfcast.tables.importance import correlations, driver_warnings, importance
from shelfcast.tables.layout import Layout, in_id_order, ranks
from shelfcast.workflows.finish import Scores, finish_block
from shelfcast.workflows.fit import BlockFit, FitSums, fit_block
from shelfcast.workflows.pilot import Plan, pilot_tasks
from shelfcast.workflows.record import describe
from shelfcast.workflows.result import Result
from shelfcast.workflows.start import Start, started


def _fit(block: Block, job: Job, plans: Sequence[Plan], checkpoint: Path | None) -> tuple[BlockFit | Path, FitSums]:
    if checkpoint is None:
        return fit_block(open_block(block), job, plans)
    if not (done := read_fit(checkpoint)):
        write_fit(checkpoint, done := fit_block(open_block(block), job, plans))
    return checkpoint, done[1]


def _finish(
    block: Block,
    job: Job,
    plans: Sequence[Plan],
    fit: BlockFit | Path,
    pulls: Sequence[Mapping[str, Sums]],
    rank: np.ndarray,
    place: tuple[Path, int] | None,
) -> tuple[dict[str, Any], tuple[Scores, Highlights]]:
    """The block's part of each table, or with a `place` for them (the run and the block's number), their paths."""
    panel = open_block(block)
    if not isinstance(fit, BlockFit):
        fit = (read_fit(fit) or fit_block(panel, job, plans))[0]
    columns, scores = finish_block(block.keys, job, plans, fit, pulls)
    layout, sums = Layout(job), (scores, Highlights.of(panel, job, columns, rank))
    tables = {name: layout.of_series(name, values, block.keys, rank) for name, values in columns.items()}
    if place:
        run, number = place
        paths = {name: write_part(table, part_path(run, name, number)) for name, table in tables.items()}
        return {name: (path, len(tables[name])) for name, path in paths.items()}, sums
    return tables, sums


def _add_finished(parts: Sequence[tuple[Scores, Highlights]]) -> tuple[Scores, Highlights]:
    return Scores.add([scores for scores, _ in parts]), Highlights.add([highlights for _, highlights in parts])


def _periods(start: Start, scores: Scores, highlights: Highlights) -> pd.DataFrame:
    """The calendar, with the whole chain's sales, backtest and changes in each period."""
    timeline, total = start.job.timeline, scores.scored["total"]
    backtest = np.full(len(timeline.dates), np.nan)
    backtest[start.origins[0] : timeline.end] = np.where(total["count"] > 0, total["final"], np.nan)[0]
    calendar = {"date": timeline.dates, "start": timeline.starts, "slot": timeline.slots}
    table = pd.DataFrame(calendar | highlights.by_period | {"backtest": backtest})
    # An outage of the whole chain is a gap in its sales, and no fall to zero.
    return table.assign(sales=table.sales.mask((table.sales == 0) & (table.missing > 0)))


def _totals(start: Start, sums: FitSums, plans: Sequence[Plan]) -> list[dict[str, Total]]:
    """By origin and level."""
    job = datum(start.job)
    tasks = {
        (place, level): task(Total.of, datum(summed), job, plan.level_weights.get(level, 0))
        for place, plan in enumerate(plans)
        for level, summed in sums.levels[place].items()
    }
    totals: list[dict[str, Total]] = [{} for _ in plans]
    for (place, level), total in zip(tasks, start.scheduler.run("finish", list(tasks.values())), strict=True):
        totals[place][level] = total
    return totals


def run_passes(start: Start) -> tuple[dict[str, Table], dict[str, Any]]:
    """A run's tables, and its record."""
    chain, job, scheduler, space = start.chain, start.job, start.scheduler, start.space
    blocks, shared = [datum(block) for block in start.blocks], datum(job)
    checkpoints = start.checkpoints()
    plans = scheduler.run("pilot", pilot_tasks(start.blocks, chain.first_records, job, start.counts, start.origins))
    planned = datum(plans)
    fitting = [task(_fit, block, shared, planned, datum(path)) for block, path in zip(blocks, checkpoints, strict=True)]
    fits, sums = scheduler.fold("fit", fitting, FitSums.add)

    totals = _totals(start, sums, plans)
    pulls = datum([{level: total.pulls for level, total in by_level.items()} for by_level in totals])
    ids = chain.keys[list(job.settings.id or ())]
    by_block = np.split(ranks(ids), np.cumsum([len(block) for block in start.blocks[:-1]], dtype=int))
    in_parts = chain.large and start.shared
    finishing = [
        task(
            _finish, block, shared, planned, datum(fit), pulls, datum(rank), datum((space.run, n) if in_parts else None)
        )
        for n, (block, fit, rank) in enumerate(zip(blocks, fits, by_block, strict=True))
    ]
    parts, (scores, highlights) = scheduler.fold("finish", finishing, _add_finished)

    with scheduler.timed("finish"), ThreadPoolExecutor(scheduler.workers) as threads:
        by_name = {name: [part[name] for part in parts] for name in parts[0]}
        tables: dict[str, Table] = {}
        if in_parts:
            for name, pieces in by_name.items():
                tables[name] = Parts(tuple(path for path, rows in pieces if rows) or (pieces[0][0],), space.temporary)
        else:
            tables |= zip(by_name, threads.map(in_id_order, by_name.values()), strict=True)
        layout = Layout(job)
        tables["totals"] = layout.totals(chain.keys, scores, totals[-1])
        tables["accuracy"] = layout.accuracy(scores, totals[:-1])
        tables["importance"] = importance(sums.usage, plans[-1].lesson, plans[-1].features)
        tables |= {"rejected": chain.rejected, "history": start.history(), "events": chain.events}
        tables |= {"periods": _periods(start, scores, highlights), "correlations": correlations(sums.correlations)}
        tables |= {"highlights": highlights.cards.reset_index(drop=True), "spread": highlights.spread()}
        warnings = driver_warnings(sums.usage, chain.drivers)
        if sums.unheard:
            warnings.append(
                f"The last week or more of {sums.unheard:,} series has no usable sales, which is taken as an outage. "
                "The changes table lists it. Where a long silence has lowered a forecast, the series table says so."
            )
    warnings += plans[-1].warnings(job.settings)
    return tables, describe("forecast", start, int(scores.tallies["final"]["count"]), warnings) | {
        "statuses": {status: int(number) for status, number in highlights.statuses.items()},
        "forest_weight": plans[-1].lesson.weight,
        "level_weights": plans[-1].level_weights,
    }


def forecast(sales: Any, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Result:
    """Forecast every series of a chain, with a backtest.

    `sales` is a pandas or Dask DataFrame, an xarray DataArray, or the path or URL of files. The options are those of
    `shelfcast forecast --help`, with underscores and with lists for lists:

        result = shelfcast.forecast(sales, horizon=28, id=["store", "item"], time="date", target="sales")

    With `out`, the run is saved to that folder, and one that was interrupted there resumes. An active
    `distributed.Client` is used. Bad input or options raise `shelfcast.InputError`.
    """
    folder = None if out is None else locate(out)
    settings = Settings.of(options)
    later = ["sklearn.ensemble"] * settings.correct + ["statsforecast.models"] * ("auto" in settings.models)
    with ExitStack() as stack:
        with importing(later if settings.workers != 1 and not settings.scheduler else ()):
            start = stack.enter_context(started(sales, settings, folder))
        check_sheets(start.chain.keys, start.job.settings)
        if folder:
            check_run(folder, "forecast", str(start.job.settings.format))
        result = Result(*run_passes(start))
        if folder:
            result.commit(folder, start.space.run)
    return result

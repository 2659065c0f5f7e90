"""`forecast`: read, learn, fit and finish."""

import os
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core import precompile
from shelfcast.core.paths import locate
from shelfcast.evaluate.backtest import Variant
from shelfcast.execution.scheduler import local_cores
from shelfcast.ingest import Overrides
from shelfcast.pipeline.hierarchy.totals import TOTAL, levels
from shelfcast.store.archive import Issue
from shelfcast.store.model import StoredModel, model_part
from shelfcast.store.parts import Parts, StoredTable, Tables
from shelfcast.store.publish import check_publish, publish
from shelfcast.store.run import StoredRun
from shelfcast.tables.accuracy import accuracy_tables, tested_totals
from shelfcast.tables.alerts import alerts_table
from shelfcast.tables.doubts import horizon_warnings
from shelfcast.tables.importance import correlations, driver_warnings, importance
from shelfcast.tables.totals import totals_tables
from shelfcast.tables.track import graded
from shelfcast.workflows.archive import Archive, run_in
from shelfcast.workflows.overriding import overrides_for
from shelfcast.workflows.passes import Finished, Passed, pass_over
from shelfcast.workflows.record import describe
from shelfcast.workflows.replacing import continued_archive, left_behind
from shelfcast.workflows.result import Result
from shelfcast.workflows.runner import check_exports
from shelfcast.workflows.start import Start, started
from shelfcast.workflows.stored import component_table
from shelfcast.workflows.training import learning_tasks, learning_warnings


def _periods(start: Start, finished: Finished) -> pd.DataFrame:
    """The calendar, with the whole chain's sales, backtest and changes in each period."""
    timeline, total = start.job.timeline, finished.scores.levels[TOTAL]
    backtest = np.full(len(timeline.dates), np.nan)
    backtest[start.origins[0] : timeline.end] = np.where(total["count"] > 0, total["final"], np.nan)[0]
    calendar = {"date": timeline.dates, "start": timeline.starts, "slot": timeline.slots}
    calendar |= {} if timeline.lengths is None else {"days": timeline.lengths}
    table = pd.DataFrame(calendar | finished.highlights.by_period | {"backtest": backtest})
    # An outage of the whole chain is a gap in its sales, and no fall to zero.
    return table.assign(sales=table.sales.mask((table.sales == 0) & (table.missing > 0)))


def _chain_tables(start: Start, model: StoredModel, passed: Passed) -> dict[str, StoredTable]:
    """The tables that are made from the whole chain's sums, and not block by block."""
    chain, job, sums, finished = start.chain, start.job, passed.sums, passed.finished
    windows = [
        {level: one for (_, at, level), one in passed.levels.items() if at == origin} for origin in start.origins[:-1]
    ]
    return {
        **totals_tables(chain.keys, finished.ahead, model.levels, job),
        **accuracy_tables(finished.scores, windows, job.settings),
        "alerts": alerts_table(finished.alerts, job),
        "importance": importance(sums.usage, model.global_model.residual),
        "rejected": chain.rejected,
        **start.history(),
        **passed.overriding.tables(),
        "model": Parts((model_part(model),)),
        "events": chain.events,
        **({} if chain.successors is None else {"successors": chain.successors.rows}),
        "stamps": chain.stamps.reset_index(),
        "periods": _periods(start, finished),
        "correlations": correlations(sums.correlations),
        "highlights": finished.highlights.cards(),
        "spread": finished.highlights.wape_ranges(),
    }


def _record(start: Start, model: StoredModel, passed: Passed) -> dict[str, Any]:
    settings, learned, sums, finished = start.job.settings, model.global_model, passed.sums, passed.finished
    of_plan = driver_warnings(sums.usage, start.chain.drivers)
    of_plan += passed.overriding.warnings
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
        "tested_totals": tested_totals(finished.scores, settings.horizon),
        "total_persistence": model.levels[TOTAL].errors.persistence if TOTAL in model.levels else 1.0,
        "plan_warnings": of_plan,
        "fitted": start.job.timeline.label(learned.priors.learned - 1),
        "alerts": finished.alerts.count,
        **passed.overriding.record(finished.overridden),
    }


def assembled(
    start: Start, model: StoredModel, passed: Passed, archive: Archive
) -> tuple[dict[str, StoredTable], dict[str, Any]]:
    """A run's tables and record. This adds the totals' models to `model`, and the new forecast to `archive`."""
    job, runner, tables = start.job, start.runner, dict(passed.tables)
    settings, timeline = job.settings, job.timeline
    with runner.scheduler.timed("finish"):
        model = replace(
            model,
            levels={level: one for (_, at, level), one in passed.levels.items() if at == timeline.end},
            adjustment=passed.overriding.adjustment,
            totals={level: columns for level, columns in levels(settings.totals).items() if columns},
        )
        issue = Issue.of(timeline, settings.quantiles, start.blocks, cast(Parts, tables.pop("issued")))
        archive = archive.after(issue, graded(passed.finished.grades, model.levels), job)
        tables |= _chain_tables(start, model, passed) | archive.tables(runner.space.temporary)
    info = _record(start, model, passed) | {"archive": archive.record}
    if settings.components:
        tables["components"] = component_table(StoredRun(Tables(tables), info), runner)
    return tables, info


def fitted_run(start: Start, archive: Archive, overrides: Overrides | None, changed_from: int = 0) -> Result:
    """Learn and fit everything. `changed_from` is the first period whose sales are new: grading begins there."""
    job, origins = start.job, start.origins
    learning = learning_tasks(start.blocks, start.chain.first_records, job, start.totals, origins)
    variant = Variant(job, dict(zip(origins, start.runner.scheduler.run("learn", learning), strict=True)))
    passed = pass_over(start, variant, archive.open_issues(job.timeline, changed_from), overrides)
    model = StoredModel(
        calendar=job.calendar,
        global_model=variant.global_models[job.timeline.end],
        levels={},
        totals={},
        window_shapes={str(at): variant.global_models[at].calibration.shape for at in origins[:-1]},
    )
    return Result(*assembled(start, model, passed, archive))


def forecast(sales: Any, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Result:
    folder = None if out is None else locate(out)
    settings = Settings.of(options)
    check_publish(settings.publish)
    with precompile.alongside(local_cores(settings)), started(sales, settings, folder) as start:
        check_exports(start.chain.keys, start.job.settings, folder)
        chain, earlier = start.chain, run_in(folder)
        archive = continued_archive(earlier, start, folder)
        # The overrides need not have the decimal mark that was inferred from the sales.
        formats = replace(chain.settings, decimal=settings.decimal)
        overrides = overrides_for(settings.overrides, None, chain.keys, chain.timeline, formats, chain.description)
        result = fitted_run(start, archive, overrides)
        for name in ("warnings", "plan_warnings"):
            result.info[name] += left_behind(earlier, settings)
        if folder:
            result.commit(folder, start.runner.space.run, start.runner.writers)
    publish(result, settings.publish, folder)
    return result

"""`predict`: a stored model's forecast for another plan, other quantiles or other totals. Nothing is fitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.options import flag
from shelfcast.config.settings import PredictSettings, Settings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import Sums, add_figures, add_levels
from shelfcast.core.panel import Panel
from shelfcast.core.schema import TABLES, quantile_names
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import read_plans, spelling
from shelfcast.pipeline.components import components
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.effects.drivers import known_values
from shelfcast.pipeline.forecaster import Prediction, predict
from shelfcast.pipeline.hierarchy.reconcile import reconcile
from shelfcast.pipeline.hierarchy.totals import TOTAL, level_groups, levels
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models import kinds
from shelfcast.pipeline.state import Future, State
from shelfcast.store.exports import check_sheets
from shelfcast.store.folder import check_run
from shelfcast.store.history import StoredBlock, history_part, open_block
from shelfcast.store.model import ChainModel, read_state
from shelfcast.store.parts import Part, Parts, StoredTable, Tables
from shelfcast.store.run import StoredRun
from shelfcast.tables.forecasts import WantedQuantiles, component_rows, difference_rows, forecast_rows, sum_ahead
from shelfcast.tables.highlights import lines_to_redraw, redrawn
from shelfcast.tables.importance import Usage, driver_warnings, plan_usage, stored_usage
from shelfcast.tables.layout import Columns, Layout, ranks_by_block
from shelfcast.workflows.record import record
from shelfcast.workflows.runner import Outlet, Runner
from shelfcast.workflows.start import named
from shelfcast.workflows.training import learning_warnings

Plan = Mapping[str, np.ndarray]
"""A block's (series, horizon) values by column. NaN where it says nothing."""


def stored_forecast(panel: Panel, state: State, model: ChainModel, job: Job) -> tuple[BlockForecast, Prediction]:
    """The final forecast for the panel's plan, and the prediction that it was reconciled from.

    The pulls stay those of the fit, so one series' plan moves no other.
    """
    end = job.timeline.end
    future = Future.of(panel, known_values(panel, job, end), job, end)
    prediction = predict(state, future, model.pooled, job)
    pulls = {level: one.pulls for level, one in model.levels.items() if level in model.pooled.level_weights}
    return reconcile(prediction.forecast, level_groups(state.groups, list(model.totals.values())), pulls), prediction


def _with_plan(panel: Panel, plan: Plan, job: Job) -> Panel:
    def overlaid(stored: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        if values is None:
            return stored
        past, ahead = np.split(stored, [job.timeline.end], axis=1)
        return np.hstack([past, np.where(np.isnan(values), ahead, values).astype(stored.dtype)])

    stated = plan.get(job.settings.open or "")
    closed = None if stated is None else np.where(np.isnan(stated), np.nan, stated == 0)
    drivers = {driver: overlaid(values, plan.get(driver.name)) for driver, values in panel.drivers.items()}
    return replace(panel, closed=overlaid(panel.closed, closed), drivers=drivers)


@dataclass(frozen=True, eq=False)
class _Predicted:
    """What adds up across blocks."""

    ahead: dict[str, Sums]
    usage: Usage
    figures: dict[str, float]
    lines: dict[int, Columns]

    @classmethod
    def add(cls, parts: Sequence["_Predicted"]) -> "_Predicted":
        return cls(
            ahead=add_levels([part.ahead for part in parts]),
            usage=add_figures([part.usage for part in parts]),
            figures=add_figures([part.figures for part in parts]),
            lines={key: lines for part in parts for key, lines in part.lines.items()},
        )


def _predict(
    block: StoredBlock,
    stored: Part,
    rank: np.ndarray,
    outlet: Outlet,
    plan: Plan,
    model: ChainModel,
    job: Job,
    errors: WantedQuantiles,
    shown: np.ndarray,
) -> tuple[tuple[dict[str, Any], Part | None], _Predicted]:
    """Its parts of the tables, its part of `history` if the plan changes that, and its sums."""
    settings, panel, state = job.settings, open_block(block), read_state(stored)
    before = after = stored_forecast(panel, state, model, job)[0]
    history = None
    if plan:
        panel = _with_plan(panel, plan, job)
        after = stored_forecast(panel, state, model, job)[0]
        history = outlet.take({"history": history_part(panel, settings)})["history"][0]
    columns = forecast_rows(after, errors, job) | {"difference": difference_rows(before.mean, after.mean, job)}
    tables = {name: Layout(job).of_series(name, values, block.keys, rank) for name, values in columns.items()}
    stated_open = plan.get(settings.open or "", np.zeros(1)) > 0
    return (outlet.take(tables), history), _Predicted(
        ahead=sum_ahead(after, level_groups(state.groups, settings.totals)),
        usage=plan_usage(panel, known_values(panel, job, job.timeline.end), after.structural_zero, job),
        figures={
            "series": (before.mean != after.mean).any(axis=1).sum(),
            "before": before.mean.sum(),
            "after": after.mean.sum(),
            "never open": (stated_open & state.traits.closing_times).sum(),
        },
        lines=lines_to_redraw(panel.hashes, columns["forecast"], shown, quantile_names(settings.quantiles)),
    )


def _components(
    block: StoredBlock, stored: Part, rank: np.ndarray, outlet: Outlet, model: ChainModel, job: Job
) -> dict[str, Any]:
    forecast, prediction = stored_forecast(open_block(block), read_state(stored), model, job)
    rows = component_rows(components(prediction.baseline, forecast.mean, job, job.timeline.end), job)
    return outlet.take({"components": Layout(job).of_series("components", rows, block.keys, rank)})


def _by_block(run: StoredRun, runner: Runner) -> Iterator[list[Any]]:
    """For each block's task: its history, its state, its series' ranks and its outlet."""
    histories = runner.within_reach([block.part for block in run.blocks])
    blocks = [replace(block, part=part) for block, part in zip(run.blocks, histories, strict=True)]
    ranks = ranks_by_block(run.keys[list(run.settings.id or ())], blocks)
    outlets = runner.outlets(len(blocks), run.info["input"]["large"])
    return (list(map(datum, own)) for own in zip(blocks, runner.within_reach(run.states), ranks, outlets, strict=True))


def component_table(run: StoredRun, runner: Runner) -> StoredTable:
    common = datum(run.model), datum(run.job(run.settings))
    tasks = [task(_components, *own, *common) for own in _by_block(run, runner)]
    return runner.gather(runner.scheduler.run("predict", tasks))["components"]


def totals_table(keys: pd.DataFrame, ahead: Mapping[str, Sums], model: ChainModel, job: Job) -> pd.DataFrame:
    probabilities, quantiles = job.settings.quantiles, {}
    for level, sums in ahead.items() if probabilities else ():
        if level in model.levels:
            quantiles[level] = model.levels[level].quantiles(sums.ids, sums["forecast"], probabilities)
        else:
            of_series = model.pooled.calibration
            quantiles[level] = model.levels[TOTAL].quantiles_of_parts(ahead[TOTAL], sums, of_series, probabilities)
    return Layout(job).totals(keys, ahead, quantiles)


def check_exports(keys: pd.DataFrame, settings: Settings, folder: Path | None, predicted: bool = False) -> None:
    """Refuse before the work what could not be written after it."""
    check_sheets(keys, settings)
    optional = {
        "cover": settings.cover,
        "components": settings.components,
        "effects": settings.estimates_drivers,
        "difference": predicted,
    }
    if folder:
        check_run(folder, "forecast", str(settings.format), [name for name in TABLES if optional.get(name, True)])


def settings_for(run: StoredRun, asked: PredictSettings) -> Settings:
    """The run's, with what is asked for now. What the stored model cannot answer is refused."""
    run.check_model()
    stored = run.settings
    if asked.quantiles and not stored.learns_errors:
        raise InputError(
            "The run was made with no quantiles and --no-correct, so it has measured no errors to give quantiles from. "
            "Run forecast again with --quantiles."
        )
    if asked.open and stored.open and not spelling(asked.open, [stored.open]):
        raise InputError(f"--open: the run's flag is {stored.open!r}. Give the plan's column that name.")
    totals = tuple(dict.fromkeys(tuple(_key(run, name) for name in level) for level in asked.totals or ()))
    changed = {name: getattr(asked, name) for name in ("quantiles", "cover", "components", "format")}
    if asked.cover and asked.cover[1] > stored.horizon:
        raise InputError(
            f"--cover reaches period {asked.cover[1]}, and the run's horizon is {stored.horizon}. Run forecast again "
            "with a longer --horizon."
        )
    return replace(
        stored,
        **{name: value for name, value in changed.items() if value is not None},
        totals=stored.totals if asked.totals is None else totals,
        open=stored.open or asked.open,
        workers=asked.workers,
        scheduler=asked.scheduler,
    )


def _key(run: StoredRun, name: str) -> str:
    if (column := spelling(name, list(run.keys))) is None:
        raise InputError(
            f"--totals: the run has no id or attribute {name!r}. It has: {', '.join(run.keys) or 'none'}. For another "
            f"column, run forecast again with it in {flag('attributes')}."
        )
    return column


def _check_plans(plans: Sequence[Plan], settings: Settings) -> None:
    planned = sorted({name for plan in plans for name in plan if name in settings.known})
    dated = [kind.name for model in settings.models for kind in kinds(model) if kind.dated]
    if planned and not settings.effects:
        raise InputError(f"The run was made with --no-effects, so {planned[0]!r} moves nothing. Run forecast again.")
    if planned and dated:
        raise InputError(
            f"The run's model {dated[0]} finds the effect of {planned[0]!r} itself, and only its forecast is stored. "
            "Run forecast again with this plan, or with --models auto for a run that answers for any plan."
        )


def _plan_warnings(run: StoredRun, settings: Settings, sums: _Predicted) -> Iterator[str]:
    yield from driver_warnings(stored_usage(run.tables["importance"]) | sums.usage, run.drivers)
    if count := int(sums.figures["never open"]):
        yield (
            f"The plan opens series in {count:,} periods at times of the week at which they have not sold for weeks. "
            "Those stay at 0."
        )
    if settings.quantiles and (new := [level for level in levels(settings.totals) if level not in run.model.levels]):
        yield (
            f"The quantiles of the totals by {' and by '.join(new)} are scaled from the grand total's. For calibrated "
            "ones, run forecast with these --totals."
        )


def predicted(
    run: StoredRun, asked: PredictSettings, settings: Settings, runner: Runner
) -> tuple[dict[str, StoredTable], dict[str, Any]]:
    """The tables and the record of the new result. Those about the fit and its backtest are the run's."""
    job, model, scheduler = run.job(settings), run.model, runner.scheduler
    with scheduler.timed("read"):
        sizes = [len(block) for block in run.blocks]
        plans = read_plans(settings, asked, run.keys, run.drivers, run.timeline, run.info["input"]["summed"], sizes)
    _check_plans(plans.blocks, settings)
    cards = run.tables["highlights"]
    errors = WantedQuantiles.of(model.pooled.calibration, settings)
    common = [datum(value) for value in (model, job, errors, cards["hash"].to_numpy())]
    each = zip(_by_block(run, runner), plans.blocks, strict=True)
    tasks = [task(_predict, *own, datum(plan), *common) for own, plan in each]
    results, sums = scheduler.fold("predict", tasks, _Predicted.add)

    tables = {name: table for name, table in run.tables.stored.items() if name not in ("cover", "components")}
    tables |= runner.gather([parts for parts, _ in results])
    history = (block.part if part is None else part for block, (_, part) in zip(run.blocks, results, strict=True))
    tables["history"] = Parts(tuple(history), (runner.space.temporary, run.tables.stored["history"]))
    tables["totals"] = totals_table(run.keys, sums.ahead, model, job)
    tables["highlights"] = redrawn(cards, sums.lines)
    if len(plans.rejected):
        tables["rejected"] = pd.concat([run.tables["rejected"], plans.rejected], ignore_index=True)

    of_plan = [*plans.warnings, *_plan_warnings(run, settings, sums)]
    kept = [warning for warning in run.info["warnings"] if warning not in run.info["plan_warnings"]]
    warnings = [*kept, *of_plan, *learning_warnings(model.pooled, settings)]
    info = run.info | record("forecast", settings, warnings, scheduler.seconds)
    info["settings"] |= {"join": [*named(asked.join), *run.info["settings"]["join"]]}
    info["settings"] |= {"events": run.info["settings"]["events"]}
    info["plan_warnings"] = of_plan
    info["difference"] = {"series": int(sums.figures["series"])} | {k: sums.figures[k] for k in ("before", "after")}
    if settings.components:
        tables["components"] = component_table(StoredRun(Tables(tables), info), runner)
    return tables, info

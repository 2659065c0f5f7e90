"""`predict`: a stored model's forecast for another plan, other quantiles or other totals. Nothing is fitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from shelfcast.config.options import flag
from shelfcast.config.settings import PredictSettings, Settings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import Sums, add_figures, add_levels
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.schema import STATUSES
from shelfcast.core.words import count
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import read_plans, restated, spelling
from shelfcast.pipeline.effects.drivers import known_values
from shelfcast.pipeline.hierarchy.totals import COVER, level_groups, levels
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models import kinds
from shelfcast.pipeline.overrides import Adjustment
from shelfcast.pipeline.state import Future, State
from shelfcast.store.archive import Issue, archive_tables, issued_part, read_issues
from shelfcast.store.history import StoredBlock, as_recorded, history_tables, open_block, store_block, with_inheritance
from shelfcast.store.model import StoredModel, model_part, read_state
from shelfcast.store.parts import Part, Parts, StoredTable, Tables
from shelfcast.store.run import StoredRun
from shelfcast.tables.forecasts import difference_rows, forecast_rows, issued_arrays, moved, sum_ahead
from shelfcast.tables.highlights import lines_to_redraw, redrawn
from shelfcast.tables.importance import Usage, driver_warnings, plan_usage, stored_usage
from shelfcast.tables.layout import Columns, Layout
from shelfcast.tables.totals import totals_tables
from shelfcast.workflows.inheriting import check_plans_name_successors
from shelfcast.workflows.overriding import Overriding, Unadjusted, overrides_for
from shelfcast.workflows.record import record
from shelfcast.workflows.runner import Outlet, Runner
from shelfcast.workflows.start import named
from shelfcast.workflows.stored import (
    block_arguments,
    component_table,
    statuses_by_rank,
    stored_forecast,
    stored_future,
)
from shelfcast.workflows.training import learning_warnings

Plan = Mapping[str, np.ndarray]
"""A block's (series, horizon) values by column. NaN where it says nothing."""


def _with_plan(panel: Panel, filled: Mapping[Driver, np.ndarray], plan: Plan, job: Job) -> Panel:
    """Where the plan is silent, a planned series keeps its `filled` values: filling anew would spread the plan."""
    end = job.timeline.end
    drivers = dict(panel.drivers)
    for driver in (driver for driver in filled if driver.name in plan):
        stated = ~np.isnan(plan[driver.name])
        rows = stated.any(axis=1)
        drivers[driver] = drivers[driver].copy()
        drivers[driver][rows, end:] = np.where(stated, plan[driver.name], filled[driver][:, end:])[rows]
    flags = {
        name: np.pad(plan[name], ((0, 0), (end, 0)), constant_values=np.nan)
        for name in plan
        if name == job.settings.open
    }
    return restated(replace(panel, drivers=drivers), flags, job.settings)


def _planned(block: StoredBlock, plan: Plan | None, job: Job) -> tuple[Panel, Panel, dict[Driver, np.ndarray]]:
    """The block with the plan: as it is stored, and as it is forecast, with its drivers filled."""
    end = job.timeline.end
    recorded = as_recorded(block, lines_of=job.settings)
    if plan:
        recorded = _with_plan(recorded, known_values(with_inheritance(recorded, block), job, end), plan, job)
    panel = with_inheritance(recorded, block)
    return recorded, panel, known_values(panel, job, end)


def _unadjusted(block: StoredBlock, stored: Part, plan: Plan, model: StoredModel, job: Job) -> Unadjusted:
    state, (_, panel, filled) = read_state(stored), _planned(block, plan, job)
    future = Future.of(panel, filled, job, job.timeline.end)
    return stored_forecast(state, future, replace(model, adjustment=None), job)[0], state.groups


def _beyond_range(plan: Plan, state: State, job: Job) -> dict[str, float]:
    """By driver: how many of the plan's values lie further out than its effect is followed."""
    codings = state.effects.codings if state.effects else {}
    planned = {one: plan.get(one.name, np.full((1, 1), np.nan)) for one in job.drivers if one.name in codings}
    return {one.name: codings[one.name].beyond(one, values).sum() for one, values in planned.items()}


@dataclass(frozen=True, eq=False)
class _Predicted:
    """What adds up across blocks."""

    ahead: dict[str, Sums]
    usage: Usage
    figures: dict[str, float]
    overridden: dict[str, float]
    beyond_range: dict[str, float]
    lines: dict[int, Columns]

    @classmethod
    def add(cls, parts: Sequence["_Predicted"]) -> "_Predicted":
        return cls(
            ahead=add_levels([part.ahead for part in parts]),
            usage=add_figures([part.usage for part in parts]),
            figures=add_figures([part.figures for part in parts]),
            overridden=add_figures([part.overridden for part in parts]),
            beyond_range=add_figures([part.beyond_range for part in parts]),
            lines={key: lines for part in parts for key, lines in part.lines.items()},
        )


@dataclass(frozen=True, eq=False)
class _Shared:
    """What the blocks' tasks share, besides the run's model and the job."""

    adjustment: Adjustment | None
    """It takes the place of the model's."""
    charted: np.ndarray
    """The hashes of the series that the report shows."""
    statuses: np.ndarray
    """As `statuses_by_rank` gives them."""


def _predict(
    block: StoredBlock,
    stored: Part,
    rank: np.ndarray,
    outlet: Outlet,
    plan: Plan | None,
    model: StoredModel,
    job: Job,
    shared: _Shared,
) -> tuple[tuple[dict[str, Any], StoredBlock | None], _Predicted]:
    """Its parts of the tables, the block with the new plans if there are any, and its sums."""
    settings, end, adjustment = job.settings, job.timeline.end, shared.adjustment
    state = read_state(stored)
    recorded, panel, filled = _planned(block, plan, job)
    future = Future.of(panel, filled, job, end)
    after, prediction = stored_forecast(state, future, replace(model, adjustment=adjustment), job)
    before = after
    if plan or adjustment or model.adjustment:
        before = stored_forecast(state, stored_future(open_block(block), job) if plan else future, model, job)[0]
    columns = forecast_rows(
        after, model.global_model.calibration.shape, job, np.array(STATUSES, object)[shared.statuses[rank]]
    )
    columns["difference"] = difference_rows(before.mean, after.mean, job)
    tables = {name: Layout(job).of_series(name, values, block.keys, rank) for name, values in columns.items()}
    issue = issued_part(panel, settings.ids, issued_arrays(after, columns, job))
    planned = None if plan is None else store_block(recorded, settings, outlet.keep, block)
    plan = plan or {}
    stated_open = plan.get(settings.open or "", np.zeros(1)) > 0
    return (outlet.take(tables | {"issued": issue}), planned), _Predicted(
        ahead=sum_ahead(after, level_groups(state.groups, settings.totals)),
        usage=plan_usage(panel, filled, after.structural_zero, job),
        figures=moved(before.mean, after.mean) | {"never open": (stated_open & state.traits.closed(stated_open)).sum()},
        overridden=moved(after.unadjusted, after.mean),
        beyond_range=_beyond_range(plan, state, job),
        lines=lines_to_redraw(panel.hashes, columns["forecast"], shared.charted, prediction.baseline, job),
    )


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
    if asked.open and not stored.open and spelling(asked.open, [*stored.known, *stored.past, *run.keys]):
        raise InputError(f"--open: {asked.open!r} has another part in this run. Name the plan's column of closures.")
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


def _check_plans(plans: Sequence[Plan], asked: PredictSettings, settings: Settings) -> None:
    if asked.open and not any(settings.open in plan for plan in plans):
        raise InputError(f"--open: no table of --join has values of {asked.open!r} for the horizon.")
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
    for name, beyond in sums.beyond_range.items():
        if beyond:
            yield (
                f"The plan has {count(int(beyond), 'value')} of {name!r} far outside the history's. The forecast is "
                "that of the nearest value that the model can speak for."
            )
    if never := int(sums.figures["never open"]):
        yield (
            f"The plan opens {count(never, 'period')} at times when the series has sold nothing for weeks, though it "
            "was stated to be open. Those stay at 0."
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
        read = run.info["input"]
        dates = run.description.dates
        plans = read_plans(settings, asked, run.keys, run.drivers, run.timeline, read["summed"], sizes, dates)
    _check_plans(plans.blocks, asked, settings)
    check_plans_name_successors(plans.blocks, run)
    each = list(zip(block_arguments(run, runner), plans.blocks, strict=True))
    common = datum(model), datum(job)

    formats = replace(settings, encoding=asked.encoding, decimal=asked.decimal)
    overrides = overrides_for(asked.overrides, run, run.keys, run.timeline, formats, run.description)
    unadjusted = (task(_unadjusted, block, state, datum(plan), *common) for (block, state, *_), plan in each)
    overriding = Overriding.of(overrides, run.keys, run.timeline, unadjusted, scheduler)
    cards = run.tables["highlights"]
    shared = datum(_Shared(overriding.adjustment, cards["hash"].to_numpy(), statuses_by_rank(run)))
    tasks = [task(_predict, *own, datum(plan if asked.join else None), *common, shared) for own, plan in each]
    results, sums = scheduler.fold("predict", tasks, _Predicted.add)

    tables = {
        name: table for name, table in run.tables.stored.items() if name not in ("cover", "components", "overrides")
    }
    tables |= overriding.tables() | {"model": Parts((model_part(replace(model, adjustment=overriding.adjustment)),))}
    tables |= runner.gather([parts for parts, _ in results])
    owners = runner.space.temporary, run.tables.stored["history"]
    if asked.join:
        tables |= history_tables([block for _, block in results if block], settings, owners)
    issue = Issue.of(job.timeline, settings.quantiles, run.blocks, cast(Parts, tables.pop("issued")))
    issues = [issue if one.moment == issue.moment else one for one in read_issues(run.tables)]
    tables |= archive_tables(issues, (owners, run.tables.stored["issued"]))
    tables |= totals_tables(run.keys, sums.ahead, model.levels, job)
    tables["highlights"] = redrawn(cards, sums.lines)
    if settings.cover != run.settings.cover:
        # The backtest scored the sums of other periods.
        for name in {"accuracy", "calibration"} & set(tables):
            tables[name] = run.tables[name].query(f"level != {COVER!r}").reset_index(drop=True)
    if len(plans.rejected):
        tables["rejected"] = pd.concat([run.tables["rejected"], plans.rejected], ignore_index=True)

    of_plan = [*_plan_warnings(run, settings, sums), *overriding.warnings]
    kept = [warning for warning in run.info["warnings"] if warning not in run.info["plan_warnings"]]
    warnings = [*kept, *plans.warnings, *of_plan, *learning_warnings(model.global_model, settings)]
    info = run.info | record("forecast", settings, warnings, scheduler.seconds)
    info["settings"] |= {"join": [*named(asked.join), *run.info["settings"]["join"]]}
    info["settings"] |= {name: run.info["settings"][name] for name in ("events", "successors", "overrides")}
    info["settings"] |= {} if asked.overrides is None else {"overrides": named(asked.overrides)}
    info |= overriding.record(sums.overridden)
    info["plan_warnings"] = of_plan
    info["difference"] = {"series": int(sums.figures["series"])} | {k: sums.figures[k] for k in ("before", "after")}
    if settings.components:
        tables["components"] = component_table(StoredRun(Tables(tables), info), runner)
    return tables, info

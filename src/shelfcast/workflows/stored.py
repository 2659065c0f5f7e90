"""Going through a stored run block by block: its forecasts, and their components."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.panel import Panel
from shelfcast.core.schema import STATUSES, own_name, user_columns
from shelfcast.execution.scheduler import datum, task
from shelfcast.pipeline.components import components
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.effects.drivers import known_values
from shelfcast.pipeline.forecaster import Prediction, predict
from shelfcast.pipeline.hierarchy.reconcile import reconcile
from shelfcast.pipeline.hierarchy.totals import level_groups
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.overrides import adjusted
from shelfcast.pipeline.state import Future, State
from shelfcast.store.history import StoredBlock, open_block
from shelfcast.store.model import StoredModel, read_state
from shelfcast.store.parts import Part, StoredTable, read_part
from shelfcast.store.run import StoredRun
from shelfcast.tables.forecasts import component_rows
from shelfcast.tables.layout import Layout, ranks, ranks_by_block
from shelfcast.workflows.runner import Outlet, Runner


def stored_future(panel: Panel, job: Job) -> Future:
    return Future.of(panel, known_values(panel, job, job.timeline.end), job, job.timeline.end)


def stored_forecast(state: State, future: Future, model: StoredModel, job: Job) -> tuple[BlockForecast, Prediction]:
    """The final forecast, and the prediction that it was reconciled and adjusted from.

    The pulls stay those of the fit, so one series' plan moves no other.
    """
    prediction = predict(state, future, model.global_model, job)
    pulls = {level: one.pulls for level, one in model.levels.items() if level in model.global_model.level_weights}
    forecast = reconcile(prediction.forecast, level_groups(state.groups, list(model.totals.values())), pulls)
    return adjusted(forecast, state.groups, model.adjustment), prediction


def statuses_by_rank(run: StoredRun) -> np.ndarray:
    """Each series' place in `STATUSES`, in the order of the ids."""
    ids = run.settings.ids
    status = own_name("status", user_columns(ids, str(run.settings.time), run.settings.totals))
    series = pd.concat([read_part(part, [*ids, status]).to_pandas() for part in run.tables.parts("series")])
    return pd.Index(STATUSES).get_indexer(series[status]).astype(np.int8)[np.argsort(ranks(series[ids]))]


def _components(
    block: StoredBlock, stored: Part, rank: np.ndarray, outlet: Outlet, model: StoredModel, job: Job
) -> dict[str, Any]:
    forecast, prediction = stored_forecast(read_state(stored), stored_future(open_block(block), job), model, job)
    rows = component_rows(components(prediction.baseline, forecast, job, job.timeline.end), job)
    return outlet.take({"components": Layout(job).of_series("components", rows, block.keys, rank)})


def block_arguments(run: StoredRun, runner: Runner, table: str = "states") -> Iterator[list[Any]]:
    """For each block's task: its history, its part of that table, its series' ranks and its outlet."""
    blocks = runner.blocks_within_reach(run.blocks)
    by_block = ranks_by_block(run.keys[run.settings.ids], blocks)
    outlets = runner.outlets(len(blocks), run.info["input"]["large"])
    stored = runner.within_reach(run.tables.parts(table))
    return (list(map(datum, own)) for own in zip(blocks, stored, by_block, outlets, strict=True))


def component_table(run: StoredRun, runner: Runner) -> StoredTable:
    common = datum(run.model), datum(run.job(run.settings))
    tasks = [task(_components, *own, *common) for own in block_arguments(run, runner)]
    return runner.gather(runner.scheduler.run("predict", tasks))["components"]

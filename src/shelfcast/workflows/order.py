"""`order`: what to order from a stored run, or how such orders would have done in its backtest. Nothing is fitted."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from shelfcast.config.ordering import OrderSettings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import group_ids
from shelfcast.core.schema import our_columns
from shelfcast.core.trees import take_rows
from shelfcast.core.words import count, period_name
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import Diagnostics, StockTable, describe, read_arrivals, read_stock, spelling
from shelfcast.ingest.sources.listing import find_files
from shelfcast.ingest.sources.opening import is_file
from shelfcast.ordering.elapsed import Elapsed
from shelfcast.ordering.policy import Orders, choose_orders
from shelfcast.ordering.replay import Past, replay
from shelfcast.ordering.settle import Namer, settle, whose
from shelfcast.ordering.terms import Stock, Terms
from shelfcast.pipeline.clean.sites import infer_site, reporting_site
from shelfcast.pipeline.distribution.distribution import Distribution
from shelfcast.pipeline.job import Job
from shelfcast.report.orders import load_list, summarise_orders, summarise_replay
from shelfcast.store import orders as files
from shelfcast.store.exports import form_of
from shelfcast.store.history import StoredBlock, as_recorded, open_block
from shelfcast.store.model import StoredModel, read_state, read_tested
from shelfcast.store.parts import Part
from shelfcast.store.run import StoredRun
from shelfcast.tables.orders import LoadList, policy_table, with_few_digits
from shelfcast.workflows.runner import Runner, running
from shelfcast.workflows.stored import block_arguments, stored_forecast, stored_future


@dataclass(frozen=True, eq=False)
class Answer:
    table: pd.DataFrame
    summary: str
    warnings: list[str]
    files: list[Path]


def _elapsed(block: StoredBlock, job: Job) -> Elapsed | None:
    lines = as_recorded(block, lines_of=job.settings).lines
    return Elapsed.of(lines, group_ids(block.keys, reporting_site(job.settings.ids)), job.timeline) if lines else None


def _share_to_come(run: StoredRun, job: Job, runner: Runner) -> np.ndarray:
    """For each series, of the demand of the first forecast period."""
    if run.timeline.begun:
        shared = datum(job)
        tasks = [task(_elapsed, datum(block), shared) for block in runner.blocks_within_reach(run.blocks)]
        if parts := list(filter(None, runner.scheduler.run("order", tasks))):
            return Elapsed.add(parts).share_to_come(group_ids(run.keys, reporting_site(run.settings.ids)))
    return np.ones(len(run.keys))


def _order(
    block: StoredBlock,
    stored: Part,
    model: StoredModel,
    job: Job,
    rows: np.ndarray,
    terms: Terms,
    stock: Stock,
    to_come: np.ndarray,
) -> Orders:
    forecast = stored_forecast(read_state(stored), stored_future(open_block(block), job), model, job)[0]
    demand = Distribution(forecast.outlook, model.global_model.calibration.shape)
    return choose_orders(demand.take(rows), stock, terms, job.timeline, to_come)


def _replay(
    block: StoredBlock, stored: Part, model: StoredModel, job: Job, rows: np.ndarray, terms: Terms
) -> dict[str, np.ndarray]:
    past = Past(
        outlooks=read_tested(stored).outlooks_of(block.hashes[rows]),
        shapes=list(model.window_shapes.values()),
        first=min(map(int, model.window_shapes)),
        sales=np.nan_to_num(as_recorded(block).sales[rows, : model.global_model.priors.learned]).clip(0),
    )
    return replay(past, terms, job.timeline)


def _tasks(
    function: Callable[..., Any], blocks: Iterable[list[Any]], run: StoredRun, job: Job, series: np.ndarray, *trees: Any
) -> Iterator[Delayed]:
    """A call of `function` for each block that has any of `series`, which ascend, with its rows of the `trees`."""
    common = datum(run.model), datum(job)
    edges = pairwise(accumulate(map(len, run.blocks), initial=0))
    for (block, stored, *_), (first, stop) in zip(blocks, edges, strict=True):
        if len(own := np.arange(*np.searchsorted(series, [first, stop]))):
            parts = [series[own] - first, *(take_rows(tree, own) for tree in trees)]
            yield task(function, block, stored, *common, *map(datum, parts))


def _check_run(run: StoredRun, asked: OrderSettings) -> None:
    run.check_model()
    if not run.settings.learns_errors:
        raise InputError(
            "The run was made with no quantiles and --no-correct, so it has not measured how far demand may stray from "
            "the forecast, which an order must allow for. Run forecast again with --quantiles."
        )
    if asked.replay and not run.info["backtest"]:
        raise InputError(
            "The run has no backtest to replay: its history is too short, or it was made with --backtest 0. "
            "Run forecast again with one."
        )


def _check_replay(terms: Terms, run: StoredRun, name: Namer) -> list[str]:
    """Refuse a backtest that is too short for every order, and give a warning if it is for some."""
    periods, needed = (
        run.model.global_model.priors.learned - min(map(int, run.model.window_shapes)),
        terms.lead_time + terms.review,
    )
    backtest = f"backtest of {count(periods, period_name(run.timeline.freq))}"
    if (left_out := needed > periods).all():
        raise InputError(
            f"The run's {backtest} is too short to replay an order, whose lead time and review period take "
            f"{needed.min()}. Give a shorter --review, or run forecast with more history."
        )
    too_long = f"The replay leaves out the orders{whose(left_out, name)}: they reach past the {backtest}."
    return [too_long] if left_out.any() else []


def _site(asked: OrderSettings, ids: list[str]) -> list[str]:
    if asked.site is None:
        return infer_site(ids)
    for name in asked.site:
        if spelling(name, ids) is None:
            raise InputError(f"--site: the run has no id {name!r}. It has: {', '.join(ids) or 'none'}.")
    site = list(dict.fromkeys(str(spelling(name, ids)) for name in asked.site))
    # With no id left for the product, each page would have one line.
    return site if len(site) < len(ids) else []


def _input_files(asked: OrderSettings) -> list[Path]:
    tables = (asked.stock, asked.arrivals)
    given = (item for table in tables for item in (table if isinstance(table, list | tuple) else [table]))
    return [file.path for file in find_files(list(filter(is_file, given)), ())]


def _listed(run: StoredRun, asked: OrderSettings, keys: pd.DataFrame, diagnostics: Diagnostics) -> StockTable:
    if asked.stock is None:
        return StockTable(series=np.arange(len(keys)), on_hand=np.empty(0), terms={})
    series, ids = run.tables["series"], list(keys)
    return read_stock(asked, keys, series.loc[our_columns(series, ids).model != "zero", ids], diagnostics)


def _write(load: LoadList, out: Path, warnings: list[str]) -> list[Path]:
    table = load.table(for_people=form_of(out) != "parquet")
    if page := files.page_of(out):
        files.write_page(load_list(load, warnings), page, table, out)
        return list(dict.fromkeys([out, page]))
    starts = (np.flatnonzero(np.diff(load.sites)) + 1).tolist()
    if len(starts) > files.MOST_PAGE_BREAKS:
        warnings.append(
            f"Excel can print only the first {count(files.MOST_PAGE_BREAKS, 'site')} on pages of their own."
        )
    files.write_workbook(table, load.product_table(), len(load.keys.columns), starts, out)
    return [out]


def order(run: StoredRun, asked: OrderSettings, out: Path | None) -> Answer:
    _check_run(run, asked)
    ids, timeline, diagnostics = run.settings.ids, run.timeline, Diagnostics()
    site, warnings = _site(asked, ids), diagnostics.warnings
    if out:
        files.check_out(out, _input_files(asked), run.info["input"]["source"], asked.replay)
    listed = _listed(run, asked, run.keys[ids], diagnostics)
    keys = run.keys[ids].take(listed.series)
    name = partial(describe, keys, ids=ids)
    settled = settle(listed.terms, len(keys), asked, run.settings.horizon, name)
    warnings += settled.warnings
    job = run.job(replace(run.settings, workers=asked.workers, scheduler=asked.scheduler))

    if asked.replay:
        warnings += _check_replay(settled.terms, run, name)
        if asked.arrivals is not None:
            warnings.append("The arrivals are not used: a replay places its own orders.")
        with running(job.settings, None) as runner:
            tasks = _tasks(_replay, block_arguments(run, runner, "windows"), run, job, listed.series, settled.terms)
            blocks = runner.scheduler.run("replay", list(tasks))
        sums = {figure: np.hstack([block[figure] for block in blocks]) for figure in blocks[0]}
        policies = policy_table(sums, settled.shortage_price)
        if out:
            files.write_table(policies if form_of(out) == "parquet" else with_few_digits(policies), "replay", out)
        covered = int((settled.terms.lead_time + settled.terms.review).max())
        return Answer(
            policies, summarise_replay(policies, len(keys), covered, run.info), warnings, [out] if out else []
        )

    dates = run.description.dates
    arrivals = read_arrivals(asked, run.settings, run.keys[ids], listed.series, timeline, dates, diagnostics)
    with running(job.settings, None) as runner:
        shelves = Stock(listed.on_hand, arrivals), _share_to_come(run, job, runner)[listed.series]
        tasks = _tasks(_order, block_arguments(run, runner), run, job, listed.series, settled.terms, *shelves)
        blocks = runner.scheduler.run("order", list(tasks))
    orders = Orders(*(np.concatenate([getattr(block, one.name) for block in blocks]) for one in fields(Orders)))
    load = LoadList.of(keys, site, orders, settled.terms, timeline)
    return Answer(load.table(), summarise_orders(load), warnings, _write(load, out, warnings) if out else [])

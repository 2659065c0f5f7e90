"""`update`: a stored run moved on through new sales, with its model carried forward or fitted again."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shelfcast.config.settings import NO_TABLES, Settings, UpdateSettings
from shelfcast.core import precompile
from shelfcast.core.errors import InputError
from shelfcast.core.paths import locate
from shelfcast.evaluate.backtest import Variant
from shelfcast.execution.scheduler import Stage, local_cores
from shelfcast.ingest import Chain, Delivery, Earlier, EarlierSales, Overrides, block_size, read_later
from shelfcast.pipeline.clean.sites import reporting_site
from shelfcast.pipeline.origins import why_due
from shelfcast.pipeline.priors import Priors
from shelfcast.store.history import StoredBlock, as_recorded
from shelfcast.store.parts import Tables, read_whole
from shelfcast.store.publish import check_publish, publish
from shelfcast.store.run import StoredRun
from shelfcast.store.workspace import put_away
from shelfcast.workflows.archive import Archive
from shelfcast.workflows.forecast import assembled, fitted_run
from shelfcast.workflows.overriding import overrides_for
from shelfcast.workflows.passes import Carried, CarriedBlock, pass_over
from shelfcast.workflows.result import Result
from shelfcast.workflows.runner import Runner, check_exports, running
from shelfcast.workflows.start import Start
from shelfcast.workflows.training import priors_at, training_sample

# An update without a refit keeps these from the last fit.
_TABLES_OF_THE_FIT = ("backtest", "accuracy", "calibration", "windows")
# These it makes again, and keeps the fit's own as `fitted_NAME`.
_REMADE = ("states", "changes")
_RECORD_OF_THE_FIT = ("backtest", "scored", "tested_quantiles", "tested_totals")


def _updatable(folder: Path) -> StoredRun:
    run = StoredRun.read(folder)
    run.check_model()
    if objects := [name for name in run.settings.models if name.startswith("<")]:
        raise InputError(
            f"The run's model {objects[0]} was passed as an object, which is not stored. Run forecast again with its "
            "name, such as statsforecast:AutoTheta."
        )
    return run


def _settings(run: StoredRun, asked: UpdateSettings) -> Settings:
    """The run's, with what is asked for now. The formats that it inferred come from its `description` instead."""
    own = ("as_of", *NO_TABLES, "encoding", "date_format", "decimal", "query", "workers", "scheduler")
    given = {name: getattr(asked, name) for name in ("keep", "duplicates", "sheet") if getattr(asked, name)}
    backtest = run.info["input"]["backtest"]
    return replace(run.settings, **{name: getattr(asked, name) for name in own} | given, backtest=backtest)


def _read(sales: Any, run: StoredRun, settings: Settings, asked: UpdateSettings, runner: Runner) -> Delivery:
    earlier = Earlier(
        sales=EarlierSales(
            description=run.description,
            hashes=run.hashes,
            timeline=run.timeline,
            stamps=run.tables["stamps"].set_index("stamp").rows,
            lines_from=run.info["input"]["lines_from"],
        ),
        keys=run.keys,
        drivers=run.drivers,
        events=run.tables["events"],
        successors=run.tables.get("successors"),
        blocks=run.blocks,
        site=reporting_site(settings.ids),
        open_block=partial(as_recorded, lines_of=run.settings),
        put_away=partial(put_away, runner.space.run),
    )
    with runner.scheduler.timed("read"):
        delivery = read_later(sales, settings, earlier, asked.overlap, runner.crew())
    delivery.chain.check_futures()
    return delivery


def _cause_to_refit(run: StoredRun, delivery: Delivery, refit: str) -> str | None:
    timeline = delivery.chain.timeline
    if delivery.offset and refit == "never":
        raise InputError(
            f"{delivery.chain.source} has sales from {timeline.label(0)}, before the run's first, which the stored "
            "model cannot take in. Leave them out, or use --refit auto."
        )
    if refit != "auto":
        return "--refit always" if refit == "always" else None
    if delivery.offset:
        return "the history now begins earlier"
    return why_due(run.model.global_model.priors.learned, timeline.end, timeline)


def _carried_priors(run: StoredRun, start: Start) -> Priors:
    """The last fit's. Its yearly shapes and occasions reach only so far ahead, and are learned again beyond that."""
    job, stored = start.job, run.model.global_model.priors
    end, found = job.timeline.end, run.model.calendar.candidates
    priors = stored.carried(start.totals.at(end, job))
    if not (pooled := stored.effects):
        return priors
    outrun = {
        "shapes": pooled.shapes and len(pooled.shapes.chain) < len(job.timeline.dates),
        "occasions": found and not found.moved_on(job.timeline),
    }
    if not any(outrun.values()):
        return priors
    sample = training_sample(start.blocks, start.chain.first_records, [end])
    learned = priors_at(sample, start.totals, job, end).effects
    return replace(priors, effects=replace(pooled, **{name: getattr(learned, name) for name in outrun if outrun[name]}))


def _carried_run(
    run: StoredRun,
    chain: Chain,
    archive: Archive,
    overrides: Overrides | None,
    changed_from: int,
    runner: Runner,
    may_refit: bool,
) -> Result | None:
    """The run moved on with the last fit's parameters. `None` if the model has drifted, and `may_refit`."""
    stored, timeline = run.model, chain.timeline
    start = Start.of(chain, runner, stored.calendar)
    model = replace(stored.global_model, priors=_carried_priors(run, start))
    fitted = model.priors.learned
    backtested = range(min(map(int, stored.window_shapes), default=fitted), fitted)
    kept = {name: run.tables.stored[name] for name in _TABLES_OF_THE_FIT}
    kept |= {f"fitted_{name}": run.tables.stored.get(f"fitted_{name}", run.tables.stored[name]) for name in _REMADE}
    states, windows = (runner.within_reach(Tables(kept).parts(name)) for name in ("fitted_states", "windows"))
    # New sales can change the verdict on the weeks before them. Older rows of `fitted_changes` stand.
    changes_from = max(min(run.info.get("changes_from", fitted - timeline.memory), changed_from), 0)
    blocks = [
        CarriedBlock(state, tested, backtested, changes_from) for state, tested in zip(states, windows, strict=True)
    ]
    issues = archive.open_issues(timeline, changed_from)
    passed = pass_over(
        start, Variant(start.job, {timeline.end: model}), issues, overrides, Carried(blocks, stored.levels)
    )
    # A refit learns nothing from a day or two.
    if may_refit and passed.finished.grades.has_drifted and timeline.end - fitted >= timeline.span(7):
        return None

    tables, info = assembled(start, replace(stored, calendar=start.job.calendar, global_model=model), passed, archive)
    tables |= kept
    tables["periods"] = read_whole(tables["periods"]).assign(backtest=run.tables["periods"].backtest)
    info["settings"]["backtest"] = run.settings.backtest
    info["changes_from"] = changes_from
    return Result(tables, info | {name: run.info[name] for name in _RECORD_OF_THE_FIT})


def _cut(block: StoredBlock, numbers: range, settings: Settings, place: Path) -> list[tuple[StoredBlock, np.ndarray]]:
    panel = as_recorded(block, lines_of=settings)
    pieces = [panel.take(rows) for rows in np.array_split(np.arange(len(panel)), len(numbers))]
    return [(put_away(place, one, settings, n), one.first_records) for one, n in zip(pieces, numbers, strict=True)]


def _recut(chain: Chain, settings: Settings, runner: Runner) -> Chain:
    """Blocks grow as series join them and periods pass. One of twice the usual size is cut."""
    size = block_size(chain.timeline.extent.recorded, settings.horizon, len(chain.keys))
    pieces = {n: -(-len(block) // size) for n, block in enumerate(chain.blocks) if len(block) > 2 * size}
    if not pieces:
        return chain
    firsts = len(chain.blocks) + np.cumsum([0, *pieces.values()])
    each = [(chain.blocks[n], range(first, first + pieces[n])) for n, first in zip(pieces, firsts, strict=False)]
    workers = Stage(runner.scheduler, "read") if runner.shared else runner.crew().threads
    cut = dict(zip(pieces, workers.map(_cut, each, settings, runner.space.run), strict=True))
    whole = zip(chain.blocks, chain.first_records, strict=True)
    blocks, first_records = zip(*(one for n, own in enumerate(whole) for one in cut.get(n, [own])), strict=True)
    return replace(chain, blocks=blocks, first_records=first_records)


def update(folder: str | os.PathLike[str], sales: Any, **options: Any) -> Result:
    place, asked = locate(folder), UpdateSettings.of(options)
    settings = _settings(_updatable(place), asked)
    check_publish(asked.publish)
    with precompile.alongside(local_cores(settings)), running(settings, place) as runner:
        # Another update may have ended before this one had the folder.
        run = _updatable(place)
        delivery = _read(sales, run, _settings(run, asked), asked, runner)
        chain, changed_from = delivery.chain, delivery.periods.start
        check_exports(chain.keys, run.settings, place)
        archive = Archive.of(run).brought(delivery.periods, chain.timeline)
        overrides = overrides_for(asked.overrides, run, chain.keys, chain.timeline, chain.settings, chain.description)
        cause = _cause_to_refit(run, delivery, asked.refit)
        result = (
            None if cause else _carried_run(run, chain, archive, overrides, changed_from, runner, asked.refit == "auto")
        )
        if result is None:
            cause = cause or "the model has drifted: the last week's errors were far larger than it expected"
            result = fitted_run(Start.of(_recut(chain, run.settings, runner), runner), archive, overrides, changed_from)
        first, last = (chain.timeline.label(period) for period in (delivery.periods[0], delivery.periods[-1]))
        result.info["update"] = {"first": first, "last": last, "new_series": delivery.joined, "refit": cause}
        result.commit(place, runner.space.run, runner.writers)
    publish(result, asked.publish, place)
    return result

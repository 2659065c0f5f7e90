"""What comes before any fit: the input as blocks where the workers can reach them, and its totals by group."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
from dask.tokenize import tokenize

from shelfcast.config.settings import NO_TABLES, NOT_KEPT, Settings
from shelfcast.core.panel import Panel
from shelfcast.core.paths import is_path, shown
from shelfcast.core.timeline import Timeline
from shelfcast.core.versions import versions
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import Chain, read
from shelfcast.pipeline import models
from shelfcast.pipeline.calendar.terms import Calendar
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.origins import backtest_origins
from shelfcast.pipeline.priors import GroupTotals
from shelfcast.store.history import Block, StoredBlock, history_tables, open_block
from shelfcast.store.parts import Parts
from shelfcast.store.workspace import put_away
from shelfcast.workflows.inheriting import with_heirs
from shelfcast.workflows.runner import Runner, running

# Where a series takes seconds, even a few dozen are worth sharing out.
_BLOCKS_IF_EXTERNAL = 64
# The options that may differ in a run that resumes. What the joined tables hold is in the blocks' digests.
_IMMATERIAL: dict[str, Any] = {
    **dict.fromkeys(["workers", "scheduler", "format"]),
    **NO_TABLES,
    "components": False,
    "discard": False,
    "keep": None,
}


def _total(block: Block, groups: Any, timeline: Timeline, resumable: bool) -> tuple[str, GroupTotals]:
    """A hash of the block's content, and its part of the totals."""
    panel = open_block(block)
    digest = hashlib.sha256()
    arrays = panel.sales, panel.blank, panel.closed, panel.sold_out, *panel.groups.values(), *panel.drivers.values()
    borrowed = [panel.succession.borrowed] if panel.succession else []
    for array in (*arrays, *borrowed) if resumable else ():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest(), GroupTotals.of(panel, groups, timeline)


def make_job(chain: Chain, carried: Calendar | None = None) -> tuple[Job, list[int]]:
    """The job, and its origins: those of the backtest windows, and then the final one.

    With the calendar of a model that is `carried` forward, there are no windows.
    """
    settings, timeline = replace(chain.settings, **NOT_KEPT), chain.timeline
    first = min(firsts.min() for firsts in chain.first_records)
    windows = [origin for origin in backtest_origins(settings, timeline) if origin > first and not carried]
    settings = replace(
        settings,
        backtest=settings.backtest if carried else len(windows),
        join=tuple(map(named, settings.join)),
        **{name: named(getattr(settings, name)) for name in NO_TABLES if name != "join"},
    )
    calendar = Calendar.of(settings, timeline, chain.keys, chain.events, carried)
    return Job.of(settings, timeline, calendar, chain.drivers), [*windows, timeline.end]


def named(table: Any) -> Any:
    """A name for a table that has been read, so that neither its rows nor a password travel to the workers."""
    if isinstance(table, list | tuple):
        return [named(item) for item in table]
    return table if table is None else shown(table) if is_path(table) else f"<{type(table).__name__}>"


def _model_code(model: Any) -> str:
    """A model's version, where `versions` lacks it. A user's own model has none, so a run with one never resumes."""
    if isinstance(model, str):
        return version("prophet") if model.lower() == "prophet" else ""
    return "" if type(model).__module__.startswith("statsforecast.") else uuid4().hex


@dataclass(frozen=True, eq=False)
class Start:
    """A chain that is ready to be fitted."""

    chain: Chain
    job: Job
    origins: list[int]
    blocks: Sequence[Block]
    """The chain's, with what successors inherit."""
    digests: Sequence[str]
    """Of each block's content, by which an interrupted run is known to have had the same input."""
    totals: GroupTotals
    runner: Runner

    @classmethod
    def of(cls, chain: Chain, runner: Runner, carried: Calendar | None = None) -> Self:
        job, origins = make_job(chain, carried)
        blocks, space = chain.blocks, runner.space
        if runner.scheduler.cluster and runner.shared and isinstance(blocks[0], Panel):
            blocks = tuple(space.put_away(block, job.settings, number) for number, block in enumerate(blocks))
        chain, blocks = replace(chain, blocks=blocks), tuple(runner.blocks_within_reach(blocks))
        if chain.successors is not None:
            links = chain.successors.links(chain.keys, chain.hashes, job.timeline)
            blocks = tuple(with_heirs(blocks, links, job, runner, chain.large))
        shared = datum(GroupTotals.groups(chain.keys, job.settings)), datum(job.timeline), space.lasting and not carried
        tasks = [task(_total, datum(one), *shared) for one in blocks]
        digests, totals = runner.scheduler.fold("read", tasks, GroupTotals.add)
        return cls(chain=chain, job=job, origins=origins, blocks=blocks, digests=digests, totals=totals, runner=runner)

    def checkpoints(self, graded_from: int, resumable: bool) -> Sequence[Path | None]:
        """A file for each block's fit, or `None` to keep it in memory."""
        chain, space = self.chain, self.runner.space
        if not (self.runner.shared and ((space.lasting and resumable) or chain.large)):
            return [None] * len(self.blocks)
        settings = replace(self.job.settings, **_IMMATERIAL)
        calendar = (
            chain.timeline.dates,
            chain.timeline.end,
            chain.timeline.partial,
            chain.events.astype(str).to_numpy().tolist(),
        )
        code = versions(), [_model_code(model) for model in settings.models]
        fingerprint = tokenize(
            code,
            vars(settings),
            calendar,
            repr(chain.drivers),
            list(self.digests),
            graded_from,
            resumable or uuid4().hex,
        )
        return space.checkpoints(fingerprint, len(self.blocks))

    def history(self) -> dict[str, Parts]:
        owner = self.runner.space.temporary
        inherited = [
            one.inheritance for one in self.blocks if isinstance(one, StoredBlock) and one.inheritance is not None
        ]
        return history_tables(self.chain.blocks, self.job.settings, owner) | (
            {"inherited": Parts(tuple(inherited), owner)} if inherited else {}
        )


@contextmanager
def started(sales: Any, settings: Settings, out: Path | None, variants: Sequence[Settings] = ()) -> Iterator[Start]:
    """Claim `out` and read the sales. `variants` are those of `compare`, whose known drivers need no future."""
    # A wrong name should not wait for the input to be read.
    external = any(model.external for one in variants or [settings] for model in models.resolve(one, season=1).values())
    with running(settings, out) as runner:
        scheduler, space = runner.scheduler, runner.space
        with scheduler.timed("read"):
            # A workspace cannot be sent to a cluster, so that gets its path. Threads make the folder only on need.
            store: Any = partial(put_away, space.run) if scheduler.cluster else space.put_away
            least_blocks = _BLOCKS_IF_EXTERNAL if external else 1
            chain = read(sales, settings, runner.crew(), store if runner.shared else None, least_blocks)
            if not variants:
                chain.check_futures()
            start = Start.of(chain, runner)
        yield start

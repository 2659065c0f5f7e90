"""The first pass: the input as blocks where the workers can reach them, and a census of its gaps."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from dask.tokenize import tokenize

from shelfcast.config.settings import Settings
from shelfcast.core import isolated
from shelfcast.core.groups import group_ids
from shelfcast.core.panel import Panel
from shelfcast.core.paths import is_path, shown
from shelfcast.core.timeline import Timeline
from shelfcast.core.versions import versions
from shelfcast.evaluate.windows import backtest_origins
from shelfcast.execution.cluster import connect
from shelfcast.execution.scheduler import Scheduler, datum, task
from shelfcast.ingest import Chain, read
from shelfcast.pipeline import models
from shelfcast.pipeline.job import Census, Job
from shelfcast.store.parts import Block, Parts, StoredBlock, Table, history, open_block
from shelfcast.store.workspace import Workspace, workspace

# Where a series takes seconds, even a few dozen are worth sharing out.
_BLOCKS_IF_SLOW = 64
# These change no number. What the joined tables hold is in the blocks.
_IMMATERIAL: dict[str, Any] = {"workers": None, "scheduler": None, "format": None, "join": (), "events": None}


def _survey(block: Block, groups: Any, timeline: Timeline, resumable: bool) -> tuple[str, Census]:
    """A hash of the block's content, and its part of the census."""
    panel, digest = open_block(block), hashlib.sha256()
    if resumable:
        keys = group_ids(panel.keys, list(panel.keys))
        for array in (keys, panel.sales, panel.blank, panel.closed, panel.sold_out, *panel.drivers.values()):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest(), Census.of(panel, groups, timeline)


def make_job(chain: Chain, settings: Settings) -> tuple[Job, list[int]]:
    """The job, and its origins: those of the backtest windows, and then the final one."""
    timeline, first = chain.timeline, min(firsts.min() for firsts in chain.first_records)
    windows = [origin for origin in backtest_origins(settings, timeline) if origin > first]
    settings = replace(
        settings, backtest=len(windows), join=tuple(map(_named, settings.join)), events=_named(settings.events)
    )
    return Job.of(settings, timeline, chain.keys, chain.events), [*windows, timeline.end]


def _named(table: Any) -> Any:
    """What is left of a table once it is read: neither its rows nor a password should travel to the workers."""
    if isinstance(table, list | tuple):
        return [_named(item) for item in table]
    return table if table is None else shown(table) if is_path(table) else f"<{type(table).__name__}>"


def _model_code(model: Any) -> str:
    """What `versions` does not tell. Nothing tells whether a user's own model has changed, so it never resumes."""
    if isinstance(model, str):
        return version("prophet") if model.lower() == "prophet" else ""
    return "" if type(model).__module__.startswith("statsforecast.") else uuid4().hex


@dataclass(frozen=True, eq=False)
class Start:
    chain: Chain
    job: Job
    origins: list[int]
    blocks: Sequence[Block]
    digests: Sequence[str]
    counts: Census
    scheduler: Scheduler
    space: Workspace
    shared: bool
    """Whether the workers can reach the workspace."""

    def checkpoints(self) -> Sequence[Path | None]:
        """Where each block's fit is kept, if not in memory."""
        if not (self.shared and (self.space.lasting or self.chain.large)):
            return [None] * len(self.blocks)
        chain, settings = self.chain, replace(self.job.settings, **_IMMATERIAL)
        calendar = (
            chain.timeline.dates,
            chain.timeline.end,
            chain.timeline.partial,
            chain.events.astype(str).to_numpy().tolist(),
        )
        code = versions(), [_model_code(model) for model in settings.models]
        fingerprint = tokenize(code, vars(settings), calendar, repr(chain.drivers), list(self.digests))
        return self.space.checkpoints(fingerprint, len(self.blocks))

    def history(self) -> Table:
        """What a run needs to be explained later."""
        if stored := [block.path for block in self.blocks if isinstance(block, StoredBlock)]:
            return Parts(tuple(stored), self.space.temporary)
        return pd.concat([history(open_block(block), self.job.settings) for block in self.blocks], ignore_index=True)


def _reachable(scheduler: Scheduler, space: Workspace) -> bool:
    if not scheduler.cluster or not (apart := scheduler.cluster.cut_off_from(space.run)):
        return True
    if space.lasting:
        print(
            f"shelfcast: the worker {apart[0]} cannot reach {shown(space.run.parent.parent)}. So all the data must fit "
            "in this machine's memory, and the run cannot resume. To avoid that, put --out on a shared disk or S3.",
            file=sys.stderr,
        )
    return False


@contextmanager
def started(sales: Any, settings: Settings, out: Path | None, variants: Sequence[Settings] = ()) -> Iterator[Start]:
    """With `variants` of the settings only a backtest follows, for which known drivers need no future."""
    # A wrong name should not wait for the input to be read.
    slow = any(model.external for one in variants or [settings] for model in models.resolve(one, season=1))
    with workspace(out) as space, connect(settings.scheduler) as cluster:
        scheduler = Scheduler(settings.workers, cluster)
        shared = _reachable(scheduler, space)
        with scheduler.timed("read"):
            chain = read(
                sales, settings, space.put_away if shared else None, space.scratch, _BLOCKS_IF_SLOW if slow else 1
            )
            if not variants:
                chain.check_futures()
            job, origins = make_job(chain, chain.settings)
            blocks = chain.blocks
            if cluster and shared and isinstance(blocks[0], Panel):
                blocks = tuple(space.put_away(block, job.settings) for block in blocks)
        groups, timeline = datum(Census.groups(chain.keys, job.settings)), datum(job.timeline)
        surveys = [task(_survey, datum(block), groups, timeline, space.lasting) for block in blocks]
        digests, counts = scheduler.fold("read", surveys, Census.add)
        try:
            yield Start(chain, job, origins, blocks, digests, counts, scheduler, space, shared)
        finally:
            isolated.stop_helpers()

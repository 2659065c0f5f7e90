"""Giving each block what its successors inherit from series that may be in any other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shelfcast.core.groups import places
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import Successors
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.successors import Inheritance, Links
from shelfcast.store.history import Block, StoredBlock, as_recorded, as_stored
from shelfcast.store.model import series_part
from shelfcast.store.parts import Part
from shelfcast.store.run import StoredRun
from shelfcast.workflows.runner import Outlet, Runner


def _members(block: Block, wanted: np.ndarray) -> Panel:
    return as_recorded(block).take(np.flatnonzero(np.isin(block.hashes, wanted)))


def _inherit(hashes: np.ndarray, outlet: Outlet, links: Links, family: Panel, timeline: Timeline) -> Part:
    return outlet.keep("inherited", series_part(Inheritance.of(hashes, links, family, timeline)))


def with_heirs(blocks: Sequence[Block], links: Links, job: Job, runner: Runner, large: bool) -> list[StoredBlock]:
    wanted = np.union1d(links.heirs, links.ancestors)
    needed = [block for block in blocks if np.isin(block.hashes, wanted).any()] or blocks[:1]
    shared = datum(wanted)
    family = Panel.stack(runner.scheduler.run("read", [task(_members, datum(block), shared) for block in needed]))
    common = datum(links), datum(family.take(np.argsort(family.hashes))), datum(job.timeline)
    each = zip(blocks, runner.outlets(len(blocks), large), strict=True)
    parts = runner.scheduler.run(
        "read", [task(_inherit, datum(one.hashes), datum(outlet), *common) for one, outlet in each]
    )
    return [replace(as_stored(one, job.settings), inheritance=part) for one, part in zip(blocks, parts, strict=True)]


def hand_on_plans(plans: Sequence[dict[str, np.ndarray]], run: StoredRun) -> None:
    """In place: where the blocks' plans give a successor no value of a driver, it takes its ancestor's."""
    if "successors" not in run.tables or not any(plans):
        return
    links = Successors(run.tables["successors"]).links(run.keys, run.hashes, run.timeline)
    firsts, order = np.cumsum([0, *map(len, run.blocks)]), np.argsort(run.hashes)
    series = order[places(run.hashes[order], np.column_stack([links.heirs, links.ancestors]).ravel())].reshape(-1, 2)
    blocks = np.searchsorted(firsts, series, side="right") - 1
    for (to, of), (heir, ancestor) in zip(blocks, series - firsts[blocks], strict=True):
        for name in plans[of].keys() & set(run.settings.known):
            if name not in plans[to]:
                plans[to][name] = np.full((len(run.blocks[to]), run.settings.horizon), np.nan, np.float32)
            own = plans[to][name][heir]
            np.copyto(own, plans[of][name][ancestor], where=np.isnan(own))

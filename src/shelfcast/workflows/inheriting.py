"""Giving each block what its successors inherit from series that may be in any other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.execution.scheduler import datum, task
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.successors import Inheritance, Links
from shelfcast.store.history import Block, StoredBlock, as_recorded, as_stored
from shelfcast.store.model import series_part
from shelfcast.store.parts import Part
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

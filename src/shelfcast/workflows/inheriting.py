"""Giving each block what its successors inherit from series that may be in any other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shelfcast.core.errors import InputError
from shelfcast.core.groups import places
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import printable
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import Successors, describe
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


def check_plans_name_successors(plans: Sequence[Mapping[str, np.ndarray]], run: StoredRun) -> None:
    """A plan for the periods after a series has handed over would move nothing, unless its successor has it too."""
    if "successors" not in run.tables or not any(plans):
        return
    links = Successors(run.tables["successors"]).links(run.keys, run.hashes, run.timeline)
    firsts, order = np.cumsum([0, *map(len, run.blocks)]), np.argsort(run.hashes)

    def planned(series: int, name: str) -> np.ndarray:
        block = int(np.searchsorted(firsts, series, side="right")) - 1
        values = plans[block].get(name)
        return np.zeros(run.settings.horizon, bool) if values is None else ~np.isnan(values[series - firsts[block]])

    heirs, ancestors = (order[places(run.hashes[order], hashes)] for hashes in (links.heirs, links.ancestors))
    for heir, ancestor, since in zip(heirs, ancestors, (links.since - run.timeline.end).clip(0), strict=True):
        for name in run.settings.known:
            if (planned(ancestor, name) & ~planned(heir, name))[since:].any():
                old, new = (printable(describe(run.keys, row, run.settings.ids), 200) for row in (ancestor, heir))
                raise InputError(
                    f"The plan gives {name!r} for {old} after it has become {new}. Give those rows the new name."
                )

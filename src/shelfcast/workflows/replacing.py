"""Whether a forecast may replace the run that a folder holds, or would lose what only that run has."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import places
from shelfcast.core.paths import shown
from shelfcast.core.words import amount
from shelfcast.execution.scheduler import datum, task
from shelfcast.store.history import Block, StoredBlock, as_recorded
from shelfcast.store.run import StoredRun
from shelfcast.workflows.archive import Archive
from shelfcast.workflows.start import Start

# Voids and refunds may take this share of the updates' units out of a later export of the same periods.
_CORRECTED = 0.01


def _is_same_chain(run: StoredRun, start: Start) -> bool:
    common = np.isin(run.hashes, start.chain.hashes).sum()
    ours, theirs = start.job.settings, run.settings
    alike = ours.ids == theirs.ids and ours.freq == theirs.freq and ours.where == theirs.where
    return alike and (ours.target or "").casefold() == (theirs.target or "").casefold() and 2 * common > len(run.keys)


def _lost(block: StoredBlock, periods: np.ndarray, others: Sequence[Block], now: np.ndarray) -> np.ndarray:
    """The block's units in these periods, those that the `others` lack there, and those by which they fall short.

    `now` has the periods' places in the others, or -1.
    """
    before = as_recorded(block).sales[:, periods].clip(0)
    after = np.full(before.shape, np.nan)
    for panel in map(as_recorded, others):
        rows = places(panel.hashes, block.hashes)
        found = panel.sales[rows[rows >= 0]][:, now]
        # A period that is now ignored or blank was given all the same.
        after[rows >= 0] = np.where(now < 0, np.nan, np.where(panel.blank[rows[rows >= 0]][:, now], np.inf, found))
    return np.array([np.nansum(before), np.nansum(before[np.isnan(after)]), np.nansum((before - after).clip(0))])


def _check_sales(run: StoredRun, archive: Archive, start: Start, folder: Path) -> None:
    then, timeline = run.timeline.moments[: run.timeline.extent.recorded], start.job.timeline
    periods = np.flatnonzero((then >= archive.updated[0]) & (then <= archive.updated[1]))
    now = places(timeline.moments[: timeline.extent.recorded], then[periods])
    ours = [datum(block) for block in start.blocks]
    lowest, highest = (np.array([block.hashes[end] for block in start.blocks]) for end in (0, -1))
    tasks = []
    for block in start.runner.blocks_within_reach(run.blocks):
        near = np.flatnonzero((lowest <= block.hashes[-1]) & (highest >= block.hashes[0]))
        tasks.append(task(_lost, datum(block), datum(periods), [ours[n] for n in near], datum(now)))
    units, absent, short = np.sum(start.runner.scheduler.run("read", tasks), axis=0)
    if absent or short > _CORRECTED * units:
        raise InputError(
            f"{shown(folder)} has sales that only update has brought: {start.chain.source} lacks "
            f"{amount(absent + short)} units of those from {run.timeline.label(periods[0])} to "
            f"{run.timeline.label(periods[-1])}. Add them to the input, or fit again on what the folder has with "
            "update --refit always, or name another --out. --discard drops them."
        )


def continued_archive(run: StoredRun | None, start: Start, folder: Path | None) -> Archive:
    """The archive that a new forecast takes over from the `run` in its folder. One that would lose data is refused."""
    if run is None or folder is None:
        return Archive()
    archive, discard = Archive.of(run), start.job.settings.discard
    if _is_same_chain(run, start):
        if archive.updated and not discard:
            _check_sales(run, archive, start, folder)
        return archive.without_updates()
    if archive.has_a_past and not discard:
        settings = run.settings
        raise InputError(
            f"{shown(folder)} holds the archive of another chain: {len(run.keys):,} series by "
            f"{', '.join(settings.ids) or 'no id'}, of {settings.target or 'rows'} in periods of {settings.freq}. "
            "Name another --out, or drop that archive with --discard."
        )
    return Archive()


def left_behind(run: StoredRun | None, settings: Settings) -> list[str]:
    """Warnings of what a planner had told the run that is replaced, and has not told this one."""
    if run is None:
        return []
    had = {"overrides": run.info.get("overrides"), "successors": "successors" in run.tables}
    return [
        f"The run that this replaces had {name}, and this one has none. Only update keeps them: give --{name} again."
        for name in had
        if had[name] and getattr(settings, name) is None
    ]

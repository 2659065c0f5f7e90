"""Gathers what the blocks say about an overlap, and stops where it cannot be told what the new lines are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.core.panel import Panel
from shelfcast.core.words import count, period_name, printable
from shelfcast.ingest.assemble import overlap
from shelfcast.ingest.assemble.merge import Merger, Roster
from shelfcast.ingest.assemble.overlap import Evidence, Verdict, Verdicts
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.frequency import HOUR
from shelfcast.ingest.parse.periods import has_times, local_stamps
from shelfcast.ingest.sources.crew import Workers
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.later_sales import LaterSales

# A log's first and last sale of a day vary by so much.
_SLACK = 2 * HOUR
# Lines that are exported again add up to their stored sum, to within this share.
_CORRECTED = 0.1


def _evidence(
    block: Any, roster: Roster, merger: Merger, open_block: Callable[[Any], Panel]
) -> tuple[pd.DataFrame, Evidence]:
    evidence, on_sums = merger.evidence(open_block(block), roster)
    return on_sums, evidence


def settle(
    workers: Workers,
    each: Sequence[tuple[Any, Roster]],
    merger: Merger,
    later: LaterSales,
    open_block: Callable[[Any], Panel],
    site: Sequence[str],
    given: str,
) -> Verdicts:
    """`each` has the stored blocks, and `given` is `--overlap`."""
    if merger.span.empty or given != "auto":
        return Verdicts(pd.Series(Verdict.ALL if given == "replace" else Verdict.NONE, merger.span.index, int))
    on_sums, evidence = workers.map_and_add(_evidence, Evidence.add, each, merger, open_block)
    if later.summed or later.known_as_log:
        for period, sums in pd.concat(on_sums).groupby(level=[0, 1]).sum().groupby(level=1):
            _check_whole(int(period), sums, later)
    verdicts = overlap.judge(evidence, later.known_as_log, merger.timed)
    if len(unclear := verdicts.by_unit.index[verdicts.by_unit == Verdict.UNCLEAR]):
        unit = merger.span["first"][unclear].idxmin()
        stamp, met, sent = merger.span["first"][unit], evidence.stored.met[unit].sum(), evidence.sent.sent[unit]
        whose = f" for {_site_of(unit, stamp, [roster for _, roster in each], site)}" if site else ""
        raise InputError(
            f"The run has {count(int(met), 'row')} of {pd.Timestamp(stamp).date()}{whose}, and {later.input.name} has "
            f"{count(int(sent), 'other')} for the same time. Nothing in them tells whether they are further sales or a "
            "correction. Say so with --overlap add or --overlap replace."
        )
    return verdicts


def _site_of(unit: int, stamp: int, rosters: Sequence[Roster], site: Sequence[str]) -> str:
    for roster in rosters:
        every = {"series": np.arange(len(roster.sites)), "stamp": np.full(len(roster.sites), stamp)}
        if (own := overlap.units_of(every, roster.sites) == unit).any():
            return printable(describe(roster.keys, int(own.argmax()), site), 200)
    raise AssertionError("A unit comes from a series of some block.")


def _check_whole(period: int, sums: pd.DataFrame, later: LaterSales) -> None:
    """A stored sum whose lines are gone can only be replaced as a whole. `sums` has a row for each site."""
    stored, new = (
        local_stamps(one[later.periods.place(one) == period])
        for one in (later.earlier.stamps.index.as_unit("ns"), later.sold)
    )
    if stored.empty:
        return
    lacks_days = not stored.normalize().isin(new.normalize()).all()
    ends = local_stamps(later.sold)[[0, -1]]
    lacks_hours = (
        has_times(stored) and has_times(new) and (stored[0] < ends[0] - _SLACK or stored[-1] > ends[1] + _SLACK)
    )
    # A late line or a refund may come in one file with the latest day, and then only its units tell.
    parts_of_days = later.known_as_log or later.row_freq is None or frequency.days(later.row_freq) < 1
    differs = parts_of_days and (abs(sums.new - sums.stored) > _CORRECTED * abs(sums.stored)).any()
    if lacks_days or lacks_hours or differs:
        unit = period_name(later.timeline.freq)
        raise InputError(
            f"{later.input.name} seems to have only a part of the {unit} of {later.timeline.label(period)}, of which "
            f"the run keeps only the sum. Export whole {unit}s, or say what these rows are with --overlap add or "
            "--overlap replace."
        )

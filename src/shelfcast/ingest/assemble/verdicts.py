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
from shelfcast.ingest.assemble.overlap import Verdict
from shelfcast.ingest.parse.frequency import HOUR
from shelfcast.ingest.parse.periods import has_times, local_stamps
from shelfcast.ingest.sources.crew import Workers
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.later_sales import LaterSales

# A log's first and last sale of a day vary by so much.
_SLACK = 2 * HOUR


def _evidence(
    block: Any, roster: Roster, merger: Merger, open_block: Callable[[Any], Panel]
) -> tuple[np.ndarray, pd.DataFrame]:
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
) -> pd.Series:
    if merger.span.empty or given != "auto":
        return pd.Series(Verdict.ALL if given == "replace" else Verdict.NONE, merger.span.index, int)
    on_sums, evidence = workers.map_and_add(_evidence, overlap.add_evidence, each, merger, open_block)
    for period in np.unique(np.concatenate(on_sums)).tolist() if later.summed else ():
        _check_whole(period, later)
    verdicts = overlap.judge(evidence, later.row_freq is None, merger.timed)
    if len(unclear := verdicts.index[verdicts == Verdict.UNCLEAR]):
        day = merger.span["first"][unclear].idxmin()
        stamp, counts = merger.span["first"][day], evidence.loc[day]
        whose = next(
            f" for {printable(describe(roster.keys, int(own.argmax()), site), 200)}" * bool(site)
            for _, roster in each
            if (
                own := overlap.units_of(
                    {"series": np.arange(len(roster.sites)), "stamp": np.full(len(roster.sites), stamp)}, roster.sites
                )
                == day
            ).any()
        )
        raise InputError(
            f"The run has {count(int(counts.met), 'row')} of {pd.Timestamp(stamp).date()}{whose}, and "
            f"{later.input.name} has {int(counts.sent):,} others for the same time. Nothing in them tells whether they "
            "are further sales or a correction. Say so with --overlap add or --overlap replace."
        )
    return verdicts


def _check_whole(period: int, later: LaterSales) -> None:
    """A stored sum whose lines are gone can only be replaced as a whole."""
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
    if lacks_days or lacks_hours:
        unit = period_name(later.timeline.freq)
        raise InputError(
            f"{later.input.name} has only a part of the {unit} of {later.timeline.label(period)}, of which the run "
            f"keeps only the sum. Export whole {unit}s, or say with --overlap add that these are further sales."
        )

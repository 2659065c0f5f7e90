"""Sends a later input's lines to the stored blocks of their series."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.config.settings import NO_TABLES
from shelfcast.ingest.assemble import overlap
from shelfcast.ingest.assemble.merge import Merger
from shelfcast.ingest.assemble.partitions import Partitions, SortedRows, first_with_lines
from shelfcast.ingest.assemble.roll import Roll
from shelfcast.ingest.assemble.shuffle import Lot, Shuffle, pick
from shelfcast.ingest.parse.frequency import DAY
from shelfcast.ingest.validate.cutoff import ignored
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.later_sales import LaterSales


@dataclass(frozen=True, eq=False, kw_only=True)
class _Routing:
    rows: SortedRows
    target: Shuffle
    one_row_each: bool
    timed: bool
    first_export: int
    """The number of the input's first file, after all those of the stored lines."""
    recorded: int
    stored: int
    """How many periods the merged run records, and where the stored ones end."""


def _route(
    number: int, kept: np.ndarray, blocks: np.ndarray, places: np.ndarray, sites: np.ndarray, routing: _Routing
) -> tuple[list[Lot], pd.DataFrame]:
    """Send a partition's lines to the blocks. The arrays have each of its series' block, place in it, and site."""
    lots, spans = [], []
    for lines in routing.rows.lines(number, kept):
        lines["sales"][lines["period"] >= routing.recorded] = np.nan
        lines["export"] = lines["export"] + np.int32(routing.first_export)
        if routing.one_row_each:
            lines |= {"stamp": lines["period"] * np.int64(DAY.value), "mark": 0 * lines["mark"]}
        again = (lines["period"] < routing.stored) & ~np.isnan(lines["sales"])
        spans.append(overlap.spans(pick(lines, again), sites, routing.timed))
        lots.append(routing.target.sort(lines | {"series": places[lines["series"]]}, blocks[lines["series"]]))
    return lots, overlap.add_spans(spans)


def route(later: LaterSales, partitions: Partitions, roll: Roll, sites: np.ndarray, folder: Path | None) -> Merger:
    """The merger lacks the joined tables."""
    earlier, timeline, settings = later.earlier, later.timeline, later.settings
    stored = later.offset + earlier.timeline.extent.recorded
    detailed_from = stored if earlier.lines_from is None else later.offset + earlier.lines_from
    routing = _Routing(
        rows=partitions.sorted,
        target=Shuffle(len(roll.blocks), folder),
        one_row_each=not partitions.crowded,
        timed=partitions.timed and earlier.description.timed,
        first_export=earlier.description.exports,
        recorded=timeline.extent.recorded,
        stored=stored,
    )
    starts = np.array([rows.start for rows in roll.blocks])
    blocks = np.searchsorted(starts, roll.named, side="right") - 1
    places = (roll.named - starts[blocks]).astype(np.int32)
    each = [
        (number, kept, blocks[rows], places[rows], sites[roll.named[rows]])
        for number, (kept, rows) in enumerate(zip(partitions.kept, partitions.rows, strict=True))
    ]
    lots, span = partitions.workers.map_and_add(_route, overlap.add_spans, each, routing)
    routing.target.lots.extend(lot for some in lots for lot in some)
    return Merger(
        new=routing.target,
        span=span,
        timed=routing.timed,
        detailed_from=detailed_from,
        lines_from=max(first_with_lines(timeline), detailed_from) if partitions.crowded else None,
        adding=False,
        joined=(),
        parsed=partitions.sorted.drivers,
        drivers=(),
        extent=timeline.extent,
        begun=timeline.begun,
        offset=later.offset,
        masked=ignored(settings.ignore, later.periods, timeline.extent.recorded, Diagnostics()),
        # Neither the user's tables nor models have to travel.
        settings=replace(settings, **NO_TABLES, models=("auto",)),
    )

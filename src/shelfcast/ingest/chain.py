"""Reads a user's tables into blocks. This file has the order of the steps."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from shelfcast.config.settings import NO_TABLES, Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Driver
from shelfcast.core.paths import make_folder, remove
from shelfcast.core.timeline import Timeline
from shelfcast.ingest.assemble.attributes import add_attributes
from shelfcast.ingest.assemble.blocks import Assembly, Members, PutAway, assemble
from shelfcast.ingest.assemble.events import read_events
from shelfcast.ingest.assemble.joined_drivers import Axes, JoinedDrivers, read_joined
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.assemble.new_series import with_new_series
from shelfcast.ingest.assemble.partitions import Partitions, first_with_lines
from shelfcast.ingest.assemble.successors import Successors
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.grouping import hash_texts
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.layout import Layout, infer_layout
from shelfcast.ingest.sources.opening import SALES, open_input
from shelfcast.ingest.sources.steps import Steps, with_last_step
from shelfcast.ingest.validate.columns import driver_columns
from shelfcast.ingest.validate.cutoff import ignored
from shelfcast.ingest.validate.description import Description
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.drivers import DriverParser, driver_parsers
from shelfcast.ingest.validate.lint import lint
from shelfcast.ingest.validate.profile import Profile
from shelfcast.ingest.validate.roles import resolve
from shelfcast.ingest.validate.row_rules import RowRules, infer_row_rules, looks_like_a_log
from shelfcast.ingest.validate.sales import SalesInput
from shelfcast.ingest.validate.units import target_with_units
from shelfcast.ingest.validate.unused import check_unused
from shelfcast.ingest.validate.where import read_where

BLOCK_SERIES = 1_000
BLOCK_CELLS = 500_000
_MOST_CATEGORIES = 10_000


@dataclass(frozen=True, eq=False)
class Chain:
    """Everything that was read."""

    blocks: tuple[Any, ...]
    """Panels, or what `put_away` gave for them. Each has a range of the series' hashes, and new series come last."""
    large: bool
    """Whether the blocks are too many to hold in memory."""
    keys: pd.DataFrame
    hashes: np.ndarray
    first_records: tuple[np.ndarray, ...]
    """For each block, the first period that each of its series has a record of."""
    drivers: tuple[Driver, ...]
    unplanned: tuple[Driver, ...]
    """The known drivers that have no future, which only a backtest can do without."""
    timeline: Timeline
    stamps: pd.Series
    """The first and the last time of each day with sales. The first has the day's number of rows."""
    lines_from: int | None
    """The first period whose single rows the blocks keep for `update`. `None` if no period has several rows."""
    settings: Settings
    """With all that was inferred, and the columns as the tables spell them."""
    description: Description
    events: pd.DataFrame
    """`date`, `event`, and any keys that an event is limited to: null where it is not."""
    successors: Successors | None
    rejected: pd.DataFrame
    """`file`, `line` and `reason` of the rows that were set aside."""
    warnings: tuple[str, ...]
    rows: int
    source: str
    """A short name for the input."""
    files: tuple[str, ...]
    summed: bool
    """Whether finer rows were summed into the periods."""

    def check_futures(self) -> None:
        """Raise if a known driver has no value in the horizon."""
        if self.unplanned:
            timeline = self.timeline
            start = timeline.label(min(timeline.extent.recorded, len(timeline.dates) - 1))
            raise InputError(
                f"--known {self.unplanned[0].name} has no value from {start} to {timeline.label(-1)}. Give its future "
                "in a table for --join, or in rows with empty sales. If it is not known ahead, move it to --past."
            )


def read(
    sales: Any, settings: Settings, crew: Crew | None = None, put_away: PutAway | None = None, least_blocks: int = 1
) -> Chain:
    """Read and validate the sales, and the tables that the settings name. Any fault of theirs is an `InputError`.

    The blocks of a large chain, and any that a cluster makes, go to `put_away` where they are made.
    """
    crew = crew or Crew()
    steps = Steps(open_input(sales, SALES, settings, [settings.target], settings.sheet))
    layout, settings = infer_layout(steps, settings, driver_columns(settings))
    steps.add(where := read_where(settings.where, steps.input))
    if not (settings.target or settings.count):
        settings = replace(settings, target=target_with_units(steps.sample))
    wanted = [*driver_columns(settings), *settings.attributes]
    others = [open_input(table, f"joined table {n}", settings, wanted) for n, table in enumerate(settings.join, 1)]
    steps.input, joins, settings = resolve(steps.input, others, settings)
    rules = infer_row_rules(steps, where, settings)
    with folder_for_rows(crew.folder) as folder:
        return _read(steps, layout, rules, joins, settings, crew, put_away, folder, least_blocks)


@contextmanager
def folder_for_rows(parent: Path | None) -> Iterator[Path]:
    """A new folder in `parent`, or in the system's temporary one, that is removed at the end."""
    if parent is None:
        with tempfile.TemporaryDirectory(prefix="shelfcast-rows-") as temporary:
            yield Path(temporary)
        return
    make_folder(folder := parent / f"rows-{uuid4().hex}")
    try:
        yield folder
    finally:
        remove(folder)


def _read(
    steps: Steps,
    layout: Layout,
    rules: RowRules,
    others: Sequence[Input],
    settings: Settings,
    crew: Crew,
    put_away: PutAway | None,
    scratch: Path,
    least_blocks: int,
) -> Chain:
    # The first pass profiles every table, and settles its formats, the calendar and the kinds of driver.
    sales, rules, diagnostics = _profiled(steps, rules, settings, crew, scratch)
    source, timeline = sales.input, sales.timeline
    joins = [Join(other, settings, sales.dates.format, diagnostics) for other in others]
    drivers, (sales_parsers, *join_parsers) = _drivers([sales.profile, *(join.profile for join in joins)], settings)

    # The second pass parses the rows, and shuffles them into partitions of series.
    partitions = Partitions(sales, sales_parsers, scratch, diagnostics)
    keys, hashes, slices, successors = _series(partitions, joins, settings, sales.dates.format)
    for other in others:
        check_unused(other, keys, settings, strict=False)
    axes = Axes(
        settings=settings,
        keys=keys,
        partitions=slices,
        periods=sales.periods,
        summed=sales.summed,
        sales_columns=source.columns,
    )
    joined = [
        read_joined(join, parsers, axes, scratch, diagnostics)
        for join, parsers in zip(joins, join_parsers, strict=True)
    ]
    events = read_events(keys, settings, sales.dates.format, diagnostics)
    diagnostics.warnings += lint(sales, keys[: len(partitions.keys)], partitions.hashes)
    masked = ignored(settings.ignore, sales.periods, timeline.extent.recorded, diagnostics)
    settings = sales.inferred()

    # Each partition becomes dense arrays, and is cut into blocks.
    assembly = Assembly(
        rows=partitions.sorted,
        joined=[table.rows for table in joined],
        drivers=drivers,
        masked=masked,
        begun=timeline.begun,
        lines_from=first_with_lines(timeline) if partitions.crowded else None,
        # Neither the user's tables nor models have to travel.
        settings=replace(settings, **NO_TABLES, models=("auto",)),
        put_away=put_away if partitions.large or partitions.far else None,
    )
    size = block_size(len(masked), settings.horizon, max(len(keys) // least_blocks, 2))
    members = _members(partitions, keys, hashes, slices, joined, size)
    made = partitions.workers.map(assemble, [(one,) for one in members], assembly)
    for part in made:
        for table, conflicts in zip(joined, part.conflicts, strict=True):
            table.note(conflicts)
    diagnostics.warnings += [warning for table in joined for warning in table.disagreements()]
    return Chain(
        blocks=tuple(block for part in made for block in part.blocks),
        large=partitions.large,
        keys=keys,
        hashes=hashes,
        first_records=tuple(firsts for part in made for firsts in part.first_records),
        drivers=drivers,
        unplanned=tuple(
            driver for driver in drivers if driver.known and not any(driver in part.planned for part in made)
        ),
        timeline=timeline,
        stamps=sales.stamps,
        lines_from=assembly.lines_from,
        settings=settings,
        description=Description(
            encoding=settings.encoding,
            decimal=settings.decimal,
            dates=sales.dates.format,
            layout=layout,
            rows=rules,
            is_log=partitions.is_log,
            timed=partitions.timed,
            has_totals=partitions.has_totals,
            exports=len(source.sources),
        ),
        events=events,
        successors=successors,
        rejected=diagnostics.rejected_rows(),
        warnings=tuple(diagnostics.warnings),
        rows=sales.profile.rows,
        source=source.name,
        files=tuple(one.name for one in source.sources),
        summed=sales.summed,
    )


def _profiled(
    steps: Steps, rules: RowRules, settings: Settings, crew: Crew, scratch: Path
) -> tuple[SalesInput, RowRules, Diagnostics]:
    """The first pass over the sales. It is made again if later rows show that the export nets its own refunds."""
    is_log = looks_like_a_log(steps.sample, settings)
    sales = SalesInput(steps.input, settings, diagnostics := Diagnostics(), crew, is_log, scratch)
    if (marked := rules.marked) and (settled := marked.settled(sales.scan.counts(marked))) != marked:
        sales.scan.release()
        rules, table = replace(rules, marked=settled), with_last_step(steps.input, settled)
        sales = SalesInput(table, settings, diagnostics := Diagnostics(), crew, is_log, scratch)
    diagnostics.warnings += sales.scan.warnings
    return sales, rules, diagnostics


def _drivers(
    profiles: Sequence[Profile], settings: Settings
) -> tuple[tuple[Driver, ...], list[dict[str, DriverParser]]]:
    """The known and the past drivers, and for each table the parsers of the columns that it has."""
    by_name = {name: driver_parsers(name, profiles, settings) for name in driver_columns(settings)}
    drivers = tuple(next(iter(by_name[name].values())).driver for name in (*settings.known, *settings.past))
    return drivers, [{name: found[one] for name, found in by_name.items() if one in found} for one in profiles]


def _series(
    partitions: Partitions, joins: Sequence[Join], settings: Settings, dates: DateFormat
) -> tuple[pd.DataFrame, np.ndarray, list[slice], Successors | None]:
    """The keys and hashes of all series, and each partition's places among them. New series are one more partition."""
    keys, hashes, slices, ids = partitions.keys, partitions.hashes, partitions.rows, settings.id or ()
    keys = add_attributes(with_new_series(keys, joins, ids) if settings.new_series else keys, joins, settings)
    successors, keys = Successors.read(settings, keys, dates, None)
    if len(added := hash_texts(keys[len(hashes) :], ids)):
        slices = [*slices, slice(len(hashes), len(keys))]
        keys = keys.take(np.append(np.arange(len(hashes)), len(hashes) + np.argsort(added))).reset_index(drop=True)
        hashes = np.append(hashes, np.sort(added))
    # Every block, and every part of a table, would carry all of a column's categories.
    many = [name for name in keys.select_dtypes("category") if len(keys[name].cat.categories) > _MOST_CATEGORIES]
    return keys.assign(**{name: np.asarray(keys[name]) for name in many}), hashes, slices, successors


def block_size(recorded: int, horizon: int, most: int) -> int:
    """How many series a block gets: at most `most`, and few enough for its arrays to fit the processor's cache."""
    # A future period has dozens of features.
    return max(1, min(most, BLOCK_SERIES, BLOCK_CELLS // max(recorded, 4 * horizon)))


def _members(
    partitions: Partitions,
    keys: pd.DataFrame,
    hashes: np.ndarray,
    slices: Sequence[slice],
    joined: Sequence[JoinedDrivers],
    size: int,
) -> Iterator[Members]:
    """Each partition's series, in blocks of about equal size."""
    blocks = 0
    for number, rows in enumerate(slices):
        count = rows.stop - rows.start
        bounds = np.linspace(0, count, -(-count // size) + 1).round().astype(int)
        yield Members(
            number=number,
            kept=partitions.kept[number] if number < len(partitions.kept) else np.ones(count, bool),
            keys=keys[rows],
            hashes=hashes[rows],
            groups=[table.groups(number) for table in joined],
            blocks={blocks + place: slice(*ends) for place, ends in enumerate(pairwise(bounds))},
        )
        blocks += len(bounds) - 1

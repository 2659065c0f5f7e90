"""From a later input to a stored run's blocks with its sales in them: the order of the steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import group_ids
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.words import amount, count, printable
from shelfcast.ingest.assemble.events import moved_on, read_events
from shelfcast.ingest.assemble.joined_drivers import Axes, Conflicts, read_joined
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.assemble.merge import Merger, Roster
from shelfcast.ingest.assemble.overlap import Verdicts
from shelfcast.ingest.assemble.partitions import Partitions, is_large
from shelfcast.ingest.assemble.roll import Roll
from shelfcast.ingest.assemble.routing import route
from shelfcast.ingest.assemble.successors import Successors
from shelfcast.ingest.assemble.verdicts import settle
from shelfcast.ingest.chain import Chain, folder_for_rows
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.opening import SALES, open_input
from shelfcast.ingest.validate.columns import driver_columns
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.drivers import DriverParser, stored_parser, with_new_levels
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.later_sales import EarlierSales, LaterSales, tidy_rows
from shelfcast.ingest.validate.lint import lint_joining
from shelfcast.ingest.validate.profile import Profile
from shelfcast.ingest.validate.time_columns import with_dates
from shelfcast.ingest.validate.unused import check_unused


@dataclass(frozen=True, eq=False, kw_only=True)
class Earlier:
    """A stored run, and how to reach its blocks."""

    sales: EarlierSales
    keys: pd.DataFrame
    drivers: tuple[Driver, ...]
    events: pd.DataFrame
    successors: pd.DataFrame | None
    blocks: Sequence[Any]
    """Each has its series' `hashes`."""
    site: Sequence[str]
    """The id columns that name a site."""
    open_block: Callable[[Any], Panel]
    put_away: Callable[[Panel, Settings, int, Any], Any]
    """Stores a block under its number, given the one that it came from if that began in the same period."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Delivery:
    chain: Chain
    """The whole run, moved on. Its `rows` and its warnings are the new input's."""
    offset: int
    """How many periods now come before the run's first."""
    periods: range
    """From the first to the last that the input has sales of."""
    joined: int
    """How many series are new."""


def read_later(sales: Any, settings: Settings, earlier: Earlier, if_overlapping: str, crew: Crew) -> Delivery:
    """`settings` are the run's, with only those formats that the user gives now. Any fault is an `InputError`."""
    description, diagnostics = earlier.sales.description, Diagnostics()
    table = _opened(sales, settings, description.encoding)
    own = replace(settings, decimal=settings.decimal or _stored_decimal(table, description.decimal))
    with folder_for_rows(crew.folder) as scratch:
        tidy = tidy_rows(table, description, earlier.keys, own)
        later = LaterSales(tidy, own, diagnostics, crew, earlier.sales, scratch)
        diagnostics.warnings += later.scan.warnings
        wanted = [*driver_columns(settings), *settings.attributes]
        others = [open_input(one, f"joined table {n}", settings, wanted) for n, one in enumerate(settings.join, 1)]
        others = [with_dates(one, settings, dict(description.dates.parts)) for one in others]
        joins = [Join(one, settings, description.dates, diagnostics) for one in others]
        profiles = [later.profile, *(join.profile for join in joins)]
        drivers = tuple(with_new_levels(driver, profiles) for driver in earlier.drivers)
        for name in (name for name in settings.past if not any(name in one.drivers for one in profiles)):
            diagnostics.warnings.append(f"No table has the driver {name!r}, so the new periods have no value of it.")

        partitions = Partitions(later, _parsers(later.profile, drivers, own), scratch, diagnostics)
        by_block = [block.hashes for block in earlier.blocks]
        linked = partial(Successors.read, settings, dates=description.dates, stored=earlier.successors)
        roll = Roll.of(earlier.keys, by_block, partitions.keys, partitions.hashes, joins, settings, table.name, linked)
        _check_same_chain(roll, earlier, settings, table.name)
        diagnostics.warnings += lint_joining(roll.keys, roll.joining, settings)
        for other in others:
            check_unused(other, roll.keys, settings, strict=False)
        axes = Axes(
            settings=settings,
            keys=roll.keys,
            partitions=roll.blocks,
            periods=later.periods,
            summed=later.summed,
            sales_columns=later.input.columns,
        )
        joined = [
            read_joined(one, _parsers(one.profile, drivers, settings), axes, scratch, diagnostics) for one in joins
        ]
        events = earlier.events
        if settings.events is not None:
            given = read_events(roll.keys, settings, description.dates, diagnostics)
            events = moved_on(events, given, later.timeline.starts[later.timeline.end])

        sites = group_ids(roll.keys, earlier.site)
        merger = route(later, partitions, roll, sites, scratch if crew.shares_folder or partitions.large else None)
        merger = replace(merger, joined=[one.rows for one in joined], drivers=drivers, adding=if_overlapping == "add")
        rosters = [
            Roster(
                number=n,
                keys=roll.keys[rows],
                hashes=roll.hashes[rows],
                sites=sites[rows],
                groups=[one.groups(n) for one in joined],
            )
            for n, rows in enumerate(roll.blocks)
        ]
        each, workers = list(zip(earlier.blocks, rosters, strict=True)), crew.on(crew.shares_folder)
        verdicts = settle(workers, each, merger, later, earlier.open_block, earlier.site, if_overlapping)
        made = workers.map(_merge, each, merger, verdicts, earlier.open_block, earlier.put_away)
        for part in made:
            for one, conflicts in zip(joined, part.conflicts, strict=True):
                one.note(conflicts)
    diagnostics.warnings += [warning for one in joined for warning in one.disagreements()]
    diagnostics.warnings += _withdrawals(table.name, *np.sum([part.withdrawn for part in made], axis=0))
    chain = Chain(
        blocks=tuple(part.block for part in made),
        large=is_large(len(roll.keys), len(later.periods)),
        keys=roll.keys,
        hashes=roll.hashes,
        first_records=tuple(part.first_records for part in made),
        drivers=drivers,
        unplanned=tuple(one for one in drivers if one.known and not any(one in part.planned for part in made)),
        timeline=later.timeline,
        stamps=later.stamps,
        lines_from=merger.lines_from,
        settings=settings,
        description=replace(description, exports=description.exports + len(table.sources)),
        events=events,
        successors=roll.successors,
        rejected=diagnostics.rejected_rows(),
        warnings=tuple(diagnostics.warnings),
        rows=later.profile.rows,
        source=table.name,
        files=tuple(one.name for one in table.sources),
        summed=later.summed,
    )
    given = later.periods.place(later.sold).clip(max=later.timeline.extent.recorded - 1)
    given = np.append(given[given >= 0], [] if (given >= 0).any() else [later.timeline.end - 1]).astype(int)
    return Delivery(
        chain=chain, offset=later.offset, periods=range(given.min(), given.max() + 1), joined=len(roll.joining)
    )


def _opened(sales: Any, settings: Settings, stored_encoding: str | None) -> Input:
    """A few rows show that they are not UTF-8, but seldom which code page they are in."""
    table = open_input(sales, SALES, settings, [settings.target], settings.sheet)
    found = {stored_encoding, table.sources[0].encoding}
    if settings.encoding or len(found) == 1 or any(name is None or name.startswith("utf") for name in found):
        return table
    return open_input(sales, SALES, replace(settings, encoding=stored_encoding), [settings.target], settings.sheet)


def _stored_decimal(table: Input, decimal: str | None) -> str | None:
    return decimal if table.sources[0].format == "csv" else None


def _parsers(profile: Profile, drivers: Sequence[Driver], settings: Settings) -> dict[str, DriverParser]:
    kinds = {name: Driver(name=name, kind="flag", known=True) for name in driver_columns(settings)}
    kinds |= {driver.name: driver for driver in drivers}
    return {name: stored_parser(kinds[name], profile, settings) for name in profile.drivers}


def _check_same_chain(roll: Roll, earlier: Earlier, settings: Settings, file: str) -> None:
    """A store that opens may send a file of its own. As many new names as the run has are the same series again."""
    ids = settings.id or ()
    if np.isin(roll.named, roll.joining).all() and 2 * len(roll.named) > max(len(earlier.keys), 2):
        theirs, ours = (
            printable(describe(keys, row, ids), 200) for keys, row in ((roll.keys, roll.named[0]), (earlier.keys, 0))
        )
        raise InputError(
            f"{file} names none of the run's series: it has {theirs} where the run has {ours}. Spell the ids as the "
            "run's input did. If they are all new, give them together with the other series' sales."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Made:
    block: Any
    first_records: np.ndarray
    planned: set[Driver]
    conflicts: list[Conflicts]
    withdrawn: np.ndarray


def _merge(
    block: Any,
    roster: Roster,
    merger: Merger,
    verdicts: Verdicts,
    open_block: Callable[[Any], Panel],
    put_away: Callable[[Panel, Settings, int, Any], Any],
) -> _Made:
    merged = merger.merged(open_block(block), roster, verdicts)
    panel, ahead = merged.panel, min(merger.extent.recorded, merger.extent.periods - 1)
    return _Made(
        block=put_away(panel, merger.settings, roster.number, None if merger.offset else block),
        first_records=panel.first_records,
        planned={driver for driver, values in panel.drivers.items() if not np.isnan(values[:, ahead:]).all()},
        conflicts=merged.conflicts,
        withdrawn=merged.withdrawn,
    )


def _withdrawals(file: str, lines: float, units: float) -> Iterator[str]:
    if lines:
        yield (
            f"Removed {count(int(lines), 'stored row')} with {amount(units)} units: {file} gives their days again "
            "without them. If they were sales, update with a file that has them."
        )

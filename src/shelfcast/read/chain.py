"""From a user's tables to blocks: the order of the steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.errors import InputError
from shelfcast.panel import Driver, Panel
from shelfcast.read import frequency, joins
from shelfcast.read.cells import group, tally, text
from shelfcast.read.columns import driver_columns, present, resolve
from shelfcast.read.copies import originals
from shelfcast.read.dates import Dates
from shelfcast.read.drivers import Feed, read_driver, read_switch
from shelfcast.read.events import read_events
from shelfcast.read.grid import Grid
from shelfcast.read.periods import clock, lay_out
from shelfcast.read.rows import TOTAL, Notes, sales_rows
from shelfcast.read.series import constant, identify, varies
from shelfcast.read.sources import open_input
from shelfcast.read.table import Table
from shelfcast.settings import Settings
from shelfcast.timeline import Timeline

MAX_CELLS = 500_000_000
BLOCK_SERIES = 1_000
BLOCK_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Chain:
    """Everything that was read."""

    blocks: tuple[Panel, ...]
    """All the series, in ranges of their hashes that depend on the data alone."""
    timeline: Timeline
    settings: Settings
    """With all that was inferred, and the columns as the tables spell them."""
    events: pd.DataFrame
    """`date`, `event`, and any keys that an event is limited to: null where it is not."""
    rejected: pd.DataFrame
    """`file`, `line` and `reason` of the rows that were set aside."""
    warnings: tuple[str, ...]
    rows: int
    source: str
    """A short name for the input."""


def read(sales: Any, settings: Settings) -> Chain:
    """Read and validate the sales, and the tables that the settings name. Any fault of theirs is an `InputError`."""
    notes = Notes()
    source = open_input(sales, "the sales table", settings)
    others = [open_input(table, f"joined table {place}", settings) for place, table in enumerate(settings.join, 1)]
    settings = resolve(source, others, settings)
    ids = settings.id or ()
    wanted = [*ids, str(settings.time), str(settings.target), *settings.attributes, *driver_columns(settings)]
    table = source.load(present(wanted, source))
    rows = len(table.frame)
    table, dates, (values, _, decimal) = sales_rows(table, settings, notes)
    stamps = _history(table, dates, values, settings)
    series, keys, hashes = identify(table, ids)
    joined = [joins.load_join(other, settings, dates.format, notes) for other in others]
    keys = joins.add_attributes(_with_attributes(keys, table, series, settings), joined, settings)
    notes.warnings += _doubtful_names(keys, ids, None if settings.encoding else source.sources[0].encoding)

    own = frequency.infer_freq(clock(stamps), len(values) / len(keys))
    timeline, periods = lay_out(stamps, own, settings, source.name)
    shape = len(keys), len(periods)
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(
            f"{source.name} has {shape[0]:,} series of {shape[1]:,} periods, and the limit is {MAX_CELLS:,} in all. "
            "Check --id, choose a longer --freq, or split the input."
        )
    grid = Grid(series, periods.place(dates.stamps)[dates.codes], shape)
    if grid.crowded:
        values = _without_copies(table, series, dates, values, own, settings, notes)
    recorded = np.s_[:, : timeline.end + (timeline.end in timeline.partial)]
    history = np.ascontiguousarray(grid.sum(values)[recorded])
    blank = np.isnan(history) & grid.occupied[recorded]

    calendar = joins.Calendar(periods, summed=own is None or frequency.days(own) < timeline.days)
    feeds = [Feed(table, grid)]
    feeds += [feed for join in joined for feed in joins.feeds(join, keys, calendar, source, settings, notes)]
    drivers = dict(read_driver(name, feeds, settings, notes) for name in (*settings.known, *settings.past))
    _check_futures(drivers, timeline, history.shape[1])
    never = np.broadcast_to(False, shape)
    closed = read_switch("open", feeds, settings, notes) == 0 if settings.open else never
    sold_out = read_switch("in_stock", feeds, settings, notes) <= 0.5 if settings.in_stock else never
    events = read_events(keys, settings, dates.format, notes)

    settings = replace(
        settings,
        freq=timeline.freq,
        season=timeline.seasons,
        format=settings.format or ("parquet" if source.sources[0].format == "parquet" else "csv"),
        encoding=settings.encoding or source.sources[0].encoding,
        date_format=dates.format,
        decimal=settings.decimal or decimal,
    )
    blocks = _cut(Panel(keys, hashes, history, blank, closed, sold_out, drivers))
    return Chain(blocks, timeline, settings, events, notes.rejected_rows(), tuple(notes.warnings), rows, source.name)


def _history(table: Table, dates: Dates, values: np.ndarray, settings: Settings) -> pd.DatetimeIndex:
    """The stamps from the first with recorded sales to the last."""
    blank = np.isnan(values)
    if blank.all():
        problem = f"no value in its column {settings.target!r}" if len(blank) else "no rows below its header"
        raise InputError(f"{table.name} has {problem}, so there is nothing to forecast from.")
    rows, blanks = (tally(codes, len(dates.stamps)) for codes in (dates.codes, dates.codes[blank]))
    recorded = dates.stamps[rows > blanks]
    return dates.stamps[(rows > 0) & (dates.stamps >= recorded.min()) & (dates.stamps <= recorded.max())]


def _with_attributes(keys: pd.DataFrame, table: Table, series: np.ndarray, settings: Settings) -> pd.DataFrame:
    for name in settings.attributes:
        if name in table.frame:
            keys[name], conflict = constant(table, name, series, len(keys))
            if conflict:
                raise varies(table, name, conflict)
    return keys


def _doubtful_names(keys: pd.DataFrame, ids: tuple[str, ...], guessed: str | None) -> Iterator[str]:
    """Warnings about ids that may not mean what they say. `guessed` is an encoding that nobody confirmed."""
    names = [(column, name) for column in ids for name in pd.unique(text(keys[column]))]
    for column, name in names:
        if TOTAL.fullmatch(name):
            yield f"{column} {name!r} is forecast as a series. If it sums the others, remove its rows."
    if guessed and not guessed.startswith("utf") and (odd := [name for _, name in names if not name.isascii()]):
        yield f"The text was read as {guessed}. If names such as {odd[0]!r} look wrong, give its --encoding."


def _without_copies(
    table: Table,
    series: np.ndarray,
    dates: Dates,
    values: np.ndarray,
    own: pd.DateOffset | None,
    settings: Settings,
    notes: Notes,
) -> np.ndarray:
    """The sales, blank in the rows that must not be counted again."""

    def with_series(stamps: pd.DatetimeIndex) -> np.ndarray:
        codes, found = pd.factorize(stamps.asi8)
        return group([(series, int(series.max()) + 1), (codes[dates.codes], len(found))], len(series))[0]

    moments = with_series(dates.stamps)
    slots = moments if own is not None else with_series(dates.stamps.tz_localize(None).normalize())
    return np.where(originals(table, moments, slots, values, settings, notes), values, np.nan)


def _check_futures(drivers: dict[Driver, np.ndarray], timeline: Timeline, recorded: int) -> None:
    first = min(recorded, len(timeline.dates) - 1)
    for driver, values in drivers.items():
        if driver.known and np.isnan(values[:, first:]).all():
            start, stop = (str(date).removesuffix(" 00:00:00") for date in timeline.dates[[first, -1]])
            raise InputError(
                f"--known {driver.name} has no value from {start} to {stop}. Give its future in a table for --join, "
                "or in rows with empty sales. If it is not known ahead, move it to --past."
            )


def _cut(whole: Panel) -> tuple[Panel, ...]:
    """Views of about equal size, small enough for a block's arrays to stay near the processor."""
    size = max(1, min(BLOCK_SERIES, BLOCK_CELLS // whole.sales.shape[1]))
    bounds = np.linspace(0, len(whole), -(-len(whole) // size) + 1).round().astype(int)
    return tuple(
        Panel(
            whole.keys.iloc[first:last].reset_index(drop=True),
            whole.hashes[first:last],
            whole.sales[first:last],
            whole.blank[first:last],
            whole.closed[first:last],
            whole.sold_out[first:last],
            {driver: values[first:last] for driver, values in whole.drivers.items()},
        )
        for first, last in pairwise(bounds)
    )

"""Further tables: plans, weather and store lists. They fill in what the input lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas import offsets

from shelfcast.errors import InputError
from shelfcast.read import frequency
from shelfcast.read.cells import group_by, spelling, text
from shelfcast.read.columns import driver_columns, present
from shelfcast.read.dates import Dates
from shelfcast.read.drivers import Feed
from shelfcast.read.grid import Grid
from shelfcast.read.periods import Periods, clock, cover
from shelfcast.read.rows import Notes, counted, dated_rows, undated_rows
from shelfcast.read.series import constant, match, varies
from shelfcast.read.table import Input, Table
from shelfcast.settings import Settings


@dataclass(frozen=True, eq=False)
class Join:
    """A joined table's rows, with its columns spelled as the settings spell them."""

    table: Table
    dates: Dates | None


@dataclass(frozen=True, eq=False)
class Calendar:
    """The periods of the run, and whether finer rows of sales were summed into them."""

    periods: Periods
    summed: bool


def load_join(source: Input, settings: Settings, date_format: str | None, notes: Notes) -> Join:
    """`date_format` is the one found in the sales."""
    keys = present([*(settings.id or ()), *settings.attributes], source)
    time, drivers = present([str(settings.time)], source), present(driver_columns(settings), source)
    columns = ", ".join(source.columns)
    if not keys and not time:
        wanted = ", ".join([*(settings.id or ()), *settings.attributes, str(settings.time)])
        raise InputError(f"{source.name} cannot be joined: it needs one of the columns {wanted}, and has {columns}.")
    if not drivers and not set(keys) & set(settings.attributes):
        notes.warnings.append(f"Nothing in {source.name} is used: name its columns in --known, --past or --attributes.")
    table = source.load(list(dict.fromkeys([*keys, *time, *drivers])))
    if time:
        return Join(*dated_rows(table, time[0], settings, date_format, notes))
    return Join(undated_rows(table, notes), None)


def add_attributes(keys: pd.DataFrame, joins: Sequence[Join], settings: Settings) -> pd.DataFrame:
    """The keys with all their attributes. One that a table brings may be what the next table is matched on."""
    # A list is a better witness than a plan, which may name only the category that is on offer.
    tables = [join.table for join in sorted(joins, key=lambda join: join.dates is not None) if len(join.table.frame)]
    pending = [(table, name) for table in tables for name in settings.attributes if name in table.frame]
    doubts: dict[str, InputError] = {}
    while ready := [(table, name) for table, name in pending if set(keys) & set(table.frame) - {name}]:
        table, name = ready[0]
        pending.remove(ready[0])
        if name in keys and (text(keys[name]) != "").all():
            continue
        ours, theirs, count = match(keys, table.frame, [key for key in _match_on(keys, table, settings) if key != name])
        rows = np.flatnonzero(theirs >= 0)
        if not len(rows):
            raise _no_match(keys, table, settings)
        values, conflict = constant(table.take(rows), name, theirs[rows], count)
        if conflict:
            doubts.setdefault(name, varies(table.take(rows), name, conflict))
            continue
        found = np.isin(ours, theirs)
        values = values.iloc[ours].reset_index(drop=True)
        values = values if found.all() else (values.convert_dtypes() if values.dtype.kind in "iub" else values)[found]
        if name in keys:
            values = keys[name].astype(object).mask(text(keys[name]) == "", values.astype(object))
        keys = keys.assign(**{name: values})
    for name in settings.attributes:
        if name not in keys:
            raise doubts.get(name) or InputError(
                f"The table with {name!r} needs rows, and an id or another attribute that says whose value each is."
            )
    return keys[[*(settings.id or ()), *settings.attributes]]


def _match_on(keys: pd.DataFrame, table: Table, settings: Settings) -> list[str]:
    ids = list(settings.id or ())
    return ids if ids and set(ids) <= set(table.frame) else [name for name in keys if name in table.frame]


def _no_match(keys: pd.DataFrame, table: Table, settings: Settings) -> InputError:
    on = _match_on(keys, table, settings)
    theirs, ours = (", ".join(text(frame[name].head(1))[0] for name in on) for frame in (table.frame, keys))
    return InputError(
        f"No row of {table.name} matches a series on {', '.join(on)}: it has {theirs!r} where the sales have "
        f"{ours!r}. Spell them alike."
    )


def feeds(
    join: Join, keys: pd.DataFrame, calendar: Calendar, sales: Input, settings: Settings, notes: Notes
) -> Iterator[Feed]:
    """The join's drivers, placed on the series and the periods."""
    table, on, periods = join.table, _match_on(keys, join.table, settings), calendar.periods
    drivers = [name for name in driver_columns(settings) if name in table.frame]
    if not drivers:
        # A blank attribute would make a row that was used look like one that matched nothing.
        on = [name for name in on if name in (settings.id or ())] or on
    ours, theirs, count = match(keys, table.frame, on)
    if lost := int((theirs < 0).sum()):
        if lost == len(theirs):
            raise _no_match(keys, table, settings)
        example = table.where(int(theirs.argmin()))
        notes.warnings.append(f"No series matches {counted(lost, 'row')} of {table.name}, such as {example}.")
    if not drivers:
        return
    _check_one_row_each(join, on, sales, settings, notes)
    if join.dates is None:
        yield Feed(table, Grid(theirs, np.zeros_like(theirs), (count, 1)), ours, np.zeros(len(periods), int))
        return
    codes, stamps, _ = join.dates
    places = periods.place(stamps)
    if isinstance(periods.freq, offsets.BDay):
        places[stamps.dayofweek >= 5] = -1
    longer = _longer_periods(stamps, periods)
    for name in drivers:
        column = replace(table, frame=table.frame[[name]])
        # A list of the Saturdays with an offer looks weekly too, but has nothing to say about any other day.
        is_list = len(group_by(column.frame, [name])[1]) == 1
        if longer is not None and (frequency.days(longer.freq) == 1 or not is_list):
            if frequency.days(longer.freq) > 1:
                notes.warnings.append(
                    f"Each {name!r} in {table.name} holds for a whole period of {longer.freq.freqstr}: the first from "
                    f"{longer.edges[0].date()} to {(longer.edges[1] - frequency.DAY).date()}."
                )
            grid = Grid(theirs, longer.place(stamps)[codes], (count, len(longer)))
            yield Feed(column, grid, ours, longer.place(periods.edges[:-1].tz_localize(None)))
        elif is_list and name in (settings.open, settings.in_stock) and _lists_days(stamps, places, calendar):
            # A holiday does not close its week: it takes five days in seven.
            listed = pd.Series(codes).groupby([theirs, places[codes]]).transform("nunique").to_numpy()
            whole = np.where(7 * listed >= 5 * frequency.days(periods.freq), places[codes], -1)
            yield Feed(column, Grid(theirs, whole, (count, len(periods))), ours)
        else:
            yield Feed(column, Grid(theirs, places[codes], (count, len(periods))), ours)


def _lists_days(stamps: pd.DatetimeIndex, places: np.ndarray, calendar: Calendar) -> bool:
    """Whether a table's dates stand for single days of the run's longer periods."""
    labelled = stamps[places >= 0].tz_localize(None).isin(calendar.periods.labels.tz_localize(None)).all()
    return frequency.days(calendar.periods.freq) > 1 and (calendar.summed or not labelled)


def _longer_periods(stamps: pd.DatetimeIndex, periods: Periods) -> Periods | None:
    """The table's own periods, if they are longer than the run's."""
    local, length = clock(stamps), frequency.days(periods.freq)
    own = frequency.infer_freq(local) if len(local) else None
    if own is not None and frequency.days(own) > 1 and frequency.regularity(local) < 0.75:
        own = offsets.Day()
    if own is None or frequency.days(own) < 1.5 * length:
        return None
    if frequency.days(own) >= 1 > length and (local != local.normalize()).any():
        return None
    return cover(local, offsets.Day() if isinstance(own, offsets.BDay) else own, own)


def _check_one_row_each(join: Join, on: list[str], sales: Input, settings: Settings, notes: Notes) -> None:
    """Rows that disagree are averaged, unless they are told apart by a column that the table could be matched on."""
    table = join.table
    on = on if join.dates is None else [*on, str(settings.time)]
    drivers = [name for name in driver_columns(settings) if name in table.frame]
    count = len(group_by(table.frame, on)[1])
    if count == len(table.frame) or count == len(group_by(table.frame, [*on, *drivers])[1]):
        return
    unused = [name for name in table.origin.columns if spelling(name, list(table.frame)) is None]
    problem = f"{table.name} has rows that disagree for the same {', '.join(on)}"
    if join.dates is None:
        raise InputError(f"{problem}. If it has dates, call their column {settings.time!r}, as the sales do.")
    if shared := [name for name in present(unused, sales) if spelling(name, [str(settings.target)]) is None]:
        raise InputError(f"{problem}. To match on {shared[0]!r} too, add it to --attributes or --id.")
    notes.warnings.append(f"{problem}: they are averaged.")

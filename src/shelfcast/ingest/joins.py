"""Further tables: plans, weather and store lists. They fill in what the input lacks."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.cells import text
from shelfcast.ingest.columns import driver_columns, present
from shelfcast.ingest.dates import Dates
from shelfcast.ingest.rows import Notes, Screen
from shelfcast.ingest.series import constant, match, varies
from shelfcast.ingest.survey import Distinct, Survey
from shelfcast.ingest.table import Input, Scan, Table


class Join:
    """A joined table, with its columns spelled as the settings spell them."""

    def __init__(self, source: Input, settings: Settings, date_format: str | None, notes: Notes) -> None:
        """`date_format` is the one found in the sales."""
        self.name, self.keys = source.name, present([*(settings.id or ()), *settings.attributes], source)
        time, drivers = present([str(settings.time)], source), present(driver_columns(settings), source)
        if not self.keys and not time:
            wanted = ", ".join([*(settings.id or ()), *settings.attributes, str(settings.time)])
            columns = ", ".join(source.columns)
            raise InputError(f"{self.name} cannot be joined: it needs one of the columns {wanted}, and has {columns}.")
        if not (drivers or settings.new_series or set(self.keys) & set(settings.attributes)):
            notes.warnings.append(
                f"Nothing in {self.name} is used: name its columns in --known, --past or --attributes."
            )
        self.scan = Scan(source, list(dict.fromkeys([*self.keys, *time, *drivers])))
        self.survey = Survey(self.scan, next(iter(time), None), drivers)
        self.dates = self.survey.dates(settings, date_format) if time else None

    @property
    def dated_rows(self) -> int:
        return int(self.survey.dated_rows[self.dates.stamps.notna()[self.dates.codes]].sum()) if self.dates else 0

    def screened(self, notes: Notes) -> Iterator[tuple[Table, Dates | None]]:
        """The rows that count, with their dates if the table has any."""
        screen, time = Screen(self.name, self.survey.rows), str(self.survey.time)
        for table in self.scan:
            dates = self.dates and self.dates.like(table.coded(time))
            keep = screen.dated(table, time, dates, {}) if dates else screen.undated(table, {})
            if keep is not None:
                table, dates = table.take(keep), dates and dates._replace(codes=dates.codes[keep])
            yield table, dates
        screen.close(notes)

    def described(self) -> Table:
        """A row for each combination of its id and attribute values."""
        found = Distinct(self.keys)
        for table, _ in self.screened(Notes()):
            found.add(table)
        return found.table()


def add_attributes(keys: pd.DataFrame, joins: Sequence[Join], settings: Settings) -> pd.DataFrame:
    """The keys with all their attributes. One that a table brings may be what the next table is matched on."""
    # A list is a better witness than a plan, which may name only the category that is on offer.
    telling = [join for join in joins if set(join.keys) & set(settings.attributes)]
    tables = [table for join in sorted(telling, key=lambda join: join.dates is not None) if (table := join.described())]
    pending = [(table, name) for table in tables for name in settings.attributes if name in table.frame]
    doubts: dict[str, InputError] = {}
    while ready := [(table, name) for table, name in pending if set(keys) & set(table.frame) - {name}]:
        table, name = ready[0]
        pending.remove(ready[0])
        if name in keys and (text(keys[name]) != "").all():
            continue
        ours, theirs, count = match(
            keys, table.frame, [key for key in match_on(keys, table.frame, settings) if key != name]
        )
        rows = np.flatnonzero(theirs >= 0)
        if not len(rows):
            raise no_match(keys, table, settings)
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


def match_on(keys: pd.DataFrame, columns: Collection[str], settings: Settings) -> list[str]:
    ids = list(settings.id or ())
    return ids if ids and set(ids) <= set(columns) else [name for name in keys if name in columns]


def no_match(keys: pd.DataFrame, table: Table, settings: Settings) -> InputError:
    on = match_on(keys, table.frame, settings)
    theirs, ours = (", ".join(text(frame[name].head(1))[0] for name in on) for frame in (table.frame, keys))
    return InputError(
        f"No row of {table.name} matches a series on {', '.join(on)}: it has {theirs!r} where the sales have "
        f"{ours!r}. Spell them alike."
    )

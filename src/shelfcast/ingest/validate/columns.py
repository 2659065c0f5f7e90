"""Finding the columns that the settings name."""

from collections.abc import Sequence
from difflib import get_close_matches

from shelfcast.config.options import flag
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.headings import fold, spelling
from shelfcast.ingest.sources.chunks import Input

SHOWN = 40


def driver_columns(settings: Settings) -> list[str]:
    """The columns that vary by series and period, sales aside."""
    names = (*settings.known, *settings.past, settings.open, settings.in_stock)
    return list(dict.fromkeys(name for name in names if name))


def present(names: Sequence[str], table: Input) -> list[str]:
    """Those of the names that the table has a column for."""
    columns = table.columns
    return [name for name in dict.fromkeys(names) if spelling(name, columns) is not None]


def find(option: str, name: str, tables: Sequence[Input]) -> str:
    """The column that an option names, as the tables spell it. If there is none, the error suggests the nearest."""
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    where = " or ".join(table.name for table in tables)
    for table in tables:
        lacking = [source for source in table.sources if spelling(name, source.columns) is None]
        if 0 < len(lacking) < len(table.sources):
            where, columns = lacking[0].name, lacking[0].columns
    if (found := spelling(name, columns)) is not None:
        return found
    folded = {fold(column): column for column in columns}
    hint = "".join(f" Did you mean {folded[near]}?" for near in get_close_matches(fold(name), folded, 1))
    choices = ", ".join(column[:SHOWN] for column in columns[:SHOWN])
    raise InputError(f"{flag(option)}: there is no column {name!r} in {where}.{hint} The columns are: {choices}.")

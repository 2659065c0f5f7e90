"""Finds a joined table's dates or ids under another heading. Unmatched, its values would hold everywhere."""

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import sample, text
from shelfcast.ingest.parse.headings import fold, spelling
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.validate.columns import driver_columns, present
from shelfcast.ingest.validate.inference import has_dates
from shelfcast.ingest.validate.time_columns import is_calendar_column

_SAMPLE_ROWS = 10_000


def check_unused(table: Input, keys: pd.DataFrame, settings: Settings, strict: bool) -> None:
    """Raise if an unused column seems to be the dates or an id.

    A store list may have a date of opening, or a number that looks like an id. Only `strict` suspects those too.
    """
    time, drivers = str(settings.time), driver_columns(settings)
    used = [*keys, time, str(settings.target), *drivers, *settings.attributes]
    unused = [name for name in table.unique_columns if not spelling(name, used)]
    if not (unused and present(drivers, table)):
        return
    frame = table.head(unused, _SAMPLE_ROWS)[0].frame
    absent = {key: set(text(keys[key].drop_duplicates())) for key in keys if not spelling(key, table.columns)}
    for name in unused:
        headed_as_time = is_calendar_column(name) or fold(name) in ("date", "ds", "datum", "period")
        if not spelling(time, table.columns) and (strict or headed_as_time) and has_dates(table, [name]):
            raise _misnamed(table, name, time, "date")
        values = set(sample(frame[name])) - {""}
        if values and (strict or not all(map(str.isdigit, values))):
            for key in (key for key in absent if values <= absent[key] and key in (settings.id or ())):
                raise _misnamed(table, name, key, key)


def _misnamed(table: Input, name: str, wanted: str, what: str) -> InputError:
    return InputError(
        f"{table.name} has no column {wanted!r}, so its values would hold for every {what}. If {name!r} is that "
        "column, rename it. If not, remove it."
    )

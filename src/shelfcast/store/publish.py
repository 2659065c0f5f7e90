"""A forecast's main tables, put into a database in place of the last one's."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from shelfcast.core.database import engine_for, explained
from shelfcast.core.database_url import DatabaseUrl
from shelfcast.core.errors import InputError, PublishError, raise_unchained
from shelfcast.core.paths import shown
from shelfcast.core.schema import own_name, user_columns
from shelfcast.store.parts import StoredTable, frames, read_whole, to_arrow
from shelfcast.store.saved import Stored

PUBLISHED = ("forecast", "totals", "series", "alerts")
PREFIX = "shelfcast_"

_BATCH_ROWS = 50_000


def check_publish(url: str | None) -> None:
    """Refuse before the work a URL that cannot work. It does not connect: a server that is down may be back in time."""
    if url is not None:
        engine_for(_target(url), writes=True)


def _target(given: str) -> DatabaseUrl:
    url = DatabaseUrl.of(given)
    if url.table:
        raise InputError(
            f"To publish, give {url.address} with no # and table: the tables are always {PREFIX}forecast and its like. "
            "A # in a password is written %23."
        )
    return url


def publish(result: Stored, url: str | None, folder: Path | None = None) -> dict[str, int]:
    """Replace the tables in one transaction, and give the rows of each. `folder` is where the result is saved."""
    if url is None:
        return {}
    target = _target(url)
    engine = engine_for(target, writes=True)
    from shelfcast.store.sql_tables import replace_tables  # It imports SQLAlchemy, which is optional.

    stored, settings = result.tables.stored, result.info["settings"]
    theirs = user_columns(settings["id"] or [], settings["time"], settings["totals"])
    rows = _Rows(stored, result.info, theirs)
    tables = {PREFIX + name: rows.of(stored[name]) for name in PUBLISHED if name in stored}
    state = "Its tables are as they were."
    try:
        with engine.connect() as connection:
            counts = replace_tables(connection, tables, theirs)
            state = "It has either all of the old tables or all of the new ones."
            connection.commit()
    except Exception as error:  # noqa: BLE001 - each driver has errors of its own
        cause = f"({str(error).rstrip('.')})." if isinstance(error, InputError) else explained(error, target)
        message = f"Could not publish to {target} {cause} {state} {_retry(target, folder)}"
        raise_unchained(PublishError(message, result))
    return counts


def _retry(url: DatabaseUrl, folder: Path | None) -> str:
    if folder is None:
        return "To try again with no new fit, call publish(url) on the result. This error has it as `result`."
    command = shlex.join(["shelfcast", "publish", shown(folder), str(url)])
    login = ", with the URL's login put back" * url.has_secrets
    return f"The run is saved. To try again with no new fit{login}:\n  {command}"


class _Rows:
    """The tables with their origin, in the few types that every database has."""

    def __init__(self, stored: Mapping[str, StoredTable], info: Mapping[str, Any], theirs: set[str]) -> None:
        dates = pd.DatetimeIndex(read_whole(stored["periods"])["date"])
        self._are_days = bool((dates == dates.normalize()).all())
        self._origin = dates[info["input"]["periods"] - 1]
        self._time, self._theirs = info["settings"]["time"], theirs
        series = to_arrow(next(frames(stored["series"]))[info["settings"]["id"] or []])
        self._id_types = {field.name: _portable(series[field.name]).type for field in series.schema}

    def of(self, table: StoredTable) -> Iterator[pa.Table]:
        """At least one batch, and all with the same columns and types."""
        schema = None
        for frame in frames(table):
            origin = own_name("origin", [*frame, *self._theirs])
            for start in range(0, max(len(frame), 1), _BATCH_ROWS):
                batch = self._typed(frame.iloc[start : start + _BATCH_ROWS].assign(**{origin: self._origin}), origin)
                schema = schema or batch.schema
                yield batch.cast(schema)

    def _typed(self, frame: pd.DataFrame, origin: str) -> pa.Table:
        dated: Sequence[str] = [name for name in (self._time, origin) if name in frame and self._are_days]
        table = to_arrow(frame.assign(**{name: frame[name].dt.tz_localize(None) for name in dated}))
        columns = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            # Ids keep one type, also where pandas has lost it: with no rows, or with blanks among whole numbers.
            if name in self._id_types and column.null_count == len(column):
                columns[name] = pa.nulls(len(column), self._id_types[name])
            elif name in self._id_types and pa.types.is_floating(column.type):
                columns[name] = column.cast(self._id_types[name])
            else:
                columns[name] = column.cast(pa.date32()) if name in dated else _portable(column)
        return pa.table(columns)


def _portable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _portable(column.cast(kind.value_type))
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return column.cast(pa.int64())
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us", kind.tz), safe=False)
    if kind in (pa.bool_(), pa.date32()):
        return column
    if kind in (pa.string(), pa.large_string()):
        return column.cast(pa.string())
    return pa.chunked_array([[None if one is None else str(one) for one in column.to_pylist()]], pa.string())

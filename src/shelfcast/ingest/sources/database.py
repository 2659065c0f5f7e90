"""A database's table, view or query, read once through SQLAlchemy. Nothing in the database changes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa

from shelfcast.core.database import engine_for, explained, has_fast_drivers
from shelfcast.core.database_url import DatabaseUrl
from shelfcast.core.errors import InputError, WriteError, raise_unchained
from shelfcast.ingest.sources.arrow_columns import from_values
from shelfcast.ingest.sources.postgresql import select_all, stream_postgresql
from shelfcast.ingest.sources.spool import Spool

if TYPE_CHECKING:
    from sqlalchemy import Connection, Inspector

_BATCH_CELLS = 250_000
_NAMES_SHOWN = 20
_READ_ONLY = ("postgresql", "mysql", "mariadb", "oracle")
"""The dialects that have read-only transactions. SQLite's file is opened read-only, and others are rolled back."""

_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*"|`[^`]*`|\$\$.*?\$\$)|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_SELECT = re.compile(r"[\s(]*(?:select|with|values|table|from)\b[^;]*?(?=[;\s]*$)", re.IGNORECASE)


def open_database(given: str, query: str | None, takes_query: bool) -> Spool:
    """Fetch the URL's table, or the rows of the `query`. `takes_query` says whether an error may suggest `--query`."""
    url = DatabaseUrl.of(given)
    if query and url.table:
        raise InputError(f"--query stands in for a table: give {url.address} with no # and table, or leave it out.")
    query = query and _one_select(query)
    engine = engine_for(url, writes=False)
    with _reading(url), engine.connect() as connection:
        import sqlalchemy as sa

        if connection.dialect.name in _READ_ONLY:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        table = None if query else _find(sa.inspect(connection), url, takes_query)
        if has_fast_drivers(url):
            with stream_postgresql(connection, query or select_all(*table or ())) as (columns, batches):
                return Spool(str(url), columns, batches)
        with _execute(connection, query, table) as result:
            columns = list(result.keys())
            return Spool(str(url), columns, _batches(result, max(_BATCH_CELLS // len(columns), 1)))


@contextmanager
def _reading(url: DatabaseUrl) -> Iterator[None]:
    try:
        yield
    except (InputError, WriteError, MemoryError):
        raise
    except Exception as error:  # noqa: BLE001 - each driver has errors of its own
        raise_unchained(InputError(f"{url} cannot be read {explained(error, url)}"))


def _one_select(query: str) -> str:
    """The query without its last semicolon. A second statement is refused: it could end the read-only mode."""
    bare = _QUOTED_OR_COMMENT.sub(lambda found: ("?" if found[1] else " ") * len(found[0]), query)
    if not (select := _SELECT.match(bare)):
        raise InputError("--query takes one SELECT statement, such as: select * from sales where units > 0")
    return query[: select.end()]


def _tables(inspector: "Inspector", schema: str | None) -> list[str]:
    names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
    with suppress(NotImplementedError):
        names += inspector.get_materialized_view_names(schema)
    if foreign := getattr(inspector, "get_foreign_table_names", None):
        names += foreign(schema)
    return sorted(names)


def _spelled(wanted: str, names: list[str]) -> str | None:
    """The one of the `names` that is meant. As in SQL, case counts only where it tells two names apart."""
    spellings = (wanted, unquote(wanted), unquote(wanted).strip('"'))
    exact = [name for name in spellings if name in names]
    alike = [name for name in names if name.casefold() == spellings[-1].casefold()]
    return exact[0] if exact else alike[0] if len(alike) == 1 else None


def _find(inspector: "Inspector", url: DatabaseUrl, takes_query: bool) -> tuple[str | None, str]:
    """The schema and the table as the database spells them, so that no text of the URL gets into a statement."""
    names = _tables(inspector, None)
    if name := _spelled(url.table, names):
        return None, name
    schemas = [one for one in inspector.get_schema_names() if one != "information_schema"]
    first, dot, rest = url.table.partition(".")
    if dot and (schema := _spelled(first, schemas)):
        if name := _spelled(rest, names := _tables(inspector, schema)):
            return schema, name
        names = [f"{schema}.{name}" for name in names]
    nearest = get_close_matches(url.table, names, _NAMES_SHOWN, 0) if url.table and len(names) > _NAMES_SHOWN else names
    listed = ", ".join(nearest[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN) or "none"
    others = [one for one in schemas if one != inspector.default_schema_name][:_NAMES_SHOWN]
    problem = (
        f"has no table or view {url.table!r}"
        if url.table
        else "names no table: end it with # and the table's name" + ", or give --query" * takes_query
    )
    raise InputError(
        f"{url.address} {problem}. Its tables are: {listed}."
        + f" For one in another schema ({', '.join(others)}), write #schema.table." * bool(others)
    )


def _execute(connection: "Connection", query: str | None, table: tuple[str | None, str] | None) -> Any:
    """Stream the rows with no conversion of types, as SQLite's values need not have their column's declared type."""
    import sqlalchemy as sa

    streaming = connection.execution_options(stream_results=True)
    if table:
        return streaming.execute(sa.select(sa.text("*")).select_from(sa.table(table[1], schema=table[0])))
    # With no parameters, a percent sign or a colon is only text.
    return streaming.exec_driver_sql(str(query), execution_options={"no_parameters": True})


def _batches(result: Any, rows: int) -> Iterator[pa.RecordBatch]:
    for part in result.partitions(rows):
        yield pa.record_batch([from_values(column) for column in zip(*part, strict=True)], list(result.keys()))

"""Replacing the rows of a database's tables.

A table is emptied and filled, and never dropped. So the views, grants and indexes on it stay, and its readers see the
old rows until the commit.
"""

import datetime
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from shelfcast.core.database import LOCK_SECONDS
from shelfcast.core.errors import InputError

_TYPES: dict[pa.DataType, Any] = {
    pa.bool_(): sa.Boolean(),
    pa.int64(): sa.BigInteger(),
    pa.float64(): sa.Double(),
    pa.date32(): sa.Date(),
    # Elsewhere, text of no stated length is a type that cannot be compared or joined on.
    pa.string(): sa.Unicode(2000).with_variant(sa.Text(), "postgresql", "sqlite", "mysql", "mariadb"),
}
# What else a column may have been made to hold, with no loss.
_ALSO_FITS: dict[type, tuple[type, ...]] = {int: (Decimal,), float: (Decimal,), datetime.date: (datetime.datetime,)}
_CASCADES = """
    SELECT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid = to_regclass(:name) AND confdeltype IN ('c', 'n', 'd')
"""


def replace_tables(
    connection: sa.Connection, tables: Mapping[str, Iterator[pa.Table]], theirs: Collection[str]
) -> dict[str, int]:
    """The rows that each has been given. The caller commits. `theirs` are the names of the user's own columns."""
    _begin(connection)
    ready = []
    # MySQL and Oracle commit at each change to a table's columns, so those come before any row is removed.
    for name, batches in tables.items():
        first = next(batches)
        table = _declared(name, first.schema, theirs, connection.dialect)
        ready.append((table, _prepare(connection, table), chain([first], batches)))
    fill = {"psycopg": _copy, "pysqlite": _insert_tuples}.get(connection.dialect.driver, _insert)
    counts = dict.fromkeys(tables, 0)
    for table, misfits, rows in ready:
        connection.execute(table.delete())
        for column in misfits:
            _change_type(connection, column)
        for batch in filter(len, rows):
            fill(connection, table, batch)
            counts[table.name] += len(batch)
    return counts


def _begin(connection: sa.Connection) -> None:
    if connection.dialect.name == "sqlite":
        # Python's driver would begin only at the first DELETE, and leave a new table or column outside.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    elif connection.dialect.name == "postgresql":
        # At a stricter level, the rows of a publisher that this one has waited for would not be seen, and would stay.
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        if connection.exec_driver_sql("SHOW lock_timeout").scalar() == "0":
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")


def _declared(name: str, schema: pa.Schema, theirs: Collection[str], dialect: sa.Dialect) -> sa.Table:
    longest = 64 if dialect.name in ("mysql", "mariadb") else dialect.max_identifier_length
    names = _distinct_names([*sorted(theirs), *schema.names], longest)
    columns = [
        # The key names the column's parameter in a statement, where the user's text has no place.
        sa.Column(names[field.name], _sql_type(field.type), key=f"c{place}", quote=_needs_quotes(names[field.name]))
        for place, field in enumerate(schema)
    ]
    return sa.Table(name, sa.MetaData(), *columns)


def _needs_quotes(name: str) -> bool | None:
    """`None` leaves it to SQLAlchemy, since Oracle and Snowflake want plain names bare."""
    return None if name.isascii() and name.isidentifier() else True


def _sql_type(kind: pa.DataType) -> Any:
    return sa.DateTime(timezone=bool(kind.tz)) if pa.types.is_timestamp(kind) else _TYPES[kind]


def _distinct_names(names: Sequence[str], longest: int) -> dict[str, str]:
    """Cut to so many bytes. Most databases ignore case, so of `Model` and `model` the later gets an underscore."""
    given: dict[str, str] = {}
    for name in dict.fromkeys(names):
        taken = {one.casefold() for one in given.values()}
        tries = (name.encode()[: longest - marks].decode(errors="ignore") + "_" * marks for marks in range(longest))
        given[name] = next(one for one in tries if one.casefold() not in taken)
    return given


def _prepare(connection: sa.Connection, table: sa.Table) -> list[sa.Column[Any]]:
    """Make the table, or add the columns that it lacks. Gives those whose type must change."""
    inspector, dialect = sa.inspect(connection), connection.dialect.name
    if table.name in inspector.get_view_names():
        raise InputError(f"{table.name} is a view, and writing to it would change another table. Rename it.")
    if not inspector.has_table(table.name):
        table.create(connection)
        return []
    if dialect == "postgresql":
        # It lets readers in. Two publishers at once would each keep the other's rows.
        connection.exec_driver_sql(f"LOCK TABLE {table.name} IN EXCLUSIVE MODE")
        if other := connection.scalar(sa.text(_CASCADES), {"name": table.name}):
            raise InputError(f"emptying {table.name} would change {other}. Remove the foreign key between them.")
    spelled = str if dialect == "postgresql" else str.casefold
    existing = {spelled(one["name"]): one["type"] for one in inspector.get_columns(table.name)}
    misfits = []
    for column in table.columns:
        if spelled(column.name) not in existing:
            _alter(connection, column, "ADD {name} {type}")
        elif not _fits(column.type, existing[spelled(column.name)], dialect):
            misfits.append(column)
    if misfits and dialect not in ("postgresql", "sqlite"):
        raise InputError(f"the column {misfits[0].name!r} of {table.name} has another type now. Drop that table.")
    return misfits


def _fits(wanted: Any, existing: Any, dialect: str) -> bool:
    try:
        held = existing.python_type
    except NotImplementedError:
        return True
    if held is wanted.python_type is datetime.datetime and dialect == "postgresql":
        return bool(wanted.timezone == existing.timezone)
    return held in (wanted.python_type, object, *_ALSO_FITS.get(wanted.python_type, ()))


def _change_type(connection: sa.Connection, column: sa.Column[Any]) -> None:
    """Of an empty table. Left as it is, a column of whole numbers would turn the id 007 into 7."""
    try:
        if connection.dialect.name == "postgresql":
            _alter(connection, column, "ALTER {name} TYPE {type} USING NULL")
        else:
            _alter(connection, column, "DROP {name}")
            _alter(connection, column, "ADD {name} {type}")
    except sa.exc.DBAPIError as error:
        if not re.search(r"\b(?:view|index)\b", str(error.orig)):
            raise
        raise InputError(
            f"the column {column.name!r} of {column.table.name} must become {column.type}, and a view or an index "
            "uses it. Drop that, publish, and make it again."
        ) from None


def _alter(connection: sa.Connection, column: sa.Column[Any], action: str) -> None:
    dialect = connection.dialect
    filled = action.format(name=dialect.identifier_preparer.format_column(column), type=column.type.compile(dialect))
    connection.exec_driver_sql(f"ALTER TABLE {column.table.name} {filled}")


def _copy(connection: sa.Connection, table: sa.Table, batch: pa.Table) -> None:
    """Arrow quotes all text and leaves a null empty, which is how COPY tells the two apart."""
    from psycopg import sql

    names = sql.SQL(", ").join(sql.Identifier(column.name) for column in table.columns)
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv, ENCODING 'UTF8')")
    lines = pa.BufferOutputStream()
    csv.write_csv(batch, lines, csv.WriteOptions(include_header=False))
    own: Any = connection.connection.driver_connection
    with own.cursor() as cursor, cursor.copy(statement.format(sql.Identifier(table.name), names)) as copy:
        copy.write(lines.getvalue().to_pybytes())


def _insert_tuples(connection: sa.Connection, table: sa.Table, batch: pa.Table) -> None:
    """SQLite's times are text. SQLAlchemy would write them without their offset, and an hour may come twice."""
    columns = [
        [one and str(one) for one in column.to_pylist()] if pa.types.is_temporal(column.type) else column.to_pylist()
        for column in batch.columns
    ]
    names = ", ".join(map(connection.dialect.identifier_preparer.format_column, table.columns))
    statement = f"INSERT INTO {table.name} ({names}) VALUES ({', '.join('?' * len(columns))})"
    connection.exec_driver_sql(statement, list(zip(*columns, strict=True)))


def _insert(connection: sa.Connection, table: sa.Table, batch: pa.Table) -> None:
    connection.execute(table.insert(), batch.rename_columns(table.columns.keys()).to_pylist())

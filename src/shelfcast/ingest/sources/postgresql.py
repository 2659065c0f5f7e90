"""PostgreSQL's rows in bulk: ADBC turns a binary COPY into Arrow, with no Python object for a cell."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from shelfcast.ingest.sources.arrow_columns import from_digits

if TYPE_CHECKING:
    from sqlalchemy import Connection

_BATCH_BYTES = 2**22
_DIGITS = ("numeric", "money")
# ADBC gives the types that it does not know as raw bytes, so all others are asked for as text. It cannot give
# `infinity` as a time.
_ASKED_AS = {
    **dict.fromkeys(["bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar"], "{0}"),
    **dict.fromkeys(["date", "timestamp", "timestamptz"], "CASE WHEN isfinite({0}) THEN {0} END"),
    **dict.fromkeys(_DIGITS, "{0}::numeric"),
}


def select_all(*names: str | None) -> str:
    """The statement that reads a whole table, given its schema and its name."""
    from psycopg.sql import Identifier

    return f"SELECT * FROM {Identifier(*filter(None, names)).as_string()}"


@contextmanager
def stream_postgresql(connection: "Connection", query: str) -> Iterator[tuple[list[str], Iterator[pa.RecordBatch]]]:
    """The columns and the rows of a query. `connection` is psycopg's, which gives the types and is then closed."""
    from adbc_driver_postgresql import StatementOptions, dbapi

    own: Any = connection.connection.driver_connection
    described = own.execute(f"SELECT * FROM ({query}) AS given LIMIT 0").description or []
    columns = [column.name for column in described]
    kinds = [getattr(own.adapters.types.get(column.type_code), "name", "") for column in described]
    # The registry gives an array's type as that of its items.
    kinds = ["" if "[" in column.type_display else kind for column, kind in zip(described, kinds, strict=True)]
    address = _same_server(connection)
    connection.close()

    places = [f"c{place}" for place in range(len(columns))]
    asked = (_ASKED_AS.get(kind, "{0}::text").format(place) for kind, place in zip(kinds, places, strict=True))
    with dbapi.connect(address, autocommit=True) as bulk, bulk.cursor() as cursor:
        cursor.execute("BEGIN READ ONLY")
        cursor.adbc_statement.set_options(**{StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(_BATCH_BYTES)})
        cursor.execute(f"SELECT {', '.join(asked)} FROM ({query}) AS given ({', '.join(places)})")
        try:
            yield columns, (_with_numbers(batch, kinds) for batch in cursor.fetch_record_batch())
        except BaseException:
            # Closing would first take all the remaining rows.
            with suppress(dbapi.Error):
                cursor.adbc_cancel()
            raise


def _same_server(connection: "Connection") -> str:
    """A connection string for ADBC to the server that psycopg has reached.

    Each driver has a libpq of its own, whose default socket may differ, and a URL may name several hosts.
    """
    from psycopg.conninfo import make_conninfo

    own: Any = connection.connection.driver_connection
    _, given = connection.dialect.create_connect_args(connection.engine.url)
    parameters = {name: value for name, value in given.items() if name != "context"}
    reached = {"host": own.info.host, "hostaddr": own.info.hostaddr or None, "port": own.info.port}
    return make_conninfo(**parameters | reached | {"client_encoding": "UTF8"})


def _with_numbers(batch: pa.RecordBatch, kinds: Sequence[str]) -> pa.RecordBatch:
    """Convert the `numeric` columns, which ADBC gives as text."""
    columns = [
        from_digits(getattr(column, "storage", column)) if kind in _DIGITS else column
        for column, kind in zip(batch.columns, kinds, strict=True)
    ]
    return pa.record_batch(columns, batch.schema.names)

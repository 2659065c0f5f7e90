"""Polars, Arrow and DuckDB frames, and any other that has Arrow's stream interface."""

from typing import Any
from weakref import WeakSet

import pyarrow as pa

from shelfcast.core.errors import InputError, WriteError
from shelfcast.ingest.sources.spool import Spool

# A second time they give no rows and no error, which would pass for a table with no open orders, say.
_used_readers: WeakSet[pa.RecordBatchReader] = WeakSet()


def is_stream(item: Any) -> bool:
    # Of the type, since a frame may answer to the names of its columns.
    return any(hasattr(type(item), name) for name in ("__arrow_c_stream__", "collect_schema", "scanner"))


def open_stream(item: Any, role: str) -> Spool:
    if isinstance(item, pa.RecordBatchReader):
        if item in _used_readers:
            raise InputError(f"Cannot read {role}: a RecordBatchReader gives its rows only once. Make a new one.")
        _used_readers.add(item)
    try:
        with pa.RecordBatchReader.from_stream(_streamed(item)) as reader:
            return Spool(role, reader.schema.names, reader)
    except (WriteError, MemoryError):
        raise
    except Exception as error:
        # A lazy frame runs its query only now, and each library has errors of its own.
        raise InputError(f"Cannot read {role} from this {type(item).__name__}: {error}") from error


def _streamed(item: Any) -> Any:
    if hasattr(type(item), "__arrow_c_stream__"):
        return item
    if hasattr(type(item), "scanner"):
        return item.scanner().to_reader()
    # Older versions of Polars can only give a LazyFrame's rows all at once.
    batches = item.collect_batches() if hasattr(item, "collect_batches") else None
    return batches if hasattr(batches, "__arrow_c_stream__") else item.collect()

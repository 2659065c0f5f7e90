"""Tables that wait, a part at a time, in Parquet files or as Arrow until they are needed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfcast.core.errors import InputError
from shelfcast.core.paths import created

Part: TypeAlias = Path | pa.Table


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """A column of text that happens to be empty is still text, as in the table's other parts."""
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    fields = [field.with_type(pa.string()) if field.type == pa.null() else field for field in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata))


def to_column(values: np.ndarray) -> pa.Array:
    """A cell for each row of the array, with a level of lists for each further axis."""
    column = pa.array(values.ravel(), pa.string() if values.dtype.kind in "OU" else None)
    for axis in range(values.ndim - 1, 0, -1):
        offsets = np.arange(np.prod(values.shape[:axis]) + 1) * values.shape[axis]
        # With no nulls to allow for, Parquet has less to write and read.
        kind = pa.list_(pa.field("element", column.type, nullable=pa.types.is_string(column.type)))
        column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), column, kind)
    return column


def from_column(column: pa.ChunkedArray) -> np.ndarray:
    cells = column.combine_chunks()
    shape = [len(cells)]
    while pa.types.is_list(cells.type):
        lists, cells = len(cells), cells.flatten()
        shape.append(len(cells) // max(lists, 1))
    return cells.to_numpy(zero_copy_only=False, writable=True).reshape(shape)


def encodings(schema: pa.Schema) -> dict[str, Any]:
    """Options for a Parquet writer. Forecasts seldom repeat, so a dictionary of them only costs time."""
    if any(pa.types.is_list(field.type) for field in schema):
        return {"write_statistics": False, "use_dictionary": "sales" in schema.names}
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return {"use_dictionary": repeating, "write_statistics": repeating}


def write_part(table: pd.DataFrame | pa.Table, path: Path) -> Path:
    table = to_arrow(table) if isinstance(table, pd.DataFrame) else table
    with created(path) as file:
        pq.write_table(table, file, **encodings(table.schema))
    return path


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise InputError(
            f"This result's tables were in {path.parent.parent.parent}, where a later run has replaced them or they "
            "have been removed. Load that folder again. To keep a result, save it elsewhere before the next run."
        ) from None
    with file:
        yield file


def read_part(part: Part, columns: Sequence[str] | None = None) -> pa.Table:
    """Of the `columns`, those that it has."""
    if isinstance(part, pa.Table):
        return part.select([name for name in columns if name in part.column_names]) if columns is not None else part
    with opened(part) as file:
        try:
            return pq.ParquetFile(file).read(columns, use_threads=False)
        except pa.ArrowInvalid as error:
            raise InputError(f"{part} is damaged ({error}). Restore it from a copy, or run forecast again.") from None


@dataclass(frozen=True, eq=False)
class Parts:
    parts: tuple[Part, ...]
    owner: Any = None
    """The temporary folders that hold them, which last as long as they are referred to."""

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (read_part(part).to_pandas() for part in self.parts)


StoredTable: TypeAlias = pd.DataFrame | Parts


def frames(table: StoredTable) -> Iterator[pd.DataFrame]:
    """A table, as much at a time as fits in memory."""
    return iter(table if isinstance(table, Parts) else [table])


def read_whole(table: StoredTable) -> pd.DataFrame:
    parts = list(frames(table))
    return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)


class Tables(Mapping[str, pd.DataFrame]):
    """Each is read whole when it is first asked for."""

    def __init__(self, stored: dict[str, StoredTable]) -> None:
        self.stored = stored
        self._read: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._read:
            self._read[name] = self._load(name)
        return self._read[name]

    def _load(self, name: str) -> pd.DataFrame:
        return read_whole(self.stored[name])

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def parts(self, name: str) -> tuple[Part, ...]:
        table = self.stored[name]
        return table.parts if isinstance(table, Parts) else (to_arrow(table),)

"""Sources whose columns have types: DataFrames and Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfcast.core.errors import InputError
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.chunks import Batch
from shelfcast.ingest.sources.files import File

_NULLABLE = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
}


def _numbered(frames: Iterator[pd.DataFrame]) -> Iterator[Batch]:
    line = 2
    for frame in frames:
        yield Batch(frame=frame, lines=pd.RangeIndex(line, line + len(frame)))
        line += len(frame)


class Frame:
    """A pandas or Dask DataFrame. It is only ever read."""

    format = "frame"
    encoding: str | None = None

    def __init__(self, frame: Any, name: str) -> None:
        self.name = name
        levels = frame.index.names if isinstance(frame, pd.DataFrame) else [frame.index.name]
        if any(level is not None and level not in frame.columns for level in levels):
            frame = frame.reset_index()
        elif isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and levels == [None] and "date" not in frame:
            frame = frame.reset_index(names="date")
        self.frame = frame
        self.columns = [str(column) for column in frame.columns]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        if isinstance(self.frame, pd.DataFrame):
            step = limits.HELD_ROWS
            parts = (self.frame.iloc[start : start + step] for start in range(0, len(self.frame), step))
        else:
            own = [self.frame.columns[self.columns.index(name)] for name in columns]
            parts = (part.compute() for part in self.frame[own].partitions)
        return _numbered(part.set_axis([str(column) for column in part.columns], axis=1, copy=False) for part in parts)


class ParquetFile:
    format = "parquet"
    encoding: str | None = None

    def __init__(self, file: File) -> None:
        self.name = file.name
        self.file = file
        with self._open() as parquet:
            self.columns = [name for name in parquet.schema_arrow.names if not name.startswith("__")]

    @contextmanager
    def _open(self, coded: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
        with self.file.open() as stream:
            try:
                yield pq.ParquetFile(stream, read_dictionary=coded, buffer_size=2**20, pre_buffer=False)
            except (OSError, pa.ArrowException) as error:
                raise InputError(f"{self.name} cannot be read as Parquet ({error}). Export it again.") from None

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        rows = max(limits.CHUNK_ROWS // (1 + len(columns) // 16), 1)
        with self._open(columns) as parquet:
            yield from arrow_batches(parquet.iter_batches(rows, columns=columns))


def arrow_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    return _numbered(
        pd.DataFrame({name: _column(batch.column(name)) for name in batch.column_names}, copy=False)
        for batch in batches
    )


def _column(column: pa.Array) -> pd.Series:
    if pa.types.is_integer(column.type) and column.null_count:
        # As floats, long ids would lose their last digits.
        return column.to_pandas(types_mapper=_NULLABLE.get)
    return column.to_pandas(date_as_object=False)

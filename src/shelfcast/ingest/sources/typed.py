"""Sources whose columns have types: DataFrames and Parquet files."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfcast.core.errors import InputError
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.chunks import Batch, Piece
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.files import File

# Each chunk of a frame goes through all the categories of its columns, so they are larger than those of a file.
_FRAME_CHUNKS = 4
_NULLABLE = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
}


def _numbered(frames: Iterator[pd.DataFrame], before: int) -> Iterator[Batch]:
    line = before + 2
    for frame in frames:
        yield Batch(frame=frame, lines=pd.RangeIndex(line, line + len(frame)))
        line += len(frame)


class Frame:
    """A pandas or Dask DataFrame, which is never modified."""

    format = "frame"
    encoding: str | None = None

    def __init__(self, frame: Any, name: str) -> None:
        self.name = name
        self.rows_before = 0
        levels = frame.index.names if isinstance(frame, pd.DataFrame) else [frame.index.name]
        if any(level is not None and level not in frame.columns for level in levels):
            frame = frame.reset_index()
        elif isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and levels == [None] and "date" not in frame:
            frame = frame.reset_index(names="date")
        self.frame = frame
        self.columns = [str(column) for column in frame.columns]

    def pieces(self, crew: Crew) -> list[Piece]:
        hollow = copy.copy(self)
        hollow.frame = None
        if isinstance(self.frame, pd.DataFrame):
            step = _FRAME_CHUNKS * limits.CHUNK_ROWS
            parts = {start: self.frame.iloc[start : start + step] for start in range(0, len(self.frame), step)}
            return [Piece(_part_of(hollow, part, start), len(part)) for start, part in parts.items()]
        import dask

        lazy = self.frame.to_delayed()
        # A row's line depends on the lengths of the partitions before it.
        lengths = (
            crew.cluster.map(len, [(part,) for part in lazy])
            if crew.cluster
            else dask.compute(*map(dask.delayed(len), lazy))
        )
        return [
            Piece(dask.delayed(partial(_part_of, hollow))(part, before), rows, lazy=True)
            for part, before, rows in zip(lazy, accumulate(lengths, initial=0), lengths, strict=False)
        ]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        if isinstance(self.frame, pd.DataFrame):
            step = _FRAME_CHUNKS * limits.CHUNK_ROWS
            parts = (self.frame.iloc[start : start + step] for start in range(0, len(self.frame), step))
        else:
            own = [self.frame.columns[self.columns.index(name)] for name in columns]
            parts = (part.compute() for part in self.frame[own].partitions)
        named = (part.set_axis([str(column) for column in part.columns], axis=1, copy=False) for part in parts)
        return _numbered(named, self.rows_before)


def _part_of(whole: Frame, frame: pd.DataFrame, rows_before: int) -> Frame:
    part = copy.copy(whole)
    part.frame, part.rows_before = frame, rows_before
    return part


class ParquetFile:
    format = "parquet"
    encoding: str | None = None

    def __init__(self, file: File) -> None:
        self.name = file.name
        self.file = file
        with self._open() as parquet:
            self.columns = [name for name in parquet.schema_arrow.names if not name.startswith("__")]
            layout = parquet.metadata
            self.groups = {group: layout.row_group(group).num_rows for group in range(layout.num_row_groups)}
        self.rows_before = 0

    @contextmanager
    def _open(self, coded: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
        with self.file.open() as stream:
            try:
                yield pq.ParquetFile(stream, read_dictionary=coded, buffer_size=2**20, pre_buffer=False)
            except (OSError, pa.ArrowException) as error:
                raise InputError(f"{self.name} cannot be read as Parquet ({error}). Export it again.") from None

    def pieces(self, crew: Crew) -> list[Piece]:
        runs: list[dict[int, int]] = []
        room = 0.0
        for group, rows in self.groups.items():
            if room <= 0:
                runs.append({})
                room = limits.CHUNK_ROWS / 2
            runs[-1][group] = rows
            room -= rows
        pieces = []
        before = 0
        for groups in runs:
            part = copy.copy(self)
            part.file, part.groups, part.rows_before = self.file.anchored(), groups, before
            pieces.append(Piece(part, sum(groups.values()), self.file.shared_path))
            before += pieces[-1].rows
        return pieces

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        # Arrow's writers make row groups of 2**20 rows.
        rows = max(limits.CHUNK_ROWS * 9 // 8 // (1 + len(columns) // 16), 1)
        with self._open(columns) as parquet:
            batches = parquet.iter_batches(rows, list(self.groups), columns, use_threads=False)
            yield from arrow_batches(batches if self.groups else (), self.rows_before)


def arrow_batches(batches: Iterable[pa.RecordBatch], rows_before: int = 0) -> Iterator[Batch]:
    """Any stream of Arrow batches as the rows of a source."""
    frames = (
        pd.DataFrame({name: _column(batch.column(name)) for name in batch.column_names}, copy=False)
        for batch in batches
    )
    return _numbered(frames, rows_before)


def _column(column: pa.Array) -> pd.Series:
    if pa.types.is_integer(column.type) and column.null_count:
        # As floats, long ids would lose their last digits.
        return column.to_pandas(types_mapper=_NULLABLE.get)
    return column.to_pandas(date_as_object=False)

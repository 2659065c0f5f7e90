"""Rows that can be had only once, kept in a temporary file for the several passes of the reader."""

import copy
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from shelfcast.core.paths import writing
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.arrow_columns import common_type, converted, plain
from shelfcast.ingest.sources.chunks import Batch, Piece
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.typed import arrow_batches

_IN_MEMORY_BYTES = 2**22
_PAGE_BYTES = 2**25


class _Page(NamedTuple):
    start: int
    size: int
    rows: int
    rows_before: int


class _File:
    """A temporary file with no name, so the system frees it however the process ends, and no other user can open it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="shelfcast-")  # noqa: SIM115
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def append(self, table: pa.Table) -> tuple[int, int]:
        """Write a table, and give where it starts and its size."""
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
            writer.write_table(table)
        with writing(Path(tempfile.gettempdir())):
            start, size = self._file.tell(), self._file.write(sink.getvalue())
            self._file.flush()
        return start, size

    def read(self, page: _Page, places: list[int]) -> pa.RecordBatch:
        """Read some columns of a page. Their `places` must ascend."""
        with self._lock:
            self._file.seek(page.start)
            content = self._file.read(page.size)
        options = pa.ipc.IpcReadOptions(included_fields=places, use_threads=False)
        return pa.ipc.open_stream(content, options=options).read_next_batch()


class Spool:
    """A stream of Arrow batches, read to its end. A column's type may differ among them, as in SQLite."""

    format = "stream"
    encoding: str | None = None

    def __init__(self, name: str, columns: Sequence[str], stream: Iterable[pa.RecordBatch]) -> None:
        self.name = name
        self.columns = list(columns)
        self._file = _File()
        self._pages: list[_Page] = []
        found: list[set[pa.DataType]] = [set() for _ in columns]
        rows = 0
        try:
            for batch in _regrouped(stream):
                arrays = [plain(column) for column in batch.columns]
                for types, array in zip(found, arrays, strict=True):
                    types.add(array.type)
                self._pages.append(_Page(*self._file.append(pa.table(arrays, self.columns)), len(batch), rows))
                rows += len(batch)
        except BaseException:
            self._file.close()
            raise
        self._types = [common_type(types) for types in found]

    def pieces(self, crew: Crew) -> list[Piece]:
        pieces = []
        for page in self._pages:
            part = copy.copy(self)
            part._pages = [page]
            pieces.append(Piece(part, page.rows))
        return pieces

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        places = sorted({self.columns.index(name) for name in columns}) or [0]
        for page in self._pages:
            stored = self._file.read(page, places)
            arrays = [converted(column, self._types[at]) for at, column in zip(places, stored.columns, strict=True)]
            yield from arrow_batches([pa.record_batch(arrays, stored.schema.names)], page.rows_before)


def _regrouped(stream: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The stream in batches of about half a chunk, whether it comes a few rows at a time or all at once."""
    most = max(limits.CHUNK_ROWS // 2, 1)
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in stream:
        for start in range(0, len(batch), most):
            if waiting and (rows >= most or size >= _PAGE_BYTES or batch.schema != waiting[0].schema):
                yield _joined(waiting)
                waiting, rows, size = [], 0, 0
            waiting.append(batch.slice(start, most))
            rows += len(waiting[-1])
            size += batch.get_total_buffer_size() * len(waiting[-1]) // len(batch)
    if waiting:
        yield _joined(waiting)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    columns = zip(*(batch.columns for batch in batches), strict=True)
    return pa.record_batch([pa.concat_arrays(parts) for parts in columns], batches[0].schema.names)

"""Keeping parsed chunks between the passes over an input, so that it is parsed only once. The key is the stretch."""

import json
import threading
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfcast.core.paths import remove, written
from shelfcast.ingest.parse.cells import ARROW_TEXT
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.chunks import Chunk, Names, is_text


class InMemory:
    """Holds the chunks, and drops them all once they come to more than `HELD_ROWS`."""

    def __init__(self) -> None:
        self._chunks: dict[int, list[Chunk]] = {}
        self._rows = 0
        self._lock = threading.Lock()

    def clear(self) -> None:
        self._chunks.clear()
        self._rows = 0

    def get(self, number: int, last: bool) -> list[Chunk] | None:
        return self._chunks.pop(number, None) if last else self._chunks.get(number)

    def keep(self, number: int, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        kept: list[Chunk] = []
        for chunk in chunks:
            with self._lock:
                self._rows += len(chunk)
            kept = [*kept, chunk] if self._rows <= limits.HELD_ROWS else []
            yield chunk
        if self._rows <= limits.HELD_ROWS:
            self._chunks[number] = kept
        else:
            self._chunks.clear()


class OnDisk:
    """Holds chunks of text as Arrow files, which are read several times as fast as the text is parsed.

    A stretch has a file for each chunk, and an index with their number, which is written last.
    """

    def __init__(self, folder: Path, names: Names) -> None:
        self._folder, self._names, self._name = folder, names, uuid4().hex

    def clear(self) -> None:
        for path in self._folder.glob(f"{self._name}-*"):
            remove(path)

    def _path(self, number: int, part: int | str) -> Path:
        return self._folder / f"{self._name}-{number}-{part}"

    def get(self, number: int, last: bool) -> Iterator[Chunk] | None:
        """`None` unless all the stretch's files are there. They outlive the `last` pass, whose tasks may be retried."""
        if not (index := self._path(number, "index")).exists():
            return None
        paths = [self._path(number, part) for part in range(int(index.read_bytes()))]
        return map(self._read, paths) if all(map(Path.exists, paths)) else None

    def keep(self, number: int, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        parts = 0
        for chunk in chunks:
            # A step may have made other values of the text, which could come back as another type.
            if not all(is_text(column) for _, column in chunk.frame.items()):
                yield chunk
                yield from chunks
                return
            self._write(chunk, self._path(number, parts))
            parts += 1
            yield chunk
        with written(self._path(number, "index")) as file:
            file.write(b"%d" % parts)

    def _write(self, chunk: Chunk, path: Path) -> None:
        arrays = [pa.array(chunk.row_ids.to_numpy()), *(pa.array(column) for _, column in chunk.frame.items())]
        table = pa.table(arrays, ["", *chunk.frame], metadata={"overlong": json.dumps(chunk.overlong.tolist())})
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with written(path) as file, pa.ipc.new_stream(file, table.schema, options=options) as out:
            out.write_table(table)

    def _read(self, path: Path) -> Chunk:
        table = pa.ipc.open_stream(path.read_bytes(), options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
        texts = {pa.large_string(): ARROW_TEXT}.get
        return Chunk(
            input=self._names,
            frame=table.remove_column(0).to_pandas(types_mapper=texts, use_threads=False),
            row_ids=pd.Index(table.column(0).to_numpy()),
            overlong=np.array(json.loads(table.schema.metadata[b"overlong"]), np.int64),
        )

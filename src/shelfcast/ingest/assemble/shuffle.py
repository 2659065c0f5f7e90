"""Parsed rows sorted into buckets, which wait on disk when there are several."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa

from shelfcast.core.paths import writing
from shelfcast.ingest.parse.grouping import Rows


def pick(rows: Rows, which: np.ndarray) -> Rows:
    return {name: values[which] for name, values in rows.items()}


class Shuffle:
    def __init__(self, buckets: int, scratch: Path) -> None:
        self.buckets = buckets
        self._stem = scratch / uuid4().hex
        self._held: list[Rows] = []

    def add(self, rows: Rows, buckets: np.ndarray | None) -> None:
        """`buckets` has each row's, and is not needed if there is only one."""
        if self.buckets == 1 or buckets is None:
            self._held.append(rows)
            return
        self._held = [pick(rows, np.empty(0, int))]
        # NumPy sorts 16-bit keys by radix.
        order = np.argsort(buckets.astype(np.uint16) if self.buckets < 2**16 else buckets, kind="stable")
        batch = pa.record_batch(pick(rows, order))
        bounds = np.append(0, np.bincount(buckets, minlength=self.buckets).cumsum())
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        for bucket, (first, last) in enumerate(pairwise(bounds)):
            if last > first:
                # A stream for each addition, since there may be more buckets than a process can keep files open.
                with (
                    writing(self._path(bucket)),
                    self._path(bucket).open("ab") as file,
                    pa.ipc.new_stream(file, batch.schema, options=options) as out,
                ):
                    out.write_batch(batch.slice(first, last - first))

    def __getitem__(self, bucket: int) -> Rows:
        parts = [*self._held, *self._stored(bucket)]
        rows = parts[0] if len(parts) == 1 else {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
        if self.buckets == 1:
            self._held = [rows]
        return rows

    def __iter__(self) -> Iterator[Rows]:
        return (self[bucket] for bucket in range(self.buckets))

    def discard(self) -> None:
        self._held = []
        for bucket in range(self.buckets):
            self._path(bucket).unlink(missing_ok=True)

    def _path(self, bucket: int) -> Path:
        return self._stem.with_suffix(f".{bucket}")

    def _stored(self, bucket: int) -> Iterator[Rows]:
        if self._path(bucket).exists():
            with pa.OSFile(str(self._path(bucket))) as file:
                while file.tell() < file.size():
                    for batch in pa.ipc.open_stream(file):
                        yield {name: batch[name].to_numpy() for name in batch.schema.names}

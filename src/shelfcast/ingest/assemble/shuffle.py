"""Parsed rows sorted into buckets, which wait in memory or in a folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias
from uuid import uuid4

import numpy as np
import pyarrow as pa

from shelfcast.core.paths import created, is_local, remove
from shelfcast.ingest.parse.grouping import Rows

Lot: TypeAlias = list[Rows] | Path
"""Rows that were sorted together: those of each bucket, or an Arrow file with a batch for each."""


def pick(rows: Rows, which: np.ndarray | slice) -> Rows:
    return {name: values[which] for name, values in rows.items()}


@dataclass(frozen=True, eq=False)
class Shuffle:
    """Any task can `sort` rows. Once their `lots` are gathered here, any task can read a bucket."""

    buckets: int
    folder: Path | None
    """`None` keeps the rows in memory."""
    lots: list[Lot] = field(default_factory=list)

    def sort(self, rows: Rows, buckets: np.ndarray | None) -> Lot:
        """Sort rows into a lot. `buckets` has each row's bucket, and is not needed if there is only one."""
        parts = [rows]
        if self.buckets > 1 and buckets is not None:
            # NumPy sorts 16-bit keys by radix.
            rows = pick(rows, np.argsort(buckets.astype(np.uint16) if self.buckets < 2**16 else buckets, kind="stable"))
            bounds = np.append(0, np.bincount(buckets, minlength=self.buckets).cumsum())
            parts = [pick(rows, slice(*ends)) for ends in pairwise(bounds)]
        if self.folder is None:
            return parts
        batches = [pa.record_batch(part) for part in parts]
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        # A task that is tried again writes a file of its own, and only one of the two is ever listed.
        path = self.folder / f"{uuid4().hex}.arrow"
        with created(path) as file, pa.ipc.new_file(file, batches[0].schema, options=options) as out:
            for batch in batches:
                out.write_batch(batch)
        return path

    def parts(self, bucket: int) -> Iterator[Rows]:
        """A bucket's rows, from one lot at a time."""
        options = pa.ipc.IpcReadOptions(use_threads=False)
        for lot in self.lots:
            if isinstance(lot, list):
                yield lot[bucket]
                continue
            # An object store would otherwise send the buckets that follow as well.
            with lot.open("rb") if is_local(lot) else lot.open("rb", cache_type="none") as file:  # type: ignore[call-overload]
                batch = pa.ipc.open_file(file, options=options).get_batch(bucket)
            yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}

    def __getitem__(self, bucket: int) -> Rows:
        parts = list(self.parts(bucket))
        return parts[0] if len(parts) == 1 else {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}

    def discard(self) -> None:
        for lot in self.lots:
            if not isinstance(lot, list):
                remove(lot)
        self.lots.clear()

"""The distinct rows of an input that is read in parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from shelfcast.ingest.parse.grouping import contains, group_by, hash_texts
from shelfcast.ingest.sources.chunks import Chunk


class DistinctRows:
    """A row for each combination of values that some columns have, over many chunks."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = list(columns)
        self.seen = np.empty(0, np.uint64)
        self.parts: list[Chunk] = []

    def add(self, chunk: Chunk, members: np.ndarray | None = None) -> None:
        """Add a chunk's new combinations. `members`, if known, are rows that between them have all of its own."""
        chunk = replace(chunk.only(self.columns), overlong=chunk.overlong[:0])
        chunk = chunk.take(np.sort(group_by(chunk.frame, self.columns)[1] if members is None else members))
        hashes = hash_texts(chunk.frame, self.columns)
        new = ~contains(self.seen, hashes)
        if new.any() or not self.parts:
            ordered = np.sort(hashes[new])
            self.seen = np.insert(self.seen, np.searchsorted(self.seen, ordered), ordered)
            self.parts.append(chunk.take(new))

    @classmethod
    def add_up(cls, parts: Sequence[Self]) -> Self:
        total = cls(parts[0].columns)
        total.add(Chunk.stack([chunk for part in parts for chunk in part.parts]))
        return total

    def chunk(self) -> Chunk:
        return Chunk.stack(self.parts)

"""The distinct rows of an input that is read in parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shelfcast.ingest.parse.grouping import contains, fingerprints, group_by
from shelfcast.ingest.sources.chunks import Table


class Distinct:
    """A row for each combination of values that some columns have, over many tables."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns, self.seen = list(columns), np.empty(0, np.uint64)
        self.parts: list[Table] = []

    def add(self, table: Table, members: np.ndarray | None = None) -> None:
        """`members` are rows that have all the table's combinations, if those are known."""
        table = table.take(np.sort(group_by(table.frame, self.columns)[1] if members is None else members))
        hashes = fingerprints(table.frame, self.columns)
        new = ~contains(self.seen, hashes)
        if new.any() or not self.parts:
            ordered = np.sort(hashes[new])
            self.seen = np.insert(self.seen, np.searchsorted(self.seen, ordered), ordered)
            self.parts.append(replace(table, frame=table.frame[self.columns]).take(new))

    def table(self) -> Table:
        return Table.stack(self.parts)

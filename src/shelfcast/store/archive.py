"""The forecasts that a folder has issued, as the tables `issues` and `issued`.

`issues` has a row for each origin, oldest first. `issued` has their parts in that order, which are never written again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfcast.core.groups import places
from shelfcast.core.schema import own_name, quantile_names
from shelfcast.core.timeline import Timeline
from shelfcast.evaluate.track import Issued
from shelfcast.store.history import Block, keyed
from shelfcast.store.parts import Part, Parts, Tables, from_column, read_part, to_column


def issued_part(block: Block, ids: Sequence[str], columns: Mapping[str, np.ndarray]) -> pa.Table:
    """From (series, horizon) arrays."""
    lists = {name: to_column(values.astype(np.float32)) for name, values in columns.items()}
    return keyed(block, lists, block.keys[list(ids)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Issue:
    """The forecast from one origin."""

    moment: int
    """Of its first period, as in `Timeline.moments`."""
    labels: np.ndarray
    """Nanoseconds: of the last period that it knew, and of those that it forecast."""
    quantiles: tuple[float, ...]
    parts: tuple[Part, ...]
    lowest: np.ndarray
    highest: np.ndarray
    """Each part's range of hashes."""

    @classmethod
    def of(cls, timeline: Timeline, quantiles: Sequence[float], blocks: Sequence[Block], parts: Parts) -> Self:
        return cls(
            moment=int(timeline.moments[timeline.end]),
            labels=timeline.dates.as_unit("ns").asi8[timeline.end - 1 :],
            quantiles=tuple(sorted(quantiles)),
            parts=parts.parts,
            lowest=np.array([block.hashes[0] for block in blocks]),
            highest=np.array([block.hashes[-1] for block in blocks]),
        )

    @property
    def horizon(self) -> int:
        return len(self.labels) - 1

    def origin(self, timeline: Timeline) -> int | None:
        """Its origin as a period of this timeline. `None` if that lies outside the history."""
        place = int(np.searchsorted(timeline.moments, self.moment))
        return place if 0 < place <= timeline.end and timeline.moments[place] == self.moment else None

    def of_block(self, block: Block) -> Self:
        """Only the parts that may have some of these series."""
        near = np.searchsorted(block.hashes, self.lowest) < np.searchsorted(block.hashes, self.highest, side="right")
        parts = tuple(self.parts[place] for place in np.flatnonzero(near))
        return replace(self, parts=parts, lowest=self.lowest[near], highest=self.highest[near])

    def _columns(self, table: pa.Table, ids: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
        for name in ("hash", "forecast", "unadjusted", "deviation", *quantile_names(self.quantiles)):
            if own_name(name, ids) in table.column_names:
                yield name, from_column(table[own_name(name, ids)])

    def read(self, hashes: np.ndarray, ids: Sequence[str], origin: int) -> Issued:
        """With a row for each of these series."""
        bands = quantile_names(self.quantiles)
        names = ["forecast", "unadjusted", "deviation", *bands]
        found = dict(zip(names, np.full((len(names), len(hashes), self.horizon), np.nan, np.float32), strict=True))
        for part in self.parts:
            columns = dict(self._columns(read_part(part, [own_name(name, ids) for name in ("hash", *names)]), ids))
            rows = places(hashes, columns.pop("hash"))
            for name, values in ({"unadjusted": columns["forecast"]} | columns).items():
                found[name][rows[rows >= 0]] = values[rows >= 0]
        quantiles = {p: found.pop(name) for p, name in zip(self.quantiles, bands, strict=True)}
        return Issued(moment=self.moment, origin=origin, quantiles=quantiles, **found)

    def whole(self, ids: Sequence[str]) -> Iterator[tuple[pd.DataFrame, dict[str, np.ndarray]]]:
        """Each part's ids and arrays."""
        for table in map(read_part, self.parts):
            yield table.select(ids).to_pandas(), dict(self._columns(table, ids))


def read_issues(tables: Tables) -> list[Issue]:
    if "issues" not in tables:
        return []
    parts = iter(tables.parts("issued"))
    return [
        Issue(
            moment=row["moment"],
            labels=np.array(row["labels"], np.int64),
            quantiles=tuple(row["quantiles"]),
            parts=tuple(next(parts) for _ in row["lowest"]),
            lowest=np.array(row["lowest"], np.uint64),
            highest=np.array(row["highest"], np.uint64),
        )
        for row in read_part(tables.parts("issues")[0]).to_pylist()
    ]


def archive_tables(issues: Sequence[Issue], owner: Any) -> dict[str, Parts]:
    kinds = {"labels": pa.int64(), "quantiles": pa.float64(), "lowest": pa.uint64(), "highest": pa.uint64()}
    columns = {name: pa.array([getattr(one, name) for one in issues], pa.list_(kind)) for name, kind in kinds.items()}
    return {
        "issues": Parts((pa.table({"moment": [one.moment for one in issues], **columns}),)),
        "issued": Parts(tuple(part for one in issues for part in one.parts), owner),
    }

"""One or several sources as tables of bounded size, whose rows can be traced back to a file and a line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import distinct, text
from shelfcast.ingest.parse.grouping import fingerprints, group_by
from shelfcast.ingest.parse.headings import spelling

CHUNK_ROWS = 1_000_000
HELD_ROWS = 16_000_000

LINE_BITS = 40
"""A row's number is its source's place, and then so many bits for its line."""


class Piece(NamedTuple):
    frame: pd.DataFrame
    lines: pd.Index
    """Where each row is, counted from 1 with the header."""
    overlong: Sequence[int] = ()
    """The lines that have more cells than the header."""


class Source(Protocol):
    """A file, a sheet or a frame with named columns."""

    name: str
    columns: list[str]
    format: str
    """`csv`, `workbook`, `parquet` or `frame`."""
    encoding: str | None

    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]:
        """These columns, a part of the rows at a time."""


@dataclass(frozen=True, eq=False)
class Table:
    """Some rows of an input."""

    origin: "Input"
    frame: pd.DataFrame
    numbers: pd.Index
    overlong: np.ndarray
    """The numbers of the rows that have more cells than their header."""
    _known: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def name(self) -> str:
        return self.origin.name

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places, or where this mask is true."""
        return replace(self, frame=self.frame.iloc[rows], numbers=self.numbers[rows])

    def where(self, row: int) -> str:
        return self.origin.where(self.numbers[row])

    def coded(self, name: str) -> pd.Series:
        """A column as codes into its distinct values. A table that is held keeps them for the next pass."""
        if name not in self._known:
            codes, values = distinct(self.frame[name])
            self._known[name] = pd.Series(pd.Categorical.from_codes(codes, values, validate=False), name=name)
        return self._known[name]

    def series(self, ids: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's series, and of each series a row and its hash. They are kept likewise."""
        if tuple(ids) not in self._known:
            groups, members = group_by(self.frame, ids)
            self._known[tuple(ids)] = groups, members, fingerprints(self.frame.iloc[members], ids)
        return self._known[tuple(ids)]

    def plain(self, column: str, rows: np.ndarray) -> pd.Series:
        """Some of a column's values in the user's dtype: dictionary codes are only how files are held."""
        values, form = self.frame[column].iloc[rows].reset_index(drop=True), self.origin.sources[0].format
        if form == "workbook":
            return pd.Series(text(values), name=column)
        if isinstance(values.dtype, pd.CategoricalDtype) and form != "frame":
            return pd.Series(np.asarray(values), name=column)
        if values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed"):
            # No file has a type for a mix of numbers and text.
            return values.where(values.isna(), text(values))
        return values

    @classmethod
    def stack(cls, tables: Sequence[Self]) -> Self:
        first, *others = tables
        if not others:
            return first
        columns = {name: _end_to_end([table.frame[name] for table in tables]) for name in first.frame}
        numbers = first.numbers.append([table.numbers for table in others])
        frame = pd.DataFrame(columns, pd.RangeIndex(len(numbers)), copy=False)
        return cls(first.origin, frame, numbers, np.concatenate([table.overlong for table in tables]))


@dataclass(frozen=True, eq=False)
class Input:
    """Sources that hold rows of the same kind. Columns may differ in order, case and outer spaces."""

    name: str
    sources: tuple[Source, ...]

    @property
    def columns(self) -> list[str]:
        """The columns that every source has, as the first one spells them."""
        first, *others = self.sources
        return [name for name in first.columns if all(spelling(name, other.columns) is not None for other in others)]

    def place(self, number: int) -> tuple[str, int]:
        """A row's file and line."""
        source, line = divmod(int(number), 1 << LINE_BITS)
        return self.sources[source].name, line

    def where(self, number: int) -> str:
        """A row's place, for a message."""
        return "{}, line {}".format(*self.place(number))

    def tables(self, columns: Sequence[str]) -> Iterator[Table]:
        """At least one table of these columns. They may be spelled as in another input, and keep that spelling."""
        waiting: list[Table] = []
        for table in self._pieces(columns):
            if sum(map(len, waiting)) >= CHUNK_ROWS / 2:
                yield Table.stack(waiting)
                waiting = []
            waiting.append(table)
        none = Table(self, pd.DataFrame(columns=columns), pd.RangeIndex(0), np.empty(0, np.int64))
        yield Table.stack(waiting or [none])

    def head(self, columns: Sequence[str], rows: int) -> tuple[Table, bool]:
        """At least so many of the first rows, and whether they are all."""
        tables: list[Table] = []
        for table in self.tables(columns):
            if sum(map(len, tables)) >= rows:
                return Table.stack(tables), False
            tables.append(table)
        return Table.stack(tables), True

    def _pieces(self, columns: Sequence[str]) -> Iterator[Table]:
        for place, source in enumerate(self.sources):
            own, offset = [spelling(name, source.columns) or name for name in columns], place << LINE_BITS
            if twice := [name for name in own if source.columns.count(name) > 1]:
                raise InputError(f"{source.name} has more than one column {twice[0]!r}: rename or remove the others.")
            for frame, lines, overlong in source.pieces(own):
                if len(lines):
                    rows = pd.RangeIndex(len(lines))
                    named = {name: frame[a].set_axis(rows, copy=False) for name, a in zip(columns, own, strict=True)}
                    overlong_rows = np.array(overlong, np.int64) + offset
                    yield Table(self, pd.DataFrame(named, rows, copy=False), lines + offset, overlong_rows)


class Scan:
    """Columns of an input, to go through several times. They are read only once if they fit in memory."""

    def __init__(self, origin: Input, columns: Sequence[str]) -> None:
        self.origin, self.columns = origin, list(columns)
        self._held: list[Table] | None = None

    def __iter__(self) -> Iterator[Table]:
        if self._held is not None:
            yield from self._held
            return
        held: list[Table] = []
        rows = 0
        for table in self.origin.tables(self.columns):
            rows += len(table)
            held = [*held, table] if rows <= HELD_ROWS else []
            yield table
        self._held = held or None

    def release(self) -> None:
        self._held = None


def _end_to_end(parts: list[pd.Series]) -> pd.Series:
    parts = [part for part in parts if len(part)] or parts[:1]
    coded = all(isinstance(part.dtype, pd.CategoricalDtype) and part.cat.categories.dtype == object for part in parts)
    if coded and any(part.dtype != parts[0].dtype for part in parts):
        return pd.Series(union_categoricals(parts, ignore_order=True))
    if len({part.dtype.kind for part in parts}) > 1 and not all(part.dtype.kind in "iuf" for part in parts):
        parts = [part.astype(object) for part in parts]
    return pd.concat(parts, ignore_index=True)

"""One or several sources as chunks of bounded size, whose rows can be traced back to a file and a line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import ARROW_TEXT, compacted, distinct, from_codes, is_blank, text
from shelfcast.ingest.parse.grouping import group_by, hash_texts
from shelfcast.ingest.parse.headings import once, spelling
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.encodings import is_code_page

CHUNK_ROWS = 1_000_000
HELD_ROWS = 16_000_000

LINE_BITS = 40
"""A row's id has the place of its source in the high bits, and its line in this many low ones."""


class Batch(NamedTuple):
    """Some rows of one source, under its own column names."""

    frame: pd.DataFrame
    lines: pd.Index
    """The line number of each row. The file's first line is 1."""
    overlong: Sequence[int] = ()
    """The lines that have more cells than the header."""

    def take(self, rows: np.ndarray) -> "Batch":
        """The rows at these places, or where this mask is true."""
        columns = {name: compacted(column).infer_objects() for name, column in self.frame.iloc[rows].items()}
        return self._replace(frame=pd.DataFrame(columns, copy=False), lines=self.lines[rows])


class Source(Protocol):
    """A file, a sheet or a frame with named columns."""

    name: str
    columns: list[str]
    format: str
    """`csv`, `workbook`, `parquet`, `frame`, or `stream` for a database or an Arrow stream."""
    encoding: str | None

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """Read these columns, some rows at a time."""


class Piece(NamedTuple):
    """Consecutive rows of a source, which can be read without the others."""

    source: Any
    """A `Source` with the same columns and lines."""
    rows: int
    """How many rows it has, or an estimate."""
    path: Path | None = None
    """Its file, if another machine that has the file could read it."""
    lazy: bool = False
    """Whether `source` is a Dask task that gives it."""


class Divisible(Source, Protocol):
    """A source that holds the rows itself, and so can be cut into pieces. Other sources wrap one."""

    def pieces(self, crew: Crew) -> list[Piece]:
        """The source in order, in pieces of about `CHUNK_ROWS` if it can be cut."""


def layers(source: Source) -> Iterator[Source]:
    """A source, and then each that it wraps, from the outside in."""
    yield source
    if inner := getattr(source, "source", None):
        yield from layers(inner)


@dataclass(frozen=True)
class Names:
    """What messages need to know of an input."""

    name: str
    sources: tuple[str, ...]
    format: str
    """The format of the first source."""

    def place(self, row_id: int) -> tuple[str, int]:
        """A row's file and line."""
        source, line = divmod(int(row_id), 1 << LINE_BITS)
        return self.sources[source], line

    def where(self, row_id: int) -> str:
        """A row's place, for a message."""
        return "{}, line {}".format(*self.place(row_id))


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some rows of an input."""

    input: Names
    frame: pd.DataFrame
    row_ids: pd.Index
    overlong: np.ndarray
    """The ids of the rows that have more cells than their header."""
    _cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.row_ids)

    @property
    def name(self) -> str:
        return self.input.name

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places, or where this mask is true."""
        return replace(self, frame=self.frame.iloc[rows], row_ids=self.row_ids[rows])

    def only(self, columns: Sequence[str]) -> Self:
        if set(columns) == set(self.frame):
            return self
        return replace(
            self, frame=pd.DataFrame({name: self.frame[name] for name in columns}, self.frame.index, copy=False)
        )

    def where(self, row: int) -> str:
        return self.input.where(self.row_ids[row])

    def coded(self, name: str) -> tuple[np.ndarray, pd.Index]:
        """A column as `distinct` gives it. The result is cached, for the next pass over a chunk that is kept."""
        if name not in self._cache:
            column = self.frame[name]
            # Text is left uncoded where nearly every row has its own, so there is nothing to merge.
            own = column.dtype == ARROW_TEXT and self.input.format == "csv" and not column.hasnans
            codes, values = (np.arange(len(column)), pd.Index(column)) if own else distinct(column)
            self._cache[name] = codes.astype(np.min_scalar_type(-len(values) - 1), copy=False), values
        return self._cache[name]

    def series(self, ids: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's series number, and for each series one of its rows and its hash. The result is cached."""
        if tuple(ids) not in self._cache:
            groups, members = group_by(self.frame, ids)
            groups = groups.astype(np.min_scalar_type(-len(members) - 1), copy=False)
            self._cache[tuple(ids)] = groups, members, hash_texts(self.frame.iloc[members], ids)
        return self._cache[tuple(ids)]

    def plain(self, column: str, rows: np.ndarray) -> pd.Series:
        """A column's values at these rows, in the type that results show. Only a frame's categories stay so."""
        values = self.frame[column].iloc[rows].reset_index(drop=True)
        form = self.input.format
        if form == "workbook":
            return pd.Series(text(values), name=column)
        if form == "csv" and values.dtype == ARROW_TEXT:
            return values.astype(object)
        if isinstance(values.dtype, pd.CategoricalDtype) and form != "frame":
            return pd.Series(np.asarray(values), name=column)
        if values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed"):
            # No file has a type for a mix of numbers and text.
            return values.where(values.isna(), text(values))
        return values

    @classmethod
    def stack(cls, chunks: Sequence[Self]) -> Self:
        first, *others = chunks
        if not others:
            return first
        return cls(
            input=first.input,
            frame=stack_frames([chunk.frame for chunk in chunks]),
            row_ids=first.row_ids.append([chunk.row_ids for chunk in others]),
            overlong=np.concatenate([chunk.overlong for chunk in chunks]),
        )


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

    @property
    def unique_columns(self) -> list[str]:
        """The `columns` whose heading occurs only once. The others cannot be read."""
        return once(self.columns)

    @property
    def encoding(self) -> str | None:
        """The first code page among the sources, or else the first one's encoding: ASCII files fit any."""
        encodings = [source.encoding for source in self.sources]
        return next(filter(is_code_page, encodings), encodings[0])

    @property
    def names(self) -> Names:
        return Names(self.name, tuple(source.name for source in self.sources), self.sources[0].format)

    def chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        return chunks_of(self.names, enumerate(self.sources), columns)

    def head(self, columns: Sequence[str], rows: int) -> tuple[Chunk, bool]:
        """At least the first `rows` rows, and whether the input has no more than that many."""
        first = next(chunks_of(self.names, enumerate(self.sources), columns, rows + 1))
        return first, len(first) <= rows


def chunks_of(
    names: Names, sources: Iterable[tuple[int, Source]], columns: Sequence[str], rows: int | None = None
) -> Iterator[Chunk]:
    """Read these columns as chunks, of which there is at least one. All but the last have `rows` rows or more.

    Each source comes with its place in the input. Columns keep the spelling that they are asked for in.
    """
    waiting: list[Chunk] = []
    given = False
    for place, source in sources:
        for chunk in _unstacked(names, place, source, columns):
            waiting.append(chunk)
            if sum(map(len, waiting)) >= (rows or CHUNK_ROWS / 2):
                yield Chunk.stack(waiting)
                waiting, given = [], True
    if waiting:
        yield Chunk.stack(waiting)
    elif not given:
        yield Chunk(names, pd.DataFrame(columns=columns), pd.RangeIndex(0), np.empty(0, np.int64))


def _unstacked(names: Names, place: int, source: Source, columns: Sequence[str]) -> Iterator[Chunk]:
    own = [spelling(name, source.columns) or name for name in columns]
    offset = place << LINE_BITS
    if twice := [name for name in own if source.columns.count(name) > 1]:
        raise InputError(f"{source.name} has more than one column {twice[0]!r}: rename or remove the others.")
    for frame, lines, overlong in source.batches(own):
        if len(lines):
            rows = pd.RangeIndex(len(lines))
            named = {name: frame[a].set_axis(rows, copy=False) for name, a in zip(columns, own, strict=True)}
            yield Chunk(
                input=names,
                frame=pd.DataFrame(named, rows, copy=False),
                row_ids=lines + offset,
                overlong=np.array(overlong, np.int64) + offset,
            )


def constant_column(frame: pd.DataFrame, stored: Sequence[str], name: str, value: str) -> pd.Categorical:
    """A column `name` to add to the `stored` ones, with one `value`. Empty rows and repeated headers stay such."""
    empty = np.all([is_blank(frame[one]) for one in stored], axis=0)
    header = np.all([frame[one].isin([one, f"\ufeff{one}"]) for one in stored], axis=0)
    codes = np.where(header, 2, empty).astype(np.int8)
    return from_codes(codes, [value, "", name][: codes.max(initial=0) + 1])


def stack_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Frames of the same columns, end to end."""
    columns = {name: _end_to_end([frame[name] for frame in frames]) for name in frames[0]}
    return pd.DataFrame(columns, pd.RangeIndex(sum(map(len, frames))), copy=False)


def is_text(part: pd.Series) -> bool:
    """Whether a column holds only text, as categories or as Arrow strings."""
    coded = isinstance(part.dtype, pd.CategoricalDtype)
    return part.cat.categories.inferred_type == "string" if coded else part.dtype == ARROW_TEXT


def _end_to_end(parts: list[pd.Series]) -> pd.Series:
    parts = [part for part in parts if len(part)] or parts[:1]
    coded = all(isinstance(part.dtype, pd.CategoricalDtype) and part.cat.categories.dtype == object for part in parts)
    if coded and any(part.dtype != parts[0].dtype for part in parts):
        return pd.Series(union_categoricals(parts, ignore_order=True))
    if any(part.dtype == ARROW_TEXT for part in parts) and all(map(is_text, parts)):
        parts = [part.astype(ARROW_TEXT) for part in parts]
    if len({part.dtype.kind for part in parts}) > 1 and not all(part.dtype.kind in "iuf" for part in parts):
        parts = [part.astype(object) for part in parts]
    return pd.concat(parts, ignore_index=True)

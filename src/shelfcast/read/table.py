"""One or several sources as one table, whose rows can be traced back to a file and a line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from shelfcast.errors import InputError
from shelfcast.read.cells import spelling


class Source(Protocol):
    """A file or a frame with named columns."""

    name: str
    columns: list[str]
    format: str
    """`csv`, `parquet` or `frame`."""
    encoding: str | None

    def load(self, columns: Sequence[str]) -> tuple[pd.DataFrame, list[int]]:
        """These columns, and the places of the rows that have more cells than the header."""

    def lines(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows are, counted from 1 with the header."""


@dataclass(frozen=True, eq=False)
class Table:
    """The columns that were asked for. The index numbers the rows of all the sources, end to end."""

    origin: "Input"
    frame: pd.DataFrame
    firsts: np.ndarray
    """The number of each source's first row."""
    overlong: np.ndarray
    """The numbers of the rows that have more cells than their header."""

    @property
    def name(self) -> str:
        return self.origin.name

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places, or where this mask is true."""
        return replace(self, frame=self.frame.iloc[rows])

    def files(self) -> np.ndarray:
        """The source of each row."""
        return np.searchsorted(self.firsts, self.frame.index, side="right") - 1

    def whereabouts(self) -> pd.DataFrame:
        """The `file` and `line` of each row."""
        files, lines = self.files(), np.zeros(len(self.frame), np.int64)
        for file in np.unique(files):
            own = files == file
            lines[own] = self.origin.sources[file].lines(self.frame.index.to_numpy()[own] - self.firsts[file])
        names = np.array([source.name for source in self.origin.sources], dtype=object)
        return pd.DataFrame({"file": names[files], "line": lines})

    def where(self, row: int) -> str:
        """A row's place, for a message."""
        file, line = self.take(np.array([row])).whereabouts().iloc[0]
        return f"{file}, line {line}"

    def plain(self, column: str, rows: np.ndarray) -> pd.Series:
        """Some of a column's values in the user's dtype: dictionary codes are only how files are held."""
        values = self.frame[column].iloc[rows].reset_index(drop=True)
        if isinstance(values.dtype, pd.CategoricalDtype) and self.origin.sources[0].format != "frame":
            return pd.Series(np.asarray(values), name=column)
        if values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed"):
            # No file has a type for a mix of numbers and text.
            return values.map(str, na_action="ignore")
        return values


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

    def load(self, columns: Sequence[str]) -> Table:
        """Read these columns. They may be spelled as in another table, and keep that spelling."""
        frames, overlong, firsts = [], [], [0]
        for source in self.sources:
            own = [spelling(name, source.columns) or name for name in columns]
            if twice := [name for name in own if source.columns.count(name) > 1]:
                raise InputError(f"{source.name} has more than one column {twice[0]!r}: rename or remove the others.")
            frame, long_rows = source.load(own)
            frames.append({name: frame[found] for name, found in zip(columns, own, strict=True)})
            overlong += [firsts[-1] + row for row in long_rows]
            firsts.append(firsts[-1] + len(frame))
        whole = pd.DataFrame({name: _end_to_end([frame[name] for frame in frames]) for name in columns}, copy=False)
        return Table(self, whole, np.array(firsts[:-1]), np.array(overlong, np.int64))


def _end_to_end(parts: list[pd.Series]) -> pd.Series:
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0].set_axis(pd.RangeIndex(len(parts[0])), copy=False)
    if all(isinstance(part.dtype, pd.CategoricalDtype) and part.cat.categories.dtype == object for part in parts):
        return pd.Series(union_categoricals(parts, ignore_order=True))
    return pd.concat(parts, ignore_index=True)

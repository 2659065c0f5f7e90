"""Telling the rows of a table that count from the empty, the total and the unreadable ones."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.core.words import count
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.dates import Dates
from shelfcast.ingest.parse.totals import TOTAL
from shelfcast.ingest.sources.chunks import Chunk
from shelfcast.ingest.validate.diagnostics import Diagnostics

Faults = dict[str, tuple[pd.Series, np.ndarray]]
"""For each reason, with `{}` for the cell: the column at fault, and in which rows."""


def max_unreadable(rows: int) -> int:
    """How many of so many rows may be unreadable."""
    return max(5, rows // 100)


class RowFilter:
    """Sets aside the rows at fault in one pass over an input of so many `rows`."""

    def __init__(self, name: str, rows: int) -> None:
        self.name = name
        self.rows = rows
        self.kept = 0
        self.count = 0
        self._rejected: list[pd.DataFrame] = []

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        """Combine the filters of consecutive stretches."""
        total = cls(parts[0].name, parts[0].rows)
        total.kept = sum(part.kept for part in parts)
        total.count = sum(part.count for part in parts)
        total._rejected = [rows for part in parts for rows in part._rejected]
        if total.count > max_unreadable(total.rows):
            raise total._too_many()
        return total

    def dated(self, chunk: Chunk, time: str, dates: Dates, faults: Faults) -> np.ndarray | None:
        """Which rows of a table with dates to keep, or `None` for all."""
        undated = dates.stamps[:-1].hasnans or dates.codes.min(initial=0) < 0
        if not (faults or undated or len(chunk.overlong)):
            self.kept += len(chunk)
            return None
        rows = dates.stamps.isna()[dates.codes]
        faults = {f"{{}} in {time} is not a date": (chunk.frame[time], rows)} | faults
        return self._set_aside(chunk, faults, _padding(chunk, rows, time))

    def undated(self, chunk: Chunk, faults: Faults) -> np.ndarray:
        """Which rows of a table without dates to keep."""
        return self._set_aside(chunk, faults, _padding(chunk, np.ones(len(chunk), bool), None))

    def close(self, diagnostics: Diagnostics) -> None:
        """Report the rejected rows, or raise if they are the majority."""
        if self.count > self.kept:
            raise self._too_many()
        if self.count:
            diagnostics.rejected += self._rejected
            diagnostics.warnings.append(
                f"Rejected {count(self.count, 'row')} of {self.name}, such as {self._examples()[0]}."
            )

    def _set_aside(self, chunk: Chunk, faults: Faults, padding: np.ndarray) -> np.ndarray:
        overlong = chunk.frame.iloc[:, 0], chunk.row_ids.isin(chunk.overlong)
        faults = {"the row has more cells than the header": overlong} | faults
        bad = np.any([rows for _, rows in faults.values()], axis=0) & ~padding
        keep = ~(bad | padding)
        self.count += int(bad.sum())
        self.kept += int(keep.sum())
        too_many = self.count > max_unreadable(self.rows)
        if len(shown := np.flatnonzero(bad)[: 3 if too_many else None]):
            reasons = np.full(len(shown), "", object)
            for reason, (column, rows) in reversed(faults.items()):
                cells = text(column.iloc[shown[rows[shown]]])
                reasons[rows[shown]] = [reason.replace("{}", repr(c[:40]) if c else "a blank", 1) for c in cells]
            places = pd.DataFrame(map(chunk.input.place, chunk.row_ids[shown]), columns=["file", "line"])
            self._rejected.append(places.assign(reason=reasons))
        if too_many:
            raise self._too_many()
        return keep

    def _examples(self) -> list[str]:
        first = pd.concat(self._rejected[:3]).head(3)
        return [f"{file}, line {line}: {reason}" for file, line, reason in first.to_numpy()]

    def _too_many(self) -> InputError:
        return InputError(
            f"{self.count:,} of the {count(self.count + self.kept, 'row')} read from {self.name} cannot be "
            "understood, such as:\n  "
            + "\n  ".join(self._examples())
            + "\nMend them, check --time and --target, or say how they are written with --date-format or --decimal."
        )


def _padding(chunk: Chunk, suspects: np.ndarray, time: str | None) -> np.ndarray:
    """Which of these rows are empty, repeat the header or, in a table with dates, hold a total."""
    cells = pd.DataFrame({name: text(column[suspects]) for name, column in chunk.frame.items()}, dtype=object)
    header = [cells[name].str.lstrip("\ufeff").str.casefold() == name.strip().casefold() for name in cells]
    found = (cells == "").all(axis=1).to_numpy() | np.all(header, axis=0)
    if time:
        totals = {name: cells[name].isin([v for v in cells[name].unique() if TOTAL.search(v)]) for name in cells}
        # A mistyped date beside a product called Total is a row to reject.
        found |= totals[time] | (np.any(list(totals.values()), axis=0) & ~cells[time].str.contains(r"\d"))
    padding = np.zeros(len(suspects), bool)
    padding[suspects] = found
    return padding

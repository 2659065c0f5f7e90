"""`--where`: the rows that the user says are sales."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import NO, YES, distinct, normalized, tally, text_lookup
from shelfcast.ingest.sources.chunks import Batch, Input, Source
from shelfcast.ingest.sources.steps import Counts, Step, read_with, where_columns
from shelfcast.ingest.validate.columns import SHOWN, find

ANY = "*"
_MOST_SEEN = 1_000


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A row needs one of the `wanted` values, if there are any, and none of the `unwanted`."""

    column: str
    wanted: tuple[str, ...]
    unwanted: tuple[str, ...]

    def holds(self, column: pd.Series, counts: Counts) -> np.ndarray:
        codes, values = distinct(column)
        texts = text_lookup(values)
        present = tally(codes, len(texts)) > 0
        cells = _plain(texts)
        found = {typed: _matches(typed, cells, values) for typed in (*self.wanted, *self.unwanted)}
        counts.update(("found", self.column, typed) for typed, where in found.items() if present[where].any())
        if len(counts) < 10 * _MOST_SEEN:
            counts.update(("seen", self.column, cell) for cell in texts[present][:_MOST_SEEN])
        keep = np.any([found[typed] for typed in self.wanted] or [np.ones(len(texts), bool)], axis=0)
        for typed in self.unwanted:
            keep &= ~found[typed]
        return keep[codes]


@dataclass(frozen=True, kw_only=True)
class Where(Step):
    """A row must meet the condition on each column."""

    conditions: tuple[Condition, ...]
    proven: bool = False
    """Whether an earlier input has shown that the values exist, so that this one need not have them."""

    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        for batch in read_with(source, columns, [one.column for one in self.conditions]):
            rows = np.all([one.holds(batch.frame[one.column], counts) for one in self.conditions], axis=0)
            counts["kept", "", ""] += int(rows.sum())
            # The cells of a row that has too many are out of place, so it goes on to be rejected.
            yield batch.take(rows | batch.lines.isin(batch.overlong))

    def check(self, counts: Counts, file: str) -> None:
        """Raise for a value that no row has, which is likely mistyped, or if no row is left."""
        for one in () if self.proven else self.conditions:
            seen = sorted(cell for kind, column, cell in counts if (kind, column) == ("seen", one.column))
            lacking = [typed for typed in (*one.wanted, *one.unwanted) if not counts["found", one.column, typed]]
            if seen and lacking:
                hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(lacking[0], seen, 1))
                choices = ", ".join(cell[:SHOWN] or "(blank)" for cell in seen[:SHOWN]) + ", ..." * (len(seen) > SHOWN)
                raise InputError(
                    f"--where: no row of {file} has {lacking[0]!r} in {one.column!r}.{hint} Its values are: {choices}. "
                    "For several, give --where once for each."
                )
        if any(counts.values()) and not counts["kept", "", ""]:
            raise InputError(f"--where leaves no row of {file}: a row must meet the conditions on every column.")


def read_where(where: Sequence[str], table: Input) -> Where | None:
    by_column: dict[str, tuple[list[str], list[str]]] = {}
    for column, condition in zip(where_columns(where), where, strict=True):
        name, _, value = condition.partition("=")
        wanted, unwanted = by_column.setdefault(find("where", column, [table]), ([], []))
        (unwanted if name.endswith("!") else wanted).append(value.strip())
    conditions = tuple(
        Condition(column=name, wanted=tuple(wanted), unwanted=tuple(unwanted))
        for name, (wanted, unwanted) in by_column.items()
    )
    return Where(conditions=conditions) if conditions else None


def _plain(texts: Sequence[str] | np.ndarray) -> pd.Index:
    return normalized(pd.Index(texts, dtype=object)).str.casefold().str.replace(r"\s+", " ", regex=True)


def _matches(typed: str, cells: pd.Index, values: pd.Index) -> np.ndarray:
    """A lookup table of which cells equal the `typed` value, whatever the case, spaces, quotes or column type."""
    if typed == ANY:
        return np.ones(len(cells), bool)
    spellings = list(_plain([typed, typed.strip("'\"")]))
    if values.dtype.kind in "iuf" and pd.notna(number := pd.to_numeric(spellings[1], errors="coerce")):
        return np.append(values == number, False)
    if values.inferred_type == "boolean":
        spellings += ["true"] * (spellings[1] in YES) + ["false"] * (spellings[1] in NO)
    return cells.isin(spellings)

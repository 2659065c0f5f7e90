"""A table whose rows each name one series of a stored run, as those of stock and of open orders do."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.core.words import count, printable
from shelfcast.ingest.assemble.matching import first_doubtful, first_series, match
from shelfcast.ingest.parse.cells import compacted, text
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.numbers import infer_decimal, read_numbers
from shelfcast.ingest.parse.totals import blank_or_total, total_labels
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.validate.columns import SHOWN
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.rows import RowFilter

_NAMED = 5


def letters(heading: str) -> str:
    """A heading's letters and digits in lower case, so that `On Hand`, `on_hand` and `OnHand` are equal."""
    return re.sub(r"[\W_]+", "", heading.casefold()) or heading


def find_headings(table: Input, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, str]:
    """The table's heading for each of these names that it has. No column serves two, and the earlier name wins."""
    free, found = table.columns, {}
    for name in [*required, *optional]:
        alike = [column for column in dict.fromkeys(free) if letters(column) == letters(name)]
        exact = spelling(name, alike)
        if len(alike) > 1 and not (exact and sum(letters(name) == letters(one) for one in [*required, *optional]) > 1):
            raise InputError(f"{table.name} has both {alike[0]!r} and {alike[1]!r}: rename or remove one.")
        if alike:
            found[name] = exact or alike[0]
            free = [column for column in free if column != found[name]]
        elif name in required:
            raise InputError(
                f"{table.name} has no column {name!r}. It needs {', '.join(required)}, and has: "
                f"{', '.join(column[:SHOWN] for column in table.columns[:SHOWN]) or 'none'}."
            )
    return found


def read_rows(table: Input, headings: Mapping[str, str]) -> Chunk:
    """These columns under our names for them, without blank lines and repeated headers."""
    chunk = Chunk.stack(list(table.chunks(list(headings.values()))))
    if len(chunk.overlong):
        place = chunk.input.where(chunk.overlong[0])
        raise InputError(f"{place} has more cells than the header. Put a value that has a comma in quotes.")
    chunk = chunk.take(RowFilter(table.name, len(chunk)).undated(chunk, {}))
    return replace(chunk, frame=chunk.frame.set_axis(list(headings), axis=1))


def match_series(
    chunk: Chunk, keys: pd.DataFrame, figures: Sequence[str], diagnostics: Diagnostics
) -> tuple[Chunk, np.ndarray]:
    """The rows that name a series, and each one's place in `keys`, which are the run's ids.

    Totals are left out, and so are titles and notes, which have nothing in the columns of `figures`.
    """
    ids = list(keys)
    ours, theirs, _ = match(keys, chunk.frame, ids)
    if len(stray := np.flatnonzero(theirs < 0)):
        cells = pd.DataFrame({name: text(column) for name, column in chunk.frame.iloc[stray].items()})
        idle = blank_or_total(cells[ids]) | ((cells[list(figures)] == "").all(axis=1).to_numpy() & bool(figures))
        for name in ids:
            known = pd.unique(text(keys[name]))
            idle |= cells[name].isin(total_labels(np.union1d(known, cells[name])).keys() - set(known)).to_numpy()
        if not idle.all():
            raise _unknown(chunk.take(stray[~idle]), keys)
        diagnostics.warnings.append(
            f"Left out {count(len(stray), 'row')} with a total, a note or no id, such as {chunk.where(stray[0])}."
        )
        chunk, theirs = chunk.take(theirs >= 0), theirs[theirs >= 0]
    if doubt := first_doubtful(keys, ours, theirs):
        row, either = doubt
        raise InputError(f"{chunk.where(row)} could be {either}. Give the ids as text, with their zeros.")
    return chunk, first_series(ours, theirs)


def _unknown(chunk: Chunk, keys: pd.DataFrame) -> InputError:
    ids = list(keys)
    first = np.flatnonzero(~chunk.frame.duplicated(ids))
    lines = [f"{chunk.where(row)}: {printable(describe(chunk.frame, row, ids), 200)}" for row in first[:_NAMED]]
    return InputError(
        f"{chunk.name} has {count(len(first), 'series')} that the run does not know"
        + (", such as:\n  " if len(first) > _NAMED else ":\n  ")
        + "\n  ".join(lines)
        + f"\nSpell the ids as the sales do ({printable(describe(keys, 0, ids), 200)}), or remove the rows. "
        "A series with no sales yet needs forecast --new-series."
    )


def numbers(chunk: Chunk, name: str, decimal: str | None, parse: Callable[[Any], Any] | None = None) -> np.ndarray:
    """A column's values, NaN where it is blank. `parse` is the parser of the option that the column stands for."""
    column = compacted(chunk.frame[name])
    decimal = decimal or infer_decimal(column.value_counts(), f"{chunk.name}, column {name!r}")
    values, unreadable = read_numbers(column, decimal)

    def fault(rows: np.ndarray, wanted: object) -> InputError:
        row = int(rows.argmax())
        return InputError(f"{chunk.where(row)}: {name} cannot be {text(column)[row][:SHOWN]!r}. It takes {wanted}.")

    if unreadable.any():
        raise fault(unreadable, "a number, with no unit")
    if parse is None:
        return values.astype(float)
    codes, distinct = pd.factorize(values.astype(float))
    parsed = []
    for code, value in enumerate(distinct.tolist()):
        try:
            parsed.append(parse(int(value) if value.is_integer() else value))
        except ValueError as wanted:
            raise fault(codes == code, wanted) from None
    return np.array([*parsed, np.nan])[codes]

"""The ids of each series, and the attributes that must be constant within it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import labels, text
from shelfcast.ingest.sources.chunks import Chunk


def describe_series(chunk: Chunk, ids: Sequence[str], attributes: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """The series' keys and hashes, in the order of the hashes."""
    groups, members, hashes = chunk.series(ids)
    keys = pd.DataFrame({name: chunk.plain(name, members) for name in ids}, index=pd.RangeIndex(len(members)))
    for name in attributes:
        if name in chunk.frame:
            keys[name], conflict = constant(chunk, name, groups, len(keys))
            if conflict:
                raise not_constant(chunk, name, conflict)
    order = np.argsort(hashes)
    return keys.take(order).reset_index(drop=True), hashes[order]


def constant(chunk: Chunk, name: str, groups: np.ndarray, count: int) -> tuple[pd.Series, tuple[int, int] | None]:
    """A column's value in each group, ignoring blanks. Also two rows of a group that disagree, if any do."""
    codes, texts = labels(chunk.frame[name])
    given = (texts != "")[codes]
    rows = np.arange(len(groups), dtype=np.int32)
    member = np.zeros(count, np.int32)
    member[groups] = rows
    if not given.all():
        member[groups[given]] = rows[given]
    differs = (codes[member][groups] != codes) & given
    row = int(differs.argmax())
    return chunk.plain(name, member), (row, int(member[groups[row]])) if differs[row] else None


def not_constant(chunk: Chunk, name: str, rows: tuple[int, int]) -> InputError:
    """The error for an attribute that varies within a series."""
    first, second = sorted(rows)
    one, other = text(chunk.frame[name].iloc[[first, second]])
    return InputError(
        f"{name!r} must be constant within a series, but one has {one!r} ({chunk.where(first)}) and {other!r} "
        f"({chunk.where(second)}). Mend the rows, add the column to --id, or take it out of --attributes and --totals."
    )


def describe(keys: pd.DataFrame, row: int, ids: Sequence[str]) -> str:
    """A series, for a message."""
    return ", ".join(f"{name}={text(keys[name].iloc[[row]])[0]}" for name in ids) or "the series"

"""Which series each row belongs to, and what is constant within one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shelfcast.errors import InputError
from shelfcast.read.cells import labels, legible, text
from shelfcast.read.table import Table


def describe_series(table: Table, ids: Sequence[str], attributes: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """The series' keys and hashes, in the order of the hashes."""
    groups, members, hashes = table.series(ids)
    keys = pd.DataFrame({name: table.plain(name, members) for name in ids}, index=pd.RangeIndex(len(members)))
    for name in attributes:
        if name in table.frame:
            keys[name], conflict = constant(table, name, groups, len(keys))
            if conflict:
                raise varies(table, name, conflict)
    order = np.argsort(hashes)
    return keys.take(order).reset_index(drop=True), hashes[order]


def constant(table: Table, name: str, groups: np.ndarray, count: int) -> tuple[pd.Series, tuple[int, int] | None]:
    """A column's value in each group, where blanks give way. Also two rows of a group that disagree, if any do."""
    codes, texts = labels(table.frame[name])
    given = (texts != "")[codes]
    rows = np.arange(len(groups), dtype=np.int32)
    member = np.zeros(count, np.int32)
    member[groups] = rows
    if not given.all():
        member[groups[given]] = rows[given]
    differs = (codes[member][groups] != codes) & given
    row = int(differs.argmax())
    return table.plain(name, member), (row, int(member[groups[row]])) if differs[row] else None


def varies(table: Table, name: str, rows: tuple[int, int]) -> InputError:
    """The error for an attribute that is not one."""
    first, second = sorted(rows)
    one, other = text(table.frame[name].iloc[[first, second]])
    return InputError(
        f"{name!r} must be constant within a series, but one has {one!r} ({table.where(first)}) and {other!r} "
        f"({table.where(second)}). Mend the rows, add the column to --id, or take it out of --attributes and --totals."
    )


def describe(keys: pd.DataFrame, row: int, ids: Sequence[str]) -> str:
    """A series, for a message."""
    return ", ".join(f"{name}={text(keys[name].iloc[[row]])[0]}" for name in ids) or "the series"


def comparable(ours: pd.Series, theirs: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Texts by which two tables' ids match: ours by row, then their codes and a lookup table for those."""
    (our_codes, our_texts), (codes, texts) = labels(ours), labels(theirs)
    sides = [pd.Index(our_texts), pd.Index(texts)]
    if _is_numeric(ours) != _is_numeric(theirs):
        # The side that holds numbers has lost the zeros of 007.
        sides = [side.str.replace(r"^0+(?=\d+$)", "", regex=True) for side in sides]
    if legible(sides[0]).nunique() == sides[0].nunique():
        sides = [legible(side) for side in sides]
    return sides[0].to_numpy()[our_codes], codes, sides[1].to_numpy()


def _is_numeric(column: pd.Series) -> bool:
    return (column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column).dtype.kind in "iuf"


def match(keys: pd.DataFrame, frame: pd.DataFrame, on: Sequence[str]) -> tuple[np.ndarray, np.ndarray, int]:
    """Group the series by some of their keys. Gives each series' group, each row's (-1 for none), and how many."""
    ours, theirs, count = np.zeros(len(keys), np.int64), np.zeros(len(frame), np.int64), 1
    for name in on:
        our_texts, codes, texts = comparable(keys[name], frame[name])
        our_codes, values = pd.factorize(our_texts)
        their_codes = pd.Index(values).get_indexer(texts)[codes]
        ours, pairs = pd.factorize(ours * len(values) + our_codes)
        lost = (theirs < 0) | (their_codes < 0)
        theirs, count = pd.Index(pairs).get_indexer(np.where(lost, -1, theirs * len(values) + their_codes)), len(pairs)
    return ours, theirs, count

"""Columns as codes into their distinct values, so that each value is looked at once."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def fold(name: str) -> str:
    """A column's name as it is matched."""
    return name.strip().casefold()


def spelling(name: str, columns: Sequence[str]) -> str | None:
    """The column that goes by this name, if any."""
    return name if name in columns else next((column for column in columns if fold(column) == fold(name)), None)


def legible(texts: pd.Index) -> pd.Index:
    """Texts without the differences that nobody can see: outer spaces, kinds of space, and ways to encode an accent."""
    return texts.str.normalize("NFC").str.replace("[\xa0\u202f\0]", " ", regex=True).str.strip()


def distinct(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's code, and the values. A null has the code -1, so a lookup table ends with the entry for nulls."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.cat.categories
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuM" and len(column) > 1:
        # In a sorted table, values come in runs or in cycles. Comparing neighbours is far cheaper than hashing.
        raw = column.to_numpy().view(f"u{column.dtype.itemsize}")
        changes = raw[1:] != raw[:-1]
        if np.count_nonzero(changes) < len(raw) / 8:
            starts = np.flatnonzero(np.append(True, changes))
            codes, values = pd.factorize(column.iloc[starts])
            return codes.astype(np.int32).repeat(np.diff(starts, append=len(raw))), values
        cycle = int((raw[1:] == raw[0]).argmax()) + 1
        if len(raw) % cycle == 0 and np.array_equal(raw[cycle:], raw[:-cycle]):
            codes, values = pd.factorize(column.iloc[:cycle])
            return np.tile(codes.astype(np.int32), len(raw) // cycle), values
    try:
        return pd.factorize(column)
    except TypeError:  # Lists and dicts have no hash.
        return pd.factorize(column.astype(str))


def tally(codes: np.ndarray, size: int) -> np.ndarray:
    """How many rows have each code of a lookup table."""
    counts = np.zeros(size, np.int64)
    np.add.at(counts, codes, 1)
    return counts


def as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.tzinfo is None:
        return str(value).removesuffix(" 00:00:00")
    # One blank turns a column of integers into floats.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def spell(values: pd.Index) -> np.ndarray:
    """A lookup table of distinct values as text, the same whatever their dtype."""
    plain = values.inferred_type in ("string", "integer") and not values.hasnans
    return np.array([*map(str if plain else as_text, values.tolist()), ""], dtype=object)


def sample(column: pd.Series) -> np.ndarray:
    """Enough of a column's distinct values, as text, to tell what it holds."""
    return spell(distinct(column)[1][:1000])


def labels(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code, and the texts: values that are spelled alike share a code, and a blank is the empty text."""
    codes, values = distinct(column)
    merged, texts = pd.factorize(spell(values))
    return (codes if len(texts) > len(values) else merged.astype(np.int32)[codes]), texts


def text(column: pd.Series) -> np.ndarray:
    """Each row as text."""
    codes, values = distinct(column)
    return spell(values)[codes]


def group(columns: Iterable[tuple[np.ndarray, int]], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of (codes, how many there are). Gives each row's group, and a row of each group."""
    groups: NDArray[Any] = np.zeros(rows, np.int32)
    size = 1
    for codes, count in columns:
        if size > 1:
            # Code -1 is the last one, as in every lookup table.
            groups = np.multiply(groups, count, dtype=np.int32 if size * count < 2**31 else np.int64)
            groups += codes
            groups[codes < 0] += count
        else:
            groups = codes
        size *= count
        if size > 4 * rows:
            groups, seen = pd.factorize(groups)
            size = len(seen)
        elif groups is codes and codes.min(initial=0) < 0:
            groups = np.arange(count, dtype=np.int32)[codes]
    member = np.full(size, -1, np.int32)
    member[groups.astype(np.intp, copy=False)] = np.arange(rows, dtype=np.int32)
    used = member >= 0
    if not used[: used.sum()].all():
        groups = (used.cumsum(dtype=np.int32) - 1)[groups]
    return groups, member[used]


def group_by(frame: pd.DataFrame, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """`group` by the text of these columns."""
    coded = (labels(frame[name]) for name in names)
    return group(((codes, len(texts)) for codes, texts in coded), len(frame))


def fingerprints(frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """(rows,) uint64: a hash of these columns' text, the same in every process and whatever their dtype."""
    hashes = np.zeros(len(frame), np.uint64)
    for name in names:
        codes, values = distinct(frame[name])
        hashes = pd.util.hash_array(hashes) + pd.util.hash_array(spell(values), categorize=False)[codes]
    return hashes


def mixed(*columns: np.ndarray) -> np.ndarray:
    """(rows,) uint64: a hash of these columns of numbers."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        hashes = pd.util.hash_array(hashes + pd.util.hash_array(values)) + np.uint64(1)
    return hashes

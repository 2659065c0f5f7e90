"""Numbering and hashing rows by the values of some columns."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from shelfcast.ingest.parse.cells import arrow_lookup, bytes_of, casts_to_text, distinct, labels, text_lookup

Rows = dict[str, np.ndarray]
"""Columns of equal length."""

_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


def group(columns: Iterable[tuple[np.ndarray, int]], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of (codes, how many there are). Gives each row's group, and a row of each group."""
    groups: NDArray[Any] = np.zeros(rows, np.int32)
    size = 1
    for codes, count in columns:
        if size > 1:
            # Code -1 is the last one, as in every lookup table.
            groups = np.multiply(groups, count, dtype=np.int32 if size * count < 2**31 else np.int64)
            groups += codes
            if codes.min(initial=0) < 0:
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


def hash_texts(frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """(rows,) uint64: a hash of these columns' text, the same in every process and whatever their dtype."""
    hashes = np.zeros(len(frame), np.uint64)
    for name in names:
        codes, values = distinct(frame[name])
        hashes = pd.util.hash_array(hashes) + pd.util.hash_array(text_lookup(values), categorize=False)[codes]
    return hashes


def hash_cells(frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """As `hash_texts`, but quick where most cells differ."""
    hashes = np.zeros(len(frame), np.uint64)
    for name in names:
        if casts_to_text(column := frame[name]):
            own = _hash_bytes(arrow_lookup(pd.Index(column)))[:-1]
        else:
            codes, values = distinct(column)
            own = _hash_bytes(arrow_lookup(values))[codes]
        hashes = hash_numbers(own, start=hashes)
    return hashes


def _hash_bytes(texts: pa.Array) -> np.ndarray:
    """Hash each text, taking eight bytes of all of them at a time."""
    offsets, content = bytes_of(texts)
    padded = np.append(content, np.zeros(8, np.uint8))
    words = np.ndarray(len(content) + 1, "<u8", padded, strides=(1,))
    starts, left = offsets[:-1], np.diff(offsets)
    hashes = hash_numbers(left)
    rows = np.arange(len(texts))
    while len(rows):
        hashes[rows] = pd.util.hash_array(hashes[rows] + (words[starts] & _FIRST_BYTES[np.minimum(left, 8)]))
        longer = left > 8
        rows, starts, left = rows[longer], starts[longer] + 8, left[longer] - 8
    return hashes


def hash_numbers(*columns: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """(rows,) uint64: a hash of these columns of numbers, and of those whose hash is the `start`."""
    hashes = np.ones(len(columns[0]), np.uint64) if start is None else start
    for values in columns:
        hashes = pd.util.hash_array(hashes + values.view(f"u{values.itemsize}"))
    return hashes


def repeated(hashes: np.ndarray) -> np.ndarray:
    """Which rows have the value of an earlier one, where few do. Sorting is several times as fast as a hash table."""
    ordered = np.sort(hashes)
    found = np.zeros(len(hashes), bool)
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        rows = np.flatnonzero(pd.Series(hashes, copy=False).isin(twice))
        found[rows] = pd.Series(hashes[rows]).duplicated()
    return found


def contains(ascending: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Which of the `hashes` are in the sorted array `ascending`."""
    if not len(ascending):
        return np.zeros(len(hashes), bool)
    return ascending[np.searchsorted(ascending, hashes).clip(max=len(ascending) - 1)] == hashes

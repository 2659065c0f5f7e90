"""Series that share the values of some key columns: a store, a category, the whole chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from shelfcast.core.arrays import sum_by

Key = TypeVar("Key")


CHAIN = ""
"""The name of a made-up key column that has one value, so that its only group is the whole chain."""

GroupIds = dict[str, np.ndarray]
"""uint64 ids by key column. Series that agree in a column have the same id, in whichever block they are."""


def ids_by_column(keys: pd.DataFrame) -> GroupIds:
    """Hash each key column's values as text, since Parquet may change the type of a column with blanks."""
    ids = {CHAIN: np.zeros(len(keys), np.uint64)}
    for column, values in keys.items():
        texts = values.astype(str).mask(values.isna(), "")
        texts = texts.str.removesuffix(".0") if values.dtype.kind == "f" and len(values) else texts
        ids[column] = pd.util.hash_array(texts.to_numpy(), categorize=False)
    return ids


def combined(ids: GroupIds, columns: Sequence[str]) -> np.ndarray:
    """(series,): equal for series that agree in all these columns."""
    groups = ids[CHAIN]
    for column in columns:
        groups = groups * np.uint64(1_000_003) + ids[column]
    return groups


def group_ids(keys: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    return combined(ids_by_column(keys[list(columns)]), columns)


@dataclass(frozen=True, eq=False)
class Sums:
    """Arrays summed by group. Blocks make them, and they add up to the chain's."""

    ids: np.ndarray
    """(groups,), ascending."""
    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, ids: np.ndarray, **arrays: np.ndarray) -> Self:
        distinct, groups = np.unique(ids, return_inverse=True)
        return cls(distinct, {name: sum_by(values, groups, len(distinct)) for name, values in arrays.items()})

    @classmethod
    def among(cls, known: np.ndarray, ids: np.ndarray, **arrays: np.ndarray) -> Self:
        """As `of`, but only for the `known` groups."""
        rows = places(known, ids) >= 0
        return cls.of(ids, **arrays) if rows.all() else cls.of(ids[rows], **{k: v[rows] for k, v in arrays.items()})

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0].arrays}
        return cls.of(np.concatenate([part.ids for part in parts]), **arrays)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]


def large_groups(keys: pd.DataFrame, columns: Sequence[str], least: int) -> GroupIds:
    """The ascending ids of the chain, and of each column's groups of at least `least` series.

    Small groups are left out because their number, and so the memory for their sums, grows with the chain.
    """
    found = {CHAIN: np.zeros(1, np.uint64)}
    for column in columns:
        ids, counts = np.unique(group_ids(keys, [column]), return_counts=True)
        if (counts >= least).any():
            found[column] = ids[counts >= least]
    return found


def add_levels(parts: Sequence[Mapping[Key, Sums]]) -> dict[Key, Sums]:
    """Add up the blocks' sums, key by key."""
    return {level: Sums.add([part[level] for part in parts]) for level in parts[0]}


def add_figures(parts: Sequence[Mapping[Key, float]]) -> dict[Key, float]:
    """Add up the blocks' numbers, key by key."""
    return {name: sum(float(part[name]) for part in parts) for name in parts[0]}


@dataclass(frozen=True, eq=False)
class ByGroup:
    """A row of values for each of some groups."""

    ids: np.ndarray
    """(groups,), ascending."""
    values: np.ndarray

    def of(self, ids: np.ndarray) -> np.ndarray:
        """Each series' row; zeros for a group that has none."""
        rows = places(self.ids, ids)
        return self.values[rows] * (rows >= 0)[:, None]


def places(known: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Where each id is among the ascending `known`; -1 if it is not there."""
    if not len(known):
        return np.full(len(ids), -1)
    found = np.searchsorted(known, ids).clip(max=len(known) - 1)
    return np.where(known[found] == ids, found, -1)

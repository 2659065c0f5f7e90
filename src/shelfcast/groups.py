"""Series that share the values of some key columns: a store, a category, the whole chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from shelfcast.arrays import sum_by

Key = TypeVar("Key")


def group_ids(keys: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """(series,) uint64: equal for series that agree in these columns, in whichever block they are."""
    ids = np.zeros(len(keys), np.uint64)
    for column in columns:
        ids = ids * np.uint64(1_000_003) + pd.util.hash_array(keys[column].astype(str).to_numpy(), categorize=False)
    return ids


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
    def add(cls, parts: Sequence[Self]) -> Self:
        arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0].arrays}
        return cls.of(np.concatenate([part.ids for part in parts]), **arrays)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]


def add_levels(parts: Sequence[Mapping[Key, Sums]]) -> dict[Key, Sums]:
    return {level: Sums.add([part[level] for part in parts]) for level in parts[0]}


def add_figures(parts: Sequence[Mapping[Key, float]]) -> dict[Key, float]:
    return {name: sum(float(part[name]) for part in parts) for name in parts[0]}


def places(known: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Where each id is among the ascending `known`; -1 if it is not there."""
    if not len(known):
        return np.full(len(ids), -1)
    found = np.searchsorted(known, ids).clip(max=len(known) - 1)
    return np.where(known[found] == ids, found, -1)

"""The series of a stored run and of a later input, as one list."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import places
from shelfcast.ingest.assemble.attributes import add_attributes
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.assemble.matching import first_doubtful, first_series, match
from shelfcast.ingest.assemble.new_series import extended, with_new_series
from shelfcast.ingest.assemble.successors import Successors
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.grouping import hash_texts


def _found(
    stored: pd.DataFrame, hashes: np.ndarray, new: pd.DataFrame, new_hashes: np.ndarray, file: str
) -> np.ndarray:
    """Each new series' place among the stored ones, or -1. A file that holds numbers has lost the zeros of 007."""
    order = np.argsort(hashes)
    rows = np.append(order, -1)[places(hashes[order], new_hashes)]
    if len(rest := np.flatnonzero(rows < 0)):
        ours, theirs, _ = match(stored, new.iloc[rest], list(stored))
        if doubt := first_doubtful(stored, ours, theirs):
            raise InputError(f"{file} has a series that could be {doubt[1]}. Give the ids as text, with their zeros.")
        rows[rest] = first_series(ours, theirs)
    return rows


def _restated(stored: pd.Series, rows: np.ndarray, stated: pd.Series) -> pd.Series:
    """An attribute, with the values that are now given for these rows."""
    differs = (text(stated) != "") & (text(stated) != text(stored)[rows])
    if not differs.any():
        return stored
    values = stored.to_numpy(object, copy=True)
    values[rows[differs]] = stated.to_numpy(object)[differs]
    found = pd.Series(values).infer_objects()
    return found.where(found.isna(), text(found)) if found.dtype == object else found


def _with_attributes(keys: pd.DataFrame, joins: Sequence[Join], settings: Settings) -> pd.DataFrame:
    """The keys with the joined tables' attributes. A list wins over what is stored, and a plan only fills blanks."""
    for join in (join for join in joins if join.dates is None):
        for name in (name for name in settings.attributes if name in join.keys):
            # A table that has several values for a series is matched on the column, and does not give it.
            with suppress(InputError):
                stated = add_attributes(keys.drop(columns=name), [join], settings)[name]
                keys = keys.assign(**{name: _restated(keys[name], np.arange(len(keys)), stated)})
    return add_attributes(keys, joins, settings)


@dataclass(frozen=True, eq=False, kw_only=True)
class Roll:
    """All the series after an update, by block and then by hash. A new one joins the block that its hash falls in."""

    keys: pd.DataFrame
    hashes: np.ndarray
    blocks: list[slice]
    successors: Successors | None
    named: np.ndarray
    """The place of each of the input's series."""
    joining: np.ndarray
    """The places of the series that the run did not have."""

    @classmethod
    def of(
        cls,
        stored: pd.DataFrame,
        by_block: Sequence[np.ndarray],
        new: pd.DataFrame,
        new_hashes: np.ndarray,
        joins: Sequence[Join],
        settings: Settings,
        file: str,
        linked: Callable[[pd.DataFrame], tuple[Successors | None, pd.DataFrame]],
    ) -> Self:
        """`by_block` has the stored series' hashes. `linked` is `Successors.read` for some keys."""
        ids, hashes = list(settings.id or ()), np.concatenate(by_block)
        keys, rows = stored, _found(stored[ids], hashes, new, new_hashes, file)
        if len(unknown := np.flatnonzero(rows < 0)):
            joining = new[ids].iloc[unknown].reset_index(drop=True)
            keys = pd.DataFrame({name: extended(stored, joining, name) for name in stored})
            rows[unknown] = len(stored) + np.arange(len(unknown))
        keys = keys.assign(**{name: _restated(keys[name], rows, new[name]) for name in new if name not in ids})
        if settings.new_series and ids and any(set(ids) <= set(join.keys) for join in joins):
            keys = with_new_series(keys, joins, ids)
        successors, keys = linked(_with_attributes(keys, joins, settings))

        added = hash_texts(keys[len(stored) :], ids)
        numbers, ascending = np.arange(len(by_block)).repeat([len(one) for one in by_block]), np.argsort(hashes)
        neighbours = ascending[np.searchsorted(hashes[ascending], added).clip(max=len(hashes) - 1)]
        numbers, hashes = np.append(numbers, numbers[neighbours]), np.append(hashes, added)
        order = np.lexsort([hashes, numbers])
        moved = np.argsort(order)
        return cls(
            keys=keys.take(order).reset_index(drop=True),
            hashes=hashes[order],
            blocks=[slice(*ends) for ends in pairwise([0, *np.bincount(numbers).cumsum().tolist()])],
            successors=successors,
            named=moved[rows],
            joining=moved[len(stored) :],
        )

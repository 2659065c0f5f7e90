"""A result's tables as its user gets them."""

from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import COVER_LABELS, own_name
from shelfcast.store.parts import StoredTable, Tables, read_whole
from shelfcast.tables.layout import joined_by_ids


def _differs(copy: pd.DataFrame, stored: pd.DataFrame) -> bool:
    """Another order of the rows, or a further column, contradicts nothing."""
    if len(copy) != len(stored) or not set(stored) <= set(copy):
        return True
    if (copy := copy[list(stored)]).equals(stored):
        return False
    ours, theirs = (np.sort(pd.util.hash_pandas_object(frame.astype(str), index=False)) for frame in (stored, copy))
    return bool((ours != theirs).any())


class Copies(Tables):
    """No edit of one reaches what is stored."""

    def __init__(self, stored: dict[str, StoredTable], info: dict[str, Any]) -> None:
        super().__init__(stored)
        self._info, self._ids = info, list(info["settings"]["id"] or ())

    def edited(self) -> list[str]:
        return [name for name, frame in self._read.items() if _differs(frame, self._load(name))]

    def _load(self, name: str) -> pd.DataFrame:
        frame = super()._load(name)
        if name == "cover":
            # An exported cover travels alone, so it has dates and a status. As a DataFrame it is there to be summed.
            return frame.drop(columns=[own_name(label, self._ids) for label in COVER_LABELS], errors="ignore")
        if name == "changes" and "changes_from" in self._info:
            return self._with_fitted_changes(frame)
        return frame.copy()

    def _with_fitted_changes(self, revised: pd.DataFrame) -> pd.DataFrame:
        """An update without a refit stores only those from the period `changes_from` on."""
        fitted = read_whole(self.stored["fitted_changes"])
        first = read_whole(self.stored["periods"]).date[self._info["changes_from"]]
        return joined_by_ids([fitted[fitted[self._info["settings"]["time"]] < first], revised], self._ids)

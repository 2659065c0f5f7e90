"""What the results of all commands share: tables, a record and a page, which are saved and loaded together."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from shelfcast.core.errors import InputError
from shelfcast.core.paths import locate
from shelfcast.core.schema import EXPORTS
from shelfcast.store.folder import claim, commit
from shelfcast.store.parts import Parts, StoredTable, Tables, whole


def table(command: str, name: str) -> Any:
    about = f"A DataFrame with a row for {EXPORTS[command][name].row}."
    return property(lambda result: result._handed_out(name), doc=about)


def _edited(copy: pd.DataFrame, stored: pd.DataFrame) -> bool:
    """Another order of the rows, or a further column, contradicts nothing."""
    if len(copy) != len(stored) or not set(stored) <= set(copy):
        return True
    ours, theirs = (pd.util.hash_pandas_object(frame[list(stored)], index=False) for frame in (stored, copy))
    return bool((ours.sort_values().to_numpy() != theirs.sort_values().to_numpy()).any())


class Stored(ABC):
    """Tables as pandas DataFrames, each read when it is first used. `info` is what `run.json` holds."""

    def __init__(self, tables: Mapping[str, StoredTable], info: dict[str, Any]) -> None:
        self.tables, self.info = Tables(tables), info
        self._copies: dict[str, pd.DataFrame] = {}

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"warning: {warning}" for warning in self.warnings)])

    @abstractmethod
    def summary(self) -> str:
        """One screen of text."""

    @abstractmethod
    def report(self) -> str:
        """The text of `report.html`."""

    @property
    def warnings(self) -> list[str]:
        return self.info["warnings"]

    def _handed_out(self, name: str) -> pd.DataFrame | None:
        """The user's own copy, so that no edit of it reaches the pages or a later answer."""
        if name not in self._copies and (stored := self.tables.stored.get(name)) is not None:
            self._copies[name] = whole(stored).copy()
        return self._copies.get(name)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables, the report and the stored run. An earlier run there stays whole until it is replaced."""
        for name, copy in self._copies.items():
            if _edited(copy, whole(self.tables.stored[name])):
                raise InputError(
                    f"The table {name!r} has been edited, so the other tables would contradict it. Write it to a file "
                    f"of your own, as with result.{name}.to_csv(...), or save first and edit a copy."
                )
        with claim(place := locate(folder)) as run:
            self.commit(place, run)

    def commit(self, folder: Path, run: Path) -> None:
        """`save`, for whoever has claimed the folder."""
        stored = commit(folder, run, self.tables.stored, self.info, self.report)
        # Parts that were in this folder have just been replaced.
        for name, table in self.tables.stored.items():
            if isinstance(table, Parts) and not all(isinstance(p, pa.Table) or p.exists() for p in table.parts):
                self.tables.stored[name] = stored[name]
        vars(self).pop("dataset", None)

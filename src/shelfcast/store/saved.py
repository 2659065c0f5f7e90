"""What the results of all commands share: tables, a record and a page, which are saved and loaded together."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shelfcast.core.paths import locate
from shelfcast.core.schema import EXPORTS
from shelfcast.store.folder import claim, commit
from shelfcast.store.parts import Parts, Table, Tables


def table(command: str, name: str) -> Any:
    about = f"A DataFrame with a row for {EXPORTS[command][name].row}."
    return property(lambda result: result.tables.get(name), doc=about)


class Stored(ABC):
    """Tables as pandas DataFrames, each read when it is first used. `info` is what `run.json` holds."""

    def __init__(self, tables: Mapping[str, Table], info: dict[str, Any]) -> None:
        self.tables, self.info = Tables(tables), info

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

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables, the report and the stored run. An earlier run there stays whole until it is replaced."""
        with claim(place := locate(folder)) as run:
            self.commit(place, run)

    def commit(self, folder: Path, run: Path) -> None:
        """`save`, for whoever has claimed the folder."""
        stored = commit(folder, run, self.tables.stored, self.info, self.report)
        # Parts that were in this folder have just been replaced.
        if any(isinstance(t, Parts) and not t.paths[0].exists() for t in self.tables.stored.values()):
            self.tables.stored |= stored
            vars(self).pop("dataset", None)

"""What the results of all commands share: tables, a record and a page, which are saved and loaded together."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from shelfcast.core.errors import InputError
from shelfcast.core.paths import locate
from shelfcast.core.schema import EXPORTS
from shelfcast.store.copies import Copies
from shelfcast.store.exports import Writers
from shelfcast.store.folder import claim, commit
from shelfcast.store.parts import Parts, StoredTable, Tables


def table(command: str, name: str) -> Any:
    about = f"A DataFrame with a row for {EXPORTS[command][name].row}."
    return property(lambda result: result.tables.get(name), doc=about)


class Stored(ABC):
    """Tables as pandas DataFrames, each read when it is first used. `info` is what `run.json` holds."""

    def __init__(self, tables: Mapping[str, StoredTable], info: dict[str, Any]) -> None:
        self.info = info
        self._tables = Tables(dict(tables))
        self.tables = Copies(self._tables.stored, info)

    def __repr__(self) -> str:
        try:
            return "\n".join([self.summary(), *(f"warning: {warning}" for warning in self.warnings)])
        except InputError as error:
            return str(error)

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
        for name in self.tables.edited():
            raise InputError(
                f"The table {name!r} has been edited, so the other tables would contradict it. Write it to a file "
                f"of your own, as with result.{name}.to_csv(...), or save first and edit a copy."
            )
        with claim(place := locate(folder)) as run:
            self._check_saving(place)
            self.commit(place, run)

    def _check_saving(self, folder: Path | None) -> None:  # noqa: B027
        """Refuse a folder in which this result would replace more than it has itself."""

    def commit(self, folder: Path, run: Path, writers: Writers | None = None) -> None:
        """`save`, for whoever has claimed the folder."""
        stored = commit(folder, run, self.tables.stored, self.info, self.report, writers)
        # Parts that were in this folder have just been replaced.
        for name, table in self.tables.stored.items():
            if isinstance(table, Parts) and not all(isinstance(p, pa.Table) or p.exists() for p in table.parts):
                self.tables.stored[name] = stored[name]
        for cached in ("dataset", "_run"):
            vars(self).pop(cached, None)

"""The result of a run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from shelfcast.lazy import cached_property
from shelfcast.run.folder import claim, commit, read_run
from shelfcast.run.parts import Parts, Table, Tables, frames
from shelfcast.run.summary import summarise
from shelfcast.schema import COLUMNS, TABLES, own_name, quantile_names, user_columns
from shelfcast.storage import locate

if TYPE_CHECKING:
    import xarray as xr


def _table(name: str) -> Any:
    return property(lambda result: result.tables.get(name), doc=f"A DataFrame with a row for {TABLES[name].row}.")


class Result:
    """A run's tables as pandas DataFrames, each read when it is first used. `info` is what `run.json` holds."""

    forecast: pd.DataFrame = _table("forecast")
    totals: pd.DataFrame = _table("totals")
    series: pd.DataFrame = _table("series")
    backtest: pd.DataFrame = _table("backtest")
    accuracy: pd.DataFrame = _table("accuracy")
    changes: pd.DataFrame = _table("changes")
    cover: pd.DataFrame | None = _table("cover")
    importance: pd.DataFrame = _table("importance")
    rejected: pd.DataFrame = _table("rejected")

    def __init__(self, tables: Mapping[str, Table], info: dict[str, Any]) -> None:
        self.tables, self.info = Tables(tables), info

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """One screen of text: what was read, how accurate the backtest was, and what needs a look."""
        parts = (
            (part[self._ids], part.drop(columns=self._ids).rename(columns=self._plain_names))
            for part in frames(self.tables.stored["series"])
        )
        return summarise(self.info, self.accuracy, parts)

    @property
    def warnings(self) -> list[str]:
        return self.info["warnings"]

    @cached_property
    def dataset(self) -> "xr.Dataset":
        """The forecast and its quantiles by (series, time), with the ids as coordinates along `series`."""
        from shelfcast.run.dataset import as_dataset  # xarray takes a second to import.

        names = {plain: own for own, plain in self._plain_names.items()}
        return as_dataset(self.tables.stored, self.info["settings"], names)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables and the stored run. An earlier run there stays whole until this one replaces it."""
        with claim(place := locate(folder)) as run:
            self.commit(place, run)

    def commit(self, folder: Path, run: Path) -> None:
        """`save`, for whoever has claimed the folder."""
        stored = commit(folder, run, self.tables.stored, self.info)
        # Parts that were in this folder have just been replaced.
        if any(isinstance(t, Parts) and not t.paths[0].exists() for t in self.tables.stored.values()):
            self.tables.stored |= stored
            vars(self).pop("dataset", None)

    @property
    def _ids(self) -> list[str]:
        return self.info["settings"]["id"] or []

    @property
    def _plain_names(self) -> dict[str, str]:
        """Our columns' names as they are in the tables, to their names in the schema."""
        quantiles = quantile_names(self.info["settings"]["quantiles"])
        return {own_name(name, self._taken): name for name in (*COLUMNS, *quantiles)}

    @property
    def _taken(self) -> set[str]:
        settings = self.info["settings"]
        return user_columns(self._ids, settings["time"], settings["totals"])


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a run that `shelfcast forecast` or `Result.save` wrote."""
    return Result(*read_run(locate(folder)))

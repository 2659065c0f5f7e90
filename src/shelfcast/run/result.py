"""The result of a run."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from shelfcast.run.folder import read_run, write_run
from shelfcast.run.summary import summarise
from shelfcast.schema import COLUMNS, TABLES, own_name, quantile_names, user_columns

if TYPE_CHECKING:
    import xarray as xr


def _table(name: str) -> Any:
    return property(lambda result: result.tables.get(name), doc=f"A DataFrame with a row for {TABLES[name].row}.")


class Result:
    """A run's tables as pandas DataFrames, and `info`, which is what `run.json` holds."""

    forecast: pd.DataFrame = _table("forecast")
    totals: pd.DataFrame = _table("totals")
    series: pd.DataFrame = _table("series")
    backtest: pd.DataFrame = _table("backtest")
    accuracy: pd.DataFrame = _table("accuracy")
    changes: pd.DataFrame = _table("changes")
    cover: pd.DataFrame | None = _table("cover")
    importance: pd.DataFrame = _table("importance")
    rejected: pd.DataFrame = _table("rejected")

    def __init__(self, tables: Mapping[str, pd.DataFrame], info: dict[str, Any]) -> None:
        self.tables, self.info = tables, info

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """One screen of text: what was read, how accurate the backtest was, and what needs a look."""
        scores = self.series.drop(columns=self._ids).rename(columns=self._plain_names)
        scored = int(self.backtest[own_name("actual", self._taken)].count())
        return summarise(self.info, self.accuracy, self.series[self._ids], scores, scored)

    @property
    def warnings(self) -> list[str]:
        return self.info["warnings"]

    @cached_property
    def dataset(self) -> "xr.Dataset":
        """The forecast and its quantiles by (series, time), with the ids as coordinates along `series`."""
        import xarray as xr

        settings, table = self.info["settings"], self.forecast
        horizon, names = settings["horizon"], {plain: own for own, plain in self._plain_names.items()}
        meanings = {"forecast": COLUMNS["forecast"]}
        meanings |= {name: f"The {name[1:]}% quantile of sales." for name in quantile_names(settings["quantiles"])}
        variables = {
            name: (("series", "time"), table[names[name]].to_numpy().reshape(-1, horizon), {"description": meaning})
            for name, meaning in meanings.items()
        }
        # Dimensions and variables keep their names here, so it is an id of the same name that gives way.
        ids = {own_name(key, ["time", *variables]): ("series", table[key].to_numpy()[::horizon]) for key in self._ids}
        return xr.Dataset(variables, {"time": pd.DatetimeIndex(table[settings["time"]][:horizon], name="time"), **ids})

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables and the stored run. An earlier run there stays whole until this one replaces it."""
        write_run(Path(folder), self.tables, self.info)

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
    return Result(*read_run(Path(folder)))

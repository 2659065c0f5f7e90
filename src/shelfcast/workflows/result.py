"""The result of a forecast."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from shelfcast.core.lazy import cached_property
from shelfcast.core.schema import COLUMNS, own_name, quantile_names, user_columns
from shelfcast.report.overview import overview
from shelfcast.report.summary import summarise
from shelfcast.store.parts import frames
from shelfcast.store.saved import Stored, table
from shelfcast.workflows.explain import explain
from shelfcast.workflows.lookup import Lookup

if TYPE_CHECKING:
    import xarray as xr
    from plotly.graph_objects import Figure


class Result(Stored):
    """A run's tables as pandas DataFrames, each read when it is first used. `info` is what `run.json` holds."""

    forecast: pd.DataFrame = table("forecast", "forecast")
    totals: pd.DataFrame = table("forecast", "totals")
    series: pd.DataFrame = table("forecast", "series")
    backtest: pd.DataFrame = table("forecast", "backtest")
    accuracy: pd.DataFrame = table("forecast", "accuracy")
    changes: pd.DataFrame = table("forecast", "changes")
    cover: pd.DataFrame | None = table("forecast", "cover")
    importance: pd.DataFrame = table("forecast", "importance")
    rejected: pd.DataFrame = table("forecast", "rejected")

    def summary(self) -> str:
        """One screen of text: what was read, how accurate the backtest was, and what needs a look."""
        return summarise(self.info, self.accuracy, map(self._halves, frames(self.tables.stored["series"])))

    def report(self) -> str:
        return overview(self.info, self.tables, *self._halves(self.totals))

    def plot(self, /, **keys: Any) -> "Figure":
        """A Plotly figure of the grand total, a sum of `totals` or a series: `result.plot(store="A", item=7)`."""
        from plotly.graph_objects import Figure

        return Figure(Lookup(self.tables, self.info).chart(keys))

    def explain(self, /, **ids: Any) -> str:
        """The text of a page that shows one series in depth: `result.explain(store="A", item=7)`."""
        return explain(Lookup(self.tables, self.info), ids)

    @cached_property
    def dataset(self) -> "xr.Dataset":
        """The forecast and its quantiles by (series, time), with the ids as coordinates along `series`."""
        from shelfcast.store.dataset import as_dataset  # xarray takes a second to import.

        names = {plain: own for own, plain in self._plain_names.items()}
        return as_dataset(self.tables.stored, self.info["settings"], names)

    def _halves(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The user's columns, and ours under their names in the schema."""
        theirs = [column for column in frame if column in self._taken]
        return frame[theirs], frame.drop(columns=theirs).rename(columns=self._plain_names)

    @property
    def _plain_names(self) -> dict[str, str]:
        """Our columns' names as they are in the tables, to their names in the schema."""
        quantiles = quantile_names(self.info["settings"]["quantiles"])
        return {own_name(name, self._taken): name for name in (*COLUMNS, *quantiles)}

    @property
    def _taken(self) -> set[str]:
        settings = self.info["settings"]
        return user_columns(settings["id"] or [], settings["time"], settings["totals"])

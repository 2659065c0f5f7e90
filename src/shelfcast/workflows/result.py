"""The result of a forecast."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from shelfcast.config import signatures
from shelfcast.config.keywords import takes
from shelfcast.config.ordering import OrderSettings
from shelfcast.config.settings import PredictSettings
from shelfcast.core.lazy import cached_property
from shelfcast.core.paths import locate
from shelfcast.core.schema import TABLES, our_columns, own_name
from shelfcast.report.overview import overview
from shelfcast.report.summary import summarise
from shelfcast.store.parts import frames, read_whole
from shelfcast.store.publish import check_publish, publish
from shelfcast.store.run import StoredRun
from shelfcast.store.saved import Stored, table
from shelfcast.workflows.archive import Archive, archive_table, run_in
from shelfcast.workflows.explain import explain
from shelfcast.workflows.lookup import Lookup
from shelfcast.workflows.order import order
from shelfcast.workflows.predict import predicted, settings_for
from shelfcast.workflows.runner import check_exports, running
from shelfcast.workflows.stored import component_table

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
    calibration: pd.DataFrame | None = table("forecast", "calibration")
    changes: pd.DataFrame = table("forecast", "changes")
    cover: pd.DataFrame | None = table("forecast", "cover")
    difference: pd.DataFrame | None = table("forecast", "difference")
    alerts: pd.DataFrame | None = table("forecast", "alerts")
    track: pd.DataFrame | None = table("forecast", "track")
    track_by_step: pd.DataFrame | None = table("forecast", "track_by_step")
    importance: pd.DataFrame = table("forecast", "importance")
    rejected: pd.DataFrame = table("forecast", "rejected")

    @cached_property
    def components(self) -> pd.DataFrame:
        """A DataFrame with a row for a series, future period and component. They add up to the forecast."""
        if (exported := self.tables.get("components")) is not None:
            return exported
        run = self._run
        run.check_model()
        with running(run.settings, None) as runner:
            return read_whole(component_table(run, runner))

    @cached_property
    def archive(self) -> pd.DataFrame:
        """A DataFrame with a row for each forecast that the folder has issued and still keeps, and its actual."""
        run = self._run
        run.check_model()
        with running(run.settings, None) as runner:
            return archive_table(run, runner)

    @property
    def effects(self) -> pd.DataFrame:
        """A DataFrame with a row for a series and driver."""
        self._run.check_model()
        if (stored := self.tables.get("effects")) is not None:
            return stored
        ids = self.info["settings"]["id"] or []
        return pd.DataFrame(columns=[*ids, *(own_name(name, ids) for name in TABLES["effects"].meanings)])

    @takes(PredictSettings, signatures.predict)
    def predict(self, *, out: str | os.PathLike[str] | None = None, **options: Any) -> "Result":
        """A new result from the stored model, for another plan or with other quantiles or totals. Nothing is fitted.

            other = result.predict(join=[plan])
            other.difference

        Args:
            out: A folder to save it to.
        """
        run, asked = self._run, PredictSettings.of(options)
        settings = settings_for(run, asked)
        folder = None if out is None else locate(out)
        check_publish(asked.publish)
        with running(settings, folder) as runner:
            check_exports(run.keys, settings, folder, predicted=True)
            self._check_saving(folder)
            result = Result(*predicted(run, asked, settings, runner))
            if folder:
                result.commit(folder, runner.space.run, runner.writers)
        publish(result, asked.publish, folder)
        return result

    def publish(self, url: str) -> dict[str, int]:
        """Replace shelfcast's tables in a database by this result's, in one transaction. Gives the rows of each.

            result.publish("postgresql://host/shop")

        If it raises `shelfcast.PublishError`, the old tables stand.
        """
        return publish(self, url)

    @takes(OrderSettings, signatures.order)
    def order(self, stock: Any = None, *, out: str | os.PathLike[str] | None = None, **options: Any) -> pd.DataFrame:
        """What to order for each series of `stock`, sorted by site. With `replay`, a row for each way to order.

            orders = result.order(stock, lead_time=2, review=7, service=0.95)

        Nothing is fitted. What needs a look is told through `warnings.warn`.

        Args:
            out: A .csv, .xlsx, .parquet or .html file to write, as the command does.
        """
        answer = order(self._run, OrderSettings.of(options | {"stock": stock}), None if out is None else locate(out))
        for warning in answer.warnings:
            warnings.warn(warning, stacklevel=3)
        return answer.table

    def _check_saving(self, folder: Path | None) -> None:
        if folder and (earlier := run_in(folder)):
            Archive.of(earlier).check_saving(self.info.get("archive"), folder)

    def summary(self) -> str:
        """One screen of text: what was read, how accurate the backtest was, and what needs a look."""
        ids = self.info["settings"]["id"] or []
        series = ((part[ids], our_columns(part, ids)) for part in frames(self.tables.stored["series"]))
        return summarise(self.info, self._tables, series)

    def report(self) -> str:
        return overview(self.info, self._tables, lambda name: frames(self._tables.stored[name]))

    def plot(self, /, **keys: Any) -> "Figure":
        """A Plotly figure of the grand total, a sum of `totals` or a series: `result.plot(store="A", item=7)`."""
        from plotly.graph_objects import Figure

        return Figure(Lookup(self._run).chart(keys))

    def explain(self, /, **ids: Any) -> str:
        """The text of a page that shows one series in depth: `result.explain(store="A", item=7)`."""
        return explain(self._run, ids)

    @cached_property
    def dataset(self) -> "xr.Dataset":
        """The forecast and its quantiles by (series, time), with the ids as coordinates along `series`."""
        from shelfcast.store.dataset import as_dataset  # xarray takes a second to import.

        return as_dataset(self.tables.stored, self.info["settings"])

    @cached_property
    def _run(self) -> StoredRun:
        return StoredRun(self._tables, self.info)

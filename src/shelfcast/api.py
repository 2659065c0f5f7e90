"""The public functions. After a change to a signature or a docstring here, run `make reference`."""

import os
from typing import Any

from shelfcast.config import signatures
from shelfcast.config.keywords import takes
from shelfcast.config.settings import LaunchSettings, Settings, UpdateSettings
from shelfcast.core.paths import locate
from shelfcast.store.contents import read_run
from shelfcast.workflows.compare import Comparison
from shelfcast.workflows.compare import compare as run_compare
from shelfcast.workflows.forecast import forecast as run_forecast
from shelfcast.workflows.launch import Launch
from shelfcast.workflows.launch import launch as run_launch
from shelfcast.workflows.result import Result
from shelfcast.workflows.update import update as run_update

__all__ = ["Comparison", "Launch", "Result", "compare", "forecast", "launch", "load", "update"]


@takes(Settings, signatures.forecast)
def forecast(sales: Any, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Result:
    """Forecast every series of a chain, with a backtest.

        result = shelfcast.forecast(sales, horizon=28, id=["store", "item"], time="date", target="sales")

    An option that is `None` counts as not given. An active `distributed.Client` is used. Bad input or options raise
    `shelfcast.InputError`.

    Args:
        sales: A pandas, Dask, Polars, Arrow or DuckDB table, a DataArray, or the path or URL of files or a database.
        out: A folder to save the run to. One that was interrupted there resumes.
    """
    return run_forecast(sales, out=out, **options)


@takes(UpdateSettings, signatures.update)
def update(run: str | os.PathLike[str], sales: Any, **options: Any) -> Result:
    """Move a stored run on through new sales, and grade what it had forecast.

        result = shelfcast.update("run", today)
        result.alerts, result.track

    Periods that the sales give again replace the stored ones, for the series that they name.

    Args:
        run: The folder of the forecast, which is updated in place.
        sales: Only the new rows, in any form that `forecast` takes.
    """
    return run_update(run, sales, **options)


@takes(Settings, signatures.compare)
def compare(sales: Any, *, vary: Any = None, out: str | os.PathLike[str] | None = None, **options: Any) -> Comparison:
    """Backtest every combination of the values in `vary`, on the same windows and against the same actuals.

        study = shelfcast.compare(sales, horizon=14, vary={"fill": ["mean", "arima"], "models": ["ets", "sarima"]})

    Args:
        sales: A pandas, Dask, Polars, Arrow or DuckDB table, a DataArray, or the path or URL of files or a database.
        vary: The values to try, by option. Required.
        out: A folder to save the comparison to.
    """
    return run_compare(sales, vary=vary, out=out, **options)


@takes(LaunchSettings, signatures.launch)
def launch(past: Any, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Launch:
    """Forecast new products from their attributes, and from what past products sold.

        result = shelfcast.launch(past, new=new, id=["product"], target="units", season_column="season")

    Args:
        past: A DataFrame or the path of a file, with a row for each past product.
        out: A folder to save the results to.
    """
    return run_launch(past, out=out, **options)


def load(folder: str | os.PathLike[str]) -> Any:
    """Open the `Result`, `Comparison` or `Launch` that a command or `save` wrote."""
    tables, info = read_run(locate(folder))
    kinds: dict[str, Any] = {"forecast": Result, "compare": Comparison, "launch": Launch}
    return kinds[info["command"]](tables, info)

"""The public functions as an editor and `help` show them. See `keywords.takes`.

Generated from settings.py and the functions themselves by `make reference`: edit those.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from shelfcast.api import Comparison, Launch, Result


def forecast(
    sales: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    horizon: int | None = None,
    id: str | Iterable[str] | None = None,
    time: str | Sequence[str] | None = None,
    target: str | None = None,
    count: bool | None = False,
    freq: str | None = None,
    season: int | str | Iterable[int] | None = None,
    as_of: str | date | None = None,
    ignore: str | Iterable[str | date | Sequence[str | date]] | None = (),
    absent: str | None = "auto",
    where: str | Iterable[str] | None = (),
    query: str | None = None,
    timezone: str | None = None,
    duplicates: str | None = "auto",
    wide: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    join: Any = (),
    known: str | Iterable[str] | None = (),
    past: str | Iterable[str] | None = (),
    attributes: str | Iterable[str] | None = (),
    new_series: bool | None = False,
    country: str | None = None,
    events: Any = None,
    successors: Any = None,
    overrides: Any = None,
    lunar: bool | None = None,
    open: str | None = None,
    in_stock: str | None = None,
    effects: bool | None = True,
    clean: str | None = "two-stage",
    k_high: float | None = 3.0,
    k_low: float | None = 3.0,
    wavelet: str | None = "sym4",
    fill: str | None = "arima",
    history: int | str | None = "all",
    models: Any = ("auto",),
    criterion: str | None = "aicc",
    order: int | str | Iterable[int] | None = None,
    growth: str | None = "linear",
    capacity: float | None = 1.5,
    correct: bool | None = True,
    quantiles: float | str | Iterable[float] | None = (0.1, 0.9),
    cover: int | str | Sequence[int] | None = None,
    totals: str | Iterable[str] | Iterable[str | Iterable[str]] | None = (),
    components: bool | None = False,
    backtest: int | None = None,
    keep: int | None = None,
    discard: bool | None = False,
    format: str | None = None,
    publish: str | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    model_timeout: float | None = 600,
) -> Result:
    """Forecast every series of a chain, with a backtest.

        result = shelfcast.forecast(sales, horizon=28, id=["store", "item"], time="date", target="sales")

    An option that is `None` counts as not given. An active `distributed.Client` is used. Bad input or options raise
    `shelfcast.InputError`.

    Args:
        sales: A pandas, Dask, Polars, Arrow or DuckDB table, a DataArray, or the path or URL of files or a database.
        out: A folder to save the run to. One that was interrupted there resumes.
        config: A TOML file of options, over which keywords win.
        horizon: How many periods to forecast, after the input's last recorded one. Required.
        id: The columns that name a series, such as store,item. Default: inferred.
        time: The column of dates, or their parts, such as Year,Month. Default: inferred.
        target: The column of sales. Default: inferred.
        count: Every row is one sale, and there is no column of sales. Default: False.
        freq: The period to forecast, as a pandas alias: h, D, B, W-SUN, MS, QS. Finer rows are summed. Default:
            inferred.
        season: Season lengths in periods, such as 7 for days. Default: from `freq`.
        as_of: The last day of the history. Later sales are ignored, and input that ends earlier is an error.
        ignore: Ranges of dates whose sales count as missing, such as a lockdown.
        absent: What a period with no row means. auto: no sale, or an outage where that is too unlikely for the series.
            One of "auto", "zero", "missing". Default: "auto".
        where: Only rows with this value are sales, or with COL!=VALUE only those without it. A list gives several.
        query: A SELECT statement that gives the sales, from a database whose URL names no table.
        timezone: The shops' zone, such as Europe/Berlin, for times that are stored in another.
        duplicates: What to do with exact copies of a row. One of "auto", "sum", "drop". Default: "auto".
        wide: The table has a column for each period, or for each series. Default: inferred for periods.
        sheet: The workbook's sheet of sales, or '*' for all. Default: the one with the columns named.
        encoding: The encoding of a text file, such as gbk. Default: inferred.
        date_format: How dates are written, such as %d/%m/%Y. Default: inferred.
        decimal: The decimal mark. Default: inferred. One of ".", ",".
        join: A further table (a plan, weather, a store list), joined on the columns that it shares with the input. A
            list gives several.
        known: Drivers known ahead, such as promo,price. Their future comes from `join`.
        past: Drivers known only so far, such as customers. They are forecast first.
        attributes: Columns that are constant within a series, such as region,category.
        new_series: Also forecast series that appear only in a joined table, from those with like attributes. Default:
            False.
        country: Whose public holidays apply: a code such as US or DE-BY, or a column of codes.
        events: A table with date and event columns and, optionally, id or attribute columns.
        successors: Renamed or delisted series: id columns, their twins new_COLUMN, and the date.
        overrides: Changes by hand: any ids or attributes, from and to, and a factor or the units.
        lunar: Use the lunar week and the 24 solar terms. Default: on for CN.
        open: A flag that is false when closed. A closed future period is forecast as 0.
        in_stock: A flag that is false when sold out, so sales hide demand.
        effects: Let drivers, holidays and the yearly shape act on the models. Default: True.
        clean: How outliers are found: about the median and then about a wavelet fit, about the median alone, or not at
            all. One of "two-stage", "median", "none". Default: "two-stage".
        k_high: A spike lies this many dispersions above normal. Lower removes more. Default: 3.0.
        k_low: A dip lies this many dispersions below normal. Lower removes more. Default: 3.0.
        wavelet: The wavelet of the second stage, such as haar or db4. Default: "sym4".
        fill: What replaces missing values and outliers. drop closes the rest up; none leaves all as recorded. One of
            "arima", "local-mean", "mean", "drop", "none". Default: "arima".
        history: How many periods the models are fitted on. auto chooses for each series. Default: "all".
        models: The models to average: auto, ets, sarima, holt-winters, prophet, forest, seasonal-naive, or
            statsforecast:NAME such as statsforecast:AutoTheta. Default: ("auto",).
        criterion: What chooses the form of ETS and the orders of SARIMA. One of "aicc", "aic", "bic". Default: "aicc".
        order: Fixed orders for SARIMA, such as 1,1,1,0,1,1. Default: chosen for each series.
        growth: Prophet's trend. One of "linear", "logistic", "flat". Default: "linear".
        capacity: Where logistic growth levels off: so many times a series' largest value. Default: 1.5.
        correct: Correct the models' errors with a random forest. Default: True.
        quantiles: Quantiles to give beside the forecast: 0.9 is the column p90. Default: (0.1, 0.9).
        cover: Also give demand summed over the next N periods, or periods A to B.
        totals: Also give sums by these id or attribute columns. The grand total is always given. A list gives several.
        components: Also export each forecast's components: level, season, each driver and so on. Default: False.
        backtest: How many past windows of one horizon to forecast and score; 0 for none. Default: 3, or enough for 28
            days.
        keep: For how many periods the folder keeps an issued forecast. Default: as before, or 13 weeks, or three
            horizons.
        discard: Replace the run in `out` though that loses another chain's archive, or sales from update. Default:
            False.
        format: The format of the result tables. Default: parquet for Parquet input, else csv. One of "csv", "xlsx",
            "parquet".
        publish: A database in which to replace the tables shelfcast_forecast, _totals, _series and _alerts, after the
            run.
        seed: The seed of the random forests. Default: 0.
        workers: How many cores to use. Default: all.
        scheduler: A running Dask scheduler, such as tls://10.0.0.1:8786.
        model_timeout: How long another library's model may take on one series. Default: 600.
    """
    raise NotImplementedError


def update(
    run: str | os.PathLike[str],
    sales: Any,
    *,
    config: str | os.PathLike[str] | None = None,
    refit: str | None = "auto",
    as_of: str | date | None = None,
    join: Any = (),
    events: Any = None,
    successors: Any = None,
    overrides: Any = None,
    overlap: str | None = "auto",
    keep: int | None = None,
    duplicates: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    query: str | None = None,
    publish: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Move a stored run on through new sales, and grade what it had forecast.

        result = shelfcast.update("run", today)
        result.alerts, result.track

    Periods that the sales give again replace the stored ones, for the series that they name.

    Args:
        run: The folder of the forecast, which is updated in place.
        sales: Only the new rows, in any form that `forecast` takes.
        config: A TOML file of options, over which keywords win.
        refit: Whether to fit the model again. auto: when it is due, or its errors have grown. One of "auto", "always",
            "never". Default: "auto".
        as_of: The last day of the history. Later sales are ignored, and input that ends earlier is an error.
        join: A plan or another table for the run's drivers and attributes. It wins over the run's where it has a value.
            A list gives several.
        events: Further events. One that is listed has only these coming dates.
        successors: Further renamed or delisted series.
        overrides: Changes by hand, in place of the run's. Default: the run's.
        overlap: Whether rows for a time that the run has are further sales, or replace its own. auto: as the rows show.
            One of "auto", "add", "replace". Default: "auto".
        keep: For how many periods the folder keeps an issued forecast. Default: the run's.
        duplicates: What to do with exact copies of a row. Default: the run's. One of "auto", "sum", "drop".
        sheet: The workbook's sheet of sales. Default: the run's.
        encoding: The encoding of a text file. Default: the run's.
        date_format: How dates are written. Default: the run's.
        decimal: The decimal mark. Default: the run's. One of ".", ",".
        query: A SELECT statement that gives the sales, from a database whose URL names no table.
        publish: A database in which to replace the tables shelfcast_forecast, _totals, _series and _alerts, after the
            run.
        workers: How many cores to use. Default: all.
        scheduler: A running Dask scheduler, such as tls://10.0.0.1:8786.
    """
    raise NotImplementedError


def compare(
    sales: Any,
    *,
    vary: Any = None,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    horizon: int | None = None,
    id: str | Iterable[str] | None = None,
    time: str | Sequence[str] | None = None,
    target: str | None = None,
    count: bool | None = False,
    freq: str | None = None,
    season: int | str | Iterable[int] | None = None,
    as_of: str | date | None = None,
    ignore: str | Iterable[str | date | Sequence[str | date]] | None = (),
    absent: str | None = "auto",
    where: str | Iterable[str] | None = (),
    query: str | None = None,
    timezone: str | None = None,
    duplicates: str | None = "auto",
    wide: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    join: Any = (),
    known: str | Iterable[str] | None = (),
    past: str | Iterable[str] | None = (),
    attributes: str | Iterable[str] | None = (),
    new_series: bool | None = False,
    country: str | None = None,
    events: Any = None,
    successors: Any = None,
    overrides: Any = None,
    lunar: bool | None = None,
    open: str | None = None,
    in_stock: str | None = None,
    effects: bool | None = True,
    clean: str | None = "two-stage",
    k_high: float | None = 3.0,
    k_low: float | None = 3.0,
    wavelet: str | None = "sym4",
    fill: str | None = "arima",
    history: int | str | None = "all",
    models: Any = ("auto",),
    criterion: str | None = "aicc",
    order: int | str | Iterable[int] | None = None,
    growth: str | None = "linear",
    capacity: float | None = 1.5,
    correct: bool | None = True,
    quantiles: float | str | Iterable[float] | None = (0.1, 0.9),
    cover: int | str | Sequence[int] | None = None,
    totals: str | Iterable[str] | Iterable[str | Iterable[str]] | None = (),
    components: bool | None = False,
    backtest: int | None = None,
    keep: int | None = None,
    discard: bool | None = False,
    format: str | None = None,
    publish: str | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    model_timeout: float | None = 600,
) -> Comparison:
    """Backtest every combination of the values in `vary`, on the same windows and against the same actuals.

        study = shelfcast.compare(sales, horizon=14, vary={"fill": ["mean", "arima"], "models": ["ets", "sarima"]})

    Args:
        sales: A pandas, Dask, Polars, Arrow or DuckDB table, a DataArray, or the path or URL of files or a database.
        vary: The values to try, by option. Required.
        out: A folder to save the comparison to.
        config: A TOML file of options, over which keywords win.
        horizon: How many periods to forecast, after the input's last recorded one. Required.
        id: The columns that name a series, such as store,item. Default: inferred.
        time: The column of dates, or their parts, such as Year,Month. Default: inferred.
        target: The column of sales. Default: inferred.
        count: Every row is one sale, and there is no column of sales. Default: False.
        freq: The period to forecast, as a pandas alias: h, D, B, W-SUN, MS, QS. Finer rows are summed. Default:
            inferred.
        season: Season lengths in periods, such as 7 for days. Default: from `freq`.
        as_of: The last day of the history. Later sales are ignored, and input that ends earlier is an error.
        ignore: Ranges of dates whose sales count as missing, such as a lockdown.
        absent: What a period with no row means. auto: no sale, or an outage where that is too unlikely for the series.
            One of "auto", "zero", "missing". Default: "auto".
        where: Only rows with this value are sales, or with COL!=VALUE only those without it. A list gives several.
        query: A SELECT statement that gives the sales, from a database whose URL names no table.
        timezone: The shops' zone, such as Europe/Berlin, for times that are stored in another.
        duplicates: What to do with exact copies of a row. One of "auto", "sum", "drop". Default: "auto".
        wide: The table has a column for each period, or for each series. Default: inferred for periods.
        sheet: The workbook's sheet of sales, or '*' for all. Default: the one with the columns named.
        encoding: The encoding of a text file, such as gbk. Default: inferred.
        date_format: How dates are written, such as %d/%m/%Y. Default: inferred.
        decimal: The decimal mark. Default: inferred. One of ".", ",".
        join: A further table (a plan, weather, a store list), joined on the columns that it shares with the input. A
            list gives several.
        known: Drivers known ahead, such as promo,price. Their future comes from `join`.
        past: Drivers known only so far, such as customers. They are forecast first.
        attributes: Columns that are constant within a series, such as region,category.
        new_series: Also forecast series that appear only in a joined table, from those with like attributes. Default:
            False.
        country: Whose public holidays apply: a code such as US or DE-BY, or a column of codes.
        events: A table with date and event columns and, optionally, id or attribute columns.
        successors: Renamed or delisted series: id columns, their twins new_COLUMN, and the date.
        overrides: Changes by hand: any ids or attributes, from and to, and a factor or the units.
        lunar: Use the lunar week and the 24 solar terms. Default: on for CN.
        open: A flag that is false when closed. A closed future period is forecast as 0.
        in_stock: A flag that is false when sold out, so sales hide demand.
        effects: Let drivers, holidays and the yearly shape act on the models. Default: True.
        clean: How outliers are found: about the median and then about a wavelet fit, about the median alone, or not at
            all. One of "two-stage", "median", "none". Default: "two-stage".
        k_high: A spike lies this many dispersions above normal. Lower removes more. Default: 3.0.
        k_low: A dip lies this many dispersions below normal. Lower removes more. Default: 3.0.
        wavelet: The wavelet of the second stage, such as haar or db4. Default: "sym4".
        fill: What replaces missing values and outliers. drop closes the rest up; none leaves all as recorded. One of
            "arima", "local-mean", "mean", "drop", "none". Default: "arima".
        history: How many periods the models are fitted on. auto chooses for each series. Default: "all".
        models: The models to average: auto, ets, sarima, holt-winters, prophet, forest, seasonal-naive, or
            statsforecast:NAME such as statsforecast:AutoTheta. Default: ("auto",).
        criterion: What chooses the form of ETS and the orders of SARIMA. One of "aicc", "aic", "bic". Default: "aicc".
        order: Fixed orders for SARIMA, such as 1,1,1,0,1,1. Default: chosen for each series.
        growth: Prophet's trend. One of "linear", "logistic", "flat". Default: "linear".
        capacity: Where logistic growth levels off: so many times a series' largest value. Default: 1.5.
        correct: Correct the models' errors with a random forest. Default: True.
        quantiles: Quantiles to give beside the forecast: 0.9 is the column p90. Default: (0.1, 0.9).
        cover: Also give demand summed over the next N periods, or periods A to B.
        totals: Also give sums by these id or attribute columns. The grand total is always given. A list gives several.
        components: Also export each forecast's components: level, season, each driver and so on. Default: False.
        backtest: How many past windows of one horizon to forecast and score; 0 for none. Default: 3, or enough for 28
            days.
        keep: For how many periods the folder keeps an issued forecast. Default: as before, or 13 weeks, or three
            horizons.
        discard: Replace the run in `out` though that loses another chain's archive, or sales from update. Default:
            False.
        format: The format of the result tables. Default: parquet for Parquet input, else csv. One of "csv", "xlsx",
            "parquet".
        publish: A database in which to replace the tables shelfcast_forecast, _totals, _series and _alerts, after the
            run.
        seed: The seed of the random forests. Default: 0.
        workers: How many cores to use. Default: all.
        scheduler: A running Dask scheduler, such as tls://10.0.0.1:8786.
        model_timeout: How long another library's model may take on one series. Default: 600.
    """
    raise NotImplementedError


def launch(
    past: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    new: Any = None,
    id: str | Iterable[str] | None = None,
    target: str | None = None,
    attributes: str | Iterable[str] | None = (),
    season_column: str | None = None,
    test_season: str | int | None = None,
    curve: str | Iterable[str] | None = (),
    quantiles: float | str | Iterable[float] | None = (0.1, 0.9),
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Launch:
    """Forecast new products from their attributes, and from what past products sold.

        result = shelfcast.launch(past, new=new, id=["product"], target="units", season_column="season")

    Args:
        past: A DataFrame or the path of a file, with a row for each past product.
        out: A folder to save the results to.
        config: A TOML file of options, over which keywords win.
        new: The table of new products, with their attributes. Required.
        id: The columns that name a product. Required.
        target: The column of what each past product sold. Required.
        attributes: The columns to learn from. Default: all that both tables have.
        season_column: The column of each past product's season. The test is then on the latest.
        test_season: The latest season, where the seasons' names do not tell their order.
        curve: Columns of past sales by week, such as 'week_*', to spread forecasts by.
        quantiles: Quantiles to give beside the forecast: 0.9 is the column p90. Default: (0.1, 0.9).
        format: The format of the result tables. Default: parquet for Parquet input, else csv. One of "csv", "xlsx",
            "parquet".
        encoding: The encoding of a text file, such as gbk. Default: inferred.
        decimal: The decimal mark. Default: inferred. One of ".", ",".
        sheet: The workbook's sheet of sales, or '*' for all. Default: the one with the columns named.
        seed: The seed of the random forests. Default: 0.
        workers: How many cores to use. Default: all.
        scheduler: A running Dask scheduler, such as tls://10.0.0.1:8786.
    """
    raise NotImplementedError


def predict(
    self: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    join: Any = (),
    overrides: Any = None,
    open: str | None = None,
    quantiles: float | str | Iterable[float] | None = None,
    cover: int | str | Sequence[int] | None = None,
    totals: str | Iterable[str] | Iterable[str | Iterable[str]] | None = None,
    components: bool | None = None,
    format: str | None = None,
    publish: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """A new result from the stored model, for another plan or with other quantiles or totals. Nothing is fitted.

        other = result.predict(join=[plan])
        other.difference

    Args:
        out: A folder to save it to.
        config: A TOML file of options, over which keywords win.
        join: A plan with future values of the run's known drivers, or of `open`. It wins over the run's where it has
            one. A list gives several.
        overrides: Changes by hand, in place of the run's. Default: the run's.
        open: The plan's flag that is false when closed. Default: the run's.
        quantiles: Quantiles to give beside the forecast. Default: the run's.
        cover: Give demand summed over the next N periods, or A to B. Default: the run's.
        totals: Give sums by these id or attribute columns. Default: the run's. A list gives several.
        components: Also export each forecast's components. Default: the run's.
        format: The format of the result tables. Default: the run's. One of "csv", "xlsx", "parquet".
        publish: A database in which to replace the tables shelfcast_forecast, _totals, _series and _alerts, after the
            run.
        encoding: The encoding of a text file, such as gbk. Default: inferred.
        date_format: How dates are written, such as %d/%m/%Y. Default: inferred.
        decimal: The decimal mark. Default: inferred. One of ".", ",".
        workers: How many cores to use. Default: all.
        scheduler: A running Dask scheduler, such as tls://10.0.0.1:8786.
    """
    raise NotImplementedError


def order(
    self: Any,
    stock: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    arrivals: Any = None,
    lead_time: int | None = 0,
    review: int | None = None,
    service: float | None = None,
    fill_rate: float | None = None,
    shortage_cost: float | None = None,
    holding_cost: float | None = None,
    waste_cost: float | None = None,
    shelf_life: int | None = None,
    pack: float | None = 1,
    min_order: float | None = 0,
    capacity: float | None = None,
    replay: bool | None = False,
    site: str | Iterable[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """What to order for each series of `stock`, sorted by site. With `replay`, a row for each way to order.

        orders = result.order(stock, lead_time=2, review=7, service=0.95)

    Nothing is fitted. What needs a look is told through `warnings.warn`.

    Args:
        out: A .csv, .xlsx, .parquet or .html file to write, as the command does.
        config: A TOML file of options, over which keywords win.
        stock: The series to order for: their ids and on_hand. A column named like a term, such as pack, wins over it.
        arrivals: Open orders: the ids, the date of arrival and quantity.
        lead_time: How many periods pass before the order is on the shelf. Default: 0.
        review: How many periods it must last, until the next. Default: the rest of the horizon.
        service: Aim at this chance of no lost sale in those periods. Default: 0.95, if no other aim is given.
        fill_rate: Aim at meeting this share of their demand.
        shortage_cost: Aim at the least expected cost, with this for each unit of demand that is lost.
        holding_cost: The cost of a unit left at a period's end.
        waste_cost: The cost of a unit that expires.
        shelf_life: How many periods a unit can be sold for, the oldest first. Default: it keeps.
        pack: An order is whole packs of this size. Default: 1.
        min_order: An order is 0, or at least this. Default: 0.
        capacity: The most that the shelf holds, with the order on it. Default: no limit.
        replay: Do not order: replay these terms over the backtest, beside two simple rules. Default: False.
        site: The id column of the site, by which orders are sorted. Default: inferred.
        sheet: The workbook's sheet of stock, or '*' for all. Default: the one with on_hand.
        encoding: The encoding of a text file, such as gbk. Default: inferred.
        date_format: How dates are written, such as %d/%m/%Y. Default: inferred.
        decimal: The decimal mark. Default: inferred. One of ".", ",".
        workers: How many cores to use. Default: all.
        scheduler: A running Dask scheduler, such as tls://10.0.0.1:8786.
    """
    raise NotImplementedError

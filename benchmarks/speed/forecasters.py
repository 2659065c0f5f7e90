"""shelfcast and its peers on the same series. Each takes a `Sample` and its history, and gives (series, horizon)."""

import logging
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sample import timed

import shelfcast

BARE = {"clean": "none", "effects": False, "correct": False, "quantiles": [], "backtest": 0}


def _dense(table, column, sample):
    return table.sort_values(["unique_id", "ds"])[column].to_numpy().reshape(-1, sample.horizon)


def ours(sample, history, workers=1, **options):
    result = shelfcast.forecast(history, horizon=sample.horizon, season=[sample.season], workers=workers, **options)
    return _dense(result.forecast, "forecast", sample)


def statsforecast(name, sample, history, on_dask=0):
    import dask.dataframe as dd
    from statsforecast import StatsForecast, models

    model = getattr(models, name)(season_length=sample.season, alias="forecast")
    if on_dask:
        history = dd.from_pandas(history, npartitions=on_dask)
    table = StatsForecast([model], sample.freq, fallback_model=models.Naive()).forecast(sample.horizon, history)
    return _dense(table.compute() if on_dask else table, "forecast", sample)


def prophet(sample, history):
    from prophet import Prophet

    logging.getLogger("cmdstanpy").disabled = logging.getLogger("prophet").disabled = True
    future = pd.DataFrame({"ds": sample.dates[-sample.horizon :].tz_localize(None)})
    parts = (rows.assign(ds=rows.ds.dt.tz_localize(None)) for _, rows in history.groupby("unique_id"))
    return np.array([Prophet(uncertainty_samples=0).fit(rows).predict(future).yhat for rows in parts])


def augurs(sample, history):
    """MSTL with ETS on the rest, in Rust."""
    from augurs import MSTL

    def one(y):
        model = MSTL.ets([sample.season])
        model.fit(y)
        return model.predict(sample.horizon, None).point()

    return np.array([one(rows.y.to_numpy(float)) for _, rows in history.groupby("unique_id")])


def lightgbm(sample, history):
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import LocalStandardScaler

    m = sample.season
    model = MLForecast(
        {"forecast": LGBMRegressor(n_estimators=300, num_leaves=127, learning_rate=0.05, n_jobs=1, verbose=-1)},
        sample.freq,
        lags=sorted({1, 2, 3, m, 2 * m}),
        lag_transforms={1: [RollingMean(span, 1) for span in (m, 4 * m, 13 * m)]},
        date_features=["hour", "dayofweek", "day", "month"],
        target_transforms=[LocalStandardScaler()],
    )
    return _dense(model.fit(history).predict(sample.horizon), "forecast", sample)


def _measure(name, forecaster, sample, cores, few, **options):
    forecaster(sample.first(cores), sample.first(cores).history(), **options)  # Imports and caches stay off the clock.
    forecast, wall, _ = timed(partial(forecaster, **options), sample, sample.history())
    errors = {f"wape of {count}": sample.wape(forecast[:count]) for count in few if count <= len(sample)}
    return {"forecaster": name, "cores": cores, "series": len(sample), "series/s": len(sample) / wall, **errors}


def compare(sample, cores, peer_series):
    """Slow peers get the first few series, and every error is given on those too."""
    from distributed import Client

    few = sorted({min(max(peer_series // 8, cores), len(sample)), min(peer_series, len(sample)), len(sample)})
    fewest, some = sample.first(few[0]), sample.first(peer_series)
    rows = [
        _measure("shelfcast ETS", ours, sample, 1, few, models=["ets"], **BARE),
        _measure("shelfcast SARIMA", ours, sample, 1, few, models=["sarima"], **BARE),
        _measure("shelfcast default, no backtest", ours, sample, 1, few, backtest=0),
        _measure("shelfcast default", ours, sample, 1, few),
    ]
    with warnings.catch_warnings(action="ignore"):
        peers = {
            name: (partial(statsforecast, name), part) for name, part in (("AutoETS", some), ("AutoARIMA", fewest))
        }
        rows += [_measure(f"statsforecast {name}", *peer, 1, few) for name, peer in peers.items()]
        if 1 < sample.season < len(sample.dates[: -sample.horizon]) / 2:
            rows.append(_measure("augurs MSTL + ETS", augurs, sample, 1, few))
        rows.append(_measure("Prophet", prophet, some, 1, few))
        rows.append(_measure("mlforecast + LightGBM", lightgbm, sample, 1, few))
        with Client(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
            for name, peer in peers.items():
                rows.append(_measure(f"statsforecast {name} on Dask", *peer, cores, few, on_dask=cores))
    table = pd.DataFrame(rows).set_index("forecaster")
    table.insert(3, "times AutoETS", table["series/s"] / table["series/s"]["statsforecast AutoETS"])
    return table

"""The forecast as an xarray Dataset, with a Dask chunk for each part of the table."""

from collections.abc import Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from shelfcast.core.schema import COLUMNS, own_name, quantile_names, user_columns
from shelfcast.store.parts import Parts, StoredTable, read_part, read_whole


def _values(table: Parts, part: int, column: str, horizon: int) -> np.ndarray:
    return read_part(table.parts[part], [column])[column].to_numpy().reshape(-1, horizon)


def as_dataset(tables: Mapping[str, StoredTable], settings: Mapping[str, Any]) -> xr.Dataset:
    forecast, series = tables["forecast"], tables["series"]
    horizon, time = settings["horizon"], settings["time"]
    ids: Sequence[str] = settings["id"] or []
    taken = user_columns(ids, time, settings["totals"])
    if isinstance(forecast, Parts) and isinstance(series, Parts):
        keys = [frame[ids] for frame in series]
        dates = read_part(forecast.parts[0], [time]).to_pandas()[time]
        shared = dask.delayed(forecast, traverse=False)

        def array(column: str) -> da.Array:
            parts = (dask.delayed(_values)(shared, part, column, horizon) for part in range(len(keys)))
            return da.concatenate(
                [da.from_delayed(a, (len(b), horizon), float) for a, b in zip(parts, keys, strict=True)]
            )
    else:
        held = read_whole(forecast)
        keys, dates = [read_whole(series)], held[time]

        def array(column: str) -> da.Array:
            return da.from_array(held[column].to_numpy(copy=True).reshape(-1, horizon), chunks=-1)

    meanings = {"forecast": COLUMNS["forecast"]}
    meanings |= {name: f"The {name[1:]}% quantile of sales." for name in quantile_names(settings["quantiles"])}
    variables = {
        name: (("series", "time"), array(own_name(name, taken)), {"description": text})
        for name, text in meanings.items()
    }
    # Dimensions and variables keep their names here, so it is an id of the same name that gives way.
    labels = pd.concat(keys)
    coordinates = {own_name(key, ["time", *variables]): ("series", labels[key].to_numpy()) for key in ids}
    return xr.Dataset(variables, {"time": pd.DatetimeIndex(dates[:horizon], name="time"), **coordinates})

"""What replaces missing and removed values."""

import numpy as np

from shelfcast.core.arrays import bridge, mean
from shelfcast.pipeline.models.interface import History
from shelfcast.pipeline.models.sarima import Sarima


def _arima(values: np.ndarray, season: int) -> np.ndarray:
    """Each period's prediction from those before it."""
    history = History.of(values, season)
    predicted = Sarima(search=False).fit(history).predictions
    assert predicted is not None
    return np.where(np.isnan(predicted), mean(history.values)[:, None], predicted) * history.scale[:, None]


def _local_mean(values: np.ndarray, season: int) -> np.ndarray:
    """The mean of the nearest sound value on either side; at the end, the last one."""
    return (bridge(values, False) + bridge(values[:, ::-1].copy(), False)[:, ::-1]) / 2


def _mean(values: np.ndarray, season: int) -> np.ndarray:
    return np.broadcast_to(mean(values)[:, None], values.shape)


_FILLERS = {"arima": _arima, "local-mean": _local_mean, "mean": _mean}


def fill(method: str, values: np.ndarray, wanted: np.ndarray, season: int, signed: np.ndarray) -> np.ndarray:
    """The values with each `wanted` gap filled, except those before the first value. `drop` and `none` fill none."""
    rows = np.flatnonzero(wanted.any(axis=1) & ~np.isnan(values).all(axis=1))
    if method not in _FILLERS or not len(rows):
        return values
    filled, some = values.copy(), values[rows]
    found = _FILLERS[method](some, season)
    begun = np.logical_or.accumulate(~np.isnan(some), axis=1)
    filled[rows] = np.where(wanted[rows] & begun, np.where(signed[rows, None], found, found.clip(0)), some)
    return filled

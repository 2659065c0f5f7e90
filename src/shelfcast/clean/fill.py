"""Missing and removed values, filled from an ARIMA fit."""

import numpy as np

from shelfcast.arrays import mean
from shelfcast.models.interface import History
from shelfcast.models.sarima import Sarima


def fill(values: np.ndarray, wanted: np.ndarray, season: int, signed: np.ndarray) -> np.ndarray:
    """The values with each `wanted` gap replaced by its prediction from the periods before it."""
    rows = np.flatnonzero(wanted.any(axis=1) & ~np.isnan(values).all(axis=1))
    if not len(rows):
        return values
    history = History.of(values[rows], season)
    predicted = Sarima(search=False).fit(history).predict(0)
    predicted = np.where(np.isnan(predicted), mean(history.values)[:, None], predicted) * history.scale[:, None]
    # Before the first value there is nothing to predict from.
    predicted[np.arange(values.shape[1]) < history.first[:, None]] = np.nan
    filled = values.copy()
    filled[rows] = np.where(wanted[rows], np.where(signed[rows, None], predicted, predicted.clip(0)), values[rows])
    return filled

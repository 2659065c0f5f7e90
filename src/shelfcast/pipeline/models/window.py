"""Fitting on the latest periods only, and choosing how many from earlier windows."""

from collections.abc import Callable

import numpy as np

from shelfcast.core.arrays import trailing
from shelfcast.core.timeline import Timeline

_CANDIDATE_DAYS = (365, 182, 121, 61, 30)
_WINDOWS, _LEAST_WINDOW_DAYS = 2, 14
# Among six candidates one is a little better by chance. A shorter one must cut the squared error by this share.
_CLEAR_GAIN = 0.2


def latest(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Keep each series' last `lengths` periods, counted back from its last value, and mask the rest."""
    periods = values.shape[1]
    if (lengths >= periods).all():
        return values
    first = periods - trailing(np.isnan(values)) - lengths
    return np.where(np.arange(periods) < first[:, None], np.nan, values)


def window_lengths(
    values: np.ndarray,
    scored: np.ndarray,
    timeline: Timeline,
    horizon: int,
    forecaster: Callable[[np.ndarray, int], np.ndarray],
) -> np.ndarray:
    """(series,): the training length that forecast the `scored` values of the last windows best."""
    count, end = values.shape
    width = min(max(horizon, timeline.span(_LEAST_WINDOW_DAYS, 3)), end // (3 * _WINDOWS))
    least = max(2 * timeline.season, 12)
    shorter = [length for days in _CANDIDATE_DAYS if least <= (length := timeline.span(days)) < end - width]
    chosen, best = np.full(count, end), np.full(count, np.inf)
    for length in [end, *shorter] if width and shorter else ():
        loss = np.zeros(count)
        for origin in range(end - _WINDOWS * width, end, width):
            forecast = forecaster(latest(values[:, :origin], np.full(count, length)), width)
            errors = (values[:, origin : origin + width] - forecast) * scored[:, origin : origin + width]
            loss += np.nansum(errors**2, axis=1)
        better = loss < (1 - _CLEAR_GAIN) * best
        chosen[better], best[better] = length, loss[better]
    return chosen

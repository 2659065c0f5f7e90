"""A level that has jumped lately, which smoothing would follow only slowly.

Each of the last weeks' periods may be the first of a new level. Its evidence is the quasi-Poisson likelihood of the
sales since, against the better of the old level and the models' own predictions. The forecast is the mean over all that
may be true.
"""

import numpy as np
from scipy.special import gammaln, softmax, xlogy

from shelfcast.core.arrays import ratio
from shelfcast.core.timeline import Timeline

_WINDOW_DAYS = 42
# A level jumps about once in so many days, to a gamma variate of this shape around the series' usual level.
_DAYS_BETWEEN_JUMPS, _SHAPE = 1000, 1.5
# The share of jumps that are for good. The rest go on for about as long again as they have lasted.
_LASTING = 0.5


def _since(values: np.ndarray) -> np.ndarray:
    """The sums from each period to the last."""
    return np.nan_to_num(values)[:, ::-1].cumsum(axis=1, dtype=float)[:, ::-1]


def _dispersion(errors: np.ndarray, predictions: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(series, 1): variance over mean, of single periods or of whole weeks if errors persist."""
    week = timeline.span(7)
    errors, predictions = (np.nan_to_num(x[:, x.shape[1] % week :]) for x in (errors, predictions))
    weekly = errors.reshape(len(errors), -1, week).sum(axis=2)
    squares = np.maximum((errors**2).sum(axis=1), (weekly**2).sum(axis=1))
    return ratio(squares, predictions.sum(axis=1), empty=np.inf)[:, None]


def shift_factors(
    sales: np.ndarray,
    errors: np.ndarray,
    season: np.ndarray,
    level: np.ndarray,
    timeline: Timeline,
    horizon: int,
) -> np.ndarray:
    """(series, horizon): what to multiply the models' forecast by, whose `level` is (series,).

    The history's `sales`, the models' one-step `errors` and the `season`'s multiplier are (series, periods).
    """
    window, year = timeline.span(_WINDOW_DAYS, 4), timeline.span(365, 24)
    if sales.shape[1] < 3 * window:
        return np.ones((len(sales), horizon), np.float32)
    known = ~np.isnan(errors[:, -year - window :])
    sales, season = (np.where(known, x[:, -year - window :], np.nan).clip(0) for x in (sales, season))
    errors = errors[:, -year - window :]
    usual = ratio(np.nansum(sales, axis=1), np.nansum(season, axis=1))[:, None]
    predictions = np.maximum(sales - errors, 0.01 * usual * season)
    noise = np.maximum(_dispersion(errors[:, :-window], predictions[:, :-window], timeline), 1e-5 * usual + 1e-30)

    # In units of the noise, sales are Poisson counts.
    sold, exposure = (_since(x[:, -window:]) / noise for x in (sales, season))
    before = ratio(*(_since(x[:, -2 * window :])[:, :window] / noise - y for x, y in ((sales, sold), (season, exposure))))
    rate = ratio(_SHAPE, usual, empty=1)
    jumped = gammaln(_SHAPE + sold) - gammaln(_SHAPE) + _SHAPE * np.log(rate) - (_SHAPE + sold) * np.log(rate + exposure)
    stayed = xlogy(sold, np.maximum(before, 0.01 * usual)) - before * exposure
    y, mu = sales[:, -window:], predictions[:, -window:]
    followed = _since(xlogy(y, ratio(mu, season[:, -window:], empty=1)) - mu) / noise
    odds = jumped - np.maximum(stayed, followed) + np.log(timeline.days / _DAYS_BETWEEN_JUMPS)

    # One period alone is an outlier, and a series needs a past to depart from.
    lasted = _since(known[:, -window:])
    possible = (lasted > 1) & (known[:, :-window].sum(axis=1, keepdims=True) >= window) & (level > 0)[:, None]
    chances = softmax(np.pad(np.where(possible & (usual > 0), odds, -np.inf), ((0, 0), (0, 1))), axis=1)[:, :-1]
    moves = chances * (ratio((_SHAPE + sold) / (rate + exposure), level[:, None], empty=1) - 1)
    ages = np.arange(window, 0, -1)[:, None]
    lasting = _LASTING + (1 - _LASTING) * ages / (ages + np.arange(horizon))
    return (1 + np.einsum("sw,wh->sh", moves, lasting)).astype(np.float32)

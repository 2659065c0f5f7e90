"""A level that has jumped lately, which smoothing would follow only slowly.

Each period of the last weeks may be a change point. Its evidence is the quasi-Poisson likelihood of the sales since,
against the better of the old level and the models' own predictions. The forecast is the posterior mean over all the
change points and none.
"""

import numpy as np
from scipy.special import gammaln, softmax, xlogy

from shelfcast.core.arrays import ratio, stretch_sums
from shelfcast.core.timeline import Timeline

_WINDOW_DAYS = 42
# The prior: a jump about once in this many days, to a level that is gamma with this shape around the usual one.
_DAYS_BETWEEN_JUMPS, _SHAPE = 1000, 1.5
# Many jumps are over again in about this many days. The longer one has lasted, the likelier it is to stay.
_BRIEF_DAYS = 7


def _since(values: np.ndarray) -> np.ndarray:
    """The sums from each period to the last."""
    return values[:, ::-1].cumsum(axis=1, dtype=float)[:, ::-1]


def _dispersion(sales: np.ndarray, season: np.ndarray, width: int) -> np.ndarray:
    """(series, 1): variance over mean, from how much neighbouring stretches of this width differ."""
    sold, exposure = (stretch_sums(x[:, x.shape[1] % width :], width) for x in (sales, season))
    share = ratio(exposure[:, 1:], exposure[:, 1:] + exposure[:, :-1])
    both = sold[:, 1:] + sold[:, :-1]
    return ratio(((sold[:, 1:] - share * both) ** 2).sum(axis=1), (share * (1 - share) * both).sum(axis=1))[:, None]


def shift_factors(
    sales: np.ndarray,
    errors: np.ndarray,
    season: np.ndarray,
    shape: np.ndarray,
    timeline: Timeline,
) -> np.ndarray:
    """(series, horizon): the factor on the models' forecast.

    The history's `sales`, the models' one-step `errors` and the `season`'s multiplier are (series, periods). `shape` is
    the coming season's multiplier divided by the models' forecast, and 0 where the forecast is to be left alone.
    """
    horizon = shape.shape[1]
    window, year = timeline.span(_WINDOW_DAYS, 4), timeline.span(365, 24)
    if sales.shape[1] < 3 * window:
        return np.ones((len(sales), horizon), np.float32)
    known = ~np.isnan(errors[:, -year - window :])
    sales, season = (np.fmax(x[:, -year - window :], 0) * known for x in (sales, season))
    usual = ratio(sales.sum(axis=1), season.sum(axis=1))[:, None]
    # A series that wanders from month to month needs that much more to show a jump.
    past = sales[:, :-window], season[:, :-window]
    noise = np.max([*(_dispersion(*past, width) for width in (1, window // 2)), 1e-5 * usual + 1e-30], axis=0)

    y, lately = sales[:, -window:], season[:, -window:]
    sold, exposure, lasted = _since(y), _since(lately), _since(known[:, -window:])
    before = ratio(
        _since(sales[:, -2 * window :])[:, :window] - sold, _since(season[:, -2 * window :])[:, :window] - exposure
    )
    # A spike among ordinary periods is no new level, so the scatter since a jump counts as noise too.
    scatter = ratio(_since(ratio(y**2, lately)) * ratio(exposure, sold) - sold, lasted - 1)
    noise = np.maximum(noise, scatter)

    # In units of the noise, sales are Poisson counts.
    sold, exposure = sold / noise, exposure / noise
    rate = ratio(_SHAPE, usual, empty=1)
    jumped = (
        gammaln(_SHAPE + sold) - gammaln(_SHAPE) + _SHAPE * np.log(rate) - (_SHAPE + sold) * np.log(rate + exposure)
    )
    stayed = xlogy(sold, np.maximum(before, 0.01 * usual)) - before * exposure
    mu = np.fmax(y - errors[:, -window:], 0.01 * usual * lately)
    followed = _since(xlogy(y, ratio(mu, lately, empty=1)) - mu) / noise
    odds = jumped - np.maximum(stayed, followed) + np.log(timeline.days / _DAYS_BETWEEN_JUMPS)

    # One period alone is an outlier, and a series needs a past to depart from.
    possible = (lasted > 1) & (known[:, :-window].sum(axis=1, keepdims=True) >= window)
    chances = softmax(np.pad(np.where(possible & (usual > 0), odds, -np.inf), ((0, 0), (0, 1))), axis=1)[:, :-1]
    levels = (_SHAPE + sold) / (rate + exposure)
    ages = np.arange(window, 0, -1)[:, None]
    brief = timeline.span(_BRIEF_DAYS, 4)
    lasting = ages**2 / (ages**2 + brief * np.minimum(np.arange(1, horizon + 1) + brief / 2, 2 * brief))
    moved, new = (np.einsum("sw,wh->sh", weights, lasting) for weights in (chances, chances * levels))
    return np.where(shape > 0, 1 - moved + new * shape, 1).astype(np.float32)

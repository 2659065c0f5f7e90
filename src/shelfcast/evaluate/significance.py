"""Whether one method's lower error is more than noise: a paired t-test on stretches of the backtest.

The absolute errors are summed over the series first, so series that err together count as one. They are then summed
over whole windows, since all the forecasts from one origin share its mistakes. That is the Diebold-Mariano test with
batch means for its variance, which keeps its level on a handful of windows, where a kernel estimate does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

LEAST_WINDOWS = 3
"""With fewer windows, the test speaks only for the backtest's own dates."""

_CONFIDENCE = 0.95
# Longer stretches allow for longer persistence, and more than eight gain little power.
_MOST_STRETCHES = 8
_STRETCHES_WITHIN = 4
# Forecasts are float32, so methods that agree can differ by this share.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Losses:
    """Several methods' absolute errors, as sums that add up across blocks."""

    by_period: np.ndarray
    """(methods, periods)"""
    scored: np.ndarray
    """(periods,): how many series were scored."""
    squared_gaps: np.ndarray
    """(methods, methods): the squared difference between two methods' losses on a series, summed over the series."""
    series: int
    sales: float

    @classmethod
    def of(cls, actual: np.ndarray, forecasts: Sequence[np.ndarray]) -> Self:
        """(series, periods) each. `actual` is NaN where it is not scored."""
        scored = ~np.isnan(actual)
        by_period, by_series = np.empty((len(forecasts), actual.shape[1])), np.empty((len(forecasts), len(actual)))
        for method, forecast in enumerate(forecasts):
            loss = np.nan_to_num(np.abs(forecast - actual))
            by_period[method], by_series[method] = loss.sum(axis=0, dtype=float), loss.sum(axis=1, dtype=float)
        return cls(
            by_period=by_period,
            scored=scored.sum(axis=0),
            squared_gaps=np.array([((by_series - one) ** 2).sum(axis=1) for one in by_series]),
            series=int(scored.any(axis=1).sum()),
            sales=float(np.nansum(np.abs(actual), dtype=float)),
        )

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: np.sum([vars(part)[name] for part in parts], axis=0) for name in vars(parts[0])})

    def windows(self, horizon: int) -> int:
        """How many windows have anything scored."""
        return len(np.unique(np.flatnonzero(self.scored) // horizon))


def _batch_variance(gaps: np.ndarray, units: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """The batch-means variance of each row's sum, and its degrees of freedom. A batch holds whole `units`."""
    distinct, places = np.unique(units, return_inverse=True)
    count = min(len(distinct), most)
    members = (places * count // len(distinct))[:, None] == np.arange(count)
    departures = (gaps - gaps.mean(axis=1, keepdims=True)) @ members
    return (departures**2).sum(axis=1) * count / max(count - 1, 1), count - 1


def margins(losses: Losses, best: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """(methods,) each, in points of WAPE: how far a method is behind `best`, and how far noise alone could put it.

    NaN where there is nothing to judge by.
    """
    unknown = np.full(len(losses.by_period), np.nan)
    if not losses.sales:
        return unknown, unknown
    periods = np.flatnonzero(losses.scored)
    gaps = (losses.by_period - losses.by_period[best])[:, periods]
    behind = gaps.sum(axis=1)
    if losses.windows(horizon) >= LEAST_WINDOWS:
        parts = [_batch_variance(gaps, periods // horizon, _MOST_STRETCHES)]
    else:
        # Batches within a window miss an error that lasts all through it. The variance between series shows that,
        # unless they all share it.
        count = losses.series
        between = (losses.squared_gaps[best] - behind**2 / count).clip(0) * count / max(count - 1, 1)
        parts = [_batch_variance(gaps, periods, _STRETCHES_WITHIN), (between, count - 1)]
    squares = [variance * stdtrit(freedom, (1 + _CONFIDENCE) / 2) ** 2 for variance, freedom in parts if freedom]
    margin = np.maximum(np.sqrt(sum(squares)), _ROUNDING * losses.by_period[best].sum()) if squares else unknown
    return 100 * behind / losses.sales, 100 * margin / losses.sales

"""Automatic SARIMA: differencing by test, then a stepwise search of the orders by an information criterion."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import fdtri

from shelfcast.config.settings import Settings
from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Recursive, too_short
from shelfcast.pipeline.models.kernels import filtering, sarima
from shelfcast.pipeline.models.kernels.decompose import kpss, opening_lines
from shelfcast.pipeline.models.kernels.families import SARIMA
from shelfcast.pipeline.models.kernels.optimiser import minimise
from shelfcast.pipeline.models.kernels.sarima import (
    AR1,
    AR2,
    CONSTANT,
    DIFFERENCE,
    LEVEL,
    MA1,
    MA2,
    SAR,
    SEASONAL_DIFFERENCE,
    SMA,
)
from shelfcast.pipeline.models.selection import information, least_of_each, loss_to_beat

_KPSS_AT_5_PERCENT = 0.463
_SEASON_SIGNIFICANCE = 0.001
_MAX_CORRELATION = 0.99
# A term this many standard errors from 0 is never dropped. A correlation's standard error is about 1 / sqrt(periods).
_NEEDED = 6

# An order is (p, q, P, Q, constant). These are the numbers of values of each, and the steps of the search.
_ORDERS = (3, 3, 2, 2, 2)
_MOVES = np.array([sign * move for move in [*np.eye(5, dtype=int), np.array([1, 1, 0, 0, 0])] for sign in (-1, 1)])


@dataclass(frozen=True, eq=False)
class FittedSarima(Fitted):
    orders: np.ndarray
    x: np.ndarray
    states: np.ndarray
    """The parameters and the final states, as the kernel lays them out."""
    scores: np.ndarray
    """The information criterion. Infinite where the fit failed."""

    @property
    def differences(self) -> np.ndarray:
        """(series, 2): d and D."""
        return self.x[:, [DIFFERENCE, SEASONAL_DIFFERENCE]].astype(int)

    def labels(self) -> list[str]:
        m = (self.states.shape[1] - sarima.HEAD) // sarima.PER_PHASE
        return [
            f"ARIMA({p},{d},{q})"
            + (f"({sp},{sd},{sq})[{m}]" if sp or sd or sq else "")
            + (" with drift" if constant and d + sd else "")
            for (p, q, sp, sq, constant), (d, sd) in zip(self.orders.tolist(), self.differences.tolist(), strict=True)
        ]

    def parameters(self, scale: np.ndarray) -> dict[str, np.ndarray]:
        x = self.x.T
        short = {"ar1": x[AR1] * (1 - x[AR2]), "ar2": x[AR2], "ma1": x[MA1] * (1 + x[MA2]), "ma2": x[MA2]}
        return short | {"sar": x[SAR], "sma": x[SMA], "constant": x[CONSTANT] * scale}

    def forecast(self, horizon: int) -> np.ndarray:
        gaps, forecast = np.full((2, len(self.x), horizon), np.nan, np.float32)
        rows = np.flatnonzero(np.isfinite(self.scores))
        filtering.advance(SARIMA, gaps, np.zeros(len(gaps), int), rows, self.x, self.states.copy(), forecast)
        return forecast

    def neighbours(self, history: History, criterion: str) -> np.ndarray:
        """(series, p, q): the criterion at every p and q on the fitted history, with the other orders as they are."""
        seeds, _ = _opening(history, *self.differences.T.astype(bool))
        scores = np.full((len(history), *_ORDERS[:2]), np.inf)
        rows, p, q = np.nonzero(np.isfinite(self.scores)[:, None, None] & np.isinf(scores))
        orders = np.column_stack([p, q, self.orders[rows, 2:]])
        scores[rows, p, q] = _fit_orders(history, seeds, rows, self.x[rows], orders, criterion)[1]
        return scores


def _differences(history: History) -> tuple[np.ndarray, np.ndarray]:
    """(d, D): D by the F test of the seasonal pattern, then d by the KPSS test on what that leaves."""
    m = history.season
    added, _, evidence = history.patterns
    seasonal = evidence > fdtri(max(m - 1, 1), np.maximum(history.observed - 2 * m, 1), 1 - _SEASON_SIGNIFICANCE)
    return kpss(history.values, history.first, added * seasonal[:, None]) > _KPSS_AT_5_PERCENT, seasonal


def _opening(history: History, d: np.ndarray, seasonal_d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(seeds, parameters) to start from.

    The season before the first is cast back from the whole series' pattern. So every observation has an error, all
    candidates are scored on the same ones, and a seasonal MA near -1 means a steady pattern, not a repeat of the first.
    """
    m = history.season
    added, ratios, _ = history.patterns
    count = max(10, 2 * m)
    level, slope = opening_lines(history.values, history.first, added, count).T
    level = level + slope * np.minimum(history.observed, count) / 2
    pattern = np.where(history.positive[:, None], (ratios - 1) * level[:, None], added)
    seeds = np.column_stack([pattern * seasonal_d[:, None], np.zeros(len(history))]).astype(np.float32)
    x = np.zeros((len(history), SEASONAL_DIFFERENCE + 1), np.float32)
    x[:, LEVEL], x[:, DIFFERENCE], x[:, SEASONAL_DIFFERENCE] = level, d, seasonal_d
    x[:, AR1] = np.where(d, 0.1, 0.3)
    x[:, MA1] = np.where(d, -0.8, 0)
    x[:, SMA] = np.where(seasonal_d, -0.85, 0)
    x[:, CONSTANT] = np.where(d | seasonal_d, 0, level)
    return seeds, x


def _fit_orders(
    history: History,
    seeds: np.ndarray,
    rows: np.ndarray,
    start: np.ndarray,
    orders: np.ndarray,
    criterion: str,
    to_beat: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """(parameters, scores) of candidates: the series of these `rows`, each at its own orders."""
    # A batch pays for every parameter that any of its lanes varies, so like orders go together.
    together = np.lexsort((history.first[rows], _places(orders)))
    rows, start, orders = rows[together], start[together], orders[together]
    p, q, seasonal_p, seasonal_q, constant = orders.T
    differenced = start[:, DIFFERENCE] + start[:, SEASONAL_DIFFERENCE] > 0
    upper = np.zeros_like(start)
    upper[:, :CONSTANT] = _MAX_CORRELATION * np.column_stack([p > 0, p > 1, q > 0, q > 1, seasonal_p, seasonal_q])
    upper[:, CONSTANT], upper[:, LEVEL] = np.where(constant, np.inf, 0), np.where(differenced, np.inf, 0)
    lower = -upper
    lower[:, DIFFERENCE:] = upper[:, DIFFERENCE:] = start[:, DIFFERENCE:]
    sizes = history.observed[rows], orders.sum(axis=1) + differenced
    goals = np.inf if to_beat is None else loss_to_beat(criterion, to_beat[rows], *sizes)
    x, loss = minimise(SARIMA, history.values, history.first, history.observed, seeds, rows, start, lower, upper, goals)
    back = np.argsort(together)
    return x[back], information(criterion, loss, *sizes)[back]


def _drops_too_much(orders: np.ndarray, x: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """(series, moves): the moves that drop a plainly needed term. An AR and an MA term that cancel may go together."""
    p, q = orders[:, 0], orders[:, 1]
    ar, ma = np.where(p > 1, x[:, AR2], x[:, AR1]), np.where(q > 1, x[:, MA2], x[:, MA1])
    dropped = np.column_stack([ar, ma, x[:, SAR], x[:, SMA]]) @ (_MOVES[:, :4] < 0).T
    return np.abs(dropped) * np.sqrt(observed)[:, None] > _NEEDED


def _places(orders: np.ndarray) -> np.ndarray:
    """Each order's flat index in an array of shape `_ORDERS`."""
    return orders @ np.cumprod([1, *_ORDERS[:0:-1]])[::-1]


def _stepwise(history: History, seeds: np.ndarray, fitted: FittedSarima, criterion: str) -> None:
    """Move each series to the best of its neighbouring orders until none is better, in place."""
    orders, best, scores, differences = fitted.orders, fitted.x, fitted.scores, fitted.differences.sum(axis=1)
    lowest, highest = np.zeros_like(orders), np.tile(np.array(_ORDERS) - 1, (len(history), 1))
    highest[:, 2:4] *= ((history.season > 1) & (history.observed > 2 * history.season))[:, None]
    lowest[:, 4], highest[:, 4] = differences == 0, differences < 2
    tried = np.zeros((len(history), np.prod(_ORDERS)), bool)
    tried[np.arange(len(history)), _places(orders)] = True
    moved = np.flatnonzero(np.isfinite(scores))
    # All the neighbours of an order are fitted side by side, so that even a few series fill the lanes.
    while len(moved):
        nearby = (orders[moved, None] + _MOVES).clip(lowest[moved, None], highest[moved, None])
        worth, move = np.nonzero(~_drops_too_much(orders[moved], best[moved], history.observed[moved]))
        fresh = np.zeros_like(tried)
        fresh[moved[worth], _places(nearby[worth, move])] = True
        rows, places = np.nonzero(fresh & ~tried)
        tried |= fresh
        nearby = np.column_stack(np.unravel_index(places, _ORDERS))
        x, found = _fit_orders(history, seeds, rows, best[rows], nearby, criterion, scores)
        winners = least_of_each(rows, found)
        winners = winners[found[winners] < scores[rows[winners]]]
        moved = rows[winners]
        orders[moved], best[moved], scores[moved] = nearby[winners], x[winners], found[winners]


@dataclass(frozen=True)
class Sarima(Recursive):
    name = "sarima"
    fitted = FittedSarima
    search: bool = True
    """Whether to look beyond the first orders, which are good enough to fill gaps."""
    criterion: str = "aicc"
    order: tuple[int, ...] | None = None
    """Fixed p, d, q, P, D and Q. There is then a constant only without differencing."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(criterion=settings.criterion, order=settings.order)

    def fit(self, history: History) -> Estimate:
        d, seasonal_d = _differences(history)
        roomy = history.observed >= 12
        p, q = roomy & ~d, roomy
        seasonal_p, seasonal_q = np.zeros_like(d), seasonal_d
        if self.order:
            given = np.array(self.order) * ([1, 1, 1] + [history.season > 1] * 3)
            p, d, q, seasonal_p, seasonal_d, seasonal_q = given.repeat(len(history)).reshape(6, -1)
        seeds, start = _opening(history, d, seasonal_d)
        differences = d.astype(int) + seasonal_d
        orders = np.column_stack([p, q, seasonal_p, seasonal_q, differences == 0]).astype(int)
        best, scores, rows = start, np.full(len(history), np.inf), np.flatnonzero(history.observed > 0)
        best[rows], scores[rows] = _fit_orders(history, seeds, rows, start[rows], orders[rows], self.criterion)

        fitted = FittedSarima(orders=orders, x=best, states=best, scores=scores)
        if self.search and not self.order:
            _stepwise(history, seeds, fitted, self.criterion)
        return self.run(history, fitted)

    def run(self, history: History, fitted: FittedSarima) -> Estimate:
        seeds, _ = _opening(history, *fitted.differences.T.astype(bool))
        states = filtering.start(SARIMA, seeds, fitted.x)
        predictions, rows = np.full_like(history.values, np.nan), history.by_length(np.isfinite(fitted.scores))
        filtering.advance(SARIMA, history.values, history.first, rows, fitted.x, states, predictions)
        return Estimate(replace(fitted, states=states), predictions, too_short("SARIMA", fitted.scores, history))

"""Automatic SARIMA: differencing by test, then a stepwise search of the orders by an information criterion."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import fdtri

from shelfcast.config.settings import Settings
from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Recursive, information, too_short
from shelfcast.pipeline.models.kernels import sarima
from shelfcast.pipeline.models.kernels.decompose import kpss, opening_lines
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

_KPSS_AT_5_PERCENT = 0.463
_SEASON_SIGNIFICANCE = 0.001
_MAX_CORRELATION = 0.99

# An order is (p, q, P, Q, constant).
_ORDERS = (3, 3, 2, 2, 2)
_MOVES = np.array([sign * move for move in [*np.eye(5, dtype=int), np.array([1, 1, 0, 0, 0])] for sign in (-1, 1)])


@dataclass(frozen=True, eq=False)
class FittedSarima(Fitted):
    orders: np.ndarray
    x: np.ndarray
    states: np.ndarray
    """The parameters and the final states, as the kernel lays them out."""
    scores: np.ndarray
    """Infinite where the fit failed."""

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
        sarima.advance(gaps, np.zeros(len(gaps), int), rows, self.x, self.states.copy(), forecast)
        return forecast

    def neighbours(self, history: History, criterion: str) -> np.ndarray:
        """(series, p, q): the scores of all these orders on the history that was fitted, with the rest as they are."""
        seeds, _ = _opening(history, *self.differences.T.astype(bool))
        scores = np.empty((len(history), *_ORDERS[:2]))
        for p, q in np.ndindex(_ORDERS[:2]):
            orders = self.orders.copy()
            orders[:, :2] = p, q
            scores[:, p, q] = _fit_orders(history, seeds, self.x, orders, np.isfinite(self.scores), criterion)[1]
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
    history: History, seeds: np.ndarray, start: np.ndarray, orders: np.ndarray, chosen: np.ndarray, criterion: str
) -> tuple[np.ndarray, np.ndarray]:
    """(parameters, scores) with each chosen series at its own orders."""
    p, q, seasonal_p, seasonal_q, constant = orders.T
    differenced = start[:, DIFFERENCE] + start[:, SEASONAL_DIFFERENCE] > 0
    upper = np.zeros_like(start)
    upper[:, :CONSTANT] = _MAX_CORRELATION * np.column_stack([p > 0, p > 1, q > 0, q > 1, seasonal_p, seasonal_q])
    upper[:, CONSTANT], upper[:, LEVEL] = np.where(constant, np.inf, 0), np.where(differenced, np.inf, 0)
    lower = -upper
    lower[:, DIFFERENCE:] = upper[:, DIFFERENCE:] = start[:, DIFFERENCE:]
    x = start.clip(lower, upper)
    rows = history.by_length(chosen)
    # A batch pays for every parameter that any of its lanes varies, so like orders go together.
    rows = rows[np.argsort(np.ravel_multi_index(orders[rows].T, _ORDERS), kind="stable")]
    loss = sarima.fit(history.values, history.first, rows, seeds, x, lower, upper)
    return x, information(criterion, loss, history.observed, orders.sum(axis=1) + differenced)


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
        best, scores = _fit_orders(history, seeds, start, orders, history.observed > 0, self.criterion)

        lowest, highest = np.zeros_like(orders), np.tile(np.array(_ORDERS) - 1, (len(history), 1))
        highest[:, 2:4] *= ((history.season > 1) & (history.observed > 2 * history.season))[:, None]
        lowest[:, 4], highest[:, 4] = differences == 0, differences < 2
        series = np.arange(len(history))
        tried = np.zeros((len(history), np.prod(_ORDERS)), bool)
        tried[series, np.ravel_multi_index(orders.T, _ORDERS)] = True
        improving = self.search and not self.order
        while improving:
            improving = False
            for move in _MOVES:
                nearby = (orders + move).clip(lowest, highest)
                place = np.ravel_multi_index(nearby.T, _ORDERS)
                untried = ~tried[series, place] & np.isfinite(scores)
                if untried.any():
                    tried[series, place] = True
                    x, score = _fit_orders(history, seeds, best, nearby, untried, self.criterion)
                    better = score < scores
                    orders[better], best[better], scores[better] = nearby[better], x[better], score[better]
                    improving |= bool(better.any())

        return self.run(history, FittedSarima(orders=orders, x=best, states=best, scores=scores))

    def run(self, history: History, fitted: FittedSarima) -> Estimate:
        seeds, _ = _opening(history, *fitted.differences.T.astype(bool))
        states = np.empty((len(history), sarima.HEAD + sarima.PER_PHASE * history.season), np.float32)
        predictions, rows = np.full_like(history.values, np.nan), history.by_length(np.isfinite(fitted.scores))
        sarima.start(seeds, fitted.x, states)
        sarima.advance(history.values, history.first, rows, fitted.x, states, predictions)
        return Estimate(replace(fitted, states=states), predictions, too_short("SARIMA", fitted.scores, history))

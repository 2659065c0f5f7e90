"""Exponential smoothing: automatic ETS, and Holt-Winters, which is two of its candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Recursive, too_short
from shelfcast.pipeline.models.kernels import filtering
from shelfcast.pipeline.models.kernels.decompose import opening_lines
from shelfcast.pipeline.models.kernels.ets import ALPHA, BETA, GAMMA, LEVEL, MULTIPLICATIVE, PHI, TREND
from shelfcast.pipeline.models.kernels.families import ETS
from shelfcast.pipeline.models.kernels.optimiser import minimise
from shelfcast.pipeline.models.selection import information, least_of_each

TRENDS, SEASONS = ("N", "Ad", "A"), ("N", "A", "M")
_LEAST, _FREE = 1e-4, (-np.inf, np.inf)
_SHORT_GAP = 4


@dataclass(frozen=True)
class _Trend:
    """How a candidate's level moves: the bounds of its parameters, and how many of them count."""

    name: str
    parameters: int
    alpha: tuple[float, float] = (_LEAST, 0.9999)
    beta: tuple[float, float] = (_LEAST, 1)
    phi: tuple[float, float] = (1, 1)
    slope: tuple[float, float] = _FREE
    penalty: float = 0
    """Added to its information criterion: twice the prior log odds against it."""
    spans_gaps: bool = True
    """Whether it is tried on a series with a gap of over a season."""


_NONE = _Trend("N", 2, beta=(0, 0), phi=(0, 0), slope=(0, 0))
_DAMPED = _Trend("Ad", 5, phi=(0.8, 0.98))
_PLAIN = _Trend("A", 4)
# Simple smoothing with drift is the Theta method (Hyndman and Billah, 2003), and saves the parameter beta. With a lower
# alpha it would take any slow cycle for growth, and across a long gap it would take one jump for it.
_DRIFT = _Trend("A", 3, alpha=(0.3, 0.9999), beta=(0, 0), spans_gaps=False)
# A straight line is cheap enough for a short history. It has a penalty, since a few random steps often look like one.
_LINE = _Trend("A", 2, alpha=(_LEAST, _LEAST), beta=(_LEAST, _LEAST), penalty=14)


def _bounds(trend: _Trend, season: str) -> np.ndarray:
    """(2, parameters): the lower and the upper bounds of a candidate."""
    bounds = np.zeros((MULTIPLICATIVE + 1, 2), np.float32)
    bounds[[ALPHA, BETA, PHI, LEVEL, TREND]] = trend.alpha, trend.beta, trend.phi, _FREE, trend.slope
    if season != "N":
        bounds[GAMMA], bounds[MULTIPLICATIVE] = (_LEAST, 1), season == "M"
    return bounds.T


def _advance(values: np.ndarray, first: np.ndarray, rows: np.ndarray, x: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Carry these rows' states through the values, and give the predictions."""
    predictions = np.full(values.shape, np.nan, np.float32)
    for multiplicative in (0, 1):
        filtering.advance(ETS, values, first, rows[x[rows, MULTIPLICATIVE] == multiplicative], x, states, predictions)
    return predictions


@dataclass(frozen=True, eq=False)
class FittedEts(Fitted):
    trend: np.ndarray
    season: np.ndarray
    """Places in `TRENDS` and `SEASONS`."""
    x: np.ndarray
    states: np.ndarray
    """The parameters and the final states, as the kernel lays them out."""
    scores: np.ndarray
    """The information criterion. Infinite where the fit failed."""
    family = "ETS"

    def labels(self) -> list[str]:
        return [f"{self.family}(A,{TRENDS[t]},{SEASONS[s]})" for t, s in zip(self.trend, self.season, strict=True)]

    def parameters(self, scale: np.ndarray) -> dict[str, np.ndarray]:
        x = self.x.T
        return {"alpha": x[ALPHA], "beta": x[BETA] * x[ALPHA], "gamma": x[GAMMA] * (1 - x[ALPHA]), "phi": x[PHI]}

    def forecast(self, horizon: int) -> np.ndarray:
        gaps = np.full((len(self.x), horizon), np.nan, np.float32)
        rows = np.flatnonzero(np.isfinite(self.scores))
        return _advance(gaps, np.zeros(len(gaps), int), rows, self.x, self.states.copy())


class FittedHoltWinters(FittedEts):
    family = "Holt-Winters"


class _Search:
    """The best candidate so far for each series."""

    def __init__(self, history: History, criterion: str) -> None:
        self.history, self.criterion = history, criterion
        self.trend, self.season = np.zeros((2, len(history)), int)
        self.x = np.zeros((len(history), MULTIPLICATIVE + 1), np.float32)
        self.scores = np.full(len(history), np.inf)
        span = max(10, history.season)
        level, slope = opening_lines(history.values, history.first, history.patterns[0], span).T
        self.start = self.x.copy()
        self.start[:, [ALPHA, BETA, GAMMA, PHI]] = 0.15, 0.02, 0.03, 0.95
        self.start[:, LEVEL] = level + slope * np.minimum(history.observed, span) / 2
        # Where the opening line spans most of a history, a trend starts on it: from a flat start, a steep one is lost.
        self.sloped = self.start.copy()
        self.short = short = history.observed <= 2 * span
        self.sloped[short, LEVEL], self.sloped[short, TREND] = level[short], slope[short]

    def attempt(self, trends: Sequence[_Trend], season: str, chosen: np.ndarray, start: np.ndarray) -> None:
        """Fit these trends to the `chosen` series, and keep any that is better. One call fills more of the lanes."""
        history = self.history
        if not chosen.any():
            return
        unbroken = history.longest_gap <= max(history.season, _SHORT_GAP)
        series = [history.by_length(chosen & (unbroken | trend.spans_gaps)) for trend in trends]
        rows, forms = np.concatenate(series), np.arange(len(trends)).repeat([len(some) for some in series])
        lower, upper = np.stack([_bounds(trend, season) for trend in trends], axis=1)[:, forms]
        counts, penalties = np.array([(trend.parameters, trend.penalty) for trend in trends])[forms].T
        sizes = history.observed[rows], counts + (0 if season == "N" else history.season)
        seeds = np.zeros((len(history), 1), np.float32) if season == "N" else history.patterns[season == "M"]
        # No candidate is given up early: from a poor start, the first step says too little of the final loss.
        x, loss = minimise(ETS, history.values, history.first, history.observed, seeds, rows, start[rows], lower, upper)
        scores = information(self.criterion, loss, *sizes) + penalties
        best = least_of_each(rows, scores)
        best = best[scores[best] < self.scores[rows[best]]]
        rows, places = rows[best], np.array([TRENDS.index(trend.name) for trend in trends])
        self.scores[rows], self.x[rows] = scores[best], x[best]
        self.trend[rows], self.season[rows] = places[forms[best]], SEASONS.index(season)

    def best(self, kind: type[FittedEts]) -> FittedEts:
        """The best candidates, with placeholders for the states, which `run` computes."""
        return kind(trend=self.trend, season=self.season, x=self.x, states=self.x, scores=self.scores)


class _Smoothing(Recursive):
    def run(self, history: History, fitted: FittedEts) -> Estimate:
        added, ratios, _ = history.patterns
        seeds = np.choose(fitted.season[:, None], [np.zeros_like(added), added, ratios])
        states = filtering.start(ETS, seeds, fitted.x)
        rows = history.by_length(np.isfinite(fitted.scores))
        predictions = _advance(history.values, history.first, rows, fitted.x, states)
        return Estimate(replace(fitted, states=states), predictions, too_short(fitted.family, fitted.scores, history))

    def advance(self, history: History, earlier: FittedEts, fresh: np.ndarray) -> Estimate:
        # A multiplicative season is fitted afresh once the series has had a zero.
        return super().advance(history, earlier, fresh | (earlier.season == SEASONS.index("M")) & ~history.positive)


@dataclass(frozen=True)
class Ets(_Smoothing):
    name = "ets"
    fitted = FittedEts
    criterion: str = "aicc"

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.criterion)

    def fit(self, history: History) -> Estimate:
        search = _Search(history, self.criterion)
        # With F below 1 the pattern is shrunk to nothing, and a seasonal model could only lose.
        seasonal = history.patterns[2] > 1
        eligible = {"N": history.observed > 0, "A": seasonal, "M": seasonal & history.positive}
        for season in SEASONS:
            search.attempt([_NONE], season, eligible[season], search.start)
        # A trend seldom changes which season is best, so only that one is tried. An undamped trend is not: it would
        # extrapolate the last swing.
        chosen = search.season.copy()
        for place, season in enumerate(SEASONS):
            search.attempt([_DAMPED, _DRIFT], season, eligible[season] & (chosen == place), search.sloped)
        search.attempt([_LINE], "N", search.short & eligible["N"], search.sloped)
        return self.run(history, search.best(FittedEts))


class HoltWinters(_Smoothing):
    """A plain trend, with the better of an additive and a multiplicative season. Below two seasons it has none."""

    name = "holt-winters"
    fitted = FittedHoltWinters

    def fit(self, history: History) -> Estimate:
        search = _Search(history, "aicc")
        seasonal = history.patterns[2] > 0
        search.attempt([_PLAIN], "A", seasonal, search.start)
        search.attempt([_PLAIN], "M", seasonal & history.positive, search.start)
        search.attempt([_PLAIN], "N", np.isinf(search.scores) & (history.observed > 0), search.start)
        return self.run(history, search.best(FittedHoltWinters))

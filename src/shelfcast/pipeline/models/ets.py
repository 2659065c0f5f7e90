"""Exponential smoothing: automatic ETS, and Holt-Winters, which is two of its candidates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.pipeline.models.interface import Estimate, Fitted, History, Recursive, information, too_short
from shelfcast.pipeline.models.kernels import ets
from shelfcast.pipeline.models.kernels.decompose import opening_lines
from shelfcast.pipeline.models.kernels.ets import ALPHA, BETA, GAMMA, LEVEL, MULTIPLICATIVE, PHI, TREND

TRENDS, SEASONS = ("N", "Ad", "A"), ("N", "A", "M")
_TREND_PARAMETERS = {"N": 0, "Ad": 3, "A": 2}
_MOST_PHI = 0.98
# Twice the log odds against a straight line: a few values of a wandering level often look like one.
_LINE_PENALTY = 14.0


def _seeds(history: History, season: str) -> np.ndarray:
    return np.zeros((len(history), 1), np.float32) if season == "N" else history.patterns[season == "M"]


def _bounds(trend: str, season: str) -> np.ndarray:
    """(2, parameters): the lower and the upper bounds of a candidate."""
    bounds = np.zeros((2, MULTIPLICATIVE + 1), np.float32)
    bounds[:, ALPHA], bounds[:, LEVEL] = (1e-4, 0.9999), (-np.inf, np.inf)
    if trend != "N":
        bounds[:, BETA], bounds[:, TREND] = (1e-4, 1), (-np.inf, np.inf)
        bounds[:, PHI] = (0.8, _MOST_PHI) if trend == "Ad" else 1
    if season != "N":
        bounds[:, GAMMA], bounds[:, MULTIPLICATIVE] = (1e-4, 1), season == "M"
    return bounds


def _advance(values: np.ndarray, first: np.ndarray, rows: np.ndarray, x: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Carry these rows' states through the values, and give the predictions."""
    predictions = np.full(values.shape, np.nan, np.float32)
    for multiplicative in (0, 1):
        ets.advance(values, first, rows[x[rows, MULTIPLICATIVE] == multiplicative], x, states, predictions)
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
    """Infinite where the fit failed."""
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

    def attempt(self, trend: str, season: str, chosen: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gives the parameters, and the loss at them."""
        x, loss = self._fit(_bounds(trend, season), season, chosen, start)
        self._keep(trend, season, x, self.score(trend, season, loss))
        return x, loss

    def attempt_line(self) -> None:
        """A plain trend that smooths nothing. It has two parameters fewer, which few values cannot pay for."""
        bounds = _bounds("A", "N")
        bounds[1, [ALPHA, BETA]] = bounds[0, [ALPHA, BETA]]
        x, loss = self._fit(bounds, "N", self.short & (self.history.observed > 0), self.sloped)
        self._keep("A", "N", x, information(self.criterion, loss, self.history.observed, 2) + _LINE_PENALTY)

    def _fit(
        self, bounds: np.ndarray, season: str, chosen: np.ndarray, start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        history = self.history
        lower, upper = np.repeat(bounds[:, None], len(history), axis=1)
        x = start.clip(lower, upper)
        rows = history.by_length(chosen)
        return x, ets.fit(history.values, history.first, rows, _seeds(history, season), x, lower, upper)

    def _keep(self, trend: str, season: str, x: np.ndarray, score: np.ndarray) -> None:
        better = score < self.scores
        self.scores[better], self.x[better] = score[better], x[better]
        self.trend[better], self.season[better] = TRENDS.index(trend), SEASONS.index(season)

    def score(self, trend: str, season: str, loss: np.ndarray) -> np.ndarray:
        parameters = 2 + _TREND_PARAMETERS[trend] + (0 if season == "N" else self.history.season)
        return information(self.criterion, loss, self.history.observed, parameters)

    def best(self, kind: type[FittedEts]) -> FittedEts:
        """Without its states."""
        return kind(trend=self.trend, season=self.season, x=self.x, states=self.x, scores=self.scores)


class _Smoothing(Recursive):
    def run(self, history: History, fitted: FittedEts) -> Estimate:
        added, ratios, _ = history.patterns
        seeds = np.choose(fitted.season[:, None], [np.zeros_like(added), added, ratios])
        states = np.empty((len(history), ets.HEAD + history.season), np.float32)
        ets.start(seeds, fitted.x, states)
        rows = history.by_length(np.isfinite(fitted.scores))
        predictions = _advance(history.values, history.first, rows, fitted.x, states)
        return Estimate(replace(fitted, states=states), predictions, too_short(fitted.family, fitted.scores, history))

    def advance(self, history: History, earlier: FittedEts, fresh: np.ndarray) -> Estimate:
        # A season of ratios does not hold through a zero.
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
            search.attempt("N", season, eligible[season], search.start)
        # A trend seldom changes which season is best, and an undamped one can win only where damping is at its least.
        chosen = search.season.copy()
        for place, season in enumerate(SEASONS):
            x, loss = search.attempt("Ad", season, eligible[season] & (chosen == place), search.sloped)
            promising = search.score("A", season, loss) < search.scores
            search.attempt("A", season, promising & (x[:, PHI] >= _MOST_PHI), x)
        search.attempt_line()
        return self.run(history, search.best(FittedEts))


class HoltWinters(_Smoothing):
    """A plain trend, with the better of an additive and a multiplicative season. Below two seasons it has none."""

    name = "holt-winters"
    fitted = FittedHoltWinters

    def fit(self, history: History) -> Estimate:
        search = _Search(history, "aicc")
        seasonal = history.patterns[2] > 0
        search.attempt("A", "A", seasonal, search.start)
        search.attempt("A", "M", seasonal & history.positive, search.start)
        search.attempt("A", "N", np.isinf(search.scores) & (history.observed > 0), search.start)
        return self.run(history, search.best(FittedHoltWinters))

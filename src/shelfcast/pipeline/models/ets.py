"""Exponential smoothing: automatic ETS, and Holt-Winters, which is two of its candidates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.pipeline.models.interface import History, Model, information, too_short
from shelfcast.pipeline.models.kernels import ets
from shelfcast.pipeline.models.kernels.decompose import opening_lines
from shelfcast.pipeline.models.kernels.ets import ALPHA, BETA, GAMMA, LEVEL, MULTIPLICATIVE, PHI, TREND

TRENDS, SEASONS = ("N", "Ad", "A"), ("N", "A", "M")
_TREND_PARAMETERS = {"N": 0, "Ad": 3, "A": 2}
_MOST_PHI = 0.98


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


@dataclass(frozen=True, eq=False)
class FittedEts:
    history: History
    trend: np.ndarray
    season: np.ndarray
    """Places in `TRENDS` and `SEASONS`."""
    x: np.ndarray
    scores: np.ndarray
    family: str

    @property
    def labels(self) -> list[str]:
        return [f"{self.family}(A,{TRENDS[t]},{SEASONS[s]})" for t, s in zip(self.trend, self.season, strict=True)]

    @property
    def failures(self) -> dict[int, str]:
        return too_short(self.family, self.scores, self.history)

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        x = self.x.T
        smoothing = {"alpha": x[ALPHA], "beta": x[BETA] * x[ALPHA], "gamma": x[GAMMA] * (1 - x[ALPHA])}
        return smoothing | {"phi": x[PHI], "score": self.scores}

    def predict(self, horizon: int) -> np.ndarray:
        history = self.history
        out = np.full((len(history), history.values.shape[1] + horizon), np.nan, np.float32)
        for place, season in enumerate(SEASONS):
            rows = history.by_length(np.isfinite(self.scores) & (self.season == place))
            ets.predict(history.values, history.first, rows, _seeds(history, season), self.x, out)
        return out


class _Search:
    """The best candidate so far for each series."""

    def __init__(self, history: History, criterion: str, family: str) -> None:
        count, span = len(history), max(10, history.season)
        self.history, self.criterion = history, criterion
        self.start = np.zeros((count, MULTIPLICATIVE + 1), np.float32)
        forms = np.zeros((2, count), int)
        self.best = FittedEts(history, forms[0], forms[1], self.start.copy(), np.full(count, np.inf), family)
        level, slope = opening_lines(history.values, history.first, history.patterns[0], span).T
        self.start[:, [ALPHA, BETA, GAMMA, PHI]] = 0.15, 0.02, 0.03, 0.95
        self.start[:, LEVEL] = level + slope * np.minimum(history.observed, span) / 2

    def attempt(self, trend: str, season: str, chosen: np.ndarray, start: np.ndarray) -> None:
        history, best = self.history, self.best
        lower, upper = np.repeat(_bounds(trend, season)[:, None], len(history), axis=1)
        x, rows = start.clip(lower, upper), history.by_length(chosen)
        loss = ets.fit(history.values, history.first, rows, _seeds(history, season), x, lower, upper)
        parameters = 2 + _TREND_PARAMETERS[trend] + (0 if season == "N" else history.season)
        score = information(self.criterion, loss, history.observed, parameters)
        better = score < best.scores
        best.scores[better], best.x[better] = score[better], x[better]
        best.trend[better], best.season[better] = TRENDS.index(trend), SEASONS.index(season)


@dataclass(frozen=True)
class Ets(Model):
    name = "ets"
    criterion: str = "aicc"

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.criterion)

    def fit(self, history: History) -> FittedEts:
        search, evidence = _Search(history, self.criterion, "ETS"), history.patterns[2]
        # With F below 1 the pattern is shrunk to nothing, and a seasonal model could only lose.
        eligible = {"N": history.observed > 0, "A": evidence > 1, "M": (evidence > 1) & history.positive}
        for season in SEASONS:
            search.attempt("N", season, eligible[season], search.start)
        # A trend seldom changes which season is best, and an undamped one can win only where damping is at its least.
        best, chosen = search.best, search.best.season.copy()
        for place, season in enumerate(SEASONS):
            search.attempt("Ad", season, eligible[season] & (chosen == place), search.start)
            search.attempt("A", season, (best.season == place) & (best.x[:, PHI] >= _MOST_PHI), best.x)
        return best


class HoltWinters(Model):
    """A plain trend, with the better of an additive and a multiplicative season. Below two seasons it has none."""

    name = "holt-winters"

    def fit(self, history: History) -> FittedEts:
        search, seasonal = _Search(history, "aicc", "Holt-Winters"), history.patterns[2] > 0
        search.attempt("A", "A", seasonal, search.start)
        search.attempt("A", "M", seasonal & history.positive, search.start)
        search.attempt("A", "N", np.isinf(search.best.scores) & (history.observed > 0), search.start)
        return search.best

"""Automatic ETS: trend, damping and an additive or multiplicative season, chosen by AICc."""

from dataclasses import dataclass

import numpy as np

from shelfcast.models.interface import History, Model, aicc, too_short
from shelfcast.models.kernels import ets
from shelfcast.models.kernels.decompose import opening_lines
from shelfcast.models.kernels.ets import ALPHA, BETA, GAMMA, LEVEL, MULTIPLICATIVE, PHI, TREND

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

    @property
    def labels(self) -> list[str]:
        return [f"ETS(A,{TRENDS[t]},{SEASONS[s]})" for t, s in zip(self.trend, self.season, strict=True)]

    @property
    def failures(self) -> dict[int, str]:
        return too_short("ETS", self.scores, self.history)

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        x = self.x.T
        smoothing = {"alpha": x[ALPHA], "beta": x[BETA] * x[ALPHA], "gamma": x[GAMMA] * (1 - x[ALPHA])}
        return smoothing | {"phi": x[PHI], "aicc": self.scores}

    def predict(self, horizon: int) -> np.ndarray:
        history = self.history
        out = np.full((len(history), history.values.shape[1] + horizon), np.nan, np.float32)
        for place, season in enumerate(SEASONS):
            rows = history.by_length(np.isfinite(self.scores) & (self.season == place))
            ets.predict(history.values, history.first, rows, _seeds(history, season), self.x, out)
        return out


class Ets(Model):
    name = "ets"

    def fit(self, history: History) -> FittedEts:
        count, m = len(history), history.season
        added, _, evidence = history.patterns
        scores, best = np.full(count, np.inf), np.zeros((count, MULTIPLICATIVE + 1), np.float32)
        trends, seasons = np.zeros(count, int), np.zeros(count, int)

        def attempt(trend: str, season: str, chosen: np.ndarray, start: np.ndarray) -> None:
            lower, upper = np.repeat(_bounds(trend, season)[:, None], count, axis=1)
            x, rows = start.clip(lower, upper), history.by_length(chosen)
            loss = ets.fit(history.values, history.first, rows, _seeds(history, season), x, lower, upper)
            score = aicc(loss, history.observed, 2 + _TREND_PARAMETERS[trend] + (0 if season == "N" else m))
            better = score < scores
            scores[better], best[better] = score[better], x[better]
            trends[better], seasons[better] = TRENDS.index(trend), SEASONS.index(season)

        level, slope = opening_lines(history.values, history.first, added, max(10, m)).T
        start = np.zeros_like(best)
        start[:, [ALPHA, BETA, GAMMA, PHI]] = 0.15, 0.02, 0.03, 0.95
        start[:, LEVEL] = level + slope * np.minimum(history.observed, max(10, m)) / 2
        # With F below 1 the pattern is shrunk to nothing, and a seasonal model could only lose.
        eligible = {"N": history.observed > 0, "A": evidence > 1, "M": (evidence > 1) & history.positive}
        for season in SEASONS:
            attempt("N", season, eligible[season], start)
        # A trend seldom changes which season is best, and an undamped one can win only where damping is at its least.
        chosen = seasons.copy()
        for place, season in enumerate(SEASONS):
            attempt("Ad", season, eligible[season] & (chosen == place), start)
            attempt("A", season, (seasons == place) & (best[:, PHI] >= _MOST_PHI), best)
        return FittedEts(history, trends, seasons, best, scores)

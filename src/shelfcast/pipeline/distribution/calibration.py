"""Learning the distribution from forecasts whose outcomes are known: its width, then its shape and persistence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from shelfcast.core.arrays import ratio, weighted_quantiles
from shelfcast.core.trees import stack_rows
from shelfcast.pipeline.distribution.distribution import NOMINAL, Shape
from shelfcast.pipeline.distribution.forecast import BlockForecast, Uncertainty
from shelfcast.pipeline.distribution.marginal import chances_around, possible_deviation
from shelfcast.pipeline.distribution.noise import noisiness

USUAL_COEFFICIENTS = {
    "any forecast": 0.05,
    "periods ahead": 0.02,
    "wandering level": 0.2,
    "mean error": 0.2,
    "errors lately": 0.2,
    "errors in the long run": 0.2,
    "errors at this phase": 0.3,
    "errors a year before": 0.1,
    "few errors": 0.1,
    "doubt": 0.0,
    "models disagree": 0.15,
    "strong effects": 0.1,
    "holiday": 0.1,
    "above the usual": -0.1,
    "noisiness": 0.0,
    "size": 0.0,
}
"""Each risk's prior coefficient on the log of the standard deviation, which a chain's own errors then update."""

_USUAL = np.array(list(USUAL_COEFFICIENTS.values()))
_USUAL_PERSISTENCE, _USUAL_DECAY = 0.15, 0.95
# The priors weigh as much as this many errors, or pairs of them. That is many, since errors are correlated.
_USUAL_ERRORS = 400
_LEAST_ERRORS, _LEAST_ROWS, _MOST_ERRORS = 40, 4, 40_000
_ERRORS_PER_CLASS, _MOST_CLASSES = 400, 5
# Older errors come from shorter histories, so their weight halves in this many origins.
_HALF_LIFE = 16
# Errors are capped at this multiple of their expected size. Larger ones belong to the tail, and not to the width.
_LARGEST_ERROR = 8
_PAIRED_STEPS = 56
_DECAYS = 1 - np.geomspace(0.002, 0.7, 25)
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Risks:
    """What `risks.py` finds of a forecast, for the calibration to turn into its `Uncertainty`."""

    table: np.ndarray
    """(series, horizon, risks) float32, in the order of `USUAL_COEFFICIENTS`."""
    widening: np.ndarray
    """(series, horizon): a factor on the spread, where that comes from a handful of errors."""
    tried: np.ndarray
    """(series, horizon): the share of the variance that rests on past errors. Only that share is calibrated."""
    lasting: np.ndarray
    """(series,): the share of the variance that is uncertainty about a young series' level."""
    other: np.ndarray
    chance: np.ndarray
    """As in `Outlook`."""


@dataclass(frozen=True, eq=False)
class RiskRegression:
    """A linear function of the risks, each clipped to the range that it was fitted on."""

    lowest: np.ndarray
    highest: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def flat(cls) -> Self:
        return cls(*np.zeros((3, len(_USUAL))))

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return np.einsum("...r,r", table.clip(self.lowest, self.highest), self.coefficients)


@dataclass(frozen=True, eq=False)
class Calibration:
    width: RiskRegression
    """The log of the standard deviation over the spread, on top of `USUAL_COEFFICIENTS`."""
    persistence: RiskRegression
    """On top of the usual persistence."""
    shape: Shape
    steps: int
    """How many periods ahead errors were measured; 0 if there were too few."""

    @classmethod
    def usual(cls) -> Self:
        """The priors alone, for a run with too few errors to learn from."""
        shape = Shape(noisiness=np.zeros(1), scores=NOMINAL[None], decay=_USUAL_DECAY)
        return cls(width=RiskRegression.flat(), persistence=RiskRegression.flat(), shape=shape, steps=0)

    def applied(self, forecast: BlockForecast, risks: Risks) -> BlockForecast:
        """The forecast with its uncertainty. Past the steps that were measured, it widens by the fourth root."""
        ahead = np.arange(risks.table.shape[1]) + 1
        untested = np.maximum(ahead / (self.steps or ahead), 1) ** 0.25
        logs = np.einsum("...r,r", risks.table, _USUAL) + self.width(risks.table)
        persistence = (_USUAL_PERSISTENCE + self.persistence(risks.table[:, :_PAIRED_STEPS].mean(axis=1))).clip(0, 1)
        uncertainty = Uncertainty(
            factor=(np.exp(logs * risks.tried) * risks.widening * untested).astype(np.float32),
            lasting=risks.lasting,
            persistence=persistence,
            other=risks.other,
            chance=risks.chance,
        )
        return replace(forecast, uncertainty=uncertainty)


@dataclass(frozen=True, eq=False)
class PastForecasts:
    """Forecasts from earlier origins, with the sales that followed."""

    forecast: BlockForecast
    risks: Risks
    actual: np.ndarray
    age: np.ndarray
    """(series,): how many origins ago each was made."""
    corrected: np.ndarray
    """(series,): whether the forest was at work, as it is in the forecast that the distribution is for."""


def _design(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The risks less their means, except the first, which is the intercept. Also gives those means."""
    centre = table.mean(axis=0, dtype=float) * (np.arange(table.shape[1]) > 0)
    return table - centre, centre


def _uncentred(table: np.ndarray, centre: np.ndarray, coefficients: np.ndarray) -> RiskRegression:
    """The regression on the risks themselves, from the coefficients of `_design`."""
    coefficients = np.append(coefficients[0] - centre @ coefficients, coefficients[1:])
    return RiskRegression(
        lowest=table.min(axis=0).astype(float), highest=table.max(axis=0).astype(float), coefficients=coefficients
    )


def _width(past: PastForecasts, cells: tuple[np.ndarray, ...], weights: np.ndarray) -> tuple[RiskRegression, float]:
    """A gamma regression of the absolute errors. Large series count for more, as they do in the pinball loss.

    Also gives the log of how much larger the errors from before the correction were.
    """
    rows, forecast = cells[0], past.forecast
    table, mean, spread = past.risks.table[cells], forecast.mean[cells], (forecast.spread * past.risks.widening)[cells]
    errors = np.abs(past.actual[cells] - mean)
    weights = weights * np.minimum(spread, np.quantile(spread, 0.95))
    weights /= weights.mean()
    design, centre = _design(table)
    design = np.column_stack([design, ~past.corrected[rows] & past.corrected.any()])
    penalty = _USUAL_ERRORS * np.diag([0.1, *np.ones(len(centre))])
    # A slow seller's mean error is near twice its mean, whatever its variance, so it says little of that.
    most = np.where(forecast.signed[rows], np.inf, 2 * mean)
    coefficients, usual = np.zeros(design.shape[1]), 0.8 * spread * np.exp(table @ _USUAL)
    for _ in range(6):
        normal = usual * np.exp(design @ coefficients)
        slope = 1 / (1 + (normal / most) ** 2)
        excess = np.minimum(errors / (normal * np.sqrt(slope)), _LARGEST_ERROR) - 1
        gradient = design.T @ (weights * slope * excess) - penalty @ coefficients
        step = np.linalg.solve(design.T * (weights * slope**2) @ design + penalty, gradient)
        coefficients += step / max(np.abs(step).max(), 1)
    return _uncentred(table, centre, coefficients[:-1]), coefficients[-1]


def _chance_bias(errors: np.ndarray, weights: np.ndarray, origins: np.ndarray) -> float:
    """The part of these standardised errors' mean that their origins disagree on, and so will not recur."""
    totals, sums = (
        np.bincount(origins, weights),
        np.bincount(origins, weights * errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)),
    )
    bias = sums.sum() / totals.sum()
    variance = ((sums - bias * totals) ** 2).sum() / totals.sum() ** 2
    return float(bias * ratio(variance, bias**2 + variance))


def _bent(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The scores' quantiles at the `NOMINAL` ones, shrunk towards those.

    Beyond the five most extreme, a tail is normal.
    """
    edge = min(5 / len(scores), 0.25)
    seen = ndtr(NOMINAL).clip(edge, 1 - edge)
    bend = weighted_quantiles(scores, weights, seen) - ndtri(seen)
    return NOMINAL + bend * len(scores) / (len(scores) + _USUAL_ERRORS)


def _persistence(scores: np.ndarray, telling: np.ndarray, table: np.ndarray) -> tuple[RiskRegression, float]:
    """Fit the copula: a regression for the persistence, and one decay.

    `scores` are (rows, steps) standard normal. Two of a row have a covariance of persistence * decay ** lag, times how
    much each is `telling` of its period's latent draw, which is 0 where there is no score.
    """
    steps = np.arange(scores.shape[1])
    lags = steps - steps[:, None]
    # Short sums have few pairs, and count as much as long ones.
    pairs = np.where(lags > 0, 1 / (1 + steps), 0) ** 2
    scores, telling = scores * telling, telling**2
    products, sizes = scores.T @ scores * pairs, telling.T @ telling * pairs
    if not sizes.any():
        return RiskRegression.flat(), _USUAL_DECAY
    kernels = _DECAYS[:, None, None] ** np.abs(lags)
    fits = (kernels * products).sum(axis=(1, 2)).clip(0) ** 2 / (kernels**2 * sizes).sum(axis=(1, 2))
    decay = float(_DECAYS[fits.argmax()]) if len(steps) > 2 and fits.any() else _USUAL_DECAY
    left = decay ** np.abs(lags)
    product = (scores @ (pairs * left) * scores).sum(axis=1) / pairs.max()
    size = (telling @ (pairs * left**2) * telling).sum(axis=1) / pairs.max()
    table = table[size > 0]
    design, centre = _design(table)
    product, size = product[size > 0], size[size > 0]
    penalty = _USUAL_ERRORS * np.diag([0.1, *np.ones(len(centre) - 1)])
    found = np.linalg.solve(design.T * size @ design + penalty, design.T @ (product - _USUAL_PERSISTENCE * size))
    return _uncentred(table, centre, found), decay


def _telling(zero: np.ndarray) -> np.ndarray:
    """The share of a latent normal score's variance that sales reveal, where a zero has this chance."""
    edge = ndtri(zero.clip(1e-6, 1 - 1e-6))
    hazard = np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi) / ndtr(edge)
    return 1 - zero * (1 - edge * hazard - hazard**2)


def _usable(past: PastForecasts) -> np.ndarray:
    """(rows, horizon): the errors to learn from. Young series and forecasts with two outcomes are left out."""
    forecast, risks = past.forecast, past.risks
    usable = ~np.isnan(past.actual) & (forecast.spread > 0) & ((forecast.mean > 0) | forecast.signed[:, None])
    usable &= (risks.tried > 0.5) & (risks.chance == 0) & (forecast.survival == 1)[:, None]
    # Whole rows are left out, since pairs of periods are wanted.
    usable &= (np.arange(len(usable)) * _GOLDEN % 1 < ratio(_MOST_ERRORS, usable.sum()))[:, None]
    return usable


def calibrate(folds: Sequence[PastForecasts]) -> Calibration:
    """Fit the width, turn each outcome into its normal score, and fit the shape and the persistence to those."""
    past = stack_rows(folds)
    forecast, risks = past.forecast, past.risks
    usable = _usable(past)
    if usable.sum() < _LEAST_ERRORS or usable.any(axis=1).sum() < _LEAST_ROWS:
        return Calibration.usual()
    rows, steps = cells = np.nonzero(usable)
    weights = 0.5 ** (past.age[rows] / _HALF_LIFE)
    width, uncorrected = _width(past, cells, weights)
    calibration = replace(Calibration.usual(), width=width, steps=int(steps.max()) + 1)

    own = calibration.applied(forecast, risks).outlook
    mean, deviation = own.mean[cells].astype(float), own.deviation[cells] * np.exp(uncorrected * ~past.corrected[rows])
    deviation = possible_deviation(mean, deviation, own.kind[rows])
    less, no_more, zero = chances_around(mean, deviation**2, own.kind[rows], past.actual[cells])
    # A randomised probability integral transform: a count stands for a range of scores, and takes one at random.
    spaced = np.random.default_rng(0).random(len(rows))
    # A sale that its family all but ruled out is no rarer than the errors can show. Its full score would give every
    # other series of its class a tail as far out.
    rarest = 0.5 / len(rows)
    scores = ndtri((less + (no_more - less) * spaced).clip(rarest, 1 - rarest))
    noisy = noisiness(mean, deviation)
    # A period that hardly ever sells says little of a shape, so it does little to fill a class.
    told = _telling(zero)
    count = np.clip(int((told**2).sum() / _ERRORS_PER_CLASS), 1, _MOST_CLASSES)
    classes = np.searchsorted(weighted_quantiles(noisy, told**2, np.arange(1, count) / count), noisy)
    members = [classes == one for one in np.unique(classes)]
    normal, telling = np.zeros((2, *usable.shape))
    errors = (past.actual[cells] - mean) / deviation
    for some in members:
        scores[some] -= _chance_bias(errors[some], weights[some], past.age[rows[some]])
        normal[rows[some], steps[some]] = ndtri((scores[some].argsort().argsort() + 0.5) / some.sum())
    telling[cells] = told
    paired = np.s_[:, :_PAIRED_STEPS]
    persistence, decay = _persistence(normal[paired], telling[paired], risks.table[paired].mean(axis=1))
    shape = Shape(
        noisiness=np.array([np.median(noisy[some]) for some in members]),
        scores=np.array([_bent(scores[some], weights[some]) for some in members]),
        decay=decay,
    )
    return replace(calibration, persistence=persistence, shape=shape)

"""The average of several models, and what a series gets when they fail on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio, recent_mean
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.models.interface import Context, Estimate, Fitted, History, Model
from shelfcast.pipeline.models.kernels.decompose import seasonal_patterns

# A forecast this many times the largest value on record comes from an unstable fit.
_IMPLAUSIBLE = 50
# A forecast may leave the series' range at most this many times as fast as the series crossed that range.
_STEEPEST = 6
_FALLBACK = "recent mean"

HANDFUL = 8
"""Fewer values or errors than this may agree by chance, so their variance is not trusted in full."""


def _average(paths: Sequence[np.ndarray], fallback: np.ndarray) -> np.ndarray:
    """The mean of the paths that are not NaN, or the `fallback` where all are."""
    total, count = np.zeros_like(paths[0]), np.zeros(paths[0].shape, np.uint8)
    for path in paths:
        known = ~np.isnan(path)
        np.add(total, path, out=total, where=known)
        count += known
    return np.where(count > 0, total / np.maximum(count, 1), fallback[:, None])


@dataclass(frozen=True, eq=False)
class Range:
    """The range of each series' history, in units of its scale, which keeps forecasts plausible. (series,) each."""

    lowest: np.ndarray
    highest: np.ndarray
    pace: np.ndarray
    """How far a forecast may leave that range with each step."""

    @classmethod
    def of(cls, history: History) -> Self:
        lowest, highest = history.extremes
        pace = _STEEPEST * (highest - lowest) / (history.values.shape[1] - history.first)
        return cls(lowest=lowest, highest=highest, pace=pace)

    def allows(self, forecast: np.ndarray) -> np.ndarray:
        return np.abs(forecast).max(axis=1) <= _IMPLAUSIBLE * np.fmax(np.fmax(self.highest, -self.lowest), 1)

    def clip(self, forecast: np.ndarray) -> np.ndarray:
        lowest, highest = self.lowest[:, None], self.highest[:, None]
        reach = 0.1 * (highest - lowest) + self.pace[:, None] * np.arange(1, forecast.shape[1] + 1)
        return forecast.clip(np.minimum(lowest - reach, 0), highest + reach).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The fitted models, by name. `steps` are those of `Timeline.steps`."""

    fits: dict[str, Fitted]
    usable: dict[str, np.ndarray]
    """(series,): where each model gave a plausible forecast."""
    scale: np.ndarray
    """(series,): the sales that 1 stands for in the fits, `range` and `fallback`."""
    range: Range
    fallback: np.ndarray
    """(series,): the recent mean."""
    deviation: np.ndarray
    """(series,), in sales: the recent standard deviation of the one-step errors."""
    size: np.ndarray
    """(series,), in sales: the recent size of the values, which that deviation goes with."""

    def _paths(self, length: int) -> list[np.ndarray]:
        return [
            self.range.clip(np.where(self.usable[name][:, None], fit.forecast(length), np.nan))
            for name, fit in self.fits.items()
        ]

    def forecast(self, steps: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """(series, horizon) in sales: the average, and each model's own, which is NaN where it failed."""
        paths = [path[:, steps] for path in self._paths(steps.max() + 1)]
        scale = self.scale[:, None]
        members = {name: path * scale for name, path in zip(self.fits, paths, strict=True)}
        return _average(paths, self.fallback) * scale, members

    def seasonal_part(self, steps: np.ndarray, season: int) -> np.ndarray:
        """(series, horizon) in sales: what repeats each season in the average, by a decomposition of the forecasts."""
        parts = []
        for path in self._paths(max(steps.max() + 1, 3 * season)):
            pattern = seasonal_patterns(path, np.zeros(len(path), int), season)[0]
            parts.append(np.where(np.isnan(path[:, steps]), np.nan, pattern[:, steps % season]))
        return _average(parts, np.zeros(len(self.scale))) * self.scale[:, None]

    def labels(self) -> list[str]:
        by_model = [np.where(self.usable[name], fit.labels() or name, "").tolist() for name, fit in self.fits.items()]
        return [" + ".join(filter(None, labels)) or _FALLBACK for labels in zip(*by_model, strict=True)]


@dataclass(frozen=True, eq=False)
class EnsembleFit:
    ensemble: Ensemble
    steps: np.ndarray
    failures: dict[int, str]
    scaled_errors: np.ndarray

    @property
    def forecast(self) -> np.ndarray:
        return self.ensemble.forecast(self.steps)[0]

    @property
    def errors(self) -> np.ndarray:
        """(series, history): the one-step errors in sales, on the local clock."""
        return self.scaled_errors * self.ensemble.scale[:, None]


@dataclass(frozen=True, eq=False)
class Divided:
    """How the effects scale the noise, over (series, the latest periods on the local clock)."""

    divisor: np.ndarray
    """What the sales, and so their errors, were divided by."""
    restored: np.ndarray
    """What a forecast with these effects multiplies the deviation by."""

    def correction(self, errors: np.ndarray, scale: np.ndarray, memory: int) -> np.ndarray:
        """(series,): the factor on these errors' deviation that makes it, once restored, match the errors in sales."""
        errors = errors[:, -self.divisor.shape[1] :] * scale[:, None]
        in_sales, restored = errors * self.divisor, self.restored + 0 * errors
        wanted, given, measured = (recent_mean(one**2, memory) for one in (in_sales, restored, errors))
        return np.sqrt(ratio(wanted, given * measured, empty=1))


def close_up(history: History, dropped: np.ndarray) -> tuple[History, np.ndarray]:
    """The history without the `dropped` periods, and the period that each of its values came from."""
    order = np.argsort(~dropped, axis=1, kind="stable")
    return replace(history, values=np.take_along_axis(history.values, order, axis=1)), order


def _estimate(model: Model, history: History, dropped: np.ndarray | None) -> Estimate:
    """A model that takes dates steps over the `dropped` periods, and any other is fitted without them."""
    if dropped is None or model.dated:
        return model.fit(history)
    rest, order = close_up(history, dropped)
    estimate = model.fit(rest)
    if estimate.predictions is not None:
        np.put_along_axis(estimate.predictions, order, estimate.predictions.copy(), axis=1)
    return estimate


def fit_ensemble(
    models: Mapping[str, Model],
    sales: np.ndarray,
    timeline: Timeline,
    horizon: int,
    intermittent: np.ndarray | None = None,
    filled: np.ndarray | None = None,
    dropped: np.ndarray | None = None,
    context: Context | None = None,
    earlier: tuple[Ensemble, np.ndarray] | None = None,
    divided: Divided | None = None,
) -> EnsembleFit:
    """Fit every model to these (series, periods) sales, on the local clock.

    `filled` marks values that were imputed, and `dropped` those to leave out. `earlier` is an ensemble to advance, with
    a mask of the series to fit afresh.
    """
    steps = timeline.steps(sales.shape[1], horizon)
    scale = np.where(earlier[1], np.nan, earlier[0].scale) if earlier else None
    values = timeline.to_clock(sales, np.nan)
    history = History.of(values, timeline.season, intermittent, steps.max() + 1, context, scale)
    dropped = None if dropped is None else timeline.to_clock(dropped, False)
    seen = Range.of(history)
    fits, usable, predictions, failures = {}, {}, [], dict[int, str]()
    for name, model in models.items():
        if earlier and dropped is None:
            estimate = model.advance(history, earlier[0].fits[name], earlier[1])
        else:
            estimate = _estimate(model, history, dropped)
        fits[name] = estimate.fitted
        usable[name] = seen.allows(estimate.fitted.forecast(history.horizon)[:, steps])
        implausible = np.flatnonzero(~usable[name] & model.suits(history)).tolist()
        reasons = dict.fromkeys(implausible, f"{model.name} gave no plausible forecast") | estimate.failures
        for row, reason in reasons.items():
            failures[row] = f"{failures[row]}; {reason}" if row in failures else reason
        usable[name][list(reasons)] = False
        if estimate.predictions is not None:
            estimate.predictions[~usable[name]] = np.nan
            predictions.append(estimate.predictions)

    fallback = recent_mean(history.values, timeline.memory)
    errors = history.values - (_average(predictions, fallback) if predictions else fallback[:, None])
    if filled is not None:  # A filled value is a prediction itself, and has no error to speak of.
        errors[timeline.to_clock(filled, False)] = np.nan
    variance = recent_mean(errors**2, timeline.memory)
    # A handful of values can agree by chance, so their spread leans on a guess of 30%.
    guess = np.maximum(1 - history.observed / HANDFUL, 0)
    deviation = np.sqrt((1 - guess) * variance + guess * np.maximum(variance, 0.3**2)) * history.scale
    ensemble = Ensemble(
        fits=fits,
        usable=usable,
        scale=history.scale,
        range=seen,
        fallback=fallback,
        deviation=deviation * divided.correction(errors, history.scale, timeline.memory) if divided else deviation,
        size=recent_mean(np.abs(history.values), timeline.memory) * history.scale,
    )
    return EnsembleFit(ensemble=ensemble, steps=steps, failures=failures, scaled_errors=errors)

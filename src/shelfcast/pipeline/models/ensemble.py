"""The average of several models, and what a series gets when they fail on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelfcast.core.arrays import mean, recent_mean
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.models.interface import Context, Fitted, History, Model

# A forecast this many times the largest value on record comes from an unstable fit.
_IMPLAUSIBLE = 50
# A trend that rests on the last few values is held to this many times the pace that took the series over its range.
_STEEPEST = 6
_FALLBACK = "recent mean"


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Unless they are `scaled`, arrays are in the units of the sales."""

    fits: Sequence[tuple[str, Fitted]]
    members: np.ndarray
    """(models, series, horizon): NaN where a model failed."""
    forecast: np.ndarray
    noise: np.ndarray
    """(series,): the recent standard deviation of the one-step errors."""
    level: np.ndarray
    """(series,): the recent size of the sales, which that noise goes with."""
    failures: dict[int, str]
    scaled_errors: np.ndarray
    scale: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        """(series, history) on the local clock: of the predictions one step ahead."""
        return self.scaled_errors * self.scale[:, None]

    def labels(self) -> list[str]:
        usable = ~np.isnan(self.members[:, :, 0]).T
        return [
            " + ".join(label for label, fitted in zip(labels, flags, strict=True) if fitted) or _FALLBACK
            for flags, *labels in zip(usable.tolist(), *(fit.labels for _, fit in self.fits), strict=True)
        ]


def close_up(history: History, dropped: np.ndarray) -> tuple[History, np.ndarray]:
    """What is left without the dropped periods, and the period that each of its values came from."""
    order = np.argsort(~dropped, axis=1, kind="stable")
    return replace(history, values=np.take_along_axis(history.values, order, axis=1)), order


def average(
    models: Sequence[Model],
    sales: np.ndarray,
    timeline: Timeline,
    horizon: int,
    slow: np.ndarray | None = None,
    filled: np.ndarray | None = None,
    dropped: np.ndarray | None = None,
    context: Context | None = None,
) -> Ensemble:
    """Fit every model, on the local clock. A model that takes dates steps over the `dropped` periods instead."""
    history = History.of(timeline.to_clock(sales, np.nan), timeline.season, slow, context)
    ahead = timeline.slots[sales.shape[1] : sales.shape[1] + horizon]
    steps = max(int(ahead.max()) + 1 - history.values.shape[1], 1)
    values, failures, fits, paths = history.values, dict[int, str](), [], []
    lowest, highest = np.fmin.reduce(values, axis=1)[:, None], np.fmax.reduce(values, axis=1)[:, None]
    limit = _IMPLAUSIBLE * np.fmax(np.fmax(highest, -lowest), 1)[:, 0]
    pace = _STEEPEST * (highest - lowest) / (values.shape[1] - history.first[:, None])
    reach = 0.1 * (highest - lowest) + pace * np.arange(1, steps + 1)
    for model in models:
        if dropped is None or model.dated:
            fit = model.fit(history)
            path = fit.predict(steps)
        else:
            rest, order = close_up(history, timeline.to_clock(dropped, False))
            fit = model.fit(rest)
            path = fit.predict(steps)
            np.put_along_axis(path[:, :-steps], order, path[:, :-steps].copy(), axis=1)
        failed = np.flatnonzero(~(np.abs(path[:, ahead]).max(axis=1) <= limit) & model.suits(history))
        reasons = dict.fromkeys(failed.tolist(), f"{model.name} gave no plausible forecast") | fit.failures
        for row, reason in reasons.items():
            failures[row] = f"{failures[row]}; {reason}" if row in failures else reason
        path[list(reasons)] = np.nan
        path[:, -steps:] = path[:, -steps:].clip(np.minimum(lowest - reach, 0), highest + reach)
        fits.append((model.name, fit))
        paths.append(path)
    level, scale = recent_mean(values, timeline.memory)[:, None], history.scale[:, None]
    path = mean(np.stack(paths), axis=0, empty=np.nan) if len(paths) > 1 else paths[0]
    path = np.where(np.isnan(path), level, path)
    errors = values - path[:, :-steps]
    if filled is not None:  # A filled value is a prediction itself, and has no error to speak of.
        errors[timeline.to_clock(filled, False)] = np.nan
    variance = recent_mean(errors**2, timeline.memory)
    # A handful of values can agree by chance, so their spread leans on a guess of 30%.
    guess = np.maximum(1 - history.observed / 8, 0)
    noise = np.sqrt((1 - guess) * variance + guess * np.maximum(variance, 0.3**2))
    members = np.stack([member[:, ahead] * scale for member in paths])
    size = recent_mean(np.abs(values), timeline.memory) * history.scale
    return Ensemble(fits, members, path[:, ahead] * scale, noise * history.scale, size, failures, errors, history.scale)

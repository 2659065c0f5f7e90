"""What a model is given, and what it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import mean, recent_mean
from shelfcast.core.jit import kernel
from shelfcast.core.lazy import cached_property
from shelfcast.core.timeline import Timeline
from shelfcast.core.trees import mapped, put_rows
from shelfcast.pipeline.models.kernels.decompose import seasonal_patterns

# The tracking signal: how many errors it averages, its limit in standard errors, and how many errors set their size.
_TRACKED_PERIODS, _DRIFT, _USUAL_PERIODS = 10, 3, 200


@dataclass(frozen=True, eq=False)
class Context:
    """What a model that takes dates and drivers itself is told. Arrays are (series, history and horizon)."""

    timeline: Timeline
    dates: pd.DatetimeIndex
    effects: np.ndarray
    """What the history was divided by. Such a model puts it back, and finds the effects in its own way."""
    numbers: dict[str, np.ndarray]
    categories: dict[str, np.ndarray]
    occasions: dict[str, np.ndarray]
    """Holidays and events. Like categories they are codes, with -1 for none."""
    yearly: bool
    """Whether the time of year may count."""


@kernel(allocates=False)
def _survey(values: np.ndarray, counts: np.ndarray, extremes: np.ndarray) -> None:
    """Write each series' first period, number of values and longest gap to `counts`, and its range to `extremes`."""
    for i in range(len(values)):
        last = observed = longest = 0
        lowest, highest = np.float32(np.inf), np.float32(-np.inf)
        for t in range(values.shape[1]):
            value = values[i, t]
            if np.isnan(value):
                continue
            if not observed:
                counts[0, i] = last = t
            longest, last = max(longest, t - last - 1), t
            lowest, highest = min(lowest, value), max(highest, value)
            observed += 1
        if observed:
            counts[1, i], counts[2, i], extremes[0, i], extremes[1, i] = observed, longest, lowest, highest


@dataclass(frozen=True, eq=False)
class History:
    """Series up to an origin, each in units of its own mean size, where float32 is precise enough."""

    values: np.ndarray
    """(series, periods) float32. NaN before a series' start and in masked periods."""
    scale: np.ndarray
    season: int
    intermittent: np.ndarray
    """(series,): the slow sellers."""
    horizon: int
    """How many periods will be asked for. A model that cannot keep its state forecasts them as it is fitted."""
    context: Context | None = None

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        season: int,
        intermittent: np.ndarray | None = None,
        horizon: int = 1,
        context: Context | None = None,
        scale: np.ndarray | None = None,
    ) -> Self:
        """Scale each series by its mean absolute value, unless `scale` has a number for it."""
        size = recent_mean(np.abs(values), values.shape[1]).astype(float)
        own = np.where(size > 0, size, 1)
        scale = own if scale is None else np.where(np.isnan(scale), own, scale)
        return cls(
            values=np.divide(values, scale[:, None], out=np.empty(values.shape, np.float32)),
            scale=scale,
            season=season,
            intermittent=np.zeros(len(values), bool) if intermittent is None else intermittent,
            horizon=horizon,
            context=context,
        )

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows], scale=self.scale[rows], intermittent=self.intermittent[rows])

    @cached_property
    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        counts, extremes = np.zeros((3, len(self)), int), np.full((2, len(self)), np.nan, np.float32)
        _survey(self.values, counts, extremes)
        return counts, extremes

    @property
    def first(self) -> np.ndarray:
        return self._survey[0][0]

    @property
    def observed(self) -> np.ndarray:
        return self._survey[0][1]

    @property
    def longest_gap(self) -> np.ndarray:
        """The longest run of NaN between two values."""
        return self._survey[0][2]

    @property
    def extremes(self) -> np.ndarray:
        """(2, series): the lowest and the highest values."""
        return self._survey[1]

    @property
    def positive(self) -> np.ndarray:
        return self.extremes[0] > 0

    @cached_property
    def patterns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Additive and multiplicative seasonal patterns, and their F statistics: 0 below two seasons of history."""
        return seasonal_patterns(self.values, self.first, self.season)

    def by_length(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen series, ordered so that a batch wastes few steps on padding."""
        rows = np.flatnonzero(chosen)
        return rows[np.argsort(self.first[rows], kind="stable")]


class Fitted(ABC):
    """A model's parameters and final states: a frozen dataclass of arrays with a row for each series.

    It is stored with the run, and holds nothing of the history.
    """

    @abstractmethod
    def forecast(self, horizon: int) -> np.ndarray:
        """(series, horizon) float32, in the history's units. NaN for a series that was not fitted."""

    def labels(self) -> list[str] | None:
        """What was fitted to each series, such as `ETS(A,Ad,M)`, if the model's name does not say it all."""
        return None

    def parameters(self, scale: np.ndarray) -> dict[str, np.ndarray]:
        """The parameters under their textbook names, in the units of the sales."""
        return {}


@dataclass(frozen=True, eq=False)
class Estimate:
    """What fitting a model gives. A failed fit keeps its row, and its cause."""

    fitted: Fitted
    predictions: np.ndarray | None = None
    """(series, periods): the one-step predictions, if the model makes them."""
    failures: dict[int, str] = field(default_factory=dict)


class Model(ABC):
    name: str
    fitted: type[Fitted]
    external = False
    """Whether another library fits it, one series at a time."""
    dated = False
    """Whether it needs the history's `context`."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The model with a run's options."""
        return cls()

    @abstractmethod
    def fit(self, history: History) -> Estimate: ...

    def advance(self, history: History, earlier: Any, fresh: np.ndarray) -> Estimate:
        """Run the parameters of an `earlier` fit over a longer history of the same series, in the same units.

        The `fresh` series are fitted anew. By default all are, for a model that cannot keep its parameters.
        """
        return self.fit(history)

    def suits(self, history: History) -> np.ndarray:
        """The series that the model is meant for. Leaving the others without a forecast is no failure."""
        return np.ones(len(history), bool)


class Recursive(Model):
    """A model whose parameters, once found, can be run over any history."""

    @abstractmethod
    def run(self, history: History, fitted: Any) -> Estimate:
        """The predictions and final states that go with these parameters."""

    def advance(self, history: History, earlier: Any, fresh: np.ndarray) -> Estimate:
        estimate = self.run(history, earlier)
        assert estimate.predictions is not None
        unfit = np.isinf(earlier.scores) & (history.observed > 0)
        if not len(rows := np.flatnonzero(fresh | unfit | _has_drifted(history.values - estimate.predictions))):
            return estimate
        refitted = self.fit(history.take(rows))
        fitted = mapped(np.copy, estimate.fitted)
        put_rows(fitted, rows, refitted.fitted)
        estimate.predictions[rows] = refitted.predictions
        return Estimate(fitted, estimate.predictions, {int(rows[row]): why for row, why in refitted.failures.items()})


def _has_drifted(errors: np.ndarray) -> np.ndarray:
    """A tracking signal: the latest one-step errors lie too far to one side for the parameters to be right."""
    deviation = np.sqrt(mean(errors[:, -_USUAL_PERIODS:-_TRACKED_PERIODS] ** 2))
    return np.abs(recent_mean(errors, _TRACKED_PERIODS)) > _DRIFT * deviation / np.sqrt(_TRACKED_PERIODS)


def too_short(name: str, scores: np.ndarray, history: History) -> dict[int, str]:
    """The failures of a family in which no candidate got a finite score."""
    return {
        int(row): f"too few values ({history.observed[row]}) for {name}" for row in np.flatnonzero(~np.isfinite(scores))
    }

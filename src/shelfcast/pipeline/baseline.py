"""The models' forecast as sales, with effects, closures and cold start put back, before any correction."""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.groups import GroupIds
from shelfcast.core.lazy import cached_property
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.distribution.noise import Noise
from shelfcast.pipeline.effects.multipliers import Effects, Multipliers
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.state import Future, State

# The standard deviation of a holiday that the history has not had, as a share of the forecast.
_DOUBT_OF_UNSEEN = 0.3


def effects_ahead(
    effects: Effects | None, future: Future, groups: GroupIds, job: Job, origin: int
) -> tuple[Multipliers, np.ndarray]:
    """The effects over the horizon, and the one multiplier that turns the models' forecast back into sales."""
    ahead = effects.ahead(future.drivers, groups, job, origin) if effects else Multipliers.none(future.closed.shape)
    ahead = ahead.by_length(job.timeline, origin)
    return ahead, ahead.outside_models(effects.borrows_season) if effects else ahead.total


@dataclass(frozen=True, eq=False)
class Baseline:
    """The models' forecast of sales, and what it is made of. The arrays are (series, horizon)."""

    state: State
    effects: Multipliers
    multiplier: np.ndarray
    """The effects that the models do not see: divided out of the history, and multiplied back here."""
    closed: np.ndarray
    unseen: np.ndarray
    """The periods with a holiday or event that the history has not had."""
    adjusted: np.ndarray
    """The average of the models after any shift of level, without the multiplier."""
    members: dict[str, np.ndarray]
    """Each model's own forecast, without the shift or the multiplier. NaN where it failed."""

    @classmethod
    def of(cls, state: State, future: Future, job: Job, origin: int) -> "Baseline":
        effects, multiplier = effects_ahead(state.effects, future, state.groups, job, origin)
        adjusted, members = state.ensemble.forecast(job.timeline.steps(origin, job.settings.horizon))
        adjusted = adjusted * state.shift
        closed = state.traits.closed(future.opened) | future.closed
        return cls(
            state=state,
            effects=effects,
            multiplier=multiplier,
            closed=closed,
            unseen=job.calendar.unseen(state.groups, origin, job.settings.horizon),
            adjusted=adjusted,
            members=members,
        )

    @property
    def structural_zero(self) -> np.ndarray:
        return self.closed | self.state.traits.ended[:, None]

    def in_sales(self, adjusted: np.ndarray, multiplier: np.ndarray) -> np.ndarray:
        """A forecast of the adjusted history as a forecast of sales."""
        state = self.state
        adjusted = adjusted * state.cold_start.factor[:, None] + state.cold_start.level[:, None]
        share = (1 + state.outlier_share) * state.traits.survival
        return self.possible(adjusted * multiplier * share[:, None])

    def possible(self, sales: np.ndarray) -> np.ndarray:
        """Zero when closed or ended, and never negative unless the series is signed."""
        sales = np.where(self.state.traits.signed[:, None], sales, np.maximum(sales, 0))
        return np.where(self.structural_zero, 0, sales)

    @cached_property
    def sales(self) -> np.ndarray:
        sales = self.in_sales(self.adjusted, self.multiplier)
        if (dormant := self.state.traits.dormant).any():
            sales[dormant] = self.possible(
                self.state.last_year * self.effects.season * self.state.traits.survival[:, None]
            )[dormant]
        return sales

    @cached_property
    def untried(self) -> np.ndarray:
        """The standard deviation that no past error can show: of a young or new series, and of a new holiday."""
        cold_start = self.state.cold_start
        young = np.hypot(cold_start.doubt, cold_start.noise)[:, None]
        return np.hypot(young, _DOUBT_OF_UNSEEN * self.unseen) * np.abs(self.sales)

    def forecast(self, doubt: np.ndarray | float) -> BlockForecast:
        """`doubt` is a further standard deviation, for where other forecasts disagree or effects are strong."""
        traits = self.state.traits
        return BlockForecast(
            mean=self.sales,
            uncorrected=self.sales,
            structural_zero=self.structural_zero,
            noise=Noise.of(self.state.ensemble, np.hypot(doubt, self.untried)),
            survival=traits.survival,
            integer=traits.integer,
            signed=traits.signed,
            in_outage=traits.in_outage,
        )

"""The models, fitted to a cleaned history, and their forecast of sales before any correction."""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio, window_sums
from shelfcast.core.groups import GroupIds
from shelfcast.core.lazy import cached_property
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean.cleaned import Cleaned
from shelfcast.pipeline.clean.gaps import Change, Gaps
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.distribution.noise import Noise
from shelfcast.pipeline.effects.context import context_of
from shelfcast.pipeline.effects.estimate import EffectsFit
from shelfcast.pipeline.effects.multipliers import Effects, Multipliers
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import Divided, Ensemble, EnsembleFit, fit_ensemble
from shelfcast.pipeline.models.shift import shift_factors
from shelfcast.pipeline.models.window import latest, window_lengths
from shelfcast.pipeline.state import Future, State

# The standard deviation of a holiday that the history has not had, as a share of the forecast.
_DOUBT_OF_UNSEEN = 0.3


def _effects_ahead(
    effects: Effects | None, future: Future, groups: GroupIds, job: Job, origin: int
) -> tuple[Multipliers, np.ndarray]:
    """Also what of them is divided out before the models."""
    ahead = effects.ahead(future.drivers, groups, job, origin) if effects else Multipliers.none(future.closed.shape)
    ahead = ahead.by_length(job.timeline, origin)
    return ahead, ahead.outside_models(effects.borrows_season) if effects else ahead.total


def fit_models(
    cleaned: Cleaned,
    effects: EffectsFit,
    future: Future,
    groups: GroupIds,
    job: Job,
    earlier: tuple[Ensemble, np.ndarray] | None = None,
) -> tuple[EnsembleFit, np.ndarray]:
    """Also how many periods each series was fitted on. A fit on only the latest is never advanced: it would start
    from another level."""
    settings, timeline = job.settings, job.timeline
    series, origin = cleaned.adjusted.shape
    changed = cleaned.changes != Change.NONE
    context = None
    if any(model.dated for model in job.models.values()):
        _, ahead = _effects_ahead(effects.effects, future, groups, job, origin)
        context = context_of(effects.terms, np.hstack([effects.multiplier, ahead]), timeline, settings.effects)

    def fit(values: np.ndarray, horizon: int, divided: Divided | None = None) -> EnsembleFit:
        """To the adjusted history, or to an earlier part of it."""
        periods = values.shape[1]
        return fit_ensemble(
            job.models,
            values,
            timeline,
            horizon,
            intermittent=cleaned.gaps.traits.intermittent,
            filled=changed[:, :periods],
            dropped=None if cleaned.dropped is None else cleaned.dropped[:, :periods],
            context=context,
            earlier=earlier if settings.history == "all" else None,
            divided=divided,
        )

    if settings.history == "auto":
        lengths = window_lengths(cleaned.adjusted, ~changed, timeline, settings.horizon, lambda *a: fit(*a).forecast)
    else:
        lengths = np.full(series, origin if isinstance(settings.history, str) else min(settings.history, origin))
    return fit(latest(cleaned.adjusted, lengths), settings.horizon, _divided(effects, timeline)), lengths


def _divided(effects: EffectsFit, timeline: Timeline) -> Divided:
    """Dividing an effect out has divided its noise too, and by more than the spread will put back."""
    multiplier = timeline.to_clock(effects.multiplier, 1)[:, -2 * timeline.memory :]
    one = np.ones((1, 1), multiplier.dtype)
    unit = Noise(deviation=one, size=one, cancelled=0 * one, doubt=0 * one)
    return Divided(divisor=np.maximum(multiplier, effects.least_divisor), restored=unit.scaled(multiplier))


def level_shift(cleaned: Cleaned, effects: EffectsFit, models: EnsembleFit, job: Job) -> np.ndarray:
    """(series, horizon): a factor on the models' forecast. A model that the user has named is left as it is."""
    timeline, horizon = job.timeline, job.settings.horizon
    if "auto" not in job.settings.models:
        return np.ones((len(cleaned.adjusted), horizon), np.float32)
    season = np.ones_like(cleaned.adjusted)
    if effects.effects:
        season = np.where(effects.effects.borrows_season[:, None], season, effects.past.season)
    errors = models.errors[:, timeline.slots[: season.shape[1]]] if timeline.clock_changes else models.errors
    m = min(timeline.season, season.shape[1])
    forecast = models.forecast * ~cleaned.gaps.traits.signed[:, None]
    ahead = season[:, -m:][:, models.steps % m]
    return shift_factors(cleaned.adjusted, errors, season, ratio(ahead, forecast.clip(0)), timeline)


def dormant_last_year(gaps: Gaps, job: Job) -> np.ndarray:
    """A level of zero times any yearly shape stays zero, so a series that is out of season repeats last year."""
    rows, horizon = gaps.traits.dormant, job.settings.horizon
    last_year = np.zeros((len(rows), horizon), np.float32)
    if rows.any():
        sales = np.nan_to_num(gaps.actual[rows]).astype(np.float32)
        reach = job.timeline.span(3.4, 0)
        year = round(job.timeline.per_year)
        smooth = ratio(window_sums(sales, reach), window_sums(np.ones_like(sales), reach))
        smooth = np.pad(smooth[:, -year:], ((0, 0), (max(year - sales.shape[1], 0), 0)))
        last_year[rows] = smooth[:, np.arange(horizon) % year]
    return last_year


@dataclass(frozen=True, eq=False)
class Baseline:
    """The models' forecast of sales, and what it is made of. The arrays are (series, horizon)."""

    state: State
    effects: Multipliers
    multiplier: np.ndarray
    """What was divided out before the models."""
    closed: np.ndarray
    unseen: np.ndarray
    """The holidays and events that the history has not had."""
    adjusted: np.ndarray
    """The average of the models after any shift of level, without the multiplier."""
    members: dict[str, np.ndarray]
    """The same of each model. NaN where it failed."""

    @classmethod
    def of(cls, state: State, future: Future, job: Job, origin: int) -> "Baseline":
        effects, multiplier = _effects_ahead(state.effects, future, state.groups, job, origin)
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
        """The deviation that no past error can show: of a young or new series, and of a holiday that is new."""
        cold_start = self.state.cold_start
        young = np.hypot(cold_start.doubt, cold_start.noise)[:, None]
        return np.hypot(young, _DOUBT_OF_UNSEEN * self.unseen) * np.abs(self.sales)

    def forecast(self, doubt: np.ndarray | float) -> BlockForecast:
        """With the `doubt` that other forecasts and strong effects cast on it."""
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

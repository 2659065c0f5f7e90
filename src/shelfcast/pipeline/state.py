"""What the stages hand on: the chain's global model, a block's fitted state, and a future to predict for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from shelfcast.core.groups import GroupIds
from shelfcast.core.panel import Driver, Panel
from shelfcast.pipeline.clean.cleaned import Cleaned
from shelfcast.pipeline.clean.gaps import Traits
from shelfcast.pipeline.clean.outliers import Outliers
from shelfcast.pipeline.coldstart.shrinkage import ColdStart
from shelfcast.pipeline.distribution.calibration import Calibration
from shelfcast.pipeline.distribution.past import PastErrors
from shelfcast.pipeline.effects.drivers import lead_in
from shelfcast.pipeline.effects.estimate import EffectsFit
from shelfcast.pipeline.effects.multipliers import Effects
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import Ensemble, EnsembleFit
from shelfcast.pipeline.priors import Priors
from shelfcast.pipeline.residual.model import ResidualModel
from shelfcast.pipeline.residual.recent import RecentSales


@dataclass(frozen=True, eq=False)
class GlobalModel:
    """What is learned once for the whole chain, at one origin."""

    priors: Priors
    residual: ResidualModel | None = None
    calibration: Calibration = field(default_factory=Calibration.usual)
    level_weights: dict[str, float] = field(default_factory=dict)
    """How far series are moved towards the direct forecasts of each level of totals."""

    @property
    def origin(self) -> int:
        return self.priors.origin


@dataclass(frozen=True, eq=False)
class State:
    """All that `predict` needs of a block's history. Every array has a row for each series."""

    groups: GroupIds
    traits: Traits
    effects: Effects | None
    ensemble: Ensemble
    shift: np.ndarray
    """(series, horizon): the factor on the models' forecast for a recent shift of level."""
    fitted_on: np.ndarray
    """How many periods of demand the series had when its parameters were fitted."""
    training_length: np.ndarray
    """How many periods the models were fitted on, at most."""
    outlier_share: np.ndarray
    """The share of the mean that recurring outliers carry. Cleaning removes it, and the forecast adds it back."""
    cold_start: ColdStart
    last_year: np.ndarray
    """(series, horizon): what a dormant series sold then, without its season. 0 for the rest."""
    recent: RecentSales | None
    past_errors: PastErrors | None
    """Both are None where neither the forest nor the quantiles are wanted."""


@dataclass(frozen=True, eq=False)
class Future:
    """What is planned for the horizon."""

    closed: np.ndarray
    opened: np.ndarray
    """(series, horizon) each, as the input or a plan states them."""
    drivers: dict[Driver, np.ndarray]
    """The known drivers over the horizon, after the last values of the history that lagged terms need."""
    share: np.ndarray | None = None
    """(series, horizon): the part of a successor's demand that it has already taken over."""

    @classmethod
    def of(cls, panel: Panel, filled: Mapping[Driver, np.ndarray], job: Job, origin: int) -> Self:
        """`filled` has the drivers through the history and the horizon, with no gaps."""
        first, end = max(origin - lead_in(job.timeline), 0), origin + job.settings.horizon
        drivers = {driver: values[:, first:end] for driver, values in filled.items() if driver.known}
        share = 1 - panel.succession.borrowed[:, origin:end] if panel.succession else None
        closed = panel.closed[:, origin:end] if share is None else panel.closed[:, origin:end] | (share == 0)
        return cls(closed=closed, opened=panel.opened[:, origin:end], drivers=drivers, share=share)


@dataclass(frozen=True, eq=False)
class Fit:
    """A state, the block's own plan, and what each stage made of the history. Only the state is stored."""

    state: State
    future: Future
    effects: EffectsFit
    outliers: Outliers
    cleaned: Cleaned
    ensemble_fit: EnsembleFit

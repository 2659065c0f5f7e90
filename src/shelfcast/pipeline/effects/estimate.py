"""Each series' effects: sales = local level x season x exp(terms), with coefficients shrunk towards the pooled ones.

The training sample's series learn the pooled part as they are fitted. Every block then takes it as given.
"""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.panel import Driver, Panel
from shelfcast.core.trees import put_rows, take_rows
from shelfcast.pipeline.clean.gaps import Gaps
from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.drivers import Coding, driver_terms, forecast_values, known_values, number_scales
from shelfcast.pipeline.effects.multipliers import Effects, Multipliers
from shelfcast.pipeline.effects.regression import PooledEffects
from shelfcast.pipeline.effects.solve import carry, regress
from shelfcast.pipeline.effects.terms import Term
from shelfcast.pipeline.job import Job


@dataclass(frozen=True, eq=False)
class EffectsFit:
    """The effects as they were fitted to a block. The arrays are (series, history)."""

    effects: Effects | None
    """None if the options need none."""
    pooled: PooledEffects | None
    past: Multipliers
    multiplier: np.ndarray
    """What is divided out before the models."""
    level: np.ndarray
    """The local level that the multipliers act on."""
    explained: np.ndarray
    """Where a driver, event or holiday has a strong effect."""
    drivers: dict[Driver, np.ndarray]
    terms: list[Term]
    """The drivers' values, and the terms of those and of the calendar. Both run through the horizon."""

    @property
    def least_divisor(self) -> np.ndarray | float:
        if self.effects is None:
            return tuning.LEAST_DIVISOR
        return tuning.LEAST_DIVISOR * np.minimum(self.effects.coefficients.usual_drivers, 1)[:, None]

    def remove(self, demand: np.ndarray, multiplier: np.ndarray) -> np.ndarray:
        """Demand as it would have been without the multiplier.

        Dividing by a multiplier near 0 would blow up the noise. So the divisor has a floor, and the rest is added.
        """
        divisor = np.maximum(multiplier, self.least_divisor)
        return (demand + self.level * (divisor - multiplier)) / divisor

    def put_back(self, adjusted: np.ndarray, multiplier: np.ndarray) -> np.ndarray:
        """The inverse of `remove`."""
        divisor = np.maximum(multiplier, self.least_divisor)
        return adjusted * divisor - self.level * (divisor - multiplier)


def estimate_effects(
    panel: Panel, gaps: Gaps, pooled: PooledEffects | None, job: Job, earlier: tuple[Effects, np.ndarray] | None = None
) -> EffectsFit:
    """Fit a block's effects. With `pooled` None, these series are the training sample, and teach the pooled ones.

    `earlier` has effects to keep, and a mask of the series to fit afresh.
    """
    settings, traits = job.settings, gaps.traits
    origin = gaps.demand.shape[1]
    drivers = known_values(panel, job, origin) | forecast_values(panel, job, origin)
    none = Multipliers.none(gaps.demand.shape).by_length(job.timeline, 0)
    if not (settings.needs_effects or traits.dormant.any()):
        return EffectsFit(
            effects=None,
            pooled=None,
            past=none,
            multiplier=none.total,
            level=none.total,
            explained=np.broadcast_to(False, gaps.demand.shape),
            drivers=drivers,
            terms=[],
        )
    scales = pooled.scales if pooled else number_scales(drivers, origin)
    codings = {driver.name: Coding.of(driver, values[:, :origin], scales) for driver, values in drivers.items()}
    if earlier:
        put_rows(codings, kept := np.flatnonzero(~earlier[1]), take_rows(earlier[0].codings, kept))
    terms = [
        term for one, values in drivers.items() for term in driver_terms(one, codings[one.name], values, job.timeline)
    ]
    terms = [*terms, *job.calendar.terms(panel.groups)] if settings.effects else []

    # Ratios say nothing about a series that crosses zero, nor about one that has stopped.
    demand = np.where((traits.signed | traits.ended)[:, None], np.nan, gaps.demand / none.total)
    young = (~np.isnan(gaps.demand)).sum(axis=1) < tuning.SEASONS_TO_STAND_ALONE * job.timeline.season
    borrows_season = (traits.intermittent | young) & settings.effects
    if earlier and pooled:
        found = carry(demand, terms, panel.groups, pooled, earlier[0].coefficients, job)
        if len(rows := np.flatnonzero(earlier[1])):
            some = [term.take(rows) for term in terms]
            put_rows(found, rows, regress(demand[rows], some, take_rows(panel.groups, rows), pooled, scales, job)[0])
        borrows_season = np.where(earlier[1], borrows_season, earlier[0].borrows_season)
    else:
        found, pooled = regress(demand, terms, panel.groups, pooled, scales, job)

    effects = Effects(
        coefficients=found.coefficients,
        codings=codings,
        driver_forecasts={one.name: values[:, origin:].copy() for one, values in drivers.items() if not one.known},
        exempt=traits.signed,
        borrows_season=borrows_season,
    )
    past = effects.applied(found.past).by_length(job.timeline, 0)
    return EffectsFit(
        effects=effects,
        pooled=pooled,
        past=past,
        multiplier=past.outside_models(effects.borrows_season),
        level=found.level,
        explained=found.explained,
        drivers=drivers,
        terms=terms,
    )

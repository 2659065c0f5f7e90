"""One block at one origin: gaps, effects, cleaning and models, all decided from what was known then."""

from dataclasses import dataclass

import numpy as np

from shelfcast.arrays import ratio, window_sums
from shelfcast.clean.fill import fill
from shelfcast.clean.gaps import Change, Gaps, find_gaps
from shelfcast.clean.outliers import find_outliers
from shelfcast.clean.sites import Sites
from shelfcast.drivers.calendar import Calendar
from shelfcast.drivers.effects import Effects, estimate_effects
from shelfcast.drivers.regression import Pooled
from shelfcast.drivers.regressors import driver_terms, driver_values, number_scales
from shelfcast.drivers.terms import Term
from shelfcast.groups import group_ids
from shelfcast.lazy import cached_property
from shelfcast.models.ensemble import Ensemble, average
from shelfcast.models.interface import Model
from shelfcast.panel import Driver, Panel
from shelfcast.settings import Settings
from shelfcast.timeline import Timeline

# Dividing by a smaller effect than this would blow up the noise, so the rest of such an effect is subtracted.
_LEAST_DIVISOR = 0.5


@dataclass(frozen=True, eq=False)
class Job:
    """What every task of a run is given."""

    settings: Settings
    timeline: Timeline
    calendar: Calendar
    models: tuple[Model, ...]


@dataclass(frozen=True, eq=False)
class Origin:
    """A period to forecast from, with what the whole chain and the pilot tell at that time."""

    period: int
    sites: Sites
    scales: dict[str, float] | None = None
    pooled: Pooled | None = None
    """None until the pilot has learned it."""


def remove(demand: np.ndarray, multiplier: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Demand as it would have been without the multiplier."""
    multiplier = multiplier[:, : demand.shape[1]]
    divisor = np.maximum(multiplier, _LEAST_DIVISOR)
    return (demand + level * (divisor - multiplier)) / divisor


class Outlook:
    """The stages for a block's series, each computed when it is first needed.

    Arrays are (series, history), (series, horizon) or both in one. Nothing here reads sales from the origin on.
    """

    def __init__(self, panel: Panel, job: Job, origin: Origin) -> None:
        self.rows = np.flatnonzero(panel.first_records < origin.period)
        """The series of the block that have a recorded value by now."""
        if origin.period == job.timeline.end:
            self.rows = np.arange(len(panel))
        self.panel = panel if len(self.rows) == len(panel) else panel.take(self.rows)
        self.job, self.origin = job, origin
        self.now, self.horizon = origin.period, job.settings.horizon

    @cached_property
    def gaps(self) -> Gaps:
        job = self.job
        days_off = job.calendar.days_off(self.panel.keys, self.now) & (job.settings.effects and job.timeline.days <= 1)
        return find_gaps(self.panel, job.settings, job.timeline, self.origin.sites, days_off, self.now)

    @cached_property
    def driver_values(self) -> dict[Driver, np.ndarray]:
        return driver_values(self.panel, self.job.timeline, self.now, self.horizon)

    @cached_property
    def _scales(self) -> dict[str, float]:
        return number_scales(self.driver_values, self.now) if self.origin.scales is None else self.origin.scales

    @cached_property
    def terms(self) -> list[Term]:
        if not self.job.settings.effects:
            return []
        return [*driver_terms(self.driver_values, self.now, self._scales), *self.job.calendar.terms(self.panel.keys)]

    @cached_property
    def effects(self) -> Effects:
        job, keys, terms = self.job, self.panel.keys, self.terms
        ids = {column: group_ids(keys, [column]) for column in keys.columns}
        # Ratios say nothing about a series that crosses zero, nor about one that has stopped.
        demand = np.where((self.gaps.signed | self.gaps.ended)[:, None], np.nan, self.gaps.demand)
        # A series starts with a sale whatever the date, which in a slow seller would pass for an effect of that date.
        slow = np.flatnonzero(self.gaps.slow)
        demand[slow, np.isnan(demand[slow]).argmin(axis=1)] = np.nan
        periods = self.now + self.horizon
        effects = estimate_effects(demand, terms, job.settings.effects, job.timeline, periods, ids, self.origin.pooled)
        for multiplier in (effects.season, effects.total):
            multiplier[self.gaps.signed] = 1
        return effects

    @property
    def learned(self) -> Origin:
        """The origin with what these series teach, if they are the pilot."""
        return Origin(self.now, self.origin.sites, self._scales, self.effects.pooled)

    @cached_property
    def multiplier(self) -> np.ndarray:
        """What is divided out before the models, and multiplied back after them."""
        if not self.job.settings.effects:
            return np.ones((len(self.panel), self.now + self.horizon), np.float32)
        # The models would need more evidence of a season than these series have, so they borrow the pooled one.
        young = (~np.isnan(self.gaps.demand)).sum(axis=1) < 4 * self.job.timeline.season
        return self.effects.total * np.where((self.gaps.slow | young)[:, None], self.effects.season, np.float32(1))

    @cached_property
    def _cleaning(self) -> tuple[np.ndarray, np.ndarray]:
        gaps, settings = self.gaps, self.job.settings
        if settings.clean == "none":
            return gaps.changes, np.zeros(len(self.panel))
        effects = self.effects
        remainder = remove(gaps.demand, effects.total * effects.season, effects.level)
        tested = ~(gaps.slow | gaps.signed | gaps.ended)
        outliers = find_outliers(remainder, tested, gaps.whole, effects.explained, self.job.timeline.season, settings)
        return np.where(outliers.found, np.int8(Change.OUTLIER), gaps.changes), outliers.share

    @property
    def changes(self) -> np.ndarray:
        return self._cleaning[0]

    @cached_property
    def plain(self) -> np.ndarray:
        """What the models are fitted to: demand without `multiplier`, cleaned, and filled unless closed."""
        values, changed = self.gaps.demand, self.changes != Change.NONE
        if self.job.settings.effects:
            values = remove(values, self.multiplier, self.effects.level)
        if not changed.any():
            return values
        timeline, wanted = self.job.timeline, changed & (self.changes != Change.CLOSED)
        values = timeline.to_clock(np.where(changed, np.nan, values), np.nan)
        filled = fill(values, timeline.to_clock(wanted, False), timeline.season, self.gaps.signed)
        return filled[:, timeline.slots[: self.now]] if timeline.clock_changes else filled

    @cached_property
    def used(self) -> np.ndarray:
        """`plain` in the units of the sales."""
        return np.where(self.changes == Change.NONE, self.gaps.demand, self.plain * self.multiplier[:, : self.now])

    @cached_property
    def tamed(self) -> np.ndarray:
        """Demand with its outliers kept, but held to twice what replaced them: they are part of how a series sells."""
        outlier, limit = self.changes == Change.OUTLIER, 2 * np.abs(self.used)
        return np.where(outlier, self.gaps.actual.clip(-limit, limit).astype(np.float32), self.gaps.demand)

    @cached_property
    def ensemble(self) -> Ensemble:
        return average(
            self.job.models, self.plain, self.job.timeline, self.horizon, self.gaps.slow, self.changes != Change.NONE
        )

    def restore(self, plain: np.ndarray) -> np.ndarray:
        """A forecast of `plain` as a forecast of sales."""
        return self.constrain(plain * self.multiplier[:, self.now :] * (1 + self._cleaning[1][:, None]))

    def constrain(self, forecast: np.ndarray) -> np.ndarray:
        forecast = np.where(self.gaps.signed[:, None], forecast, np.maximum(forecast, 0))
        return np.where(self.settled, 0, forecast)

    @cached_property
    def settled(self) -> np.ndarray:
        """(series, horizon): the periods in which nothing will be sold."""
        return self.gaps.closed_ahead | self.gaps.ended[:, None]

    @cached_property
    def forecast(self) -> np.ndarray:
        """The models' forecast of sales, before any correction."""
        forecast, rows = self.restore(self.ensemble.forecast), self.gaps.dormant
        if rows.any():
            # A level of zero times any yearly shape stays zero, so a series that is out of season repeats last year.
            timeline, sales = self.job.timeline, np.nan_to_num(self.gaps.actual[rows]).astype(np.float32)
            reach, year = timeline.span(3.4, 0), round(timeline.per_year)
            smooth = ratio(window_sums(sales, reach), window_sums(np.ones_like(sales), reach))
            last_year = smooth[:, self.now - year + np.arange(self.horizon) % year]
            forecast[rows] = last_year * self.effects.season[rows, self.now :]
        return self.constrain(forecast)

"""One block at one origin: gaps, effects, cleaning and models, all decided from what was known then."""

from dataclasses import replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import mean, ratio, window_sums
from shelfcast.core.groups import group_ids
from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Driver, Panel
from shelfcast.pipeline.clean.fill import fill
from shelfcast.pipeline.clean.gaps import Change, Gaps, find_gaps
from shelfcast.pipeline.clean.outliers import Outliers, find_outliers
from shelfcast.pipeline.coldstart.prior import Leaning, lean
from shelfcast.pipeline.effects.context import context_of
from shelfcast.pipeline.effects.drivers import driver_terms, driver_values, number_scales
from shelfcast.pipeline.effects.estimate import Effects, estimate_effects
from shelfcast.pipeline.effects.terms import DRIVER, Term
from shelfcast.pipeline.job import Job, Origin
from shelfcast.pipeline.models.ensemble import Ensemble, average
from shelfcast.pipeline.models.window import latest, window_lengths

# Dividing by a smaller effect than this would blow up the noise, so the rest of such an effect is subtracted.
_LEAST_DIVISOR = 0.5
# For so long from its first sale, a series leans on its like.
_YOUNG_DAYS, _LIFT_SERIES = 28, 100

# In their order, with what each computes. An option names the first that depends on it.
STAGES = {
    "effects": ("gaps", "terms", "effects", "multiplier"),
    "outliers": ("outliers", "changes"),
    "filling": ("plain", "used", "tamed"),
    "models": ("window", "ensemble"),
    "correction": (),
}


def remove(demand: np.ndarray, multiplier: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Demand as it would have been without the multiplier."""
    multiplier = multiplier[:, : demand.shape[1]]
    divisor = np.maximum(multiplier, _LEAST_DIVISOR)
    return (demand + level * (divisor - multiplier)) / divisor


def put_back(plain: np.ndarray, multiplier: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The inverse of `remove`."""
    multiplier = multiplier[:, : plain.shape[1]]
    divisor = np.maximum(multiplier, _LEAST_DIVISOR)
    return plain * divisor - level * (divisor - multiplier)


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

    def reusing(self, other: Self) -> Self:
        """This outlook, with the stages that another of the same series and origin has computed alike."""
        for stage, results in STAGES.items():
            if self.job.settings.for_stage(stage) != other.job.settings.for_stage(stage):
                break
            vars(self).update({name: vars(other)[name] for name in results if name in vars(other)})
        return self

    @cached_property
    def gaps(self) -> Gaps:
        job = self.job
        days_off = job.calendar.days_off(self.panel.keys, self.now) & (job.settings.effects and job.timeline.days <= 1)
        return find_gaps(self.panel, job.settings, job.timeline, self.origin.sites, days_off, self.now)

    @cached_property
    def driver_values(self) -> dict[Driver, np.ndarray]:
        # A comparison reads the known drivers of all its variants.
        own = {one: v for one, v in self.panel.drivers.items() if not one.known or one.name in self.job.settings.known}
        return driver_values(replace(self.panel, drivers=own), self.job.timeline, self.now, self.horizon)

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
        settings = self.job.settings
        origin = replace(
            self.origin, likeness=self.origin.likeness.learned(self.panel, settings.attributes, self.job.timeline)
        )
        if not (settings.effects or settings.cleans or settings.correct or settings.quantiles):
            return origin
        lift = self._lift(np.arange(min(len(self.panel), _LIFT_SERIES)))
        likeness = replace(origin.likeness, lift=float(lift.mean()) if len(lift) else 1)
        return replace(origin, likeness=likeness, scales=self._scales, pooled=self.effects.pooled)

    def _lift(self, rows: np.ndarray) -> np.ndarray:
        """By how much the drivers would lately have moved these series' sales, going by the pooled effects alone."""
        if not (len(rows) and (terms := [term.take(rows) for term in self.terms if term.name.startswith(DRIVER)])):
            return np.ones(len(rows))
        keys, unknown = self.panel.keys.iloc[rows], np.full((len(rows), self.now), np.nan, np.float32)
        ids, periods = {column: group_ids(keys, [column]) for column in keys.columns}, self.now + self.horizon
        effects = estimate_effects(unknown, terms, True, self.job.timeline, periods, ids, self.effects.pooled)
        return self._lately(np.prod([effects.by_source[term.source] for term in terms], axis=0))

    def _lately(self, multiplier: np.ndarray) -> np.ndarray:
        return multiplier[:, max(self.now - 2 * self.job.timeline.span(_YOUNG_DAYS, 4), 0) : self.now].mean(axis=1)

    @cached_property
    def multiplier(self) -> np.ndarray:
        """What is divided out before the models, and multiplied back after them."""
        if not self.job.settings.effects:
            return np.ones((len(self.panel), self.now + self.horizon), np.float32)
        # The models would need more evidence of a season than these series have, so they borrow the pooled one.
        young = (~np.isnan(self.gaps.demand)).sum(axis=1) < 4 * self.job.timeline.season
        return self.effects.total * np.where((self.gaps.slow | young)[:, None], self.effects.season, np.float32(1))

    @cached_property
    def outliers(self) -> Outliers:
        gaps, settings = self.gaps, self.job.settings
        if not settings.cleans:
            return Outliers(np.zeros(gaps.changes.shape, bool), np.zeros(len(self.panel)))
        effects = self.effects
        remainder = remove(gaps.demand, effects.total * effects.season, effects.level)
        tested = ~(gaps.slow | gaps.signed | gaps.ended)
        return find_outliers(remainder, tested, gaps.whole, effects.explained, self.job.timeline.season, settings)

    @cached_property
    def changes(self) -> np.ndarray:
        found = self.outliers.found
        return np.where(found, np.int8(Change.OUTLIER), self.gaps.changes) if found.any() else self.gaps.changes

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
        filled = fill(
            self.job.settings.fill, values, timeline.to_clock(wanted, False), timeline.season, self.gaps.signed
        )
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
    def dropped(self) -> np.ndarray | None:
        """The periods that `fill="drop"` closes up."""
        return ~np.isin(self.changes, [Change.NONE, Change.CLOSED]) if self.job.settings.fill == "drop" else None

    def _average(self, plain: np.ndarray, horizon: int) -> Ensemble:
        """Of the models' fits to `plain`, or to an earlier part of it."""
        job, changed = self.job, self.changes[:, : plain.shape[1]] != Change.NONE
        dropped = None if self.dropped is None else self.dropped[:, : plain.shape[1]]
        dated = any(model.dated for model in job.models)
        context = context_of(self.terms, self.multiplier, job.timeline, job.settings.effects) if dated else None
        return average(job.models, plain, job.timeline, horizon, self.gaps.slow, changed, dropped, context)

    @cached_property
    def window(self) -> np.ndarray:
        """(series,): how many periods the models are fitted on, at most."""
        if (history := self.job.settings.history) != "auto":
            return np.full(len(self.panel), self.now if isinstance(history, str) else min(history, self.now))
        return window_lengths(self.plain, self.changes == Change.NONE, self.job.timeline, self.horizon, self._average)

    @cached_property
    def ensemble(self) -> Ensemble:
        return self._average(latest(self.plain, self.window), self.horizon)

    @cached_property
    def new(self) -> np.ndarray:
        """(series,): those that have no history, and are forecast all the same."""
        return (self.panel.first_records >= self.now) & self.job.settings.new_series

    @cached_property
    def leaning(self) -> Leaning:
        """How far the new and the young series go by their like."""
        timeline, likeness, gaps = self.job.timeline, self.origin.likeness, self.gaps
        span = timeline.span(_YOUNG_DAYS, 4)
        old = (np.abs(self.panel.sales[:, : max(self.now - span, 0)]) > 0).any(axis=1)
        # In a history that short, all series are young.
        rows = np.flatnonzero(~(old | gaps.signed) if self.now > 2 * span else self.new)
        like, own, age = np.zeros((3, len(self.panel)))
        if len(rows):
            own[rows], age[rows] = mean(self.plain[rows]), (~np.isnan(gaps.demand[rows])).sum(axis=1) / span
            levels = likeness.levels(self.panel.take(rows), timeline) * self._lift(rows)
            like[rows] = ratio(levels, self._lately(self.multiplier[rows]))
        return lean(like * (self.new | (own > 0)), likeness.doubt, own, age, gaps.whole)

    @property
    def level_doubt(self) -> np.ndarray:
        """(series,): a relative error that all periods share, of a series that is young or may have stopped."""
        return np.hypot(self.leaning.doubt, np.sqrt(1 / self.gaps.survival - 1))

    def restore(self, plain: np.ndarray) -> np.ndarray:
        """A forecast of `plain` as a forecast of sales."""
        plain = plain * self.leaning.factor[:, None] + self.leaning.level[:, None]
        share = ((1 + self.outliers.share) * self.gaps.survival)[:, None]
        return self.constrain(plain * self.multiplier[:, self.now :] * share)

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

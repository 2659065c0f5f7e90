"""From the effects' coefficients to what they multiply sales by, over the history or over any future."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.groups import CHAIN, GroupIds
from shelfcast.core.panel import Driver
from shelfcast.core.schema import own_name
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects.drivers import Coding, driver_terms
from shelfcast.pipeline.effects.terms import DRIVER, Term, multiplier, shared_factor
from shelfcast.pipeline.effects.yearly import SOURCE as YEARLY
from shelfcast.pipeline.job import Job

SEASON = "season"
_TOTAL, _POOLED = "total", "pooled "

Centre = Callable[[str, np.ndarray], np.ndarray]
"""Divides the multiplier of this name by its mean over the history."""


def season_terms(timeline: Timeline, yearly: bool, series: int) -> list[Term]:
    # A 52-week season has only two or three values for each level, so it is left to the yearly shape.
    m = 1 if yearly and timeline.season > timeline.per_year / 2 > 7 else timeline.season
    return [shared_factor(SEASON, SEASON, timeline.slots % m, m, series)] if m > 1 else []


@dataclass(frozen=True, eq=False)
class Multipliers:
    """(series, periods) each, and 1 on average over each series' history."""

    season: np.ndarray
    drivers: dict[str, np.ndarray]
    calendar: dict[str, np.ndarray]
    """By source: holidays, events, the day of the month, the yearly shape and so on."""
    total: np.ndarray
    """Of the drivers and the calendar together."""

    @classmethod
    def none(cls, shape: tuple[int, int]) -> Self:
        ones = np.broadcast_to(np.float32(1), shape)
        return cls(season=ones, drivers={}, calendar={}, total=ones)

    @property
    def by_source(self) -> dict[str, np.ndarray]:
        return self.drivers | {own_name(source, self.drivers): values for source, values in self.calendar.items()}

    @property
    def pattern(self) -> np.ndarray:
        """All the effects, and the season."""
        return self.total * self.season

    def by_length(self, timeline: Timeline, first: int) -> Self:
        """With each period's relative length as one more factor of the total. These periods begin at `first`."""
        if timeline.lengths is None:
            return self
        lengths = timeline.lengths[first : first + self.total.shape[1]]
        return replace(self, total=self.total * (lengths / timeline.days).astype(np.float32))

    def outside_models(self, borrows_season: np.ndarray) -> np.ndarray:
        """What is divided out before the models, and multiplied back after them."""
        return self.total * np.where(borrows_season[:, None], self.season, np.float32(1))


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A fitted regression, with a row for each series in every array."""

    own: dict[str, np.ndarray]
    """By term: (series, levels), the logarithms of the effects."""
    pooled: dict[str, np.ndarray]
    """For the drivers' terms: the coefficients of each series' groups, before its own evidence."""
    means: dict[str, np.ndarray]
    """By multiplier: its mean over the history."""
    peak: np.ndarray
    """The highest ratio of sales to their local level, which caps each effect."""
    high_season: np.ndarray
    """The cap of the yearly shape. It is relative to the mean, since a high season lifts the local level too."""
    ahead: dict[str, np.ndarray]
    """(series, horizon): the multipliers of the yearly shape and the found occasions, which need the history."""
    occasions: np.ndarray
    """(series, horizon): which of the calendar's candidates each period was found to be, or -1."""
    has_occasions: np.ndarray
    strong: np.ndarray
    """(series,) each: whether it has occasions beyond its groups', and whether its effects needed a careful fit."""

    def centre(self, name: str, values: np.ndarray) -> np.ndarray:
        return ratio(values, self.means[name][:, None], empty=1)

    def at_rest(self, source: str) -> np.ndarray:
        """(series, 1): its multiplier in a period in which its terms are 0."""
        return np.minimum(self.centre(source, np.ones((len(self.peak), 1), np.float32)), self.peak[:, None])

    def uncentred(self, terms: Sequence[Term], periods: int) -> dict[str, np.ndarray]:
        """Each source's multiplier before centring and capping. A driver also has one from its pooled coefficients."""
        members: dict[str, list[Term]] = {SEASON: []}
        for term in terms:
            members.setdefault(term.source, []).extend([term] if term.name in self.own else [])
        shape = len(self.peak), periods
        found = {
            source: multiplier(some, self.own, shape) for source, some in members.items() if some or source == SEASON
        }
        drivers = [source for source in found if source.startswith(DRIVER)]
        return found | {_POOLED + source: multiplier(members[source], self.pooled, shape) for source in drivers}

    def capped(self, uncentred: Mapping[str, np.ndarray], centre: Centre) -> Multipliers:
        """Centre the multipliers, and cap them: a ratio found at a level near zero would be absurd at a real level."""
        peak = self.peak[:, None]
        drivers, calendar = {}, {}
        of_drivers, of_calendar = np.ones((2, *uncentred[SEASON].shape), np.float32)
        for name, values in uncentred.items():
            if name.startswith(DRIVER):
                # A series that has not had this driver yet may exceed its own peak, up to its groups' effect.
                limit = np.maximum(peak, centre(_POOLED + name, uncentred[_POOLED + name]))
                drivers[name.removeprefix(DRIVER)] = effect = np.minimum(centre(name, values), limit)
                of_drivers *= effect
            elif name != SEASON and not name.startswith(_POOLED):
                limit = self.high_season[:, None] if name == YEARLY else peak
                calendar[name] = effect = np.minimum(centre(name, values), limit)
                of_calendar *= effect
        return Multipliers(
            season=np.minimum(centre(SEASON, uncentred[SEASON]), peak),
            drivers=drivers,
            calendar=calendar,
            total=centre(_TOTAL, of_drivers * np.minimum(of_calendar, np.maximum(peak, calendar.get(YEARLY, 0)))),
        )

    @property
    def usual_drivers(self) -> np.ndarray:
        """(series,): the drivers' multiplier where their terms are 0."""
        means = [mean for source, mean in self.means.items() if source.startswith(DRIVER)]
        return ratio(1, np.prod([np.ones_like(self.peak), *means], axis=0), empty=1)

    @property
    def total_mean(self) -> np.ndarray:
        return self.means[_TOTAL]


@dataclass(frozen=True, eq=False)
class Effects:
    """What a block keeps of its effects: all that it takes to give them for any plan."""

    coefficients: Coefficients
    codings: dict[str, Coding]
    """By driver."""
    driver_forecasts: dict[str, np.ndarray]
    """(series, horizon): the forecast of each driver that is not known ahead."""
    exempt: np.ndarray
    """(series,): ratios say nothing about a series that crosses zero, so none is applied to it."""
    borrows_season: np.ndarray
    """(series,): too slow or too short for the models to find a season, so it takes the regression's."""

    def ahead(self, known: Mapping[Driver, np.ndarray], groups: GroupIds, job: Job, origin: int) -> Multipliers:
        """The multipliers over the horizon, for these values of the known drivers."""
        horizon = job.settings.horizon
        terms = season_terms(job.timeline, YEARLY in self.coefficients.ahead, len(groups[CHAIN]))
        terms += job.calendar.terms(groups) if job.settings.effects else []
        terms = [term.during(slice(origin, origin + horizon)) for term in terms]
        for driver in job.drivers if job.settings.effects else ():
            values = known[driver] if driver.known else self.driver_forecasts[driver.name]
            led_in = driver_terms(driver, self.codings[driver.name], values, job.timeline)
            terms += [term.during(slice(-horizon, None)) for term in led_in]
        uncentred = self.coefficients.uncentred(terms, horizon) | self.coefficients.ahead
        return self.applied(self.coefficients.capped(uncentred, self.coefficients.centre))

    def applied(self, multipliers: Multipliers) -> Multipliers:
        """Set the `exempt` series' multipliers to 1, in place."""
        multipliers.season[self.exempt] = multipliers.total[self.exempt] = 1
        return multipliers

    def of_driver(self, driver: Driver, values: np.ndarray) -> np.ndarray:
        """A driver's multiplier at these (series, any) values."""
        uncentred = self.coefficients.uncentred(self.codings[driver.name].terms(driver, values), values.shape[1])
        return self.coefficients.capped(uncentred, self.coefficients.centre).drivers[driver.name]

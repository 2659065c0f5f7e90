"""Drivers as terms: their gaps filled, past ones forecast, and each on a scale that series can share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shelfcast.core.arrays import bridge, mean, median, ratio, window_sums
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.terms import DRIVER, Factor, Slope, Term
from shelfcast.pipeline.effects.yearly import in_other_years
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import fit_ensemble
from shelfcast.pipeline.models.ets import Ets

FILLS = {
    "flag": "taken as no",
    "price": "the last price carries on",
    "number": "taken as normal for the time of year",
    "category": "taken as none",
}


def _normal(values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """A number's mean at this time of other years, or its local mean where no other year has a value."""
    known = ~np.isnan(values)
    reach = timeline.span(tuning.NORMAL_DAYS, 0)
    sums, counts = (
        window_sums(in_other_years(part, timeline.per_year, values.shape[1]), reach)
        for part in (np.where(known, values, 0), known.astype(np.float32))
    )
    reach = timeline.span(tuning.RECENT_DAYS)
    recent = ratio(window_sums(np.where(known, values, 0), reach), window_sums(known.astype(np.float32), reach))
    return np.where(counts > 0.5, ratio(sums, counts), bridge(np.where(known, recent, np.nan), False))


def _filled(driver: Driver, values: np.ndarray, sales: np.ndarray, timeline: Timeline) -> np.ndarray:
    """A driver with its gaps filled, in the way that `FILLS` says for the future.

    A till log gives a driver only with a sale. Periods without one take their neighbours' values, or the gaps
    themselves would predict zero sales.
    """
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    if driver.kind == "price":
        return bridge(values, False)
    unsold, origin = np.isnan(sales), sales.shape[1]
    carried = np.zeros_like(gaps)
    carried[:, :origin] = unsold
    if driver.kind == "category":
        return np.where(gaps & carried & ~gaps.all(axis=1, keepdims=True), bridge(values, False), values)
    # A plan that lists only promotions or discounts has a value for few periods, and never a zero.
    given = ~gaps[:, :origin] & ~unsold
    listed = ~(values[:, :origin] <= 0).any(axis=1) & (given.sum(axis=1) < tuning.LISTED_SHARE * (~unsold).sum(axis=1))
    if driver.kind == "flag":
        carried &= (values[:, :origin] == 0).any(axis=1, keepdims=True)
        return np.where(gaps, np.where(carried, bridge(values, False), 0), values)
    # A number that is mostly zero is such a plan too, with its zeros written out.
    listed |= (values[:, :origin] == 0).sum(axis=1) > tuning.LISTED_ZERO_SHARE * (~gaps[:, :origin]).sum(axis=1)
    later = np.logical_and.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]
    usual = np.where(later, _normal(values, timeline), bridge(values, True))
    return np.where(gaps, np.where(listed[:, None], 0, usual), values)


def known_values(panel: Panel, job: Job, origin: int) -> dict[Driver, np.ndarray]:
    """The known drivers through the history and the horizon, with their gaps filled."""
    periods = origin + job.settings.horizon
    return {
        driver: _filled(driver, panel.drivers[driver][:, :periods].copy(), panel.sales[:, :origin], job.timeline)
        for driver in job.drivers
        if driver.known
    }


def forecast_values(panel: Panel, job: Job, origin: int) -> dict[Driver, np.ndarray]:
    """The drivers that are known only up to the origin, with their gaps filled and an ETS forecast after it."""
    found = {}
    for driver in (driver for driver in job.drivers if not driver.known):
        values = _filled(driver, panel.drivers[driver][:, :origin].copy(), panel.sales[:, :origin], job.timeline)
        ahead = np.full((len(panel), job.settings.horizon), np.nan)
        if driver.kind != "category":
            history = np.where(panel.closed[:, :origin], np.nan, values)
            ahead = fit_ensemble({Ets.name: Ets()}, history, job.timeline, job.settings.horizon).forecast
            ahead = ahead.clip(values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True))
        found[driver] = np.hstack([values, ahead], dtype=np.float32)
    return found


def number_scales(values: Mapping[Driver, np.ndarray], origin: int) -> dict[str, float]:
    """For each plain number, how far it goes from a series' mean. One scale for all series lets them pool its slope."""
    scales = {}
    for driver, given in values.items():
        if driver.kind == "number":
            distances = np.abs(given[:, :origin] - mean(given[:, :origin])[:, None])
            # A rare discount lies beyond any quantile of all the periods, so the unusual periods have their own.
            unusual = distances[given[:, :origin] != median(given[:, :origin])[:, None]]
            scales[driver.name] = float(
                max(
                    np.quantile(distances, tuning.SCALE_QUANTILE),
                    np.quantile(np.append(unusual, 0), tuning.RARE_SCALE_QUANTILE),
                )
            )
    return scales


@dataclass(frozen=True, eq=False)
class Coding:
    """How a driver's values become its term. (series,) each."""

    usual: np.ndarray
    """The value that its effect is measured against: a flag's 0, the median price, the mean, the commonest category."""
    scale: np.ndarray
    """The change in a plain number that its term counts as 1."""

    @classmethod
    def of(cls, driver: Driver, history: np.ndarray, scales: Mapping[str, float]) -> Self:
        if driver.kind == "category":
            codes = np.nan_to_num(history, nan=-1)
            usual = np.argmax([(codes == code).sum(axis=1) for code in range(-1, len(driver.levels))], axis=0) - 1
        else:
            usual = {"price": median, "number": mean, "flag": lambda _: np.zeros(len(history))}[driver.kind](history)
        return cls(usual=usual.astype(np.float32), scale=np.full(len(history), scales.get(driver.name, 1), np.float32))

    def beyond(self, driver: Driver, values: np.ndarray) -> np.ndarray:
        """Which values are so far from the usual that the term clips them."""
        usual = self.usual[:, None]
        if driver.kind == "price":
            return (values > tuning.PRICE_REACH * usual) | (values < usual / tuning.PRICE_REACH)
        return (np.abs(values - usual) > tuning.REACH * self.scale[:, None]) & (driver.kind == "number")

    def terms(self, driver: Driver, values: np.ndarray) -> list[Term]:
        """The terms of the driver's effect in the same period. The first is the main one."""
        name, usual = DRIVER + driver.name, self.usual[:, None]
        if driver.kind == "category":
            codes = np.nan_to_num(values, nan=-1).astype(np.int16)
            return [Factor(name, name, codes, len(driver.levels), rows=np.arange(len(values)), explains=True)]
        if driver.kind == "price":
            relative = np.log(ratio(values, usual, empty=1).clip(1 / tuning.PRICE_REACH, tuning.PRICE_REACH))
            # Sales that rose with the price did so for another reason, which a planned price will not bring back.
            return [Slope(name, name, relative, bounds=(-tuning.LARGEST_COEFFICIENT, 0), explains=True)]
        if driver.kind == "flag":
            return [Slope(name, name, values.astype(np.float32, copy=False), explains=True)]
        # An exponential must not be followed far past the values that it was fitted to.
        values = ratio(values - usual, self.scale[:, None]).clip(-tuning.REACH, tuning.REACH)
        place = (values + tuning.REACH) * np.float32((tuning.KNOTS - 1) / (2 * tuning.REACH))
        codes = np.minimum(place, tuning.KNOTS - 2).astype(np.int16)
        rows, fractions = np.arange(len(values)), place - codes
        bend = Factor(
            f"bend of {name}", name, codes, tuning.KNOTS, rows=rows, fractions=fractions, optional=True, waits=True
        )
        return [Slope(name, name, values, explains=True), bend]


def after(name: str) -> str:
    """The name of a driver's lagged effect."""
    return f"after {name}"


def lead_in(timeline: Timeline) -> int:
    """The number of earlier periods that a driver's lagged terms look at."""
    return timeline.span(tuning.LINGER_DAYS)


def driver_terms(driver: Driver, coding: Coding, values: np.ndarray, timeline: Timeline) -> list[Term]:
    """A driver's terms, with lags of a period and a week for a known one: buyers who have stocked up stay away."""
    terms = coding.terms(driver, values)
    if not (driver.known and isinstance(main := terms[0], Slope)):
        return terms
    for periods in sorted({1, lead_in(timeline)}):
        padded = np.pad(main.values, ((0, 0), (periods, 0)), mode="edge")
        lagged = sliding_window_view(padded[:, :-1], periods, axis=1).mean(axis=2)
        # A flag's lags count only while it is off, so they take nothing from its main effect. Other drivers' lags
        # would, so they are fitted after it.
        lagged = lagged * (1 - main.values) if driver.kind == "flag" else lagged
        source = DRIVER + after(driver.name)
        terms.append(
            Slope(f"{source}, by {periods}", source, lagged, explains=True, optional=True, waits=driver.kind != "flag")
        )
    return terms

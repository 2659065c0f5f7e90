"""Drivers as terms: their gaps filled, past ones forecast, and each on a scale that series can share."""

from collections.abc import Mapping

import numpy as np

from shelfcast.core.arrays import bridge, mean, median, ratio, window_sums
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects.terms import DRIVER, LARGEST_COEFFICIENT, Factor, Slope, Term
from shelfcast.pipeline.effects.yearly import in_other_years
from shelfcast.pipeline.models.ensemble import average
from shelfcast.pipeline.models.ets import Ets

FILLS = {
    "flag": "taken as no",
    "price": "the last price carries on",
    "number": "taken as normal for the time of year",
    "category": "taken as none",
}


def _normal(values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """What a number usually is at each time of year; its recent mean where no other year tells."""
    known, reach = ~np.isnan(values), timeline.span(10, 0)
    sums, counts = (
        window_sums(in_other_years(part, timeline.per_year, values.shape[1]), reach)
        for part in (np.where(known, values, 0), known.astype(np.float32))
    )
    reach = timeline.span(28)
    recent = ratio(window_sums(np.where(known, values, 0), reach), window_sums(known.astype(np.float32), reach))
    return np.where(counts > 0.5, ratio(sums, counts), bridge(np.where(known, recent, np.nan), False))


def _filled(driver: Driver, values: np.ndarray, unsold: np.ndarray, timeline: Timeline) -> np.ndarray:
    """A till log gives a driver only with a sale. Periods without one take their neighbours', lest it tell."""
    gaps, origin = np.isnan(values), unsold.shape[1]
    if not gaps.any():
        return values
    if driver.kind == "price":
        return bridge(values, False)
    carried = np.zeros_like(gaps)
    carried[:, :origin] = unsold
    if driver.kind == "category":
        return np.where(gaps & carried & ~gaps.all(axis=1, keepdims=True), bridge(values, False), values)
    # A plan that lists only promotions or discounts has a value for few periods, and never a zero.
    given = ~gaps[:, :origin] & ~unsold
    listed = ~(values[:, :origin] <= 0).any(axis=1) & (given.sum(axis=1) < 0.5 * (~unsold).sum(axis=1))
    if driver.kind == "flag":
        carried &= (values[:, :origin] == 0).any(axis=1, keepdims=True)
        return np.where(gaps, np.where(carried, bridge(values, False), 0), values)
    # A number that is mostly zero is such a plan too, with its zeros written out.
    listed |= 2 * (values[:, :origin] == 0).sum(axis=1) > 1.5 * (~gaps[:, :origin]).sum(axis=1)
    later = np.logical_and.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]
    usual = np.where(later, _normal(values, timeline), bridge(values, True))
    return np.where(gaps, np.where(listed[:, None], 0, usual), values)


def driver_values(panel: Panel, timeline: Timeline, origin: int, horizon: int) -> dict[Driver, np.ndarray]:
    """Each driver's values through the horizon, as far as they may be known at the origin."""
    unsold, filled = np.isnan(panel.sales[:, :origin]), {}
    for driver, given in panel.drivers.items():
        values = _filled(driver, given[:, : origin + horizon * driver.known].copy(), unsold, timeline)
        if not driver.known:
            ahead = np.full((len(panel), horizon), np.nan)
            if driver.kind != "category":
                history = np.where(panel.closed[:, :origin], np.nan, values)
                ahead = average([Ets()], history, timeline, horizon).forecast
                ahead = ahead.clip(values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True))
            values = np.hstack([values, ahead], dtype=np.float32)
        filled[driver] = values
    return filled


def number_scales(values: Mapping[Driver, np.ndarray], origin: int) -> dict[str, float]:
    """For each plain number, how far from a series' mean it goes. One scale for all lets them share a coefficient."""
    scales = {}
    for driver, given in values.items():
        if driver.kind == "number":
            distances = np.abs(given[:, :origin] - mean(given[:, :origin])[:, None])
            # A rare discount is past any quantile of all the periods.
            unusual = distances[given[:, :origin] != median(given[:, :origin])[:, None]]
            scales[driver.name] = float(max(np.quantile(distances, 0.995), np.quantile(np.append(unusual, 0), 0.9)))
    return scales


def driver_terms(values: Mapping[Driver, np.ndarray], origin: int, scales: Mapping[str, float]) -> list[Term]:
    terms: list[Term] = []
    for driver, x in values.items():
        name = DRIVER + driver.name
        if driver.kind == "category":
            codes = np.nan_to_num(x, nan=-1).astype(np.int16)
            terms.append(Factor(name, driver.name, codes, len(driver.levels), np.arange(len(x)), explains=True))
            continue
        if driver.kind == "price":
            x = np.log(ratio(x, median(x[:, :origin])[:, None], empty=1).clip(1 / 3, 3))
            # Sales that rose with the price did so for another reason, which a planned price will not bring back.
            terms.append(Slope(name, driver.name, x, bounds=(-LARGEST_COEFFICIENT, 0), explains=True))
            continue
        if driver.kind == "number":
            # An exponential must not be followed far past the values that it was fitted to.
            x = ratio(x - mean(x[:, :origin])[:, None], np.float32(scales[driver.name])).clip(-1.5, 1.5)
        terms.append(Slope(name, driver.name, x.astype(np.float32, copy=False), explains=True))
    return terms

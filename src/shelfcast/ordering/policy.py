"""The order that meets each series' aim, by trying orders on its paths of demand."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.timeline import Timeline
from shelfcast.core.trees import take_rows
from shelfcast.ordering.shelf import sell, wait
from shelfcast.ordering.terms import Stock, Terms
from shelfcast.pipeline.distribution.distribution import Distribution
from shelfcast.pipeline.distribution.marginal import SIGNED

LIMITS = ("", "pack", "min_order", "capacity", "shelf_life")

# Perishable stock is simulated for this many days after the review period, and from there on sells at its mean rate.
_FOLLOWED_DAYS = 14
# A unit that is not sold within this many days is cleared, and costs no more.
_LONGEST_WAIT_DAYS = 182
# Only half of the cost of leftover stock is charged: the next order would otherwise have brought and held the rest.
_SURPLUS_SHARE = 0.5
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Orders:
    """(series,) each, as in the table of orders."""

    order: np.ndarray
    demand: np.ndarray
    service: np.ndarray
    fill_rate: np.ndarray
    runs_out: np.ndarray
    """A step of the horizon, or -1."""
    limit: np.ndarray
    """A place in `LIMITS`."""


class _Shelves:
    """Some series' shelves on each path of their demand, from the delivery on."""

    def __init__(self, paths: np.ndarray, supplied: np.ndarray, terms: Terms, rates: np.ndarray, longest: int) -> None:
        self.paths, self.supplied, self.terms, self.rates, self.longest = paths, supplied, terms, rates, longest
        self.delivered = np.arange(paths.shape[1]) >= terms.lead_time[:, None]
        self.gone = np.zeros(paths[:, 0].shape)
        sell(paths, supplied, terms.shelf_life, 0 * terms.lead_time, terms.lead_time, self.gone)
        self.before = supplied[np.arange(len(paths)), terms.lead_time] - self.gone.mean(axis=1)
        """The expected stock when the order arrives."""

    def _sell(self, order: np.ndarray, first: np.ndarray, stop: np.ndarray, gone: np.ndarray) -> np.ndarray:
        supplied = self.supplied + order[:, None] * self.delivered
        return sell(self.paths, supplied, self.terms.shelf_life, first, stop, gone)

    def outcome(self, order: np.ndarray, periods: np.ndarray) -> np.ndarray:
        """What `sell` gives with this order, over these `periods` from its delivery."""
        return self._sell(order, self.terms.lead_time, self.terms.lead_time + periods, self.gone.copy())

    def cost(self, order: np.ndarray) -> np.ndarray:
        """The expected cost of lost sales until the next order arrives, and of stock until it sells or expires."""
        terms, gone = self.terms, self.gone.copy()
        end, expiry = terms.lead_time + terms.review, terms.lead_time + terms.shelf_life
        _, lost, held, waste = self._sell(order, terms.lead_time, end, gone)
        followed = expiry.clip(end, self.paths.shape[1])
        _, _, held_later, waste_later = self._sell(order, end, followed, gone)
        longest = np.where(terms.shelf_life > 0, expiry - followed, self.longest).clip(0, self.longest)
        waited, unsold = wait(self.supplied[:, -1] + order, gone, self.rates, longest)
        held, waste = (
            held + _SURPLUS_SHARE * (held_later + waited),
            waste + waste_later + unsold * (terms.shelf_life > 0),
        )
        return terms.shortage_cost * lost + terms.holding_cost * held + terms.waste_cost * waste


def _least(suffices: Callable[[np.ndarray], np.ndarray], most: np.ndarray) -> np.ndarray:
    """For each series, by bisection, the least whole number that suffices. `most` must suffice."""
    low, high = np.zeros_like(most), most
    while (low < high).any():
        middle = (low + high) // 2
        enough = suffices(middle) | (low == high)
        low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
    return high


def _choose(shelves: _Shelves) -> tuple[np.ndarray, ...]:
    """Each series' order, the service level and fill rate that it gives, and its place in `LIMITS`."""
    terms = shelves.terms
    # An order cannot serve the periods after it has expired, so its aim is for those before.
    usable = np.where(terms.shelf_life > 0, np.minimum(terms.review, terms.shelf_life), terms.review)
    steps = np.arange(shelves.paths.shape[1]) - terms.lead_time[:, None]
    means = shelves.paths.mean(axis=2) * (steps >= 0)
    demand, usable_demand = ((means * (steps < periods[:, None])).sum(axis=1) for periods in (terms.review, usable))
    unit, costed = terms.unit, ~np.isnan(terms.shortage_cost)

    def suffices(units: np.ndarray) -> np.ndarray:
        enough = np.zeros(len(units), bool)
        if not costed.all():
            service, lost, _, _ = shelves.outcome(units * unit, usable)
            enough |= (service >= terms.service) | (lost <= (1 - terms.fill_rate + _ROUNDING) * usable_demand)
        if costed.any():
            enough |= shelves.cost((units + 1) * unit) >= shelves.cost(units * unit) * (1 - _ROUNDING)
        return enough

    most = shelves.paths.sum(axis=1, where=((steps >= 0) & (steps < usable[:, None]))[..., None]).max(axis=1)
    ideal = _least(suffices, np.ceil(most / unit)) * unit
    fewer, order, room = terms.around(ideal, shelves.before)
    if (costed & (fewer < order)).any():
        order = np.where(shelves.cost(fewer) <= shelves.cost(order), fewer, order)
    order = np.minimum(order, room)
    service, lost, _, _ = shelves.outcome(order, terms.review)
    moved = ~np.isclose(order, ideal)
    bound = {
        "capacity": (order < ideal) & moved & (order == room),
        "min_order": moved & (ideal < terms.min_order),
        "pack": moved,
        "shelf_life": (usable < terms.review) & (lost > 0),
    }
    limit = np.select(list(bound.values()), [LIMITS.index(name) for name in bound])
    return order, service, 1 - ratio(lost, demand), limit


def _runs_out(mean: np.ndarray, stock: Stock, life: np.ndarray) -> np.ndarray:
    """The first period whose expected demand finds too little stock, or -1."""
    supplied, gone = stock.supplied, np.zeros((len(mean), 1))
    found, paths = np.full(len(mean), -1), mean[..., None].astype(float)
    for step in range(mean.shape[1]):
        met = sell(paths, supplied, life, np.full(len(mean), step), np.full(len(mean), step + 1), gone)[0]
        found[(found < 0) & (met == 0)] = step
    return found


def choose_orders(
    demand: Distribution, stock: Stock, terms: Terms, timeline: Timeline, to_come: np.ndarray | float = 1
) -> Orders:
    """The order for each series, with what it achieves. `demand`, `stock` and `terms` have the same rows.

    `to_come` is the share of the first period's demand that had not yet passed when the stock was counted.
    """
    mean, end = demand.with_first_cut(to_come).outlook.mean.clip(0), terms.lead_time + terms.review
    steps = np.arange(mean.shape[1])
    orders = Orders(
        order=np.zeros(len(mean)),
        demand=mean.sum(axis=1, where=(steps >= terms.lead_time[:, None]) & (steps < end[:, None]), dtype=float),
        service=np.zeros(len(mean)),
        fill_rate=np.zeros(len(mean)),
        runs_out=_runs_out(mean, stock, terms.shelf_life),
        limit=np.zeros(len(mean), int),
    )
    later = np.minimum(terms.shelf_life - terms.review, timeline.span(_FOLLOWED_DAYS, 2)).clip(0)
    length = int((end + later * ~np.isnan(terms.shortage_cost)).max(initial=1))
    # Only what arrives in time for these periods bears on the order.
    supplied = np.take_along_axis(stock.supplied, np.minimum(np.arange(length), end[:, None] - 1), axis=1)
    then = demand.during(np.arange(end.max(initial=0) + timeline.span(7, 2)), timeline).outlook.mean.clip(0)
    next_periods = end[:, None] + np.arange(timeline.span(7, 2))
    rates = np.maximum(np.take_along_axis(then, next_periods, axis=1).mean(axis=1, dtype=float), _ROUNDING)
    longest = timeline.span(_LONGEST_WAIT_DAYS, 2)
    for rows, paths in demand.during(np.arange(length), timeline).with_first_cut(to_come).paths(length):
        if (demand.outlook.kind[rows] == SIGNED).any():
            np.maximum(paths, 0, out=paths)
        shelves = _Shelves(paths, supplied[rows], take_rows(terms, rows), rates[rows], longest)
        orders.order[rows], orders.service[rows], orders.fill_rate[rows], orders.limit[rows] = _choose(shelves)
    return orders

"""Orders replayed over the backtest, beside two rules of thumb. No order knows the sales that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from shelfcast.core.arrays import ratio
from shelfcast.core.timeline import Timeline
from shelfcast.core.trees import mapped, take_rows
from shelfcast.ordering.policy import choose_orders
from shelfcast.ordering.shelf import sell
from shelfcast.ordering.terms import Stock, Terms
from shelfcast.pipeline.distribution.distribution import Distribution, Outlook, Shape

POLICIES = ("shelfcast", "last period's sales", "recent mean")

_RECENT_DAYS, _LEAST_RECENT = 28, 8
_SCORES = np.linspace(4, -4, 161)
_NORMAL_LOSS = np.exp(-(_SCORES**2) / 2) / np.sqrt(2 * np.pi) - _SCORES * ndtr(-_SCORES)


@dataclass(frozen=True, eq=False)
class Past:
    """What the backtest forecast for some series, and what they sold."""

    outlooks: Outlook
    """Each array has the windows as its second axis."""
    shapes: Sequence[Shape]
    first: int
    """The first window's origin. Each ends where the next begins."""
    sales: np.ndarray
    """(series, history), with 0 where there is none."""

    def forecast(self, period: int, rows: np.ndarray, length: int, timeline: Timeline) -> Distribution:
        """The distribution from this period on, as the latest window had it.

        Past that window, its last season repeats.
        """
        horizon = self.outlooks.mean.shape[2]
        window = (period - self.first) // horizon

        def so_far(values: np.ndarray) -> np.ndarray:
            return values[rows, window] if values.ndim == 2 else values[rows, : window + 1].reshape(len(rows), -1)

        known = Distribution(mapped(so_far, self.outlooks), self.shapes[window])
        return known.during(period - self.first + np.arange(length), timeline)


def _safety_factor(terms: Terms, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The textbook safety factor for normal demand, with this mean per period and deviation over the covered ones."""
    too_many = terms.holding_cost * terms.review + terms.waste_cost * (terms.shelf_life > 0)
    service = np.fmin(terms.service, terms.shortage_cost / (terms.shortage_cost + too_many))
    shortfall = (1 - terms.fill_rate) * ratio(mean * terms.review, deviation)
    return np.where(np.isnan(service), np.interp(shortfall, _NORMAL_LOSS, _SCORES), ndtri(service).clip(-4, 4))


def _rule_of_thumb(policy: str, sales: np.ndarray, stock: Stock, terms: Terms, timeline: Timeline) -> np.ndarray:
    """An order up to the sales expected until the next delivery. The `recent mean` policy adds a safety stock."""
    covered, keeps = terms.lead_time + terms.review, np.where(terms.shelf_life > 0, terms.shelf_life, np.inf)
    if policy == "recent mean":
        recent = sales[:, -timeline.span(_RECENT_DAYS, _LEAST_RECENT) :]
        mean, deviation = recent.mean(axis=1), recent.std(axis=1) * np.sqrt(np.minimum(covered, keeps))
        safety = _safety_factor(terms, mean, deviation) * deviation
    else:
        last = np.arange(sales.shape[1], 0, -1) <= terms.review[:, None]
        mean, safety = sales.mean(axis=1, where=last), np.zeros(len(sales))
    supplied, gone = stock.supplied, np.zeros((len(sales), 1))
    expected = np.repeat(mean[:, None, None], supplied.shape[1], axis=1)
    sell(expected, supplied, terms.shelf_life, 0 * terms.lead_time, terms.lead_time, gone)
    on_shelf = supplied[np.arange(len(sales)), terms.lead_time] - gone[:, 0]
    due = supplied[np.arange(len(sales)), covered - 1] - gone[:, 0]
    need = np.rint((mean * np.minimum(terms.review, keeps) + safety - due) / terms.unit).clip(0) * terms.unit
    _, order, room = terms.around(need, on_shelf)
    return np.minimum(order, room)


def _play(policy: str, past: Past, terms: Terms, timeline: Timeline) -> dict[str, np.ndarray]:
    """Run one policy from an empty shelf. The periods count from the first delivery to the last whole review period."""
    demand = np.ascontiguousarray(past.sales[:, past.first :, None])
    series, periods, _ = demand.shape
    length = int((terms.lead_time + terms.review).max())
    cycles = ((periods - terms.lead_time) // terms.review).clip(0)
    arrivals, gone = np.zeros((series, periods + length)), np.zeros((series, 1))
    supplied, outcomes = arrivals, np.zeros((4, series, periods))
    for t in range(periods):
        if len(rows := np.flatnonzero((t % terms.review == 0) & (t < cycles * terms.review))):
            on_hand = arrivals[rows, :t].sum(axis=1) - gone[rows, 0]
            stock, own = Stock(on_hand, arrivals[rows, t : t + length]), take_rows(terms, rows)
            if policy == "shelfcast":
                order = choose_orders(past.forecast(past.first + t, rows, length, timeline), stock, own, timeline).order
            else:
                order = _rule_of_thumb(policy, past.sales[rows, : past.first + t], stock, own, timeline)
            arrivals[rows, t + own.lead_time] += order
            supplied = arrivals.cumsum(axis=1)
        outcomes[..., t] = sell(demand, supplied, terms.shelf_life, np.full(series, t), np.full(series, t + 1), gone)
    cycle = (np.arange(periods) - terms.lead_time[:, None]) // terms.review[:, None]
    counted = (cycle >= 0) & (cycle < cycles[:, None])
    _, lost, left, waste = (outcomes * counted).sum(axis=2)
    failed = np.zeros((series, periods), bool)
    rows, steps = np.nonzero(counted & (outcomes[0] == 0))
    failed[rows, cycle[rows, steps]] = True
    wanted = demand[..., 0].sum(axis=1, where=counted)
    cost = np.nan_to_num(terms.shortage_cost) * lost + terms.holding_cost * left + terms.waste_cost * waste
    priced = ~np.isnan(terms.shortage_cost) | (terms.holding_cost + terms.waste_cost > 0)
    return {
        "demand": wanted,
        "met": wanted - lost,
        "stock": left - waste,
        "waste": waste,
        "cost": np.where(priced, cost, np.nan),
        "periods": counted.sum(axis=1),
        "cycles": cycles,
        "cycles_met": cycles - failed.sum(axis=1),
    }


def replay(past: Past, terms: Terms, timeline: Timeline) -> dict[str, np.ndarray]:
    """(policies, series) sums. `stock` is summed over the periods' ends, and a cycle is the periods of one order."""
    played = [_play(policy, past, terms, timeline) for policy in POLICIES]
    return {name: np.array([one[name] for one in played]) for name in played[0]}

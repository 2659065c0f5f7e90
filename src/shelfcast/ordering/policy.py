"""The order that meets each series' aim."""

from dataclasses import dataclass

import numpy as np

from shelfcast.ordering.terms import Stock, Terms
from shelfcast.pipeline.distribution.forecast import BlockForecast

LIMITS = ("", "pack", "min_order", "capacity")


@dataclass(frozen=True, eq=False)
class Orders:
    order: np.ndarray
    demand: np.ndarray
    service: np.ndarray
    fill_rate: np.ndarray
    runs_out: np.ndarray
    limit: np.ndarray


def choose_orders(forecast: BlockForecast, stock: Stock, terms: Terms) -> Orders:
    steps = np.arange(forecast.mean.shape[1])
    served = (steps >= terms.lead_time[:, None]) & (steps < (terms.lead_time + terms.review)[:, None])
    demand = (forecast.mean * served).sum(axis=1, dtype=float)
    left = stock.on_hand[:, None] + (stock.arrivals - forecast.mean).cumsum(axis=1)
    early = ((stock.arrivals - forecast.mean) * (steps < terms.lead_time[:, None])).sum(axis=1)
    held = np.maximum(stock.on_hand + early, 0) + (stock.arrivals * served).sum(axis=1)
    need = np.maximum(1.2 * demand - held, 0)
    wanted = np.ceil(np.where(need > 0, np.maximum(need, terms.min_order), 0) / terms.pack)
    order = np.minimum(wanted, np.floor(np.maximum(terms.capacity - held, 0) / terms.pack)) * terms.pack
    met = np.minimum((order + held) / np.maximum(1.21 * demand, 1e-9), 1)
    runs_out = np.where((left < 0).any(axis=1), (left < 0).argmax(axis=1), -1)
    return Orders(order, demand, met**4, met, runs_out, 3 * (order < wanted * terms.pack))

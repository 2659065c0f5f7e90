"""What is known of each series' shelf and supplier."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Terms:
    """(series,) float64 each, but for the three in periods, which are int64.

    A series has one aim: `service`, `fill_rate` or `shortage_cost`. The other two are NaN.
    """

    lead_time: np.ndarray
    review: np.ndarray
    shelf_life: np.ndarray
    """0 for goods that keep."""
    service: np.ndarray
    fill_rate: np.ndarray
    shortage_cost: np.ndarray
    holding_cost: np.ndarray
    waste_cost: np.ndarray
    pack: np.ndarray
    min_order: np.ndarray
    capacity: np.ndarray
    """Infinite where there is none."""

    @property
    def unit(self) -> np.ndarray:
        """The step in which orders are searched: the largest whole fraction of a pack that is at most 1."""
        return self.pack / np.ceil(self.pack)

    def around(self, units: np.ndarray, on_shelf: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The allowed orders just below and above these units, and the largest that fits beside `on_shelf`."""
        # Three packs of 0.1 must not count as more than 0.3.
        packs, least, room = (np.round(x / self.pack, 6) for x in (units, self.min_order, self.capacity - on_shelf))
        least = np.ceil(least)
        fewer, room = (np.where(x >= least, np.floor(x), 0).clip(0) for x in (packs, room))
        more = np.where(packs > 0, np.maximum(np.ceil(packs), least), 0)
        return fewer * self.pack, more * self.pack, room * self.pack


@dataclass(frozen=True, eq=False)
class Stock:
    on_hand: np.ndarray
    """(series,)"""
    arrivals: np.ndarray
    """(series, horizon): the open orders, by the period at whose start they are on the shelf."""

    @property
    def supplied(self) -> np.ndarray:
        """(series, horizon): all that has been on the shelf by each period."""
        return self.on_hand[:, None] + self.arrivals.cumsum(axis=1, dtype=float)

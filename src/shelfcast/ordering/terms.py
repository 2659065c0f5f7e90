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


@dataclass(frozen=True, eq=False)
class Stock:
    on_hand: np.ndarray
    """(series,)"""
    arrivals: np.ndarray
    """(series, horizon): the open orders, by the period at whose start they are on the shelf."""

"""Distributions of demand and terms of orders, made by hand."""

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.ordering.terms import Terms
from shelfcast.pipeline.distribution.calibration import Calibration
from shelfcast.pipeline.distribution.distribution import Distribution, Outlook
from shelfcast.pipeline.distribution.marginal import COUNTS

_DAYS = pd.date_range("2024-01-01", periods=900)
DAILY = Timeline(dates=_DAYS, starts=_DAYS, slots=np.arange(900), freq="D", days=1, seasons=(7,), end=800)


def demand(rates, horizon, dispersion=1, kind=COUNTS, persistence=0, survival=1, other=1, chance=0, lasting=0):
    """Poisson unless told otherwise."""
    mean = np.repeat(np.array(rates, float).reshape(-1, 1), horizon, axis=1)
    each = np.ones(len(mean))
    outlook = Outlook(
        mean=mean,
        deviation=np.sqrt(dispersion * np.abs(mean)),
        other=other + 0 * mean,
        chance=chance + 0 * mean,
        survival=survival * each,
        lasting=lasting * each,
        persistence=persistence * each,
        kind=(kind * each).astype(np.int8),
    )
    return Distribution(outlook, Calibration.usual().shape)


def terms(count, **given):
    periods = {"lead_time": 0, "review": 1, "shelf_life": 0}
    aims = dict.fromkeys(["service", "fill_rate", "shortage_cost"], np.nan)
    usual = periods | aims | {"holding_cost": 0, "waste_cost": 0, "pack": 1, "min_order": 0, "capacity": np.inf}
    return Terms(
        **{name: np.full(count, one, int if name in periods else float) for name, one in (usual | given).items()}
    )

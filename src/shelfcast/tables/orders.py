"""The orders as the person who loads them wants them, and the table of a replay."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.schema import own_name
from shelfcast.core.timeline import Timeline
from shelfcast.ordering.policy import LIMITS, Orders
from shelfcast.ordering.replay import POLICIES
from shelfcast.ordering.terms import Terms

# A forecast has no more digits that mean anything.
_DECIMALS = {"demand": 2, "service": 3, "fill_rate": 3, "stock": 1, "waste": 1, "cost": 2}


def _natural(value: object) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d{1,30})", str(value).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], str(value)


def natural_order(keys: pd.DataFrame) -> np.ndarray:
    """The rows as people sort them: store 2 before store 10."""
    ranks = [np.arange(len(keys))]
    for name in reversed(keys.columns):
        codes, found = pd.factorize(keys[name])
        values = found.tolist() if found.dtype.kind in "iuf" else list(map(_natural, found))
        ranks.append(np.append(np.argsort(sorted(range(len(values)), key=values.__getitem__)), len(values))[codes])
    return np.lexsort(ranks)


def _units(values: np.ndarray) -> np.ndarray:
    """Three packs of 0.1 are 0.3."""
    values = np.round(values, 6)
    return values.astype(np.int64) if (values % 1 == 0).all() else values


def _dates_served(terms: Terms, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """When each order is on the shelf, and the last day that it serves. For periods within a day, when they end."""
    starts = timeline.starts[timeline.end :]
    ends = starts[1:].append(pd.DatetimeIndex([timeline.finish]))
    last = starts if timeline.days == 1 else ends - pd.Timedelta(int(timeline.days > 1), "D")
    form = "%Y-%m-%d" if timeline.days >= 1 else "%Y-%m-%d %H:%M"
    first, final = (dates.strftime(form).to_numpy() for dates in (starts, last))
    return first[terms.lead_time], final[terms.lead_time + terms.review - 1]


@dataclass(frozen=True, eq=False)
class LoadList:
    """A row for each series, by site. The ids are kept apart, since one may be named like a figure."""

    keys: pd.DataFrame
    site: list[str]
    figures: pd.DataFrame
    """The columns of the table of orders."""
    delivery: pd.DataFrame
    """`first` and `last` of the dates served, as text; `pack`; and whether stock runs out `early`, before `first`."""

    @classmethod
    def of(cls, keys: pd.DataFrame, site: Sequence[str], orders: Orders, terms: Terms, timeline: Timeline) -> Self:
        runs_out = timeline.dates[timeline.end + orders.runs_out.clip(0)].where(orders.runs_out >= 0)
        figures = {
            "order": _units(orders.order),
            "demand": orders.demand,
            "service": orders.service,
            "fill_rate": orders.fill_rate,
            "runs_out": runs_out,
            "limit": np.array(LIMITS, object)[orders.limit],
        }
        first, last = _dates_served(terms, timeline)
        early = (orders.runs_out >= 0) & (orders.runs_out < terms.lead_time)
        delivery = {"first": first, "last": last, "pack": terms.pack, "early": early}
        rows = natural_order(keys[[*site, *(name for name in keys if name not in site)]])
        frames = [pd.DataFrame(one).take(rows).reset_index(drop=True) for one in (keys, figures, delivery)]
        return cls(keys=frames[0], site=list(site), figures=frames[1], delivery=frames[2])

    @property
    def product(self) -> list[str]:
        return [name for name in self.keys if name not in self.site]

    @property
    def sites(self) -> np.ndarray:
        """Each row's site, counted from 0."""
        return (
            np.cumsum(~self.keys.duplicated(self.site).to_numpy()) - 1 if self.site else np.zeros(len(self.keys), int)
        )

    def table(self, for_people: bool = False) -> pd.DataFrame:
        return _beside(self.keys, with_few_digits(self.figures) if for_people else self.figures)

    def sums(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The products that are ordered, and of each the `order` of all sites and how many `sites` get some."""
        loaded = self.figures.order > 0
        keys, units = self.keys.loc[loaded, self.product], self.figures.order[loaded].to_numpy()
        groups = np.zeros(len(keys), int)
        if self.product:
            groups = keys.groupby(self.product, sort=False, dropna=False, observed=True).ngroup().to_numpy()
        products = keys.take(np.unique(groups, return_index=True)[1])
        sums = pd.DataFrame({"order": _units(np.bincount(groups, units)), "sites": np.bincount(groups)})
        rows = natural_order(products)
        return products.take(rows).reset_index(drop=True), sums.take(rows).reset_index(drop=True)

    def product_table(self) -> pd.DataFrame:
        products, sums = self.sums()
        return _beside(products, sums if self.site else sums[["order"]])


def _beside(keys: pd.DataFrame, figures: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([keys, figures.rename(columns=lambda name: own_name(name, keys))], axis=1)


def with_few_digits(figures: pd.DataFrame) -> pd.DataFrame:
    return figures.round(_DECIMALS)


def policy_table(sums: Mapping[str, np.ndarray], shortage_price: np.ndarray) -> pd.DataFrame:
    """From the replay's (policies, series) sums. `shortage_price` is for lost sales that its cost leaves out."""
    total = pd.DataFrame({name: np.nansum(values, axis=1) for name, values in sums.items()})
    costs = pd.DataFrame(np.hstack([sums["cost"], shortage_price * (sums["demand"] - sums["met"])]))
    return pd.DataFrame(
        {
            "policy": POLICIES,
            "fill_rate": total.met / total.demand,
            "service": total.cycles_met / total.cycles,
            "stock": np.nansum(sums["stock"] / np.maximum(sums["periods"], 1), axis=1),
            "waste": total.waste,
            "cost": costs.sum(axis=1, min_count=1),
        }
    )

"""When a whole store, machine or file is silent: its closing times and its outages."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import trailing_run
from shelfcast.core.groups import CHAIN, GroupIds, Sums, large_groups, places
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean import tuning
from shelfcast.pipeline.clean.closures import weekly_closures
from shelfcast.pipeline.clean.endings import longest_outage
from shelfcast.pipeline.clean.outages import outages

# A machine that is silent is down, but a product that is silent everywhere has more likely been dropped. Only a
# column's name tells the two apart.
PRODUCT_COLUMN = re.compile(
    r"produ[ckit]|prodott|art[ií][ck]|商品|产品|品名|товар"
    r"|(?<![a-z])(?:item|sku|ean|upc|gtin|plu|brand|category|family|material|drink|dish)s?(?:id|no|name|code)?(?![a-z])",
    re.IGNORECASE,
)


def infer_site(ids: Sequence[str]) -> list[str]:
    """The id columns that name a place: those before the product's, or else the first that names no product.

    A run with a single id column has none.
    """
    others = [name for name in ids if not PRODUCT_COLUMN.search(name)]
    first_product = next((place for place, name in enumerate(ids) if name not in others), 0)
    return list(ids[:first_product] or others[:1] or ids[:1]) if len(ids) > 1 else []


def reporting_site(ids: Sequence[str]) -> list[str]:
    """The id columns of whatever sends its sales together. A single id column counts, unless it names a product."""
    return infer_site(ids) or [name for name in ids if not PRODUCT_COLUMN.search(name)]


def find_sites(keys: pd.DataFrame, settings: Settings) -> GroupIds:
    """The sites by every id column: an item that stops in all stores at once is as telling as a store that does."""
    return large_groups(keys, settings.id or (), tuning.LEAST_SITE_SERIES)


def count_selling(panel: Panel, sites: GroupIds) -> dict[str, Sums]:
    """How many series of each site sold in each period, and how many could have."""
    selling, able = panel.sales > 0, panel.on_sale(panel.sales.shape[1])
    return {at: Sums.among(ids, panel.groups[at], selling=selling, able=able) for at, ids in sites.items()}


@dataclass(frozen=True, eq=False)
class Sites:
    """What the sites' silences mean, as far as they are known at an origin."""

    origin: int
    silences: dict[str, Sums]
    """By the column that names the sites: `closed` over history and horizon, `outage` over the history, and whether
    each is `gone`, silent for longer than an outage lasts."""

    @classmethod
    def at(cls, counts: dict[str, Sums], timeline: Timeline, origin: int, horizon: int) -> Self:
        silences = {}
        for column, sums in counts.items():
            able = sums["able"][:, :origin]
            telling = able >= (1 if column == CHAIN else tuning.LEAST_SITE_SERIES)
            selling = np.where(telling, sums["selling"][:, :origin], np.nan).astype(np.float32)
            closed = weekly_closures(selling, timeline, origin + horizon)
            selling[closed[:, :origin]] = np.nan
            down = outages(selling, *np.ones((2, len(selling))), True) > 0
            latest = trailing_run(down | np.isnan(selling))
            gone = (down & latest).sum(axis=1) > longest_outage(timeline)
            down &= ~(gone[:, None] & latest)
            outage = down & ~np.isnan(selling) & (able > 1)
            silences[column] = Sums(
                sums.ids, {"closed": closed, "outage": outage, "gone": (gone & (able[:, -1] > 1))[:, None]}
            )
        return cls(origin, silences)

    def outages_by_kind(self, groups: GroupIds) -> tuple[np.ndarray, np.ndarray]:
        """(series, history) each: the outages of a series' product in all places, and those of its other sites."""
        products = [column for column in self.silences if PRODUCT_COLUMN.search(column)]
        others = [column for column in self.silences if column not in products]
        return self.of(groups, "outage", products), self.of(groups, "outage", others)

    def of(self, groups: GroupIds, name: str, columns: Collection[str] | None = None) -> np.ndarray:
        """For each series: where any of its sites is `closed`, in an `outage` or `gone`, as `name` says."""
        found = np.zeros((len(groups[CHAIN]), self.silences[CHAIN][name].shape[1]), bool)
        for column, sums in self.silences.items():
            if columns is None or column in columns:
                rows = places(sums.ids, groups[column])
                found |= sums[name][rows] & (rows >= 0)[:, None]
        return found

"""The table `cover` for the report: whole units, by site."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import our_columns, quantile_names
from shelfcast.core.words import printable, titles
from shelfcast.pipeline.clean.sites import infer_site
from shelfcast.report.cards import size_in_page
from shelfcast.tables.orders import natural_order

# A site's series are in every part of the table, so a list of even one site has to read them all.
MOST_SERIES = 100_000
_MOST_LINES, _MOST_BYTES, _ID_WIDTH = 5_000, 500_000, 200
# A quantile of 3.0000001 is 3.
_SLACK = 1e-6


def _cell(key: object) -> str:
    return "" if pd.isna(key) else printable(key, _ID_WIDTH)


def by_site(info: Mapping[str, Any], cover: pd.DataFrame) -> dict[str, Any]:
    """The first sites, as many as fit. A line has its product's ids, the units expected and to have, and its status."""
    ids, wanted = list(info["settings"]["id"] or ()), info["settings"]["quantiles"]
    site = infer_site(ids)
    product, ours = [name for name in ids if name not in site], our_columns(cover, ids)
    service = max(wanted) if max(wanted, default=0) >= 0.5 else None
    if service:
        units = np.ceil(ours[quantile_names([service])[0]].to_numpy() - _SLACK)
    else:
        units = np.floor(ours.forecast.to_numpy() + 0.5)
    needed = np.flatnonzero(units > 0)
    rows = needed[natural_order(cover[[*site, *product]].take(needed))]
    firsts = np.flatnonzero(~cover[site].take(rows).duplicated().to_numpy()) if site else np.arange(len(rows[:1]))
    # A run of format 1 has no status here.
    status, expected = ours.get("status", pd.Series("ok", ours.index)).to_numpy(), ours.forecast.to_numpy()

    shown = rows[:_MOST_LINES]
    cells = cover[ids].take(shown).astype(object).map(_cell)
    figures = zip(map(int, expected[shown].round()), map(int, units[shown]), status[shown], strict=True)
    products = zip(titles(cover[product].take(shown)), cells[product].to_numpy().tolist(), strict=True)
    # A name that is only the ids need not be sent twice.
    lines = [
        [name * (name != " / ".join(keys)), keys, *own] for (name, keys), own in zip(products, figures, strict=True)
    ]

    sites: list[dict[str, Any]] = []
    room, listed = _MOST_BYTES, firsts[firsts < len(shown)]
    named = zip(titles(cover[site].take(rows[listed])), cells[site].take(listed).to_numpy().tolist(), strict=True)
    for (name, keys), first, stop in zip(named, listed, [*firsts[1:], len(rows)], strict=False):
        own = lines[first:stop]
        # Half a site would be loaded as if it were all of it. Only the first may be cut, and the page says so.
        while not sites and size_in_page(own) > room - 2 * size_in_page([name, keys]) - 100:
            own = own[: len(own) * 3 // 4]
        one = {"name": name if site else "", "keys": keys, "lines": own}
        if (room := room - size_in_page(one)) < 0 or (sites and len(own) < stop - first):
            break
        sites.append(one)
    return {
        "sites": sites,
        "site": site,
        "product": product,
        "service": service,
        "site_count": len(firsts),
        "lines": len(rows),
        "shown": sum(len(one["lines"]) for one in sites),
        "units": float(units[needed].sum()),
        "expected": float(expected.sum()),
    }

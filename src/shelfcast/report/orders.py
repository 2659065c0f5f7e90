"""Orders as a few lines of text and as a load list to print, and a replay as text."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.versions import versions
from shelfcast.core.words import amount, count, names, percent, period_name, tested, titled
from shelfcast.report.pages import render
from shelfcast.tables.orders import LoadList

# Some hundreds of printed pages, which is more than anyone prints at once.
MOST_LINES, MOST_SITES, MOST_PRODUCTS = 10_000, 500, 2_000


def _units(value: float) -> str:
    """In full: an order is not an estimate."""
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def _span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def _dates(delivery: pd.DataFrame) -> str:
    first, last = delivery["first"], delivery["last"]
    arrives = f"on {first.min()}" if first.nunique() == 1 else f"between {first.min()} and {first.max()}"
    return f"on the shelf {arrives}, to last through {last.max()}" + " at most" * (last.nunique() > 1)


def _size(load: LoadList) -> str:
    loaded = (load.figures.order > 0).to_numpy()
    total = load.figures.order.sum()
    sites = f", for {count(len(np.unique(load.sites[loaded])), 'site')}" if load.site else ""
    return f"{_units(total)} unit{'s' * bool(total != 1)} in {count(int(loaded.sum()), 'line')}{sites}"


def summarise_orders(load: LoadList) -> str:
    figures = load.figures
    demand = figures.demand.clip(lower=0)
    idle, full, early = (
        int(rows.sum()) for rows in (figures.order == 0, figures.limit == "capacity", load.delivery.early)
    )
    met = (demand * figures.fill_rate).sum() / demand.sum() if demand.sum() else np.nan
    rows = {
        "Order": [_size(load) + f"; nothing for {count(idle, 'series')}" * bool(idle)],
        "Delivery": [_dates(load.delivery)],
        "Expected": [
            f"demand of {amount(demand.sum())} in that time, and a fill rate of {percent(100 * met)}",
            f"{count(full, 'series')} held back by capacity" * bool(full),
            f"{count(early, 'series')} out of stock before the delivery" * bool(early),
        ],
    }
    return "\n".join(titled(rows))


def summarise_replay(policies: pd.DataFrame, series: int, covered: int, info: dict[str, Any]) -> str:
    freq = info["settings"]["freq"]
    rows = [("", "fill rate", "service", "stock", "waste", "cost")] + [
        (policy, percent(100 * fill_rate), percent(100 * service), *map(amount, amounts))
        for policy, fill_rate, service, *amounts in policies.itertuples(index=False)
    ]
    lines = [f"{policy:20}" + "".join(f"{cell:>10}" for cell in cells) for policy, *cells in rows]
    notes = [
        "Fill rate is the share of demand met, and service that of orders with no lost sale.",
        f"Stock is the mean left at the end of each {period_name(freq)}, over all series.",
        "The recent mean has the textbook safety stock for the same aim.",
    ]
    if (horizon := info["settings"]["horizon"]) > covered:
        age = count(horizon, period_name(freq))
        notes.append(f"Forecasts were up to {age} old. A run with --horizon {covered} has fresher ones.")
    return "\n".join(
        titled({"Replayed": [f"{count(series, 'series')}, {tested(info['backtest'], freq)}", *lines, *notes]})
    )


def _sites(load: LoadList, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    keys, delivery = load.keys.take(rows), load.delivery.take(rows)
    lines = delivery.assign(
        site=names(keys[load.site]) if load.site else "",
        product=names(keys[load.product]),
        order=load.figures.order.take(rows),
    )
    for _, site in lines.groupby(load.sites[rows]):
        yield {
            "name": site.site.iloc[0],
            "units": _units(site.order.sum()),
            "dates": _dates(site),
            "dates_differ": len(site.drop_duplicates(["first", "last"])) > 1,
            "lines": [
                {
                    "product": line.product,
                    "units": _units(line.order),
                    "packs": f"{_units(line.order / line.pack)} × {_units(line.pack)}" if line.pack != 1 else "",
                    "span": _span(line.first, line.last),
                }
                for line in site.itertuples()
            ],
        }


def _shown(load: LoadList, loaded: np.ndarray) -> np.ndarray:
    """The first sites that fit whole, so that no van leaves with half a list. Only a first that is too long is cut."""
    sites = pd.factorize(load.sites[loaded])[0]
    whole = min(sites[MOST_LINES] if len(loaded) > MOST_LINES else MOST_SITES, MOST_SITES)
    return loaded[sites < whole] if whole else loaded[:MOST_LINES]


def load_list(load: LoadList, warnings: Sequence[str]) -> str:
    loaded = np.flatnonzero(load.figures.order > 0)
    shown = _shown(load, loaded)
    products, sums = load.sums()
    largest = sums.order.nlargest(MOST_PRODUCTS if load.site else 0).index.sort_values()
    return render(
        "orders",
        info={"versions": versions()},
        size=_size(load),
        dates=_dates(load.delivery.take(loaded) if len(loaded) else load.delivery),
        notes=warnings,
        product=" / ".join(load.product),
        product_count=len(products),
        products=[
            (name, sites, _units(units))
            for name, (units, sites) in zip(
                names(products.loc[largest]), sums.loc[largest].itertuples(index=False), strict=True
            )
        ],
        sites=list(_sites(load, shown)),
        shown=len(shown),
        lines=len(loaded),
    )

"""Each series' terms, from its row of the stock table and from the options."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shelfcast.config.options import flag
from shelfcast.config.ordering import DEFAULT_SERVICE, TERMS, OrderSettings
from shelfcast.core.errors import InputError
from shelfcast.core.words import count
from shelfcast.ordering.terms import Terms

_AIMS = ("service", "fill_rate", "shortage_cost")

Namer = Callable[[int], str]
"""A series' name for a message, from its row."""


@dataclass(frozen=True, eq=False)
class Settled:
    terms: Terms
    """Holding and waste costs that are not given are 0."""
    shortage_price: np.ndarray
    """(series,): what a lost unit costs in a replay where the aim is another. NaN elsewhere."""
    warnings: list[str]


def settle(columns: Mapping[str, np.ndarray], series: int, asked: OrderSettings, horizon: int, name: Namer) -> Settled:
    """Merge and check the terms. `columns` are the stock table's, by term: (series,), and NaN where they are blank."""
    own = {term: columns.get(term, np.full(series, np.nan)) for term in TERMS}
    options = {term: np.nan if (value := getattr(asked, term)) is None else value for term in TERMS}
    given = {term: np.where(np.isnan(own[term]), options[term], own[term]) for term in TERMS}
    _check_one_aim(own, asked, name)
    has_own_aim = ~np.isnan([own[aim] for aim in _AIMS]).all(axis=0)
    service, fill_rate, shortage_cost = (np.where(has_own_aim, own[aim], options[aim]) for aim in _AIMS)
    by_cost = np.isnan(service) & np.isnan(fill_rate) & ~np.isnan(shortage_cost)
    lead_time = given["lead_time"].astype(np.int64)
    review = np.where(np.isnan(given["review"]), np.maximum(horizon - lead_time, 1), given["review"])
    terms = Terms(
        lead_time=lead_time,
        review=review.astype(np.int64),
        shelf_life=np.nan_to_num(given["shelf_life"]).astype(np.int64),
        service=np.where(np.isnan(service) & np.isnan(fill_rate) & ~by_cost, DEFAULT_SERVICE, service),
        fill_rate=fill_rate,
        shortage_cost=np.where(by_cost, shortage_cost, np.nan),
        holding_cost=np.nan_to_num(given["holding_cost"]),
        waste_cost=np.nan_to_num(given["waste_cost"]),
        pack=given["pack"],
        min_order=given["min_order"],
        capacity=np.where(np.isnan(given["capacity"]), np.inf, given["capacity"]),
    )
    _check_horizon(terms, horizon, name)
    _check_costs(terms, name)
    return Settled(terms, np.where(by_cost, np.nan, given["shortage_cost"]), list(_warnings(terms, asked, name)))


def whose(rows: np.ndarray, name: Namer) -> str:
    """The words that name these rows in a message, such as " for A". Empty if they are all the series."""
    if rows.all():
        return ""
    first = name(int(rows.argmax()))
    return f" for {first}" if rows.sum() == 1 else f" for {count(int(rows.sum()), 'series')}, such as {first}"


def _check_one_aim(own: Mapping[str, np.ndarray], asked: OrderSettings, name: Namer) -> None:
    """In a replay, a shortage cost beside another aim is what that aim's lost sales are priced at."""
    aims = _AIMS[:2] if asked.replay else _AIMS
    if len(flags := [flag(aim) for aim in aims if getattr(asked, aim) is not None]) > 1:
        raise InputError(f"{' and '.join(flags)} are different aims, and an order has one: keep one of them.")
    stated = ~np.isnan([own[aim] for aim in aims])
    if (several := stated.sum(axis=0) > 1).any():
        row = int(several.argmax())
        both = " and ".join(aim for aim, has in zip(aims, stated[:, row], strict=True) if has)
        raise InputError(f"The stock table gives {name(row)} {both}, and an order has one aim: keep one in each row.")


def _check_horizon(terms: Terms, horizon: int, name: Namer) -> None:
    needed = terms.lead_time + terms.review
    if needed.max() > horizon:
        row = int(needed.argmax())
        raise InputError(
            f"A lead time of {terms.lead_time[row]} and a review period of {terms.review[row]}"
            f"{whose(needed == needed[row], name)} need a horizon of {needed[row]}, and the run's is {horizon}. "
            f"Run forecast again with --horizon {needed[row]}."
        )


def _check_costs(terms: Terms, name: Namer) -> None:
    restrained = (terms.holding_cost > 0) | ((terms.waste_cost > 0) & (terms.shelf_life > 0))
    if (endless := (terms.shortage_cost > 0) & ~restrained & np.isinf(terms.capacity)).any():
        raise InputError(
            f"A lost sale has a cost and a spare unit has none{whose(endless, name)}, so no order would be too large. "
            "Beside --shortage-cost, give --holding-cost, or --waste-cost with --shelf-life, or --capacity."
        )


def _warnings(terms: Terms, asked: OrderSettings, name: Namer) -> Iterator[str]:
    # One waste cost for a range in which only some goods expire is no slip.
    if (wasteful := terms.waste_cost > 0).any() and not terms.shelf_life[wasteful].any():
        yield "The waste cost is not used, since nothing expires without a shelf life. Give --shelf-life."
    priced = (terms.holding_cost > 0) | (wasteful & (terms.shelf_life > 0))
    if not asked.replay and priced.any() and np.isnan(terms.shortage_cost[priced]).all():
        yield (
            "Holding and waste costs do not move an order that aims at a service level or a fill rate: they only price "
            "a replay. For the order of least cost, give --shortage-cost as the aim."
        )
    least = np.maximum(np.ceil(np.round(terms.min_order / terms.pack, 6)), 1) * terms.pack
    if (never := (terms.capacity > 0) & (np.round(least, 6) > terms.capacity)).any():
        yield f"Nothing can be ordered{whose(never, name)}: a pack, or the minimum order, is more than the capacity."

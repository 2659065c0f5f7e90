"""The options of `order`."""

import math
from dataclasses import dataclass
from typing import Any

from shelfcast.config import options as take
from shelfcast.config.options import Options, option
from shelfcast.config.settings import as_in_forecast
from shelfcast.core.errors import InputError

DEFAULT_SERVICE = 0.95
TERMS = (
    "lead_time",
    "review",
    "service",
    "fill_rate",
    "shortage_cost",
    "holding_cost",
    "waste_cost",
    "shelf_life",
    "pack",
    "min_order",
    "capacity",
)
"""The options that can also be columns of the stock table, where they take the same values."""


@dataclass(frozen=True, kw_only=True)
class OrderSettings(Options):
    stock: Any = option(
        None,
        take.as_given,
        "FILE",
        "The series to order for: their ids and on_hand. A column named like a term, such as pack, wins over it.",
    )
    arrivals: Any = option(None, take.as_given, "FILE", "Open orders: the ids, the date of arrival and quantity.")
    lead_time: int = option(0, take.whole(0), "N", "How many periods pass before the order is on the shelf.")
    review: int | None = option(
        None, take.whole(1), "N", "How many periods it must last, until the next. Default: the rest of the horizon."
    )
    service: float | None = option(
        None,
        take.share,
        "P",
        f"Aim at this chance of no lost sale in those periods. Default: {DEFAULT_SERVICE}, if no other aim is given.",
    )
    fill_rate: float | None = option(None, take.share, "P", "Aim at meeting this share of their demand.")
    shortage_cost: float | None = option(
        None, take.amount, "COST", "Aim at the least expected cost, with this for each unit of demand that is lost."
    )
    holding_cost: float | None = option(None, take.amount, "COST", "The cost of a unit left at a period's end.")
    waste_cost: float | None = option(None, take.amount, "COST", "The cost of a unit that expires.")
    shelf_life: int | None = option(
        None, take.whole(1), "N", "How many periods a unit can be sold for, the oldest first. Default: it keeps."
    )
    pack: float = option(1, take.between(0, math.inf), "UNITS", "An order is whole packs of this size.")
    min_order: float = option(0, take.amount, "UNITS", "An order is 0, or at least this.")
    capacity: float | None = option(
        None, take.amount, "UNITS", "The most that the shelf holds, with the order on it. Default: no limit."
    )
    replay: bool = option(
        False, take.switch, "", "Do not order: replay these terms over the backtest, beside two simple rules."
    )
    site: tuple[str, ...] | None = option(
        None,
        take.list_of(take.text),
        "COLS",
        "The id column of the site, by which orders are sorted. Default: inferred.",
    )
    sheet: str | None = option(
        None, take.text, "NAME", "The workbook's sheet of stock, or '*' for all. Default: the one with on_hand."
    )
    encoding: str | None = as_in_forecast("encoding")
    date_format: str | None = as_in_forecast("date_format")
    decimal: str | None = as_in_forecast("decimal")
    workers: int | None = as_in_forecast("workers")
    scheduler: str | None = as_in_forecast("scheduler")

    def __post_init__(self) -> None:
        if self.stock is None and not self.replay:
            raise InputError("--stock is required: a table with the ids and on_hand. Only --replay needs none.")

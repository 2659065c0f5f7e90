"""Driver columns, from the input and the joined tables, as arrays of series by periods."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from shelfcast.errors import InputError
from shelfcast.panel import Driver
from shelfcast.read.cells import distinct, spell, tally, text
from shelfcast.read.grid import Grid
from shelfcast.read.numbers import count_numbers, read_numbers
from shelfcast.read.rows import Notes, allowance, counted
from shelfcast.read.table import Table
from shelfcast.settings import Settings, flag

MAX_LEVELS = 50

_YES = ("1", "1.0", "true", "t", "yes", "y", "x", "ja", "wahr", "oui", "vrai", "si", "sí", "sim", "是")
_NO = ("0", "0.0", "false", "f", "no", "n", "nein", "nee", "falsch", "non", "faux", "não", "否")
_FLAGS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0) | dict.fromkeys(("", "na", "n/a", "nan", "null"), np.nan)
_PRICE = re.compile(r"price|preis|prix|precio|prezzo|pre[cç]o|prijs|\bpris|pris\b|\bcena|цена|价|價|価|가격")
# Sales may well rise with these prices.
_NOT_OURS = re.compile(r"compet|rival|concurr|konkurr|wettbewerb|竞|競|fuel|petrol|diesel|(?<![a-z])(?:gas|oil)")


@dataclass(frozen=True, eq=False)
class Feed:
    """A table whose rows are placed on the series and the periods."""

    table: Table
    grid: Grid
    series: np.ndarray | None = None
    """The grid's row for each series, where they share rows."""
    periods: np.ndarray | None = None
    """The grid's column for each period (-1 for none), where they share columns."""

    def spread(self, dense: np.ndarray) -> np.ndarray:
        """An array of the grid's shape as series by periods."""
        if self.periods is not None:
            dense = np.pad(dense, [(0, 0), (0, 1)], constant_values=np.nan)[:, self.periods]
        return np.ascontiguousarray(dense if self.series is None else dense[self.series])


def read_driver(name: str, feeds: Sequence[Feed], settings: Settings, notes: Notes) -> tuple[Driver, np.ndarray]:
    """A driver, with each cell from the first table that gives it."""
    feeds = [feed for feed in feeds if name in feed.table.frame]
    numbers = [_as_numbers(feed.table, name, settings.decimal, notes) for feed in feeds]
    readings = [values for values in numbers if values is not None]
    if len(readings) == len(feeds):
        driver = Driver(name, _kind(name, readings), name in settings.known)
        if driver.kind == "price":
            readings = [np.where(values > 0, values, np.nan) if (values <= 0).any() else values for values in readings]
        layers = (feed.spread(feed.grid.mean(values)) for feed, values in zip(feeds, readings, strict=True))
    else:
        driver = Driver(name, "category", name in settings.known, _levels(name, feeds))
        layers = (feed.spread(feed.grid.max(_places(feed.table.frame[name], driver.levels))) for feed in feeds)
    dense = next(layers)
    for layer in layers:
        np.copyto(dense, layer, where=np.isnan(dense))
    return driver, dense


def read_switch(option: str, feeds: Sequence[Feed], settings: Settings, notes: Notes) -> np.ndarray:
    """The share of each period for which the column of `open` or `in_stock` is true. NaN where it is not given."""
    name = getattr(settings, option)
    tables = [feed.table for feed in feeds if name in feed.table.frame]
    for table in tables:
        odd = [cell for cell in spell(distinct(table.frame[name])[1]) if cell.strip().casefold() not in _FLAGS]
        if (rows := np.isin(text(table.frame[name]), odd[:MAX_LEVELS]) if odd else np.zeros(0, bool)).any():
            row = int(rows.argmax())
            raise InputError(
                f"{flag(option)} takes a column of 1 and 0, true and false, or yes and no, but {name!r} has "
                f"{text(table.frame[name].iloc[[row]])[0]!r} ({table.where(row)})."
            )
    return read_driver(name, feeds, settings, notes)[1]


def _used(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and a lookup table of texts in which those that only a total or a rejected row had are blank."""
    codes, values = distinct(column)
    return codes, np.where(tally(codes, len(values) + 1) > 0, pd.Index(spell(values)).str.strip(), "")


def _as_numbers(table: Table, name: str, decimal: str | None, notes: Notes) -> np.ndarray | None:
    """`None` for a column of categories."""
    column = table.frame[name]
    if column.dtype.kind not in "iufb":
        codes, texts = _used(column)
        if all(cell.casefold() in _FLAGS for cell in texts):
            return np.array([_FLAGS[cell.casefold()] for cell in texts], np.float32)[codes]
        numbers, filled = count_numbers(texts)
        if numbers < 0.8 * filled:
            return None
    values, unreadable, _ = read_numbers(column, decimal, table.name)
    if count := int(unreadable.sum()):
        row = int(unreadable.argmax())
        example = f"such as {text(column.iloc[[row]])[0]!r} ({table.where(row)})"
        if count > allowance(len(column)):
            raise InputError(f"{name!r} mixes numbers with {count:,} other values, {example}. Mend or empty them.")
        notes.warnings.append(f"Took {counted(count, 'unreadable value')} of {name!r} as blank, {example}.")
    return values


def _kind(name: str, readings: list[np.ndarray]) -> Literal["flag", "price", "number"]:
    if all(((values == 0) | (values == 1) | np.isnan(values)).all() for values in readings):
        return "flag"
    own_price = _PRICE.search(name.casefold()) and not _NOT_OURS.search(name.casefold())
    # A few zeros are giveaways or blanks. Many make it a discount.
    return "price" if own_price and all((v <= 0).mean() <= 0.05 for v in readings) else "number"


def _levels(name: str, feeds: Sequence[Feed]) -> tuple[str, ...]:
    levels = sorted({cell for feed in feeds for cell in _used(feed.table.frame[name])[1]} - {""})
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"The driver {name!r} has {len(levels):,} different texts, such as {levels[-1]!r}, and the limit is "
            f"{MAX_LEVELS}. Group them, or take the column out of --known and --past."
        )
    return tuple(levels)


def _places(column: pd.Series, levels: tuple[str, ...]) -> np.ndarray:
    codes, texts = _used(column)
    places = pd.Index(levels, dtype=object).get_indexer(texts)
    return np.where(places < 0, np.nan, places).astype(np.float32)[codes]

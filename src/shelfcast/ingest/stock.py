"""The stock table of `order`: which series to order for, what they have on hand, and their own terms."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from difflib import get_close_matches

import numpy as np
import pandas as pd

from shelfcast.config.ordering import TERMS, OrderSettings
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.schema import own_name
from shelfcast.core.words import count
from shelfcast.ingest.assemble.matching import match
from shelfcast.ingest.assemble.series_rows import find_headings, letters, match_series, numbers, read_rows
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.keys import describe

_PARSERS = {one.name: one.metadata["parse"] for one in fields(OrderSettings)}
_TRADE_NAMES = {
    "lead_time": "lead",
    "shelf_life": "life",
    "pack": "case casesize caseqty unitspercase multiple ordermultiple",
    "min_order": "moq minqty minimum minimumorder minimumorderquantity",
    "capacity": "cap max maximum maxstock maxqty",
}


@dataclass(frozen=True, eq=False)
class StockTable:
    """A row for each series that is listed, in the run's order."""

    series: np.ndarray
    """The place of each listed series among the run's series."""
    on_hand: np.ndarray
    """Empty for a replay, which does not start from today's stock."""
    terms: dict[str, np.ndarray]
    """The ordering terms that the table has a column for. NaN where a cell is blank."""


def read_stock(asked: OrderSettings, keys: pd.DataFrame, selling: pd.DataFrame, diagnostics: Diagnostics) -> StockTable:
    """Read the table of `--stock`. `keys` has the ids of the run's series, and `selling` those expected to sell."""
    ids = list(keys)
    on_hand, columns = own_name("on_hand", ids), {term: own_name(term, ids) for term in TERMS}
    reading = Settings(horizon=1, id=tuple(ids), encoding=asked.encoding)
    table = open_input(asked.stock, "the stock table", reading, ["on_hand", "on hand", "onhand"], asked.sheet)
    headings = find_headings(table, ids if asked.replay and ids else [*ids, on_hand], list(columns.values()))
    diagnostics.warnings += _misspelt(table, headings.values(), [t for t in TERMS if columns[t] not in headings])
    figures = [name for name in headings if name not in ids and not asked.replay]
    chunk, series = match_series(read_rows(table, headings), keys, figures, diagnostics)
    if not len(chunk):
        raise InputError(f"{table.name} lists no series. It needs a row for each one to order for.")
    if ids and (absent := match(keys.take(series), selling, ids)[1] < 0).any():
        diagnostics.warnings.append(
            f"{table.name} lacks {count(int(absent.sum()), 'series')} with sales ahead, such as "
            f"{describe(selling, int(absent.argmax()), ids)}. Only those that it lists are ordered for."
        )
    units = np.empty(0)
    if not asked.replay:
        chunk, series, units = _counted(chunk, series, numbers(chunk, on_hand, asked.decimal), diagnostics)
    listed, groups = np.unique(series, return_inverse=True)
    if len(listed) < len(series):
        row = int(pd.Index(series).duplicated().argmax())
        diagnostics.warnings.append(
            f"Added up on_hand and capacity for {count(int((np.bincount(groups) > 1).sum()), 'series')} with several "
            f"rows, such as {describe(chunk.frame, row, ids)} ({chunk.where(row)})."
        )
    stated = {t: numbers(chunk, name, asked.decimal, _PARSERS[t]) for t, name in columns.items() if name in headings}
    capacity = _capacity(chunk, groups, stated.pop("capacity", np.full(len(chunk), np.nan)), asked.capacity)
    terms = {term: _agreed(chunk, groups, term, values) for term, values in stated.items()} | {"capacity": capacity}
    return StockTable(series=listed, on_hand=units if asked.replay else np.bincount(groups, units), terms=terms)


def _misspelt(table: Input, used: Collection[str], lacking: Collection[str]) -> Iterator[str]:
    """A warning for each unused column whose heading resembles one of the `lacking` terms."""
    terms = {letters(term): term for term in lacking}
    trade = {name: term for term in lacking for name in _TRADE_NAMES.get(term, "").split()}
    shared = table.columns
    for column in dict.fromkeys(column for source in table.sources for column in source.columns):
        key = letters(column)
        near = get_close_matches(key, terms, 1, 0.75) or [term for term in terms if term in key]
        if column in used or not (term := terms[near[0]] if near else trade.get(key)):
            continue
        if column in shared:
            yield f"The column {column!r} of {table.name} is not used. If it is the term {term}, name it so."
        else:
            yield f"The column {column!r} is not used, since only some files or sheets of {table.name} have it."


def _counted(
    chunk: Chunk, series: np.ndarray, units: np.ndarray, diagnostics: Diagnostics
) -> tuple[Chunk, np.ndarray, np.ndarray]:
    """Drop the series whose stock is blank: taking it for 0 would send a full load to a full shelf."""
    blank = np.isnan(units)
    kept = ~np.isin(series, series[blank])
    if not kept.any():
        raise InputError(f"on_hand is blank for every series of {chunk.name}. Write 0 where there is no stock.")
    if blank.any():
        diagnostics.warnings.append(
            f"No order is made for {count(len(np.unique(series[blank])), 'series')} whose on_hand is blank, such as "
            f"{chunk.where(int(blank.argmax()))}. Write 0 where there is no stock."
        )
    if (negative := (units < 0) & kept).any():
        diagnostics.warnings.append(
            f"Negative stock counts as none, in {count(int(negative.sum()), 'row')} such as "
            f"{chunk.where(int(negative.argmax()))}."
        )
    return chunk.take(kept), series[kept], units[kept].clip(0)


def _agreed(chunk: Chunk, groups: np.ndarray, term: str, values: np.ndarray) -> np.ndarray:
    """Each series' value of a term. Its rows must agree, apart from blanks."""
    first = pd.Series(values).groupby(groups).first().to_numpy()
    if (differs := ~np.isnan(values) & (values != first[groups])).any():
        row = int(differs.argmax())
        other = int(((groups == groups[row]) & ~np.isnan(values)).argmax())
        raise InputError(
            f"One series has a {term} of {values[other]:g} ({chunk.where(other)}) and of {values[row]:g} "
            f"({chunk.where(row)}). It gets one order, so give its rows the same."
        )
    return first


def _capacity(chunk: Chunk, groups: np.ndarray, values: np.ndarray, option: float | None) -> np.ndarray:
    """Each series' capacity: the sum over its rows, each a shelf slot. A blank takes the value of `--capacity`."""
    values = values if option is None else np.where(np.isnan(values), option, values)
    blank = np.isnan(values)
    if (lacking := blank & np.isin(groups, groups[~blank])).any():
        raise InputError(
            f"{chunk.where(int(lacking.argmax()))} has no capacity, and another row of its series has one. They are "
            "added up, so give one in each."
        )
    return np.bincount(groups, values)

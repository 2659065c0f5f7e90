"""Series that only add up others, as the total lines of a report do. Left in, they would double every total."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import ARROW_TEXT, distinct, labels, text_lookup
from shelfcast.ingest.parse.totals import ALL, is_grand_total, stray_subtotals, total_labels
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.keys import describe

# What rounding to cents can leave between a sum and its parts.
_TOLERANCE = 1e-4
# A column with more values than this numbers the rows.
_MOST_LABELS = 20_000
# With fewer, a brand called Total may be half of the sales by chance.
_LEAST_UNITS = 50


class Settled(NamedTuple):
    """What a stored run knows of totals among a later input's series. One day's sums could agree by chance."""

    real: np.ndarray
    """Which series are real ones, whatever they are called."""
    has_totals: bool
    """Whether the run had totals, so that any other series that is called one is taken for one."""


def total_series(
    keys: pd.DataFrame,
    units: np.ndarray,
    ids: Sequence[str],
    file: str,
    diagnostics: Diagnostics,
    settled: Settled,
) -> np.ndarray:
    """Which series are called a total, and sold as many `units` as those that share the rest of their name."""
    coded = {name: labels(keys[name]) for name in ids}
    rests = {name: total_labels(texts) for name, (_, texts) in coded.items()}
    found = np.zeros(len(keys), bool)
    if not any(rests.values()):
        blank = np.all([(texts == "")[codes] for codes, texts in coded.values()], axis=0)
        if (
            len(keys) > 2
            and units[blank].any()
            and np.isclose(units[blank].sum(), units[~blank].sum(), rtol=_TOLERANCE)
        ):
            diagnostics.warnings.append(
                "The series with a blank id sold as much as all the others together. If it is their sum, call it Total "
                "or remove it."
            )
        return found
    names = pd.DataFrame({name: texts[codes] for name, (codes, texts) in coded.items()})
    suspects = np.any([names[name].isin(rests[name]) for name in ids], axis=0) & ~settled.real
    found |= suspects & settled.has_totals

    @cache
    def sums(columns: tuple[str, ...]) -> dict[tuple[str, ...], float]:
        parts = names[~suspects]
        groups = parts.groupby(list(columns)).indices if columns else {(): np.arange(len(parts))}
        sold = units[~suspects]
        return {key if isinstance(key, tuple) else (key,): sold[rows].sum() for key, rows in groups.items()}

    for row in np.flatnonzero(suspects & ~found):
        shared = {name: rests[name].get(text, text) for name, text in names.iloc[row].items()}
        shared = {name: text for name, text in shared.items() if text and text.casefold() not in ALL}
        total = sums(tuple(shared)).get(tuple(shared.values()), 0)
        found[row] = total != 0 and np.isclose(units[row], total, rtol=_TOLERANCE)
        grand = next(filter(is_grand_total, names.iloc[row]), None)
        if grand and not shared and total > 1.05 * units[row] > 0:
            raise stray_subtotals(file, grand)
    if found.any():
        example = describe(keys, int(found.argmax()), ids)
        diagnostics.warnings.append(f"Left out {found.sum():,} series that only sum others, such as {example}.")
    if (doubtful := suspects & ~found).any():
        example = describe(keys, int(doubtful.argmax()), ids)
        diagnostics.warnings.append(f"{example} is forecast as a series, since it is not the sum of the others.")
    return found


class Subtotals:
    """Lines of totals that are marked in a column outside the ids, and so would be added to what they sum."""

    def __init__(self, series: int) -> None:
        self._series = series
        self._units: dict[str, np.ndarray] = {}

    def add(self, column: pd.Series, series: np.ndarray, sales: np.ndarray) -> None:
        if column.dtype.kind in "iufbM":
            return
        if column.dtype == ARROW_TEXT and column.head(2 * _MOST_LABELS).nunique() > _MOST_LABELS:
            return
        codes, values = distinct(column)
        if len(values) <= _MOST_LABELS and (totals := total_labels(texts := text_lookup(values))):
            rows = pd.Index(texts).isin(totals)[codes]
            units = np.bincount(series[rows], np.nan_to_num(sales[rows]), self._series)
            self._units[str(column.name)] = self._units.get(str(column.name), 0) + units

    @classmethod
    def add_up(cls, parts: Sequence[Self]) -> Self:
        total = cls(parts[0]._series)
        for name, units in (entry for part in parts for entry in part._units.items()):
            total._units[name] = total._units.get(name, 0) + units
        return total

    def check(self, units: np.ndarray, file: str) -> None:
        """Raise if the marked lines sum the others, so that a series' `units` count its sales 2 to 4 times."""
        for name, marked in self._units.items():
            mixed = (marked != 0) & ~np.isclose(marked, units)
            once = marked[mixed].sum()
            if once >= _LEAST_UNITS and np.isclose(units[mixed].sum() / once, [2, 3, 4], rtol=_TOLERANCE).any():
                raise InputError(
                    f"The column {name!r} of {file} marks lines of totals, which would be added to the rows that they "
                    f"sum. Remove them, or add {name} to --id: they are then left out."
                )

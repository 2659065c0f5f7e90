"""Telling the rows of a table that count from the empty, the total and the unreadable ones."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from shelfcast.errors import InputError
from shelfcast.read.cells import tally, text
from shelfcast.read.dates import Dates, read_dates
from shelfcast.read.frequency import DAY
from shelfcast.read.numbers import Numbers, read_numbers
from shelfcast.read.table import Table
from shelfcast.settings import Settings

TOTAL = re.compile(
    r"\b(?:(?:sub|grand ?)?total(?:s|e|es|t)?|totaal|sum|summe|gesamt\w*|somme|suma|razem|итого)\b|[合总總小][计計]",
    re.IGNORECASE,
)


@dataclass
class Notes:
    """What the user is told about the input."""

    warnings: list[str] = field(default_factory=list)
    rejected: list[pd.DataFrame] = field(default_factory=list)

    def rejected_rows(self) -> pd.DataFrame:
        none = pd.DataFrame({"file": [], "line": [], "reason": []}, dtype=object).astype({"line": np.int64})
        return pd.concat(self.rejected, ignore_index=True) if self.rejected else none


def allowance(rows: int) -> int:
    """How many of so many rows may be unreadable."""
    return max(5, rows // 100)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def sales_rows(table: Table, settings: Settings, notes: Notes) -> tuple[Table, Dates, Numbers]:
    """The rows with a date, and sales that are a number or blank."""
    time, target = table.frame[settings.time], table.frame[settings.target]
    dates = read_dates(time, settings.date_format, table.name)
    sales = read_numbers(target, settings.decimal, table.name)
    faults = {}
    if sales.unreadable.any():
        faults[f"{{}} in {target.name} is not a finite number"] = target, sales.unreadable
    blank = np.isnan(sales.values)
    if (far := _far(dates.stamps, dates.codes[~blank] if blank.any() else dates.codes)).any():
        faults[f"{{}} in {time.name} is far from all other dates"] = time, far[dates.codes] & ~blank
    if (keep := _screen(table, time, dates, faults, notes)) is not None:
        table, dates = table.take(keep), dates._replace(codes=dates.codes[keep])
        sales = Numbers(sales.values[keep], sales.unreadable[keep], sales.decimal)
    return table, dates, sales


def dated_rows(table: Table, time: str, settings: Settings, likely: str | None, notes: Notes) -> tuple[Table, Dates]:
    """The rows of a joined table that have a date."""
    dates = read_dates(table.frame[time], settings.date_format, table.name, likely)
    if (keep := _screen(table, table.frame[time], dates, {}, notes)) is None:
        return table, dates
    return table.take(keep), dates._replace(codes=dates.codes[keep])


def undated_rows(table: Table, notes: Notes) -> Table:
    """The rows of a joined table without dates."""
    keep = _set_aside(table, _overlong(table), _padding(table, np.ones(len(table.frame), bool), totals=False), notes)
    return table.take(keep)


Faults = dict[str, tuple[pd.Series, np.ndarray]]
"""For each reason, with `{}` for the cell: the column at fault, and in which rows."""


def _overlong(table: Table) -> Faults:
    reason = "the row has more cells than the header"
    return {reason: (table.frame.iloc[:, 0], table.frame.index.isin(table.overlong))} if len(table.overlong) else {}


def _screen(table: Table, time: pd.Series, dates: Dates, faults: Faults, notes: Notes) -> np.ndarray | None:
    """Which rows to keep, or `None` for all."""
    faults = _overlong(table) | faults
    if not faults and not dates.stamps[:-1].hasnans and dates.codes.min(initial=0) >= 0:
        return None
    undated = dates.stamps.isna()[dates.codes]
    faults = _overlong(table) | {f"{{}} in {time.name} is not a date": (time, undated)} | faults
    return _set_aside(table, faults, _padding(table, undated, totals=True), notes)


def _padding(table: Table, suspects: np.ndarray, *, totals: bool) -> np.ndarray:
    """Which of these rows are empty, repeat the header or hold a total."""
    cells = pd.DataFrame({name: text(column[suspects]) for name, column in table.frame.items()}, dtype=object)
    found = (cells == "").all(axis=1) | (cells == list(cells)).all(axis=1)
    for _, column in cells.items() if totals else ():
        found |= column.isin([value for value in column.unique() if TOTAL.search(value)])
    padding = np.zeros(len(suspects), bool)
    padding[suspects] = found
    return padding


def _set_aside(table: Table, faults: Faults, padding: np.ndarray, notes: Notes) -> np.ndarray:
    """Note the rows at fault, and give those to keep."""
    bad = np.any([rows for _, rows in faults.values()], axis=0) & ~padding
    keep, count = ~(bad | padding), int(bad.sum())
    if not count:
        return keep
    too_many = count > allowance(len(keep)) or count > keep.sum()
    shown = np.flatnonzero(bad)[: 3 if too_many else None]
    reasons = np.full(len(shown), "", object)
    for reason, (column, rows) in reversed(faults.items()):
        cells = text(column.iloc[shown[rows[shown]]])
        reasons[rows[shown]] = [reason.replace("{}", repr(cell[:40]) if cell else "a blank", 1) for cell in cells]
    rejected = table.take(shown).whereabouts().assign(reason=reasons)
    examples = [f"{file}, line {line}: {reason}" for file, line, reason in rejected.head(3).to_numpy()]
    if too_many:
        raise InputError(
            f"{count:,} of the {counted(count + int(keep.sum()), 'row')} of {table.name} cannot be read, such as:\n  "
            + "\n  ".join(examples)
            + "\nMend them, check --time and --target, or say how they are written with --date-format or --decimal."
        )
    notes.rejected.append(rejected)
    notes.warnings.append(f"Rejected {counted(count, 'row')} of {table.name}, such as {examples[0]}.")
    return keep


def _far(stamps: pd.DatetimeIndex, codes: np.ndarray) -> np.ndarray:
    """Which stamps lie beyond a gap that the middle of the history gives no precedent for."""
    counts = tally(codes, len(stamps)) * stamps.notna()
    order = np.flatnonzero(counts)[np.argsort(stamps.asi8[counts > 0])]
    if len(order) < 4:
        return np.zeros(len(stamps), bool)
    days, below = stamps.asi8[order] / DAY.value, counts[order].cumsum()
    gaps, total = np.diff(days), below[-1]
    low, high = np.searchsorted(below, [total // 10 + 1.5, total - total // 10 - 1]).clip(0, len(order) - 1)
    if low >= high:
        return np.zeros(len(stamps), bool)
    few = np.minimum(below, total - below)[:-1] <= allowance(total)
    # Many rows beyond a gap are history, unless it is so long that their date must stand for "unknown".
    breaks = (gaps > max(180, 3 * gaps[low:high].max())) & (few | (gaps > max(7300, 5 * (days[high] - days[low]))))
    first = np.flatnonzero(breaks[:low]).max(initial=-1) + 1
    last = high + np.flatnonzero(breaks[high:]).min(initial=len(order) - 1 - high)
    return (counts > 0) & ((stamps < stamps[order[first]]) | (stamps > stamps[order[last]]))

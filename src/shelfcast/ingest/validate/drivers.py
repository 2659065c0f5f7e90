"""What kind of values a driver's column holds, and reading them as numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from shelfcast.config.options import flag
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Driver
from shelfcast.ingest.parse.cells import distinct, spell, text
from shelfcast.ingest.parse.numbers import PRICE, count_numbers, infer_decimal, read_numbers
from shelfcast.ingest.sources.chunks import Table
from shelfcast.ingest.validate.diagnostics import Notes, counted
from shelfcast.ingest.validate.profile import Survey
from shelfcast.ingest.validate.rows import allowance

MAX_LEVELS = 50

_YES = ("1", "1.0", "true", "t", "yes", "y", "x", "ja", "wahr", "oui", "vrai", "si", "sí", "sim", "是")
_NO = ("0", "0.0", "false", "f", "no", "n", "nein", "nee", "falsch", "non", "faux", "não", "否")
_FLAGS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0) | dict.fromkeys(("", "na", "n/a", "nan", "null"), np.nan)
# Sales may well rise with these prices.
_NOT_OURS = re.compile(r"compet|rival|concurr|konkurr|wettbewerb|竞|競|fuel|petrol|diesel|(?<![a-z])(?:gas|oil)")


def _texts(values: pd.Index) -> pd.Index:
    return pd.Index(spell(values)).str.strip()


@dataclass
class Gauge:
    """Reads a driver's column of one input, a table at a time."""

    driver: Driver
    written_as: Literal["flags", "numbers", "levels"]
    decimal: str | None
    rows: int
    switch: str | None
    """The option, `open` or `in_stock`, whose column this is."""
    unreadable: int = field(default=0, init=False)
    example: str = field(default="", init=False)

    def fresh(self) -> Self:
        return replace(self)

    def read(self, table: Table) -> np.ndarray:
        """float32: NaN for a blank, and for a category its place among the levels."""
        column = table.frame[self.driver.name]
        if self.written_as == "numbers":
            values, unreadable = read_numbers(column, self.decimal)
            values = np.where(values > 0, values, np.nan) if self.driver.kind == "price" else values
        else:
            codes, found = distinct(column)
            texts = _texts(found) if self.written_as == "levels" else _texts(found).str.casefold()
            meanings = _FLAGS if self.written_as == "flags" else {a: n for n, a in enumerate(self.driver.levels)}
            values = np.array([meanings.get(cell, np.nan) for cell in texts], np.float32)[codes]
            unreadable = (~texts.isin([*meanings, ""]))[codes]
        if count := int(unreadable.sum()):
            self._note(table, count, int(unreadable.argmax()))
        return values.astype(np.float32, copy=False)

    def _note(self, table: Table, count: int, row: int) -> None:
        name = self.driver.name
        self.unreadable += count
        self.example = self.example or f"{text(table.frame[name].iloc[[row]])[0]!r} ({table.where(row)})"
        if self.switch:
            raise InputError(
                f"{flag(self.switch)} takes a column of 1 and 0, true and false, or yes and no, but {name!r} has "
                f"{self.example}."
            )
        if self.unreadable > allowance(self.rows):
            raise InputError(
                f"{name!r} mixes numbers with {self.unreadable:,} other values, such as {self.example}. "
                "Mend or empty them."
            )

    def close(self, notes: Notes) -> None:
        if self.unreadable:
            values = counted(self.unreadable, "unreadable value")
            notes.warnings.append(f"Took {values} of {self.driver.name!r} as blank, such as {self.example}.")


def gauges(name: str, surveys: Sequence[Survey], settings: Settings) -> dict[Survey, Gauge]:
    """For each input that has this column. They agree on its kind."""
    counts = {survey: survey.drivers[name].rows for survey in surveys if name in survey.drivers}
    switch = next((option for option in ("open", "in_stock") if getattr(settings, option) == name), None)
    known = name in settings.known
    forms = {survey: "flags" if switch else _written_as(rows.index) for survey, rows in counts.items()}
    if "levels" in forms.values():
        driver = Driver(name, "category", known, _levels(name, list(counts.values())))
        return {survey: Gauge(driver, "levels", None, survey.rows, None) for survey in counts}
    numeric = {survey: rows for survey, rows in counts.items() if forms[survey] == "numbers"}
    decimals = {
        survey: settings.decimal or infer_decimal(rows, f"{survey.name}, column {name!r}")
        for survey, rows in numeric.items()
    }
    values = [(read_numbers(pd.Series(rows.index), decimals[s]).values, rows.to_numpy()) for s, rows in numeric.items()]
    driver = Driver(name, _kind(name, values), known)
    return {
        survey: Gauge(driver, "numbers" if survey in numeric else "flags", decimals.get(survey), survey.rows, switch)
        for survey in counts
    }


def _written_as(values: pd.Index) -> str:
    if values.dtype.kind in "iufb":
        return "numbers"
    texts = _texts(values)
    if texts.str.casefold().isin(_FLAGS).all():
        return "flags"
    numbers, filled = count_numbers(texts.to_numpy())
    return "levels" if numbers < 0.8 * filled else "numbers"


def _kind(name: str, readings: list[tuple[np.ndarray, np.ndarray]]) -> Literal["flag", "price", "number"]:
    """From each input's distinct values, and how many rows have them."""
    if all(((values == 0) | (values == 1) | np.isnan(values)).all() for values, _ in readings):
        return "flag"
    own_price = PRICE.search(name.casefold()) and not _NOT_OURS.search(name.casefold())
    # A few zeros are giveaways or blanks. Many make it a discount.
    positive = all(rows[values <= 0].sum() <= 0.05 * rows.sum() for values, rows in readings)
    return "price" if own_price and positive else "number"


def _levels(name: str, counts: Sequence[pd.Series]) -> tuple[str, ...]:
    levels = sorted({cell for rows in counts for cell in _texts(rows.index)} - {""})
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"The driver {name!r} has {len(levels):,} different texts, such as {levels[-1]!r}, and the limit is "
            f"{MAX_LEVELS}. Group them, or take the column out of --known and --past."
        )
    return tuple(levels)

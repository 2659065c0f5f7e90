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
from shelfcast.core.words import count
from shelfcast.ingest.parse.cells import NO, YES, distinct, text, text_lookup
from shelfcast.ingest.parse.numbers import PRICE, count_numbers, infer_decimal, read_numbers
from shelfcast.ingest.sources.chunks import Chunk
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.profile import Profile
from shelfcast.ingest.validate.rows import max_unreadable

# Each series has an effect for each value. A column with more is a note or a receipt number.
MAX_LEVELS = 1_000

_FLAGS = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0) | dict.fromkeys(("", "na", "n/a", "nan", "null"), np.nan)
# Sales may well rise with these prices.
_NOT_OURS = re.compile(r"compet|rival|concurr|konkurr|wettbewerb|竞|競|fuel|petrol|diesel|(?<![a-z])(?:gas|oil)")


def _texts(values: pd.Index) -> pd.Index:
    return pd.Index(text_lookup(values)).str.strip()


@dataclass
class DriverParser:
    """Reads a driver's column of one input, a chunk at a time."""

    driver: Driver
    written_as: Literal["flags", "numbers", "levels"]
    decimal: str | None
    rows: int
    switch: str | None
    """The option, `open` or `in_stock`, whose column this is."""
    unreadable: int = field(default=0, init=False)
    example: str = field(default="", init=False)

    def fresh(self) -> Self:
        """A copy that has counted no unreadable cells."""
        return replace(self)

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        """Combine the parsers of consecutive stretches."""
        total = parts[0].fresh()
        total.unreadable = sum(part.unreadable for part in parts)
        total.example = next((part.example for part in parts if part.example), "")
        total._check_count()
        return total

    def read(self, chunk: Chunk) -> np.ndarray:
        """The values as float32, with NaN for a blank and a category's place among its levels. Faults are counted."""
        values, unreadable = self.parse(chunk.frame[self.driver.name])
        if cells := int(unreadable.sum()):
            self._note(chunk, cells, int(unreadable.argmax()))
        return values

    def parse(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The values as `read` gives them, and which cells are unreadable."""
        if self.written_as == "numbers":
            values, unreadable = read_numbers(column, self.decimal)
            values = np.where(values > 0, values, np.nan) if self.driver.kind == "price" else values
        else:
            codes, found = distinct(column)
            texts = _texts(found) if self.written_as == "levels" else _texts(found).str.casefold()
            meanings = _FLAGS if self.written_as == "flags" else {a: n for n, a in enumerate(self.driver.levels)}
            values = np.array([meanings.get(cell, np.nan) for cell in texts], np.float32)[codes]
            unreadable = (~texts.isin([*meanings, ""]))[codes]
        return values.astype(np.float32, copy=False), unreadable

    def _note(self, chunk: Chunk, cells: int, row: int) -> None:
        name = self.driver.name
        self.unreadable += cells
        self.example = self.example or f"{text(chunk.frame[name].iloc[[row]])[0]!r} ({chunk.where(row)})"
        if self.switch:
            raise InputError(
                f"{flag(self.switch)} takes a column of 1 and 0, true and false, or yes and no, but {name!r} has "
                f"{self.example}."
            )
        self._check_count()

    def _check_count(self) -> None:
        if self.unreadable > max_unreadable(self.rows):
            raise InputError(
                f"{self.driver.name!r} mixes numbers with {self.unreadable:,} other values, such as {self.example}. "
                "Mend or empty them."
            )

    def close(self, diagnostics: Diagnostics) -> None:
        if self.unreadable:
            values = count(self.unreadable, "unreadable value")
            diagnostics.warnings.append(f"Took {values} of {self.driver.name!r} as blank, such as {self.example}.")


def driver_parsers(name: str, profiles: Sequence[Profile], settings: Settings) -> dict[Profile, DriverParser]:
    """A parser for each input that has this driver's column. They all agree on its kind."""
    counts = {profile: profile.drivers[name].rows for profile in profiles if name in profile.drivers}
    switch = _switch(name, settings)
    known = name in settings.known
    forms = {profile: "flags" if switch else _written_as(rows.index) for profile, rows in counts.items()}
    if "levels" in forms.values():
        driver = Driver(name=name, kind="category", known=known, levels=_levels(name, list(counts.values())))
        return {
            profile: DriverParser(driver=driver, written_as="levels", decimal=None, rows=profile.rows, switch=None)
            for profile in counts
        }
    numeric = {profile: rows for profile, rows in counts.items() if forms[profile] == "numbers"}
    decimals = {
        profile: settings.decimal or infer_decimal(rows, f"{profile.name}, column {name!r}")
        for profile, rows in numeric.items()
    }
    values = [(read_numbers(pd.Series(rows.index), decimals[s]).values, rows.to_numpy()) for s, rows in numeric.items()]
    driver = Driver(name=name, kind=_kind(name, values), known=known)
    return {
        profile: DriverParser(
            driver=driver,
            written_as="numbers" if profile in numeric else "flags",
            decimal=decimals.get(profile),
            rows=profile.rows,
            switch=switch,
        )
        for profile in counts
    }


def stored_parser(driver: Driver, profile: Profile, settings: Settings) -> DriverParser:
    """A parser for a later input, of a driver whose kind and levels are settled."""
    counts = profile.drivers[driver.name].rows
    switch = _switch(driver.name, settings)
    written_as: Literal["flags", "numbers", "levels"] = "numbers"
    decimal = None
    if driver.kind == "category":
        written_as = "levels"
    elif driver.kind == "flag" and (switch or _written_as(counts.index) != "numbers"):
        written_as = "flags"
    else:
        decimal = settings.decimal or infer_decimal(counts, f"{profile.name}, column {driver.name!r}")
    return DriverParser(driver=driver, written_as=written_as, decimal=decimal, rows=profile.rows, switch=switch)


def with_new_levels(driver: Driver, profiles: Sequence[Profile]) -> Driver:
    """A stored category, with any further values after its own, so that the stored codes hold."""
    counts = [profile.drivers[driver.name].rows for profile in profiles if driver.name in profile.drivers]
    if driver.kind != "category":
        return driver
    levels = _levels(driver.name, [pd.Series(0, list(driver.levels)), *counts])
    return replace(driver, levels=tuple(dict.fromkeys([*driver.levels, *levels])))


def _switch(name: str, settings: Settings) -> str | None:
    return next((option for option in ("open", "in_stock") if getattr(settings, option) == name), None)


def _written_as(values: pd.Index) -> str:
    if values.dtype.kind in "iufb":
        return "numbers"
    texts = _texts(values)
    if texts.str.casefold().isin(_FLAGS).all():
        return "flags"
    numbers, filled = count_numbers(texts.to_numpy())
    return "levels" if numbers < 0.8 * filled else "numbers"


def _kind(name: str, readings: list[tuple[np.ndarray, np.ndarray]]) -> Literal["flag", "price", "number"]:
    """The kind of a numeric driver, from each input's distinct values and how many rows have each."""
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
            f"{MAX_LEVELS:,}. Group them, or take the column out of --known and --past."
        )
    return tuple(levels)

"""What a new plan may hold, given that the drivers of a stored run are fixed."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Driver
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.headings import fold, spelling
from shelfcast.ingest.parse.numbers import read_numbers
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.validate.columns import SHOWN, present
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.drivers import DriverParser


def planned_columns(plan: Input, plannable: Sequence[str], settings: Settings, diagnostics: Diagnostics) -> list[str]:
    """Those of the `plannable` columns that the plan has. It must have one."""
    names = present(plannable, plan)
    past = [name for name in present(settings.past, plan) if name not in names]
    used = [*(settings.id or ()), *settings.attributes, str(settings.time), *names, *past]
    unused = {fold(column): column for column in plan.columns if spelling(column, used) is None}
    hints = [f"{name!r} is a --past driver, whose future the run forecasts itself." for name in past]
    hints += [
        f"Did you mean {name!r} by {unused[near]!r}?"
        for name in plannable
        if name not in names
        for near in get_close_matches(fold(name), unused, 1)
    ]
    if "open" in unused and not settings.open:
        hints.append(f"To close periods by {unused['open']!r}, add --open {unused['open']}.")
    remedy = "To plan a --past driver or a new one, run forecast again with it in --known."
    if not names:
        columns = ", ".join(column[:SHOWN] for column in plan.columns[:SHOWN])
        problem = f"{plan.name} has no column that a plan can change. Its columns are: {columns}."
        choices = f"The run can plan: {', '.join(plannable)}." if plannable else "The run has no --known or --open."
        raise InputError(" ".join([problem, choices, *hints, remedy]))
    if hints or unused:
        others = f", and not {', '.join(column[:SHOWN] for column in list(unused.values())[:SHOWN])}" if unused else ""
        diagnostics.warnings.append(
            " ".join([f"Of {plan.name}, only {', '.join(names)} is used{others}.", *hints, remedy])
        )
    return names


def planned_values(parser: DriverParser, chunk: Chunk) -> np.ndarray:
    """A driver's values. One that cannot be read is an error: as a blank, it would leave the old plan in force."""
    driver = parser.driver
    column = chunk.frame[driver.name]
    values, wrong = parser.parse(column)
    if driver.kind == "flag":
        wrong = wrong | ~(np.isin(values, (0, 1)) | np.isnan(values))
    if driver.kind == "price":
        wrong = wrong | (read_numbers(column, parser.decimal).values <= 0)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{chunk.where(row)}: {_fault(driver, text(column.iloc[[row]])[0][:SHOWN])}")
    return values


def _fault(driver: Driver, cell: str) -> str:
    if driver.kind == "category":
        return (
            f"{driver.name!r} is {cell!r}, which it never was when the run was made, so its effect is unknown. "
            f"Use one of: {', '.join(driver.levels)}."
        )
    if driver.kind == "flag":
        return (
            f"{driver.name!r} is {cell!r}, but the run knows it only as on or off. "
            "Write yes or no (or 1 or 0), or leave the cell empty."
        )
    if driver.kind == "price" and any(map(str.isdigit, cell)):
        return f"{driver.name!r} is {cell!r}. Write a price above zero, or leave the cell empty."
    return (
        f"{driver.name!r} is the text {cell!r}, but the run knows it as a number. "
        "Write a number, or leave the cell empty."
    )

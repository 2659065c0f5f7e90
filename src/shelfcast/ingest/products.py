"""The two tables of `launch`: past products with their sales, and new ones."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import LaunchSettings, Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.matching import match
from shelfcast.ingest.parse.cells import legible, text
from shelfcast.ingest.parse.grouping import group_by
from shelfcast.ingest.parse.headings import fold
from shelfcast.ingest.parse.numbers import count_numbers, infer_decimal, read_numbers
from shelfcast.ingest.parse.totals import name_nothing
from shelfcast.ingest.sources.chunks import Input, Table
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.columns import find, present
from shelfcast.ingest.validate.diagnostics import Notes, counted
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.rows import Screen

MAX_PRODUCTS, MAX_ATTRIBUTES = 200_000, 100
LEAST_PRODUCTS = 3


@dataclass(frozen=True, eq=False)
class Products:
    """Rows are in the order of their ids. Attributes are floats or text, and NaN or empty where they are blank."""

    settings: LaunchSettings
    """With the columns as the past products' table spells them."""
    source: str
    past_keys: pd.DataFrame
    past: pd.DataFrame
    sold: np.ndarray
    seasons: np.ndarray | None
    weeks: pd.DataFrame
    new_keys: pd.DataFrame
    new: pd.DataFrame
    notes: Notes


def _resolved(settings: LaunchSettings, past: Input, new: Input, notes: Notes) -> LaunchSettings:
    ids = tuple(find("id", name, [past]) for name in settings.id)
    for name in ids:
        find("id", name, [new])
    weeks = [
        name
        for given in settings.curve
        for name in [one for one in past.columns if fnmatchcase(fold(one), fold(given))]
        or [find("curve", given, [past])]
    ]
    target = find("target", settings.target, [past])
    season = settings.season_column and find("season_column", settings.season_column, [past])
    if not ids or target in (*ids, season):
        raise InputError("--id, --target and --season-column must name different columns, and --id at least one.")
    free = [name for name in past.columns if name.strip() and name not in (*ids, target, season, *weeks)]
    named = [find("attributes", name, [past]) for name in settings.attributes]
    offered = [name for name in free if name in named or not named]
    shared = present(offered, new)
    if lacking := [name for name in offered if name not in shared]:
        notes.warnings.append(f"Not used, since {new.name} lacks them: {', '.join(lacking[:20])}.")
    if len(shared) > MAX_ATTRIBUTES:
        raise InputError(f"The tables share {len(shared)} columns. Name up to {MAX_ATTRIBUTES} with --attributes.")
    form = settings.format or ("parquet" if past.sources[0].format == "parquet" else "csv")
    columns = {"attributes": tuple(shared), "curve": tuple(dict.fromkeys(name for name in weeks if name != target))}
    return replace(settings, id=ids, target=target, season_column=season, format=form, **columns)  # type: ignore[arg-type]


def _numbers(table: Table, name: str, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which cells are neither a number nor blank."""
    decimal = decimal or infer_decimal(table.frame[name].value_counts(), f"{table.name}, column {name!r}")
    values, unreadable = read_numbers(table.frame[name], decimal)
    return values.astype(float), unreadable


def _rows(source: Input, keys: list[str], others: list[str], settings: LaunchSettings, notes: Notes) -> Table:
    """One for each product. Copies, total rows and, among past products, those with no sales figure are left out."""
    table, whole = source.head(list(dict.fromkeys([*keys, *others])), MAX_PRODUCTS)
    if not whole or len(table) > MAX_PRODUCTS:
        raise InputError(f"{source.name} has over {MAX_PRODUCTS:,} rows. It takes a row for each product.")
    cells = pd.DataFrame({name: text(table.frame[name]) for name in table.frame}, dtype=object)
    nameless = name_nothing(table.frame[list(settings.id)])
    if len(left := np.flatnonzero(nameless & (cells != "").any(axis=1))):
        notes.warnings.append(
            f"Left out {counted(len(left), 'row')} with a total or no id, such as {table.where(left[0])}."
        )
    table, faults = table.take(~(cells.duplicated().to_numpy() | nameless)), {}
    if settings.target in table.frame:
        lacking = np.isnan(_numbers(table, settings.target, settings.decimal)[0])
        faults[f"{{}} in {settings.target} is not a finite number"] = table.frame[settings.target], lacking
    screen = Screen(source.name, len(table))
    table = table.take(screen.undated(table, faults))
    screen.close(notes)
    groups = group_by(table.frame, keys)[0]
    if (twice := pd.Index(groups).duplicated()).any():
        row = int(twice.argmax())
        raise InputError(
            f"{table.where(row)} has {describe(table.frame, row, keys)} a second time. Give one row for each product, "
            "or add the column that tells them apart to --id."
        )
    return table.take(np.lexsort([pd.factorize(text(table.frame[name]), sort=True)[0] for name in reversed(keys)]))


def _attribute(name: str, tables: tuple[Table, Table], settings: LaunchSettings, notes: Notes) -> list[np.ndarray]:
    """In both tables. It is a number if nearly all the past products' values are, unless they are codes such as 007."""
    cells = [text(table.frame[name]) for table in tables]
    numbers, filled = count_numbers(cells[0])
    if numbers <= 0.9 * filled or pd.Index(cells[0], dtype=object).str.fullmatch(r"0\d+").any():
        return [legible(pd.Index(one, dtype=object)).str.casefold().to_numpy() for one in cells]
    columns = []
    for table, texts in zip(tables, cells, strict=True):
        values, unreadable = _numbers(table, name, settings.decimal)
        if unreadable.any():
            example = f"{texts[unreadable.argmax()]!r} ({table.where(int(unreadable.argmax()))})"
            notes.warnings.append(f"Took {counted(unreadable.sum(), 'value')} of {name!r} as blank, such as {example}.")
        columns.append(values)
    return columns


def read_products(given: Any, settings: LaunchSettings) -> Products:
    notes, reading = Notes(), Settings(horizon=1, id=settings.id, encoding=settings.encoding)
    past_input = open_input(given, "the table of past products", reading, [settings.target], settings.sheet)
    new_input = open_input(settings.new, "the table of new products", reading, [])
    settings = _resolved(settings, past_input, new_input, notes)
    ids, season, attributes = list(settings.id), settings.season_column, list(settings.attributes)
    past = _rows(
        past_input, [*ids, *filter(None, [season])], [settings.target, *attributes, *settings.curve], settings, notes
    )
    new = _rows(new_input, ids, attributes, settings, notes)
    if len(past) < LEAST_PRODUCTS or not len(new):
        raise InputError(
            f"There are {len(past)} past products and {len(new)} new ones. It takes at least {LEAST_PRODUCTS} and 1."
        )
    columns = {name: _attribute(name, (past, new), settings, notes) for name in attributes}
    if empty := [name for name, (_, values) in columns.items() if (pd.isna(values) | (values == "")).all()]:
        notes.warnings.append(f"Not used, since they are blank for all new products: {', '.join(empty)}.")
    past_keys, new_keys = (pd.DataFrame({n: one.plain(n, np.arange(len(one))) for n in ids}) for one in (past, new))
    if again := int((match(past_keys, new_keys, ids)[1] >= 0).sum()):
        notes.warnings.append(f"The past products include {counted(again, 'new one')}, whose sales are learned from.")
    return Products(
        settings=replace(settings, new=new_input.name),
        source=past_input.name,
        past_keys=past_keys,
        past=pd.DataFrame({n: both[0] for n, both in columns.items() if n not in empty}, past_keys.index),
        # Returns that outweigh a product's sales say that there was no demand for it.
        sold=_numbers(past, settings.target, settings.decimal)[0].clip(0),
        seasons=legible(pd.Index(text(past.frame[season]))).to_numpy() if season else None,
        weeks=pd.DataFrame({name: _numbers(past, name, settings.decimal)[0] for name in settings.curve}),
        new_keys=new_keys,
        new=pd.DataFrame({n: both[1] for n, both in columns.items() if n not in empty}, new_keys.index),
        notes=notes,
    )

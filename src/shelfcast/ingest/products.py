"""The two tables of `launch`: past products with their sales, and new ones."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import LaunchSettings, Settings
from shelfcast.core.errors import InputError
from shelfcast.core.words import count
from shelfcast.ingest.assemble.matching import match
from shelfcast.ingest.parse.cells import normalized, text
from shelfcast.ingest.parse.grouping import group_by
from shelfcast.ingest.parse.headings import fold
from shelfcast.ingest.parse.numbers import count_numbers, infer_decimal, read_numbers
from shelfcast.ingest.parse.totals import blank_or_total
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.columns import find, present
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.rows import RowFilter

MAX_PRODUCTS = 200_000
MAX_ATTRIBUTES = 100
LEAST_PRODUCTS = 3


@dataclass(frozen=True, eq=False)
class Products:
    """The tables of `launch`, with rows in the order of their ids.

    An attribute is a float or a text, and NaN or empty where it is blank.
    """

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
    notes: Diagnostics


def _resolved(settings: LaunchSettings, past: Input, new: Input, diagnostics: Diagnostics) -> LaunchSettings:
    """The settings with each column as the past products' table spells it, and the attributes that both tables have."""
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
        diagnostics.warnings.append(f"Not used, since {new.name} lacks them: {', '.join(lacking[:20])}.")
    if len(shared) > MAX_ATTRIBUTES:
        raise InputError(f"The tables share {len(shared)} columns. Name up to {MAX_ATTRIBUTES} with --attributes.")
    form = settings.format or ("parquet" if past.sources[0].format == "parquet" else "csv")
    columns = {"attributes": tuple(shared), "curve": tuple(dict.fromkeys(name for name in weeks if name != target))}
    return replace(settings, id=ids, target=target, season_column=season, format=form, **columns)  # type: ignore[arg-type]


def _numbers(chunk: Chunk, name: str, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which cells are neither a number nor blank."""
    decimal = decimal or infer_decimal(chunk.frame[name].value_counts(), f"{chunk.name}, column {name!r}")
    values, unreadable = read_numbers(chunk.frame[name], decimal)
    return values.astype(float), unreadable


def _rows(
    source: Input, keys: list[str], others: list[str], settings: LaunchSettings, diagnostics: Diagnostics
) -> Chunk:
    """A row for each product. Copies, total rows and past products with no sales figure are left out."""
    chunk, whole = source.head(list(dict.fromkeys([*keys, *others])), MAX_PRODUCTS)
    if not whole:
        raise InputError(f"{source.name} has over {MAX_PRODUCTS:,} rows. It takes a row for each product.")
    cells = pd.DataFrame({name: text(chunk.frame[name]) for name in chunk.frame}, dtype=object)
    nameless = blank_or_total(chunk.frame[list(settings.id)])
    if len(left := np.flatnonzero(nameless & (cells != "").any(axis=1))):
        diagnostics.warnings.append(
            f"Left out {count(len(left), 'row')} with a total or no id, such as {chunk.where(left[0])}."
        )
    chunk = chunk.take(~(cells.duplicated().to_numpy() | nameless))
    faults = {}
    if settings.target in chunk.frame:
        lacking = np.isnan(_numbers(chunk, settings.target, settings.decimal)[0])
        faults[f"{{}} in {settings.target} is not a finite number"] = chunk.frame[settings.target], lacking
    row_filter = RowFilter(source.name, len(chunk))
    chunk = chunk.take(row_filter.undated(chunk, faults))
    row_filter.close(diagnostics)
    groups = group_by(chunk.frame, keys)[0]
    if (twice := pd.Index(groups).duplicated()).any():
        row = int(twice.argmax())
        raise InputError(
            f"{chunk.where(row)} has {describe(chunk.frame, row, keys)} a second time. Give one row for each product, "
            "or add the column that tells them apart to --id."
        )
    return chunk.take(np.lexsort([pd.factorize(text(chunk.frame[name]), sort=True)[0] for name in reversed(keys)]))


def _attribute(
    name: str, chunks: tuple[Chunk, Chunk], settings: LaunchSettings, diagnostics: Diagnostics
) -> list[np.ndarray]:
    """An attribute's values in the past and in the new table.

    It is read as a number if nearly all the past products' values are, unless they are codes such as 007.
    """
    cells = [text(chunk.frame[name]) for chunk in chunks]
    numbers, filled = count_numbers(cells[0])
    if numbers <= 0.9 * filled or pd.Index(cells[0], dtype=object).str.fullmatch(r"0\d+").any():
        return [normalized(pd.Index(one, dtype=object)).str.casefold().to_numpy() for one in cells]
    columns = []
    for chunk, texts in zip(chunks, cells, strict=True):
        values, unreadable = _numbers(chunk, name, settings.decimal)
        if unreadable.any():
            example = f"{texts[unreadable.argmax()]!r} ({chunk.where(int(unreadable.argmax()))})"
            diagnostics.warnings.append(
                f"Took {count(unreadable.sum(), 'value')} of {name!r} as blank, such as {example}."
            )
        columns.append(values)
    return columns


def read_products(given: Any, settings: LaunchSettings) -> Products:
    diagnostics = Diagnostics()
    reading = Settings(horizon=1, id=settings.id, encoding=settings.encoding)
    past_input = open_input(given, "the table of past products", reading, [settings.target], settings.sheet)
    new_input = open_input(settings.new, "the table of new products", reading, [])
    settings = _resolved(settings, past_input, new_input, diagnostics)
    ids = list(settings.id)
    season = settings.season_column
    attributes = list(settings.attributes)
    past = _rows(
        past_input,
        [*ids, *filter(None, [season])],
        [settings.target, *attributes, *settings.curve],
        settings,
        diagnostics,
    )
    new = _rows(new_input, ids, attributes, settings, diagnostics)
    if len(past) < LEAST_PRODUCTS or not len(new):
        raise InputError(
            f"There are {len(past)} past products and {len(new)} new ones. It takes at least {LEAST_PRODUCTS} and 1."
        )
    columns = {name: _attribute(name, (past, new), settings, diagnostics) for name in attributes}
    if empty := [name for name, (_, values) in columns.items() if (pd.isna(values) | (values == "")).all()]:
        diagnostics.warnings.append(f"Not used, since they are blank for all new products: {', '.join(empty)}.")
    past_keys, new_keys = (pd.DataFrame({n: one.plain(n, np.arange(len(one))) for n in ids}) for one in (past, new))
    if again := int((match(past_keys, new_keys, ids)[1] >= 0).sum()):
        diagnostics.warnings.append(
            f"The past products include {count(again, 'new one')}, whose sales are learned from."
        )
    return Products(
        settings=replace(settings, new=new_input.name),
        source=past_input.name,
        past_keys=past_keys,
        past=pd.DataFrame({n: both[0] for n, both in columns.items() if n not in empty}, past_keys.index),
        # Returns that outweigh a product's sales say that there was no demand for it.
        sold=_numbers(past, settings.target, settings.decimal)[0].clip(0),
        seasons=normalized(pd.Index(text(past.frame[season]))).to_numpy() if season else None,
        weeks=pd.DataFrame({name: _numbers(past, name, settings.decimal)[0] for name in settings.curve}),
        new_keys=new_keys,
        new=pd.DataFrame({n: both[1] for n, both in columns.items() if n not in empty}, new_keys.index),
        notes=diagnostics,
    )

"""Which column plays which part."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from shelfcast.config.options import flag
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.cells import fold, group_by, sample, spelling, text
from shelfcast.ingest.clocks import are_clocks, have_times
from shelfcast.ingest.dates import are_dates
from shelfcast.ingest.numbers import PRICE, count_numbers
from shelfcast.ingest.table import Input

_SALES_WORDS = {"sales", "quantity", "qty", "units", "demand"}
# Numbers that name something, by the end of their heading: store, item_id, Receipt No.
_CODE = re.compile(
    r"(?:^|[\W_])(?:store|shop|branch|machine|till|item|product|article|sku|ean|plu|receipt|ticket|invoice|order"
    r"|id|code|no|nr|nbr|(?<=\w[ _])number)\.?$|[编單单]号$"
)
_A_FEW = 10
_SHOWN = 40
_SAMPLE_CELLS = 20_000_000


def resolve(sales: Input, joins: Sequence[Input], settings: Settings) -> Settings:
    """The settings with every column as the tables spell it, and `id`, `time` and `target` inferred if need be."""

    def own(option: str, name: str | None, default: str = "") -> str | None:
        return find(option, name, [sales]) if name else spelling(default, sales.columns)

    def anywhere(option: str, names: Sequence[str | None]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(find(option, name, [sales, *joins]) for name in names if name))

    every = [name for table in (sales, *joins) for name in table.columns]
    country = spelling(settings.country, every) if settings.country else None
    ids = None if settings.id is None else tuple(dict.fromkeys(find("id", name, [sales]) for name in settings.id))
    settings = replace(
        settings,
        id=(default,) if ids is None and (default := spelling("unique_id", sales.columns)) else ids,
        time=own("time", settings.time, "ds"),
        target=None if settings.count else own("target", settings.target, "y"),
        known=anywhere("known", settings.known),
        past=anywhere("past", settings.past),
        attributes=anywhere("attributes", [*settings.attributes, country]),
        open=next(iter(anywhere("open", [settings.open])), None),
        in_stock=next(iter(anywhere("in_stock", [settings.in_stock])), None),
        country=country or settings.country,
        totals=tuple(dict.fromkeys(anywhere("totals", level) for level in settings.totals)),
    )
    if settings.id is None or settings.time is None or not (settings.target or settings.count):
        settings = _infer(sales, settings)
    described = dict.fromkeys([*settings.attributes, *(name for level in settings.totals for name in level)])
    settings = replace(settings, attributes=tuple(name for name in described if name not in (settings.id or ())))
    _one_part_each(settings)
    return settings


def driver_columns(settings: Settings) -> list[str]:
    """The columns that vary by series and period, sales aside."""
    names = (*settings.known, *settings.past, settings.open, settings.in_stock)
    return list(dict.fromkeys(name for name in names if name))


def present(names: Sequence[str], table: Input) -> list[str]:
    """Those of the names that the table has a column for."""
    columns = table.columns
    return [name for name in dict.fromkeys(names) if spelling(name, columns) is not None]


def find(option: str, name: str, tables: Sequence[Input]) -> str:
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    where = " or ".join(table.name for table in tables)
    for table in tables:
        lacking = [source for source in table.sources if spelling(name, source.columns) is None]
        if 0 < len(lacking) < len(table.sources):
            where, columns = lacking[0].name, lacking[0].columns
    if (found := spelling(name, columns)) is not None:
        return found
    folded = {fold(column): column for column in columns}
    hint = "".join(f" Did you mean {folded[near]}?" for near in get_close_matches(fold(name), folded, 1))
    choices = ", ".join(column[:_SHOWN] for column in columns[:_SHOWN])
    raise InputError(f"{flag(option)}: there is no column {name!r} in {where}.{hint} The columns are: {choices}.")


def _one_part_each(settings: Settings) -> None:
    parts: dict[str, str] = {}
    for option in ("time", "target", "id", "known", "past", "open", "in_stock", "attributes"):
        value = getattr(settings, option)
        for name in [value] if isinstance(value, str) else value or ():
            if (first := parts.setdefault(name, option)) in ("time", "target", "id") and first != option:
                second = "--attributes or --totals" if option == "attributes" else flag(option)
                raise InputError(f"The column {name!r} is named by both {flag(first)} and {second}: keep it in one.")


def _kind(column: pd.Series) -> str:
    """`date`, `clock`, `number`, `text` or `empty`, by a sample of the values."""
    if column.dtype.kind in "iufb" and not (column.dtype.kind == "i" and column.head(1).between(18e6, 23e6).any()):
        return "number"
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    texts = sample(column)
    if are_clocks(texts):
        return "clock"
    numbers, filled = count_numbers(texts)
    return "empty" if not filled else "date" if are_dates(texts) else "number" if numbers > filled / 2 else "text"


def _infer(sales: Input, settings: Settings) -> Settings:
    """Fill in the parts that only one column can play."""
    taken = {settings.time, settings.target, *(settings.id or ()), *settings.attributes, *driver_columns(settings)}
    free = [name for name in dict.fromkeys(sales.columns) if name not in taken]
    head, whole = sales.head([*free, *filter(None, [settings.time])], _SAMPLE_CELLS // (len(free) + 1))
    frame = head.frame
    if free and frame.empty:
        raise InputError(f"{sales.name} has no rows below its header.")
    kinds = {name: kind for name in free if (kind := _kind(frame[name])) != "empty"}

    def doubt(option: str, what: str, likely: Sequence[str] = ()) -> InputError:
        samples = {name: pd.unique(text(frame[name].head(1000)))[:3] for name in (likely or free)[:_SHOWN]}
        lines = [
            f"\n  {name[:_SHOWN]}: {', '.join(cell[:_SHOWN] for cell in cells)}" for name, cells in samples.items()
        ]
        return InputError(
            f"Say with {flag(option)} {what} in {sales.name}. The choices are:{''.join(lines) or ' none'}"
        )

    def only(option: str, what: str, names: list[str]) -> str:
        if len(names) != 1:
            raise doubt(option, what, names)
        del kinds[names[0]]
        return names[0]

    time = settings.time or only("time", "which column has the dates", [n for n in kinds if kinds[n] == "date"])
    if not settings.time and are_dates(np.array([time], object)):
        raise InputError(f"{sales.name} begins with a row of data ({time}): add a header that names its columns.")
    numbers = [name for name in kinds if kinds[name] == "number"]
    likely = [name for name in numbers if fold(name) in _SALES_WORDS] or numbers
    if len(likely) == 1 and (_CODE.search(fold(likely[0])) or PRICE.search(fold(likely[0]))):
        likely = []
    what = "which column has the sales, or with --count that every row is one sale,"
    target = settings.target or (None if settings.count else only("target", what, likely))
    ids = settings.id if settings.id is not None else _infer_ids(frame, time, kinds)
    # A column that the first rows do not need may tell later series apart.
    if ids is None or (settings.id is None and not whole and len(ids) < len(kinds)):
        raise doubt("id", "which columns name a series, or with --id '' that there is only one,")
    return replace(settings, id=ids, time=time, target=target)


def _infer_ids(frame: pd.DataFrame, time: str, kinds: dict[str, str]) -> tuple[str, ...] | None:
    """The only column of text, or else the columns that it takes to give a series one row per date."""
    when = [time, *(name for name in kinds if kinds[name] == "clock")]
    kinds = {name: kind for name, kind in kinds.items() if name not in when}
    texts = [name for name in kinds if kinds[name] == "text"]

    def combinations(names: Sequence[str]) -> int:
        return len(group_by(frame, names)[1])

    timed = len(when) > 1 or have_times(frame[time])
    if not timed and len(texts) == 1 and _A_FEW <= combinations(when) == len(frame) and combinations(texts) > 1:
        # With one row per date, the text may be the weekday or the weather of a single series.
        return None
    if len(kinds) == len(texts) <= 1:
        return tuple(texts)

    def splits(names: Sequence[str]) -> bool:
        """A log's times tell its rows apart, and so hide that a column of store numbers is needed."""
        codes = (name for name in kinds if timed and _CODE.search(fold(name)))
        return any(combinations(names) < combinations([*names, code]) <= len(frame) / _A_FEW for code in codes)

    def tell_apart(names: Sequence[str]) -> bool:
        # Empty rows and a few copies must not change the answer.
        return combinations([*names, *when]) >= 0.9 * len(frame)

    for names in (texts, list(kinds)) if len(kinds) <= max(2, len(texts) + 1) else (texts,):
        needed = len(names) == len(texts) <= 1 or not any(tell_apart([n for n in names if n != one]) for one in names)
        # Where most series would have a row or two, a column is a receipt number or an amount.
        if tell_apart(names) and needed and 3 * combinations(names) <= max(len(frame), 3):
            return None if splits(names) else tuple(names)
    return None

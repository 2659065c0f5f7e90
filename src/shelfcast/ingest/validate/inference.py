"""Inferring the id, time and target columns that the user did not name."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from shelfcast.config.options import flag
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import sample, text
from shelfcast.ingest.parse.date_format import TICKS_PER_SECOND, as_numbers
from shelfcast.ingest.parse.dates import are_dates, epoch_unit, names_weeks
from shelfcast.ingest.parse.grouping import group_by, hash_texts
from shelfcast.ingest.parse.headings import fold
from shelfcast.ingest.parse.numbers import PRICE, count_numbers
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.sources.date_parts import parts_of
from shelfcast.ingest.sources.folder_columns import folder_columns
from shelfcast.ingest.validate.columns import SHOWN, driver_columns
from shelfcast.ingest.validate.marked_lines import MOST_KINDS, marks_lines
from shelfcast.ingest.validate.time_columns import are_times_of_day, have_times, is_calendar_column

_SALES_WORDS = {"sales", "quantity", "qty", "units", "demand"}
# Numbers that name something, by the end of their heading: store, item_id, Receipt No.
_CODE = re.compile(
    r"(?:^|[\W_])(?:store|shop|branch|machine|till|item|product|article|sku|ean|plu|receipt|ticket|invoice|order"
    r"|id|code|no|nr|nbr|(?<=\w[ _])number)\.?$|[编單单]号$"
)
_NUMBERED_PERIOD = re.compile(r"(?:19|20)\d\d[0-5]\d|\d\d\.(?:19|20)\d\d")
_A_FEW = 10
_SAMPLE_CELLS = 20_000_000


def _kind(column: pd.Series) -> str:
    """`date`, `clock`, `number`, `text` or `empty`, by a sample of the values."""
    if column.dtype.kind in "iufb" and not (column.dtype.kind == "i" and column.head(1).between(18e6, 23e6).any()):
        return "number"
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    texts = sample(column)
    if are_times_of_day(texts):
        return "clock"
    numbers, filled = count_numbers(texts)
    return "empty" if not filled else "date" if are_dates(texts) else "number" if numbers > filled / 2 else "text"


def _counts_time(column: pd.Series) -> bool:
    """Whether a column holds times since 1970. Codes of that size span far less time than sales do, or far more."""
    values = pd.Index(column.dropna().unique())
    if _CODE.search(fold(str(column.name))) or not (unit := epoch_unit(values)):
        return False
    first, last = np.nanquantile(as_numbers(values), [0.01, 0.99]) / TICKS_PER_SECOND[unit] / 86400
    return 1 < last - first < 25 * 365


def _numbers_periods(column: pd.Series) -> bool:
    """Whether a column is headed as a date or a part of one, and holds such as `202506` or `06.2025`."""
    heading = fold(str(column.name))
    headed = heading in ("date", "yearmonth") or names_weeks(heading) or is_calendar_column(heading)
    return headed and all(_NUMBERED_PERIOD.fullmatch(cell) for cell in sample(column) if cell)


def _marks_lines(column: pd.Series) -> bool:
    """Whether a column tells sales from refunds and voids, which rules it out as an id."""
    return column.nunique() <= MOST_KINDS and marks_lines(pd.Series(text(column)).value_counts(normalize=True))


def _has_copies(frame: pd.DataFrame, folder: str, time: str, target: str) -> bool:
    """Whether folders such as export=2 have the same sales where they overlap, as two stores would not."""
    sales = pd.Series(hash_texts(frame, [target]) >> 32)
    days = sales.groupby([group_by(frame, [name])[0] for name in (time, folder)]).sum().groupby(level=0)
    shared = days.agg(["size", "min", "max"]).query("size > 1")
    equal = shared["min"][shared["min"] == shared["max"]]
    # Any two stores agree in their usual sales, which may be none.
    telling = len(equal) - equal.value_counts().head(1).sum()
    return telling > _A_FEW * max(len(shared) - len(equal), 0.5)


def has_dates(table: Input, names: Sequence[str]) -> bool:
    """Whether one of these columns holds whole dates."""
    frame = next(table.chunks(names)).frame
    return any(_kind(frame[name]) == "date" for name in names)


def infer_roles(sales: Input, settings: Settings) -> Settings:
    """Fill in the roles that only one column can play."""
    taken = {settings.time, settings.target, *(settings.id or ()), *settings.attributes, *driver_columns(settings)}
    free = [name for name in dict.fromkeys(sales.columns) if name not in taken]
    if parts := parts_of(sales):
        free = [name for name in free if name not in parts.values() and not is_calendar_column(name)]
    columns = [*free, *filter(None, [settings.time, settings.target])]
    head, whole = sales.head(columns, _SAMPLE_CELLS // max(len(columns), 1))
    frame = head.frame
    if free and frame.empty:
        raise InputError(f"{sales.name} has no rows below its header.")
    kinds = {name: kind for name in free if (kind := _kind(frame[name])) != "empty"}

    def ambiguous(option: str, what: str, likely: Sequence[str] = ()) -> InputError:
        samples = {name: pd.unique(text(frame[name].head(1000)))[:3] for name in (likely or free)[:SHOWN]}
        lines = [f"\n  {name[:SHOWN]}: {', '.join(cell[:SHOWN] for cell in cells)}" for name, cells in samples.items()]
        return InputError(
            f"Say with {flag(option)} {what} in {sales.name}. The choices are:{''.join(lines) or ' none'}"
        )

    def only(option: str, what: str, names: list[str]) -> str:
        if len(names) != 1:
            raise ambiguous(option, what, names)
        del kinds[names[0]]
        return names[0]

    folders = folder_columns(sales)
    dated = [name for name in kinds if kinds[name] == "date"]
    if settings.time or set(dated) - folders:
        # A folder such as month=2025-06 only files the rows by their dates.
        kinds = {name: kind for name, kind in kinds.items() if name not in folders or name not in dated}
        dated = [name for name in dated if name in kinds]
    if not settings.time and not dated:
        coded = (name for name in kinds if kinds[name] == "number")
        dated = [name for name in coded if _counts_time(frame[name]) or _numbers_periods(frame[name])]
    time = settings.time or only("time", "which column has the dates", dated)
    if not settings.time and are_dates(np.array([time], object)):
        raise InputError(f"{sales.name} begins with a row of data ({time}): add a header that names its columns.")
    numbers = [name for name in kinds if kinds[name] == "number"]
    likely = [name for name in numbers if fold(name) in _SALES_WORDS] or numbers
    if len(likely) == 1 and (_CODE.search(fold(likely[0])) or PRICE.search(fold(likely[0]))):
        likely = []
    what = "which column has the sales, with --wide that each is a series, or with --count that every row is one sale,"
    target = settings.target or (None if settings.count else only("target", what, likely))
    if settings.id is None:
        idle = [name for name in kinds if kinds[name] == "text" and _marks_lines(frame[name])]
        idle += [name for name in folders & kinds.keys() if target and _has_copies(frame, name, time, target)]
        kinds = {name: kind for name, kind in kinds.items() if name not in idle}
    ids = settings.id if settings.id is not None else _infer_ids(frame, time, kinds)
    # A column that the first rows do not need may tell later series apart.
    if ids is None or (settings.id is None and not whole and len(ids) < len(kinds)):
        raise ambiguous("id", "which columns name a series, or with --id '' that there is only one,")
    return replace(settings, id=ids, time=time, target=target)


def _infer_ids(frame: pd.DataFrame, time: str, kinds: dict[str, str]) -> tuple[str, ...] | None:
    """The only column of text, or else the columns that it takes to give a series one row per date."""
    when = [time, *(name for name in kinds if kinds[name] == "clock")]
    kinds = {name: kind for name, kind in kinds.items() if name not in when}
    texts = [name for name in kinds if kinds[name] == "text"]

    def combinations(names: Sequence[str]) -> int:
        return len(group_by(frame, names)[1])

    timed = len(when) > 1 or have_times(frame[time]) or bool(epoch_unit(pd.Index(sample(frame[time]))))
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

"""Which columns are the parts of a date."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import distinct, sample, text_lookup
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.date_text import WEEK_WORDS
from shelfcast.ingest.parse.dates import are_dates
from shelfcast.ingest.parse.frequency import days, parse_freq
from shelfcast.ingest.parse.headings import spelling, split_camel_case
from shelfcast.ingest.parse.month_names import tokens
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.sources.date_parts import Parts, number_in, with_parts
from shelfcast.ingest.validate.columns import driver_columns

_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)?", re.IGNORECASE)
# The finest first, since "day of month" is a day.
_HEADINGS = {
    "minute": "minute min minuto",
    "hour": "hour hr hh stunde heure hora ora uur",
    "day": "day dd tag jour dia giorno dag dzień день gün 日 일",
    "week": WEEK_WORDS.replace("|", " ") + " ww",
    "month": "month mo mon mth mm monat mois mes mese maand månad måned miesiąc месяц ay 月 月份 월",
    "quarter": "quarter qtr q quartal trimestre kwartaal kvartal квартал 季度",
    "year": "year yr yyyy jahr année año anio anno jaar år rok год yıl 年 年份 년",
}
_ROLES = {word: role for role, words in _HEADINGS.items() for word in tokens(words)}
_IDLE_WORDS = {"of", "the", "no", "nr", "num", "number", "name", "id", "iso", "calendar", "cal", "date"}
_FISCAL_WORDS = {"fiscal", "fy", "financial", "fin"}
_LARGEST = {"minute": 59, "hour": 24, "day": 31, "week": 53, "month": 12, "quarter": 4}
# The ways to make a date, the finest first.
_DATES = (("year", "month", "day"), ("year", "week"), ("year", "month"), ("year", "quarter"))
_TIMES = ((), ("clock",), ("hour",), ("hour", "minute"))
_FEW_TIMES = 3
_SAMPLE_ROWS = 100_000


def are_times_of_day(texts: np.ndarray) -> bool:
    """Whether most of these distinct texts are times of day."""
    return sum(bool(_CLOCK.fullmatch(one)) for one in texts) > sum(map(bool, texts)) / 2


def have_times(dates: pd.Series) -> bool:
    return any(":" in stamp for stamp in sample(dates))


def _heading(name: str) -> tuple[str | None, frozenset[str]]:
    """The role that a heading names, and what else it says: the `order` of OrderYear."""
    words = {word for word in tokens(split_camel_case(name)) if word not in _IDLE_WORDS}
    roles = {_ROLES[word] for word in words if word in _ROLES}
    role = next((role for role in _HEADINGS if role in roles), None)
    return "weekday" if {"day", "week"} <= roles else role, frozenset(words - _ROLES.keys())


def is_calendar_column(name: str) -> bool:
    """Whether a heading is that of a part of a date, such as Quarter or Month Name, which names no series."""
    role, rest = _heading(name)
    return role is not None and not rest


def _largest(texts: np.ndarray) -> int:
    return max((number_in(one) or 0 for one in texts), default=0)


def _can_be(role: str, texts: np.ndarray) -> bool:
    """Whether most of a column's distinct values suit a role."""
    texts = texts[texts != ""]
    if role == "year":
        return sum(bool(re.fullmatch(r"(?:19|20)\d\d(?:\.0+|年|년)?", one.strip())) for one in texts) > len(texts) / 3
    numbers = [number for one in texts if (number := number_in(one)) is not None]
    if role == "month" and len(numbers) <= len(texts) / 2:
        return are_dates(np.array([f"2000 {one}" for one in texts], object))
    return sum(number <= _LARGEST[role] for number in numbers) > 0.75 * len(texts)


def _samples(table: Input, names: Sequence[str]) -> dict[str, np.ndarray]:
    frame = table.head(names, _SAMPLE_ROWS)[0].frame
    return {name: sample(frame[name]) for name in names}


def _first_values(table: Input, name: str) -> np.ndarray:
    """A sample from the first batch only. It must be cheap, as any table with a column of years is looked at."""
    batch = next(table.sources[0].batches([name]), None)
    return np.array([], object) if batch is None else sample(batch.frame[name])


def infer_parts(table: Input, settings: Settings, time: str | None) -> Parts:
    """The one set of columns that are headed as the parts of a date, and hold them. Empty if there is none.

    Where a column is named as the `time`, it must be one of them, and no date by itself, as a year is.
    """
    taken = [*(settings.id or ()), *settings.attributes, str(settings.target)]
    headings = {name: _heading(name) for name in table.unique_columns if not spelling(name, taken)}
    if not any(role == "year" for role, _ in headings.values()):
        return {}
    if date := spelling("date", list(headings)):
        # Beside a year and a month, a column called Date may be the day.
        headings[date] = "day", frozenset()
    if time and (time not in headings or headings[time][0] in (None, "year") or are_dates(_first_values(table, time))):
        return {}
    samples = _samples(table, [name for name, (role, _) in headings.items() if role in _HEADINGS])
    families: dict[frozenset[str], Parts] = defaultdict(dict)
    for name, texts in samples.items():
        role, family = headings[name]
        if role and not family & _FISCAL_WORDS and _can_be(role, texts):
            families[family].setdefault(role, name)
    found = [parts for family in families.values() if (parts := _finest(family, samples))]
    found = [parts for parts in found if not time or time in parts.values()]
    return found[0] if len(found) == 1 else {}


def _finest(family: Parts, samples: dict[str, np.ndarray]) -> Parts:
    """The parts that make the finest date out of one set of columns."""
    if "month" in family and len(samples[family["month"]]) > 2:
        # Over several months, such small numbers are the day of the week, or the week of the month.
        family = {
            role: name for role, name in family.items() if role not in ("day", "week") or _largest(samples[name]) > 7
        }
    roles = next((roles for roles in _DATES if set(roles) <= family.keys()), ())
    return {role: family[role] for role in roles}


def named_parts(table: Input, names: Sequence[str]) -> Parts:
    """The roles of the columns in `--time`, by their headings or else by their values."""
    samples = _samples(table, names)
    parts: Parts = {}
    unknown = []
    for name, texts in samples.items():
        if are_times_of_day(texts):
            role: str | None = "clock"
        elif are_dates(texts):
            role = "date"
        else:
            role = "year" if _can_be("year", texts) else _heading(name)[0]
        if role and role not in parts:
            parts[role] = name
        else:
            unknown.append(name)
    for name in sorted(unknown, key=lambda name: _largest(samples[name])):
        parts.setdefault(_role_by_values(samples[name], parts, len(unknown)), name)
    whole = [{*date, *time} for date in (("date",), _DATES[0]) for time in _TIMES] + list(map(set, _DATES))
    if len(parts) < len(names) or set(parts) not in whole:
        raise InputError(
            f"--time {','.join(names)} does not make a date in {table.name}. It takes a year with a month, a month "
            "and a day, a week or a quarter, or a date with a time. Head the columns Year, Month, Day, Week, Quarter "
            "or Hour. For fiscal periods, export the first day of each."
        )
    if "month" in parts and any(_heading(name)[1] & _FISCAL_WORDS for name in names):
        raise InputError(
            f"--time {','.join(names)} counts in fiscal years, and {table.name} does not say when they begin. Export "
            "the calendar year and month, or the first day of each period."
        )
    return parts


def _role_by_values(texts: np.ndarray, parts: Collection[str], unknown: int) -> str:
    """The part of a date that a column holds, by its largest number. Empty if that does not tell."""
    largest = _largest(texts)
    if "date" in parts or "day" in parts:
        return "hour" if largest <= 24 else ""
    if "month" in parts:
        return "day" if 28 <= largest <= 31 else ""
    if _can_be("month", texts) and (largest in (0, 12) or unknown > 1):
        return "month"
    return {4: "quarter", 52: "week", 53: "week"}.get(largest, "")


def time_of_day(table: Input, dates: Parts, settings: Settings) -> Parts:
    """For periods within a day, the only column of times, or of hours, if the dates have none."""
    if not settings.freq or days(parse_freq(settings.freq)) >= 1 or set(dates) not in ({"date"}, set(_DATES[0])):
        return {}
    if "date" in dates and have_times(table.head([dates["date"]], _SAMPLE_ROWS)[0].frame[dates["date"]]):
        return {}
    samples = _samples(table, [name for name in table.unique_columns if name not in (settings.id or ())])
    if clocks := [name for name, texts in samples.items() if are_times_of_day(texts)]:
        return {"clock": clocks[0]} if len(clocks) == 1 else {}
    taken = [*driver_columns(settings), settings.target]
    headed = {_heading(name)[0]: name for name in samples if is_calendar_column(name)}
    found: Parts = {role: headed[role] for role in ("hour", "minute") if role in headed and headed[role] not in taken}
    return found if "hour" in found and _can_be("hour", samples[found["hour"]]) else {}


def clock_column(table: Input, names: Sequence[str]) -> str | None:
    """The only one of these columns that has times of day. One with hardly any may be the time of the export."""
    samples = _samples(table, names) if names else {}
    clocks = [name for name, texts in samples.items() if len(texts) > _FEW_TIMES and are_times_of_day(texts)]
    return clocks[0] if len(clocks) == 1 else None


def times_of_day(column: pd.Series) -> np.ndarray:
    """Nanoseconds since midnight; 0 for a cell that is no time."""
    codes, values = distinct(column)
    stamps = DateFormat().read(pd.Index("2000-01-01 " + text_lookup(values)[:-1], dtype=object)).stamps
    return np.where(stamps.isna(), 0, stamps.asi8 - stamps.normalize().asi8)[codes]


def with_dates(table: Input, settings: Settings, sales_parts: Parts) -> Input:
    """A further table, with any parts of its dates joined in a column that is named like that of the sales."""
    time = str(settings.time)
    if sales_parts and all(spelling(name, table.columns) for name in sales_parts.values()):
        return with_parts(table, sales_parts, time)
    parts = infer_parts(table, settings, spelling(time, table.columns))
    # The Opening Year and Opening Month of a store list do not date its rows.
    if not parts or any(_heading(name)[1] for name in parts.values()):
        return table
    return with_parts(table, parts | time_of_day(table, parts, settings), time)

"""Taking the text of a date apart: its day, its time and its zone."""

import re
from dataclasses import dataclass
from typing import Self
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import arrow_lookup
from shelfcast.ingest.parse.clock import by_the_hour

ISO = "%Y-%m-%d"

_STAMP = (
    r"(?is)^(?P<day>.*?)(?:(?:,? +(?:at )?|[T:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[AP])\.? ?M\.?|Uhr)? ?(?P<zone>(?:UTC|GMT)? ?[+\-−]\d\d?(?::?\d\d)?|Z|UTC|[A-Z]{1,3}T)?"
    # After an offset, JavaScript, Java and Go name the zone as well.
    r"(?: ?\([^()]*\)|\[[\w/]+\]| UTC| [A-Z]{1,3}T)?)?$"
)
# Times without colons, and how they are written with them: 20250629083000, and 29.06.2025 08.30.
_REWRITES = {
    r"^((?:19|20)\d{6})[T ]?(\d\d)(\d\d)(\d\d)(Z?)$": r"\1 \2:\3:\4\5",
    r"^(\S{5,}\d \d\d?)\.(\d\d)\.(\d\d)\b": r"\1:\2:\3",
    r"^(\S{5,}\d \d\d?)[.h](\d\d)\b": r"\1:\2",
    # East Asian locales name the half of the day first: 2025/6/29 下午6:30:00.
    # Older versions of Arrow leave Korean syllables decomposed.
    rf" ?(?:上午|午前|오전|{normalize('NFD', '오전')}) ?(\d\d?:[\d:]+)$": r" \1 AM",
    rf" ?(?:下午|午後|오후|{normalize('NFD', '오후')}) ?(\d\d?:[\d:]+)$": r" \1 PM",
    # The year after the time: Sun Jun 29 08:30:00 CEST 2025.
    r"^(\pL{3} \pL{3} +\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$": r"\1 \3 \2",
}
_ORNAMENTS = re.compile(
    r"^'|^[^\W\d]{2}\.?,? (?=\d\d?\.\d\d?\.)|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b\.?|(?<=\d)(?:st|nd|rd|th)\b|,",
    re.IGNORECASE,
)
_MONTHS = re.compile(
    r"(?:(jan)uary|(feb)ruary|(mar)ch|(apr)il|(jun)e|(jul)y|(aug)ust|(sep)t(?:ember)?|(oct)ober|(nov)ember|(dec)ember)"
    r"(?![^\W\d])",
    re.IGNORECASE,
)
WEEK_WORDS = "w|wk|week|kw|cw|woche|kalenderwoche|semana|semaine|settimana|vecka|uge|uke|viikko|tydzień|неделя|周|週|주"
_GAP = r"[ ./_'-]*"
_YEAR = r"(?P<year>\d{4})"
_WEEK = rf"(?:{WEEK_WORDS}){_GAP}(?P<number>\d\d?)"
# Labels of weeks and quarters in any order, and the one way in which each is then read.
_LABELS = {
    rf"^{_YEAR}{_GAP}{_WEEK}$": r"\g<year>-W\g<number>",
    rf"^{_WEEK}(?: of |[ ./_-]+){_YEAR}$": r"\g<year>-W\g<number>",
    rf"^{_WEEK}[ ./_'-]+(?P<year>\d\d)$": r"20\g<year>-W\g<number>",
    rf"^(?P<year>\d\d){_GAP}{_WEEK}$": r"20\g<year>-W\g<number>",
    rf"^(?P<number>\d\d?){_GAP}(?:{WEEK_WORDS}){_GAP}{_YEAR}$": r"\g<year>-W\g<number>",
    rf"^{_YEAR}[年년 ]+第?(?P<number>\d\d?) ?(?:{WEEK_WORDS})$": r"\g<year>-W\g<number>",
    rf"^{_YEAR}{_GAP}(?:q|qtr|quarter){_GAP}(?P<number>[1-4])$": r"\g<year>-Q\g<number>",
    rf"^(?:q|qtr|quarter){_GAP}(?P<number>[1-4]){_GAP}{_YEAR}$": r"\g<year>-Q\g<number>",
}
_MAY_BE_LABEL = re.compile(rf"q|{WEEK_WORDS}", re.IGNORECASE)
# A spreadsheet's count of days, as it shows in a column that has lost its format: from 1982 to 2064.
_SERIAL = r"^[345]\d{4}(?:[.,]\d+)?$"
# Inside what nanoseconds can hold, and late enough that four digits of a code are seldom taken for a year.
_EARLIEST = 1800
_LATEST = 2250


@dataclass(frozen=True, eq=False, kw_only=True)
class DateTexts:
    """Lookup tables of the day, the time and the zone in each distinct value."""

    written: pa.Array
    serials: np.ndarray | None
    """A spreadsheet's count of days, or NaN."""
    day_codes: np.ndarray
    days: pd.Index
    """The distinct days, as `_plain` writes them."""
    times: np.ndarray
    zone_codes: np.ndarray
    zones: pd.Index
    """The distinct offsets and names of zones. Empty where there is none."""

    @classmethod
    def of(cls, values: pd.Index) -> Self:
        written = arrow_lookup(values)
        codes, hours, nanoseconds = by_the_hour(written)
        hours = _tidy(hours)
        is_serial = pc.match_substring_regex(hours, _SERIAL)
        parts = _split(pc.if_else(is_serial, "", hours))
        day_codes, days = _coded(parts["day"])
        zone_codes, zones = _coded(parts["zone"])
        times = _time_of_day(parts)[codes] + nanoseconds.view("m8[ns]")
        times[times > np.timedelta64(1, "D")] = "NaT"
        return cls(
            written=written,
            serials=_floats(pc.if_else(is_serial, hours, "nan"))[codes] if pc.any(is_serial).as_py() else None,
            day_codes=day_codes[codes],
            days=_plain(days),
            times=times,
            zone_codes=zone_codes[codes],
            zones=zones,
        )

    def whole(self, places: np.ndarray) -> pd.Index:
        """The texts at these places, not taken apart."""
        return pd.Index(_tidy(self.written.take(places)).to_pylist(), dtype=object)


def _tidy(texts: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(pc.utf8_normalize(texts.cast(pa.string()), "NFKC"))


def days_of(texts: np.ndarray) -> pd.Index:
    """The distinct days of these texts."""
    return _plain(_coded(_split(pa.array(texts, pa.string()))["day"])[1])


def _split(texts: pa.Array) -> dict[str, pa.Array]:
    """The day, the parts of the time and the zone, each empty where there is none."""
    for pattern, replacement in _REWRITES.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    found = pc.extract_regex(texts, _STAMP)
    return {field.name: found.field(field.name) for field in found.type}


def _coded(texts: pa.Array) -> tuple[np.ndarray, pd.Index]:
    coded = texts.dictionary_encode()
    return coded.indices.to_numpy(), pd.Index(coded.dictionary.to_pylist(), dtype=object)


def _floats(texts: pa.Array) -> np.ndarray:
    return pc.cast(pc.if_else(pc.equal(texts, ""), "0", pc.replace_substring(texts, ",", ".")), pa.float64()).to_numpy()


def _plain(days: pd.Index) -> pd.Index:
    """The days without weekdays, commas or ordinals, with short month names, and with weeks as in 2025-W26."""
    days = days.str.replace(_ORNAMENTS, " ", regex=True).str.replace(r"\s+", " ", regex=True).str.strip()
    if _MAY_BE_LABEL.search("".join(days)):
        for pattern, replacement in _LABELS.items():
            days = days.str.replace(pattern, replacement, case=False, regex=True)
    return days.str.replace(_MONTHS, lambda month: month[month.lastindex], regex=True)


def _time_of_day(parts: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second = (_floats(parts[name]) for name in ("hour", "minute", "second"))
    codes, halves = _coded(pc.utf8_upper(parts["half"]))
    hour = np.where((halves == "")[codes], hour, hour % 12 + 12 * (halves == "P")[codes])
    seconds = 3600 * hour + 60 * minute + second
    # pandas' own conversion rounds uninitialised memory where there is a NaN, and may then warn of an overflow.
    return np.rint(np.where((minute < 60) & (second < 61), seconds, np.nan) * 1e9).astype("m8[ns]")


def in_range(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The stamps in nanoseconds, with NaT for years that are out of range."""
    if not _EARLIEST <= stamps.min().year <= stamps.max().year <= _LATEST:
        stamps = stamps.where((stamps.year >= _EARLIEST) & (stamps.year <= _LATEST))
    return stamps.as_unit("ns")


def parse(texts: pd.Index, *patterns: str) -> pd.DatetimeIndex:
    """Read each text by the first pattern that fits it. Patterns are those of `strptime`, with `%q` for a quarter."""
    stamps = _parse(texts, patterns[0])
    for pattern in patterns[1:]:
        stamps = stamps.where(stamps.notna(), _parse(texts, pattern))
    return stamps


def _parse(texts: pd.Index, form: str) -> pd.DatetimeIndex:
    if "%q" in form:
        texts = texts.str.replace(r"Q([1-4])", lambda quarter: f"Q{3 * int(quarter[1]) - 2}", regex=True)
        form = form.replace("%q", "%m")
    elif "%V" in form and not re.search("%[uwaA]", form):
        texts = texts + " 1"
        form = form + " %u"
    elif re.fullmatch(r"(%[Yymd])+", form):
        # With no separators, only the length tells 202411 from 2024-1-1.
        texts = texts.where(texts.str.len() == len(form) + 2 * form.count("%Y"), "")
    try:
        stamps = pd.to_datetime(texts.where(~texts.isin(["now", "today"]), ""), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format cannot be {form!r} ({error}): it takes a format such as %d/%m/%Y.") from None
    if "%V" in form:
        # pandas takes a week 53 that the year lacks for the next week 1, which would then have the sales of two.
        stamps = stamps.where(~(texts.str.contains("53") & (stamps.strftime("%V") == "01")))
    return in_range(stamps.tz_localize(None))

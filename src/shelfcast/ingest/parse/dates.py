"""Dates as they are written in any country. One format holds for a column."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import distinct, text_lookup
from shelfcast.ingest.parse.frequency import regularity

_ISO = "%Y-%m-%d"
_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y %m", "%m %Y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%b %y", "%Y %b")
_FORMATS = (
    *(order.replace(" ", mark) for order in _ORDERS + _NAMED for mark in ("-", "/", ".", " ", "")),
    *("%d. %m. %Y", "%Y. %m. %d.", "%d.%m.%Y.", "%d. %b %Y", "%Y年%m月%d日", "%Y年%m月", "%Y년 %m월 %d일", "%Y"),
    *("%G-W%V", "%GW%V", "%Y-Q%q", "%YQ%q", "%Y Q%q", "Q%q %Y", "Q%q-%Y", "%YM%m"),
)
_STAMP = (
    r"(?is)^(?P<day>.*?)(?:(?:,? +(?:at )?|[T:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[AP])\.? ?M\.?|Uhr)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?|[A-Z]{1,3}T)?)?$"
)
# Times without colons, and how they are written with them: 20250629083000, and 29.06.2025 08.30.
_COLONS = {
    r"^((?:19|20)\d{6})[T ]?(\d\d)(\d\d)(\d\d)(Z?)$": r"\1 \2:\3:\4\5",
    r"^(\S{5,}\d \d\d?)\.(\d\d)\.(\d\d)\b": r"\1:\2:\3",
    r"^(\S{5,}\d \d\d?)[.h](\d\d)\b": r"\1:\2",
}
_ORNAMENTS = re.compile(
    r"^'|^[^\W\d]{2}\.?,? (?=\d\d?\.\d)|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b\.?|(?<=\d)(?:st|nd|rd|th)\b|,",
    re.IGNORECASE,
)
_MONTHS = re.compile(
    r"(jan)uary|(feb)ruary|(mar)ch|(apr)il|(jun)e|(jul)y|(aug)ust|(sep)t(?:ember)?|(oct)ober|(nov)ember|(dec)ember",
    re.IGNORECASE,
)
# A spreadsheet's count of days, as it shows in a column that has lost its format: from 1982 to 2064.
_SERIAL = r"^[345]\d{4}(?:[.,]\d+)?$"
_SAMPLE = 200
# Inside what nanoseconds can hold, and late enough that four digits of a code are seldom taken for a year.
_EARLIEST, _LATEST = 1800, 2250


class Dates(NamedTuple):
    codes: np.ndarray
    stamps: pd.DatetimeIndex
    """A lookup table for `codes`: NaT where a cell is blank or unreadable."""
    format: str | None = None
    offsets: np.ndarray | None = None
    """A number for each stamp's UTC offset, where they were written and the stamps have no time zone."""

    def take(self, rows: np.ndarray) -> "Dates":
        """The rows at these places, or where this mask is true."""
        return self._replace(codes=self.codes[rows])

    def like(self, column: pd.Series) -> "Dates":
        """A part of the column that these dates were read from, in the same format and time zone."""
        dates = read_dates(column, self.format, "")
        if self.stamps.tz is not None and dates.stamps.tz is not None:
            return Dates(codes=dates.codes, stamps=dates.stamps.tz_convert(self.stamps.tz), format=self.format)
        return dates._replace(stamps=dates.stamps.tz_localize(self.stamps.tz))


def read_dates(column: pd.Series, given: str | None, file: str, likely: str | None = None) -> Dates:
    """`given` is the user's format. `likely` is another table's, and only settles a doubt."""
    codes, values = distinct(column)
    if isinstance(values, pd.PeriodIndex):
        values = values.to_timestamp()
    if values.dtype.kind == "M":
        stamps = pd.DatetimeIndex(values.astype(object) if isinstance(values.dtype, pd.ArrowDtype) else values)
        return Dates(codes=codes, stamps=_in_range(stamps.insert(len(stamps), pd.NaT)))
    texts = pc.utf8_trim_whitespace(pc.utf8_normalize(pa.array(text_lookup(values), pa.string()), "NFKC"))
    is_serial = pc.match_substring_regex(texts, _SERIAL)
    parts = _split(pc.if_else(is_serial, "", texts))
    day_codes, written = _coded(parts["day"])
    days = _plain(written)
    form = given or _infer_format(days, likely, f"{file}, column {column.name!r}")
    # ISO dates mean the same everywhere, so a table that has them needs no format of its own.
    midnights = _parse(days, form)
    stamps = midnights.where(midnights.notna(), _parse(days, _ISO))[day_codes] + _time_of_day(parts)
    if given and stamps[:-1].hasnans:
        stamps = stamps.where(stamps.notna(), _parse(pd.Index(pc.if_else(stamps.isna(), texts, "").to_pandas()), given))
    if pc.any(is_serial).as_py():
        serials = _floats(pc.if_else(is_serial, texts, "nan"))
        stamps = stamps.where(stamps.notna(), pd.to_datetime(serials, unit="D", origin="1899-12-30").round("s"))
    zone_codes, zones = _coded(parts["zone"])
    offsets = pd.util.hash_array(zones.to_numpy())[zone_codes] if any(zones) else None
    return Dates(
        codes=codes, stamps=_zoned(stamps, zones[np.unique(zone_codes[stamps.notna()])]), format=form, offsets=offsets
    )


def _split(texts: pa.Array) -> dict[str, pa.Array]:
    """The day, the parts of the time and the zone, each empty where there is none."""
    for pattern, replacement in _COLONS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    found = pc.extract_regex(texts, _STAMP)
    return {field.name: found.field(field.name) for field in found.type}


def _coded(texts: pa.Array) -> tuple[np.ndarray, pd.Index]:
    coded = texts.dictionary_encode()
    return coded.indices.to_numpy(), pd.Index(coded.dictionary.to_pylist(), dtype=object)


def _floats(texts: pa.Array) -> np.ndarray:
    return pc.cast(pc.if_else(pc.equal(texts, ""), "0", pc.replace_substring(texts, ",", ".")), pa.float64()).to_numpy()


def are_dates(texts: np.ndarray) -> bool:
    """Whether most of these distinct texts are dates in one format. Short numbers are not taken for any."""
    days = _plain(_coded(_split(pa.array(texts, pa.string()))["day"])[1])
    days = days[days != ""][:_SAMPLE]
    telling = days[~days.str.fullmatch(r"\d{1,7}|\d+[.,]\d+")]
    return len(telling) > 0 and any(_parse(telling, form).notna().sum() > len(days) / 2 for form in _FORMATS)


def _plain(days: pd.Index) -> pd.Index:
    """Without weekdays, commas and ordinals, and with short month names."""
    days = days.str.replace(_ORNAMENTS, " ", regex=True).str.replace(r"\s+", " ", regex=True).str.strip()
    return days.str.replace(_MONTHS, lambda month: month[month.lastindex], regex=True)


def _in_range(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    return stamps.where((stamps.year >= _EARLIEST) & (stamps.year <= _LATEST)).as_unit("ns")


def _parse(texts: pd.Index, form: str) -> pd.DatetimeIndex:
    if "%q" in form:
        texts = texts.str.replace(r"Q([1-4])", lambda quarter: f"Q{3 * int(quarter[1]) - 2}", regex=True)
        form = form.replace("%q", "%m")
    elif form.endswith("%V"):
        texts = texts + " 1"
        form = form + " %u"
    elif re.fullmatch(r"(%[Yymd])+", form):
        # With no separators, only the length tells 202411 from 2024-1-1.
        texts = texts.where(texts.str.len() == len(form) + 2 * form.count("%Y"), "")
    try:
        stamps = pd.to_datetime(texts.where(~texts.isin(["now", "today"]), ""), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format cannot be {form!r} ({error}): it takes a format such as %d/%m/%Y.") from None
    return _in_range(stamps.tz_localize(None))


def _infer_format(days: pd.Index, likely: str | None, where: str) -> str:
    days = days[days != ""].sort_values()
    if _parse(days, _ISO).notna().all():
        return _ISO
    sample = days[:: -(-len(days) // _SAMPLE)]
    counts = {form: _parse(sample, form).notna().sum() for form in _FORMATS}
    # A few mistyped dates must not decide between two readings.
    readings = {form: _parse(days, form) for form, count in counts.items() if count >= 0.9 * max(*counts.values(), 1)}
    rivals: dict[str, pd.DatetimeIndex] = {}
    for form, reading in readings.items():
        if not any(reading.equals(other) for other in rivals.values()):
            rivals[form] = reading
    if len(rivals) < 2:
        form = next(iter(rivals), _ISO)
        _check_months(days, form, where)
        return form
    shares = {form: regularity(reading) for form, reading in rivals.items()}
    # The reading that fills a calendar best, or if none fills half of one, the reading that fits most dates.
    merits = {form: (max(shares[form], 0.5), reading.notna().sum()) for form, reading in rivals.items()}
    best = [form for form in rivals if merits[form] == max(merits.values())]
    if len(best) == 1 or likely in best:
        return likely if likely in best else best[0]
    first, second = (rivals[form] for form in best[:2])
    place = ((first != second) & first.notna() & second.notna()).argmax()
    raise InputError(
        f"{where}: {days[place]!r} could be {first[place].date()} or {second[place].date()}. "
        f"Say which with --date-format {best[0]} or --date-format {best[1]}"
    )


def _check_months(days: pd.Index, form: str, where: str) -> None:
    """Days that lack their year (Jan 06) and numbered weeks (202513) can both pass for months."""
    months = _parse(days, form)
    if re.fullmatch(r"%b.?%y", form) and months.year.nunique() > 2:
        in_one_year = _parse(days + " 2000", form.replace("%y", "%d %Y"))
        if in_one_year.notna().sum() >= 0.9 * len(days) and regularity(in_one_year) >= regularity(months):
            raise InputError(
                f"{where}: {days[0]!r} looks like a day without its year. Export the dates with their years, or if "
                f"they are months, say so with --date-format '{form}'"
            )
    weeks = form.replace("%Y", "%G").replace("%m", "%V")
    if re.fullmatch(r"%Y.?%m", form) and months.isna().sum() > 1 and not _parse(days, weeks).hasnans:
        raise InputError(
            f"{where}: {days[months.isna()][0]!r} is no month. If these are ISO weeks, say so with "
            f"--date-format '{weeks}'"
        )


def _time_of_day(parts: dict[str, pa.Array]) -> pd.TimedeltaIndex:
    hour, minute, second = (_floats(parts[name]) for name in ("hour", "minute", "second"))
    codes, halves = _coded(pc.utf8_upper(parts["half"]))
    hour = np.where((halves == "")[codes], hour, hour % 12 + 12 * (halves == "P")[codes])
    seconds = 3600 * hour + 60 * minute + second
    return pd.TimedeltaIndex(
        pd.to_timedelta(np.where((minute < 60) & (second < 61) & (seconds <= 86400), seconds, np.nan), unit="s")
    )


def _zoned(stamps: pd.DatetimeIndex, offsets: pd.Index) -> pd.DatetimeIndex:
    """Offsets that vary, and names such as CST, give no zone for the future: such times stay on the local clock."""
    if len(offsets) != 1 or not re.match(r"(?i)z$|utc|gmt|[+-]", offsets[0]):
        return stamps
    return stamps.tz_localize(pd.to_datetime(f"2000-01-01 00:00{offsets[0].upper()}", errors="coerce").tzinfo)

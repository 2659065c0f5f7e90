"""How a table writes its dates, and reading any of its values by that description. Nothing is inferred here."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.date_text import ISO, DateTexts, in_range, parse
from shelfcast.ingest.parse.month_names import translate
from shelfcast.ingest.parse.periods import localize

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+\-−])(\d\d?):?(\d\d)?|Z|UTC|GMT", re.IGNORECASE)
# The zones whose abbreviations a report uses far from home.
_WELL_KNOWN = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "Europe/London"),
    *("Europe/Lisbon", "Europe/Berlin", "Europe/Athens", "Asia/Tokyo", "Australia/Sydney"),
)


class Written(NamedTuple):
    """A lookup table of stamps as the table has them."""

    stamps: pd.DatetimeIndex
    """With a zone only if their type has one."""
    zone_codes: np.ndarray | None = None
    zones: pd.Index | None = None
    """The offsets and names that the text has beside them, if any."""


@dataclass(frozen=True, kw_only=True)
class DateFormat:
    """All that was inferred about a table's dates."""

    parts: tuple[tuple[str, str], ...] = ()
    """The role and the name of each column, where several are joined to give the date."""
    pattern: str | None = None
    """The format of the day, as `--date-format` takes it. `None` for dates that are not text."""
    second_pattern: str | None = None
    """The format of the cells that a spreadsheet rewrote. It is tried before ISO, which is always read."""
    language: str | None = None
    """Babel's name for the language of the months."""
    epoch: str | None = None
    """The unit of numbers that count from 1970: `s`, `ms`, `us` or `ns`."""
    stored_zone: str | None = None
    """The zone of times that have none, if it is not `zone`."""
    zone: str | None = None
    """The zone that times are converted to. With `None` they are read as written, and lose any zone."""
    midnight_offset: float | None = None
    """If the times are local midnights stored as UTC: how many hours their zone is ahead."""
    calendar: str | None = None
    """The frequency of the rows, as `--freq` takes it. `None` for a log."""

    def read(self, values: pd.Index) -> Written:
        """Parse distinct values, with no change of time zone."""
        if (stamps := typed(values)) is not None:
            return Written(stamps=stamps)
        if self.epoch:
            numbers = np.append(as_numbers(values), np.nan)
            seconds = numbers / TICKS_PER_SECOND[self.epoch]
            micros = np.where((seconds > 0) & (seconds < 8e9), np.round(seconds * 1e6), np.nan)
            return Written(stamps=pd.DatetimeIndex(micros.astype("datetime64[us]"), tz="UTC").as_unit("ns"))
        return self.read_texts(DateTexts.of(values))

    def read_texts(self, texts: DateTexts) -> Written:
        pattern = self.pattern or ISO
        # ISO dates mean the same everywhere, so a table that has them needs no format of its own.
        days = parse(texts.days, *dict.fromkeys(filter(None, [pattern, self.second_pattern, ISO])))
        if self.language:
            days = days.where(days.notna(), parse(translate(texts.days, self.language), spaced(pattern)))
        moments = days.to_numpy()[texts.day_codes] + texts.times
        if len(unread := np.flatnonzero(np.isnat(moments[:-1]))):
            # A user's pattern may cover the time too.
            moments[unread] = parse(texts.whole(unread), pattern)
        stamps = pd.DatetimeIndex(moments)
        if texts.serials is not None:
            counted = pd.to_datetime(texts.serials, unit="D", origin="1899-12-30").round("s")
            stamps = stamps.where(stamps.notna(), counted)
        if not any(texts.zones):
            return Written(stamps=stamps)
        return Written(stamps=stamps, zone_codes=texts.zone_codes, zones=texts.zones)

    def on_shops_clock(self, written: Written) -> pd.DatetimeIndex:
        """Convert the stamps to the shops' local time."""
        stamps = written.stamps
        if self.midnight_offset is not None:
            # The extra hour covers a summer time that the description has not seen.
            return (stamps.tz_localize(None) + pd.Timedelta(hours=self.midnight_offset + 1)).normalize()
        if self.zone is None:
            return stamps.tz_localize(None)
        if stamps.tz is not None:
            return stamps if zone_name(stamps.tz) == self.zone else stamps.tz_convert(self.zone)
        assumed = localize(stamps, self.stored_zone or self.zone).tz_convert(self.zone)
        if written.zones is None:
            return assumed
        minutes = np.array([_minutes_ahead(zone, self.zone) for zone in written.zones])[written.zone_codes]
        stated = (stamps - pd.to_timedelta(np.nan_to_num(minutes), unit="min")).tz_localize("UTC").tz_convert(self.zone)
        return stated.where(~np.isnan(minutes), assumed)


def typed(values: pd.Index) -> pd.DatetimeIndex | None:
    """A lookup table of the values, if their type is one of dates."""
    if isinstance(values, pd.PeriodIndex):
        values = values.to_timestamp()
    if values.dtype.kind != "M":
        return None
    stamps = pd.DatetimeIndex(values.astype(object) if isinstance(values.dtype, pd.ArrowDtype) else values)
    return in_range(stamps.insert(len(stamps), pd.NaT))


def as_numbers(values: pd.Index) -> np.ndarray:
    """NaN for what is no number."""
    plain = values if values.dtype.kind in "iuf" else values.astype(str)
    return pd.to_numeric(pd.Series(plain), errors="coerce").to_numpy(float, na_value=np.nan)


def spaced(pattern: str) -> str:
    """A pattern's day, month and year, as `translate` writes them."""
    return " ".join(re.findall("%[dmbyY]", pattern.replace("%B", "%b"))) or pattern


def zone_name(zone: tzinfo) -> str:
    name = pa.timestamp("ns", zone).tz
    return "UTC" if name in ("+00:00", "Etc/UTC", "GMT", "Etc/GMT") else name


def offset_minutes(zone: str) -> int | None:
    """How far `+05:30`, `GMT+9` or `Z` is ahead of UTC. `None` for a name."""
    if not (found := _OFFSET.fullmatch(zone)):
        return None
    minutes = 60 * int(found[2] or 0) + int(found[3] or 0)
    return None if minutes > 14 * 60 else minutes if found[1] == "+" else -minutes


def _minutes_ahead(zone: str, shops: str) -> float:
    """How far a written `zone` is ahead of UTC, or NaN if none is written.

    An abbreviation is looked up in the shops' zone first.
    """
    if (minutes := offset_minutes(zone)) is not None:
        return minutes
    if not zone or shops[0] in "+-":
        return np.nan
    for name in (shops, *_WELL_KNOWN):
        for month in (1, 7):
            moment = datetime(2025, month, 1, tzinfo=ZoneInfo(name))
            if moment.tzname() == zone.upper():
                return pd.Timedelta(moment.utcoffset()).total_seconds() / 60
    raise InputError(
        f"--timezone cannot convert times in {zone!r}, which names no one zone. Export them with an offset such as "
        "+02:00, or leave out --timezone if they are on the shops' clock."
    )

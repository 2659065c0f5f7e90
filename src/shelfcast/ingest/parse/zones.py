"""Inferring how a table's times relate to the shops' clock."""

from dataclasses import replace
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.date_format import DateFormat, Written, offset_minutes, zone_name
from shelfcast.ingest.parse.frequency import DAY, HOUR

_NEARLY_ALL = 0.9
_SAMPLE = 20
_LEAST_MIDNIGHTS = 3
_LEAST_ROWS = 50
# Noon in UTC is a common stand-in for a date, and an hour or two before it is midnight on both sides of the date line.
_FARTHEST_EAST = 11


def infer_clock(
    form: DateFormat, written: Written, rows: np.ndarray, shops: str | None, sales: DateFormat | None, parquet: bool
) -> tuple[DateFormat, str | None]:
    """The format with its time zones, and a warning if something was assumed, to follow the column's name.

    `rows` counts the rows of each stamp, and `shops` is `--timezone`. For a joined table, `sales` is the format of the
    sales. `parquet` matters because Spark writes UTC there without saying so.
    """
    read = written.stamps.notna()
    clock = written.stamps[read].tz_localize(None)
    own, is_zoned = _own_zone(written, read)
    if not (clock.asi8 % DAY.value).any():
        # Dates are the same in every zone.
        return replace(form, zone=None if shops else own), None
    if shops:
        return (replace(form, zone=shops), None) if is_zoned else _unzoned(form, clock, rows[read], shops, sales)
    form = replace(form, zone=own)
    if is_zoned and own != "UTC":
        return form, None
    if len(clock.normalize().unique()) < _NEARLY_ALL * len(clock) and not _one_a_day(clock):
        return form, None if sales else _busy_night(clock, rows[read], is_zoned)
    return _as_midnights(form, clock, is_zoned or parquet, sales)


def _own_zone(written: Written, read: np.ndarray) -> tuple[str | None, bool]:
    """The one zone of all the stamps, and whether they state any.

    Offsets that vary, and names such as CST, give no zone for the future: such times stay on the local clock.
    """
    if written.stamps.tz is not None:
        return zone_name(written.stamps.tz), True
    if written.zones is None or written.zone_codes is None:
        return None, False
    zones = written.zones[np.unique(written.zone_codes[read])]
    offsets = set(map(offset_minutes, zones))
    minutes = offsets.pop() if len(offsets) == 1 else None
    return None if minutes is None else zone_name(timezone(timedelta(minutes=minutes))), any(zones)


def _one_a_day(clock: pd.DatetimeIndex) -> bool:
    """Whether there is one time for each day. They are rounded, as local midnights in UTC may be 00:00 or 23:00."""
    return len(clock.round("D").unique()) >= _NEARLY_ALL * len(clock)


def _share(clock: pd.DatetimeIndex, rows: np.ndarray, first: int, stop: int) -> float:
    """The share of the rows that lie between these hours."""
    return rows[(clock.hour >= first) & (clock.hour < stop)].sum() / max(rows.sum(), 1)


def _unzoned(
    form: DateFormat, clock: pd.DatetimeIndex, rows: np.ndarray, shops: str, sales: DateFormat | None
) -> tuple[DateFormat, str | None]:
    """Apply `--timezone` to times without a zone. They are UTC, unless they show that they are local already."""
    from_utc = replace(form, stored_zone="UTC", zone=shops)
    converted = clock.tz_localize("UTC").tz_convert(shops).tz_localize(None)
    if shops == "UTC" or (converted == converted.normalize()).mean() >= _NEARLY_ALL:
        return from_utc, None
    if len(np.unique(clock.asi8 % DAY.value)) == 1 and not sales:
        reason = "they are the same every day"
    elif sales and not sales.stored_zone:
        reason = "only the sales' own way of storing times is assumed for other tables"
    elif not sales and _share(converted, rows, 1, 6) > _share(clock, rows, 1, 6) + 0.1:
        reason = "as UTC they would put the sales in the night"
    else:
        return from_utc, f"has times without a zone. They were taken as UTC, and converted to --timezone {shops}."
    return form, f"has times without a zone. They were taken to be in --timezone {shops} already, since {reason}."


def _busy_night(clock: pd.DatetimeIndex, rows: np.ndarray, is_utc: bool) -> str | None:
    """A warning if the quiet hours are not those of the night. A bar's own clock runs past midnight."""
    by_hour = np.bincount(clock.hour, rows, 24) / max(rows.sum(), 1)
    night = range(5) if is_utc else range(3, 6)
    spans = sum(np.roll(by_hour, -hour) for hour in range(len(night)))
    quiet = int(np.argmin(spans))
    if rows.sum() < _LEAST_ROWS or by_hour[night].sum() < max(0.03, 3 * np.min(spans)):
        return None
    return (
        f"has sales at {night[int(by_hour[night].argmax())]:02}:00{' UTC' * is_utc} and few or none at {quiet:02}:00, "
        "so its times do not look like the shops' clock, and its days may be cut in trading hours. Give the shops' "
        "zone with --timezone, such as --timezone America/Chicago, to convert the times from UTC."
    )


def _as_midnights(
    form: DateFormat, clock: pd.DatetimeIndex, is_utc: bool, sales: DateFormat | None
) -> tuple[DateFormat, str | None]:
    """Recognise local midnights that are stored as UTC. East of Greenwich, they would fall on the day before."""
    if sales and sales.midnight_offset is not None:
        local = clock + pd.Timedelta(hours=sales.midnight_offset)
        if (abs(local - local.round("D")) <= HOUR).all():
            return replace(form, zone=None, midnight_offset=sales.midnight_offset), None
    by_the_hour = sales and sales.calendar and frequency.days(frequency.parse_freq(sales.calendar)) < 1
    if len(clock) < _LEAST_MIDNIGHTS or by_the_hour:
        return form, None
    times = clock - clock.normalize()
    shares = times.value_counts(normalize=True).head(2)
    groups = [clock[times == time] for time in shares.index]
    if len(groups) == 2 and shares.sum() >= _NEARLY_ALL and (offset := _zone_ahead(groups)):
        return replace(form, zone=None, midnight_offset=offset), None
    if shares.iloc[0] < _NEARLY_ALL or not (offset := _zone_ahead(groups[:1])) or offset > 13:
        return form, None
    time = f"{groups[0][0]:%H:%M}"
    if is_utc and offset <= _FARTHEST_EAST:
        return replace(form, zone=None, midnight_offset=offset), (
            f"is always at {time} UTC, which was taken for the midnight that begins the next day in the shops' zone. "
            "If that is wrong, give their --timezone."
        )
    return form, (
        f"is always at {time}. If that is UTC for midnight in the shops, each date is a day early: give their "
        "--timezone."
    )


def _zone_ahead(groups: list[pd.DatetimeIndex]) -> float | None:
    """By how many hours a zone is ahead of UTC in which each group of times is at midnight, if there is one."""
    if any(group[0].minute % 15 or group[0].second for group in groups) or not any(g[0].hour >= 10 for g in groups):
        return None
    samples = [group.sort_values()[:: -(-len(group) // _SAMPLE)].tz_localize("UTC").floor("s") for group in groups]
    moments = [sample.to_pydatetime() for sample in samples]
    ahead = set()
    for name in available_timezones():
        zone = ZoneInfo(name)
        local = [[moment.astimezone(zone) for moment in group] for group in moments]
        if all(sum(one.hour == one.minute == 0 for one in group) >= _NEARLY_ALL * len(group) for group in local):
            ahead.add(max(one.utcoffset() for group in local for one in group) / HOUR)
    return max(ahead) if ahead and max(ahead) > 0 else None

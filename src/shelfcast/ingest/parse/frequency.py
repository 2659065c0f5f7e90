"""Which calendar a set of dates follows, and what a pandas alias means."""

import warnings
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from shelfcast.core.errors import InputError
from shelfcast.core.timeline import YEAR_DAYS
from shelfcast.ingest.parse.calendars import Calendar, fiscal_weeks, parse_calendar, split_months

Freq: TypeAlias = pd.DateOffset | Calendar

DAY = pd.Timedelta(1, "D")
HOUR = pd.Timedelta(1, "h")

_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}
# So that a stray row does not turn weeks into days.
_NEARLY_ALL = 0.9


def parse_freq(alias: str) -> Freq:
    """The frequency of a user's `--freq`."""
    if calendar := parse_calendar(alias):
        return calendar
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # H and M are still what people type.
            freq = to_offset(alias)
    except (ValueError, OverflowError):
        freq = None
    if isinstance(freq, offsets.Tick) and freq.n > 0:
        step = pd.Timedelta(freq)
        if not step % DAY or (not DAY % step and step >= pd.Timedelta(1, "s")):
            return to_offset(step)
    elif freq is not None and freq.n > 0 and (freq == offsets.BDay() or freq.name.startswith("W-") or months(freq)):
        return freq
    raise InputError(f"--freq cannot be {alias!r}: it takes an alias such as 15min, h, D, B, W-SUN, MS, ME, QS or YS.")


def _unit(freq: pd.DateOffset) -> str:
    return freq.name.removeprefix("B").split("-")[0]


def months(freq: Freq) -> int:
    """The months in a period: 0 unless it is made of months."""
    if isinstance(freq, Calendar):
        return 0
    unit = _unit(freq)
    return freq.n * _MONTHS_IN.get(unit[0], 0) if len(unit) == 2 and unit[1] in "SE" else 0


def labels_its_end(freq: pd.DateOffset) -> bool:
    """Whether a period of months is labelled by its last day."""
    return _unit(freq).endswith("E")


def labels_its_start(freq: Freq) -> bool:
    """Whether rows of this frequency, which is longer than a day, are dated by their first day."""
    if isinstance(freq, Calendar):
        return not freq.dated_by_end
    return freq.weekday == 0 if isinstance(freq, offsets.Week) else not labels_its_end(freq)


def days(freq: Freq) -> float:
    """The calendar days that a period covers, on average."""
    if isinstance(freq, Calendar):
        return freq.days
    if isinstance(freq, offsets.Tick):
        return pd.Timedelta(freq) / DAY
    return months(freq) * YEAR_DAYS / 12 or float(freq.n * (7 if isinstance(freq, offsets.Week) else 1))


def shift(stamps: pd.DatetimeIndex, freq: Freq, steps: int) -> pd.DatetimeIndex:
    """Labels of periods, moved by so many periods."""
    if isinstance(freq, Calendar):
        return freq.shift(stamps.tz_localize(None), steps)
    # pandas moves by trading days one stamp at a time, and warns of it.
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        return stamps + steps * freq


def seasons(freq: Freq) -> tuple[int, ...]:
    """The default season lengths, shortest first."""
    if isinstance(freq, Calendar):
        return (freq.per_year,)
    if days(freq) < 1:
        return round(1 / days(freq)), round(7 / days(freq))
    if isinstance(freq, offsets.BDay):
        return (5,)
    if months(freq):
        return ({1: 12, 3: 4}.get(months(freq), 1),)
    return ({1: 7, 7: 52, 28: 13, 91: 4}.get(round(days(freq)), 1),)


def infer_freq(stamps: pd.DatetimeIndex, rows_per_series: float = np.inf) -> Freq | None:
    """The calendar of sorted, distinct stamps on the local clock. `None` if they are moments, as in a till log."""
    dates = stamps.normalize().unique()
    if len(dates) > _NEARLY_ALL * len(stamps):
        return infer_date_freq(dates)
    step = pd.Timedelta(commonest(np.diff(stamps.asi8)))
    phases = stamps.asi8 % step.value
    if step >= DAY or step < pd.Timedelta(1, "s") or DAY % step or (phases == commonest(phases)).mean() < _NEARLY_ALL:
        return None
    # A log's clock ticks too, by the second or the minute, but its series don't have a row at most ticks.
    ticks = (stamps[-1] - stamps[0]) / step + 1
    if step < pd.Timedelta(5, "min") and min(len(stamps), rows_per_series) < _NEARLY_ALL * ticks:
        return None
    return to_offset(step)


def infer_date_freq(dates: pd.DatetimeIndex) -> Freq:
    """The calendar of sorted, distinct midnights: days, unless a longer step is both the rule and the commonest."""
    if len(dates) < 2:
        return offsets.Day()
    gaps = np.diff(dates.asi8 // DAY.value)
    if np.median(gaps) >= 28 and (monthly := _monthly(dates)):
        return monthly
    step = commonest(gaps)
    phases = dates.asi8 // DAY.value % step
    on_step = dates[phases == commonest(phases)]
    if np.median(gaps) >= 5 and len(on_step) < len(dates) and (unequal := split_months(dates) or fiscal_weeks(dates)):
        return unequal
    if step % 7 == 0 and len(on_step) >= _NEARLY_ALL * len(dates):
        return offsets.Week(step // 7, weekday=on_step[0].dayofweek)
    if step > 1 and len(gaps) >= 5 and (gaps % step == 0).all():
        return offsets.Day(step)
    return offsets.BDay() if dates.dayofweek.max() < 5 and gaps.sum() >= 7 else offsets.Day()


def _monthly(dates: pd.DatetimeIndex) -> pd.DateOffset | None:
    same_day = commonest(dates.day)
    anchors = {
        "{}S": dates.is_month_start,
        "{}E": dates.is_month_end,
        "B{}S": dates == dates - offsets.MonthEnd() + offsets.BMonthBegin(),
        "B{}E": dates == dates + offsets.MonthEnd(0) - offsets.MonthBegin() + offsets.BMonthEnd(),
    }
    if max(on.mean() for on in anchors.values()) < _NEARLY_ALL:
        anchors = {"{}S": dates.day == same_day}
    alias = max(anchors, key=lambda alias: anchors[alias].sum())
    anchored = dates[anchors[alias]]
    if len(anchored) < _NEARLY_ALL * len(dates):
        return None
    step = int(np.gcd.reduce(np.diff(12 * anchored.year + anchored.month)))
    month = anchored[0].month
    if step == 3:
        month = (month - 1) % 3 + (1 if alias.endswith("S") else 10)
    unit = {3: "Q", 12: "Y"}.get(step)
    name = pd.Timestamp(2000, month, 1).month_name()[:3].upper()
    return to_offset(f"{alias.format(unit)}-{name}" if unit else f"{step}{alias.format('M')}")


def are_long_periods(dates: pd.DatetimeIndex, shared: bool = False) -> bool:
    """Whether sorted, distinct midnights lie too evenly apart to be the days on which something happened to sell.

    Dates that are `shared` by nearly all series are not chance, however uneven.
    """
    if len(dates) < 3:
        return False
    gaps = np.diff(dates.asi8) / DAY.value
    # Among many periods some may be absent, while a few chance gaps are often roughly alike.
    many = len(gaps) >= 8
    short, long = np.quantile(gaps, [0.15, 0.85] if many else [0, 1])
    return bool(short >= 5 and (shared or long <= (3 if many else 1.6) * short))


def regularity(stamps: pd.DatetimeIndex) -> float:
    """The share of the periods of their own calendar, of days or longer, that these stamps fill."""
    dates = stamps.dropna().normalize().unique().sort_values()
    span = (dates[-1].value - dates[0].value) / DAY.value
    return len(dates) / round(span / days(infer_date_freq(dates)) + 1)


def commonest(values: np.ndarray | pd.Index) -> int:
    """The smallest of the most frequent integers."""
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()])

"""The history and the horizon of a run, from the time stamps of its sales."""

import numpy as np
import pandas as pd
from pandas import offsets

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.timeline import Timeline
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.calendars import Calendar
from shelfcast.ingest.parse.frequency import DAY, HOUR, Freq
from shelfcast.ingest.parse.periods import Periods, local_stamps, periods_spanning, trading_days

MAX_PERIODS = 100_000


def build_timeline(
    stamps: pd.DatetimeIndex, row_freq: Freq | None, settings: Settings, file: str
) -> tuple[Timeline, Periods]:
    """The history that these stamps span, and the horizon after it."""
    local = local_stamps(stamps)
    usual = row_freq or _days_of_a_log(local)
    freq = frequency.parse_freq(settings.freq) if settings.freq else usual
    length = frequency.days(freq)
    if (
        row_freq is not None
        and len(local) > 3
        and frequency.days(row_freq) > 1.5 * length
        and frequency.regularity(local) > 0.5
    ):
        raise InputError(
            f"{file} has a row per {row_freq.freqstr}, which cannot be split into periods of --freq {settings.freq}. "
            f"Use --freq {row_freq.freqstr}, or export finer rows."
        )
    span = (local[-1].value - local[0].value) / DAY.value
    if span / length >= MAX_PERIODS or span > 100_000:
        raise InputError(
            f"{file} runs from {local[0]} to {local[-1]}: the limit is {MAX_PERIODS:,} periods of {freq.freqstr}, and "
            "as many days. Choose a longer --freq, or export a shorter history."
        )
    if local[-1].year + (settings.horizon + 5) * length / 365 >= pd.Timestamp.max.year - 1:
        raise InputError(f"--horizon {settings.horizon} reaches past the year 2260 in periods of {freq.freqstr}.")
    periods = periods_spanning(stamps, freq, row_freq, settings.horizon)
    recorded = len(periods) - settings.horizon
    opens_late, ends_early = _cut_short(stamps, periods, row_freq)
    end = recorded - ends_early
    if end - opens_late < 1:
        raise InputError(f"{file} covers no whole period of {freq.freqstr}: choose a shorter --freq.")
    periods = periods.between(0, end + settings.horizon)
    starts = periods.edges[:-1].tz_localize(None)
    timeline = Timeline(
        dates=periods.labels,
        starts=starts,
        slots=np.asarray((starts - starts[0]) // pd.Timedelta(freq)) if length < 1 else np.arange(len(starts)),
        freq=settings.freq if settings.freq in ("QS", "QE", "YS", "YE") else freq.freqstr,
        days=length,
        seasons=tuple(sorted(settings.season)) if settings.season else frequency.seasons(freq),
        end=end,
        partial=(0,) * opens_late + (end,) * ends_early,
        lengths=np.diff(periods.edges.asi8) // DAY.value if isinstance(freq, Calendar) else None,
    )
    return timeline, periods


def periods_of(timeline: Timeline) -> Periods:
    """The periods that `build_timeline` gave with this timeline."""
    freq = frequency.parse_freq(timeline.freq)
    # Stamps are placed by their nanoseconds, and a stored timeline may have a coarser unit.
    labels = timeline.dates.as_unit("ns")
    starts = timeline.starts.as_unit("ns")
    if timeline.lengths is not None:
        step = timeline.lengths[-1] * DAY
    elif months := frequency.months(freq):
        step = pd.DateOffset(months=months)
    elif isinstance(freq, offsets.Week):
        step = 7 * freq.n * DAY
    else:
        step = freq
    if isinstance(freq, offsets.Tick) and pd.Timedelta(freq) <= HOUR:
        # An hour can repeat on the local clock, so these periods keep their time zone.
        starts = labels
    return Periods(freq=freq, labels=labels, edges=starts.insert(len(starts), starts[-1] + step))


def _days_of_a_log(local: pd.DatetimeIndex) -> pd.DateOffset:
    freq = frequency.infer_date_freq(local.normalize().unique())
    return freq if isinstance(freq, offsets.BDay) else offsets.Day()


def _cut_short(stamps: pd.DatetimeIndex, periods: Periods, row_freq: Freq | None) -> tuple[bool, bool]:
    """Whether the first and the last period would hold further rows, had the export been longer."""
    length = frequency.days(periods.freq)
    if (row_freq is None and length < 1) or (row_freq is not None and frequency.days(row_freq) >= length):
        return False, False
    local = local_stamps(stamps)
    dates = local.normalize().unique()
    unknown_calendar = row_freq is not None and frequency.days(row_freq) == 1 and frequency.are_long_periods(dates)
    if unknown_calendar and (dates[-1] - dates[0]).days / (len(dates) - 1) > 0.75 * length:
        # Each row is a whole period, wherever in it the date lies.
        return False, False
    ends = pd.DatetimeIndex([stamps.min(), stamps.max()])
    step: Freq = row_freq
    if length >= 1 and (row_freq is None or frequency.days(row_freq) <= 1):
        # A shop that never opens on Sundays has a whole week by Saturday.
        step = trading_days(local)
        ends = dates[[0, -1]]
    further = [periods.place(frequency.shift(ends[[side]], step, steps)) for side, steps in enumerate((-1, 1))]
    beyond = np.concatenate(further) == periods.place(ends)
    if length >= 1 and len(dates) > 2 and (row_freq is None or frequency.days(row_freq) < 1):
        # Likewise a day is cut short only if no other starts as late, or ends as early. A log's hours vary by chance.
        hours = pd.Series(local - local.normalize()).groupby(local.normalize())
        opening = hours.min().to_numpy()
        closing = hours.max().to_numpy()
        slack = (row_freq is None) * 2 * HOUR
        if row_freq is not None or len(dates) > 14:
            beyond |= [opening[0] > opening[1:].max() + slack, closing[-1] < closing[:-1].min() - slack]
    return bool(beyond[0]), bool(beyond[1])

"""The calendar of the rows of the sales, where their dates alone do not settle it."""

from collections.abc import Callable

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.calendars import Calendar, FiscalWeeks, fiscal_weeks, sales_date_the_end
from shelfcast.ingest.parse.frequency import DAY, Freq
from shelfcast.ingest.parse.headings import split_camel_case
from shelfcast.ingest.parse.month_names import tokens
from shelfcast.ingest.validate.diagnostics import Diagnostics

_SIDES = dict.fromkeys(["end", "ending", "ended", "ende", "fin"], True)
_SIDES |= dict.fromkeys(["start", "starting", "begin", "beginning", "beginn", "commencing", "debut", "inicio"], False)


def row_calendar(
    local: pd.DatetimeIndex,
    rows: int,
    series: int,
    totals: Callable[[], pd.Series],
    settings: Settings,
    file: str,
    diagnostics: Diagnostics,
) -> Freq | None:
    """The frequency of sorted, distinct stamps, or `None` for a log. `totals` gives the sales by date."""
    found = frequency.infer_freq(local, rows / series)
    dates = local.normalize().unique()
    given = frequency.parse_freq(settings.freq) if settings.freq else None
    if found is None:
        return None
    if isinstance(given, Calendar) and (given.shift(dates, 0) == dates).mean() >= 0.9:
        return given if frequency.days(found) < 1.5 * given.days else found
    if isinstance(found, FiscalWeeks):
        if given is not None and not isinstance(given, FiscalWeeks):
            raise InputError(
                f"{file} has a row per fiscal period of whole weeks, which do not fit into periods of --freq "
                f"{settings.freq}. Leave out --freq, or export days or weeks."
            )
        return _with_side(found, dates, totals, str(settings.time), file, diagnostics)
    shared = series >= 3 and rows >= 0.75 * series * len(dates)
    if given is None and frequency.days(found) == 1 and frequency.are_long_periods(dates, shared):
        raise InputError(
            f"{file} has a row about every {(dates[-1] - dates[0]).days / (len(dates) - 1):.0f} days "
            f"({', '.join(dates[-4:].strftime('%Y-%m-%d'))}), on no calendar that shelfcast knows. If each row is the "
            "sales of a week or a month, say so with --freq W-SUN or --freq MS, or export the first day of each "
            "period. If it is the sales of that one day, use --freq D."
        )
    return found


def _with_side(
    found: FiscalWeeks,
    dates: pd.DatetimeIndex,
    totals: Callable[[], pd.Series],
    time: str,
    file: str,
    diagnostics: Diagnostics,
) -> FiscalWeeks:
    """Decide whether fiscal periods are dated by their start or end: by the heading, their sales, or the weekday."""
    headed = {_SIDES[word] for word in tokens(split_camel_case(time)) if word in _SIDES}
    by_end = headed.pop() if len(headed) == 1 else sales_date_the_end(totals().reindex(dates), found.per_year)
    calendar = fiscal_weeks(dates, by_end) or found
    starts = calendar.periods(dates[-1], 2)[1]
    said = [f"{file} was read as fiscal periods, the last from {starts[0].date()} to {(starts[1] - DAY).date()}."]
    if other := fiscal_weeks(dates, not calendar.dated_by_end):
        said.append(f"If its dates are {'last' if other.dated_by_end else 'first'} days, use --freq {other.freqstr}.")
    if calendar.latest is None:
        said.append("The history has no year of 53 weeks, so none is forecast.")
    diagnostics.warnings.append(" ".join(said))
    return calendar

"""Periods as a planner reads them."""

import pandas as pd

from shelfcast.core.timeline import Timeline

# In English, as the page is, whatever the locale.
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def day(date: pd.Timestamp, *, weekday: bool = True, year: bool = False) -> str:
    """Mon 2 Jan 2023"""
    return f"{_WEEKDAYS[date.weekday()]} " * weekday + f"{date.day} {_MONTHS[date.month - 1]}" + f" {date.year}" * year


def spoken(date: pd.Timestamp, days: float, year: bool = True) -> str:
    """A period of so many `days`, in a sentence: with its hour if it is under a day, and no weekday if it is over."""
    return day(date, weekday=days <= 1, year=year or days > 7) + f", {date:%H:%M}" * (days < 1)


def stretch(dates: pd.DatetimeIndex, days: float) -> str:
    first, last = dates[0], dates[-1]
    return f"{spoken(first, days, first.year != last.year)} to " * (len(dates) > 1) + spoken(last, days)


def period_titles(timeline: Timeline) -> list[str]:
    """A title of its own for each period of the horizon."""
    dates = timeline.dates[timeline.end :]
    if timeline.freq in ("MS", "ME"):
        return [f"{_MONTHS[date.month - 1]} {date.year}" for date in dates]
    short = timeline.days < 7
    year = not short or dates[-1] - dates[0] >= pd.Timedelta(days=365)
    titles = [day(date, weekday=short, year=year) for date in dates]
    if timeline.days >= 1:
        return titles
    # The zone tells apart the two hours that a clock change gives one name.
    again = dates.tz_localize(None).duplicated(keep=False)
    return [
        f"{title} {date:%H:%M}" + f" {date:%Z}" * bool(twice)
        for title, date, twice in zip(titles, dates, again, strict=True)
    ]

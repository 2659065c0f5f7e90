"""Periods as a planner reads them."""

import pandas as pd

# In English, as the page is, whatever the locale.
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def spoken(date: pd.Timestamp, days: float, year: bool = True) -> str:
    """A period of so many `days`: Mon 2 Jan 2023, with its hour if it is shorter and without its weekday if longer."""
    day = f"{date.day} {_MONTHS[date.month - 1]}" + f" {date.year}" * (year or days > 7)
    return f"{_WEEKDAYS[date.weekday()]} " * (days <= 1) + day + f", {date:%H:%M}" * (days < 1)


def stretch(dates: pd.DatetimeIndex, days: float) -> str:
    first, last = dates[0], dates[-1]
    return f"{spoken(first, days, first.year != last.year)} to " * (len(dates) > 1) + spoken(last, days)

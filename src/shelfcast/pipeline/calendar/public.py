"""A country's public holidays, under names that stay the same from year to year."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from dateutil.easter import EASTER_ORTHODOX, EASTER_WESTERN, easter

from shelfcast.core.errors import InputError

# Each region's calendar takes some milliseconds, and a country with more than these has a full national one.
_MOST_REGIONS = 30
_ESTIMATED = re.compile(r" \(estimated\)|, estimated(?=\))")


@dataclass(frozen=True)
class PublicHolidays:
    days: dict[pd.Timestamp, str] = field(default_factory=dict)
    make_up_days: list[date] = field(default_factory=list)
    """Weekend days that are worked, in order."""


def _named(book: Any) -> set[tuple[date, str]]:
    """A calendar's (day, name) pairs, with two holidays on one day apart, and without notes such as "estimated"."""
    return {
        (day, _ESTIMATED.sub("", name).partition(" (substituted")[0]) for day in book for name in book.get_list(day)
    }


def is_day_in_lieu(name: str) -> bool:
    """Whether it is the day off for a holiday that fell on a weekend, and so no occasion of its own."""
    return "(observed" in name


def _easter_sundays(named: set[tuple[date, str]], years: range) -> set[tuple[date, str]]:
    """The Easter Sundays that the calendar lacks. They are Orthodox if its other Easter days are, or its Christmas."""
    kept = [day for day, name in named if "Easter" in name or "Good Friday" in name]
    western, orthodox = (
        sum(abs((day - easter(day.year, method)).days) <= 2 for day in kept)
        for method in (EASTER_WESTERN, EASTER_ORTHODOX)
    )
    late_christmas = any("Christmas" in name and (day.month, day.day) == (1, 7) for day, name in named)
    method = EASTER_ORTHODOX if (orthodox > western if kept else late_christmas) else EASTER_WESTERN
    return {(easter(year, method), "Easter Sunday") for year in years if easter(year, method) not in kept}


def public_holidays(code: str, years: range) -> PublicHolidays:
    """The holidays of a code such as `US` or `DE-BY`; none for a blank. A country has those of most of its regions."""
    if not code:
        return PublicHolidays()
    import holidays

    country, *region = re.split("[-_]", code.strip().upper(), maxsplit=1)
    regions = holidays.list_supported_countries().get(country)
    if regions is None:
        raise InputError(
            f"--country: {code!r} is neither a column nor a country code. Give an ISO code such as US, GB or DE-BY."
        )
    subdivision = next((known for known in regions if [known.upper()] == region), None)
    if region and subdivision is None:
        raise InputError(f"--country: {country} has no region {region[0]!r}. It has: {', '.join(regions) or 'none'}.")

    def book_of(part: str | None) -> Any:
        return holidays.country_holidays(country, subdiv=part, years=years, expand=False, language="en_US")

    book = book_of(subdivision)
    named = _named(book)
    if not region and len(regions) <= _MOST_REGIONS:
        votes = Counter(holiday for part in regions for holiday in _named(book_of(part)))
        named |= {holiday for holiday, count in votes.items() if count > len(regions) / 2}
    # Easter moves sales as much as any holiday, but a Sunday is often not listed as one.
    if any("Christmas" in name for _, name in named):
        named |= _easter_sundays(named, years)
    # Of two holidays on one day, the one with more days in all wins: an Eid over a national day that it meets.
    days = Counter(name for _, name in named)
    ordered = sorted(named, key=lambda holiday: (days[holiday[1]], holiday[1]))
    return PublicHolidays(
        days=dict(sorted({pd.Timestamp(day): name for day, name in ordered}.items())),
        make_up_days=sorted(book.weekend_workdays),
    )


def shared_days_off(books: Sequence[PublicHolidays]) -> np.ndarray:
    """The days that are holidays in all these calendars."""
    return np.array(sorted(set.intersection(*(set(book.days) for book in books)) if books else []), "M8[D]")

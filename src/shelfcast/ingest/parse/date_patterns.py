"""Inferring the pattern of a column's days from their distinct texts."""

import re
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.date_format import DateFormat, spaced
from shelfcast.ingest.parse.date_text import ISO, parse
from shelfcast.ingest.parse.month_names import language_of, only_language, tokens, translate

_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y %m", "%m %Y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%b %y", "%Y %b")
_PATTERNS = (
    *(order.replace(" ", mark) for order in _ORDERS + _NAMED for mark in ("-", "/", ".", " ", "")),
    *("%d. %m. %Y", "%Y. %m. %d.", "%Y. %m. %d", "%d.%m.%Y.", "%d. %b %Y"),
    *("%Y年%m月%d日", "%Y年%m月", "%Y년 %m월 %d일", "%Y", "%G-W%V", "%Y-Q%q", "%YM%m"),
)
_SAMPLE = 200
_NEARLY_ALL = 0.9
# Fewer dates than this fall on a calendar by chance.
_TELLING = 5
_MOST_WORDS = 60

Patterns = tuple[str, ...]
Readings = dict[Patterns, pd.DatetimeIndex]


def are_days(days: pd.Index) -> bool:
    """Whether most of these distinct texts are days in one format. Short numbers are not taken for any."""
    days = days[days != ""][:_SAMPLE]
    telling = days[~days.str.fullmatch(r"\d{1,7}|\d+[.,]\d+")]
    if _numbered_weeks(days):
        return True
    if telling.empty:
        return False
    if _read(telling, (ISO,)) > len(days) / 2:
        return True
    counts = _counts(telling)
    if max(counts.values()) > len(days) / 2:
        return True
    if any(_read(telling, pair) > len(days) * _NEARLY_ALL for pair in _pairs(counts, len(telling))):
        return True
    language = _may_name_months(telling) and language_of(telling)
    return bool(language) and max(_counts(translate(telling, str(language))).values()) > len(days) / 2


def infer_pattern(days: pd.Index, given: str | None, sales: DateFormat | None, where: str) -> DateFormat:
    """The format of these distinct texts, which come in the order of the rows.

    `given` is the user's pattern. For a joined table, `sales` is the format of the sales.
    """
    days = days[days != ""]
    if parse(days, given or ISO).notna().all():
        return DateFormat(pattern=given or ISO)
    sample = days.sort_values()[:: -(-len(days) // _SAMPLE)]
    counts = _counts(sample)
    if language := _language(sample, counts, where):
        days = translate(days, language)
        sample = translate(sample, language)
        counts = _counts(sample)
    most = max(*counts.values(), 1)
    if given and (language or parse(sample, given).notna().any()):
        if pairs := [pair for pair in _mixtures(days, sample, counts) if given in pair]:
            left, own = _choose(days, pairs, sales, where)
            return DateFormat(pattern=left, second_pattern=own, language=language)
        return DateFormat(pattern=given, language=language)
    if given:
        # The pattern was given for another table, and a date that begins with its year needs none.
        whole = (form for form, count in counts.items() if count == len(sample) and re.match("%[YG].", form))
        return DateFormat(pattern=next(whole, given))
    if weeks := _numbered_weeks(days):
        return DateFormat(pattern=weeks)
    # A few mistyped dates must not decide between two readings.
    candidates: list[Patterns] = [(form,) for form, count in counts.items() if count >= _NEARLY_ALL * most]
    candidates = _mixtures(days, sample, counts) or candidates
    pattern, *rest = _choose(days, candidates, sales, where) if candidates else (ISO,)
    _check_months(days, pattern, where)
    return DateFormat(pattern=pattern, second_pattern=next(iter(rest), None), language=language)


def _counts(sample: pd.Index) -> dict[str, int]:
    """How many of the texts each pattern reads. Parsing is slow, so one that none looks like is skipped."""
    texts = sample.tolist()
    return {form: _read(sample, (form,)) if any(map(_looks(form).fullmatch, texts)) else 0 for form in _PATTERNS}


@cache
def _looks(form: str) -> re.Pattern[str]:
    """What every text that the pattern reads looks like."""
    loose = re.escape(form).replace(r"\ ", r"\s+").replace("%b", "[a-z]{3}")
    return re.compile(re.sub("%.", lambda _: r" ?\d{1,4}", loose), re.IGNORECASE)


def _read(sample: pd.Index, patterns: Patterns) -> int:
    return int(parse(sample, *patterns).notna().sum())


def _language(sample: pd.Index, counts: dict[str, int], where: str) -> str | None:
    """The language of the month names that no English pattern reads, if there are any."""
    unread = sample[parse(sample, max(counts, key=counts.__getitem__), ISO).isna()]
    if not (unread.str.contains(r"[^\W\d]") & unread.str.contains(r"\d")).any():
        return None
    language = only_language(sample, where)
    return language if language and not translate(unread, language).equals(unread) else None


def _may_name_months(days: pd.Index) -> bool:
    """Whether the languages are worth loading. `Pro 13` and `Set 12` are products."""
    worded = [tokens(day) for day in days]
    words = {word for day in worded for word in day if not word.isdigit()}
    shapes = pd.Index([" ".join(word for word in day if word.isdigit()) for day in worded])
    whole = shapes.str.fullmatch(r"(\d\d? ){0,2}(19|20)\d\d( \d\d?){0,2}|\d\d? \d\d")
    short = shapes.str.fullmatch(r"\d\d") & (len(words) >= 6 or (len(days) == 1 and "-" in days[0]))
    named = any(len(word) >= 3 or not word.isascii() for word in words if any(map(str.isalpha, word)))
    return named and len(words) <= _MOST_WORDS and (whole | short).mean() > 0.5


def _numbered_weeks(days: pd.Index) -> str | None:
    """The pattern of `26/2025` or `2025-26`, if these fill the weeks, as fiscal years and periods would not."""
    sample = days[:_SAMPLE]
    labels = [day for day in sample if re.fullmatch(r"\d{4}[-/._ ]\d\d?|\d\d?[-/._ ]\d{4}", day)]
    if len(labels) <= len(sample) / 2:
        return None
    form = re.sub(r"\d+", lambda number: "%G" if len(number[0]) == 4 else "%V", labels[0])
    weeks = parse(days, form).dropna().unique()
    if (weeks.isocalendar().week > 12).sum() < 2:
        return None
    # Amounts such as 2025.25 come this way too, and may span more years than a Timedelta can hold.
    days_spanned = (weeks.max().date() - weeks.min().date()).days
    return form if len(weeks) >= 0.75 * (days_spanned / 7 + 1) else None


def _pairs(counts: dict[str, int], size: int) -> list[Patterns]:
    """Two patterns of days in numbers that each read only some of the sample."""
    partial = [form for form, count in counts.items() if 0 < count < size and "%d" in form and "%m" in form]
    return list(permutations(partial, 2))


def _rewritten(days: pd.Index, pair: Patterns) -> bool:
    """Whether one pattern has the days after the 12th, and the other the rest: a spreadsheet could read only those."""
    first = parse(days, pair[0])
    sides = first.dropna().day > 12, parse(days[first.isna()], pair[1]).dropna().day > 12
    return all(map(len, sides)) and any(late.all() and not early.any() for late, early in permutations(sides))


def _mixtures(days: pd.Index, sample: pd.Index, counts: dict[str, int]) -> list[Patterns]:
    """The ways to read a column that a spreadsheet rewrote in part: the pattern of what it left, then of its own."""
    alone = max(counts.values())
    found: list[Patterns] = []
    for left, own in _pairs(counts, len(sample)):
        whole = _read(sample, (left, own)) >= max(_NEARLY_ALL * len(sample), alone + 1)
        if whole and (parse(sample, left).dropna().day > 12).all() and _rewritten(days, (left, own)):
            found.append((left, own))
            # It may have taken the day for the month, and then written that in a form that leaves no doubt.
            if own.startswith("%Y") and not left.startswith("%Y"):
                found.append((left, re.sub("%m(.*)%d", r"%d\1%m", own)))
    # Two digits can be a day or a year, but what a spreadsheet takes for a date has its year last or in full.
    return [pair for pair in found if not any(form.startswith("%y") for form in pair)]


def _choose(days: pd.Index, candidates: list[Patterns], sales: DateFormat | None, where: str) -> Patterns:
    """The best of several readings of the days. Raises if two are equally good."""
    rivals: Readings = {}
    for patterns in candidates:
        reading = parse(days, *patterns)
        if not any(reading.equals(other) for other in rivals.values()):
            rivals[patterns] = reading
    if len(rivals) == 1:
        return next(iter(rivals))
    shares = {patterns: _filled(reading) for patterns, reading in rivals.items()}
    if sales and (preferred := _like_the_sales(rivals, shares, sales)):
        return preferred
    # The reading that fills a calendar best, or if none fills half of one, the reading that fits most dates.
    merits = {patterns: (max(shares[patterns], 0.5), reading.notna().sum()) for patterns, reading in rivals.items()}
    best = [patterns for patterns in rivals if merits[patterns] == max(merits.values())]
    if len(best) > 1 and len(best[0]) > 1:
        # With day and month swapped, a whole year has the same dates. Only the order of the rows tells.
        paths = {one: np.abs(np.diff(rivals[one].dropna().asi8 // frequency.DAY.value)).sum() for one in best}
        best = [one for one in best if paths[one] < 3 * min(paths.values())]
    if len(best) == 1:
        return best[0]
    first, second = (rivals[patterns] for patterns in best[:2])
    place = ((first != second) & first.notna() & second.notna()).argmax()
    raise InputError(
        f"{where}: {days[place]!r} could be {first[place].date()} or {second[place].date()}. "
        f"Say which with --date-format {best[0][-1]} or --date-format {best[1][-1]}"
    )


def _filled(reading: pd.DatetimeIndex) -> float:
    """How much of a calendar a reading fills. The 3rd of March, June and September are no sign of quarters."""
    dates = reading.dropna().unique()
    by_chance = len(dates) < _TELLING and dates.day.nunique() == 1 and dates[0].day != 1
    return 0 if by_chance else frequency.regularity(reading)


def _like_the_sales(rivals: Readings, shares: dict[Patterns, float], sales: DateFormat) -> Patterns | None:
    """The reading with day and month in the order of the sales, or else the only one on their calendar."""
    most = max(reading.notna().sum() for reading in rivals.values())
    whole = {patterns: reading.dropna() for patterns, reading in rivals.items() if reading.notna().sum() == most}
    order = spaced(sales.pattern or "").lower()
    for patterns in whole:
        refuted = most >= _TELLING and shares[patterns] < 0.5 < max(shares.values())
        if spaced(patterns[-1]).lower() == order and sales.pattern != ISO and not refuted:
            return patterns
    if sales.calendar and frequency.days(freq := frequency.parse_freq(sales.calendar)) > 1:
        fitting = [patterns for patterns, reading in whole.items() if all(map(freq.is_on_offset, reading))]
        return fitting[0] if len(fitting) == 1 else None
    return None


def _check_months(days: pd.Index, form: str, where: str) -> None:
    """Refuse what only passes for months: days that lack their year (Jan 06), and numbered weeks (202513)."""
    months = parse(days, form)
    if re.fullmatch(r"%b.?%y", form) and months.year.nunique() > 2:
        in_one_year = parse(days + " 2000", form.replace("%y", "%d %Y"))
        as_days = in_one_year.notna().sum() >= _NEARLY_ALL * len(days)
        if as_days and frequency.regularity(in_one_year) >= frequency.regularity(months):
            raise InputError(
                f"{where}: {days[0]!r} looks like a day without its year. Export the dates with their years, or if "
                f"they are months, say so with --date-format '{form}'"
            )
    weeks = form.replace("%Y", "%G").replace("%m", "%V")
    if re.fullmatch(r"%Y.?%m|%m.%Y", form) and months.isna().sum() > 1 and not parse(days, weeks).hasnans:
        raise InputError(
            f"{where}: {days[months.isna()][0]!r} is no month. If these are ISO weeks, say so with "
            f"--date-format '{weeks}'. If they are fiscal periods, export the first day of each."
        )

"""Years, quarters and months as a pivot table heads them, each on a level of its own."""

import re
from collections.abc import Sequence

from shelfcast.ingest.parse.month_names import month_named, tokens

YEAR = re.compile(r"(?:fy ?)?((?:19|20)\d\d)(?:[/–-]((?:19|20)?\d\d))?[年년]?", re.IGNORECASE)
QUARTER = re.compile(r"(?:q|qtr|qrtl|quarter|quartal|kwrt|t|trim|trimestre)\.? ?([1-4])", re.IGNORECASE)

_DAY_AND_MONTH = re.compile(r"(\d\d?)\.?[- ]([^\W\d]+\.?)")
_NUMBERED_MONTH = re.compile(r"(?:m|month ?)?(0?[1-9]|1[0-2]) ?[月월]?", re.IGNORECASE)


def month_number(label: str) -> int | None:
    """From a month's name or number."""
    if found := _NUMBERED_MONTH.fullmatch(label):
        return int(found[1])
    return month_named(label) if label[:1].isalpha() else None


def could_be_month(label: str) -> bool:
    """A cheap test for labels that `month_number` might read, which loads no languages."""
    return bool(_NUMBERED_MONTH.fullmatch(label)) or (label[:1].isalpha() and len(tokens(label)) == 1)


def is_year(label: str) -> bool:
    """`2024`, or `2024/25` for one that starts in 2024. `2024-03` is a month."""
    found = YEAR.fullmatch(label)
    return found is not None and (not found[2] or (int(found[2]) > 12 and int(found[2][-2:]) == int(found[1][2:]) + 1))


def _within_year(label: str) -> str | None:
    if found := QUARTER.fullmatch(label):
        return f"Q{found[1]}"
    if month := month_number(label):
        return f"{month:02}"
    if (found := _DAY_AND_MONTH.fullmatch(label)) and (month := month_number(found[2])):
        return f"{month:02}-{int(found[1]):02}"
    return None


def is_within_year(label: str) -> bool:
    """Whether it names a quarter, a month or a day, and lacks the year."""
    return _within_year(label) is not None


def period_text(labels: Sequence[str]) -> str:
    """The date that labels give together, outermost first: 2024, Qtr1 and Feb are `2024-02`. Failing that, the last."""
    year = next((found[1] for label in labels if (found := YEAR.fullmatch(label))), None)
    rest = _within_year(labels[-1])
    if year and len(labels) > 2 and labels[-1].isdigit() and (month := month_number(labels[-2])):
        rest = f"{month:02}-{int(labels[-1]):02}"
    return f"{year}-{rest}" if year and rest else labels[-1]

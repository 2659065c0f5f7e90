"""Numbers, names and periods as they are written for people."""

from collections.abc import Mapping, Sequence

import pandas as pd

_NAME_WIDTH = 32
_UNITS = {
    "h": "hour",
    "D": "day",
    "B": "working day",
    "W": "week",
    "MS": "month",
    "ME": "month",
    "QS": "quarter",
    "QE": "quarter",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 or noun == "series" else "s")


def percent(value: float, sign: str = "") -> str:
    return "-" if pd.isna(value) else f"{value:{sign}z,.1f}%"


def amount(value: float) -> str:
    """At least three digits, with no exponent for sizes that sales have."""
    return "-" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"


def units(value: float, sign: str = "") -> str:
    """Whole from 10 up, as a planner counts them."""
    return "-" if pd.isna(value) else f"{value:{sign},.0f}" if abs(value) >= 10 else f"{round(value, 3):{sign}z.2g}"


def printable(name: object, width: int = _NAME_WIDTH) -> str:
    if not (text := str(name)[: width + 1]).isprintable():
        text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text if len(text) <= width else text[: width - 3] + "..."


def names(keys: pd.DataFrame, width: int = 120) -> list[str]:
    """A name for each row, from its ids."""
    rows = keys.astype(object).to_numpy()
    spelled = (" / ".join("(blank)" if pd.isna(key) or key == "" else str(key) for key in row) for row in rows)
    return [printable(name, width) or "the series" for name in spelled]


def titles(keys: pd.DataFrame, width: int = 120) -> list[str]:
    """As `names`, but an id that says nothing by itself, such as 5 or A, has its column before it: `store 5`."""

    def spelled(column: str, key: object) -> str:
        text = "" if pd.isna(key) else str(key)
        bare = not any(map(str.isalpha, text)) or (len(text) == 1 and text.isascii())
        return f"{column} {text or '(blank)'}" if bare else text

    rows = keys.astype(object).to_numpy()
    return [printable(" / ".join(map(spelled, keys.columns, row)), width) or "the series" for row in rows]


def level_title(level: str) -> str:
    return {"series": "per series", "cover": "per cover", "total": "total"}.get(level, f"by {printable(level)}")


def period_name(freq: str) -> str:
    return _UNITS.get(freq.partition("-")[0], "period")


def tested(windows: Sequence[Mapping[str, int]], freq: str) -> str:
    """What a backtest covered."""
    size = f"{count(len(windows), 'window')} of {count(windows[0]['periods'], period_name(freq))}"
    return f"{size}, from {windows[0]['first']}"


def titled(rows: Mapping[str, Sequence[str]]) -> list[str]:
    """Lines under their titles. Empty ones are left out."""
    return [
        f"{'' if n else title:10}{text}" for title, texts in rows.items() for n, text in enumerate(filter(None, texts))
    ]

"""A run in one screen of text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

_WORST, _MOST_LEVELS, _NAME_WIDTH = 3, 4, 32
# With more zero actuals than this, MAPE describes too few periods to lead with.
_MANY_ZEROS = 0.1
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


def _percent(value: float, sign: str = "") -> str:
    return "-" if pd.isna(value) else f"{value:{sign}.1f}%"


def printable(name: object) -> str:
    text = "".join(letter if letter.isprintable() else "?" for letter in str(name))
    return text if len(text) <= _NAME_WIDTH else text[: _NAME_WIDTH - 3] + "..."


def period_name(freq: str) -> str:
    return _UNITS.get(freq.partition("-")[0], "period")


def titled(rows: Mapping[str, Sequence[str]]) -> list[str]:
    """Lines under their titles. Empty ones are left out."""
    return [
        f"{'' if n else title:10}{text}" for title, texts in rows.items() for n, text in enumerate(filter(None, texts))
    ]


def _accuracy(accuracy: pd.DataFrame, scored: int) -> list[str]:
    table = accuracy.set_index(["level", "method"])
    final = table.loc["series", "final"]
    sparse = final.mape_skipped > _MANY_ZEROS * scored
    columns = ["wape", "bias", "mape"] if sparse else ["mape", "wape", "bias"]
    titles = {"mape": "MAPE (naive)", "wape": "WAPE (naive)", "bias": "bias"}
    lines = [" " * 24 + "".join(f"{titles[column]:>18}" for column in columns)]
    for level in accuracy.level.unique()[:_MOST_LEVELS]:
        ours, naive = table.loc[level, "final"], table.loc[level, "seasonal-naive"]
        cells = [
            _percent(ours[column], "+") if column == "bias" else f"{_percent(ours[column])} ({_percent(naive[column])})"
            for column in columns
        ]
        title = {"series": "per series", "total": "total"}.get(level, f"by {printable(level)}")
        lines.append(f"{'':10}{title:14.14}" + "".join(f"{cell:>18}" for cell in cells))
    lines.append(f"{'':10}Lower is better. Naive repeats the last season.")
    if sparse:
        lines.append(f"{'':10}Go by WAPE: MAPE skips the {final.mape_skipped / scored:.0%} of actuals that are zero.")
    if pd.notna(final.coverage):
        lines.append(f"{'':10}{final.coverage:.0f}% of actuals lay within the outer quantiles.")
    return lines


def summarise(info: dict[str, Any], accuracy: pd.DataFrame, parts: Iterable[tuple[pd.DataFrame, pd.DataFrame]]) -> str:
    """`parts` are those of the series table, as their ids and their other columns."""
    read, settings, windows = info["input"], info["settings"], info["backtest"]
    unit, totals, worst = period_name(settings["freq"]), Counter[str](), []
    for ids, series in parts:
        totals.update(series.status.value_counts().to_dict() | series[["filled", "outliers"]].sum().to_dict())
        for row, scores in series.dropna(subset="mae").nlargest(_WORST if read["series"] > 1 else 0, "mae").iterrows():
            name = " / ".join("(blank)" if pd.isna(ids[key][row]) else str(ids[key][row]) for key in ids)
            miss = f"off by {scores.mae:,.1f} per {unit}, WAPE {_percent(scores.wape)}"
            worst.append((-scores.mae, f"{printable(name)}: {miss}"))
    rows = {
        "Read": [
            f"{read['source']}: {count(read['rows'], 'row')}, {count(read['series'], 'series')}",
            f"{count(read['periods'], unit)}, {read['first']} to {read['last']}",
        ],
        "Cleaned": [f"{count(totals['filled'], 'gap')} filled, {count(totals['outliers'], 'outlier')} replaced"],
        "Forecast": [f"{count(settings['horizon'], unit)}, {info['horizon']['first']} to {info['horizon']['last']}"],
    }
    if settings["correct"]:
        rows["Forecast"][0] += f"; the forest's weight is {info['forest_weight']:.2f}"
    rows["Series"] = [", ".join(f"{totals[status]:,} {status}" for status in ("ok", "fallback", "ended"))]
    if windows:
        tested = f"{count(len(windows), 'window')} of {count(windows[0]['periods'], unit)}"
        rows["Backtest"] = [f"{tested}, from {windows[0]['first']}"]
    else:
        rows["Backtest"] = ["none: the history is too short, or --backtest is 0"]
    lines = titled(rows) + (_accuracy(accuracy, info["scored"]) if windows else [])
    lines += titled({"Worst": [line for _, line in sorted(worst)[:_WORST]]})
    seconds = sum(info["seconds"].values())
    speed = read["series"] / seconds
    lines.append(f"{'Time':10}{seconds:,.1f} s, {speed:,.{0 if speed > 10 else 1}f} series per second")
    return "\n".join(lines)

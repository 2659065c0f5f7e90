"""A run in one screen of text."""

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


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 or noun == "series" else "s")


def _percent(value: float, sign: str = "") -> str:
    return "-" if pd.isna(value) else f"{value:{sign}.1f}%"


def _printable(name: object) -> str:
    text = "".join(letter if letter.isprintable() else "?" for letter in str(name))
    return text if len(text) <= _NAME_WIDTH else text[: _NAME_WIDTH - 3] + "..."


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
        title = {"series": "per series", "total": "total"}.get(level, f"by {_printable(level)}")
        lines.append(f"{'':10}{title:14.14}" + "".join(f"{cell:>18}" for cell in cells))
    lines.append(f"{'':10}Lower is better. Naive repeats the last season.")
    if sparse:
        lines.append(f"{'':10}Go by WAPE: MAPE skips the {final.mape_skipped / scored:.0%} of actuals that are zero.")
    if pd.notna(final.coverage):
        lines.append(f"{'':10}{final.coverage:.0f}% of actuals lay within the outer quantiles.")
    return lines


def summarise(
    info: dict[str, Any], accuracy: pd.DataFrame, ids: pd.DataFrame, series: pd.DataFrame, scored: int
) -> str:
    """`ids` and `series` are the two parts of that table. `scored` counts the backtest's actuals."""
    read, settings, windows = info["input"], info["settings"], info["backtest"]
    unit = _UNITS.get(settings["freq"].partition("-")[0], "period")
    rows = {
        "Read": [
            f"{read['source']}: {_count(read['rows'], 'row')}, {_count(read['series'], 'series')}",
            f"{_count(read['periods'], unit)}, {read['first']} to {read['last']}",
        ],
        "Cleaned": [
            f"{_count(series.filled.sum(), 'gap')} filled, {_count(series.outliers.sum(), 'outlier')} replaced"
        ],
        "Forecast": [f"{_count(settings['horizon'], unit)}, {info['horizon']['first']} to {info['horizon']['last']}"],
    }
    if settings["correct"]:
        rows["Forecast"][0] += f"; the forest's weight is {info['forest_weight']:.2f}"
    statuses = series.status.value_counts()
    rows["Series"] = [", ".join(f"{statuses.get(status, 0):,} {status}" for status in ("ok", "fallback", "ended"))]
    if windows:
        tested = f"{_count(len(windows), 'window')} of {_count(windows[0]['periods'], unit)}"
        rows["Backtest"] = [f"{tested}, from {windows[0]['first']}"]
    else:
        rows["Backtest"] = ["none: the history is too short, or --backtest is 0"]
    lines = [
        f"{title if place == 0 else '':10}{text}" for title, texts in rows.items() for place, text in enumerate(texts)
    ]
    if windows:
        lines += _accuracy(accuracy, scored)
    worst = series.dropna(subset="mae").nlargest(_WORST if len(series) > 1 else 0, "mae")
    for place, (row, scores) in enumerate(worst.iterrows()):
        name = _printable(
            " / ".join("(blank)" if pd.isna(value) else str(value) for value in (ids[column][row] for column in ids))
        )
        miss = f"off by {scores.mae:,.1f} per {unit}, WAPE {_percent(scores.wape)}"
        lines.append(f"{'' if place else 'Worst':10}{name}: {miss}")
    seconds = sum(info["seconds"].values())
    speed = read["series"] / seconds
    lines.append(f"{'Time':10}{seconds:,.1f} s, {speed:,.{0 if speed > 10 else 1}f} series per second")
    return "\n".join(lines)

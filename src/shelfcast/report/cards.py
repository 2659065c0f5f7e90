"""The series that the report shows, each as the data of its row and its dialog."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.rounding import whole_parts
from shelfcast.core.schema import LINES, OCCASION, PART
from shelfcast.core.words import units
from shelfcast.report import charts
from shelfcast.report.causes import cause, silence

Card = dict[str, Any]

_FIGURES = ("missed", "wape", "mape", "bias")
_AHEAD = ("forecast", "low", "high", "before")
# In the table of periods, a series has one decimal for each of these that its largest forecast lies below.
_DECIMALS_BELOW = np.array([100, 10, 0.1, 0.01])


def size_in_page(data: Any) -> int:
    """In bytes, with what the template escapes."""
    text = json.dumps(data, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&'"))


def _runs(values: np.ndarray) -> list[tuple[int, list[float | None]]]:
    """The stretches without NaN, each with its start."""
    if not (known := np.isfinite(values)).any():
        return []
    edges = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2).tolist()
    cells = charts.rounded(values[known], 3)
    ends = known.cumsum().tolist()
    return [(start, cells[ends[start] - 1 : ends[stop - 1]]) for start, stop in edges]


def _tables(highlights: pd.DataFrame, horizon: int) -> list[Card]:
    """The periods ahead, in whole steps of each series' last decimal. Its components add up to its forecast."""

    def dense(name: str) -> np.ndarray:
        return np.nan_to_num([values[-horizon:] for values in highlights[name]]).astype(float)

    largest = np.abs(dense("forecast")).max(axis=1, keepdims=True)
    decimals = ((largest < _DECIMALS_BELOW) & (largest > 0)).sum(axis=1, keepdims=True)
    names = [name for name in highlights if name.startswith(PART)]
    scale = 10.0**decimals
    steps = {name: np.rint(dense(name) * scale) for name in _AHEAD if name in highlights}
    parts = {}
    if names:
        whole = whole_parts(np.stack([dense(name) * scale for name in names], axis=-1))
        parts = dict(zip(names, np.moveaxis(whole, -1, 0), strict=True))
        steps["forecast"] = whole.sum(axis=-1)
    return [
        {
            "decimals": int(decimals[row, 0]),
            "ahead": {name: list(map(int, values[row])) for name, values in steps.items()},
            "parts": [
                (name.removeprefix(PART), list(map(int, values[row])))
                for name, values in parts.items()
                if values[row].any()
            ],
        }
        for row in range(len(highlights))
    ]


def _cleaning(row: Mapping[str, Any], date: Callable[[int], str]) -> Card | None:
    sales, used = row["sales"], row["used"]
    if not len(changed := np.flatnonzero(~np.isnan(used))):
        return None
    moved = np.abs(used[changed] - np.nan_to_num(sales[changed]))
    most, filled = changed[moved.argmax()], int(np.isnan(sales[changed]).sum())
    recorded = "no record" if np.isnan(sales[most]) else f"{units(sales[most])} recorded"
    return {
        "filled": filled,
        "replaced": len(changed) - filled,
        "moved": round(float(moved.sum())),
        "largest": f"{date(most)}: {recorded}, {units(used[most])} used",
    }


def cards(highlights: pd.DataFrame, horizon: int, unit: str, date: Callable[[int], str], room: int) -> list[Card]:
    """As many as fit so many bytes. They come in the order of their claim to a place."""
    found = []
    for row, table in zip(highlights.to_dict("records"), _tables(highlights, horizon), strict=True):
        card = {key: row[key] for key in ("name", "status", "model", "reason")}
        card |= {key: None if np.isnan(row[key]) else round(row[key], 2) for key in _FIGURES}
        card["lines"] = {key: _runs(row[key]) for key in LINES if key not in _AHEAD}
        card["silent"] = silence(row["sales"][:-horizon]) if row["status"] == "ok" else 0
        card["note"], card["cause"] = cause(row["sales"], row["backtest"], unit, date)
        card["cleaned"] = _cleaning(row, date)
        card["occasions"] = {step: name[:60] for step, name in enumerate(row.get(OCCASION, ())) if name}
        card |= {"table": table, "ahead": sum(table["ahead"]["forecast"]) / 10 ** table["decimals"]}
        if (room := room - size_in_page(card)) < 0:
            break
        found.append(card)
    return found

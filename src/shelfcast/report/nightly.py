"""In words: what an update did, what needs a person, and how the issued forecasts have done."""

from typing import Any

import pandas as pd

from shelfcast.core.schema import our_columns
from shelfcast.core.words import count, level_title, percent, period_name, titles
from shelfcast.report.trust import by_level, overrides_differ

_MOST_ALERTS, _MOST_LEVELS = 3, 4


def moved_on(info: dict[str, Any]) -> list[str]:
    if not (update := info.get("update")):
        return []
    span = " to ".join(dict.fromkeys([update["first"], update["last"]]))
    joined = f", with {update['new_series']:,} new series" * bool(update["new_series"])
    fit = (
        f"fitted again: {update['refit']}"
        if update["refit"]
        else f"not fitted again: the model is that of {info['fitted']}"
    )
    return [f"took in the sales of {span}{joined}", fit]


def alert_rows(info: dict[str, Any], alerts: pd.DataFrame, width: int = 120) -> list[dict[str, Any]]:
    """Each with a `name` for the series, the site or the chain."""
    ids = info["settings"]["id"] or []
    rows = our_columns(alerts, ids).to_dict("records")
    for place, row in enumerate(rows):
        keys = alerts[ids].iloc[[place]].dropna(axis=1)
        row["name"] = titles(keys, width)[0] if len(keys.columns) or not ids else "the whole chain"
    return rows


def alert_lines(info: dict[str, Any], alerts: pd.DataFrame | None) -> list[str]:
    if alerts is None:
        return []
    lines = [f"{row['name']}: {row['reason']}" for row in alert_rows(info, alerts.head(_MOST_ALERTS), 70)]
    rest = info["alerts"] - len(lines)
    return [*lines, f"and {rest:,} more: see the alerts table" * bool(rest)] if lines else ["none"]


def track_lines(info: dict[str, Any], track: pd.DataFrame | None, by_step: pd.DataFrame | None) -> list[str]:
    if track is None or by_step is None or track.empty:
        return []
    table, unit = track.set_index(["level", "method"]), period_name(info["settings"]["freq"])
    overridden = overrides_differ(by_level(track))
    lines = [f"{count(int(track.scored.iloc[0]), 'issued forecast')} against the sales that followed:"]
    for level in track.level.unique()[:_MOST_LEVELS]:
        ours, naive = table.loc[level, "final"], table.loc[level, "seasonal-naive"]
        without = f"without overrides {percent(table.wape[level, 'unadjusted'])}, " if overridden else ""
        wape = f"WAPE {percent(ours.wape)} ({without}naive {percent(naive.wape)})"
        lines.append(f"{level_title(level)}: {wape}, bias {percent(ours.bias, '+')}")
    steps = by_step[(by_step.level == track.level.iloc[0]) & (by_step.method == "final")]
    if len(steps) > 1:
        ends = (f"{percent(row.wape)} at {count(row.step, unit)}" for row in steps.iloc[[0, -1]].itertuples())
        lines.append(f"per series, WAPE {' and '.join(ends)} ahead")
    return lines

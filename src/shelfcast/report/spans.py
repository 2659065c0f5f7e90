"""Charts over time that open on a part of it, with buttons for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.core.words import count, period_name
from shelfcast.report import charts

_MOST_BARS = 60


@dataclass(frozen=True)
class Spanned:
    figure: charts.Figure
    views: dict[str, dict[str, Any]]
    """By a button's title, what it gives to `Plotly.relayout`. The figure opens on the first."""


def _heights(figure: charts.Figure, periods: slice) -> list[float] | None:
    """Plotly would scale the axis to all the data, where one old peak flattens the weeks in view."""
    if any(trace["type"] == "bar" for trace in figure["data"]):
        return None
    values = np.concatenate([np.array(trace["y"][periods], float) for trace in figure["data"]])
    low, high = np.nanmin(np.append(values, 0)), np.nanmax(np.append(values, 0))
    room = 0.05 * (high - low) or 1
    return [float(low - room), float(high + room)]


def _spanned(figure: charts.Figure, dates: pd.DatetimeIndex, spans: Sequence[tuple[str, slice]]) -> Spanned:
    """Every trace has a value for each of the `dates`. A span that leaves little out is not worth a button."""
    layout = figure["layout"]
    layout["xaxis"] = {key: value for key, value in layout["xaxis"].items() if key not in ("range", "rangeslider")}
    if not (spans := [(title, periods) for title, periods in spans if 1.3 * len(dates[periods]) < len(dates)]):
        return Spanned(figure, {})
    local = dates.tz_localize(None)
    half = (local[-1] - local[0]) / (len(local) - 1) / 2
    views: dict[str, dict[str, Any]] = {}
    for title, periods in [*spans, ("All", slice(None))]:
        ends = local[periods][0] - half, local[periods][-1] + half
        ranges = {"xaxis": [f"{end:%Y-%m-%d %H:%M}" for end in ends], "yaxis": _heights(figure, periods)}
        ranges = {axis: values for axis, values in ranges.items() if values}
        if not views:
            layout |= {axis: layout[axis] | {"range": values} for axis, values in ranges.items()}
        views[title] = {f"{axis}.range": values for axis, values in ranges.items()}
    return Spanned(figure, views)


def recent(figure: charts.Figure, timeline: Timeline, periods: slice = slice(None)) -> Spanned:
    """A figure of those periods, opened on the last weeks of the history and on as much of the horizon."""
    dates, past = timeline.dates[periods], timeline.end - (periods.start or 0)
    if timeline.days < 1:
        lengths = {"Last week": timeline.span(7), "8 weeks": timeline.span(56)}
    elif timeline.days < 7:
        lengths = {"Last 8 weeks": timeline.span(56), "A year": timeline.span(365)}
    else:
        lengths = {
            f"Last {count(number, period_name(timeline.freq))}": number for number in [26 if timeline.days < 28 else 24]
        }
    spans = [(title, slice(max(past - length, 0), past + 2 * length)) for title, length in lengths.items()]
    return _spanned(figure, dates, spans)


def soonest(figure: charts.Figure, timeline: Timeline) -> Spanned:
    """A figure of the horizon, opened on as many periods as a phone can tell apart."""
    dates = timeline.dates[timeline.end :]
    number = 48 if timeline.days < 1 else 28 if timeline.days < 7 else 26
    spans = [(f"First {count(number, period_name(timeline.freq))}", slice(number))] * (len(dates) > _MOST_BARS)
    return _spanned(figure, dates, spans)

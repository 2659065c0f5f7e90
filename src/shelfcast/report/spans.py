"""Charts over time that open on a part of it, with buttons for the rest."""

from collections.abc import Sequence

import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.core.words import count, period_name
from shelfcast.report import charts

_MOST_BARS = 60


def _spanned(figure: charts.Figure, dates: pd.DatetimeIndex, spans: Sequence[tuple[str, slice]]) -> charts.Figure:
    """With each span's two ends by its title, for `charts.js`. One that leaves little out is not worth a button."""
    if not (spans := [(title, periods) for title, periods in spans if 1.3 * len(dates[periods]) < len(dates)]):
        return figure
    local = dates.tz_localize(None)
    half = (local[-1] - local[0]) / (len(local) - 1) / 2
    ends = (
        (title, local[periods][0] - half, local[periods][-1] + half)
        for title, periods in [*spans, ("All", slice(None))]
    )
    return figure | {"spans": [(title, [f"{end:%Y-%m-%d %H:%M}" for end in both]) for title, *both in ends]}


def recent(figure: charts.Figure, timeline: Timeline, periods: slice = slice(None)) -> charts.Figure:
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


def soonest(figure: charts.Figure, timeline: Timeline) -> charts.Figure:
    """A figure of the horizon, opened on as many periods as a phone can tell apart."""
    dates = timeline.dates[timeline.end :]
    number = 48 if timeline.days < 1 else 28 if timeline.days < 7 else 26
    spans = [(f"First {count(number, period_name(timeline.freq))}", slice(number))] * (len(dates) > _MOST_BARS)
    return _spanned(figure, dates, spans)

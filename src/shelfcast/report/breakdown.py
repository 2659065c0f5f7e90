"""A series' coming periods, each as the sum of its components: a chart, and a table that adds up as it is printed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shelfcast.core.rounding import whole_parts
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import printable
from shelfcast.report import charts
from shelfcast.report.dates import day, period_titles

_MOST_UNGROUPED = 35
COLOURS = ("#cfd8dc", charts.BLUE, "#f9a825", charts.GREEN, "#c62828", "#8e24aa", "#00acc1", "#795548")
"""Of the columns, in their order."""


@dataclass(frozen=True)
class Line:
    """A row of the table, as text."""

    title: str
    note: str
    forecast: str
    parts: list[str]
    band: str = ""


def _groups(timeline: Timeline) -> list[tuple[str, np.ndarray]]:
    """A long horizon's hours by day, days by week, weeks by quarter, and longer periods by year."""
    dates = timeline.dates[timeline.end :].tz_localize(None)
    if len(dates) <= _MOST_UNGROUPED:
        return []
    if timeline.days < 1:
        keys = dates.normalize()
    elif timeline.days < 7:
        keys = (dates - dates[0]).days // 7
    else:
        keys = dates.to_period("Q" if timeline.days < 28 else "Y")
    codes = pd.factorize(keys)[0]
    groups = []
    for periods in np.split(np.arange(len(dates)), np.flatnonzero(np.diff(codes)) + 1):
        first, last = dates[periods[[0, -1]]]
        if timeline.days < 1:
            title = day(first)
        elif timeline.days < 7:
            title = " to ".join(dict.fromkeys(day(date, weekday=False) for date in (first, last)))
        else:
            title = f"Q{first.quarter} {first.year}" if timeline.days < 28 else str(first.year)
        groups.append((title, periods))
    return groups if len(groups) > 1 else []


@dataclass(frozen=True, eq=False)
class Breakdown:
    timeline: Timeline
    parts: pd.DataFrame
    """(horizon, components) in units, under their titles. The first is what the others add to."""
    band: Mapping[str, np.ndarray]
    """The lowest and the highest quantile, if there are two."""
    closed: np.ndarray
    """As stated, or as found in the history."""

    @property
    def decimals(self) -> int:
        """Three digits of the largest figure, or two if it is under 1."""
        size = max(np.abs(self.parts.to_numpy()).max(), self.parts.sum(axis=1).abs().max())
        return int(np.clip(1 + (size >= 1) - np.floor(np.log10(size)), 0, 4)) if size else 0

    @property
    def _minor(self) -> list[str]:
        """The smallest components, if too many for a column each. Never the last, which may be an override."""
        if self.parts.shape[1] <= len(COLOURS):
            return []
        major = self.parts.iloc[:, 1:-1].abs().sum().nlargest(len(COLOURS) - 3).index
        return [name for name in self.parts.columns[1:-1] if name not in major]

    @property
    def columns(self) -> pd.DataFrame:
        minor = self._minor
        others = [self.parts[minor].sum(axis=1).rename(f"{len(minor)} others")] if minor else []
        return pd.concat([self.parts.drop(columns=minor), *others], axis=1)

    def table(self) -> tuple[list[tuple[Line | None, list[Line]]], Line]:
        """Groups of periods, each under its sum if there are several, and the sum of all."""
        titles, decimals, columns = period_titles(self.timeline), self.decimals, self.columns.to_numpy()
        minor = self.parts[self._minor]

        def text(value: float, sign: str = "") -> str:
            return f"{value:{sign}z,.{decimals}f}"

        def line(title: str, values: np.ndarray, note: str = "", band: str = "") -> Line:
            first, *rest = shown = whole_parts(values * 10.0**decimals) / 10.0**decimals
            return Line(
                title, note, text(shown.sum()), [text(first), *(text(one, "+") if one else "" for one in rest)], band
            )

        def of_period(at: int) -> Line:
            notes = [
                f"{printable(name)} {text(one, '+')}" for name, one in minor.iloc[at].items() if round(one, decimals)
            ]
            ends = [values[at] for values in self.band.values()]
            whole = all(float(end).is_integer() for end in ends)
            band = " to ".join(f"{end:z,.0f}" if whole else text(end) for end in ends)
            band = "" if self.closed[at] and not any(ends) else band
            return line(titles[at], columns[at], ", ".join(["closed"] * bool(self.closed[at]) + notes), band)

        lines = list(map(of_period, range(len(titles))))
        groups: list[tuple[Line | None, list[Line]]] = [
            (line(title, columns[periods].sum(axis=0)), [lines[at] for at in periods])
            for title, periods in _groups(self.timeline)
        ]
        return groups or [(None, lines)], line("Total", columns.sum(axis=0))

    def figure(self) -> charts.Figure:
        """Bars that stack up from 0 where they add and down where they take away, with the forecast as a dot."""
        x = charts.stamps(self.timeline.dates[self.timeline.end :])
        traces = [
            {"type": "bar", "name": charts.label(name), "x": x, "y": charts.rounded(units)}
            | {"marker": {"color": colour}}
            for (name, units), colour in zip(self.columns.items(), COLOURS, strict=False)
        ]
        dot = {"color": "black", "size": 7 if len(x) <= _MOST_UNGROUPED else 5, "line": {"color": "white", "width": 1}}
        traces.append(charts.curve("forecast", x, self.parts.sum(axis=1), mode="markers", marker=dot))
        axis: dict[str, object] = {"type": "date"}
        if len(x) <= 7:
            axis |= {"tickvals": x, "ticktext": [one.replace(" ", "<br>") for one in period_titles(self.timeline)]}
        elif 1 <= self.timeline.days < 7:
            axis |= {"tickformat": "%a<br>%-d %b"}
        # The page has the legend, since Plotly's would take half of a phone's chart.
        return charts.figure(traces, axis, "units", 320, barmode="relative", hovermode="x unified", showlegend=False)

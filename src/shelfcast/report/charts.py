"""Plotly figures, as the plain dicts that both a page and `plotly.graph_objects.Figure` take."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.words import amount, printable

Figure = dict[str, Any]

INK, BLUE, ORANGE, GREEN, GREY = "#37474f", "#1565c0", "#e65100", "#2e7d32", "#b0bec5"
SET = (BLUE, GREEN, "#8e24aa", "#f9a825", "#c62828")

_LINES: dict[str, dict[str, Any]] = {
    "low": {"line": {"width": 0}, "showlegend": False, "legendgroup": "band"},
    "high": {"line": {"width": 0}, "fill": "tonexty", "fillcolor": "rgba(21,101,192,.18)", "legendgroup": "band"},
    "sales": {"line": {"color": INK, "width": 1.2}},
    "used": {"name": "used instead", "mode": "markers", "marker": {"color": GREEN, "size": 5}},
    "backtest": {"line": {"color": ORANGE, "width": 1.5}},
    "uncorrected": {"name": "models alone", "line": {"color": BLUE, "width": 1.2, "dash": "dot"}},
    "before": {"name": "before the plan", "line": {"color": INK, "width": 1.2, "dash": "dot"}},
    "forecast": {"line": {"color": BLUE, "width": 2.5}},
}


def rounded(values: Iterable[float], digits: int = 4) -> list[float | None]:
    """For JSON: at least so many digits of a typical value, whole where they are, and None for what is not finite."""
    array = np.asarray(values, float)
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    array = array.round(max(int(digits - 1 - np.floor(np.log10(np.median(sizes)))), 0) if len(sizes) else 0)
    cells = array.astype(object)
    whole = (array == np.rint(array)) & (np.abs(array) < 1e15)
    cells[whole] = array[whole].astype(np.int64)
    cells[~np.isfinite(array)] = None
    return cells.tolist()


def label(text: object) -> str:
    """Plotly would take tags in it for markup."""
    return escape(printable(text, 120), quote=False)


def _wrapped(text: object) -> str:
    """Short lines leave room for the bars on a phone."""
    return " <br>".join(map(label, wrap(str(text), 24, max_lines=3, placeholder="..."))) + " "


def stamps(dates: pd.DatetimeIndex) -> list[str]:
    local = dates.tz_localize(None)
    return list(local.strftime("%Y-%m-%d" if (local == local.normalize()).all() else "%Y-%m-%d %H:%M"))


def figure(traces: Sequence[dict[str, Any]], x: Any = None, y: Any = None, height: int = 320, **layout: Any) -> Figure:
    """`x` and `y` are the axes' titles, or their settings."""
    axes = {
        name: {"automargin": True, "gridcolor": "#eceff1", "zerolinecolor": GREY}
        | ({"title": {"text": axis}} if isinstance(axis, str) else axis or {})
        for name, axis in (("xaxis", x), ("yaxis", y))
    }
    frame = {"height": height, "margin": {"l": 8, "r": 8, "t": 16, "b": 8}, "plot_bgcolor": "white"}
    legend = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"}
    font = {"family": "system-ui, sans-serif", "color": INK}
    return {"data": list(traces), "layout": axes | frame | {"legend": legend, "font": font} | layout}


def curve(name: str, x: Sequence[Any], y: Iterable[float], /, **style: Any) -> dict[str, Any]:
    return {"type": "scatter", "mode": "lines", "name": label(name), "x": list(x), "y": rounded(y, 5)} | style


def _with_lone_points(trace: dict[str, Any]) -> dict[str, Any]:
    """A line shows nothing of a value between two gaps."""
    known = np.pad([value is not None for value in trace["y"]], 1).astype(bool)
    lone = known[1:-1] & ~known[:-2] & ~known[2:]
    if trace["mode"] != "lines" or not lone.any():
        return trace
    marker = {
        "color": trace["line"].get("color", BLUE),
        "size": (5 * lone).tolist(),
        "opacity": 1,
        "line": {"width": 0},
    }
    return trace | {"mode": "lines+markers", "marker": marker}


def timeline(dates: pd.DatetimeIndex, lines: Mapping[str, np.ndarray], band: Sequence[str], horizon: int) -> Figure:
    """Sales and forecasts over the same dates. `band` names the quantiles. It opens on the latest periods."""
    x = stamps(dates)
    titles = {"low": band[0], "high": f"{band[0]} to {band[-1]}"} if band else {}
    traces = [
        curve(titles.get(name, name), x, lines[name], meta=name, **style)
        for name, style in _LINES.items()
        if name in lines
    ]
    for trace in traces:
        if trace["meta"] == "high":  # Its name is the band's, and its value one end's.
            trace["hovertemplate"] = f"{band[-1]} : %{{y}}<extra></extra>"
        if horizon == 1 and trace["meta"] in ("low", "high", "forecast"):  # A line of one point would not show.
            trace |= {"mode": "markers", "marker": {"color": BLUE, "size": 8 if trace["meta"] == "forecast" else 4}}
    recent = horizon + max(2 * horizon, 56)
    axis: dict[str, Any] = {"type": "date"}
    if len(x) > 1.3 * recent:
        axis |= {"range": [x[-recent], x[-1]], "rangeslider": {"visible": True, "thickness": 0.1}}
    drawn = list(map(_with_lone_points, traces))
    return figure(drawn, axis, {"rangemode": "tozero"}, 380, hovermode="x unified", hoverdistance=1)


def bars(titles: Sequence[object], values: Iterable[float], unit: str, colours: Any = BLUE) -> Figure:
    """Lying, from the top down."""
    places = list(range(len(titles)))
    ticks = list(map(_wrapped, titles))
    row = 26 + 12 * max((tick.count("<br>") for tick in ticks), default=0)
    trace: dict[str, Any] = {
        "type": "bar",
        "orientation": "h",
        "x": rounded(values),
        "y": places,
        "marker": {"color": colours},
    }
    trace |= {"text": list(map(amount, values)), "cliponaxis": False, "hoverinfo": "skip"}
    axis = {"tickvals": places, "ticktext": ticks, "autorange": "reversed"}
    return figure(
        [trace],
        {"title": {"text": unit}, "showticklabels": False, "showgrid": False},
        axis | {"showgrid": False, "zeroline": False},
        80 + row * len(titles),
    )


def columns(x: Sequence[Any], stacks: Mapping[str, Iterable[float]], across: Any, up: str, **layout: Any) -> Figure:
    colours = [BLUE, ORANGE, GREY, GREEN, INK]
    traces = [
        {"type": "bar", "name": name, "x": list(x), "y": rounded(values), "marker": {"color": colour}}
        for (name, values), colour in zip(stacks.items(), colours, strict=False)
    ]
    return figure(traces, across, up, 260, barmode="stack", **layout)


def heat_map(table: pd.DataFrame, form: str, **style: Any) -> Figure:
    """With each cell's value written in it, in a d3 number format."""
    trace = {"type": "heatmap", "z": [rounded(row, 6) for row in table.to_numpy()], "showscale": False, "xgap": 2}
    trace |= {"ygap": 2, "texttemplate": f"%{{z:{form}}}", "hoverinfo": "skip"}
    x, y = (
        {"tickvals": list(range(len(index))), "ticktext": list(map(label, index)), "title": {"text": index.name or ""}}
        | {"showgrid": False, "zeroline": False}
        for index in (table.columns, table.index)
    )
    return figure([trace | style], x, y | {"autorange": "reversed"}, 110 + 44 * len(table))

"""`report.html` of a forecast."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import CHANGES, LINES, lines_ahead, quantile_names
from shelfcast.core.words import names, tested
from shelfcast.report import charts
from shelfcast.report.pages import render
from shelfcast.report.summary import difference, is_sparse, tested_quantiles

# For the charts over time and the series. Plotly takes 5 MB of the 10, and the rest less than 1.
_CHART_BYTES = 3_800_000
_MOST_PERIODS = 1500
_MOST_BARS = 120
_MOST_ROWS = 10
_MOST_LEVELS = 8
_FIGURES = ("ahead", "missed", "wape", "mape", "bias")


def _runs(values: np.ndarray) -> list[tuple[int, list[float | None]]]:
    """The stretches without NaN, each with its start."""
    known = np.isfinite(values)
    edges = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2).tolist()
    cells = charts.rounded(values[known], 3)
    ends = known.cumsum().tolist()
    return [(start, cells[ends[start] - 1 : ends[stop - 1]]) for start, stop in edges]


def _cards(highlights: pd.DataFrame, room: int) -> list[dict[str, Any]]:
    """The table's rows, as many as fit. They come in the order of their claim to a place."""
    cards = []
    for row in highlights.to_dict("records"):
        card = {key: row[key] for key in ("name", "status", "model", "reason")}
        card |= {key: None if np.isnan(row[key]) else round(row[key], 2) for key in _FIGURES}
        card["lines"] = {key: _runs(row[key]) for key in LINES if key in row}
        text = json.dumps(card, separators=(",", ":"))
        if (room := room - len(text) - 5 * sum(map(text.count, "<>&'"))) < 0:
            break
        cards.append(card)
    return cards


def _total(periods: pd.DataFrame, total: pd.DataFrame, band: Sequence[str]) -> charts.Figure:
    shown = periods.tail(_MOST_PERIODS + len(total))
    ahead = lines_ahead(band)
    lines = {name: shown[name].to_numpy() for name in ("sales", "backtest") if shown[name].notna().any()}
    lines |= {name: np.append(np.full(len(shown) - len(total), np.nan), total[one]) for name, one in ahead.items()}
    return charts.timeline(pd.DatetimeIndex(shown.date), lines, band, len(total))


def _levels(keys: pd.DataFrame, totals: pd.DataFrame, horizon: int) -> list[dict[str, Any]]:
    """The largest sums of each level over the whole horizon."""
    sums = pd.DataFrame({"level": totals.level.to_numpy()[::horizon]})
    sums["ahead"] = totals.forecast.to_numpy().reshape(-1, horizon).sum(axis=1)
    levels = []
    for level, rows in list(sums.groupby("level", sort=False))[1 : 1 + _MOST_LEVELS]:
        top = rows.nlargest(12, "ahead")
        columns = [name for name in keys if f"/{name}/" in f"/{level}/" or f"{name}_" == level]
        titles = names(keys[columns].iloc[top.index * horizon])
        levels.append({"level": level, "sums": len(rows), "chart": charts.bars(titles, top.ahead, "units forecast")})
    return levels


def _cleaning(periods: pd.DataFrame) -> charts.Figure | None:
    found = [reason for reason in CHANGES if periods[reason].any()]
    bars = periods.groupby(np.arange(len(periods)) // -(-len(periods) // _MOST_BARS))
    dates = charts.stamps(pd.DatetimeIndex(bars.date.first()))
    counts = bars[found].sum()
    return charts.columns(dates, dict(counts.items()), {"type": "date"}, "values", showlegend=True) if found else None


def _drivers(importance: pd.DataFrame, correlations: pd.DataFrame) -> dict[str, charts.Figure]:
    figures = {}
    units = {"effects": "typical change, %", "forest": "share of its gain, %"}
    for stage, rows in importance[importance.kept].groupby("stage"):
        figures[stage] = charts.bars(list(rows.feature[:_MOST_ROWS]), rows.importance[:_MOST_ROWS], units[stage])
    if len(correlations):
        order = list(correlations.one.unique())
        table = correlations.set_index(["one", "other"]).correlation.unstack().loc[order, order]
        scale = [[0, charts.ORANGE], [0.5, "#f5f7f8"], [1, charts.BLUE]]
        table = table.rename_axis(index=None, columns=None)
        figures["correlations"] = charts.heat_map(table, ".2f", colorscale=scale, zmin=-1, zmax=1)
    return figures


def overview(info: dict[str, Any], tables: Mapping[str, pd.DataFrame], keys: pd.DataFrame, totals: pd.DataFrame) -> str:
    """`keys` and `totals` are the two halves of that table: the user's columns, and ours under their plain names."""
    settings = info["settings"]
    horizon = settings["horizon"]
    band = quantile_names(settings["quantiles"])
    periods, highlights = tables["periods"], tables["highlights"]
    histogram = tables["spread"]
    lines = [name for name in LINES if name in highlights]
    dates = pd.DatetimeIndex(periods.date[-len(highlights.sales[0]) :])
    accuracy = {
        level: {row["method"]: row for row in rows.to_dict("records")}
        for level, rows in tables["accuracy"].groupby("level", sort=False)
    }
    end = info["input"]["periods"]
    total = _total(periods, totals[:horizon], band)
    blank = charts.timeline(dates, dict.fromkeys(lines, np.empty(0)), band, horizon)
    cards = _cards(highlights, _CHART_BYTES - len(json.dumps([total, blank])))
    worst = sorted((n for n, card in enumerate(cards) if card["missed"]), key=lambda n: -cards[n]["missed"])
    last = periods[:end].tail(horizon)
    # After an outage, the last periods' sum would make the forecast look like a jump.
    comparable = end >= horizon and last[["missing", "partial"]].sum().sum() <= 0.02 * info["input"]["series"] * horizon
    return render(
        "report",
        info=info,
        tested=tested(info["backtest"], settings["freq"]) if info["backtest"] else None,
        accuracy=accuracy,
        plan=difference(info["difference"]) if "difference" in info else None,
        sparse=bool(accuracy) and is_sparse(tables["accuracy"], info["scored"]),
        band=tested_quantiles(info),
        ahead=totals.forecast[:horizon].sum(),
        before=last.sales.sum() if comparable else None,
        total=total,
        levels=_levels(keys, totals, horizon),
        cards=cards,
        worst=worst[:_MOST_ROWS],
        blank=blank,
        rejected=tables["rejected"].head(_MOST_ROWS).to_dict("records"),
        rejected_count=len(tables["rejected"]),
        spread=charts.columns(histogram.wape, {"series": histogram.series}, "WAPE of a series, %", "series"),
        changed={reason: int(periods[reason].sum()) for reason in CHANGES},
        cleaning=_cleaning(periods[: end + 1]),
        drivers=_drivers(tables["importance"], tables["correlations"]),
        dropped=list(tables["importance"].query("not kept").feature),
    )

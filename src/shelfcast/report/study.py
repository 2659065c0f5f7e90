"""A comparison, as a screen of text and as a page."""

from collections.abc import Mapping
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.words import amount, count, level_title, percent, printable, tested, titled
from shelfcast.report import charts, verdict
from shelfcast.report.pages import render
from shelfcast.report.summary import is_sparse

_SHOWN = {"mse": amount, "rmse": amount, "mae": amount, "mape": percent, "wape": percent}
_MOST_LINES = 5
_MOST_PERIODS = 1500
_NAIVE = "seasonal naive"
_AGAINST = "against the lowest"


def _ranked(info: dict[str, Any], comparison: pd.DataFrame, naive: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By level: the combinations from the lowest WAPE on, indexed by their number, and then seasonal naive."""
    levels = {}
    for level, rows in comparison.groupby("level", sort=False):
        rows = rows.reset_index(drop=True).sort_values("mae", kind="stable")
        names = [", ".join(f"{name}={printable(row[name])}" for name in info["vary"]) for _, row in rows.iterrows()]
        several = [name for name, values in info["vary"].items() if len(values) > 1] or list(info["vary"])
        short = [" / ".join(map(printable, values)) for values in rows[several].to_numpy()]
        last = naive[naive.level == level].assign(name=_NAIVE, short=_NAIVE).set_axis([len(rows)])
        levels[level] = pd.concat([rows.assign(name=names, short=short), last])
    return levels


def _cells(rows: pd.DataFrame) -> pd.DataFrame:
    cells = pd.DataFrame({name.upper(): rows[name].map(form) for name, form in _SHOWN.items()})
    cells = cells.assign(wins=[f"{won:,.0f}" if won >= 0 else "" for won in rows.wins]).set_axis(list(rows.name))
    if "margin" in rows and rows.margin.notna().any():
        cells[_AGAINST] = verdict.standings(rows)
    return cells.drop(columns="wins") if rows.level.iloc[0] == "total" else cells


def summarise(info: dict[str, Any], comparison: pd.DataFrame, naive: pd.DataFrame) -> str:
    read = info["input"]
    windows = tested(info["backtest"], info["settings"]["freq"])
    levels = _ranked(info, comparison, naive)
    found = verdict.of(levels["series"], info)
    said = wrap(" ".join([found.headline, *found.details]), 100, break_long_words=False, break_on_hyphens=False)
    lines = titled(
        {"Read": [f"{read['source']}: {count(read['series'], 'series')}"], "Backtest": [windows], "Result": said}
    )
    for level, rows in levels.items():
        lines += ["", _cells(rows).rename_axis(columns=level_title(level)).to_string()]
    lines += ["", "The lowest WAPE comes first. A series is won by the lowest MAE."]
    if "margin" in comparison:
        lines.append("A gap is in points of WAPE, and ± is how far noise alone could move it, at 95%.")
    if is_sparse(comparison, info["scored"]):
        lines.append("Go by WAPE: MAPE skips the many actuals that are zero.")
    return "\n".join(lines)


def page(info: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> str:
    levels = _ranked(info, tables["comparison"], tables["naive"])
    ranking = levels["series"]
    ours = ranking[:-1]
    totals = tables["totals"].tail(_MOST_PERIODS)
    steps = tables["steps"][:_MOST_PERIODS]
    dates = charts.stamps(pd.DatetimeIndex(totals.date))
    # The best, the worst, and some evenly between.
    drawn = ours.short.iloc[np.unique(np.linspace(0, len(ours) - 1, _MOST_LINES).round().astype(int))].items()
    styles = [
        (str(n), name, {"line": {"color": colour, "width": 1.5}})
        for (n, name), colour in zip(drawn, charts.SET, strict=False)
    ]

    def bars(rows: pd.DataFrame, column: str, unit: str) -> charts.Figure:
        colours = [charts.GREY if name == _NAIVE else charts.BLUE for name in rows.name]
        return charts.bars(list(rows.short), rows[column], unit, colours)

    sales = charts.curve("sales", dates, totals.actual, line={"color": charts.INK, "width": 2.5})
    ahead = range(1, len(steps) + 1)
    return render(
        "compare",
        info=info,
        tested=tested(info["backtest"], info["settings"]["freq"]),
        verdict=verdict.of(ranking, info),
        against=_AGAINST,
        sparse=is_sparse(tables["comparison"], info["scored"]),
        cells={level: _cells(rows) for level, rows in levels.items()},
        bars={
            "WAPE per series": bars(ranking, "wape", "%"),
            "Series won, by the lowest MAE": bars(ours, "wins", "series"),
            "Mean MAPE per series": bars(ranking, "mape", "%"),
            "MAPE of the total": bars(levels["total"].loc[ranking.index], "mape", "%"),
        },
        total=charts.figure(
            [sales, *(charts.curve(name, dates, totals[n], **style) for n, name, style in styles)],
            {"type": "date"},
            None,
            400,
        ),
        steps=charts.figure(
            [charts.curve(name, ahead, steps[n], mode="lines+markers", **style) for n, name, style in styles],
            "periods ahead",
            "WAPE per series, %",
            400,
        ),
    )

"""The page of `shelfcast explain`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import quantile_names
from shelfcast.evaluate.diagnosis import Diagnosis
from shelfcast.pipeline.forecaster import Outlook, put_back
from shelfcast.report import charts
from shelfcast.report.charts import BLUE, GREEN, GREY, INK, ORANGE, curve, figure
from shelfcast.report.pages import render
from shelfcast.report.words import names, tested


def _cleaning(outlook: Outlook, lines: Mapping[str, np.ndarray]) -> charts.Figure:
    now, traces = outlook.now, []
    x, effects = charts.stamps(outlook.job.timeline.dates[:now]), outlook.effects
    for stage, (limits, colour) in enumerate(zip(outlook.outliers.limits, (GREY, "#ffcc80"), strict=False), 1):
        for side, limit in enumerate(limits()):
            values = put_back(limit, effects.total * effects.season, effects.level)[0].clip(0)
            style = {"line": {"color": colour, "width": 1}, "legendgroup": stage, "showlegend": not side}
            traces.append(
                curve(f"stage {stage} thresholds", x, np.where(np.isnan(outlook.plain[0]), np.nan, values), **style)
            )
    sales = lines.get("sales", np.full(now, np.nan))[:now]
    traces.append(curve("as recorded", x, sales, line={"color": INK, "width": 1}))
    if "used" in lines:
        replaced = np.where(np.isnan(lines["used"][:now]), np.nan, sales)
        traces.append(curve("removed", x, replaced, mode="markers", marker={"color": ORANGE, "symbol": "x", "size": 7}))
        traces.append(curve("used instead", x, lines["used"][:now], mode="markers", marker={"color": GREEN, "size": 6}))
    return figure(traces, {"type": "date", "rangeslider": {"visible": True, "thickness": 0.1}}, None, 400)


def _correlogram(values: np.ndarray, count: int) -> charts.Figure:
    bound = 1.96 / count**0.5
    chance = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -bound, "y1": bound, "layer": "below"}
    chance |= {"fillcolor": "#e3eaee", "line": {"width": 0}}
    return charts.columns(range(1, len(values) + 1), {"correlation": values}, "lag", "correlation", shapes=[chance])


def _checks(diagnosis: Diagnosis, dates: pd.DatetimeIndex) -> dict[str, charts.Figure]:
    figures = {
        name: _correlogram(getattr(diagnosis, name), diagnosis.count) for name in ("acf", "pacf", "residual_acf")
    }
    for name, scores in diagnosis.scores.items():
        table = pd.DataFrame(scores - (scores.min() if np.isfinite(scores).any() else 0))
        scale = [[0, BLUE], [0.1, "#90caf9"], [1, "#f5f7f8"]]
        figures[name] = charts.heat_map(table.rename_axis(index="p", columns="q"), ".1f", colorscale=scale)
    residuals = curve("residual", charts.stamps(dates), diagnosis.residuals, line={"color": INK, "width": 1})
    return figures | {"residuals": figure([residuals], {"type": "date"}, "units", 260)}


def _effects(outlook: Outlook) -> charts.Figure | None:
    x = charts.stamps(outlook.job.timeline.dates)
    sources = outlook.effects.by_source if outlook.job.settings.effects else {}
    acting = {name: 100 * (effect[0] - 1) for name, effect in sources.items() if np.ptp(effect) > 1e-3}
    traces = [curve(name, x, values, line={"width": 1.2}) for name, values in acting.items()]
    return figure(traces, {"type": "date"}, "change in sales, %", showlegend=True) if traces else None


def explanation(
    info: dict[str, Any],
    outlook: Outlook,
    diagnosis: Diagnosis | None,
    lines: Mapping[str, np.ndarray],
    stored: Mapping[str, Mapping[str, Any]],
) -> str:
    """`stored` has the series' row of `series`, `fits` and `uncorrected`."""
    settings, dates, now = outlook.job.settings, outlook.job.timeline.dates, outlook.now
    band, parameters = quantile_names(settings.quantiles), dict[str, dict[str, float]]()
    for column, value in stored["fits"].items():
        model, _, name = column.rpartition(" ")
        if np.isfinite(value) and value and name != "score":
            parameters.setdefault(model, {})[name] = value
    ahead = {"forecast": lines["forecast"][now:], "uncorrected": stored["uncorrected"]["forecast"]}
    first = int(np.isnan(lines["backtest"]).argmin()) if "backtest" in lines else now
    past = {name: lines[name][first:now] for name in ("sales", "backtest") if name in lines}
    return render(
        "explain",
        info=info,
        name=names(outlook.panel.keys[list(settings.id or ())])[0],
        series=stored["series"],
        parameters=parameters,
        slow=outlook.gaps.slow[0],
        stages=len(outlook.outliers.limits),
        fitted=[model.name for model in outlook.job.models if model.name != "tsb"],
        diagnosis=diagnosis,
        sums={name: values.sum() for name, values in ahead.items()},
        tested=tested(info["backtest"], str(settings.freq)) if first < now else None,
        figures={
            "forecast": charts.timeline(dates, lines, band, settings.horizon),
            "cleaning": _cleaning(outlook, lines),
            "effects": _effects(outlook),
            "correction": charts.timeline(dates[now:], ahead, (), settings.horizon),
            "backtest": charts.timeline(dates[first:now], past, (), len(dates)),
            **(_checks(diagnosis, dates[:now]) if diagnosis else {}),
        },
    )

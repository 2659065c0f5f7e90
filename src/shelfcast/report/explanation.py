"""The page of `shelfcast explain`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import quantile_names
from shelfcast.core.words import tested
from shelfcast.evaluate.diagnosis import Diagnosis, diagnose
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.effects.multipliers import Multipliers
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.state import Fit
from shelfcast.report import charts
from shelfcast.report.charts import BLUE, GREEN, GREY, INK, ORANGE, curve, figure
from shelfcast.report.pages import render


def _cleaning(fit: Fit, job: Job, lines: Mapping[str, np.ndarray]) -> charts.Figure:
    end = job.timeline.end
    x = charts.stamps(job.timeline.dates[:end])
    traces = []
    for stage, (limits, colour) in enumerate(zip(fit.outliers.limits, (GREY, "#ffcc80"), strict=False), 1):
        for side, limit in enumerate(limits()):
            values = fit.effects.put_back(limit, fit.effects.past.pattern)[0].clip(0)
            values[np.isnan(fit.cleaned.adjusted[0])] = np.nan
            style = {"line": {"color": colour, "width": 1}, "legendgroup": stage, "showlegend": not side}
            traces.append(curve(f"stage {stage} thresholds", x, values, **style))
    sales = lines.get("sales", np.full(end, np.nan))[:end]
    traces.append(curve("as recorded", x, sales, line={"color": INK, "width": 1}))
    if "used" in lines:
        replaced = np.where(np.isnan(lines["used"][:end]), np.nan, sales)
        traces.append(curve("removed", x, replaced, mode="markers", marker={"color": ORANGE, "symbol": "x", "size": 7}))
        traces.append(curve("used instead", x, lines["used"][:end], mode="markers", marker={"color": GREEN, "size": 6}))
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


def _effects(past: Multipliers, ahead: Multipliers, dates: pd.DatetimeIndex) -> charts.Figure | None:
    sources = {name: np.append(effect[0], ahead.by_source[name][0]) for name, effect in past.by_source.items()}
    acting = {name: 100 * (effect - 1) for name, effect in sources.items() if np.ptp(effect) > 1e-3}
    traces = [curve(name, charts.stamps(dates), values, line={"width": 1.2}) for name, values in acting.items()]
    return figure(traces, {"type": "date"}, "change in sales, %", showlegend=True) if traces else None


@dataclass(frozen=True, eq=False)
class SeriesModel:
    """What a run has stored of one series' fit."""

    training_length: int
    parameters: dict[str, dict[str, float]]
    """By model."""
    uncorrected: np.ndarray
    ahead: Multipliers | None = None
    components: Mapping[str, float] = field(default_factory=dict)
    """Their sums over the horizon."""
    effects: Sequence[Mapping[str, Any]] = ()
    """Its rows of that table."""


def explanation(
    info: dict[str, Any],
    job: Job,
    name: str,
    series: Mapping[str, Any],
    lines: Mapping[str, np.ndarray],
    model: SeriesModel,
    fit: Fit,
) -> str:
    """`series` is its row of that table. `fit` has the steps through the history, which a run does not store."""
    settings, dates, end = job.settings, job.timeline.dates, job.timeline.end
    diagnosis = diagnose(fit, job)
    parameters = {
        title: shown
        for title, values in model.parameters.items()
        if (shown := {key: value for key, value in values.items() if np.isfinite(value) and value})
    }
    effects_ahead = model.ahead or Baseline.of(fit.state, fit.future, job, end).effects
    ahead = {"forecast": lines["forecast"][end:], "uncorrected": model.uncorrected}
    first = int(np.isnan(lines["backtest"]).argmin()) if "backtest" in lines else end
    past = {line: lines[line][first:end] for line in ("sales", "backtest") if line in lines}
    return render(
        "explain",
        info=info,
        name=name,
        series=series,
        parameters=parameters,
        components=model.components,
        effects=model.effects,
        intermittent=fit.state.traits.intermittent[0],
        stages=len(fit.outliers.limits),
        fitted=[title for title in job.models if title != "tsb"],
        diagnosis=diagnosis,
        sums={line: values.sum() for line, values in ahead.items()},
        tested=tested(info["backtest"], str(settings.freq)) if first < end else None,
        figures={
            "forecast": charts.timeline(dates, lines, quantile_names(settings.quantiles), settings.horizon),
            "cleaning": _cleaning(fit, job, lines),
            "effects": _effects(fit.effects.past, effects_ahead, dates),
            "correction": charts.timeline(dates[end:], ahead, (), settings.horizon),
            "backtest": charts.timeline(dates[first:end], past, (), len(dates)),
            **(_checks(diagnosis, dates[:end]) if diagnosis else {}),
        },
    )

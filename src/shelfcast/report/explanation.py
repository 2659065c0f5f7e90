"""The page of `shelfcast explain`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import own_name, quantile_names
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import period_name, tested, titles
from shelfcast.evaluate.diagnosis import Diagnosis, diagnose
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.effects.drivers import after
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.state import Fit
from shelfcast.report import charts
from shelfcast.report.breakdown import COLOURS, Breakdown
from shelfcast.report.charts import BLUE, GREEN, GREY, INK, ORANGE, curve, figure
from shelfcast.report.lifts import lifts, over_time
from shelfcast.report.pages import render
from shelfcast.report.spans import recent, soonest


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
    return figure(traces, {"type": "date"}, None, 360)


def _correlogram(values: np.ndarray, count: int) -> charts.Figure:
    bound = 1.96 / count**0.5
    chance = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -bound, "y1": bound, "layer": "below"}
    chance |= {"fillcolor": "#e3eaee", "line": {"width": 0}}
    return charts.columns(range(1, len(values) + 1), {"correlation": values}, "lag", "correlation", shapes=[chance])


def _checks(diagnosis: Diagnosis, timeline: Timeline) -> dict[str, Any]:
    figures = {
        name: _correlogram(getattr(diagnosis, name), diagnosis.count) for name in ("acf", "pacf", "residual_acf")
    }
    for name, scores in diagnosis.scores.items():
        table = pd.DataFrame(scores - (scores.min() if np.isfinite(scores).any() else 0))
        scale = [[0, BLUE], [0.1, "#90caf9"], [1, "#f5f7f8"]]
        figures[name] = charts.heat_map(table.rename_axis(index="p", columns="q"), ".1f", colorscale=scale)
    past = slice(timeline.end)
    residuals = curve(
        "residual", charts.stamps(timeline.dates[past]), diagnosis.residuals, line={"color": INK, "width": 1}
    )
    return figures | {"residuals": recent(figure([residuals], {"type": "date"}, "units", 260), timeline, past)}


@dataclass(frozen=True, eq=False)
class SeriesModel:
    """What a run has stored of one series' fit. Format 1 has only the first three."""

    training_length: int
    parameters: dict[str, dict[str, float]]
    """By model."""
    uncorrected: np.ndarray
    baseline: Baseline | None = None
    components: pd.DataFrame | None = None
    """(horizon, components) in units, the level first."""
    effects: Sequence[Mapping[str, Any]] = ()
    """Its rows of that table."""


def _drivers(job: Job) -> list[str]:
    return [driver.name for driver in job.drivers]


def _correction(job: Job) -> str:
    return own_name("correction", _drivers(job))


def _glossary(job: Job) -> dict[str, tuple[str, str]]:
    """A title and a meaning for the components that are not a user's driver or an occasion."""
    period, days = period_name(job.timeline.freq), job.timeline.days
    season, cycles = "season", "the time of year"
    if days < 1:
        season, cycles = "hour and weekday", "the time of day, the weekday and any longer cycle"
    elif days < 7:
        season, cycles = "weekday and season", "the weekday, and any pattern within the month or the year"
    known = {
        "level": ("level", f"the sales of a usual {period}, with no occasion and each driver at its base"),
        "season": (season, f"what is due to {cycles}"),
        "correction": ("correction", "what was learned from the models' past errors, and from the chain's totals"),
        "override": ("override", "what a planner has added or taken away"),
    }
    taken = _drivers(job)
    found = {own_name(name, taken): (own_name(title, taken), meaning) for name, (title, meaning) in known.items()}
    return found | {
        after(name): (after(name), f"what {name} in the last week still adds or takes away")
        for name in taken
        if after(name) not in taken
    }


def _parts(model: SeriesModel, forecast: np.ndarray, job: Job) -> pd.DataFrame:
    if model.components is not None:
        # Between the season and the correction, what matters most comes first.
        parts = model.components
        between = [name for name in parts if name not in _glossary(job) or name in map(after, _drivers(job))]
        ranked = iter(parts[between].abs().sum().sort_values(ascending=False, kind="stable").index)
        return parts[[next(ranked) if name in between else name for name in parts]]
    correction = np.where(np.isclose(forecast, model.uncorrected, rtol=1e-6), 0, forecast - model.uncorrected)
    parts = pd.DataFrame({"the models": model.uncorrected}, dtype=float)
    return parts.assign(**{_correction(job): correction}) if correction.any() else parts


def explanation(
    info: dict[str, Any],
    job: Job,
    keys: pd.DataFrame,
    series: Mapping[str, Any],
    lines: Mapping[str, np.ndarray],
    model: SeriesModel,
    fit: Fit,
) -> str:
    """`series` is its row of the table `series`. `fit` has the steps through the history, which no run stores."""
    settings, timeline = job.settings, job.timeline
    dates, end = timeline.dates, timeline.end
    diagnosis = diagnose(fit, job)
    parameters = {
        title: shown
        for title, values in model.parameters.items()
        if (shown := {key: value for key, value in values.items() if np.isfinite(value) and value})
    }
    parts, glossary = _parts(model, lines["forecast"][end:], job), _glossary(job)
    band = quantile_names(settings.quantiles)
    baseline = model.baseline or Baseline.of(fit.state, fit.future, job, end)
    breakdown = Breakdown(
        timeline,
        parts.rename(columns={name: title for name, (title, _) in glossary.items()}),
        {line: lines[line][end:] for line in ("low", "high") if line in lines},
        baseline.closed[0] & (lines["forecast"][end:] == 0),
    )
    groups, total = breakdown.table()

    effects, refitted = baseline.state.effects, fit.state.effects
    lifted = over_time((fit.effects.past, refitted), (baseline.effects, effects), job) if effects and refitted else None
    # An override comes after the correction, and is no part of it.
    corrected = model.uncorrected + np.asarray(parts.get(_correction(job), 0))
    ahead = {"forecast": corrected, "uncorrected": model.uncorrected}
    first = int(np.isnan(lines["backtest"]).argmin()) if "backtest" in lines else end
    past = {line: lines[line][first:end] for line in ("sales", "backtest") if line in lines}
    return render(
        "explain",
        info=info,
        name=titles(keys)[0],
        series=series,
        parameters=parameters,
        has_components=model.components is not None,
        columns=list(breakdown.columns),
        colours=COLOURS,
        groups=groups,
        total=total,
        band=[band[0], band[-1]] if breakdown.band else [],
        chance=100 * (max(settings.quantiles) - min(settings.quantiles)) if breakdown.band else None,
        glossary=[glossary[name] for name in parts if name in glossary],
        lifts=list(lifts(model.effects, effects, job)) if effects else [],
        intermittent=fit.state.traits.intermittent[0],
        stages=len(fit.outliers.limits),
        fitted=[title for title in job.models if title != "tsb"],
        diagnosis=diagnosis,
        overridden=np.sum(parts.get(own_name("override", _drivers(job)), 0)),
        sums={"all": parts.to_numpy().sum()} | {line: values.sum() for line, values in ahead.items()},
        tested=tested(info["backtest"], str(settings.freq)) if first < end else None,
        figures={
            "coming": soonest(breakdown.figure(), timeline),
            "forecast": recent(charts.timeline(dates, lines, band, settings.horizon), timeline),
            "cleaning": recent(_cleaning(fit, job, lines), timeline, slice(end)),
            "effects": lifted and recent(lifted, timeline),
            "correction": charts.timeline(dates[end:], ahead, (), settings.horizon),
            "backtest": charts.timeline(dates[first:end], past, (), len(dates)),
            **(_checks(diagnosis, timeline) if diagnosis else {}),
        },
    )

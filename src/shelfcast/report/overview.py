"""`report.html` of a forecast: what needs a person, what will sell, how far to trust that, and what to load."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import (
    CHANGES,
    EXPORTS,
    LINES,
    lines_ahead,
    our_columns,
    own_name,
    quantile_names,
    user_columns,
)
from shelfcast.core.words import period_name, tested, titles
from shelfcast.report import charts, cover, trust
from shelfcast.report.cards import Card, cards, size_in_page
from shelfcast.report.dates import spoken, stretch
from shelfcast.report.nightly import alert_rows
from shelfcast.report.pages import render
from shelfcast.report.plan import Changed
from shelfcast.report.summary import difference, is_sparse, tested_quantiles

# For the charts over time and the series. Plotly takes 5 MB of the 10, the cover half of one, and the rest less.
_CHART_BYTES = 3_600_000
_MOST_PERIODS = 1500
_MOST_BARS = 120
_MOST_ROWS, _MOST_CLEANED, _MOST_ALERTS = 10, 5, 50
_MOST_LEVELS = 8


def _total(periods: pd.DataFrame, total: pd.DataFrame, band: Sequence[str], changed: Changed | None) -> charts.Figure:
    shown = periods.tail(_MOST_PERIODS + len(total))
    ahead = {line: total[column] for line, column in lines_ahead(band).items()}
    if changed and changed.by_period is not None:
        ahead["before"] = total.forecast - changed.by_period
    lines = {name: shown[name].to_numpy() for name in ("sales", "backtest") if shown[name].notna().any()}
    lines |= {name: np.append(np.full(len(shown) - len(total), np.nan), values) for name, values in ahead.items()}
    return charts.timeline(pd.DatetimeIndex(shown.date), lines, band, len(total))


def _levels(keys: pd.DataFrame, totals: pd.DataFrame, horizon: int) -> list[dict[str, Any]]:
    """The largest sums of each level over the whole horizon."""
    sums = pd.DataFrame({"level": totals.level.to_numpy()[::horizon]})
    sums["ahead"] = totals.forecast.to_numpy().reshape(-1, horizon).sum(axis=1)
    levels = []
    for level, rows in list(sums.groupby("level", sort=False))[1 : 1 + _MOST_LEVELS]:
        top = rows.nlargest(12, "ahead")
        columns = [name for name in keys if f"/{name}/" in f"/{level}/" or f"{name}_" == level]
        named = titles(keys[columns].iloc[top.index * horizon])
        levels.append({"level": level, "sums": len(rows), "chart": charts.bars(named, top.ahead, "units forecast")})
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


def _largest(shown: Sequence[Card], size: Callable[[Card], float | None]) -> list[Card]:
    return sorted(filter(size, shown), key=lambda card: -(size(card) or 0))


def _before(periods: pd.DataFrame, info: Mapping[str, Any]) -> float | None:
    """The sales of the last horizon. After an outage they would make the forecast look like a jump."""
    end, horizon = info["input"]["periods"], info["settings"]["horizon"]
    last = periods[:end].tail(horizon)
    gaps = last[["missing", "partial"]].sum().sum()
    return last.sales.sum() if end >= horizon and gaps <= 0.02 * info["input"]["series"] * horizon else None


def overview(
    info: dict[str, Any], tables: Mapping[str, pd.DataFrame], parts: Callable[[str], Iterable[pd.DataFrame]]
) -> str:
    """`parts` goes through a table that may be too large to hold."""
    settings, read = info["settings"], info["input"]
    horizon, unit, band = settings["horizon"], period_name(settings["freq"]), quantile_names(settings["quantiles"])
    theirs = user_columns(settings["id"] or [], settings["time"], settings["totals"])
    keys = tables["totals"][[column for column in tables["totals"] if column in theirs]]
    totals = our_columns(tables["totals"], theirs)
    periods, highlights, histogram = tables["periods"], tables["highlights"], tables["spread"]
    dates = pd.DatetimeIndex(periods.date[-len(highlights.sales[0]) :])
    ahead = dates[-horizon:]

    planned = bool(info.get("difference", {}).get("series"))
    changed = Changed.of(info, parts("difference"), ahead) if planned else None
    chart = _total(periods, totals[:horizon], band, changed)
    lines = [name for name in (*LINES, "before") if name in highlights]
    blank = charts.timeline(dates, dict.fromkeys(lines, np.empty(0)), band, horizon)
    room = _CHART_BYTES - size_in_page([chart, blank])
    shown = cards(highlights, horizon, unit, lambda place: spoken(dates[place], read["days"]), room)

    accuracy, track = trust.by_level(tables["accuracy"]), trust.by_level(tables.get("track"))
    windows, overridden = trust.windows(info, periods), trust.overrides_differ(track)
    covered = ahead[settings["cover"][0] - 1 : settings["cover"][1]] if "cover" in tables else None
    listed = covered is not None and read["series"] <= cover.MOST_SERIES
    return render(
        "report",
        info=info,
        unit=unit,
        dates=stretch(ahead, read["days"]),
        steps=[spoken(date, read["days"], year=False) for date in ahead],
        files=[name for name in EXPORTS["forecast"] if name in tables],
        alerts=alert_rows(info, tables["alerts"].head(_MOST_ALERTS)) if "alerts" in tables else None,
        rejected=tables["rejected"].head(_MOST_ROWS).to_dict("records"),
        rejected_count=len(tables["rejected"]),
        plan=difference(info["difference"]) if "difference" in info else None,
        changed=changed,
        total=trust.Total.of(info, totals[:horizon], windows),
        total_chart=chart,
        total_rows=totals[:horizon].to_dict("records"),
        before=_before(periods, info),
        band=band,
        levels=_levels(keys, totals, horizon),
        tested=tested(info["backtest"], settings["freq"]) if info["backtest"] else None,
        tested_band=tested_quantiles(info),
        windows=windows,
        accuracy=accuracy,
        sparse=bool(accuracy) and is_sparse(tables["accuracy"], info["scored"]),
        track=track,
        overridden=overridden,
        override=own_name("override", [driver["name"] for driver in read["drivers"]]),
        track_charts={
            level: trust.by_step(tables["track_by_step"], level, overridden, unit)
            for level in ("series", "total")
            if level in track and tables["track_by_step"].step.max() > 1
        },
        covered=None if covered is None else stretch(covered, read["days"]),
        cover_ends=None if covered is None else charts.stamps(covered[[0, -1]]),
        load=cover.by_site(info, tables["cover"]) if listed else None,
        cards=shown,
        places={card["name"]: place for place, card in enumerate(shown)},
        silent=_largest(shown, lambda card: card["silent"] and card["ahead"] >= 1 and card["ahead"]),
        worst=_largest(shown, lambda card: card["missed"])[:_MOST_ROWS],
        cleaned=_largest(shown, lambda card: card["cleaned"] and card["cleaned"]["moved"])[:_MOST_CLEANED],
        blank=blank,
        changes={reason: int(periods[reason].sum()) for reason in CHANGES},
        cleaning=_cleaning(periods[: read["periods"] + 1]),
        spread=charts.columns(histogram.wape, {"series": histogram.series}, "WAPE of a series, %", "series"),
        drivers=_drivers(tables["importance"], tables["correlations"]),
        dropped=list(tables["importance"].query("not kept").feature),
    )

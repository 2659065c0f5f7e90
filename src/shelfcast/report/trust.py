"""How far to trust a forecast: the error of the horizon's total, its range, and the track record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.core.schema import quantile_names
from shelfcast.report import charts

ByLevel = dict[str, dict[str, dict[str, float]]]
"""The metrics by level and method."""

_NO_WIDTH = 1e-6
_METHODS = {
    "final": ("as issued", {"color": charts.BLUE, "width": 2}),
    "unadjusted": ("without overrides", {"color": charts.GREEN, "width": 1.5, "dash": "dot"}),
    "seasonal-naive": ("last season repeated", {"color": charts.GREY, "width": 1.5}),
}


def by_level(table: pd.DataFrame | None) -> ByLevel:
    found: ByLevel = {}
    for row in () if table is None else table.to_dict("records"):
        found.setdefault(row["level"], {})[row["method"]] = row
    return found


def windows(info: Mapping[str, Any], periods: pd.DataFrame) -> list[dict[str, Any]]:
    """Those of the backtest that had sales, each with the chain's `forecast` and `actual` sums."""
    if (sums := info.get("tested_totals")) is None:
        # An older run has only the chart's lines, whose sales include the periods that were not scored.
        firsts = pd.Index(charts.stamps(pd.DatetimeIndex(periods.date))).searchsorted
        lines = periods[["backtest", "sales"]].set_axis(["forecast", "actual"], axis=1)
        each = (lines[firsts(one["first"]) :][: one["periods"]] for one in info["backtest"])
        sums = [rows.dropna().sum().to_dict() for rows in each]
    return [window | one for window, one in zip(info["backtest"], sums, strict=True) if one["actual"] > 0]


@dataclass(frozen=True)
class Total:
    """All series over the whole horizon."""

    forecast: float
    error: float | None
    """In percent, over the backtest's windows."""
    ends: tuple[float, float] | None
    """Of its range, from the lowest quantile to the highest."""

    @classmethod
    def of(cls, info: Mapping[str, Any], total: pd.DataFrame, tested: Sequence[Mapping[str, float]]) -> Self:
        """Periods make up for each other in part, so the range is narrower than the sum of theirs.

        It is never narrower than the backtest's own errors call for.
        """
        forecast, wanted = total.forecast.sum(), sorted(info["settings"]["quantiles"])
        past, actual = (np.array([window[name] for window in tested]) for name in ("forecast", "actual"))
        missed = np.abs(past - actual)
        error = 100 * missed.sum() / actual.sum() if tested else None
        if len(wanted) < 2 or not wanted[0] < 0.5 < wanted[-1]:
            return cls(forecast, error, None)
        summed = total[quantile_names([wanted[0], wanted[-1]])].sum().to_numpy()
        offsets = (summed - forecast) * info.get("total_persistence", 1)
        spread = abs(forecast) * np.sqrt(np.mean(missed**2)) / actual.mean() if tested else 0
        low = forecast + min(offsets[0], spread * NormalDist().inv_cdf(wanted[0]))
        high = forecast + max(offsets[1], spread * NormalDist().inv_cdf(wanted[-1]))
        low = max(low, 0) if summed[0] >= 0 else low
        # Digits beyond the first two of its width would claim too much.
        step = 10 ** (np.floor(np.log10(high - low)) - 1) if high - low > _NO_WIDTH * abs(forecast) else 0
        return cls(forecast, error, (np.floor(low / step) * step, np.ceil(high / step) * step) if step else None)


def overrides_differ(track: ByLevel) -> bool:
    """Whether any graded forecast had been overridden."""
    each = track.get("series", {})
    return "unadjusted" in each and not np.isclose(each["final"]["mae"], each["unadjusted"]["mae"], rtol=1e-6)


def by_step(table: pd.DataFrame, level: str, overridden: bool, unit: str) -> charts.Figure:
    traces = []
    for method, (name, line) in _METHODS.items():
        rows = table[(table.level == level) & (table.method == method)]
        if overridden or method != "unadjusted":
            traces.append(charts.curve(name, rows.step.tolist(), rows.wape.round(1), mode="lines+markers", line=line))
    across = {"title": {"text": f"{unit}s ahead"}} | ({"dtick": 1} if table.step.max() < 12 else {})
    return charts.figure(traces, across, {"rangemode": "tozero", "ticksuffix": "%"}, 280, hovermode="x unified")

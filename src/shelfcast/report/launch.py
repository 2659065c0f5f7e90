"""A forecast of new products, as a screen of text and as a page."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import quantile_names
from shelfcast.core.words import amount, count, names, percent, printable, titled
from shelfcast.report import charts
from shelfcast.report.pages import render

_MOST_PRODUCTS = 1000
_MOST_POINTS = 3000


def _tested(info: dict[str, Any]) -> str:
    read = info["input"]
    if not read["tested"]:
        return "none: there are too few past products"
    which = f"of {printable(read['season'])}" if read["season"] else "held out at random"
    return f"{count(read['tested'], 'product')} {which}, after training on the other {read['past'] - read['tested']:,}"


def _cells(comparison: pd.DataFrame) -> pd.DataFrame:
    forms: dict[str, Any] = {"r2": "{:.2f}".format, "mae": amount, "rmse": amount, "mape": percent}
    cells = {
        name.upper().replace("2", "²"): comparison[name].map(form) + " ± " + comparison[f"{name}_sd"].map(form)
        for name, form in forms.items()
    }
    return pd.DataFrame(cells).set_axis(list(comparison.model + np.where(comparison.chosen, " (chosen)", "")))


def summarise(info: dict[str, Any], comparison: pd.DataFrame, features: pd.DataFrame) -> str:
    read = info["input"]
    used = features[features.selected]
    shares = ", ".join(
        f"{printable(name)} {share:.0f}%" for name, share in zip(used.feature, used.importance, strict=True)
    )
    lines = titled(
        {
            "Read": [f"{read['source']}: {count(read['past'], 'past product')}; {read['new']:,} new"],
            "Forecast": [f"by the model: {comparison.model[comparison.chosen].item()}"],
            "Features": [shares or "none"],
            "Test": [_tested(info)],
        }
    )
    if read["tested"]:
        lines += ["", _cells(comparison).to_string(), "", "± is the standard deviation over 10 bootstrap resamples."]
    return "\n".join(lines)


def _products(tables: Mapping[str, pd.DataFrame], ids: list[str]) -> list[list[str]]:
    """The largest forecasts, each with its nearest past products."""
    forecast = tables["forecast"]
    similar = tables["similar"].drop(columns=ids)
    figures = forecast.drop(columns=ids)
    each = len(similar) // len(forecast)
    rows = figures.iloc[:, 0].nlargest(_MOST_PRODUCTS).index
    nearest = (similar.iloc[row * each : row * each + min(each, 3), 1:3].to_numpy() for row in rows)
    return [
        [name, ", ".join(f"{printable(past)} ({amount(sold)})" for past, sold in near), *map(amount, figures.loc[row])]
        for row, name, near in zip(rows, names(forecast[ids].loc[rows]), nearest, strict=True)
    ]


def page(info: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> str:
    ids = info["settings"]["id"]
    comparison = tables["comparison"]
    test = tables["test"][:_MOST_POINTS]
    used = tables["features"].query("selected")
    figures = {}
    if len(test):
        ends = [0, test.max(axis=None)]
        points = {"mode": "markers", "marker": {"color": charts.BLUE, "opacity": 0.6}}
        traces = [charts.curve("exact", ends, ends, line={"color": charts.GREY})]
        traces.append(charts.curve("product", charts.rounded(test.forecast), test.sold, **points))
        figures["Forecast and sales in the test"] = charts.figure(traces, "forecast", "sold", showlegend=False)
    if len(used):
        figures["Which attributes mattered"] = charts.bars(list(used.feature), used.importance, "share, %")
    if "curve" in tables:
        week, forecast = (values for _, values in tables["curve"].drop(columns=ids).items())
        sums = forecast.groupby(week, sort=False).sum()
        figures["All new products by week"] = charts.columns(
            list(map(charts.label, sums.index)), {"forecast": sums}, {"type": "category"}, "units"
        )
    rows = comparison.set_index("model")
    return render(
        "launch",
        info=info,
        tested=_tested(info),
        total=tables["forecast"].drop(columns=ids).iloc[:, 0].sum(),
        chosen=rows[rows.chosen].reset_index().iloc[0].to_dict(),
        average=rows.iloc[0].to_dict(),
        cells=_cells(comparison),
        figures=figures,
        band=quantile_names(info["settings"]["quantiles"]),
        products=_products(tables, ids),
    )

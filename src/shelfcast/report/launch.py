"""A forecast of new products, as a screen of text and as a page."""

from collections.abc import Mapping
from itertools import islice
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.schema import quantile_names
from shelfcast.core.words import amount, count, names, percent, printable, titled
from shelfcast.report import charts
from shelfcast.report.pages import render

_MOST_PRODUCTS = 1000
_MOST_POINTS = 3000
_MOST_SIMILAR = 3
_MOST_ATTRIBUTES = 8
# Weeks that were rounded one by one miss their sum a little.
_WHOLE = 0.005


def _tested(info: dict[str, Any]) -> str:
    read = info["input"]
    if not read["tested"]:
        return "none: there are too few past products"
    which = f"of {printable(read['season'])}" if read["season"] else "held out at random"
    return f"{count(read['tested'], 'product')} {which}, after training on the other {read['past'] - read['tested']:,}"


def _cells(comparison: pd.DataFrame) -> pd.DataFrame:
    forms: dict[str, Any] = {"r2": "{:z.2f}".format, "mae": amount, "rmse": amount, "mape": percent}
    cells = {
        name.upper().replace("2", "²"): comparison[name].map(form) + " ± " + comparison[f"{name}_sd"].map(form)
        for name, form in forms.items()
    }
    return pd.DataFrame(cells).set_axis(list(comparison.model + np.where(comparison.chosen, " (chosen)", "")))


def _total(tables: Mapping[str, pd.DataFrame], ids: list[str]) -> float:
    return tables["forecast"].drop(columns=ids).iloc[:, 0].sum()


def _by_week(tables: Mapping[str, pd.DataFrame], ids: list[str]) -> pd.Series:
    if "curve" not in tables:
        return pd.Series(dtype=float)
    week, forecast = (values for _, values in tables["curve"].drop(columns=ids).items())
    return forecast.groupby(week, sort=False, observed=True).sum()


def _covers(target: str, total: float, weeks: pd.Series) -> str:
    """What time a forecast covers. The input has no dates, so only the user's own columns can say."""
    said = f"Each forecast covers the same time as the past products' column {printable(target, 60)!r}"
    if weeks.empty:
        return f"{said}. If that holds their first 12 weeks, so does the forecast."
    ends = " to ".join(dict.fromkeys(map(printable, weeks.index[[0, -1]])))
    span = f"{count(len(weeks), 'week')} ({ends})"
    if abs(weeks.sum() - total) <= _WHOLE * total:
        return f"{said}: {span}."
    share = f"{weeks.sum() / total:.0%}"
    return f"{said}. That is not the curve's {span}, whose sales come to {share} of it."


def summarise(info: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> str:
    read, settings, comparison, features = info["input"], info["settings"], tables["comparison"], tables["features"]
    covers = _covers(settings["target"], _total(tables, settings["id"]), _by_week(tables, settings["id"]))
    used = features[features.selected]
    shares = ", ".join(
        f"{printable(name)} {share:.0f}%" for name, share in zip(used.feature, used.importance, strict=True)
    )
    lines = titled(
        {
            "Read": [f"{read['source']}: {count(read['past'], 'past product')}; {read['new']:,} new"],
            "Forecast": [f"by the model: {comparison.model[comparison.chosen].item()}"],
            "Covers": wrap(covers, 100),
            "Features": [shares or "none"],
            "Test": [_tested(info)],
        }
    )
    if read["tested"]:
        lines += ["", _cells(comparison).to_string(), "", "± is the standard deviation over 10 bootstrap resamples."]
    return "\n".join(lines)


def _described(attributes: pd.DataFrame) -> list[list[tuple[str, str]]]:
    """For each product: the name and value of each attribute that it has."""
    return [
        [
            (printable(name), printable(value, 60) if isinstance(value, str) else f"{value:.10g}")
            for name, value in zip(attributes.columns, row, strict=True)
            if pd.notna(value) and value != ""
        ]
        for row in attributes.astype(object).to_numpy()
    ]


def _products(tables: Mapping[str, pd.DataFrame], ids: list[str]) -> list[dict[str, Any]]:
    """The largest forecasts, each with its attributes and its nearest past products."""
    forecast = tables["forecast"]
    figures = forecast.drop(columns=ids)
    rows = figures.iloc[:, 0].nlargest(_MOST_PRODUCTS).index.to_numpy()
    each = len(tables["similar"]) // len(forecast)
    near = rows[:, None] * each + np.arange(min(each, _MOST_SIMILAR))
    similar = tables["similar"].drop(columns=ids).iloc[near.ravel(), 1:3].to_numpy()
    own, theirs = pd.DataFrame(index=rows), pd.DataFrame(index=near.ravel())
    if "new_attributes" in tables:
        shown = list(tables["features"].feature[:_MOST_ATTRIBUTES])
        own = tables["new_attributes"].iloc[rows][shown]
        theirs = tables["past_attributes"].iloc[tables["similar_rows"].row.iloc[near.ravel()]][shown]
    alike = (
        {"name": printable(past, 60), "sold": sold, "attributes": attributes}
        for (past, sold), attributes in zip(similar, _described(theirs), strict=True)
    )
    return [
        {"name": name, "attributes": attributes, "figures": list(values), "alike": list(islice(alike, near.shape[1]))}
        for name, attributes, values in zip(
            names(forecast[ids].iloc[rows]), _described(own), figures.iloc[rows].to_numpy(), strict=True
        )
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
    total, weeks = _total(tables, ids), _by_week(tables, ids)
    rows = comparison.set_index("model")
    return render(
        "launch",
        info=info,
        tested=_tested(info),
        total=total,
        covers=_covers(info["settings"]["target"], total, weeks),
        weeks=list(weeks.items()),
        curve=charts.columns(list(map(charts.label, weeks.index)), {"forecast": weeks}, {"type": "category"}, "units"),
        attributes=len(tables["features"]),
        described=_MOST_ATTRIBUTES if "new_attributes" in tables else 0,
        chosen=rows[rows.chosen].reset_index().iloc[0].to_dict(),
        average=rows.iloc[0].to_dict(),
        cells=_cells(comparison),
        figures=figures,
        band=quantile_names(info["settings"]["quantiles"]),
        products=_products(tables, ids),
    )

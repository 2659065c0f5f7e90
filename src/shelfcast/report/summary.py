"""A run in one screen of text."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from shelfcast.core.schema import quantile_names
from shelfcast.core.words import amount, count, level_title, percent, period_name, tested, titled, titles
from shelfcast.report import nightly

_WORST, _MOST_LEVELS = 3, 5
_MANY_ZEROS = 0.1


def is_sparse(accuracy: pd.DataFrame, scored: int) -> bool:
    """Whether so many actuals are zero that MAPE describes too few periods to lead with."""
    return bool(accuracy.mape_skipped.iloc[0] > _MANY_ZEROS * scored)


def tested_quantiles(info: dict[str, Any]) -> list[str]:
    """Those of the backtest. `predict` may have been asked for others."""
    return quantile_names(info.get("tested_quantiles", info["settings"]["quantiles"]))


def _accuracy(accuracy: pd.DataFrame, info: dict[str, Any]) -> list[str]:
    scored = info["scored"]
    table = accuracy.set_index(["level", "method"])
    final = table.loc["series", "final"]
    sparse = is_sparse(accuracy, scored)
    columns = ["wape", "bias", "mape"] if sparse else ["mape", "wape", "bias"]
    headings = {"mape": "MAPE (naive)", "wape": "WAPE (naive)", "bias": "bias"}
    lines = [" " * 24 + "".join(f"{headings[column]:>18}" for column in columns)]
    for level in accuracy.level.unique()[:_MOST_LEVELS]:
        ours, naive = table.loc[level, "final"], table.loc[level, "seasonal-naive"]
        cells = [
            percent(ours[column], "+") if column == "bias" else f"{percent(ours[column])} ({percent(naive[column])})"
            for column in columns
        ]
        lines.append(f"{'':10}{level_title(level):14.14}" + "".join(f"{cell:>18}" for cell in cells))
    lines.append(f"{'':10}Lower is better. Naive repeats the last season.")
    if "cover" in accuracy.level.to_numpy():
        lines[-1] += " Per cover is a series' sum over the cover."
    if sparse:
        lines.append(f"{'':10}Go by WAPE: MAPE skips the {final.mape_skipped / scored:.0%} of actuals that are zero.")
    return lines


def _promises(accuracy: pd.DataFrame, calibration: pd.DataFrame | None, info: dict[str, Any]) -> list[str]:
    """How often the band held, and how often its upper end was enough. A run of 0.1.0 has only the first."""
    wanted, band = sorted(info.get("tested_quantiles", info["settings"]["quantiles"])), tested_quantiles(info)
    final = accuracy[accuracy.method == "final"].set_index("level")
    levels = [level for level in ("series", "cover", "total") if level in final.index and pd.notna(final.mae[level])]

    def line(what: str, promise: float, shares: pd.Series) -> str:
        return f"{what:22}{100 * promise:>9.4g}%" + "".join(f"{shares[level]:>11.0f}%" for level in levels)

    lines = []
    if len(wanted) > 1 and levels:
        lines.append(line(f"from {band[0]} to {band[-1]}", wanted[-1] - wanted[0], final.coverage))
    if wanted and levels and calibration is not None:
        enough = calibration[calibration["quantile"] == wanted[-1]].set_index("level").at_or_below
        lines.append(line(f"up to {band[-1]}", wanted[-1], enough))
    if (
        lines
        and final.coverage.get("series", 0) > 100 * (wanted[-1] - wanted[0])
        and is_sparse(accuracy, info["scored"])
    ):
        lines.append("Sales that equal a quantile count, so slow sellers exceed the promise.")
    heading = f"{'how often sales lay':22}{'promised':>10}" + "".join(f"{level_title(one):>12}" for one in levels)
    return [heading, *lines] if lines else []


def difference(change: dict[str, Any]) -> str:
    return _changed(change, "no forecast differs from the run's")


def _changed(change: dict[str, Any], otherwise: str) -> str:
    if not change["series"]:
        return otherwise
    moved = f"{amount(change['before'])} to {amount(change['after'])}"
    return f"{count(change['series'], 'series')} changed, which takes the total from {moved}"


def summarise(
    info: dict[str, Any],
    tables: Mapping[str, pd.DataFrame],
    parts: Iterable[tuple[pd.DataFrame, pd.DataFrame]],
) -> str:
    """`parts` are those of the series table, as their ids and their other columns."""
    read, settings, windows = (info[key] for key in ("input", "settings", "backtest"))
    accuracy, calibration = tables["accuracy"], tables.get("calibration")
    unit = period_name(settings["freq"])
    totals = Counter[str]()
    worst = []
    for ids, series in parts:
        totals.update(series[["filled", "outliers"]].sum().to_dict())
        for row, scores in series.dropna(subset="mae").nlargest(_WORST if read["series"] > 1 else 0, "mae").iterrows():
            miss = f"off by {scores.mae:,.1f} per {unit}, WAPE {percent(scores.wape)}"
            worst.append((-scores.mae, f"{titles(ids.loc[[row]], 70)[0]}: {miss}"))
    fate = "removed" if settings["fill"] == "drop" else "replaced"
    rows = {
        "Read": [
            f"{read['source']}: {count(read['rows'], 'row')}, {count(read['series'], 'series')}",
            f"{count(read['periods'], unit)}, {read['first']} to {read['last']}",
        ],
        "Update": nightly.moved_on(info),
        "Cleaned": [f"{count(totals['filled'], 'gap')} filled, {count(totals['outliers'], 'outlier')} {fate}"],
        "Forecast": [f"{count(settings['horizon'], unit)}, {info['horizon']['first']} to {info['horizon']['last']}"],
    }
    if settings["correct"]:
        rows["Forecast"][0] += f"; the forest's weight is {info['forest_weight']:.2f}"
    if settings["cover"]:
        first, last = settings["cover"]
        rows["Forecast"].append(f"the cover table has each series' demand over {unit}s {first} to {last} together")
    if overrides := info.get("overrides"):
        rows["Overrides"] = [f"{overrides['rows']:,} in force: {_changed(overrides, 'no forecast is changed')}"]
    if change := info.get("difference"):
        rows["Plan"] = [difference(change)]
    statuses = {status: number for status, number in info["statuses"].items() if number or status != "new"}
    rows["Series"] = [", ".join(f"{number:,} {status}" for status, number in statuses.items())]
    rows["Alerts"] = nightly.alert_lines(info, tables.get("alerts"))
    rows["Track"] = nightly.track_lines(info, tables.get("track"), tables.get("track_by_step"))
    if windows:
        rows["Backtest"] = [tested(windows, settings["freq"])]
    else:
        rows["Backtest"] = ["none: the history is too short, or --backtest is 0"]
    lines = titled(rows) + (_accuracy(accuracy, info) if windows else [])
    lines += titled({"Quantiles": _promises(accuracy, calibration, info) if windows else []})
    lines += titled({"Worst": [line for _, line in sorted(worst)[:_WORST]]})
    seconds = sum(info["seconds"].values())
    speed = read["series"] / seconds
    lines.append(f"{'Time':10}{seconds:,.1f} s, {speed:,.{0 if speed > 10 else 1}f} series per second")
    return "\n".join(lines)

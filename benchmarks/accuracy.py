"""Accuracy on a folder of public panels, beside other forecasters' scores, and what each stage contributes.

    python benchmarks/accuracy.py FOLDER [PANEL...] [--stages]

docs/benchmarks.md describes the folder and the protocol.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import shelfcast

METRICS = ["wape", "nrmse", "total_wape"]
STAGES = {
    "models alone": {"clean": "none", "effects": False, "correct": False, "quantiles": []},
    "with cleaning": {"effects": False, "correct": False, "quantiles": []},
    "with effects": {"correct": False, "quantiles": []},
}
M5_LEVELS = [[], ["state"], ["store"], ["category"], ["dept"]]
M5_LEVELS += [[place, goods] for place in ("state", "store") for goods in ("category", "dept")]


def scored_rows(folder, name, spec, sales, options):
    """Each of the last windows is forecast by a run of its own, which is given no later sales."""
    ids, horizon = spec["ids"], spec["horizon"]
    planned = [*spec.get("known", []), *([spec["open"]] if "open" in spec else [])]
    options = options | {key: spec[key] for key in ("freq", "known", "country", "open", "in_stock") if key in spec}
    options |= {"id": ids, "time": "date", "target": "sales", "attributes": spec.get("static"), "backtest": 0}
    if (events := folder / f"{name}_events.csv").exists():
        options["events"] = events
    dates = pd.date_range(end=sales.date.max(), periods=horizon * spec["windows"], freq=spec["freq"])
    parts = []
    for window in dates.to_numpy().reshape(-1, horizon):
        history, outcome = sales[sales.date < window[0]], sales[sales.date.isin(window)]
        plan = [outcome[[*ids, "date", *planned]]] if planned else None
        forecast = shelfcast.forecast(history, horizon=horizon, join=plan, **options).forecast
        trading = outcome[[spec[flag] for flag in ("open", "in_stock") if flag in spec]].all(axis=1)
        on_record = history.dropna(subset="sales")[ids].drop_duplicates()
        parts.append(outcome[trading].dropna(subset="sales").merge(on_record).merge(forecast, validate="1:1"))
    return pd.concat(parts).assign(sales=lambda rows: rows.sales.astype(float), error=lambda r: r.forecast - r.sales)


def scores(rows):
    daily = rows.groupby("date")[["error", "sales"]].sum().abs()
    return {
        "wape": 100 * rows.error.abs().sum() / rows.sales.abs().sum(),
        "nrmse": 100 * (rows.error**2).mean() ** 0.5 / rows.sales.abs().mean(),
        "total_wape": 100 * daily.error.sum() / daily.sales.sum(),
    }


def m5_wrmsse(folder, rows):
    """The M5 competition's score, as a mean over its levels 1 to 9."""
    official = pd.read_csv(folder / "m5_weights.csv").merge(pd.read_csv(folder / "m5_scales.csv"))
    total = 0
    for number, keys in enumerate(M5_LEVELS, 1):
        first, second = [*(rows[key] for key in keys), *["Total", "X"][len(keys) :]]
        errors = (
            rows.assign(Agg_Level_1=first, Agg_Level_2=second).groupby(["Agg_Level_1", "Agg_Level_2", "date"]).error
        )
        rmse = ((errors.sum() ** 2).groupby(level=[0, 1]).mean() ** 0.5).reset_index()
        level = official[official.Level_id == f"Level{number}"].merge(rmse)
        total += (level.weight * level.error / level.scale).sum()
    return total / len(M5_LEVELS)


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("panels", nargs="*")
    parser.add_argument("--stages", action="store_true", help="also score the run with its later stages turned off")
    arguments = parser.parse_intermixed_args()
    folder = arguments.folder
    specs = json.loads((folder / "panels.json").read_text())
    ours, stages = {}, {}
    for name in arguments.panels or specs:
        sales = pd.read_parquet(folder / f"{name}.parquet").astype({"date": "datetime64[ns]"})
        rows = scored_rows(folder, name, specs[name], sales, {})
        ours[name] = scores(rows) | {"above_p90": 100 * (rows.sales > rows.p90).mean()}
        print(name, *(f"{metric} {value:.3f}" for metric, value in ours[name].items()), file=sys.stderr)
        if name == "m5":
            print(f"M5 WRMSSE, levels 1 to 9: {m5_wrmsse(folder, rows):.3f}")
        for stage, options in STAGES.items() if arguments.stages else ():
            stages[stage, name] = scores(scored_rows(folder, name, specs[name], sales, options))
        stages["with the forest and totals", name] = scores(rows)

    ours = pd.DataFrame(ours).T
    peers = pd.read_csv(folder / "peer_scores.csv").set_index(["panel", "peer"]).loc[ours.index, METRICS]
    lightgbm, best = peers.xs("lightgbm", level="peer"), peers.groupby("panel").min()
    print(ours.join((ours[METRICS] / lightgbm).add_suffix("/lightgbm")).round(3).to_string(), end="\n\n")
    to_lightgbm = pd.DataFrame(stages).T.rename_axis(["stage", "panel"]).div(lightgbm, level="panel")
    print("Over LightGBM, geometric means:")
    print(to_lightgbm.groupby("stage", sort=False).agg(geometric_mean).round(3).to_string(), end="\n\n")
    print(f"Over each panel's best peer, all three metrics: {geometric_mean((ours[METRICS] / best).stack()):.3f}")
    for (panel, peer, metric), theirs in peers.stack().items():
        if theirs < ours.loc[panel, metric]:
            print(f"{peer} wins {metric} on {panel}: {theirs:.2f} to {ours.loc[panel, metric]:.2f}")


if __name__ == "__main__":
    main()

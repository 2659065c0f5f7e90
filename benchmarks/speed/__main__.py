"""Measure shelfcast's speed beside its peers on this machine, and write a table and a plot.

    python benchmarks/speed --out DIR
    python benchmarks/speed sales.csv --id store,item --time date --target units --out DIR

It needs the `benchmark` extra, and a machine that is otherwise idle. docs/benchmarks.md has the method.
"""

import argparse
from pathlib import Path

import growth
import llvmlite.binding
import numba
import stages
from dask.system import CPU_COUNT
from forecasters import compare
from matplotlib.figure import Figure
from sample import Sample

from shelfcast import InputError

GROWTH = {
    "Series": "CPU seconds, default run",
    "History length": "CPU ms per series",
    "Season length": "CPU ms per series",
    "Workers": "series per second, default run",
}


def markdown(table):
    def cell(value):
        return "" if value != value else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    rows = [[table.index.name, *table.columns], ["---", *["---:"] * table.shape[1]]]
    rows += [[str(name), *map(cell, values)] for name, values in table.iterrows()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def plot(tables, path):
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=[1.3, 1])
    speeds = tables["Forecasters"]["series/s"].sort_values()
    axes = top.subplots()
    colours = ["tab:blue" if name.startswith("shelfcast") else "silver" for name in speeds.index]
    bars = axes.barh(speeds.index, speeds, color=colours, log=True)
    axes.bar_label(bars, [f"{speed:,.0f}" if speed >= 100 else f"{speed:.3g}" for speed in speeds], padding=3)
    axes.set(
        xlabel="series per second on one core (on Dask: all cores), log scale",
        xlim=(speeds.min() / 2, speeds.max() * 2),
    )
    for axes, (title, unit) in zip(bottom.subplots(1, len(GROWTH)), GROWTH.items(), strict=True):
        table = tables[title]
        axes.plot(table.index, table, marker="o", label=list(table.columns) if table.shape[1] > 1 else None)
        axes.set(xlabel=title.lower(), ylabel=unit, ylim=(0, 1.15 * table.max(axis=None)))
        if title in ("Season length", "Workers"):
            axes.set_xticks(table.index)
        if table.shape[1] > 1:
            axes.legend(frameon=False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="*", help="your own sales; a chain of 730 days is simulated without them")
    for name in ("id", "time", "target", "freq"):
        parser.add_argument(f"--{name}", help="as in shelfcast forecast")
    parser.add_argument("--horizon", type=int, default=28, help="the last periods, which are held out (default: 28)")
    parser.add_argument("--series", type=int, default=10_000, help="the most series to use (default: 10000)")
    parser.add_argument(
        "--peer-series", type=int, default=64, help="for slow peers; AutoARIMA gets an eighth (default: 64)"
    )
    parser.add_argument("--out", type=Path, required=True, help="the folder for speed.md and speed.png")
    given = parser.parse_args()
    options = {name: getattr(given, name) for name in ("id", "time", "target", "freq", "horizon")}
    try:
        sample = (
            Sample.of(given.inputs, options, given.series)
            if given.inputs
            else Sample.simulated(given.series, 730, given.horizon)
        )
    except InputError as error:
        parser.error(str(error))
    if len(sample.dates) < 2 * given.horizon:
        parser.error(f"--horizon {given.horizon} leaves too few of the {len(sample.dates)} periods to fit: lower it.")
    given.out.mkdir(parents=True, exist_ok=True)

    measures = {
        "Forecasters": lambda: compare(sample, CPU_COUNT, given.peer_series),
        "Passes": lambda: stages.passes(sample),
        "Stages": lambda: stages.stages(sample),
        "Series": lambda: growth.by_series(sample),
        "History length": lambda: growth.by_history(given.horizon),
        "Season length": lambda: growth.by_season(given.horizon),
        "Workers": lambda: growth.by_workers(sample, CPU_COUNT),
        "A small job": lambda: growth.small_job(given.horizon),
        "Arithmetic": stages.arithmetic,
    }
    # NUMBA_CPU_NAME alone leaves the host's instructions switched on.
    cpu = (numba.config.CPU_FEATURES == "" and numba.config.CPU_NAME) or llvmlite.binding.get_host_cpu_name()
    periods = len(sample.dates) - given.horizon
    text = [f"# Speed\n\n{len(sample):,} series of {periods:,} periods, on {CPU_COUNT} cores ({cpu})."]
    tables = {}
    for title, measure in measures.items():
        tables[title] = measure()
        text.append(f"## {title}{f': {GROWTH[title]}' if title in GROWTH else ''}\n\n{markdown(tables[title])}")
        print(text[-1], end="\n\n", flush=True)
    (given.out / "speed.md").write_text("\n\n".join(text) + "\n")
    plot(tables, given.out / "speed.png")
    print(f"Wrote {given.out / 'speed.md'} and {given.out / 'speed.png'}")


if __name__ == "__main__":
    main()

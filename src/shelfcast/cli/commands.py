"""What each command does."""

import shlex
import sys
from pathlib import Path
from typing import Any

from shelfcast import run
from shelfcast import simulate as simulation
from shelfcast.errors import InputError
from shelfcast.run.folder import check_folder, file_names
from shelfcast.schema import TABLES

_DEMO_SERIES, _DEMO_DAYS, _DEMO_HORIZON = 200, 730, 28


def forecast(inputs: list[str], out: Path, **options: Any) -> None:
    # A clash is better found before the work. `save` checks again, once the format is certain.
    check_folder(out, file_names(options.get("format") or ("parquet" if inputs[0].endswith(".parquet") else "csv")))
    result = run.forecast(inputs, **options)
    result.save(out)
    for warning in result.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(result.summary())
    others = ", ".join(name for name in TABLES if name in result.tables and name != "forecast")
    print(f"{'Files':10}{out / 'forecast'}.{result.info['settings']['format']}, and beside it:\n{'':10}{others}")


def simulate(series: int, periods: int, seed: int, out: Path) -> None:
    simulation.simulate(out, series, periods, seed)
    print(f"Wrote {series:,} series of {periods:,} days to {out}")


def demo(out: Path) -> None:
    sales, plan = out / "demo-sales.csv", out / "demo-promotions.csv"
    check_folder(out, file_names("csv"))
    if not (out / "run.json").exists() and (theirs := [file for file in (sales, plan) if file.exists()]):
        raise InputError(f"--out: the demo would replace {theirs[0]}. Name another folder, or move the file.")
    out.mkdir(parents=True, exist_ok=True)
    simulate(_DEMO_SERIES, _DEMO_DAYS, 0, sales)
    simulation.promotion_plan(_DEMO_SERIES, _DEMO_DAYS, 0, _DEMO_HORIZON).to_csv(plan, index=False)
    options = {"id": "store,item", "time": "date", "target": "sales", "known": "promo", "join": str(plan)}
    options |= {"totals": "store", "horizon": str(_DEMO_HORIZON)}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    print(f"Now running: {shlex.join(['shelfcast', 'forecast', str(sales), *flags, '--out', str(out)])}\n")
    forecast([str(sales)], out, **options)

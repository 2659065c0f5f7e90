"""The cost of orders replayed on public panels, beside two rules of thumb.

    python benchmarks/replay.py FOLDER [PANEL...]

docs/benchmarks.md describes the folder and the terms.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

import shelfcast

# The rows that are used, how many windows are replayed, and the terms. A lost sale costs 1.
GAMES = {
    "vn2": (None, 8, {"lead_time": 2, "review": 1, "holding_cost": 0.2}),
    "bakery": (None, 28, {"lead_time": 0, "review": 1, "shelf_life": 1, "waste_cost": 0.4}),
    "m5": ("store == 'CA_1' and dept == 'FOODS_3'", 7, {"lead_time": 2, "review": 7, "holding_cost": 0.02}),
}


def replayed(folder, name):
    rows, windows, terms = GAMES[name]
    spec = json.loads((folder / "panels.json").read_text())[name]
    sales = pd.read_parquet(folder / f"{name}.parquet")
    sales = sales.query(rows) if rows else sales
    horizon = terms["lead_time"] + terms["review"]
    # The last horizon's sales are held back, so that its rows are the plan of the known drivers.
    last = pd.date_range(end=sales.date.max(), periods=horizon + 1, freq=spec["freq"])[0]
    options = {key: spec[key] for key in ("freq", "known", "country", "in_stock") if key in spec}
    result = shelfcast.forecast(
        sales, id=spec["ids"], time="date", target="sales", as_of=last, horizon=horizon, backtest=windows, **options
    )
    table = result.order(replay=True, shortage_cost=1, **terms).set_index("policy")
    return table.assign(relative_cost=table.cost / table.cost["recent mean"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("panels", nargs="*", metavar="PANEL", help=f"any of: {', '.join(GAMES)}")
    arguments = parser.parse_args()
    print(
        pd.concat({name: replayed(arguments.folder, name) for name in arguments.panels or GAMES}).round(3).to_string()
    )


if __name__ == "__main__":
    main()

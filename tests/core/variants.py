"""Write `core/variants.txt` from the kernels that some runs call, or with `--print` show what it should hold.

A new kernel needs a run here that calls it.
"""

import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

import shelfcast
from shelfcast.core import jit, precompile
from shelfcast.workflows.synthetic import simulate

OPTIONS = {"id": "store,item", "time": "date", "target": "sales", "horizon": 7, "workers": 1}


def plain(folder):
    simulate(folder / "sales.csv", 50, 365, 1)
    shelfcast.forecast(folder / "sales.csv", **OPTIONS, backtest=1)


def others(folder):
    """Drivers of each kind, a yearly closure, totals, a cover, and the commands that read a stored run."""
    simulate(folder / "sales.csv", 12, 800, 1)
    sales, draw = pd.read_csv(folder / "sales.csv", parse_dates=["date"]), np.random.default_rng(0)
    sales = sales.assign(price=draw.uniform(1, 2, len(sales)), heat=draw.normal(size=len(sales)))
    sales["sales"] *= ((sales.date.dt.month != 8) * (2 + np.tanh(sales.heat)) / sales.price).round()
    history, run = sales[sales.date <= sales.date.max() - pd.Timedelta(7, "D")], folder / "run"
    history = history.drop(columns=["promo", "price", "heat"])
    drivers = {"known": "promo,price,heat", "join": [sales.drop(columns="sales")]}
    shelfcast.forecast(history, **OPTIONS, **drivers, backtest=1, totals="store", cover=3, fill="arima", out=run)
    result, series = shelfcast.load(run), sales[["store", "item"]].drop_duplicates()
    result.predict(quantiles=[0.9], components=True, workers=1)
    result.order(series.assign(on_hand=1), review=2, shelf_life=30, shortage_cost=2, holding_cost=0.1, workers=1)
    result.order(series.assign(on_hand=1), lead_time=1, review=2, workers=1)
    result.explain(**series.iloc[0])


def once(folder):
    """A peak that the whole chain has had once, so that the forecast has two outcomes."""
    days = pd.date_range("2024-01-01", periods=380)
    means = np.where((days >= "2024-01-17") & (days < "2024-01-20"), 400, 100)
    draw = np.random.default_rng(0)
    shops = (pd.DataFrame({"store": i, "item": 0, "date": days, "sales": draw.poisson(means)}) for i in range(6))
    shelfcast.forecast(pd.concat(shops), **OPTIONS, backtest=0, correct=False)


def spelled(types):
    def array(match):
        return f"{match[1]}[{':, ' * (int(match[2]) - 1)}::1]"

    return re.sub(r"Array\((\w+), (\d), 'C', False, aligned=True\)", array, ", ".join(map(repr, types)))


def wanted():
    root, calls = Path(shelfcast.__file__).parent, []
    for file in root.rglob("*.py"):
        if re.search("^@kernel", file.read_text("utf-8"), re.MULTILINE):
            import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
    for name, kernel in jit.KERNELS.items():

        def recording(types, name=name, compile=kernel.compile):
            calls.append(f"{name} {spelled(types)}\n")
            return compile(types)

        kernel.compile = recording
    text = "# Written by tests/core/variants.py. What a plain forecast calls, in order:\n"
    with tempfile.TemporaryDirectory() as folder:
        plain(Path(folder))
        usual = list(calls)
        others(Path(folder))
        once(Path(folder))
    if missing := set(jit.KERNELS) - {call.split()[0] for call in calls}:
        sys.exit(f"No run in {__file__} calls {', '.join(sorted(missing))}.")
    return text + "".join(usual) + "\n# The others:\n" + "".join(sorted(calls[len(usual) :]))


if __name__ == "__main__":
    text = wanted()
    print(text, end="") if "--print" in sys.argv else precompile.LIST.write_text(text)

"""What 28 nights of `update` cost in accuracy beside a refit every seventh night, and how many alerts they raise.

    python benchmarks/nightly.py FOLDER [PANEL...] [--alerts]

docs/benchmarks.md describes the folder. Of m5 only one store is taken. With --alerts, the runs that refit are left out,
and each panel also has feeds broken on purpose.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import shelfcast

NIGHTS, WEEK = 28, 7


class Panel:
    def __init__(self, folder, name):
        self.spec = spec = json.loads((folder / "panels.json").read_text())[name]
        self.sales = pd.read_parquet(folder / f"{name}.parquet")
        if name == "m5":
            self.sales = self.sales[self.sales.store == self.sales.store.iloc[0]]
        self.dates = pd.date_range(self.sales.date.min(), self.sales.date.max(), freq=spec["freq"])
        self.planned = [*spec.get("known", []), *([spec["open"]] if "open" in spec else [])]
        self.options = {key: spec[key] for key in ("freq", "known", "country", "open", "in_stock") if key in spec}
        self.options |= {"id": spec["ids"], "time": "date", "target": "sales", "attributes": spec.get("static")}
        if (events := folder / f"{name}_events.csv").exists():
            self.options["events"] = events

    def plan(self, dates):
        rows = self.sales[self.sales.date.isin(dates)]
        return [rows[[*self.spec["ids"], "date", *self.planned]]] if self.planned else None

    def begin(self, run, nights):
        """Gives the nights that have sales. The last one's forecast ends with the panel."""
        horizon = self.spec["horizon"]
        ahead = self.dates[-nights - horizon :]
        history = self.sales[self.sales.date < ahead[0]]
        shelfcast.forecast(
            history, horizon=horizon, join=self.plan(ahead[:horizon]), backtest=0, out=run, **self.options
        )
        return ahead[:nights][ahead[:nights].isin(self.sales.date[self.sales.sales.notna()])]

    def night(self, run, date, refit, change=lambda rows: rows):
        ahead = self.dates[self.dates > date][: self.spec["horizon"]]
        return shelfcast.update(run, change(self.sales[self.sales.date == date]), join=self.plan(ahead), refit=refit)

    def wape(self, forecasts):
        flags = [self.spec[flag] for flag in ("open", "in_stock") if flag in self.spec]
        rows = pd.concat(forecasts).merge(self.sales[self.sales[flags].all(axis=1)].dropna(subset="sales"))
        return 100 * (rows.forecast - rows.sales).abs().sum() / rows.sales.astype(float).abs().sum()


def breakages(panel, run, date, scratch):
    """Whether the chain's or the site's alert comes, with all sales at a fifth, and with the largest site absent."""
    site, rows = panel.spec["ids"][0], panel.sales[panel.sales.date == date]
    largest = rows.groupby(site, observed=True).sales.sum().idxmax()
    cases = {"fifth_found": (lambda rows: rows.assign(sales=rows.sales // 5), None)}
    if rows[site].nunique() > 1:
        cases["absence_found"] = (lambda rows: rows[rows[site] != largest], largest)
    found = {}
    for name, (change, who) in cases.items():
        alerts = panel.night(shutil.copytree(run, scratch / name), date, "never", change).alerts
        feeds = alerts[alerts.alert.isin(["no sales", "low sales", "stock-out"])]
        found[name] = bool((feeds[site].isna() if who is None else feeds[site] == who).any())
    return found


def measure(panel, scratch, only_alerts):
    dates = panel.begin(run := scratch / "auto", NIGHTS if not only_alerts else 2 * WEEK)
    weekly = shutil.copytree(run, scratch / "weekly")
    figures = breakages(panel, run, dates[0], scratch) if only_alerts else {}
    ours, theirs, alerts, refits = [], [], [], 0
    for night, date in enumerate(dates, 1):
        result = panel.night(run, date, "auto")
        ours.append(result.forecast)
        alerts.append(result.alerts.assign(night=date))
        refits += bool(result.info["update"]["refit"])
        if not only_alerts:
            theirs.append(panel.night(weekly, date, "never" if night % WEEK else "always").forecast)
    alerts = pd.concat(alerts)
    figures |= {"series": result.info["input"]["series"], "refits": refits, "alerts_a_night": len(alerts) / len(dates)}
    figures |= (alerts.alert.value_counts() / len(dates)).to_dict()
    if not only_alerts:
        figures |= {"wape": panel.wape(ours), "over_weekly_refits": panel.wape(ours) / panel.wape(theirs)}
    return figures, alerts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("panels", nargs="*", default=["rossmann", "m5"])
    parser.add_argument("--alerts", action="store_true")
    parser.add_argument("--list", type=Path, metavar="FOLDER", help="Write each panel's alerts there.")
    args = parser.parse_intermixed_args()
    for name in args.panels:
        with tempfile.TemporaryDirectory() as scratch:
            figures, alerts = measure(Panel(args.folder, name), Path(scratch), args.alerts)
        print(name, json.dumps({key: round(value, 4) for key, value in figures.items()}), flush=True)
        if args.list:
            alerts.to_csv(args.list / f"{name}.csv", index=False)

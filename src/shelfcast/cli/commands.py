"""What each command does."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from dask.system import CPU_COUNT

from shelfcast import api
from shelfcast.cli.terminal import command_line
from shelfcast.config.options import flag
from shelfcast.config.ordering import OrderSettings
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.paths import locate, make_folder, shown, writing, written
from shelfcast.core.precompile import compile_all
from shelfcast.core.schema import EXPORTS
from shelfcast.core.words import count, titled
from shelfcast.store.contents import RECORD
from shelfcast.store.ledger import check_run
from shelfcast.store.publish import check_publish
from shelfcast.store.publish import publish as run_publish
from shelfcast.store.run import StoredRun
from shelfcast.store.saved import Stored
from shelfcast.workflows import synthetic as simulation
from shelfcast.workflows.check import check_tidy_path, findings, write_tidy
from shelfcast.workflows.order import order as run_order
from shelfcast.workflows.start import started

# Its series, days and seed.
_DEMO_CHAIN = 200, 730, 0
_DEMO_HORIZON, _DEMO_LINES = 28, 8
# The exit status for --fail-on-alerts.
_ALERTED = 3


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _tell(result: Stored, out: str) -> None:
    _warn(result.warnings)
    print(result.summary())
    names = [name for name in EXPORTS[result.info["command"]] if name in result.tables]
    changed = result.info.get("difference", {}).get("series")
    first, *others = sorted(names, key=lambda name: name != ("difference" if changed else "cover"))
    file = shown(locate(out) / f"{first}.{result.info['settings']['format']}")
    print(f"{'Files':10}{shown(locate(out) / 'report.html')} and {file}, and beside them:\n{'':10}{', '.join(others)}")


def forecast(inputs: list[str], out: str, fail_on_alerts: bool, **options: Any) -> int:
    _tell(result := api.forecast(inputs, out=out, **options), out)
    return _ALERTED * bool(fail_on_alerts and result.info["alerts"])


def update(folder: str, inputs: list[str], fail_on_alerts: bool, **options: Any) -> int:
    _tell(result := api.update(folder, inputs, **options), folder)
    return _ALERTED * bool(fail_on_alerts and result.info["alerts"])


def compare(inputs: list[str], out: str, **options: Any) -> None:
    _tell(api.compare(inputs, out=out, **options), out)


def launch(inputs: list[str], out: str, **options: Any) -> None:
    _tell(api.launch(inputs, out=out, **options), out)


def _load_forecast(folder: str) -> api.Result:
    run = StoredRun.read(locate(folder))
    return api.Result(run.tables.stored, run.info)


def predict(folder: str, out: str, **options: Any) -> None:
    _tell(_load_forecast(folder).predict(out=out, **options), out)


def publish(folder: str, url: str) -> None:
    rows = run_publish(_load_forecast(folder), url, locate(folder))
    tables = [f"{name}: {count(number, 'row')}" for name, number in rows.items()]
    print("\n".join(titled({"Published": [f"to {shown(url)}", *tables]})))


def order(folder: str, out: str | None, **options: Any) -> None:
    asked = OrderSettings.of(options)
    if not (out or asked.replay):
        raise InputError("--out is required: the file for the orders, such as orders.csv or orders.xlsx.")
    answer = run_order(StoredRun.read(locate(folder)), asked, locate(out) if out else None)
    _warn(answer.warnings)
    print(answer.summary)
    if answer.files:
        print(f"{'Wrote':10}{' and '.join(map(shown, answer.files))}")


def explain(folder: str, series: str, out: str) -> None:
    result = _load_forecast(folder)
    path = locate(out)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir() or path.name == "report.html":
        raise InputError(f"--out takes a file that ends in .html, other than a run's report.html, and not {out}.")
    # A value may have commas: only one before the next id's name parts the pairs.
    ids = "|".join(map(re.escape, result.info["settings"]["id"] or ()))
    pairs = [pair.partition("=") for pair in re.split(rf"(?i),(?=\s*(?:{ids})\s*=)", series) if pair]
    if not all(sign for _, sign, _ in pairs):
        raise InputError(f"--series takes ids with their values, such as store=A,item=7, and not {series!r}.")
    page = result.explain(**{name: value.strip() for name, _, value in pairs})
    make_folder(path.parent)
    with written(path) as file:
        file.write(page.encode(errors="replace"))
    print(f"Wrote {shown(out)}")


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, bool):
            yield flag(name if value else f"no_{name}")
        elif value is not None:
            yield from (
                word for item in (value if isinstance(value, list) else [value]) for word in (flag(name), str(item))
            )


def check(inputs: list[str], out: str | None, **options: Any) -> None:
    if out:
        check_tidy_path(locate(out))
    asked = Settings.of(options, horizon=1)
    check_publish(asked.publish)
    with started(inputs, asked, None) as start:
        settings, timeline = start.job.settings, start.job.timeline
        _warn([*start.chain.warnings, *start.job.calendar.warnings])
        print(findings(start))
        if out:
            write_tidy(start, locate(out))
            print(f"{'Wrote':10}{shown(out)}")
    columns = {"id": ",".join(settings.ids) or None, "time": settings.time, "target": settings.target}
    usual = timeline.span(2 if timeline.days < 1 else 28 if timeline.days < 7 else 91, least=4)
    horizon = Settings.of(options, horizon=usual).horizon
    given = {name: value for name, value in options.items() if value is not None}
    words = _flags(({"id": columns["id"]} if settings.wide else columns) | given | {"horizon": horizon, "out": "run"})
    command = ["shelfcast", "forecast", *inputs, *words]
    if any(shown(word) != word for word in command):
        print(f"{'Note':10}Passwords and signatures are not shown: in the next command, give each URL in full.")
    print(f"Next:\n  {command_line(map(shown, command))}")


def simulate(series: int, periods: int, seed: int, out: Path) -> None:
    simulation.simulate(out, series, periods, seed)
    print(f"Wrote {series:,} series of {periods:,} days to {out}")


def compile() -> None:
    print(f"The kernels for this CPU are in {compile_all(CPU_COUNT)}")


def demo(out: Path) -> None:
    sales, plan, stock, orders = (out / f"demo-{name}.csv" for name in ("sales", "promotions", "stock", "orders"))
    check_run(out, "forecast", "csv")
    if not (out / RECORD).exists() and (theirs := [file for file in (sales, plan, stock, orders) if file.exists()]):
        raise InputError(f"--out: the demo would replace {theirs[0]}. Name another folder, or move the file.")
    simulate(*_DEMO_CHAIN, sales)
    with writing(plan):
        simulation.promotion_plan(*_DEMO_CHAIN, _DEMO_HORIZON).to_csv(plan, index=False)
    with writing(stock):
        simulation.stock_on_hand(*_DEMO_CHAIN).to_csv(stock, index=False)

    options = {"id": "store,item", "time": "date", "target": "sales", "known": "promo", "join": str(plan)}
    options |= {"totals": "store", "horizon": str(_DEMO_HORIZON), "out": str(out)}
    _announce("forecast", sales, options)
    forecast([str(sales)], fail_on_alerts=False, **options)

    terms = {"stock": str(stock), "lead_time": "1", "review": "7", "service": "0.95", "pack": "6", "out": str(orders)}
    _announce("order", out, terms)
    order(str(out), **terms)
    print(f"\nThe order list begins:\n{pd.read_csv(orders, nrows=_DEMO_LINES).fillna('').to_string(index=False)}")


def _announce(command: str, first: Path, options: Mapping[str, str]) -> None:
    print(f"\nNow running: {command_line(['shelfcast', command, str(first), *_flags(options)])}\n")

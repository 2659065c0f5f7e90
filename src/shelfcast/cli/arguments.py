"""The commands' flags and help. Options come from their declarations in `settings`."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shelfcast.config.options import Options, flag, shown_default
from shelfcast.config.ordering import OrderSettings
from shelfcast.config.settings import SECTIONS, LaunchSettings, PredictSettings, Settings, UpdateSettings
from shelfcast.config.synonyms import hint
from shelfcast.core.errors import InputError
from shelfcast.core.paths import shown

_FORECAST = """\
Forecast every series in a table of sales, test the method on the latest weeks, and write the results to a folder.

The table needs a date column, a sales column, and the columns that tell series apart. For example:

  shelfcast forecast sales.csv --id store,item --time date --target units --horizon 28 --out run
"""


_PREDICT = """\
Ask a stored run for its forecast with another plan, other quantiles or other totals. Nothing is fitted. For example:

  shelfcast predict run --join plan.csv --out what-if

The plan has the run's time column, any of its ids or attributes, and known drivers. difference.csv lists what changes.
"""
_UPDATE = """\
Move a stored run on through new sales, grade what it had forecast, and say what needs a look. For example:

  shelfcast update run today.csv --join plan.csv

The input has only what is new, and is read as the run's was. Periods that it gives again replace the stored ones.
"""
_ORDER = """\
Say what to order, from a stored run and the stock on hand. Nothing is fitted. For example:

  shelfcast order run --stock stock.csv --lead-time 2 --review 7 --service 0.95 --out orders.csv

The stock table has the run's ids and on_hand. Each term, from --lead-time to --capacity, can also be a column of it.
To see how such orders would have done in the backtest:

  shelfcast order run --replay --lead-time 2 --review 7 --service 0.95
"""
_COMPARE = """\
Backtest every combination of some options on the same windows, and say which is best. For example:

  shelfcast compare sales.csv --horizon 14 --vary fill=mean,arima --vary models=sarima,holt-winters --out study

Switches take on and off, and the items of a list are joined by +: correct=on,off or models=ets,ets+sarima.
"""
_LAUNCH = """\
Forecast products that have no history, from their attributes and from what past products sold. For example:

  shelfcast launch past.csv --new new.csv --id product --target units --season-column season --out launch

Both tables have a row for each product. The attributes are the columns that both have.
"""


def _add_command(
    commands: Any, name: str, about: str, usage: str = "", description: str = ""
) -> argparse.ArgumentParser:
    """`about` is its line in the list of commands, and the description of one that has no other."""
    return commands.add_parser(
        name,
        help=about,
        usage=f"shelfcast {name} {usage} [options]" if usage else None,
        description=description or about.capitalize() + ".",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _add_run(commands: Any, name: str, about: str, usage: str, description: str) -> argparse.ArgumentParser:
    """A command that writes a run folder."""
    command = _add_command(commands, name, about, f"{usage} --out DIR", description)
    command.add_argument("--out", required=True, metavar="DIR", help="The folder for the results, or its URL.")
    return command


def _add_inputs(command: argparse.ArgumentParser, kind: type[Options] = Settings, title: str = "INPUT") -> None:
    inputs = "A CSV, Excel or Parquet file, a folder of them, a glob, a URL, or a database's URL#table."
    command.add_argument("inputs", nargs="+", metavar=title, help=inputs)
    _add_options(command, kind)


def _add_options(command: argparse.ArgumentParser, kind: type[Options]) -> None:
    section: Any = command
    command.add_argument("--config", metavar="FILE", help="A TOML file of options, over which flags win.")
    for option in fields(kind):
        if kind is Settings and option.name in SECTIONS:
            section = command.add_argument_group(SECTIONS[option.name])
        about = option.metadata
        default = shown_default(option.default)
        details: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if about["metavar"]:
            details = {"metavar": about["metavar"], "action": "append" if about["repeat"] else "store"}
        meaning = about["help"] + " Repeatable." * about["repeat"] + (f" Default: {default}." if default else "")
        section.add_argument(flag(option.name), help=meaning.replace("%", "%%"), **details)


def _parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        "shelfcast",
        description="Forecast every store, product or machine of a chain at once.",
        epilog="To see it work: shelfcast demo --out demo",
    )
    main.add_argument("--version", action="version", version=f"shelfcast {version('shelfcast')}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    about = "forecast a table of sales, and say how accurate that is"
    forecast = _add_run(commands, "forecast", about, "INPUT... --horizon N", _FORECAST)
    about = "move a stored run on through new sales"
    update = _add_command(commands, "update", about, "RUN INPUT...", _UPDATE)
    update.add_argument("folder", metavar="RUN", help="The folder of the forecast, which is updated in place.")
    for command, kind in ((forecast, Settings), (update, UpdateSettings)):
        about = "End with status 3 if there are alerts. The run is stored all the same."
        command.add_argument("--fail-on-alerts", action="store_true", help=about)
        _add_inputs(command, kind)

    about = "forecast another plan from a stored run, with no new fit"
    predict = _add_run(commands, "predict", about, "RUN [--join PLAN]", _PREDICT)
    predict.add_argument("folder", metavar="RUN", help="The folder of the forecast.")
    _add_options(predict, PredictSettings)

    about = "say what to order, from a stored run and the stock on hand"
    order = _add_command(commands, "order", about, "RUN (--stock FILE --out FILE | --replay)", _ORDER)
    order.add_argument("folder", metavar="RUN", help="The folder of the forecast.")
    about = "A .csv or .parquet file, with a load list to print beside it; an .xlsx workbook; or the .html list alone."
    order.add_argument("--out", metavar="FILE", help=about)
    _add_options(order, OrderSettings)

    about = "put a stored run's forecast into a database, with no new fit"
    publish = _add_command(commands, "publish", about)
    publish.add_argument("folder", metavar="RUN", help="The folder of the forecast.")
    publish.add_argument("url", metavar="URL", help="The database, such as postgresql://host/shop.")

    about = "show how a table of sales is understood, and the command that forecasts it"
    check = _add_command(commands, "check", about, "INPUT... [--out FILE]")
    check.add_argument(
        "--out", metavar="FILE", help="Write the sales by series and period to this CSV or Parquet file."
    )
    _add_inputs(check)

    about = "backtest several ways to forecast, side by side"
    compare = _add_run(commands, "compare", about, "INPUT... --horizon N --vary NAME=A,B", _COMPARE)
    compare.add_argument("--vary", action="append", metavar="NAME=A,B", help="An option and its values. Repeatable.")
    _add_inputs(compare)

    about = "write a page that shows one series of a forecast in depth"
    explain = _add_command(commands, "explain", about)
    explain.add_argument("folder", metavar="DIR", help="The folder of the forecast.")
    explain.add_argument("--series", default="", metavar="COL=VALUE,...", help="Its ids, such as store=A,item=7.")
    explain.add_argument("--out", required=True, metavar="FILE.html", help="The page.")

    about = "forecast new products from their attributes"
    launch = _add_run(commands, "launch", about, "PAST --new NEW --id COLS --target COL", _LAUNCH)
    _add_inputs(launch, LaunchSettings, "PAST")

    about = "write the daily sales of a made-up chain, of any size"
    simulate = _add_command(commands, "simulate", about)
    simulate.add_argument("--series", type=int, default=1000, metavar="N", help="Store and item pairs. Default: 1000.")
    simulate.add_argument("--periods", type=int, default=730, metavar="N", help="Days. Default: 730.")
    simulate.add_argument("--seed", type=int, default=0, metavar="N", help="Another seed makes another chain.")
    simulate.add_argument("--out", required=True, type=Path, metavar="PATH", help="A .parquet or .csv file.")

    about = "simulate a small chain, forecast it and say what to order"
    demo = _add_command(commands, "demo", about)
    demo.add_argument("--out", required=True, type=Path, metavar="DIR", help="The folder for its sales and results.")

    about = "compile the kernels now, for an image or so that no run waits for them"
    _add_command(commands, "compile", about, description=f"{about.capitalize()}.\nNUMBA_CACHE_DIR names their folder.")
    return main


def parse(words: Sequence[str] | None) -> dict[str, Any]:
    """The command's name and its options."""
    found, unknown = _parser().parse_known_args(words)
    options = vars(found)
    if unknown:
        names = [name for name in options if name not in ("command", "inputs", "folder", "url")]
        problem = f"{found.command} has no option {shown(unknown[0])}. {hint(unknown[0], names, spell=flag)}".rstrip()
        raise InputError(problem + f" Its options are: {' '.join(map(flag, names))}" * bool(names))
    return options

"""The commands' flags and help. Those of `forecast` come from `Settings`."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from difflib import get_close_matches
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shelfcast.errors import InputError
from shelfcast.settings import SECTIONS, Settings, flag, shown_default

_FORECAST = """\
Forecast every series in a table of sales, test the method on the latest weeks, and write the results to a folder.

The table needs a date column, a sales column, and the columns that tell series apart. For example:

  shelfcast forecast sales.csv --id store,item --time date --target units --horizon 28 --out run
"""


def _at_least(least: int) -> Any:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return int(text)

    return whole_number


def _add_settings(command: argparse.ArgumentParser) -> None:
    inputs = "A CSV, Excel or Parquet file, a folder of them, a glob or a URL."
    command.add_argument("inputs", nargs="+", metavar="INPUT", help=inputs)
    command.add_argument("--config", metavar="FILE", help="A TOML file of options, over which flags win.")
    for option in fields(Settings):
        if option.name in SECTIONS:
            section = command.add_argument_group(SECTIONS[option.name])
        about, default = option.metadata, shown_default(option.default)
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

    forecast = commands.add_parser(
        "forecast",
        help="forecast a table of sales, and say how accurate that is",
        usage="shelfcast forecast INPUT... --horizon N --out DIR [options]",
        description=_FORECAST,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    forecast.add_argument("--out", required=True, metavar="DIR", help="The folder for the results, or its URL.")
    _add_settings(forecast)

    about = "show how a table of sales is understood, and the command that forecasts it"
    usage = "shelfcast check INPUT... [--out FILE] [options]"
    check = commands.add_parser(
        "check", help=about, description=about.capitalize() + ".", usage=usage, allow_abbrev=False
    )
    check.add_argument(
        "--out", metavar="FILE", help="Write the sales by series and period to this CSV or Parquet file."
    )
    _add_settings(check)

    about = "write the daily sales of a made-up chain, of any size"
    simulate = commands.add_parser("simulate", help=about, description=about.capitalize() + ".")
    simulate.add_argument(
        "--series", type=_at_least(1), default=1000, metavar="N", help="Store and item pairs. Default: 1000."
    )
    simulate.add_argument("--periods", type=_at_least(1), default=730, metavar="N", help="Days. Default: 730.")
    simulate.add_argument("--seed", type=_at_least(0), default=0, metavar="N", help="Another seed makes another chain.")
    simulate.add_argument("--out", required=True, type=Path, metavar="PATH", help="A .parquet or .csv file.")

    about = "simulate a small chain and forecast it"
    demo = commands.add_parser("demo", help=about, description=about.capitalize() + ".")
    demo.add_argument("--out", required=True, type=Path, metavar="DIR", help="The folder for its sales and results.")
    return main


def parse(words: Sequence[str] | None) -> dict[str, Any]:
    """The command's name and its options."""
    found, unknown = _parser().parse_known_args(words)
    options = vars(found)
    if unknown:
        flags = [flag(name) for name in options if name not in ("command", "inputs")]
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(unknown[0], flags, 1))
        raise InputError(f"{found.command} has no option {unknown[0]}.{hint} Its options are: {' '.join(flags)}")
    return options

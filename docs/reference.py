"""Write reference.md and config/signatures.py from the declarations of the options and the result tables."""

import ast
import re
import textwrap
from dataclasses import MISSING, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from shelfcast.config import ordering, settings
from shelfcast.config.options import flag, shown_default
from shelfcast.config.settings import SECTIONS, LaunchSettings, PredictSettings, Settings, UpdateSettings
from shelfcast.core import model_schema
from shelfcast.core.schema import ARCHIVE, COLUMNS, EXPORTS, IDS, METRICS, ORDER_TABLES, QUANTILES, TIME, VARIED

PAGE = Path(__file__).with_suffix(".md")
SOURCE = Path(__file__).parents[1] / "src/shelfcast"
SIGNATURES = SOURCE / "config/signatures.py"
USERS = {IDS: "your ids", TIME: "your time column", QUANTILES: "the quantiles", VARIED: "each varied option, as text"}

INTRODUCTION = """\
# Options and outputs

<!-- Generated from settings.py and schema.py by `make reference`. -->

An option has one name: `--in-stock` is `in_stock` in Python and in a [`--config` file](input.md#options-in-a-file). A
list has commas in a flag, and is a list elsewhere. `--no-` turns a switch off. `check` and `compare` take the
options of `forecast`, and `compare` can vary those marked with †."""

SIGNATURES_HEAD = '''\
"""The public functions as an editor and `help` show them. See `keywords.takes`.

Generated from settings.py and the functions themselves by `make reference`: edit those.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from shelfcast.api import Comparison, Launch, Result'''

# By metavar: the values that may be given in more forms than the type that they are held in suggests.
FORMS = {
    "DATE": ["str", "date"],
    "FROM..TO": ["str", "Iterable[str | date | Sequence[str | date]]"],
    "COL,...": ["str", "Sequence[str]"],
    "N|A..B": ["int", "str", "Sequence[int]"],
}


def grid(*rows):
    header, *body = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def options(declared, varied):
    rows = [
        (
            f"`{flag(one.name)} {one.metadata['metavar']}".strip()
            + "`"
            + " †" * bool(varied and one.metadata["stage"]),
            "required" if one.default is MISSING else shown_default(one.default),
            one.metadata["help"] + " Repeatable." * one.metadata["repeat"],
        )
        for one in declared
    ]
    return grid(("Option", "Default", "Meaning"), *rows)


def table(name, declared):
    meanings, shared = COLUMNS | declared.meanings, set(METRICS) <= set(declared.columns)
    rows = [
        (f"`{column}`", meanings[column])
        for column in declared.columns
        if column not in USERS and not (shared and column in METRICS)
    ]
    others = [USERS[column] for column in declared.columns if column in USERS] + ["[the metrics](#metrics)"] * shared
    about = f"A row is {declared.row}." + f" It also has {', '.join(others)}." * bool(others)
    return [f"### `{name}`", about, *([grid(("Column", "Meaning"), *rows)] if rows else [])]


def model_table(name, row, sections):
    rows = [
        (
            f"`{section.path}/`" if section.path else "",
            section.meaning,
            ", ".join(f"`{column}` {kind}" for column, kind in section.columns.items()),
        )
        for section in sections
    ]
    return [f"### `{name}`", f"A row is {row}.", grid(("Under", "Holds", "Columns"), *rows)]


def page():
    parts, sections = [INTRODUCTION, "## Options of forecast"], {}
    for one in fields(Settings):
        sections.setdefault(SECTIONS.get(one.name) or next(reversed(sections)), []).append(one)
    for title, declared in sections.items():
        parts += [f"### {title.capitalize()}", options(declared, varied=True)]
    parts += ["## Options of update", options(fields(UpdateSettings), varied=False)]
    parts += ["## Options of predict", options(fields(PredictSettings), varied=False)]
    parts += ["## Options of order", options(fields(ordering.OrderSettings), varied=False)]
    parts += ["## Options of launch", options(fields(LaunchSettings), varied=False)]
    for command, tables in (EXPORTS | {"order": ORDER_TABLES}).items():
        parts.append(f"## Tables of {command}")
        for name, declared in tables.items():
            parts += table(name, declared) if command == "forecast" or name != "rejected" else []
        parts += table("archive", ARCHIVE) if command == "forecast" else []
    parts += ["## Metrics", grid(("Column", "Meaning"), *((f"`{name}`", COLUMNS[name]) for name in METRICS))]
    parts += ["## The stored model", model_schema.__doc__.partition("\n\n")[2].strip()]
    for name, declared in model_schema.MODEL_TABLES.items():
        parts += model_table(name, *declared)
    return "\n\n".join(parts) + "\n"


def accepted(held):
    """The types that a user may give for a value that is held as `held`."""
    if get_origin(held) in (Union, UnionType):
        return [name for one in get_args(held) if one is not NoneType for name in accepted(one)]
    if get_origin(held) is tuple:
        item = accepted(get_args(held)[0])
        return item if item == ["Any"] else list(dict.fromkeys([*item, "str", f"Iterable[{' | '.join(item)}]"]))
    return ["Any" if held is Any else held.__name__]


def keyword(one):
    """A required option has a default too, since `config` may give it."""
    types = FORMS.get(one.metadata["metavar"]) or accepted(one.type)
    if one.metadata["parse"] is str:
        types = ["str", "int"]
    default = None if one.default is MISSING else one.default
    return f"{one.name}: {' | '.join(types if types == ['Any'] else [*types, 'None'])} = {literal(default)}"


def literal(value):
    return repr(value).replace("'", '"')


def meaning(one):
    """The flag's help, in Python's terms."""
    metavar = one.metadata["metavar"]
    sentences = [re.sub(r"--([\w-]+)", lambda found: f"`{found[1].replace('-', '_')}`", one.metadata["help"])]
    if "|" in metavar and metavar == metavar.lower():
        sentences.append(f"One of {', '.join(map(literal, metavar.split('|')))}.")
    if one.metadata["repeat"]:
        sentences.append("A list gives several.")
    if one.default is MISSING:
        sentences.append("Required.")
    elif one.default not in (None, ()):
        sentences.append(f"Default: {literal(one.default)}.")
    return f"{one.name}: {' '.join(sentences)}"


def parameter(one, default):
    return ast.unparse(one) + (f" = {ast.unparse(default)}" if default else "")


def twin(function, name, kind):
    """The source of `function` with the fields of `kind` in place of `**options`, and with no body."""
    own = function.args
    positional = [*own.posonlyargs, *own.args]
    parameters = [
        *map(parameter, positional, [None] * (len(positional) - len(own.defaults)) + own.defaults),
        "*",
        *map(parameter, own.kwonlyargs, own.kw_defaults),
        "config: str | os.PathLike[str] | None = None",
        *(keyword(one) for one in fields(kind) if one.name not in [given.arg for given in positional]),
    ]
    docstring = ast.get_docstring(function, clean=False).rstrip()
    meanings = ["config: A TOML file of options, over which keywords win.", *map(meaning, fields(kind))]
    summary, *details = docstring.splitlines()
    returns = ast.unparse(function.returns).strip("'")
    lines = [
        f"def {name}(",
        *(f"    {'self: Any' if one == 'self' else one}," for one in parameters),
        f") -> {returns}:",
        f'    """{summary}',
        *(line[function.col_offset :] for line in details),
        *([] if "Args:" in docstring else ["", "    Args:"]),
        *(textwrap.fill(one, 120, initial_indent=" " * 8, subsequent_indent=" " * 12) for one in meanings),
        '    """',
        "    raise NotImplementedError",
    ]
    return "\n".join(lines)


def signatures(source=SOURCE):
    """The source is parsed and not imported, since it cannot be imported until a new function has its twin."""
    parts = [SIGNATURES_HEAD]
    for file in sorted(source.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            for decorator in getattr(node, "decorator_list", ()):
                if found := re.fullmatch(r"takes\((\w+), signatures\.(\w+)\)", ast.unparse(decorator)):
                    parts.append(twin(node, found[2], (vars(settings) | vars(ordering))[found[1]]))
    return "\n\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    SIGNATURES.write_text(signatures(), encoding="utf-8")

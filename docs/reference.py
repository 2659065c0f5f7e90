"""Write reference.md from the declarations of the options and the result tables."""

from dataclasses import MISSING, fields
from pathlib import Path

from shelfcast.config.options import flag, shown_default
from shelfcast.config.settings import SECTIONS, LaunchSettings, Settings
from shelfcast.core.schema import COLUMNS, EXPORTS, IDS, METRICS, QUANTILES, TIME, VARIED

PAGE = Path(__file__).with_suffix(".md")
USERS = {IDS: "your ids", TIME: "your time column", QUANTILES: "the quantiles", VARIED: "each varied option, as text"}

INTRODUCTION = """\
# Options and outputs

<!-- Generated from settings.py and schema.py by `make reference`. -->

An option has one name: `--in-stock` is `in_stock` in Python and in a [`--config` file](input.md#options-in-a-file). A
list has commas in a flag, and is a list elsewhere. `--no-` turns a switch off. `check` and `compare` take the
options of `forecast`, and `compare` can vary those marked with †."""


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


def page():
    parts, sections = [INTRODUCTION, "## Options of forecast"], {}
    for one in fields(Settings):
        sections.setdefault(SECTIONS.get(one.name) or next(reversed(sections)), []).append(one)
    for title, declared in sections.items():
        parts += [f"### {title.capitalize()}", options(declared, varied=True)]
    parts += ["## Options of launch", options(fields(LaunchSettings), varied=False)]
    for command, tables in EXPORTS.items():
        parts.append(f"## Tables of {command}")
        for name, declared in tables.items():
            parts += table(name, declared) if command == "forecast" or name != "rejected" else []
    parts += ["## Metrics", grid(("Column", "Meaning"), *((f"`{name}`", COLUMNS[name]) for name in METRICS))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

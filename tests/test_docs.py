"""The commands, examples and links of the README and the manual."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest
from shops import DAYS, ahead, quick, random, series, shop

from shelfcast.cli import main
from shelfcast.cli.arguments import parse
from shelfcast.config.settings import MODELS, LaunchSettings, Settings
from shelfcast.workflows.combinations import parse_choices

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "cluster/README.md"]
# These are public data that is not ours to ship, or a cluster's disk.
ELSEWHERE = ("panels/", "/shared/")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("shelfcast ")]


def without_errors(summary):
    """They may differ by CPU."""
    return " ".join(re.sub(r"[+-]?[\d.]+%", "%", summary).split())


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A folder with the files that the pages speak of. Gives the tables that their Python does."""
    monkeypatch.chdir(tmp_path)
    days, draw = DAYS[:98], random("docs")
    every = pd.concat(shop(s + i, dates=days).assign(store=s, item=int(i)) for s in "AB" for i in "78")
    every = every.rename(columns={"day": "date"})[["store", "item", "date", "units"]].reset_index(drop=True)
    plan = every.drop(columns="units").assign(promo=draw.integers(2, size=len(every)), open=1)
    past = pd.DataFrame(
        {"product": range(15), "price": draw.uniform(5, 50, 15), "season": ["SS18", "AW18", "SS19"] * 5}
    )
    tables = {
        "sales": every[every.date < days[-28]],
        "plan": plan.assign(price=draw.uniform(2, 3, len(plan)), customers=2 * every.units),
        "offer": pd.DataFrame({"store": "A", "date": days[-20:-18], "promo": 1}),
        "stores": pd.DataFrame({"store": ["A", "B"], "region": ["north", "south"]}),
        "weather": pd.DataFrame({"date": days, "temperature": draw.normal(10, 5, len(days))}),
        "events": pd.DataFrame({"date": days[[20, 80]], "event": "fair"}),
        "range": pd.DataFrame({"store": ["A", "B", "C"], "item": 7, "format": "kiosk"}),
        "past": past.assign(units=100, week_1=60, week_2=40),
        "stock": pd.DataFrame({"store": ["A", "B"], "item": 7, "on_hand": 5}),
        "new": pd.DataFrame({"product": [99], "price": [20]}),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return tables | {"df": shop("a", dates=days).set_axis(["unique_id", "ds", "y"], axis=1)}


def in_database(**tables):
    for name, table in tables.items():
        table.to_sql(name, "sqlite:///shop.db", if_exists="append", index=False)


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p) or blocks(p, "python")], ids=lambda page: page.stem)
def test_commands_and_examples_run(page, reader, capsys):
    if page.stem in ("results", "planning"):
        assert main(["forecast", "sales.csv", "--horizon", "7", "--backtest", "1", "--out", "run"]) == 0
    if page.stem == "nightly":
        in_database(**{name: reader[name] for name in ("sales", "plan", "stock")})
    if page.stem == "tutorial":
        shutil.copytree(ROOT / "docs/example", ".", dirs_exist_ok=True)
    for name, rows in re.findall(r"`([\w-]+\.csv)`[^`]*```csv\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        Path(name).write_text(rows)
    for words in commands(page):
        if words[1].startswith(ELSEWHERE):
            options = {
                name: value
                for name, value in parse(words).items()
                if name not in ("command", "inputs", "out", "fail_on_alerts")
            }
            assert "vary" not in options or parse_choices(options.pop("vary"))
            assert (LaunchSettings if words[0] == "launch" else Settings).of(options)
        else:
            assert main(words) == 0, capsys.readouterr().err
        if page.stem == "nightly" and words[0] == "forecast":
            in_database(sales=reader["plan"].iloc[[70]][["store", "item", "date"]].assign(units=70))
    if page.stem == "nightly":
        published = pd.read_sql("select origin from shelfcast_forecast", "sqlite:///shop.db", parse_dates=["origin"])
        assert set(published.origin) == {DAYS[70]} and len(pd.read_csv("orders.csv")) == 2
    if page.stem == "tutorial":
        assert without_errors(blocks(page, "text")[0]) in without_errors(capsys.readouterr().out)
    for code in blocks(page, "python"):
        exec(code, reader)


def test_the_tutorial_shows_what_check_prints(monkeypatch, capsys):
    monkeypatch.chdir(ROOT / "docs/example")
    main(commands(page := ROOT / "docs/tutorial.md")[0])
    assert re.search(r"```\n(Read .*?)```", page.read_text("utf-8"), re.DOTALL)[1] in capsys.readouterr().out


def test_the_example_of_a_file_of_options_is_valid(tmp_path):
    (tmp_path / "job.toml").write_text(blocks(ROOT / "docs/input.md", "toml")[0])
    assert Settings.of({"config": tmp_path / "job.toml"}).id == ("store", "item")


def test_a_model_is_added_as_the_architecture_says(monkeypatch):
    module = ModuleType("shelfcast.pipeline.models.median")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(MODELS, "median", ("median:Median",))
    exec(blocks(ROOT / "docs/architecture.md", "python")[0], vars(module))
    result = quick(series("a", [10, 11, 15] * 20), models=["median"], effects=False, clean="none").predict()
    assert ahead(result, "a") == pytest.approx(11) and list(result.series.model) == ["median"]


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run: make reference"


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert not [page for page in others if f"({page.relative_to(ROOT).as_posix()})" not in readme.read_text("utf-8")]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], anchor

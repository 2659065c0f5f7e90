"""The options as `help`, a notebook and a type checker see them."""

import inspect
import pydoc
import runpy
import subprocess
import sys
from dataclasses import MISSING, fields
from pathlib import Path
from types import SimpleNamespace

import pytest

import shelfcast
from shelfcast import InputError
from shelfcast.config.keywords import takes
from shelfcast.config.settings import LaunchSettings, Settings

REFERENCE = runpy.run_path(str(Path(__file__).parents[2] / "docs/reference.py"))

METHOD = '''
class Shop:
    @takes(LaunchSettings, signatures.restock)
    def restock(self, **options) -> "Shop":
        """Fill the shelves.

        All of them.
        """
        return options
'''


def test_the_signatures_are_current():
    assert REFERENCE["SIGNATURES"].read_text("utf-8") == REFERENCE["signatures"](), "run: make reference"


@pytest.mark.parametrize(("name", "kind"), [("forecast", Settings), ("compare", Settings), ("launch", LaunchSettings)])
def test_help_gives_every_option_with_its_default_and_meaning(name, kind):
    function = getattr(shelfcast, name)
    parameters = inspect.signature(function).parameters
    text = " ".join(pydoc.render_doc(function, renderer=pydoc.plaintext).split())
    for option in fields(kind):
        assert parameters[option.name].kind is inspect.Parameter.KEYWORD_ONLY
        assert parameters[option.name].default == (None if option.default is MISSING else option.default)
        assert f"{option.name}: {option.metadata['help'].partition('--')[0]}" in text
    assert all(f" {parameter}: " in text for parameter in parameters)
    assert "--" not in text


def test_a_method_gets_a_twin_and_only_the_keywords_that_were_given(tmp_path):
    (tmp_path / "shop.py").write_text(METHOD)
    twins = {}
    exec(REFERENCE["signatures"](tmp_path), twins)
    names = {"takes": takes, "LaunchSettings": LaunchSettings, "signatures": SimpleNamespace(**twins)}
    exec(METHOD, names)
    restock = names["Shop"]().restock
    assert list(inspect.signature(restock).parameters)[:2] == ["config", "new"]
    assert inspect.getdoc(restock).startswith("Fill the shelves.\n\nAll of them.\n\nArgs:\n    config: ")
    assert restock(seed=1) == {"seed": 1}
    with pytest.raises(InputError, match="by name, such as new="):
        restock(1)


def test_a_type_checker_takes_what_users_pass_and_no_more(tmp_path):
    mypy = pytest.importorskip("mypy.api")
    (tmp_path / "user.py").write_text(
        """\
import datetime, pathlib, shelfcast
table = object()
shelfcast.forecast(table, h=7)
shelfcast.forecast(table, horizon=7, correct="no")
shelfcast.forecast(table, horizon=7, id=["store", "item"], cover=7, quantiles=[0.1, 0.9], join=[table], season=7)
shelfcast.forecast(table, id="store", cover=(3, 9), join=table, config=pathlib.Path("job.toml"), fill=None, k_low=2)
shelfcast.forecast(table, totals=["store", ["region", "item"]], as_of=datetime.date.today(), order=(1, 1, 1))
shelfcast.compare(table, vary={"fill": ["mean"]}, ignore=[("2020-03-15", "2020-05-31")], history=90, quantiles=[])
shelfcast.launch(table, new=table, id="sku", target="units", test_season=2019)
"""
    )
    # Following the package's other imports would take a minute, and tell nothing about the signatures.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {REFERENCE['SOURCE'].parent}\ncache_dir = {tmp_path}\nfollow_imports = skip\n"
        "[mypy-shelfcast,shelfcast.api,shelfcast.config.*]\nfollow_imports = silent\n"
    )
    said, _, _ = mypy.run(["--config-file", str(tmp_path / "mypy.ini"), str(tmp_path / "user.py")])
    assert [line.partition("user.py:")[2][0] for line in said.splitlines() if ": error:" in line] == ["3", "4"], said


def test_the_package_and_its_help_import_nothing_heavy():
    code = "import sys, shelfcast.cli, shelfcast.config.signatures; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"

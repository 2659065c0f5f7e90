"""The report, `explain` and `plot`, also in a browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from servers import require
from shops import DAYS, ahead, chain, forecast, quick, series, shop

import shelfcast
from shelfcast.cli import main
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions
from shelfcast.report import overview

MARKUP, CHINESE = "</script><img src=x onerror=alert(1)>", "一号店, 北"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    sales = pd.concat([chain(), shop(MARKUP, 500), shop(CHINESE, 50), series("tiny", [4]), shop("gone")[:100]])
    sales = sales.reset_index(drop=True).assign(kind=lambda rows: np.where(rows.shop < "s", "<b>new</b>", "old"))
    sales.loc[150, "units"] = 700
    forecast(sales, totals="kind", backtest=1, out=(folder := tmp_path_factory.mktemp("run")))
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    require(chromium := shutil.which("chromium"), "Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test at any console error, alert or request."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def visit(path):
        page.goto(path.as_uri())
        assert page.locator(".chart .main-svg").count() >= page.locator(".chart").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield visit
    page.close()
    assert not faults


def test_the_report_searches_sorts_and_opens_a_series(run, visit):
    page = visit(run / "report.html")
    names = page.locator("#series td button")
    assert names.first.text_content() == MARKUP and names.count() == 8
    page.click("th[data-key=ahead]")
    assert names.first.text_content() == "gone"
    for wanted in MARKUP, CHINESE:
        page.fill("#search", wanted[:3])
        assert names.all_text_contents() == [wanted]
        names.click()
        assert page.text_content("dialog h3") == wanted
        drawn = page.evaluate("document.querySelector('dialog div').data.find((line) => line.meta == 'forecast').y")
        assert drawn[-7:] == pytest.approx(ahead(shelfcast.load(run), wanted), rel=0.01)
        page.keyboard.press("Escape")
    assert page.locator(".ytick", has_text="<b>new</b>").count() == 1 and not page.locator("main img").count()


@pytest.mark.parametrize("name", ["s0", MARKUP, CHINESE, "tiny", "gone"])
def test_any_series_can_be_explained(name, run, tmp_path, visit):
    assert main(["explain", str(run), "--series", f"Shop={name}", "--out", str(tmp_path / "page.html")]) == 0
    page = visit(tmp_path / "page.html")
    assert page.text_content("h1") == name
    assert all(word in page.text_content("main") for word in ("ADF", "AIC", "BIC", "Ljung-Box"))
    if name == "s0":
        lines = page.evaluate(
            "Object.fromEntries(document.querySelectorAll('.chart')[1].data.map((t) => [t.name, t.y]))"
        )
        assert lines["used instead"][150] < lines["stage 1 thresholds"][150] < lines["removed"][150] == 700


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--series", "shop=s9"], "for example: s0"), (["--series", "store=s0"], "ids are: shop"), ([], "several")],
)
def test_a_series_that_is_not_there_gets_the_choices(words, message, run, tmp_path, capsys):
    assert main(["explain", str(run), *words, "--out", str(tmp_path / "page.html")]) == 2
    assert message in capsys.readouterr().err


def test_the_other_commands_pages_draw(tmp_path, visit):
    sales = pd.concat([chain(2), shop(MARKUP)])
    shelfcast.compare(sales, horizon=7, correct=False, vary="models=ets,seasonal-naive", out=tmp_path / "study")
    assert "models=ets" in visit(tmp_path / "study/report.html").text_content("main b")
    past = pd.DataFrame({"sku": range(30), MARKUP: [1, 2] * 15, "units": np.tile([10, 50], 15) + np.arange(30) % 3})
    shelfcast.launch(past, new=past[:1].assign(sku=MARKUP), id="sku", target="units", out=tmp_path / "launch")
    assert visit(tmp_path / "launch/report.html").locator("td", has_text=MARKUP).count() == 1


def test_plot_draws_a_series_a_sum_or_the_total(run):
    result = shelfcast.load(run)
    for keys, wanted in (
        ({"shop": "s1"}, ahead(result, "s1")),
        ({"kind": "old"}, result.totals.query("kind == 'old'").forecast),
        ({}, result.totals.forecast[:7]),
    ):
        (line,) = result.plot(**keys).select_traces({"name": "forecast"})
        assert line.y[-7:] == pytest.approx(list(wanted), rel=1e-3) and len(line.y) == len(DAYS) + 7


def test_an_outage_is_a_gap_in_the_total_and_no_base_for_comparison():
    sales = chain(8)
    result = quick(sales[~sales.day.isin(DAYS[-5:-1])])
    assert "the last 7 days" not in result.report() and "the last 7 days" in quick(sales).report()
    assert next(result.plot().select_traces({"name": "sales"})).y[len(DAYS) - 3] is None


def test_a_large_run_keeps_the_largest_and_worst_and_says_so(monkeypatch, tmp_path):
    sales = pd.concat([chain(80, DAYS[-40:]), shop("wild", 60, DAYS[-40:], noise=3)])
    monkeypatch.setattr(overview, "_CHART_BYTES", 38_000)
    held = quick(sales, backtest=1)
    monkeypatch.setattr(chains, "BLOCK_SERIES", 10)
    monkeypatch.setattr(partitions, "HELD_CELLS", 1000)
    stored = quick(sales, backtest=1, out=tmp_path)
    text = (tmp_path / "report.html").read_text()
    assert "the largest and the worst" in text and '"wild"' in text and '"s79"' in text and '"s1"' not in text
    assert list(stored.tables["highlights"].name) == list(held.tables["highlights"].name)
    assert shelfcast.load(tmp_path).explain(shop="s1") == held.explain(shop="s1")


@pytest.mark.parametrize(
    ("dates", "options"),
    [
        (DAYS[:1], {"freq": "D"}),
        (DAYS, {"horizon": 1, "quantiles": [0.5], "backtest": 1}),
        (pd.date_range("2024-10-10", periods=500, freq="h", tz="Europe/Berlin"), {"backtest": 1, "history": 200}),
    ],
)
def test_odd_runs_have_their_pages_too(dates, options):
    sales = shop("a", dates=dates).rename(columns={"shop": "forecast"})
    for result in quick(sales, id="forecast", totals="forecast", **options), quick(sales, id=[], **options):
        assert "Total for the next" in result.report() and "Cleaning" in result.explain() and result.plot().data

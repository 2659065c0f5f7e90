"""The report, `explain` and `plot`, also in a browser."""

import re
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
from shelfcast.report import cover, overview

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
        drawn = page.evaluate("document.querySelector('dialog #plot').data.find((line) => line.meta == 'forecast').y")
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
            "Object.fromEntries(document.querySelector('#cleaning .chart').data.map((t) => [t.name, t.y]))"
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
    assert 'shelfcast explain RUN --series "shop=VALUE"' in text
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


def test_a_keyboard_finds_a_series_and_reads_its_days(run, visit):
    page, result = visit(run / "report.html"), shelfcast.load(run)
    assert page.locator("#search").bounding_box()["y"] < 300
    page.focus("#search")
    page.keyboard.type("s1\n")
    assert page.text_content("dialog[open] h3") == "s1"
    rows = [row.split("\t") for row in page.locator("#days tbody tr").all_inner_texts()]
    numbers = np.array([[float(cell or 0) for cell in [row[1], *row[3:]]] for row in rows])
    assert rows[0][0] == "Mon 22 Jul" and list(numbers[:, 0]) == list(ahead(result, "s1").round())
    assert list(numbers[:, 1:].sum(axis=1)) == list(numbers[:, 0])
    level = result.components.query("shop == 's1' and component == 'level'").units
    assert numbers[:, 1] == pytest.approx(level, abs=2)
    assert page.evaluate("byId('plot').layout.xaxis.range[0]") == "2024-05-27"
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    page.wait_for_function("() => byId('plot').layout.xaxis.range[0] < '2024-01-02'")
    page.keyboard.press("Escape")
    for key in "Backspace", "ArrowDown", "ArrowDown":
        page.keyboard.press(key)
    chosen = page.evaluate("document.activeElement.textContent")
    page.keyboard.press("Enter")
    assert page.text_content("dialog[open] h3") == chosen == "s3"


def test_a_finger_scrolls_past_a_chart_and_taps_for_one_dates_values(run, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    page.goto((run / "report.html").as_uri())
    chart = page.locator("#sell .chart").first
    chart.evaluate("(chart) => chart.scrollIntoView({ block: 'center' })")
    box = chart.locator(".nsewdrag").bounding_box()
    x, y = box["x"] + box["width"] * 57.2 / 62, box["y"] + box["height"] / 2
    page.touchscreen.tap(x, y)
    tip, day = chart.locator(".hovertext").text_content(), shelfcast.load(run).totals.iloc[1]
    assert tip == f"Tue 23 Jul 2024forecast: {day.forecast:.0f}p10 to p90: {day.p10:.0f} to {day.p90:.0f}"

    top, dates = page.evaluate("scrollY"), chart.evaluate("(chart) => [...chart.layout.xaxis.range]")
    finger = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
        points = [{"x": x - 5 * step, "y": y - 25 * step}] * (kind != "touchEnd")
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("(top) => scrollY > top + 50", arg=top, timeout=5000)
    assert chart.evaluate("(chart) => chart.layout.xaxis.range") == dates
    page.close()


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """After a plan and after an update, in which one product has stopped."""
    rows = [
        shop(site, level, DAYS[-70:]).assign(item=item)
        for site in ("2", "10", "=Gym")
        for item, level in (("Unsweetened Grapefruit Lemonade", 40), (MARKUP, 20))
    ]
    sales, folder = pd.concat(rows, ignore_index=True), tmp_path_factory.mktemp("machines")
    sales = sales.assign(open=1).drop(index=[50, 52])
    sales.loc[(sales.shop == "2") & (sales.item == MARKUP) & (sales.day >= DAYS[-4]), "units"] = 0
    options = {"id": "shop,item", "cover": 3, "quantiles": [0.1, 0.9], "open": "open", "backtest": 1}
    result = quick(sales[sales.day < DAYS[-5]], **options, out=folder / "night")
    result.predict(join=[pd.DataFrame({"shop": ["10"], "day": [DAYS[-3]], "open": [0]})], out=folder / "plan")
    doubled = pd.DataFrame({"shop": ["10"], "factor": [2]})
    shelfcast.update(folder / "night", sales[sales.day >= DAYS[-5]], refit="never", overrides=doubled)
    return folder


def test_the_cover_prints_a_page_for_each_site_and_downloads(machines, visit):
    page, table = visit(machines / "night/report.html"), shelfcast.load(machines / "night").cover
    assert all((machines / "night" / link).exists() for link in page.locator("#files a").all_inner_texts())
    with page.expect_download() as download:
        page.click("#download")
    listed = pd.read_csv(download.value.path(), dtype={"shop": str})
    assert list(listed.shop.unique()) == ["2", "10", "'=Gym"] and set(listed.to) == {"2024-07-24"}
    both = listed.assign(shop=listed.shop.str.lstrip("'")).merge(table, on=["shop", "item"])
    assert len(both) == 6 and list(both.load) == list(both.p90) and list(both.expected) == list(both.forecast.round())

    page.evaluate("window.print = () => {}")
    page.click("#print")
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == 3
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#sites td").first.is_visible() and page.is_visible("#trust") and page.is_hidden("nav")
    assert page.locator("#sell .main-svg").first.bounding_box()["width"] == 680
    assert not page.locator("main img").count()


def test_after_an_update_the_alerts_lead_and_the_track_record_follows(machines, visit):
    page = visit(machines / "night/report.html")
    assert "stock-out" in page.inner_text("section >> nth=0") and "The track record" in page.inner_text("#trust")
    assert "Per cover is" in page.inner_text("#trust") and "overrides" not in page.inner_text("#trust")
    page.click("#needs button")
    assert page.text_content("dialog h3") == f"shop 2 / {MARKUP}" and "out of stock" in page.inner_text("#facts")
    page.keyboard.press("Escape")
    broken = """(name) => {
        const [range, text] = [new Range(), name.firstChild];
        return [...text.data.matchAll(/[A-Za-z]+/g)].some((word) => {
            range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length > 1;
        });
    }"""
    assert not any(name.evaluate(broken) for name in page.locator("#series td button").all())
    assert page.locator("#series td", has_text="overridden").count() == 2
    page.click("#series >> text=shop 10 / Unsweetened")
    expected, without = map(int, re.search(r"Expect (\d+).*would be (\d+)", page.inner_text("#facts")).groups())
    assert expected == pytest.approx(2 * without, abs=4)
    page.keyboard.press("Escape")
    page.click("#series >> text=shop 2 / Unsweetened")
    sales = page.evaluate("byId('plot').data.find((line) => line.meta == 'sales')")
    assert [place for place, size in enumerate(sales["marker"]["size"]) if size] == [51]


def test_after_predict_the_page_has_what_the_plan_changed(machines, visit):
    page, result = visit(machines / "plan/report.html"), shelfcast.load(machines / "plan")
    most = result.difference.before.max()
    assert page.locator("#plan tbody tr").count() == 2
    assert page.locator("#plan td").all_inner_texts()[1:5] == ["1", f"{most:.0f}", "0", f"-{most:.0f}"]
    page.click("#plan button")
    assert "Before the plan" in page.inner_text("#days")


@pytest.mark.parametrize(("factor", "verdict"), [(2, "helped"), (0.5, "did harm")])
def test_the_track_record_says_whether_overrides_helped(factor, verdict, machines):
    result = shelfcast.load(machines / "night")
    track = result.track.assign(mae=result.track.mae * np.where(result.track.method == "unadjusted", factor, 1))
    info = result.info | {"overrides": {"rows": 1, "series": 2, "before": 1234.0, "after": 1300.0}}
    text = shelfcast.Result(result.tables.stored | {"track": track}, info).report()
    assert f"The overrides {verdict}" in text and "the model alone expects 1,234" in text


def test_a_long_cover_lists_whole_sites_and_a_vast_one_only_its_file(machines, monkeypatch):
    result = shelfcast.load(machines / "night")
    monkeypatch.setattr(cover, "_MOST_LINES", 5)
    assert "only the first 4 lines of 6" in result.report()
    monkeypatch.setattr(cover, "MOST_SERIES", 5)
    result = shelfcast.load(machines / "night")
    assert "too many to list" in result.report() and "cover" not in result._tables._read

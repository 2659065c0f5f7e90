"""The pages of `explain` and `launch`, as a planner uses them: by keyboard, by touch and in print."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import require
from shops import DAYS, ahead, quick, random, shop

import shelfcast
from shelfcast.workflows import explain

MARKUP = "</script><img src=x onerror=alert(1)>'\""
FORMAT_1 = Path(__file__).parents[1] / "stored/format-1"
HORIZON = 42


@pytest.fixture(scope="module")
def phone():
    require(chromium := shutil.which("chromium"), "Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True)


@pytest.fixture
def show(phone, tmp_path):
    """Opens a page's text, and fails the test at any error, alert or request."""
    page, faults = phone.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def show(text):
        (tmp_path / "page.html").write_text(text, "utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not page.locator("main img").count()
        return page

    yield show
    page.close()
    assert not faults


def promoted():
    """A promotion, whose column is named in markup, adds half. The plan runs a week past the horizon."""
    rows = shop("5", 1000, pd.date_range(DAYS[0], periods=len(DAYS) + HORIZON + 7), noise=0.02)
    promo = random("promo").random(len(rows)) < 0.4
    return rows.assign(units=(rows.units * (1 + 0.5 * promo)).round(), **{MARKUP: promo.astype(int)})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows, folder = promoted(), tmp_path_factory.mktemp("answers")
    quick(rows.assign(units=rows.units.where(rows.day <= DAYS[-1])), horizon=HORIZON, known=[MARKUP], out=folder)
    return folder


def numbers(page, rows):
    cells = page.locator(rows).evaluate_all("rows => rows.map(row => [...row.cells].slice(1).map(c => c.textContent))")
    return np.array([[float(cell.replace(",", "") or 0) for cell in row] for row in cells])


def trace(page, chart, name):
    lines = page.locator(f"#{chart} .chart").evaluate("chart => chart.data.map(line => [line.name, line.y])")
    return next(np.array(values, float) for title, values in lines if title.startswith(name))


def days_shown(page, chart):
    first, last = map(pd.Timestamp, page.locator(f"#{chart} .chart").evaluate("chart => chart.layout.xaxis.range"))
    return (last - first).days


def test_explain_says_why_each_day_is_what_it_is(run, show):
    result = shelfcast.load(run)
    page = show(result.explain(shop="5"))
    assert page.text_content("h1") == "shop 5"
    headings = page.locator("h2").all_text_contents()
    assert headings[0] == "What the forecast is made of" and headings[-1] == "Residuals"
    titles = page.locator("#periods thead th").all_text_contents()
    assert titles[2:5] == ["=\xa0level", "weekday and season", MARKUP]
    days = numbers(page, "#periods tbody tr:not(.sum)")
    assert list(days[:, 0]) == list(ahead(result, "5").round()) == list(days[:, 1:].sum(axis=1))
    promo = promoted()[MARKUP].to_numpy()[: len(DAYS) + HORIZON]
    assert days[:, 3] / days[:, 0] == pytest.approx(promo[-HORIZON:] / 3, abs=0.01)

    name, lift, base = page.locator("#lifts tbody tr > *").all_text_contents()
    assert (name, base) == (MARKUP, "the same day without it") and float(lift[:-1]) == pytest.approx(50, abs=2)
    assert trace(page, "effects", "&lt;/script") == pytest.approx(promo * float(lift[:-1]), abs=0.1)

    assert days_shown(page, "cleaning") == 56 and days_shown(page, "history") == 56 + HORIZON
    page.locator("#history button", has_text="All").tap()
    assert days_shown(page, "history") == len(DAYS) + HORIZON
    page.locator("#history button").first.press("Enter")
    assert days_shown(page, "history") == 56 + HORIZON

    shown, weeks = page.locator("#periods tbody tr:not(.sum):visible"), page.locator("#periods button")
    assert shown.count() == 7 and weeks.count() == 6
    weeks.nth(1).tap()
    weeks.nth(2).press("Space")
    assert shown.count() == 21 and weeks.nth(2).get_attribute("aria-expanded") == "true"
    assert page.locator("#periods").evaluate("table => table.scrollWidth <= table.clientWidth")

    page.set_viewport_size({"width": 680, "height": 800})
    page.emulate_media(media="print")
    assert page.locator("#periods thead").is_visible() and not page.locator(".spans:visible").count()
    assert page.locator("#periods").evaluate("table => table.scrollWidth <= table.clientWidth")


def test_after_an_update_it_explains_the_new_days(run, tmp_path):
    rows = promoted()
    new = rows[(rows.day > DAYS[-1]) & (rows.day <= DAYS[-1] + pd.Timedelta(days=3))]
    result = shelfcast.update(shutil.copytree(run, tmp_path / "run"), new, refit="never")
    text = result.explain(shop="5")
    days = re.findall(r'<span>([^<]*)</span></th>\s*<td class="lead">([^<]*)', text)
    assert days[0][0] == "Thu 25 Jul" and [units for _, units in days] == [f"{x:,.0f}" for x in ahead(result, "5")]
    assert "the same day without it" in text


def test_a_component_of_any_name_gets_its_column(run, monkeypatch):
    found = explain.components
    monkeypatch.setattr(explain, "components", lambda *given: [*found(*given), ("hunch", np.full((1, HORIZON), 10.0))])
    text = shelfcast.load(run).explain()
    assert "<th>hunch</th>" in text and f'data-title="hunch">+{10 * HORIZON}<' in text


def test_a_price_and_a_category_state_their_base():
    rows, draw = shop("a", 1000, noise=0.02), random("bases")
    rows["price"], rows["ad"] = draw.choice([2, 2.5, 3], len(rows)), draw.choice(["flyer"] * 3 + ["tv"], len(rows))
    rows["units"] = (rows.units * (rows.price / 2.5) ** -2 * (1 + (rows.ad == "tv"))).where(rows.day < DAYS[-7])
    text = quick(rows, known=["price", "ad"]).explain()
    assert "price, 10% lower" in text and "the median price, 2.50" in text
    assert "ad = tv" in text and "the commonest, flyer" in text and "ad = flyer" not in text


def test_format_1_has_its_days_and_says_what_it_lacks():
    result = shelfcast.load(FORMAT_1 / "forecast")
    text = result.explain(store="Köln", item="007")
    assert "<h1>Köln / item 007</h1>" in text and "stored without its model" in text
    assert text.count('<th scope="row"><span>') == result.info["settings"]["horizon"]
    text = shelfcast.load(FORMAT_1 / "launch").report()
    assert "without its products' attributes" in text and "2 weeks (week_1 to week_2)" in text


def launch(share, out=None, **options):
    past = pd.DataFrame({"sku": range(15), "kind": ["coat", "sock", MARKUP] * 5, "price": np.arange(15) + 0.5})
    past = past.assign(sold=100 + past.sku, week_1=lambda rows: share * rows.sold / 2, week_2=lambda rows: rows.week_1)
    new = past[["sku", "kind", "price"]].assign(sku=[f"n{n}" for n in range(15)])
    return shelfcast.launch(past, new=new, id="sku", target="sold", out=out, **options)


def test_launch_describes_its_products_and_the_time_that_it_covers(tmp_path, show):
    launch(1, tmp_path / "launch", curve="week_*")
    page = show(shelfcast.load(tmp_path / "launch").report())
    assert page.text_content("#covers").endswith("column 'sold': 2 weeks (week_1 to week_2).")
    rows = page.locator("#products tbody tr:visible")
    assert rows.count() == 12
    page.tap("#more")
    assert rows.count() == 15
    page.fill("#find", "N14 <img")
    assert rows.locator("td").first.text_content() == f"n14 kind: {MARKUP} · price: 14.5" and rows.count() == 1
    for text in rows.locator("li").all_text_contents():
        sku = int(text.split()[0])
        assert text == f"{sku} sold {100 + sku} {['coat', 'sock', MARKUP][sku % 3]} · {sku + 0.5}"
    page.fill("#find", "")
    page.press("#more", "Enter")
    assert rows.count() == 12
    weeks = page.get_by_role("region", name="by week")
    weeks.evaluate("sheet => sheet.firstElementChild.style.minWidth = '600px'")
    weeks.press("ArrowRight")
    expect(weeks).not_to_have_js_property("scrollLeft", 0)
    page.emulate_media(media="print")
    assert rows.count() == 15


def test_weeks_that_are_only_a_part_of_the_target_are_not_taken_for_its_time():
    assert "come to 60% of it" in " ".join(launch(0.6, curve="week_*").summary().split())
    assert "same time as the past products' column 'sold'." in launch(1).summary()

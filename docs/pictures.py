"""Draw the manual's pictures from shelfcast's own pages, on made-up sales: `python docs/pictures.py`.

It needs Chromium on the PATH.
"""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import shelfcast
from shelfcast.cli import main

DOCS = Path(__file__).resolve().parent

# The picture, its page, the window's width, and the elements at which the picture begins and ends.
PICTURES = [
    ("report.png", "demo/report.html", 1000, "h1", ".js-plotly-plot"),
    ("components.png", "explain.html", 900, "p.legend", "#coming"),
    ("series.png", "series.html", 900, ".js-plotly-plot", ".js-plotly-plot"),
    ("load.png", "load.html", 620, "h1", "section table"),
]
MARGIN = 8


def write_pages():
    assert main(["demo", "--out", "demo"]) == 0
    demo = shelfcast.load("demo")
    parts = demo.components
    promoted = parts.loc[parts.units.where(parts.component == "promo").idxmax()]
    Path("explain.html").write_text(demo.explain(store=promoted.store, item=promoted["item"]), "utf-8")

    tutorial = shelfcast.forecast(DOCS / "example/till.csv", id=["Machine", "Product"], horizon=7, totals=["Machine"])
    tutorial.plot(Machine="Station", Product="Water").update_layout(height=340).write_html("series.html")
    tutorial.order(DOCS / "example/stock.csv", service=0.9, out="load.csv")


def draw(browser, picture, source, width, first, last):
    page = browser.new_page(viewport={"width": width, "height": 2000})
    page.goto(Path(source).resolve().as_uri(), wait_until="networkidle")
    top, bottom = (page.locator(selector).first.bounding_box() for selector in (first, last))
    start, end = max(top["y"] - MARGIN, 0), bottom["y"] + bottom["height"] + MARGIN
    page.screenshot(path=DOCS / picture, clip={"x": 0, "y": start, "width": width, "height": end - start})


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        write_pages()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for one in PICTURES:
                draw(browser, *one)

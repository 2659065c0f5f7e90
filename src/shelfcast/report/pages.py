"""A page is one file with its styles, scripts and charting library inside. Whatever it is given stays text."""

import html
from functools import cache
from importlib.resources import files
from typing import Any

from shelfcast.core import words


class Page(str):
    """A page's text. A notebook shows the page itself, and a prompt is spared its megabytes."""

    def __repr__(self) -> str:
        return f"<the text of an HTML page, {len(self):,} characters>"

    def _repr_html_(self) -> str:
        return f'<iframe sandbox="allow-scripts" width="100%" height="800" srcdoc="{html.escape(self)}"></iframe>'


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shelfcast.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    named = words.count, words.percent, words.amount, words.units, words.printable, words.level_title, words.period_name
    environment.filters |= {function.__name__: function for function in named}
    return environment


def render(template: str, **context: Any) -> str:
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    return Page(_environment().get_template(f"{template}.html").render(plotly=plotly, **context))

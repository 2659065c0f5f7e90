"""The files of `order`: where they may go, and how they are written."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import pandas as pd

from shelfcast.config.settings import FORMATS
from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_local, make_folder, shown, writing, written
from shelfcast.store.exports import add_sheets, form_of, workbook, write_frames
from shelfcast.store.ledger import belongs_to_a_run, check_folder

MOST_PAGE_BREAKS = 1023
"""In a sheet: Excel's limit."""

# As the load list's template has it, within its first lines.
_MARK, _MARK_WITHIN = b'<meta name="generator" content="shelfcast load list">', 1024
_ID_WIDTH, _FIGURE_WIDTH = 22, 10


def page_of(out: Path) -> Path | None:
    """Where the load list goes. A workbook is printed itself."""
    return {"xlsx": None, "html": out}.get(form_of(out), out.with_suffix(".html"))


def _same(one: Path, other: Path) -> bool:
    return one.samefile(other) if is_local(one) and is_local(other) else str(one) == str(other)


def check_out(out: Path, inputs: Iterable[Path], sales: str, replay: bool) -> None:
    """Refuse before the work what must not be written after it. Of the run's `sales`, only the name is known."""
    forms = FORMATS if replay else (*FORMATS, "html")
    if form_of(out) not in forms or out.is_dir():
        raise InputError(f"--out takes a file that ends in .{' or .'.join(forms)}, and not {shown(out)}.")
    check_folder(out.parent, [])
    if out.exists() and (out.name == sales or any(_same(out, file) for file in inputs)):
        raise InputError(f"--out: {shown(out)} is an input, which will not be replaced. Name another file.")
    page = None if replay else page_of(out)
    for path in filter(None, (out, page)):
        if belongs_to_a_run(path):
            raise InputError(f"--out: {shown(path)} is one of a run's own files. Choose another name, such as orders.")
    if page and page.exists() and not _is_load_list(page):
        raise InputError(
            f"--out: the load list would replace {shown(page)}, which shelfcast order did not write. "
            "Name another file, or move that one."
        )


def _is_load_list(page: Path) -> bool:
    if page.is_dir():
        return False
    with page.open("rb") as file:
        return _MARK in file.read(_MARK_WITHIN)


def _make_parent(path: Path) -> None:
    with writing(path):
        make_folder(path.parent)


def write_table(table: pd.DataFrame, name: str, out: Path) -> None:
    _make_parent(out)
    with written(out) as file:
        write_frames([table], name, form_of(out), file)


def write_page(text: str, page: Path, table: pd.DataFrame, out: Path) -> None:
    """With the table, unless `out` is the page. A table that is open in Excel leaves the earlier page beside it."""
    _make_parent(page)
    with written(page) as file:
        file.write(text.encode(errors="replace"))
        file.flush()
        if out != page:
            write_table(table, "orders", out)


def write_workbook(orders: pd.DataFrame, products: pd.DataFrame, ids: int, sites: Sequence[int], out: Path) -> None:
    """`ids` is how many columns name a series, and `sites` the rows of `orders` at which another site begins."""
    _make_parent(out)
    with written(out) as file:
        _write_sheets(orders, products, ids, sites, file)


def _write_sheets(
    orders: pd.DataFrame, products: pd.DataFrame, ids: int, sites: Sequence[int], file: IO[bytes]
) -> None:
    with workbook(file) as book:
        add_sheets(book, [orders], "orders")
        # Excel ignores page breaks in a sheet that is fitted to the page, so the columns are made to fit instead.
        for sheet in book.worksheets():
            sheet.set_landscape()
            sheet.set_column(0, len(orders.columns) - 1, _FIGURE_WIDTH)
            for place, name in enumerate(orders):
                if place < ids or orders[name].dtype.kind == "M":
                    sheet.set_column(place, place, _ID_WIDTH if place < ids else 16)
        book.worksheets()[0].set_h_pagebreaks([row + 1 for row in sites[:MOST_PAGE_BREAKS]])
        add_sheets(book, [products], "products")
        for sheet in book.worksheets():
            sheet.repeat_rows(0)
            sheet.hide_gridlines(0)

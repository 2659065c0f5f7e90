"""Merged cells and formulas, where calamine says nothing of them."""

import struct
import zipfile

import pytest
import xlsxwriter
from ingest.inputs import CLEAN, DAYS, assert_clean, load, of

from shelfcast.core.errors import InputError

ROWS = [list(CLEAN), *CLEAN.astype({"date": str}).to_numpy().tolist()]
TOPS = range(1, len(ROWS), len(DAYS))


def zipped(path, parts):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def ods(path):
    """The table begins at C3 of the second sheet."""

    def cell(value, span=1):
        kind = (
            'office:value-type="string"'
            if isinstance(value, str)
            else f'office:value-type="float" office:value="{value}"'
        )
        return (
            f'<table:table-cell table:number-rows-spanned="{span}" {kind}><text:p>{value}</text:p></table:table-cell>'
        )

    lines = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    for place, (store, *others) in enumerate(ROWS):
        first = cell(store, len(DAYS)) if place in TOPS else "<table:covered-table-cell/>" if place else cell(store)
        margin = '<table:table-cell table:number-columns-repeated="2"/>'
        lines += f"<table:table-row>{margin}{first}{''.join(map(cell, others))}</table:table-row>"
    sheets = {"notes": f"<table:table-row>{cell('hello', 9)}</table:table-row>", "data": lines}
    tables = "".join(f'<table:table table:name="{title}">{rows}</table:table>' for title, rows in sheets.items())
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return zipped(path, parts | {"content.xml": f"<office:document-content {spaces}>{body}</office:document-content>"})


def xlsb(path):
    def record(kind, content=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(content)]) + content

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, len(ROWS) - 1, 0, 2)) + record(145)
    for place, row in enumerate(ROWS):
        sheet += record(0, struct.pack("<I13x", place))
        for column, value in list(enumerate(row))[place not in (0, *TOPS) :]:
            at = struct.pack("<2I", column, 0)
            sheet += record(6, at + wide(value)) if isinstance(value, str) else record(5, at + struct.pack("<d", value))
    merges = b"".join(record(176, struct.pack("<4I", top, top + len(DAYS) - 1, 0, 0)) for top in TOPS)
    sheet += record(146) + record(177, struct.pack("<I", len(TOPS))) + merges + record(178) + record(130)
    listed = record(156, struct.pack("<2I", 0, 1) + wide("rId1") + wide("data"))
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": link.format(f"{kinds}/officeDocument", "xl/workbook.bin"),
        "xl/workbook.bin": record(131) + record(143) + listed + record(144) + record(157) + record(132),
        "xl/_rels/workbook.bin.rels": link.format(f"{kinds}/worksheet", "worksheets/sheet7.bin"),
        "xl/worksheets/sheet7.bin": sheet,
    }
    return zipped(path, parts)


@pytest.mark.parametrize("write", [ods, xlsb])
def test_merged_cells_count_for_all_their_rows_in_any_format(write, tmp_path):
    assert_clean(load(write(tmp_path / f"b.{write.__name__}")))


def xlsx(path, sales):
    """`sales` are arguments of `write`, from the first row on. The other rows have numbers."""
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("notes")
        sheet = book.add_worksheet()
        for place, row in enumerate(ROWS):
            sheet.write_row(place, 0, row)
        for place, cell in enumerate(sales, 1):
            sheet.write(place, 2, *cell)
    return path


def test_a_formula_without_a_result_is_blank_and_a_typed_zero_is_not(tmp_path):
    panel = of(load(xlsx(tmp_path / "b.xlsx", [[5], ["=2*3"], ["{=2*3}"], [0]])), "Café")
    assert panel.blank[0, :4].tolist() == [False, True, True, False] and panel.sales[0, 3] == 0


def test_results_that_were_given_with_the_formulas_count(tmp_path):
    panel = of(load(xlsx(tmp_path / "b.xlsx", [["=2*3", None, 6], ["=1-1", None, 0]])), "Café")
    assert panel.sales[0, :2].tolist() == [6, 0]


def test_sales_that_are_all_uncalculated_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"'sales'.*never calculated.*save it"):
        load(xlsx(tmp_path / "b.xlsx", [["=2*3"]] * len(CLEAN)))

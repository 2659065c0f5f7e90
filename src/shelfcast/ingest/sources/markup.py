"""What calamine does not tell of a sheet: the merged cells of .ods, and formulas without a result."""

import io
import re
from collections.abc import Iterator
from typing import TypeAlias
from xml.etree import ElementTree
from zipfile import ZipFile

Cell: TypeAlias = tuple[int, int]
"""A row and a column, counted from 0."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALCULATES_ON_OPENING = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><f\b([^>]*?)(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')
_ARRAY_END = re.compile(rb't="array" ref="\w+:([A-Z]+)(\d+)"')


def column_number(letters: bytes) -> int:
    """1 for A."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def uncalculated(archive: ZipFile, title: str) -> list[tuple[Cell, Cell]]:
    """The ranges of formulas that have no stored result, because a spreadsheet was to calculate them on opening.

    XlsxWriter stores 0 for those. So a column counts as calculated if any of its results is not 0.
    """
    if "xl/workbook.xml" not in archive.namelist() or not _CALCULATES_ON_OPENING.search(
        archive.read("xl/workbook.xml")
    ):
        return []
    xml = _sheet_part(archive, title)
    formulas = _FORMULA.findall(xml) if b"</f>" in xml else []
    calculated = {column for column, _, _, result in formulas if result not in (b"", b"0")}
    ranges = []
    for column, row, attributes, _ in formulas:
        if column not in calculated:
            end = _ARRAY_END.search(attributes)
            ranges.append((_cell(column, row), _cell(*end.groups()) if end else _cell(column, row)))
    return ranges


def _cell(column: bytes, row: bytes) -> Cell:
    return int(row) - 1, column_number(column) - 1


def merged_in_ods(xml: bytes, title: str) -> Iterator[tuple[Cell, Cell]]:
    """The first and the last cell of each range that is merged across rows."""
    if not re.search(rb"number-rows-spanned=[\"'](?!1[\"'])", xml):
        return
    sheet = None
    top = 0
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            sheet = element.get(f"{_TABLE}name")
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            if sheet == title:
                left = 0
                for cell in element:
                    if (height := _number(cell, "rows-spanned")) > 1:
                        yield (top, left), (top + height - 1, left + _number(cell, "columns-spanned") - 1)
                    left += _number(cell, "columns-repeated")
                top += _number(element, "rows-repeated")
            element.clear()


def _number(element: ElementTree.Element, of: str) -> int:
    return int(element.get(f"{_TABLE}number-{of}", 1))


def _sheet_part(archive: ZipFile, title: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    sheet = {sheet.get("name"): sheet for sheet in sheets}[title]
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")

"""What calamine does not tell of a sheet: the merged cells of .ods and .xlsb, and formulas without a result."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import count
from typing import TypeAlias
from xml.etree import ElementTree
from zipfile import ZipFile

Cell: TypeAlias = tuple[int, int]
"""A row and a column, counted from 0."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# Records of [MS-XLSB]: BrtBundleSh, and BrtMergeCell between BrtBeginMergeCells and BrtEndMergeCells.
_SHEET_RECORD = 156
_MERGE_RECORDS = re.compile(rb"\xb1\x01\x04.{4}((?:\xb0\x01\x10.{16})+)\xb2\x01\x00", re.DOTALL)
_CALCULATES_ON_OPENING = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><f\b([^>]*?)(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')
_ARRAY_END = re.compile(rb't="array" ref="\w+:([A-Z]+)(\d+)"')


def column_number(letters: bytes) -> int:
    """1 for A."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def merged_cells(archive: ZipFile, title: str) -> list[tuple[Cell, Cell]]:
    """The first and the last cell of each range."""
    if "content.xml" in archive.namelist():
        return list(_merged_in_ods(archive.read("content.xml"), title))
    found = _MERGE_RECORDS.search(_sheet_part(archive, title))
    ranges = struct.iter_unpack("<3x4I", found[1] if found else b"")
    return [((top, left), (bottom, right)) for top, bottom, left, right in ranges]


def uncalculated(archive: ZipFile, title: str) -> list[tuple[Cell, Cell]]:
    """The ranges of formulas whose results their writer left to the spreadsheet.

    XlsxWriter stores 0 for those, unless it is given the result. Then some result in the column is not 0.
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


def _merged_in_ods(xml: bytes, title: str) -> Iterator[tuple[Cell, Cell]]:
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
    if "xl/workbook.bin" in archive.namelist():
        book = "workbook.bin"
        link = dict(_binary_links(archive.read("xl/workbook.bin")))[title]
    else:
        book = "workbook.xml"
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        sheet = {sheet.get("name"): sheet for sheet in sheets}[title]
        link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read(f"xl/_rels/{book}.rels"))
    target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _binary_links(book: bytes) -> Iterator[tuple[str, str]]:
    """Each sheet's title, and the id of its part."""
    stream = io.BytesIO(book)
    while stream.tell() < len(book):
        kind = _packed_number(stream)
        record = io.BytesIO(stream.read(_packed_number(stream)))
        if kind == _SHEET_RECORD:
            record.seek(8)
            link = _wide_text(record)
            yield _wide_text(record), link


def _packed_number(stream: io.BytesIO) -> int:
    """Seven bits a byte, the lowest first."""
    number = 0
    for shift in count(0, 7):
        byte = int.from_bytes(stream.read(1))
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number


def _wide_text(stream: io.BytesIO) -> str:
    return stream.read(2 * int.from_bytes(stream.read(4), "little")).decode("utf-16-le", "replace")

"""Excel and OpenDocument workbooks: which sheet holds the table, and its cells as they look."""

import codecs
import datetime
import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import as_text, normalized
from shelfcast.ingest.parse.frequency import regularity
from shelfcast.ingest.parse.headings import fold
from shelfcast.ingest.sources.chunks import Batch, Piece
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.files import TEXT, WORKBOOK, File
from shelfcast.ingest.sources.header import HEAD_ROWS, find_header
from shelfcast.ingest.sources.markup import Cell, column_number, merged_in_ods, uncalculated

MAX_SHEET_CELLS = 50_000_000

_DAMAGE = (CalamineError, OSError, OverflowError, KeyError, ParseError, zipfile.BadZipFile)
_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>')
_FILLED_CELL = re.compile(rb'<c r="[A-Z]+(\d{4,})"[^>/]*>')
_TYPED_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b")


class Sheet:
    format = "workbook"
    encoding: str | None = None

    def __init__(self, file: File, title: str, rows: list[list[Any]], named: Collection[str]) -> None:
        self.name = f"{file.name} [{title}]"
        self.title = title
        head = [[as_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
        place, self.columns = find_header(head, named, self.name)
        self.rows = rows[place + 1 :]
        self.first_line = place + 2

    def pieces(self, crew: Crew) -> list[Piece]:
        return [Piece(self, len(self.rows))]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        places = {name: self.columns.index(name) for name in columns}
        frame = pd.DataFrame({name: _column([row[place] for row in self.rows]) for name, place in places.items()})
        yield Batch(frame=frame, lines=pd.RangeIndex(self.first_line, self.first_line + len(self.rows)))


def is_workbook(file: File) -> bool:
    """By the suffix, or else by the first bytes: many systems call their tab-separated text .xls."""
    if file.suffix in (TEXT | WORKBOOK) - {".xls"}:
        return file.suffix in WORKBOOK
    with file.open() as stream:
        start = stream.read(64).lstrip(codecs.BOM_UTF8 + b" \r\n")
    return start.startswith((b"\xd0\xcf\x11", b"PK\3\4")) or (file.suffix == ".xls" and start.startswith(b"<"))


def open_sheets(file: File, wanted: str | None, named: Collection[str]) -> list[Sheet]:
    """The sheets whose names match `wanted`, or else the one that has most of the `named` columns."""
    with file.open() as stream:
        content = stream.read()
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK\3\4") else None
        if archive:
            _check_size(file, archive)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        titles = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
        if wanted:
            exact = [sheet.name for sheet in listed if fold(sheet.name) == fold(wanted)]
            if not (matches := exact or [title for title in titles if fnmatchcase(fold(title), fold(wanted))]):
                raise InputError(f"--sheet: {file.name} has no sheet {wanted!r}. It has: {', '.join(titles)}.")
            titles = matches
        unknown = {title: uncalculated(archive, title) if archive else [] for title in titles}
        cells = {title: _cells(book, title, archive, unknown[title]) for title in titles}
    except BaseException as error:
        # Where damage makes calamine panic, it raises a class that cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{file.name} cannot be read as a workbook ({error}). Save it again, or as CSV.") from None
    filled = {
        title: rows for title, rows in cells.items() if any(cell != "" for row in rows[:HEAD_ROWS] for cell in row)
    }
    if not (sheets := [Sheet(file, title, rows, named) for title, rows in filled.items()]):
        raise InputError(f"{file.name} is empty: it needs a header and rows below it.")

    def merit(sheet: Sheet) -> tuple[int, bool]:
        return len(set(map(fold, named)) & set(map(fold, sheet.columns))), min(len(sheet.columns), len(sheet.rows)) > 1

    best = sheets if wanted else [sheet for sheet in sheets if merit(sheet) == max(map(merit, sheets))]
    if len(best) > 1 and not wanted:
        raise InputError(
            f"{file.name} has several sheets that could hold the table: {', '.join(sheet.title for sheet in best)}. "
            "For sales, name one with --sheet, or all with --sheet '*'. Any other table needs a file of its own."
        )
    for sheet in best:
        _check_calculated(sheet, {left for (_, left), _ in unknown[sheet.title]}, named)
    return best


def _check_calculated(sheet: Sheet, places: Collection[int], named: Collection[str]) -> None:
    """Refuse a `named` column that has no values, only formulas. `places` are the columns with such formulas."""
    for place, name in enumerate(sheet.columns):
        if place in places and fold(name) in map(fold, named) and all(row[place] == "" for row in sheet.rows):
            raise InputError(
                f"The column {name!r} of {sheet.name} holds formulas that were never calculated. "
                "Open the file in Excel and save it, or export their values."
            )


def _check_size(file: File, archive: zipfile.ZipFile) -> None:
    """Refuse a sheet that is too large: calamine holds every cell up to the farthest, and aborts if they do not fit."""
    file.check_expansion(sum(member.file_size for member in archive.infolist()))
    for xml in (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")):
        if far := set(_FAR_CELL.findall(xml)):
            column = max(far, key=lambda letters: (len(letters), letters))
            width = column_number(column)
            height = max(map(int, _FILLED_CELL.findall(xml)), default=1000)
            if width * height > MAX_SHEET_CELLS:
                raise InputError(
                    f"{file.name} has values as far as column {column.decode()} and row {height:,}, and the limit is "
                    f"{MAX_SHEET_CELLS:,} cells a sheet. Delete any stray cell, or save the table as CSV."
                )


def _cells(
    book: CalamineWorkbook, title: str, archive: zipfile.ZipFile | None, unknown: list[tuple[Cell, Cell]]
) -> list[list[Any]]:
    """A sheet's rows. A cell that is merged down a column shows in all its rows. The `unknown` ranges are blank."""
    # calamine reads the merged cells of every format but OpenDocument.
    ods = archive if archive and "content.xml" in archive.namelist() else None
    sheet = book.get_sheet_by_name(title, load_merged_cells=not ods)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False) if sheet.start else []
    for (top, left), (bottom, right) in unknown:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [""] * len(row[left : right + 1])
    for (top, left), (bottom, _) in merged_in_ods(ods.read("content.xml"), title) if ods else sheet.merged_cell_ranges:
        # A merged quantity is still one quantity, so beyond the first column only text and dates repeat.
        if top < len(rows) and left < len(rows[top]) and not (left and isinstance(rows[top][left], int | float)):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _column(cells: list[Any]) -> pd.Series:
    codes, values = pd.factorize(pd.Series(cells, dtype=object))
    texts = [value for value in values if isinstance(value, str)]
    tidied: dict[Any, Any] = {
        raw: tidy or None for raw, tidy in zip(texts, normalized(pd.Index(texts, dtype=object)), strict=True)
    }
    tidied |= _swapped([value for value in values if isinstance(value, datetime.date)], texts)
    return (
        pd.Series([tidied.get(value, value) for value in values], dtype=object)
        .infer_objects()
        .iloc[codes]
        .reset_index(drop=True)
    )


def _swapped(dates: list[datetime.date], texts: list[str]) -> dict[Any, Any]:
    """The mended value of each date whose day and month a spreadsheet has swapped.

    One that expects months first takes 02/01 for February, and leaves 13/01 as text.
    """
    typed = [found for text in texts if (found := _TYPED_DATE.match(text))]
    if not (dates and typed) or any(date.day > 12 for date in dates):
        return {}
    day_first = any(int(found[1]) > 12 for found in typed)
    others = pd.to_datetime([found[0] for found in typed], dayfirst=day_first, format="mixed", errors="coerce")
    mended = {date: date.replace(month=date.day, day=date.month) for date in dates}
    as_given, as_mended = (
        regularity(others.append(pd.to_datetime(list(side), errors="coerce"))) for side in (mended, mended.values())
    )
    return mended if as_mended > as_given else {}

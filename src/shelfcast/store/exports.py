"""A table as a file for people and other programs. In a spreadsheet, text stays text."""

import codecs
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.paths import created, remove, writing
from shelfcast.store.parts import Part, Parts, StoredTable, encodings, frames, opened, read_part, to_arrow
from shelfcast.store.rounding import Rounding

SHEET_ROWS = 1_048_575

Writers = Callable[..., Any]
"""`Stage.map` of workers that can reach the run."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def form_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _as_text(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else str(value)


def _column(values: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    codes, distinct = pd.factorize(values)
    if isinstance(distinct, pd.DatetimeIndex):
        dates_only = (distinct == distinct.normalize()).all()
        texts = [moment.date().isoformat() if dates_only else moment.isoformat(" ") for moment in distinct]
    else:
        texts = [_as_text(value) for value in distinct]
    return pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))


def _write_lines(part: pd.DataFrame, first: bool, file: IO[bytes]) -> None:
    file.write(codecs.BOM_UTF8 * first)
    table = pa.table([_column(part[name]) for name in part], [_as_text(name) for name in part])
    csv.write_csv(table, file, csv.WriteOptions(include_header=first))


def _write_csv(parts: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    for place, part in enumerate(parts):
        _write_lines(part, place == 0, file)


def _write_parquet(parts: Iterable[pa.Table], file: IO[bytes]) -> None:
    rest = iter(parts)
    first = next(rest)
    with pq.ParquetWriter(file, first.schema, **encodings(first.schema)) as writer:
        for part in chain([first], rest):
            writer.write_table(part.cast(first.schema))


def _cells(values: pd.Series) -> list[Any]:
    """A sheet has no time zones, no dates before March 1900, and 15 digits."""
    if values.dtype.kind == "M":
        values = values.dt.tz_localize(None)
        values = values.astype(str) if values.min() < pd.Timestamp("1900-03-01") else values
    elif values.dtype.kind not in "fb" and not (values.dtype.kind in "iu" and values.abs().max() < 10**15):
        values = values.astype(object).map(str, na_action="ignore")
    return values.astype(object).where(values.notna(), None).tolist()


def _write_cell(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    if not isinstance(value, str):
        sheet.write(row, column, value, style)
    elif value.startswith("<r>"):  # XlsxWriter would take it for its own markup.
        sheet.write_rich_string(row, column, "<", "r", value[2:])
    elif value:
        sheet.write_string(row, column, value, style)


@contextmanager
def workbook(file: IO[bytes]) -> Iterator[Any]:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    try:
        with xlsxwriter.Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
            yield book
    except FileCreateError as error:
        # It wraps the system's error, such as a full disk, in a class that is no OSError.
        raise error.args[0] from None


def add_sheets(book: Any, parts: Iterable[pd.DataFrame], name: str) -> None:
    """Rows beyond a sheet's last go on to another."""
    earlier = len(book.worksheets())
    bold = book.add_format({"bold": True})
    days, moments = (book.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm"))

    def new_sheet(columns: pd.Index) -> Any:
        number = len(book.worksheets()) - earlier + 1
        sheet = book.add_worksheet(f"{name} {number}" if number > 1 else name)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 16)
        for place, title in enumerate(columns):
            _write_cell(sheet, 0, place, title, bold)
        return sheet

    sheet, row = None, 0
    for part in parts:
        sheet = sheet or new_sheet(part.columns)
        styles = [
            None if values.dtype.kind != "M" else days if (values == values.dt.normalize()).all() else moments
            for _, values in part.items()
        ]
        for cells in zip(*(_cells(values) for _, values in part.items()), strict=True):
            sheet, row = (new_sheet(part.columns), 1) if row == SHEET_ROWS else (sheet, row + 1)
            for place, value in enumerate(cells):
                _write_cell(sheet, row, place, value, styles[place])


def write_frames(parts: Iterable[pd.DataFrame], name: str, form: str, file: IO[bytes]) -> None:
    if form == "csv":
        _write_csv(parts, file)
    elif form == "xlsx":
        with workbook(file) as book:
            add_sheets(book, parts, name)
    else:
        _write_parquet(map(to_arrow, parts), file)


def export(table: StoredTable, name: str, form: str, file: IO[bytes], rounding: Rounding | None) -> None:
    if rounding:
        write_frames((rounding.applied(name, part) for part in frames(table)), name, form, file)
    elif form != "parquet" or not isinstance(table, Parts):
        write_frames(frames(table), name, form, file)
    elif len(table.parts) > 1 or isinstance(table.parts[0], pa.Table):
        _write_parquet(map(read_part, table.parts), file)
    else:
        with opened(table.parts[0]) as stored:
            shutil.copyfileobj(stored, file)


@contextmanager
def draft_export(name: str, form: str, folder: Path, run: Path) -> Iterator[IO[bytes]]:
    """The file in which an export waits for the swap. An error names the file that it was to become."""
    with writing(folder / f"{name}.{form}"), (run / f"export-{name}.{form}").open("wb") as file:
        yield file


def _export_whole(table: Parts, name: str, form: str, folder: Path, run: Path, rounding: Rounding | None) -> None:
    with draft_export(name, form, folder, run) as file:
        export(table, name, form, file, rounding)


def _export_lines(part: Part, path: Path, first: bool, name: str, rounding: Rounding | None) -> None:
    frame = read_part(part).to_pandas()
    with created(path) as file:
        _write_lines(rounding.applied(name, frame) if rounding else frame, first, file)


def _join_lines(paths: Iterable[Path], name: str, folder: Path, run: Path) -> None:
    with draft_export(name, "csv", folder, run) as file:
        for path in paths:
            file.write(path.read_bytes())


def export_on_workers(
    tables: Mapping[str, Parts], form: str, folder: Path, run: Path, writers: Writers, rounding: Rounding | None
) -> None:
    """The parts of a CSV file are written side by side and then joined. Other formats take one task for a table."""
    if form != "csv":
        writers(_export_whole, [(parts, name) for name, parts in tables.items()], form, folder, run, rounding)
        return
    lines = {name: [run / f"lines-{name}-{n}" for n in range(len(table.parts))] for name, table in tables.items()}
    each = [
        (part, lines[name][n], n == 0, name) for name, table in tables.items() for n, part in enumerate(table.parts)
    ]
    writers(_export_lines, each, rounding)
    writers(_join_lines, [(paths, name) for name, paths in lines.items()], folder, run)
    for path in chain(*lines.values()):
        remove(path)


def check_sheets(keys: pd.DataFrame, settings: Settings) -> None:
    """Refuse a run whose tables are known not to fit the sheets of `--format xlsx`."""
    if settings.format != "xlsx":
        return
    sums = 1 + sum(len(keys.drop_duplicates(list(level))) for level in settings.totals if level)
    rows = {"forecast": len(keys), "totals": sums, "backtest": len(keys) * (settings.backtest or 0)}
    for name, count in rows.items():
        if count * settings.horizon > SHEET_ROWS:
            raise InputError(
                f"--format xlsx: the {name} table would have {count * settings.horizon:,} rows, and a sheet holds "
                f"{SHEET_ROWS:,}. Use --format csv or parquet"
                + (", or a lower --backtest." if name == "backtest" else ".")
            )

"""CSV and TSV as people save them: any encoding and separator, titles above the header, ragged rows."""

import copy
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_local
from shelfcast.ingest.parse.cells import ARROW_TEXT, bytes_of, normalized
from shelfcast.ingest.sources.byte_ranges import ByteRange, RangeFile, byte_ranges, can_be_cut
from shelfcast.ingest.sources.chunks import Batch, Piece
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.encodings import detect
from shelfcast.ingest.sources.files import File
from shelfcast.ingest.sources.header import HEAD_ROWS, find_header

MAX_LINE = 1_000_000
PIECE_BYTES = 2**24
BATCH_CHARACTERS = 2**23
# What only looks at the first rows should not wait for a whole batch.
_FIRST_CHARACTERS = 2**19

# So many rows of a batch tell whether a column has tens of thousands of values.
_PROBES = 2_000
# What a row takes in a file, to guess how many it has.
_ROW_BYTES, _PACKED_ROW_BYTES = 40, 8

_SEPARATORS = "\t;,|"
_UNTIDY = re.compile(r"[^!-~]")
# What decoding with this handler makes of a byte that the encoding lacks.
_ESCAPE, _UNDECODED = "surrogateescape", re.compile("[\udc80-\udcff]")
_DATE = re.compile(r"\d[-/.]\w+[-/.]\d|\d{4}")


class DelimitedFile:
    """A CSV or TSV file. Every cell is read as text, so that `007` and `NA` stay what they are."""

    format = "csv"

    def __init__(self, file: File, encoding: str | None, named: Collection[str]) -> None:
        self.name, self.file = file.name, file
        self.range: ByteRange | None = None
        self.encoding: str | None = encoding or detect(file)
        if self.encoding is None:
            raise InputError(f"{self.name} is not a text file. Export it as CSV or Parquet, or give its --encoding.")
        heads = {mark: self._head(mark) for mark in _SEPARATORS}
        self.separator = max(heads, key=lambda mark: _evenness([cells for _, _, cells in heads[mark]]))
        place, self.columns = find_header([cells for _, _, cells in heads[self.separator]], named, self.name)
        self.header_lines = heads[self.separator][place][1]

    @contextmanager
    def _open(self) -> Iterator[io.TextIOWrapper]:
        with self.file.open() as stream:
            try:
                yield io.TextIOWrapper(RangeFile(stream, self.range) if self.range else stream, self.encoding)
            except LookupError:
                raise InputError(f"--encoding cannot be {self.encoding!r}: it takes a name such as gbk.") from None
            except UnicodeError:
                where = self._first_line(_UNDECODED.search)
                raise InputError(
                    f"{self.name} is not {self.encoding} text{where}: give its --encoding, or save all of it as UTF-8."
                ) from None

    def _too_long(self) -> InputError:
        where = self._first_line(lambda line: len(line) >= MAX_LINE)
        return InputError(f"{self.name} has a line of over {MAX_LINE:,} characters{where}, the limit. Is it a table?")

    def _first_line(self, is_faulty: Callable[[str], Any]) -> str:
        """` (line 7)` for the first faulty line. Text is read in batches, so finding it takes another reading."""
        with self.file.open() as stream, suppress(UnicodeError):
            text = io.TextIOWrapper(RangeFile(stream, self.range) if self.range else stream, self.encoding, _ESCAPE)
            lines = iter(partial(text.readline, MAX_LINE + 1), "")
            for number, line in enumerate(lines, 1 + (self.range.lines_before if self.range else 0)):
                if is_faulty(line):
                    return f" (line {number})"
        return ""

    def _lines(self, stream: io.TextIOWrapper) -> Iterator[str]:
        while line := stream.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise self._too_long()
            yield line.lstrip("\ufeff")

    def _records(self, lines: Iterable[str], separator: str, done: int) -> Iterator[tuple[int, int, list[str]]]:
        """The first and the last line of each row, and its cells. `done` lines came before these."""
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        last = done
        try:
            for cells in reader:
                yield last + 1, done + reader.line_num, cells
                last = done + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.name}, line {last + 1}: {error}. Is a quotation mark left open?") from None

    def _head(self, separator: str) -> list[tuple[int, int, list[str]]]:
        with self._open() as stream:
            # With a wrong separator, a whole line is one cell, which may be longer than the csv module allows.
            lines = (line if separator in line else line[:1000] for line in self._lines(stream))
            return list(islice(self._records(islice(lines, 2 * HEAD_ROWS), separator, 0), HEAD_ROWS))

    def pieces(self, crew: Crew) -> list[Piece]:
        file = self.file
        local = is_local(file.path)
        packed = file.is_packed if local else file.suffix != Path(file.plain_name).suffix or bool(file.member)
        size = file.size if file.shared_path else 0
        if not local or packed or size <= PIECE_BYTES or not can_be_cut(str(self.encoding)):
            return [self._piece(None, size // (_PACKED_ROW_BYTES if packed else _ROW_BYTES))]
        with file.open() as stream:
            ranges = list(byte_ranges(stream, self.separator, PIECE_BYTES, MAX_LINE))
        return [self._piece(one, one.lines) for one in ranges]

    def _piece(self, part: ByteRange | None, rows: int) -> Piece:
        piece = copy.copy(self)
        piece.file, piece.range = self.file.anchored(), part
        return Piece(piece, rows, self.file.shared_path)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        places = [self.columns.index(name) for name in columns]
        before = self.range.lines_before if self.range else 0
        done = max(self.header_lines, before)
        characters = 0
        with self._open() as stream:
            rest = self._lines(stream)
            list(islice(rest, done - before))
            first = BATCH_CHARACTERS if self.range else min(_FIRST_CHARACTERS, BATCH_CHARACTERS)
            while part := stream.read(BATCH_CHARACTERS if characters else first):
                if not part.endswith("\n"):
                    part += next(rest, "").removesuffix("\n") + "\n"
                self.file.check_expansion(characters := characters + len(part))
                self._check_lines(part)
                cells, lines, overlong, done = self._even(part, places, done) or self._ragged(part, rest, places, done)
                yield Batch(
                    frame=pd.DataFrame(dict(zip(columns, map(_column, cells), strict=True)), copy=False),
                    lines=lines,
                    overlong=overlong,
                )

    def _check_lines(self, part: str) -> None:
        start = 0
        while start < len(part):
            if not (start := part.rfind("\n", start, start + MAX_LINE) + 1):
                raise self._too_long()

    def _even(self, part: str, places: list[int], done: int) -> tuple[list[pa.Array], pd.Index, list[int], int] | None:
        """Parse a batch with pyarrow: its columns, lines, overlong lines, and last line.

        `None` unless each row takes one line, has the header's width, and has no space before a quotation mark.
        """
        last_line = part[part.rfind("\n", 0, -1) + 1 :]
        if '"' in part and (f'{self.separator} "' in part or self._leaves_a_quote_open(last_line)):
            return None
        names = [str(place) for place in range(len(self.columns))]
        wanted = [str(place) for place in places]
        content = part.encode()
        types = dict.fromkeys(wanted, pa.large_string())
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=types, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if '"' in part and len(table) != part.count("\n"):
            return None
        lines = pd.RangeIndex(done + 1, done + 1 + len(table))
        return [table[name].combine_chunks() for name in wanted], lines, [], done + len(table)

    def _leaves_a_quote_open(self, line: str) -> bool:
        """Whether a line ends inside a quoted cell. Counting quotes cannot tell, as some are inch signs."""
        try:
            return len(list(csv.reader([line, "\n"], delimiter=self.separator))) < 2
        except csv.Error:
            return True

    def _ragged(
        self, part: str, rest: Iterator[str], places: list[int], done: int
    ) -> tuple[list[pa.Array], pd.Index, list[int], int]:
        """As `_even`, with the slower `csv` module. It pads a short row, which pyarrow could only drop."""
        width = len(self.columns)
        end = done + part.count("\n")
        lines = []
        overlong = []
        columns: list[list[str]] = [[] for _ in places]
        for line, last, cells in self._records(chain(io.StringIO(part), rest), self.separator, done):
            if (last > line or last == end) and any(map(self._holds_rows, cells)):
                raise InputError(f"{self.name}, line {line}: a quotation mark is left open. Close or remove it.")
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                overlong.append(line)
            lines.append(line)
            for place, column in zip(places, columns, strict=True):
                column.append(cells[place] if place < len(cells) else "")
            if last >= end:
                break
        return [pa.array(column, pa.large_string()) for column in columns], pd.Index(lines), overlong, last

    def _holds_rows(self, cell: str) -> bool:
        """Whether a stray quotation mark has swallowed rows, as opposed to a note that takes several lines."""
        return "\n" in cell and cell.count(self.separator) >= len(self.columns) - 1 and bool(_DATE.search(cell))


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows a separator splits at all, and into how many cells most often."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))
    return count + widths.total(), width


def _column(cells: pa.Array) -> pd.Series:
    """Trimmed text as categories. Where nearly every row differs, as a log's receipts do, it is Arrow strings."""
    if len(cells) > _PROBES:
        probed = cells.take(np.linspace(0, len(cells) - 1, _PROBES).astype(int))
        if len(probed.unique()) > 0.98 * _PROBES and _are_printable_ascii(cells):
            return pd.Series(pd.array(pc.ascii_trim_whitespace(cells), ARROW_TEXT), copy=False)
    coded = cells.dictionary_encode()
    codes = coded.indices.to_numpy()
    values = pd.Index(coded.dictionary.to_numpy(zero_copy_only=False), dtype=object)
    # A column per day makes thousands of columns, of numbers that have nothing to trim.
    if _UNTIDY.search("".join(values.to_numpy())):
        merged, values = pd.factorize(normalized(values))
        codes = merged.astype(np.int32)[codes]
    return pd.Series(pd.Categorical.from_codes(codes, values, validate=False), copy=False)


def _are_printable_ascii(cells: pa.Array) -> bool:
    _, content = bytes_of(cells)
    return ord(" ") <= content.min(initial=ord(" ")) and content.max(initial=0) <= ord("~")

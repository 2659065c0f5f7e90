"""CSV and TSV as people save them: any encoding and separator, titles above the header, ragged rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from shelfcast.errors import InputError
from shelfcast.read.cells import fold, legible
from shelfcast.settings import Settings

MAX_COLUMNS = 10_000

_SEPARATORS = "\t;,|"
_HEAD_ROWS = 100
_DATE = re.compile(r"\d[-/.]\w+[-/.]\d|\d{4}")


class DelimitedFile:
    """Every cell is read as text, so that `007` and `NA` stay what they are."""

    format = "csv"

    def __init__(self, name: str, content: bytes, settings: Settings) -> None:
        self.name = name
        self.encoding: str | None = settings.encoding or _detect(content)
        self.content = self._as_utf8(content)
        heads = {mark: list(islice(self._records(mark), _HEAD_ROWS)) for mark in _SEPARATORS}
        self.separator = max(heads, key=lambda mark: _evenness([cells for _, cells in heads[mark]]))
        head = heads[self.separator]
        if not any(cell.strip() for _, cells in head for cell in cells):
            raise InputError(f"{name} is empty: it needs a header and rows below it.")
        named = {fold(name) for name in (*(settings.id or ()), settings.time, settings.target) if name}
        self.header = _header_place([cells for _, cells in head], named)
        self.columns = [cell.strip() or f"column {place}" for place, cell in enumerate(head[self.header][1], 1)]
        if len(self.columns) > MAX_COLUMNS:
            raise InputError(f"{name} has over {MAX_COLUMNS:,} columns: export one row per series and period.")

    def _as_utf8(self, content: bytes) -> bytes:
        if self.encoding is None:
            raise InputError(f"{self.name} is not a text file. Export it as CSV or Parquet, or give its --encoding.")
        try:
            return content.decode(self.encoding).lstrip("\ufeff").encode()
        except LookupError:
            raise InputError(f"--encoding cannot be {self.encoding!r}: it takes a name such as utf-8 or gbk.") from None
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {self.encoding} text ({error}): give its --encoding.") from None

    def _records(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """The line on which each row begins, and its cells."""
        reader = csv.reader(io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline=""), delimiter=separator)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.name}, line {line}: {error}. Is a quotation mark left open?") from None

    def _body(self) -> Iterator[tuple[int, list[str]]]:
        return islice(self._records(self.separator), self.header + 1, None)

    def load(self, columns: Sequence[str]) -> tuple[pd.DataFrame, list[int]]:
        places = [self.columns.index(name) for name in columns]
        cells, overlong = self._read_even(places) or self._read_ragged(places)
        return pd.DataFrame(dict(zip(columns, map(_trimmed, cells), strict=True))), overlong

    def _read_even(self, places: list[int]) -> tuple[list[pd.Series], list[int]] | None:
        """The fast way, for a file whose rows each take one line and have the header's width."""
        first_line, _ = next(self._body(), (0, None))
        if not first_line:
            return None
        names, wanted = [str(place) for place in range(len(self.columns))], [str(place) for place in places]
        coded = pa.dictionary(pa.int32(), pa.string())
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(self.content),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=first_line - 1, block_size=2**24),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, coded)),
            )
        except pa.ArrowInvalid:
            return None
        if first_line + table.num_rows <= self.content.count(b"\n") + (not self.content.endswith(b"\n")):
            return None
        return [table[name].to_pandas() for name in wanted], []

    def _read_ragged(self, places: list[int]) -> tuple[list[pd.Series], list[int]]:
        """Cells that a row lacks at its end are blank, where pyarrow could only drop the row."""
        width, overlong = len(self.columns), []
        columns: list[list[str]] = [[] for _ in places]
        for row, (line, cells) in enumerate(self._body()):
            if "\n" in "".join(cells) and any(map(self._holds_rows, cells)):
                raise InputError(f"{self.name}, line {line}: a quotation mark is left open. Close or remove it.")
            if any(cell.strip() for cell in cells[width:]):
                overlong.append(row)
            for place, column in zip(places, columns, strict=True):
                column.append(cells[place] if place < len(cells) else "")
        return [pd.Series(column, dtype=object).astype("category") for column in columns], overlong

    def _holds_rows(self, cell: str) -> bool:
        """Whether a stray quotation mark has swallowed rows, as opposed to a note that takes several lines."""
        return "\n" in cell and cell.count(self.separator) >= len(self.columns) - 1 and bool(_DATE.search(cell))

    def lines(self, rows: np.ndarray) -> np.ndarray:
        return np.fromiter((line for line, _ in islice(self._body(), rows.max() + 1)), np.int64)[rows]


def _detect(content: bytes) -> str | None:
    import chardet

    # The first accent may come late, so it looks at the whole file. With few accents, code pages of DOS and old
    # printers would fit as well as those that people use.
    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(content, encoding_era=era, max_bytes=len(content) + 1, compat_names=False)["encoding"]


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows a separator splits at all, and into how many cells most often."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))
    return count + widths.total(), width


def _header_place(rows: list[list[str]], named: set[str]) -> int:
    """The first row that has the columns asked for, is as full as the rows of data, and holds no numbers."""
    filled = [[cell.strip() for cell in cells if cell.strip()] for cells in rows]
    usual = Counter(len(cells) for cells in filled if cells).most_common(1)[0][0]

    def likelihood(place: int) -> tuple[int, bool, int]:
        cells = filled[place]
        wordy = len(cells) > 1 and not any(cell[0].isdigit() for cell in cells)
        return len(named & set(map(fold, cells))), wordy and len(cells) >= usual - 1, min(len(cells), usual)

    return max(range(len(rows)), key=likelihood)


def _trimmed(column: pd.Series) -> pd.Series:
    merged, values = pd.factorize(legible(column.cat.categories.astype(object)))
    return pd.Series(pd.Categorical.from_codes(merged.astype(np.int32)[column.array.codes], values, validate=False))

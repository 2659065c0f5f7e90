"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.headings import fold
from shelfcast.ingest.parse.period_labels import is_within_year, is_year, period_text
from shelfcast.ingest.parse.totals import TOTAL, several_fields, value_fields

MAX_COLUMNS = 20_000
HEAD_ROWS = 100

_PERIOD = re.compile(r"\d{4}-\d\d(?:-\d\d)?|\d\d?([-/.])\w+\1\d{2,4}|[^\W\d]{3,}[- ]\d{2,4}")
# Years, quarters, months and days.
_MOST_HEADER_ROWS = 4


def find_header(rows: Sequence[Sequence[str]], named: Collection[str], file: str) -> tuple[int, list[str]]:
    """The place of the header among the first `rows`, and its column names.

    It is the first row that has the `named` columns, is as full as the rows of data, and holds no numbers.
    """
    filled = [[cell.strip() for cell in cells if cell.strip()] for cells in rows]
    if not any(filled):
        raise InputError(f"{file} is empty: it needs a header and rows below it.")
    for cells in rows[: 2 * _MOST_HEADER_ROWS]:
        places = [place for place, cell in enumerate(cells) if value_fields([cell])]
        # Side by side and once each, they are ordinary columns.
        if places and 1 < len(fields := value_fields(cells)) <= places[-1] - places[0]:
            raise several_fields(file, fields)
    if stacked := _stacked(rows):
        return stacked
    usual = Counter(len(cells) for cells in filled if cells).most_common(1)[0][0]
    wanted = set(map(fold, named))

    def likelihood(place: int) -> tuple[int, bool, int]:
        cells = filled[place]
        wordy = len(cells) > 1 and not any(cell[0].isdigit() for cell in cells)
        # A pivot table's title is wordy too, and may be as full as its sparse rows.
        wordy |= sum(bool(_PERIOD.fullmatch(cell)) for cell in cells) > max(2, len(cells) * 0.6)
        # A pivot table's header may lack the cell above its labels.
        return (
            len(wanted & set(map(fold, cells))),
            wordy and len(cells) >= usual - 1,
            min(len(cells), max(usual - 1, 3)),
        )

    first = max(range(len(rows)), key=likelihood)
    # The details of an export may be as wide as its table. Of the rows that could begin one, take that of the longest.
    starts = [first] + [
        place
        for place in range(first + 1, len(rows))
        if not filled[place - 1]
        and likelihood(place) == likelihood(first)
        and filled[place] != filled[first]
        and not any(map(str.isdigit, "".join(filled[place])))
    ]
    place, _ = max(pairwise([*starts, len(rows)]), key=lambda ends: ends[1] - ends[0])
    if len(rows[place]) > MAX_COLUMNS:
        raise InputError(f"{file} has over {MAX_COLUMNS:,} columns: export one row per series and period.")
    return place, [cell.strip() or f"column {number}" for number, cell in enumerate(rows[place], 1)]


def _stacked(rows: Sequence[Sequence[str]]) -> tuple[int, list[str]] | None:
    """A header that has years in one row, each given once, and their quarters or months in the next."""
    for top, cells in enumerate(rows[:20]):
        years = [cell.strip() for cell in cells]
        left = next((place for place, cell in enumerate(years) if is_year(cell)), 0)
        if not left or not all(not cell or is_year(cell) or TOTAL.search(cell) for cell in years[left:]):
            continue
        levels = [years]
        for below in rows[top + 1 : top + _MOST_HEADER_ROWS]:
            level = [cell.strip() for cell in below]
            parts = [cell for cell in level[left:] if cell and not TOTAL.search(cell)]
            # Small sales would pass for the numbers of months.
            numbered = all(map(str.isdecimal, parts))
            if not parts or (numbered and not _count_up(parts)) or not all(map(_is_period, parts)):
                break
            levels.append(level)
        if len(levels) > 1:
            return top + len(levels) - 1, _headings(levels, left)
    return None


def _is_period(cell: str) -> bool:
    return bool(_PERIOD.fullmatch(cell)) or is_within_year(cell)


def _count_up(numbers: Sequence[str]) -> bool:
    return len(numbers) > 5 and all(int(after) == int(before) % 12 + 1 for before, after in pairwise(numbers))


def _headings(levels: Sequence[Sequence[str]], left: int) -> list[str]:
    """Join a header of several rows into one heading for each column. Periods begin at the column `left`."""
    headings = []
    path = [""] * len(levels)
    for place, cells in enumerate(zip_longest(*levels, fillvalue="")):
        given = [cell for cell in cells if cell]
        if place < left:
            heading = cells[-1] or "".join(given[-1:])
        elif not cells[-1] or any(map(TOTAL.search, given)):
            heading = " ".join(given)
        else:
            path = [cell or earlier for cell, earlier in zip(cells, path, strict=True)]
            heading = period_text(path)
        headings.append(heading or f"column {place + 1}")
    return headings

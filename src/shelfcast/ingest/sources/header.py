"""Finding the header among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.headings import fold

MAX_COLUMNS = 20_000
HEAD_ROWS = 100


def find_header(rows: Sequence[Sequence[str]], named: Collection[str], file: str) -> tuple[int, list[str]]:
    """The place and the names of the first row that has the columns asked for, is as full as the rows of data, and
    holds no numbers."""
    filled = [[cell.strip() for cell in cells if cell.strip()] for cells in rows]
    if not any(filled):
        raise InputError(f"{file} is empty: it needs a header and rows below it.")
    usual = Counter(len(cells) for cells in filled if cells).most_common(1)[0][0]
    wanted = set(map(fold, named))

    def likelihood(place: int) -> tuple[int, bool, int]:
        cells = filled[place]
        wordy = len(cells) > 1 and not any(cell[0].isdigit() for cell in cells)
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

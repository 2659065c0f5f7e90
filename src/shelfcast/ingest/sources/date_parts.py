"""Dates that are spread over several columns, such as year and month, or date and time of day."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.grouping import group_by
from shelfcast.ingest.parse.headings import fold, spelling
from shelfcast.ingest.sources.chunks import Batch, Input, Source, layers

Parts = dict[str, str]
"""The column for each role: `date`, or `year` with `quarter`, `month`, `week` or `day`; `clock`, `hour`, `minute`."""

# How each number is written after what comes before it. A month's name follows a space instead.
_PREFIXES = {"quarter": "-Q", "month": "-", "week": "-W", "day": "-", "hour": " ", "minute": ":"}
_NUMBER = re.compile(r"\D*?(\d\d?)(?:\.0+)?(?:\D*|\W+\D+)|(?:19|20)\d\d\D*(\d\d?)")


def number_in(cell: str) -> int | None:
    """The number of `7`, `W07`, `7月`, `07-Jul` or `202507`."""
    found = _NUMBER.fullmatch(cell.strip())
    return int(found[1] or found[2]) if found else None


def _joined(cells: dict[str, str]) -> str:
    """Join the cells of one row into the text of a date.

    One that lacks a part is made unreadable, so that a sale without a time is not put at midnight.
    """
    stamp = cells.get("date", cells.get("year", "")).strip()
    if "year" in cells:
        stamp = re.sub(r"^(\d\d)$", r"20\1", re.sub(r"(?<=\d)(?:\.0+|年|년)$", "", stamp))
    if not re.search(r"\d", stamp):
        return stamp
    named = "month" in cells and number_in(cells["month"]) is None
    for role in (role for role in _PREFIXES if role in cells):
        if (number := number_in(cells[role])) is None:
            stamp += f" {cells[role] or f'(no {role})'}"
        else:
            stamp += (" " if named and role == "day" else _PREFIXES[role]) + f"{number:0{1 + (role != 'quarter')}}"
    if "clock" in cells:
        return f"{stamp} {cells['clock'] or '(no time)'}"
    return stamp + ":00" * ("hour" in cells and "minute" not in cells)


class DatePartsSource:
    """A source with one more column, `time`, that has the whole date. It replaces any of that name."""

    def __init__(self, source: Source, parts: Parts, time: str) -> None:
        self.name = source.name
        self.columns = [*(name for name in source.columns if fold(name) != fold(time)), time]
        self.format = source.format
        self.encoding = source.encoding
        self.source = source
        self.time = time
        self.parts = {role: spelling(name, source.columns) or name for role, name in parts.items()}

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        if self.time not in columns:
            yield from self.source.batches(columns)
            return
        own = list(self.parts.values())
        for batch in self.source.batches(list(dict.fromkeys([*(n for n in columns if n != self.time), *own]))):
            groups, members = group_by(batch.frame, own)
            combinations = zip(*(text(batch.frame[name].iloc[members]) for name in own), strict=True)
            stamps = [_joined(dict(zip(self.parts, cells, strict=True))) for cells in combinations]
            codes, values = pd.factorize(np.array(stamps, object))
            dates = pd.Categorical.from_codes(codes[groups], values)
            yield batch._replace(frame=batch.frame.assign(**{self.time: dates}))


def with_parts(table: Input, parts: Parts, time: str) -> Input:
    return Input(name=table.name, sources=tuple(DatePartsSource(source, parts, time) for source in table.sources))


def parts_of(table: Input) -> Parts:
    """The columns that the table's dates were joined from. Empty if they came in one column."""
    return next((one.parts for one in layers(table.sources[0]) if isinstance(one, DatePartsSource)), {})

"""A file or a sheet for each store, whose name is all that names the store."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Self

import pandas as pd

from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.headings import fold
from shelfcast.ingest.parse.period_labels import month_number
from shelfcast.ingest.sources.chunks import Batch, Input, Source, constant_column
from shelfcast.ingest.sources.steps import Counts, Step

RESERVED = ("file", "sheet")

_SEPARATOR = " / "
_SUFFIXES = re.compile(r"(?:\.[a-z][a-z0-9]{1,6})+$", re.IGNORECASE)
_PERIOD_OR_PART = re.compile(
    r"(?<![a-z\d])(?:(?:19|20)\d\d(?:[-_.]?[qw]?\d\d?){0,2}|q[1-4]|(?:part|chunk|page|week|sheet)[-_ .]?\d.*)(?!\d)"
    r"|\(\d+\)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class FileNames(Step):
    """Adds a column that has the name of each source's sheet, file or folders."""

    column: str
    parts: tuple[int, ...]
    """Which parts of the name are used: 0 is the sheet, 1 the file without its suffix, 2 its folder, and so on."""
    undated: bool
    """Whether the periods in them are dropped, so that `north_2024` and `north_2025` are one."""
    renamed: tuple[tuple[str, str], ...] = ()
    """Pairs of a later file's name and the name that the stored run has for the same series."""

    def name(self, source: Source) -> str:
        found = _parts(source)
        names = (found[part] for part in self.parts if part < len(found))
        name = _SEPARATOR.join(filter(None, map(_undated, names) if self.undated else names))
        return dict(self.renamed).get(name, name)

    def continuing(self, table: Input, keys: pd.DataFrame) -> Self:
        """This step for a later input to the run that has these `keys`. Each night's file names may hold a new date."""
        known = set(text(keys[self.column])) if self.column in keys else set()
        by_stem = {_stem(name): name for name in known}
        if len(by_stem) < len(known):
            return self
        # Among store_1999 and store_7, what looks like a year is a number.
        if any(stem == name for stem, name in by_stem.items()):
            by_stem = {stem: name for stem, name in by_stem.items() if stem == name}
        later = sorted({self.name(source) for source in table.sources} - known)
        return replace(self, renamed=tuple((name, by_stem[_stem(name)]) for name in later if _stem(name) in by_stem))

    def columns(self, source: Source) -> list[str]:
        return [self.column, *source.columns]

    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        counts[self.name(source)] += 1
        stored = [name for name in columns if name != self.column] or source.columns[:1]
        for batch in source.batches(stored):
            column = constant_column(batch.frame, stored, self.column, self.name(source))
            yield batch._replace(frame=batch.frame.assign(**{self.column: column}))

    def warnings(self, counts: Counts) -> Iterator[str]:
        if fold(self.column) not in RESERVED:
            yield (
                f"No file has a column {self.column!r}, so it is taken from the names of the files or sheets, such as "
                f"{next(iter(counts), '')!r}."
            )


def infer_file_names(table: Input, column: str) -> FileNames | None:
    """The step for a `column` that no source has. `None` if its name is likelier a typing mistake."""
    word = fold(column)
    every = [_parts(source) for source in table.sources]
    places = [0] if word == "sheet" else range(word == "file", max(map(len, every)))
    parts = [place for place in places if len({tuple(found[place : place + 1]) for found in every}) > 1]
    if word == "sheet" and not every[0][0]:
        return None
    whole = FileNames(column=column, parts=tuple(reversed(parts or [places[0]])), undated=False)
    undated = FileNames(column=column, parts=whole.parts, undated=True)
    names = {undated.name(source) for source in table.sources}
    if word not in RESERVED and (
        len(names) < 2 or get_close_matches(word, [fold(name) for name in table.columns], 1, 0.8)
    ):
        return None
    return undated if 1 < len(names) < len({whole.name(source) for source in table.sources}) else whole


def _parts(source: Source) -> list[str]:
    path, _, sheet = (
        source.name.removesuffix("]").rpartition(" [") if source.format == "workbook" else (source.name, "", "")
    )
    file, *folders = reversed(re.split(r"[/\\]", path))
    return [sheet, _SUFFIXES.sub("", file), *folders]


def _stem(name: str) -> str:
    return _SEPARATOR.join(filter(None, map(_undated, name.split(_SEPARATOR))))


def _undated(name: str) -> str:
    """A name without its years, months and part numbers."""
    bare = re.sub(r"[^\W\d_]{3,}", lambda word: "" if month_number(word[0]) else word[0], _PERIOD_OR_PART.sub("", name))
    return bare.strip(" _-.")

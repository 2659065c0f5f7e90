"""What a user passes as a table (a frame, an array, paths, a database's URL), opened as sources."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import PurePath
from typing import Any

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.database_url import DatabaseUrl, is_database
from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_path, shown
from shelfcast.ingest.sources.chunks import Input, Source
from shelfcast.ingest.sources.database import open_database
from shelfcast.ingest.sources.delimited import DelimitedFile
from shelfcast.ingest.sources.delta import open_delta
from shelfcast.ingest.sources.encodings import agreed
from shelfcast.ingest.sources.files import File
from shelfcast.ingest.sources.folder_columns import InFolders
from shelfcast.ingest.sources.listing import find_files
from shelfcast.ingest.sources.steps import where_columns
from shelfcast.ingest.sources.streams import is_stream, open_stream
from shelfcast.ingest.sources.typed import Frame, ParquetFile
from shelfcast.ingest.sources.workbook import is_workbook, open_sheets

SALES = "the sales table"
"""The role of the main input, which alone is read by `settings.query`."""


def open_input(
    given: Any, role: str, settings: Settings, also: Iterable[str | None], sheet: str | None = None
) -> Input:
    """Open what the user gave as a table. `role` is its name in messages if it has no file name.

    The id and time columns, and those in `also`, help to find its header and its sheet.
    """
    items = list(given) if isinstance(given, list | tuple) else [given]
    named = [
        name
        for name in dict.fromkeys((*(settings.id or ()), settings.time, *(settings.time or "").split(","), *also))
        if name
    ]
    if role == SALES and settings.query and not all(map(is_database, items)):
        raise InputError("--query needs a database's URL as the input. To choose among a file's rows, use --where.")
    sources = tuple(_open(items, role, settings, named, sheet))
    if not sources:
        raise InputError(f"There is no file in {role}: name at least one.")
    names = [_short_name(item) if is_path(item) else role for item in items]
    return Input(name=names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more", sources=sources)


def _short_name(path: Any) -> str:
    return DatabaseUrl.of(path).name if is_database(path) else PurePath(shown(path)).name or shown(path)


def is_file(item: Any) -> bool:
    """Whether an item is a file, a folder or a glob, on a disk or at a URL."""
    return is_path(item) and not is_database(item)


def _is_a(item: Any, module: str, kind: str) -> bool:
    # Nothing can be of a type whose module has not been imported, and these take seconds to import.
    return isinstance(item, getattr(sys.modules.get(module), kind, ()))


def _open(items: list[Any], role: str, settings: Settings, named: list[str], sheet: str | None) -> Iterator[Source]:
    for are_files, run in groupby(items, is_file):
        if not are_files:
            yield from (_table(item, role, settings) for item in run)
            continue
        files = find_files(list(run), [*named, *_other_columns(settings)])
        opened = [(file, source) for file in files for source in _open_file(file, settings, named, sheet)]
        encodings = agreed([file for file, _ in opened], [source.encoding for _, source in opened])
        for (file, source), encoding in zip(opened, encodings, strict=True):
            own = source if encoding == source.encoding else DelimitedFile(file, encoding, named)
            yield InFolders(own, file.partition) if file.partition else own


def _other_columns(settings: Settings) -> list[str]:
    summed_by = (name for level in settings.totals for name in level)
    return [*settings.known, *settings.past, *settings.attributes, *summed_by, *where_columns(settings.where)]


def _open_file(file: File, settings: Settings, named: list[str], sheet: str | None) -> Sequence[Source]:
    if file.delta_files:
        return open_delta(file)
    if file.is_parquet:
        return [ParquetFile(file)]
    if is_workbook(file):
        return open_sheets(file, sheet, named)
    return [DelimitedFile(file, settings.encoding, named)]


def _table(item: Any, role: str, settings: Settings) -> Source:
    if is_database(item):
        return open_database(item, settings.query if role == SALES else None, takes_query=role == SALES)
    if isinstance(item, pd.DataFrame) or _is_a(item, "dask.dataframe", "DataFrame"):
        return Frame(item, role)
    if _is_a(item, "xarray", "DataArray"):
        return Frame(_tidy(item, settings), role)
    if is_stream(item) and not isinstance(item, pd.Series):
        return open_stream(item, role)
    raise InputError(
        f"Cannot read {role} from a {type(item).__name__}: pass a DataFrame, the path of a file or a database's URL."
    )


def _tidy(array: Any, settings: Settings) -> pd.DataFrame:
    frame = array.to_dataframe(name=array.name or settings.target or "y")
    # A dimension without labels only numbers the series that its coordinates name.
    named = {dimension for coordinate in array.coords.values() for dimension in coordinate.dims} - set(array.coords)
    levels = [level for level in frame.index.names if level not in named and level not in frame]
    return frame.reset_index(levels).reset_index(drop=True)

"""What a user passes as a table (a frame, an array, paths), opened as sources."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_path, locate, shown
from shelfcast.ingest.sources.chunks import Input, Source
from shelfcast.ingest.sources.delimited import DelimitedFile
from shelfcast.ingest.sources.files import PARQUET, find_files
from shelfcast.ingest.sources.typed import Frame, ParquetFile
from shelfcast.ingest.sources.workbook import is_workbook, open_sheets


def open_input(
    given: Any, role: str, settings: Settings, also: Iterable[str | None], sheet: str | None = None
) -> Input:
    """`role` names a table that has no file name. It should have the id and time columns, or `also` these."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    named = [name for name in (*(settings.id or ()), settings.time, *also) if name]
    sources = tuple(source for item in items for source in _open(item, role, settings, named, sheet))
    if not sources:
        raise InputError(f"There is no file in {role}: name at least one.")
    names = [PurePath(shown(item)).name or shown(item) if is_path(item) else role for item in items]
    return Input(name=names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more", sources=sources)


def _is_a(item: Any, module: str, kind: str) -> bool:
    # Nothing can be of a type whose module has not been imported, and these take seconds to import.
    return isinstance(item, getattr(sys.modules.get(module), kind, ()))


def _open(item: Any, role: str, settings: Settings, named: list[str], sheet: str | None) -> Iterator[Source]:
    if isinstance(item, pd.DataFrame) or _is_a(item, "dask.dataframe", "DataFrame"):
        yield Frame(item, role)
    elif _is_a(item, "xarray", "DataArray"):
        yield Frame(_tidy(item, settings), role)
    elif is_path(item):
        for file in find_files(locate(item)):
            if file.suffix in PARQUET:
                yield ParquetFile(file)
            elif is_workbook(file):
                yield from open_sheets(file, sheet, named)
            else:
                yield DelimitedFile(file, settings.encoding, named)
    else:
        raise InputError(f"Cannot read {role} from a {type(item).__name__}: pass a DataFrame or the path of a file.")


def _tidy(array: Any, settings: Settings) -> pd.DataFrame:
    frame = array.to_dataframe(name=array.name or settings.target or "y")
    # A dimension without labels only numbers the series that its coordinates name.
    named = {dimension for coordinate in array.coords.values() for dimension in coordinate.dims} - set(array.coords)
    levels = [level for level in frame.index.names if level not in named and level not in frame]
    return frame.reset_index(levels).reset_index(drop=True)

"""Folders such as `store=7`, which stand for a column of the files in them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pandas as pd

from shelfcast.ingest.parse.cells import from_codes
from shelfcast.ingest.parse.headings import fold, spelling
from shelfcast.ingest.sources.chunks import Batch, Input, Source, constant_column, layers
from shelfcast.ingest.sources.files import File


def folder_values(folders: Iterable[str]) -> dict[str, str]:
    """The column and the value that each folder such as `store=7` stands for."""
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder.lstrip("="))
    return {unquote(name): unquote(value.replace("__HIVE_DEFAULT_PARTITION__", "")) for name, value in pairs}


def with_folder_columns(files: Sequence[File], named: Collection[str]) -> list[File]:
    """Add the folders above what the user named, where they tell the files apart or are `named`.

    The others, such as an `exported=2025-06-30` over them all, are only where the files happen to be kept.
    """
    above = [folder_values(file.folders) for file in files]
    names = {name for values in above for name in values}
    wanted = set(map(fold, named))
    kept = {name for name in names if fold(name) in wanted or len({values.get(name) for values in above}) > 1}
    return [
        replace(file, partition={name: value for name, value in values.items() if name in kept} | file.partition)
        for file, values in zip(files, above, strict=True)
    ]


class InFolders:
    """A source with the columns that its folders stand for, unless it has them itself."""

    def __init__(self, source: Source, values: dict[str, str]) -> None:
        self.name = source.name
        self.format = source.format
        self.encoding = source.encoding
        self.source = source
        self.values = {name: value for name, value in values.items() if spelling(name, source.columns) is None}
        self.columns = [*source.columns, *self.values]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        stored = [name for name in columns if name not in self.values]
        for batch in self.source.batches(stored or self.source.columns[:1]):
            frame = batch.frame
            cells = {
                name: frame[name].array if name in stored else self._column(name, frame, stored) for name in columns
            }
            yield batch._replace(frame=pd.DataFrame(cells, copy=False))

    def _column(self, name: str, frame: pd.DataFrame, stored: Sequence[str]) -> pd.Categorical:
        if stored and self.format != "parquet":
            return constant_column(frame, stored, name, self.values[name])
        return from_codes(np.zeros(len(frame), np.int8), [self.values[name]])


def folder_columns(table: Input) -> set[str]:
    """The columns that only its folders give."""
    return {name for one in layers(table.sources[0]) if isinstance(one, InFolders) for name in one.values}

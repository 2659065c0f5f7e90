"""What a user passes as a table (a frame, an array, files, folders, globs), opened as sources."""

import glob
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfcast.errors import InputError
from shelfcast.read.delimited import DelimitedFile
from shelfcast.read.table import Input, Source
from shelfcast.settings import Settings

MAX_TEXT_BYTES = 4 * 2**30

_PARQUET = {".parquet", ".pq", ".parq"}
_TEXT = {".csv", ".tsv", ".tab", ".txt", ".zip"}
_NULLABLE = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
}
_WORKBOOK = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


class Frame:
    """A pandas or Dask DataFrame. It is only ever read."""

    format = "frame"
    encoding: str | None = None

    def __init__(self, frame: Any, name: str) -> None:
        self.name = name
        levels = frame.index.names if isinstance(frame, pd.DataFrame) else [frame.index.name]
        if any(level is not None and level not in frame.columns for level in levels):
            frame = frame.reset_index()
        elif isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and levels == [None] and "date" not in frame:
            frame = frame.reset_index(names="date")
        self.frame = frame
        self.columns = [str(column) for column in frame.columns]

    def load(self, columns: Sequence[str]) -> tuple[pd.DataFrame, list[int]]:
        own = [self.frame.columns[self.columns.index(name)] for name in columns]
        frame = self.frame if isinstance(self.frame, pd.DataFrame) else self.frame[own].compute()
        return frame.set_axis([str(column) for column in frame.columns], axis=1, copy=False), []

    def lines(self, rows: np.ndarray) -> np.ndarray:
        return rows + 2


class ParquetFile:
    """A Parquet file. Folders such as `store=7` above it stand for columns."""

    format = "parquet"
    encoding: str | None = None

    def __init__(self, path: Path, partition: dict[str, str]) -> None:
        self.name, self.path = str(path), path
        try:
            stored = [name for name in pq.read_schema(path).names if not name.startswith("__")]
        except (OSError, pa.ArrowException) as error:
            raise self._damaged(error) from None
        self.partition = {name: value for name, value in partition.items() if name not in stored}
        self.columns = [*stored, *self.partition]

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.name} cannot be read as Parquet ({error}). Export it again.")

    def load(self, columns: Sequence[str]) -> tuple[pd.DataFrame, list[int]]:
        try:
            with pq.ParquetFile(self.path, read_dictionary=[n for n in columns if n not in self.partition]) as file:
                return pd.DataFrame({name: self._column(file, name) for name in columns}, copy=False), []
        except (OSError, pa.ArrowException) as error:
            raise self._damaged(error) from None

    def _column(self, file: pq.ParquetFile, name: str) -> pd.Series:
        """One column at a time, so that the table is never held twice."""
        if name in self.partition:
            codes = np.zeros(file.metadata.num_rows, np.int8)
            return pd.Series(pd.Categorical.from_codes(codes, [self.partition[name]]))
        column = file.read([name], use_threads=False).column(0)
        if pa.types.is_integer(column.type) and column.null_count:
            # As floats, long ids would lose their last digits.
            return column.to_pandas(types_mapper=_NULLABLE.get)
        return column.to_pandas(date_as_object=False)

    def lines(self, rows: np.ndarray) -> np.ndarray:
        return rows + 2


def open_input(given: Any, role: str, settings: Settings) -> Input:
    """`role` names a table that has no file name."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    sources = tuple(source for item in items for source in _open(item, role, settings))
    if not sources:
        raise InputError(f"There is no file in {role}: name at least one.")
    names = [Path(item).name or str(item) if isinstance(item, str | os.PathLike) else role for item in items]
    return Input(names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more", sources)


def _is_a(item: Any, module: str, kind: str) -> bool:
    # Nothing can be of a type whose module has not been imported, and these take seconds to import.
    return module in sys.modules and isinstance(item, getattr(sys.modules[module], kind))


def _open(item: Any, role: str, settings: Settings) -> Iterator[Source]:
    if isinstance(item, pd.DataFrame) or _is_a(item, "dask.dataframe", "DataFrame"):
        yield Frame(item, role)
    elif _is_a(item, "xarray", "DataArray"):
        yield Frame(_tidy(item, settings), role)
    elif isinstance(item, str | os.PathLike):
        for path, partition in _files(Path(item).expanduser()):
            if path.suffix.lower() in _PARQUET:
                yield ParquetFile(path, partition)
            else:
                yield from (DelimitedFile(name, content, settings) for name, content in _contents(path))
    else:
        raise InputError(f"Cannot read {role} from a {type(item).__name__}: pass a DataFrame or the path of a file.")


def _tidy(array: Any, settings: Settings) -> pd.DataFrame:
    frame = array.to_dataframe(name=array.name or settings.target or "y")
    # A dimension without labels only numbers the series that its coordinates name.
    named = {dimension for coordinate in array.coords.values() for dimension in coordinate.dims} - set(array.coords)
    levels = [level for level in frame.index.names if level not in named and level not in frame]
    return frame.reset_index(levels).reset_index(drop=True)


def _files(path: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """Each file, with the values that the folders between `path` and it stand for."""
    matches = [path] if os.path.lexists(path) else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise InputError(f"There is no file {path}: check its name and folder.")
    for match in matches:
        if not match.is_dir():
            yield match, {}
            continue
        inside = [file.relative_to(match) for file in sorted(match.rglob("*")) if file.is_file()]
        if not (tables := [file for file in inside if _is_table(file)]):
            raise InputError(f"The folder {match} has no CSV, TSV or Parquet file: name the files themselves.")
        for file in tables:
            pairs = (folder.split("=", 1) for folder in file.parts[:-1] if "=" in folder)
            yield (
                match / file,
                {name: unquote(value.replace("__HIVE_DEFAULT_PARTITION__", "")) for name, value in pairs},
            )


def _is_table(file: Path) -> bool:
    """Hidden files, lock files and the markers of Spark and macOS are not."""
    hidden = any(part.startswith((".", "_", "~$")) for part in file.parts)
    return not hidden and any(suffix.lower() in _PARQUET | _TEXT | _WORKBOOK for suffix in file.suffixes[-2:])


def _contents(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of a text file, or of each one in an archive."""
    import fsspec

    if path.suffix.lower() in _WORKBOOK:
        raise InputError(f"{path} is a workbook: save its sheet as CSV, and name that file.")
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                members = [name for name in sorted(archive.namelist()) if not name.endswith("/")]
                for name in [name for name in members if _is_table(Path(name))] or members:
                    yield f"{path}/{name}", _bounded(archive.open(name), path)
        else:
            with path.open("rb") as file:
                unpack = fsspec.compression.compr[fsspec.utils.infer_compression(path.name)]
                yield str(path), _bounded(unpack(file, mode="rb") if unpack else file, path)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the file, or export it again.") from None


def _bounded(file: IO[bytes], path: Path) -> bytes:
    chunks, size = [], 0
    while chunk := file.read(2**24):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_TEXT_BYTES:
            raise InputError(f"{path} holds over {MAX_TEXT_BYTES / 2**30:g} GiB of text: convert it to Parquet.")
    return b"".join(chunks)

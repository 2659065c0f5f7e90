"""Paths, folders, globs, URLs and archives, as files that can be opened again and again."""

import glob
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, cast
from urllib.parse import unquote

import fsspec

from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_local, shown

# Sales compress to between a fifth and a fiftieth.
MAX_EXPANSION = 200
FREE_BYTES = 2**27

PARQUET = {".parquet", ".pq", ".parq"}
WORKBOOK = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_TEXT = {".csv", ".tsv", ".tab", ".txt", ".zip"}


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None
    """Its name within the zip archive at `path`."""
    partition: dict[str, str] = field(default_factory=dict)
    """The columns that folders such as `store=7` above it stand for."""

    @property
    def name(self) -> str:
        return shown(self.path) + (f"/{self.member}" if self.member else "")

    @property
    def suffix(self) -> str:
        name = PurePosixPath(self.name.lower())
        return PurePosixPath(name.stem).suffix if fsspec.utils.infer_compression(name.name) else name.suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Unpacked. Whatever goes wrong while it is read is put down to the file."""
        with _reading(self.name), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if not is_local(self.path):  # fsspec's files lack parts of a file's interface.
                stream = io.BufferedReader(cast(io.RawIOBase, stream))
            if self.member:
                stream = stack.enter_context(zipfile.ZipFile(stream).open(self.member))
            if packing := fsspec.utils.infer_compression(self.name):
                stream = stack.enter_context(fsspec.compression.compr[packing](stream, mode="rb"))
            yield stream

    def check_expansion(self, unpacked: int) -> None:
        if unpacked > FREE_BYTES and unpacked > MAX_EXPANSION * self.path.stat().st_size:
            raise InputError(
                f"{self.name} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
                "If it really holds sales, unpack it first, or export it as Parquet."
            )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{name} cannot be read ({error}). Check the file, or export it again.") from None


def find_files(path: Path) -> Iterator[File]:
    for file in _listed(path):
        if not file.name.lower().endswith(".zip"):
            yield file
            continue
        with _reading(file.name), file.path.open("rb") as stream:
            members = [member for member in zipfile.ZipFile(stream).infolist() if not member.is_dir()]
        file.check_expansion(sum(member.file_size for member in members))
        names = sorted(member.filename for member in members)
        yield from (replace(file, member=name) for name in [n for n in names if _is_table(Path(n))] or names)


def _listed(path: Path) -> Iterator[File]:
    try:
        matches = [path] if path.exists() else _matches(path)
    except Exception as error:  # noqa: BLE001 - each remote file system has errors of its own
        raise InputError(f"{path} cannot be reached ({error}). Check its address and your access.") from None
    if not matches:
        raise InputError(f"There is no file {path}: check its name and folder.")
    for match in matches:
        if match.is_file():
            yield File(path=match)
            continue
        if not match.is_dir():
            raise InputError(f"{match} is a pipe or a device, which can be read only once: save it to a file first.")
        inside = {file: Path(*file.parts[len(match.parts) :]) for file in sorted(match.rglob("*"), key=str)}
        if not (tables := [file for file, relative in inside.items() if _is_table(relative) and file.is_file()]):
            raise InputError(f"The folder {match} has no CSV, TSV, Excel or Parquet file: name the files themselves.")
        for file in tables:
            pairs = (folder.split("=", 1) for folder in inside[file].parts[:-1] if "=" in folder)
            partition = {name: unquote(value.replace("__HIVE_DEFAULT_PARTITION__", "")) for name, value in pairs}
            yield File(path=file, partition=partition)


def _matches(pattern: Path) -> list[Path]:
    if is_local(pattern):
        found = sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    else:
        root = next((folder for folder in pattern.parents if not glob.has_magic(str(folder))), pattern)
        found = sorted(root.glob("/".join(pattern.parts[len(root.parts) :])), key=str)
    return [path for path in found if not path.name.startswith("~$")]


def _is_table(file: Path) -> bool:
    """Hidden files, lock files and the markers of Spark and macOS are not."""
    hidden = any(part.startswith((".", "_", "~$")) for part in file.parts)
    return not hidden and any(suffix.lower() in PARQUET | _TEXT | WORKBOOK for suffix in file.suffixes[-2:])

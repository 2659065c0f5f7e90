"""A file on a disk, at a URL or in an archive, which can be opened again and again."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self, cast

import fsspec

from shelfcast.core.errors import InputError, raise_unchained
from shelfcast.core.paths import is_local, is_web, reaching, shown

# Sales compress to between a fifth and a fiftieth.
MAX_EXPANSION = 200
FREE_BYTES = 2**27

PARQUET = {".parquet", ".pq", ".parq"}
WORKBOOK = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TEXT = {".csv", ".tsv", ".tab", ".txt", ".zip"}

# The format's mark, and the byte that its first structure begins with, as no header of a CSV does.
_PARQUET_START = b"PAR1\x15"
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")
_GZIP_START = b"\x1f\x8b\x08"


@dataclass(frozen=True, kw_only=True)
class File:
    path: Path
    member: str | None = None
    """Its name within the zip archive at `path`."""
    partition: dict[str, str] = field(default_factory=dict)
    """The columns that folders such as `store=7` above it stand for."""
    delta_files: frozenset[str] = frozenset()
    """If `path` is a Delta table: those of its files that the user named, by their paths within it."""

    @property
    def name(self) -> str:
        return shown(self.path) + (f"/{self.member}" if self.member else "")

    @property
    def folders(self) -> tuple[str, ...]:
        if is_web(self.path):
            return tuple(str(self.path).partition("?")[0].split("/")[3:-1])
        parts = (self.path.absolute() if is_local(self.path) else self.path).parts
        return parts if self.delta_files else parts[:-1]

    @property
    def plain_name(self) -> str:
        """The name in lower case, without its folders or a URL's query."""
        own = str(self.path).partition("?")[0] if is_web(self.path) else self.path.name
        return PurePosixPath(self.member or own).name.lower()

    @property
    def suffix(self) -> str:
        name = PurePosixPath(self.plain_name)
        packed = name.suffix == ".gzip" or fsspec.utils.infer_compression(name.name)
        return PurePosixPath(name.stem).suffix if packed else name.suffix

    @property
    def is_parquet(self) -> bool:
        """By the suffix, or else by the first bytes, since Hive and Athena give their files no suffix."""
        if self.suffix in PARQUET | TEXT | WORKBOOK:
            return self.suffix in PARQUET
        with self._open_member() as stream:
            return stream.read(len(_PARQUET_START)) == _PARQUET_START

    def anchored(self) -> Self:
        """The same file for a process in another working folder."""
        return replace(self, path=self.path.absolute()) if is_local(self.path) else self

    @property
    def shared_path(self) -> Path | None:
        """The path by which a cluster's workers may read it. `None` for a link or a login, which stay here."""
        return (
            self.anchored().path
            if is_local(self.path) or getattr(self.path, "protocol", "") in _OBJECT_STORES
            else None
        )

    @property
    def size(self) -> int:
        """In bytes, as it is stored. 0 if a server does not tell."""
        with reaching(self.path):
            return self.path.stat().st_size or 0

    @property
    def is_packed(self) -> bool:
        with self._open_member() as stream:
            return bool(self.member or self._packing(stream))

    def _packing(self, stream: IO[bytes]) -> str | None:
        start = cast(io.BufferedReader, stream).peek(len(_PARQUET_START))
        packing = "gzip" if start.startswith(_GZIP_START) else fsspec.utils.infer_compression(self.plain_name)
        # In sales.parquet.gz, the name often tells only how the columns are packed within.
        return None if start.startswith(_PARQUET_START) else packing

    @contextmanager
    def open_packed(self) -> Iterator[IO[bytes]]:
        """The bytes at `path`, as they are."""
        with self.path.open("rb") if is_local(self.path) else io.BufferedReader(_Remote(self.path)) as stream:
            yield stream

    @contextmanager
    def _open_member(self) -> Iterator[IO[bytes]]:
        with reading(self.name), ExitStack() as stack:
            stream = stack.enter_context(self.open_packed())
            yield stack.enter_context(zipfile.ZipFile(stream).open(self.member)) if self.member else stream

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes. Any error while they are read becomes an `InputError` that names the file."""
        with self._open_member() as stream, ExitStack() as stack:
            if packing := self._packing(stream):
                stream = stack.enter_context(fsspec.compression.compr[packing](stream, mode="rb"))
            yield stream

    def check_expansion(self, unpacked: int) -> None:
        """Refuse a file that unpacks to far more bytes than sales would, before it fills the memory."""
        if unpacked <= FREE_BYTES:
            return
        if (size := self.size) and unpacked > MAX_EXPANSION * size:
            raise InputError(
                f"{self.name} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
                "If it really holds sales, unpack it first, or export it as Parquet."
            )


class _Remote(io.RawIOBase):
    """Wraps a file of fsspec's, which lacks parts of the `io` interface and whose errors quote the whole URL."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = ExitStack()
        with reaching(path):
            self.stream: Any = self.files.enter_context(path.open("rb"))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with reaching(self.path):
            content = self.stream.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with reaching(self.path):
            self.stream.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return self.stream.tell()

    def close(self) -> None:
        self.files.close()
        super().close()


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the errors of a damaged or unreadable file into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise_unchained(InputError(f"{name} cannot be read ({error}). Check the file, or export it again."))

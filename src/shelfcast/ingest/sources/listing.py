"""Which files a user's paths, folders, globs and URLs stand for."""

import glob
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_local, is_web, locate, reaching, shown, underlying
from shelfcast.ingest.sources.delta import DeltaRoots
from shelfcast.ingest.sources.files import PARQUET, TEXT, WORKBOOK, File, reading
from shelfcast.ingest.sources.folder_columns import folder_values, with_folder_columns

# What Spark, Hadoop, Athena, Excel and operating systems leave beside the tables.
_BYPRODUCT = re.compile(
    r"_SUCCESS|_(?:common_|spark_)?metadata|_(?:committed|started)_\w+|_temporary|__MACOSX|\.DS_Store|Thumbs\.db"
    r"|desktop\.ini|(?:~\$|\._).*|.*(?:_\$folder\$|\.(?:crc|md5|sha\d+|metadata|manifest))|manifest",
    re.IGNORECASE,
)


def find_files(given: Sequence[Any], named: Collection[str]) -> list[File]:
    """In the order given. A Delta table is one of them. `named` are the columns that the user has asked for."""
    roots = DeltaRoots()
    files = [file for item in given for file in _listed(item, roots, alone=len(given) == 1)]
    return with_folder_columns([member for file in roots.gathered(files) for member in _unzipped(file)], named)


def _listed(item: Any, roots: DeltaRoots, alone: bool) -> list[File]:
    path = locate(item)
    with reaching(item):
        exact = _exists(path)
        if not (matches := [path] if exact else _matches(path)):
            raise InputError(f"There is no file {shown(item)}: check its name and folder.")
        # A shell expands a glob before we see it.
        if exact and not alone and _BYPRODUCT.fullmatch(path.name):
            return []
        top = path if exact else _top(path)
        if not exact:
            matches = [match for match in matches if not any(map(_BYPRODUCT.fullmatch, _below(match, top)))]
        found = dict.fromkeys(file for match in matches for file in _tables(match, roots))
    if not found:
        raise InputError(
            f"{'The folder ' * exact}{shown(item)} has no CSV, TSV, Excel or Parquet file: name the files themselves."
        )
    return [File(path=file, partition=folder_values(_below(file, top)[:-1])) for file in found]


def _exists(path: Path) -> bool:
    if is_local(path):
        return path.exists()
    try:
        # Unlike `exists`, this tells a refusal from a missing file.
        path.stat()
    except FileNotFoundError as error:
        if is_web(path) and getattr(underlying(error), "status", None) not in (404, 410):
            raise
        return False
    return True


def _top(pattern: Path) -> Path:
    """The last folder without a wildcard."""
    return next((folder for folder in pattern.parents if not glob.has_magic(str(folder))), pattern)


def _below(path: Path, folder: Path) -> tuple[str, ...]:
    return path.parts[len(folder.parts) :]


def _matches(pattern: Path) -> list[Path]:
    if is_local(pattern):
        return sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    if not glob.has_magic(str(pattern).partition("?")[0] if is_web(pattern) else str(pattern)):
        return []
    return sorted(_top(pattern).glob("/".join(_below(pattern, _top(pattern)))), key=str)


def _tables(match: Path, roots: DeltaRoots) -> Iterator[Path]:
    """The file itself, or the tables in a folder."""
    if is_web(match) or match.is_file():
        roots.look_above(File(path=match), match)
        yield match
        return
    if not match.is_dir():
        raise InputError(f"{match} is a pipe or a device, which can be read only once: save it to a file first.")
    for path in sorted(match.rglob("*"), key=str):
        if not _is_hidden(_below(path, match)) and path.is_file():
            file = File(path=path)
            if roots.look_above(file, match) or _has_table_suffix(path) or file.is_parquet:
                yield path


def _unzipped(file: File) -> Iterator[File]:
    if not file.plain_name.endswith(".zip"):
        yield file
        return
    with reading(file.name), file.open_packed() as stream:
        members = [member for member in zipfile.ZipFile(stream).infolist() if not member.is_dir()]
    file.check_expansion(sum(member.file_size for member in members))
    names = sorted(member.filename for member in members)
    if any("_delta_log" in Path(name).parts for name in names):
        raise InputError(f"{file.name} holds a Delta Lake table: unpack it, and name its folder.")
    visible = [name for name in names if not _is_hidden(Path(name).parts)]
    for name in [name for name in visible if _has_table_suffix(Path(name))] or visible or names:
        yield replace(file, member=name, partition=file.partition | folder_values(Path(name).parts[:-1]))


def _is_hidden(parts: Sequence[str]) -> bool:
    """A column's name may begin with an underscore, as in `_store=7`."""
    return any(
        part.startswith(".") or (part.startswith("_") and "=" not in part) or _BYPRODUCT.fullmatch(part)
        for part in parts
    )


def _has_table_suffix(path: Path) -> bool:
    return any(suffix.lower() in PARQUET | TEXT | WORKBOOK for suffix in path.suffixes[-2:])

"""Delta Lake tables. Their folders keep the files of earlier versions, and only their log says which rows count."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from shelfcast.core.errors import InputError, raise_unchained
from shelfcast.core.paths import is_local, is_web, shown
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.arrow_columns import plain
from shelfcast.ingest.sources.chunks import Batch, Piece
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.files import TEXT, WORKBOOK, File
from shelfcast.ingest.sources.typed import arrow_batches


def _has(folder: Path, name: str) -> bool:
    try:
        return (folder / name).is_dir()
    except PermissionError:  # Access often ends above the user's own folder.
        return False


def _lake_format(folder: Path) -> str | None:
    if _has(folder, "_delta_log"):
        return "Delta Lake"
    if _has(folder, ".hoodie"):
        return "Apache Hudi"
    if _has(folder, "metadata") and any((folder / "metadata").glob("*.metadata.json*")):
        return "Apache Iceberg"
    return None


def _absolute(path: Path) -> Path:
    return path.parent.resolve() / path.name if is_local(path) else path


class DeltaRoots:
    """Finds the tables that files belong to, however they were reached."""

    def __init__(self) -> None:
        self._formats: dict[Path, str | None] = {}
        self._roots: dict[Path, Path] = {}

    def look_above(self, file: File, named: Path) -> bool:
        """Whether a file lies in a Delta table, which is noted. `named` is the path that led to it.

        Iceberg and Hudi tables are refused.
        """
        if is_web(file.path):
            return False
        for folder in _absolute(file.path).parents:
            if folder not in self._formats:
                self._formats[folder] = _lake_format(folder)
            if not (form := self._formats[folder]):
                continue
            if file.suffix in TEXT | WORKBOOK and len(folder.parts) < len(_absolute(named).parts):
                return False
            if form != "Delta Lake":
                raise InputError(
                    f"{shown(folder)} is an {form} table, which shelfcast cannot read: its files may hold rows that "
                    "have since been changed or deleted. Export the table as Parquet or CSV, and name that."
                )
            self._roots[file.path] = folder
            return True
        return False

    def gathered(self, files: Sequence[File]) -> list[File]:
        """The files, with each Delta table in place of those that belong to it."""
        members: dict[Path, set[str]] = {}
        for file in files:
            if root := self._roots.get(file.path):
                members.setdefault(root, set()).add("/".join(_absolute(file.path).parts[len(root.parts) :]))
        found = []
        for file in files:
            if not (root := self._roots.get(file.path)):
                found.append(file)
            elif root in members:
                found.append(File(path=root, delta_files=frozenset(members.pop(root))))
        return found


class DeltaTable:
    """A table, or the partition that these conditions select."""

    format = "parquet"
    encoding: str | None = None

    def __init__(self, name: str, table: Any, conditions: Sequence[str] = ()) -> None:
        self.name = name
        self.table = table
        self.conditions = conditions
        self.columns = [field.name for field in table.schema().fields]

    def pieces(self, crew: Crew) -> list[Piece]:
        return [Piece(self, limits.CHUNK_ROWS // 10)]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        return arrow_batches(self._read(columns))

    def _read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        from deltalake import QueryBuilder

        rows = min(limits.CHUNK_ROWS, 2**17)
        # Rows are known by their place, so each pass must get them in the same order.
        session = {"datafusion.execution.target_partitions": "1", "datafusion.execution.batch_size": str(rows)}
        query = f"SELECT {', '.join(map(_quoted, columns))} FROM sales WHERE {' AND '.join(self.conditions) or 'true'}"
        with _reading(self.name):
            for batch in pa.RecordBatchReader.from_stream(
                QueryBuilder(session).register("sales", self.table).execute(query)
            ):
                yield pa.record_batch(list(map(plain, batch.columns)), names=list(columns))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _condition(column: str, value: Any) -> str:
    if value is None or isinstance(value, bool):
        return f"{_quoted(column)} IS {'NULL' if value is None else value}"
    # The engine casts text to the column's type.
    return "{} = '{}'".format(_quoted(column), str(value).replace("'", "''"))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - deltalake raises bare Exception too
        problem = f"{name} cannot be read as a Delta Lake table ({error})."
        raise_unchained(InputError(f"{problem} Check your access, or export the table as Parquet."))


def _load(root: Path) -> Any:
    try:
        import deltalake
    except ImportError:
        raise InputError(
            f'{shown(root)} is a Delta Lake table, which needs one more package. Run: pip install "shelfcast[delta]"'
        ) from None
    given = getattr(root, "storage_options", {})
    names = {"key": "aws_access_key_id", "secret": "aws_secret_access_key", "account_name": "account_name"}
    options = {theirs: given[ours] for ours, theirs in names.items() if ours in given}
    # As for s3fs, an endpoint that the user has set may be plain HTTP.
    return deltalake.DeltaTable(str(root), storage_options=None if is_local(root) else options | {"allow_http": "true"})


def open_delta(file: File) -> list[DeltaTable]:
    """The current rows of the table, or of those partitions whose files were named."""
    with _reading(file.name):
        table = _load(file.path)
        current = pa.table(table.get_add_actions(flatten=True))
    paths = [unquote(path) for path in current["path"].to_pylist()]
    left_out = [path for path in paths if path not in file.delta_files]
    # A shallow clone's files are elsewhere, so they cannot have been left out on purpose.
    if not any((file.path / path).exists() for path in left_out):
        return [DeltaTable(file.name, table)]
    keys = table.metadata().partition_columns
    cells = current.select([f"partition.{key}" for key in keys]).to_pylist() if keys else [{}] * len(paths)
    partitions = {path: tuple(map(_condition, keys, row.values())) for path, row in zip(paths, cells, strict=True)}
    wanted = {partitions[path]: path.rpartition("/")[0] for path in sorted(paths) if path in file.delta_files}
    if not wanted or any(partitions[path] in wanted for path in left_out):
        raise InputError(
            f"{file.name} is a Delta Lake table, and the files named are not all of its current rows, nor all of a "
            "partition's. Name the table's folder, and keep some of its rows with --where."
        )
    return [DeltaTable(f"{file.name}/{folder}", table, conditions) for conditions, folder in wanted.items()]

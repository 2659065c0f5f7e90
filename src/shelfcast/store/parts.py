"""Tables that wait in Parquet files until they are needed, and blocks of series as such a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.schema import own_name


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """A column of text that happens to be empty is still text, as in the table's other parts."""
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    fields = [field.with_type(pa.string()) if field.type == pa.null() else field for field in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata))


def write_part(frame: pd.DataFrame, path: Path) -> Path:
    with path.open("wb") as file:
        pq.write_table(to_arrow(frame), file)
    return path


def read_part(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        with path.open("rb") as file:
            return pq.ParquetFile(file).read(columns, use_threads=False)
    except (FileNotFoundError, pa.ArrowInvalid) as error:
        raise InputError(f"{path} cannot be read ({error}). If a later run has replaced it, load that one.") from None


@dataclass(frozen=True)
class Parts:
    paths: tuple[Path, ...]
    owner: Any = None
    """The temporary folder that holds them, which lasts as long as they are referred to."""

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (read_part(path).to_pandas() for path in self.paths)


Table: TypeAlias = pd.DataFrame | Parts


def frames(table: Table) -> Iterator[pd.DataFrame]:
    """A table, as much at a time as fits in memory."""
    return iter(table if isinstance(table, Parts) else [table])


class Tables(Mapping[str, pd.DataFrame]):
    """Each is read when it is first asked for."""

    def __init__(self, stored: Mapping[str, Table]) -> None:
        self.stored = dict(stored)
        self._read: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._read:
            parts = list(frames(self.stored[name]))
            self._read[name] = parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


def history(block: Panel, settings: Settings) -> pd.DataFrame:
    """A row for each series, with a list of values in each cell."""
    arrays = {"sales": block.sales, "blank": block.blank}
    arrays |= {"closed": block.closed} if settings.open else {}
    arrays |= {"sold_out": block.sold_out} if settings.in_stock else {}
    arrays |= {f"driver {driver.name}": values for driver, values in block.drivers.items()}
    columns = {"hash": block.hashes} | {name: list(rows) for name, rows in arrays.items()}
    return block.keys.assign(**{own_name(name, block.keys): values for name, values in columns.items()})


def from_history(table: pa.Table, keys: pd.DataFrame, drivers: Sequence[Driver], periods: int) -> Panel:
    """`periods` counts the history and the horizon."""

    def array(name: str) -> np.ndarray:
        if (name := own_name(name, keys)) not in table.column_names:
            return np.broadcast_to(False, (len(keys), periods))
        values = table[name].combine_chunks().flatten().to_numpy(zero_copy_only=False, writable=True)
        return values.reshape(len(keys), -1)

    arrays = {name: array(name) for name in ("sales", "blank", "closed", "sold_out")}
    hashes = table[own_name("hash", keys)].to_numpy()
    return Panel(keys, hashes, drivers={driver: array(f"driver {driver.name}") for driver in drivers}, **arrays)


@dataclass(frozen=True, eq=False)
class StoredBlock:
    path: Path
    keys: pd.DataFrame
    """Kept as they were read: in a file, a blank or a category could come back as another type."""
    drivers: tuple[Driver, ...]
    periods: int

    def __len__(self) -> int:
        return len(self.keys)


Block = Panel | StoredBlock


def open_block(block: Block) -> Panel:
    if isinstance(block, Panel):
        return block
    return from_history(read_part(block.path), block.keys, block.drivers, block.periods)

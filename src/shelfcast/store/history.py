"""Blocks of series as the tables `history` and `recent`: a row for each series, with a list of values in each cell.

`history` has a block as it once was. `recent` has the cells that have changed since, and its lines, so that an update
need not write the rest again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfcast.config.settings import Settings
from shelfcast.core.panel import Driver, Lines, Panel
from shelfcast.core.schema import own_name
from shelfcast.core.timeline import Extent
from shelfcast.store.model import read_inheritance
from shelfcast.store.parts import Part, Parts, from_column, read_part, to_arrow, to_column

_LINE = "line "
# With more changed cells than this for each series, a block is written anew.
_MOST_CHANGES = 128


@dataclass(frozen=True, eq=False)
class StoredBlock:
    part: Part
    recent: Part | None
    keys: pd.DataFrame
    """Kept as they were read: in a file, a blank or a category could come back as another type."""
    hashes: np.ndarray
    drivers: tuple[Driver, ...]
    extent: Extent
    inheritance: Part | None = None
    """Its part of `inherited`, if the run has successors."""

    def __len__(self) -> int:
        return len(self.keys)


Block = Panel | StoredBlock
Keeper = Callable[[str, pa.Table], Part]
"""Stores a block's part of the table of this name."""


def _arrays(block: Panel, settings: Settings | None = None) -> dict[str, np.ndarray]:
    """With `settings`, only those that they have a use for."""
    arrays = {"sales": block.sales, "blank": block.blank}
    arrays |= {"closed": block.closed, "opened": block.opened} if not settings or settings.open else {}
    arrays |= {"sold_out": block.sold_out} if not settings or settings.in_stock else {}
    return arrays | {f"driver {driver.name}": values for driver, values in block.drivers.items()}


def keyed(block: Block, columns: Mapping[str, pa.Array], keys: pd.DataFrame | None = None) -> pa.Table:
    """These columns after the block's keys and hashes."""
    keys = block.keys if keys is None else keys
    table = to_arrow(keys.assign(**{own_name("hash", keys): block.hashes}))
    for name, column in columns.items():
        table = table.append_column(own_name(name, keys), column)
    return table


def _ragged(rows: np.ndarray, count: int, columns: Mapping[str, np.ndarray]) -> dict[str, pa.Array]:
    """A list for each of so many series, from values whose `rows` ascend."""
    offsets = pa.array(np.searchsorted(rows, np.arange(count + 1)), pa.int32())
    return {name: pa.ListArray.from_arrays(offsets, pa.array(values)) for name, values in columns.items()}


def _flat(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse: each value's row, and the values."""
    lists = column.combine_chunks()
    return lists.value_parent_indices().to_numpy(), lists.flatten().to_numpy(zero_copy_only=False)


def _recent_part(block: Panel, changed: np.ndarray, settings: Settings) -> pa.Table:
    rows, periods = np.nonzero(changed)
    cells = {"period": periods.astype(np.int32)}
    # The sales end before the horizon. What stands in for them there is never read.
    cells |= {name: one[rows, periods.clip(max=one.shape[1] - 1)] for name, one in _arrays(block, settings).items()}
    columns = _ragged(rows, len(block), cells)
    if block.lines:
        order = np.argsort(block.lines["series"], kind="stable")
        lines = {_LINE + name: values[order] for name, values in block.lines.items()}
        columns |= _ragged(lines.pop(_LINE + "series"), len(block), lines)
    return keyed(block, columns)


def store_block(block: Panel, settings: Settings, keep: Keeper, earlier: StoredBlock | None = None) -> StoredBlock:
    """Store the block whole, or only its changes to an `earlier` one with the same first period, if they are few."""
    changed = np.zeros(block.closed.shape, bool)
    part = None
    if earlier:
        before = _arrays(_base(earlier).widened(block.keys, block.hashes, list(block.drivers), block.extent))
        for name, now in _arrays(block, settings).items():
            then = before[name]
            changed[:, : now.shape[1]] |= (
                now != then if now.dtype == bool else (now != then) & ~(np.isnan(now) & np.isnan(then))
            )
        part = earlier.part if np.count_nonzero(changed) <= _MOST_CHANGES * len(block) else None
    if part is None:
        changed[:] = False
        arrays = {name: one for name, one in _arrays(block, settings).items() if name != "blank" or one.any()}
        part = keep("history", keyed(block, {name: to_column(one) for name, one in arrays.items()}))
    recent = keep("recent", _recent_part(block, changed, settings)) if earlier or block.lines else None
    return StoredBlock(
        part=part,
        recent=recent,
        keys=block.keys,
        hashes=block.hashes,
        drivers=tuple(block.drivers),
        extent=block.extent,
    )


def as_stored(block: Block, settings: Settings) -> StoredBlock:
    """One that was not stored yet gets its parts in memory."""
    return block if isinstance(block, StoredBlock) else store_block(block, settings, lambda _, part: part)


def history_tables(blocks: Sequence[Block], settings: Settings, owner: Any) -> dict[str, Parts]:
    """Either all blocks have a part of `recent`, or none has."""
    stored = [as_stored(block, settings) for block in blocks]
    tables = {"history": Parts(tuple(one.part for one in stored), owner)}
    if any(one.recent is not None for one in stored):
        none = np.empty(0, np.int32)
        recent = (
            keyed(one, _ragged(none, len(one), {"period": none})) if one.recent is None else one.recent
            for one in stored
        )
        tables["recent"] = Parts(tuple(recent), owner)
    return tables


def _base(block: StoredBlock) -> Panel:
    """The part of `history`. Where `recent` has added series, the keys are not its own."""
    table = read_part(block.part)
    names = ["hash", "sales", "blank", "closed", "opened", "sold_out", *(f"driver {one.name}" for one in block.drivers)]
    own = {name: own_name(name, block.keys) for name in names}
    found = {name: from_column(table[column]) for name, column in own.items() if column in table.column_names}
    never = np.broadcast_to(False, (len(table), block.extent.periods))
    return Panel(
        keys=block.keys,
        hashes=found["hash"],
        sales=found["sales"],
        blank=found.get("blank", np.broadcast_to(False, found["sales"].shape)),
        **{name: found.get(name, never) for name in ("closed", "opened", "sold_out")},
        drivers={driver: found[f"driver {driver.name}"] for driver in block.drivers},
        lines=None,
        succession=None,
    )


def _lines(table: pa.Table, keys: pd.DataFrame, settings: Settings) -> Lines | None:
    drivers = (*settings.known, *settings.past, settings.open, settings.in_stock)
    lines: Lines = {}
    for name in ("period", "stamp", "mark", "export", "sales", *(f"driver {one}" for one in drivers if one)):
        if (column := own_name(_LINE + name, keys)) in table.column_names:
            lines["series"], lines[name] = _flat(table[column])
    return {"export": np.zeros(len(lines["sales"]), np.int32)} | lines if lines else None


def as_recorded(block: Block, lines_of: Settings | None = None) -> Panel:
    """The block's own sales, with nothing inherited. Given the run's settings as `lines_of`, it reads its lines too."""
    if isinstance(block, Panel):
        return block
    panel = _base(block)
    if block.recent is None:
        return panel
    panel = panel.widened(block.keys, block.hashes, block.drivers, block.extent)
    arrays = {own_name(name, block.keys): values for name, values in _arrays(panel).items()}
    period = own_name("period", block.keys)
    table = read_part(block.recent, None if lines_of else [period, *arrays])
    rows, periods = _flat(table[period])
    for name, values in arrays.items():
        if name in table.column_names:
            inside = periods < values.shape[1]
            values[rows[inside], periods[inside]] = _flat(table[name])[1][inside]
    return replace(panel, lines=_lines(table, block.keys, lines_of)) if lines_of else panel


def with_inheritance(recorded: Panel, block: Block) -> Panel:
    if isinstance(block, Panel) or block.inheritance is None:
        return recorded
    return read_inheritance(block.inheritance).applied(recorded)


def open_block(block: Block) -> Panel:
    """The block as it is fitted: each successor has its predecessors' history."""
    return with_inheritance(as_recorded(block), block)

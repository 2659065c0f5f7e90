"""Blocks of series as the table `history`: a row for each series, with a list of values in each cell."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from shelfcast.config.settings import Settings
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.schema import own_name
from shelfcast.store.parts import Part, from_column, read_part, to_arrow, to_column


def history_part(block: Panel, settings: Settings) -> pa.Table:
    arrays = {"sales": block.sales, "blank": block.blank}
    arrays |= {"closed": block.closed, "opened": block.opened} if settings.open else {}
    arrays |= {"sold_out": block.sold_out} if settings.in_stock else {}
    arrays |= {f"driver {driver.name}": values for driver, values in block.drivers.items()}
    table = to_arrow(block.keys.assign(**{own_name("hash", block.keys): block.hashes}))
    for name, values in arrays.items():
        table = table.append_column(own_name(name, block.keys), to_column(values))
    return table


@dataclass(frozen=True, eq=False)
class StoredBlock:
    part: Part
    keys: pd.DataFrame
    """Kept as they were read: in a file, a blank or a category could come back as another type."""
    drivers: tuple[Driver, ...]
    periods: int
    """Of the history and the horizon."""

    def __len__(self) -> int:
        return len(self.keys)


Block = Panel | StoredBlock


def open_block(block: Block) -> Panel:
    if isinstance(block, Panel):
        return block
    table = read_part(block.part)

    def array(name: str) -> np.ndarray:
        if (name := own_name(name, block.keys)) not in table.column_names:
            return np.broadcast_to(False, (len(block), block.periods))
        return from_column(table[name])

    return Panel(
        keys=block.keys,
        hashes=array("hash"),
        sales=array("sales"),
        blank=array("blank"),
        closed=array("closed"),
        opened=array("opened"),
        sold_out=array("sold_out"),
        drivers={driver: array(f"driver {driver.name}") for driver in block.drivers},
    )

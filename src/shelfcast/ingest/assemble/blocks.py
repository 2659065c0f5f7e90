"""A partition's rows and those of the joined tables become dense arrays, which are cut into blocks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.panel import Driver, Panel
from shelfcast.ingest.assemble.joined_drivers import Conflicts, JoinedRows, add_joined
from shelfcast.ingest.assemble.partitions import Partition, SortedRows

PutAway = Callable[[Panel, Settings, int], Any]
"""Stores the block of this number, and gives what stands for it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Assembly:
    """What all partitions share."""

    rows: SortedRows
    joined: Sequence[JoinedRows]
    drivers: Sequence[Driver]
    masked: np.ndarray
    """For each recorded period, whether it is to be ignored."""
    begun: pd.Timestamp | None
    lines_from: int | None
    """The first period whose lines are kept, if any are."""
    settings: Settings
    put_away: PutAway | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Members:
    """The series of one partition."""

    number: int
    kept: np.ndarray
    """Which of the partition's series are kept. Totals, and series that begin after the cutoff, are not."""
    keys: pd.DataFrame
    hashes: np.ndarray
    groups: Sequence[np.ndarray]
    """Each series' group in each joined table."""
    blocks: dict[int, slice]
    """For the number of each block in the chain, its places among these series."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Assembled:
    """What one partition gives."""

    blocks: list[Any]
    first_records: list[np.ndarray]
    planned: set[Driver]
    """The drivers that have a value in the horizon."""
    conflicts: list[Conflicts]
    """One for each joined table."""


def assemble(members: Members, assembly: Assembly) -> Assembled:
    partition = assembly.rows.partition(members.number, members.kept, assembly.lines_from)
    recorded = len(assembly.masked)
    conflicts = add_joined(partition.drivers, assembly.joined, members.number, members.groups, recorded, assembly.begun)
    whole = _panel(partition, members, assembly)
    ahead = min(recorded, assembly.rows.periods - 1)
    blocks = {number: whole.take(rows) for number, rows in members.blocks.items()}
    put_away = assembly.put_away
    return Assembled(
        blocks=[put_away(block, assembly.settings, number) if put_away else block for number, block in blocks.items()],
        first_records=[block.first_records for block in blocks.values()],
        planned={driver for driver, values in whole.drivers.items() if not np.isnan(values[:, ahead:]).all()},
        conflicts=conflicts,
    )


def switches(values: Mapping[str, np.ndarray], settings: Settings) -> dict[str, np.ndarray]:
    """A panel's flags, from those of the columns `open` and `in_stock` that are among these."""
    flags: dict[str, np.ndarray] = {}
    if (is_open := values.get(settings.open or "")) is not None:
        flags |= {"closed": is_open == 0, "opened": is_open > 0}
    if (in_stock := values.get(settings.in_stock or "")) is not None:
        flags["sold_out"] = in_stock <= 0.5
    return flags


def restated(panel: Panel, values: Mapping[str, np.ndarray], settings: Settings) -> Panel:
    """The panel with these (series, periods) values of drivers, `open` and `in_stock`, where they are not NaN."""
    columns = {"closed": settings.open, "opened": settings.open, "sold_out": settings.in_stock}
    flags = {
        name: np.where(np.isnan(values[str(columns[name])]), getattr(panel, name), stated)
        for name, stated in switches(values, settings).items()
    }
    drivers = {
        one: np.where(np.isnan(values[one.name]), old, values[one.name]) if one.name in values else old
        for one, old in panel.drivers.items()
    }
    return replace(panel, drivers=drivers, **flags)  # type: ignore[arg-type]


def _panel(partition: Partition, members: Members, assembly: Assembly) -> Panel:
    masked, settings = assembly.masked, assembly.settings
    history = np.ascontiguousarray(partition.sales[:, : len(masked)])
    blank = np.isnan(history) & partition.occupied[:, : len(masked)]
    history[:, masked] = np.nan
    blank[:, masked] = True
    never = np.broadcast_to(False, partition.sales.shape)
    return Panel(
        keys=members.keys,
        hashes=members.hashes,
        sales=history,
        blank=blank,
        **dict.fromkeys(("closed", "opened", "sold_out"), never) | switches(partition.drivers, settings),
        lines=partition.lines,
        succession=None,
        drivers={one: partition.drivers[one.name] for one in assembly.drivers},
    )

"""A partition's rows and those of the joined tables become dense arrays, which are cut into blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
    settings: Settings
    put_away: PutAway | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Members:
    """The series of one partition."""

    number: int
    kept: np.ndarray
    """Which of those that have rows are among these."""
    keys: pd.DataFrame
    hashes: np.ndarray
    groups: Sequence[np.ndarray]
    """Each series' group in each joined table."""
    blocks: dict[int, slice]
    """By their numbers in the chain."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Assembled:
    blocks: list[Any]
    first_records: list[np.ndarray]
    planned: set[Driver]
    """The drivers that have a value in the horizon."""
    conflicts: list[Conflicts]
    """Of each joined table."""


def assemble(members: Members, assembly: Assembly) -> Assembled:
    partition = assembly.rows.partition(members.number, members.kept)
    origin = len(assembly.masked)
    conflicts = add_joined(partition.drivers, assembly.joined, members.number, members.groups, origin)
    whole = _panel(partition, members, assembly)
    ahead = min(origin, assembly.rows.periods - 1)
    blocks = {number: whole.take(rows) for number, rows in members.blocks.items()}
    put_away = assembly.put_away
    return Assembled(
        blocks=[put_away(block, assembly.settings, number) if put_away else block for number, block in blocks.items()],
        first_records=[block.first_records for block in blocks.values()],
        planned={driver for driver, values in whole.drivers.items() if not np.isnan(values[:, ahead:]).all()},
        conflicts=conflicts,
    )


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
        closed=partition.drivers[settings.open] == 0 if settings.open else never,
        opened=partition.drivers[settings.open] > 0 if settings.open else never,
        sold_out=partition.drivers[settings.in_stock] <= 0.5 if settings.in_stock else never,
        drivers={one: partition.drivers[one.name] for one in assembly.drivers},
    )

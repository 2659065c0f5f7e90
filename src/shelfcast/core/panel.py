"""A validated block of series. The reader makes them, and whatever receives one checks nothing again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from shelfcast.core.groups import GroupIds, ids_by_column
from shelfcast.core.lazy import cached_property

_ARRAYS = ("hashes", "sales", "blank", "closed", "opened", "sold_out")


@dataclass(frozen=True)
class Driver:
    """What a driver column holds. It is the same for every block."""

    name: str
    kind: Literal["flag", "price", "number", "category"]
    known: bool
    """Known ahead, or only up to an origin."""
    levels: tuple[str, ...] = ()
    """A category's values, sorted. Its array holds their places in this list."""


@dataclass(frozen=True, eq=False)
class Panel:
    """Series by periods, in the order of `hashes`."""

    keys: pd.DataFrame
    """(series,): the id and attribute columns, with the user's names and values."""
    hashes: np.ndarray
    """(series,) uint64, ascending: a hash of the id values alone."""
    sales: np.ndarray
    """(series, recorded periods) float64, as recorded. NaN where the row is absent or its value is blank."""
    blank: np.ndarray
    """(series, recorded periods) bool: there is a row, with no value."""
    closed: np.ndarray
    """(series, history and horizon) bool."""
    opened: np.ndarray
    """The same: stated to be open."""
    sold_out: np.ndarray
    """(series, history and horizon) bool."""
    drivers: Mapping[Driver, np.ndarray] = field(default_factory=dict)
    """(series, history and horizon) float32 each. NaN where no table gives a value."""

    def __len__(self) -> int:
        return len(self.hashes)

    @cached_property
    def first_records(self) -> np.ndarray:
        """Each series' first period with a value; past the end if it has none."""
        recorded = ~np.isnan(self.sales)
        return np.where(recorded.any(axis=1), recorded.argmax(axis=1), recorded.shape[1])

    @cached_property
    def groups(self) -> GroupIds:
        return ids_by_column(self.keys)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The series at these places."""
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS}
        drivers = {driver: values[rows] for driver, values in self.drivers.items()}
        return type(self)(self.keys.iloc[rows].reset_index(drop=True), drivers=drivers, **arrays)

    @classmethod
    def stack(cls, panels: Sequence[Self]) -> Self:
        """One block from several."""
        arrays = {name: np.concatenate([getattr(panel, name) for panel in panels]) for name in _ARRAYS}
        drivers = {driver: np.concatenate([panel.drivers[driver] for panel in panels]) for driver in panels[0].drivers}
        return cls(pd.concat([panel.keys for panel in panels], ignore_index=True), drivers=drivers, **arrays)

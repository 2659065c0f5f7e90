"""A validated block of series. The reader makes them, and whatever receives one checks nothing again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from shelfcast.core.groups import GroupIds, ids_by_column, places
from shelfcast.core.lazy import cached_property
from shelfcast.core.timeline import Extent
from shelfcast.core.trees import stack_rows, take_rows

_ARRAYS = ("hashes", "sales", "blank", "closed", "opened", "sold_out")

Lines = dict[str, np.ndarray]
"""Rows of an input, as columns: `series` (a place in a block), `period`, `stamp` (nanoseconds on the local clock),
`mark` (a hash of the other cells, such as a receipt's number), `export` (a number for the file that brought it),
`sales`, and each `driver NAME` that the input has."""


@dataclass(frozen=True)
class Driver:
    """What a driver column holds. It is the same for every block."""

    name: str
    kind: Literal["flag", "price", "number", "category"]
    known: bool
    """Known ahead, or only up to an origin."""
    levels: tuple[str, ...] = ()
    """A category's values. Its array holds their places in this list."""


@dataclass(frozen=True, eq=False)
class Succession:
    """How series stand to those that they replace, and are replaced by."""

    borrowed: np.ndarray
    """(series, history and horizon) float32: the share of demand that is still its predecessors'.

    In the history it is 1 wherever they had any.
    """
    until: np.ndarray
    """(series,): the period from which it is no longer sold. Past the horizon if there is none."""

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros(shape, np.float32), np.full(shape[0], shape[1]))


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
    """(series, history and horizon) bool: the input says that it is open."""
    sold_out: np.ndarray
    """(series, history and horizon) bool."""
    drivers: Mapping[Driver, np.ndarray] = field(default_factory=dict)
    """(series, history and horizon) float32 each. NaN where no table gives a value."""
    lines: Lines | None = None
    """Where several rows make a period: the latest rows, so that an update can recognise those it already has."""
    succession: Succession | None = None
    """Where it is set, successors have their predecessors' sales too."""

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

    def on_sale(self, periods: int) -> np.ndarray:
        """(series, periods): from the first sale on, the periods that are neither blank, closed nor sold out."""
        unable = self.blank[:, :periods] | self.closed[:, :periods] | self.sold_out[:, :periods]
        return np.logical_or.accumulate(self.sales[:, :periods] > 0, axis=1) & ~unable

    def take(self, rows: np.ndarray | slice) -> Self:
        """The series at these places."""
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS}
        drivers = {driver: values[rows] for driver, values in self.drivers.items()}
        lines = None
        if self.lines:
            series = np.full(len(self), -1, np.int32)
            series[rows] = np.arange(len(arrays["hashes"]))
            series = series[self.lines["series"]]
            lines = {name: values[series >= 0] for name, values in (self.lines | {"series": series}).items()}
        keys, succession = self.keys.iloc[rows].reset_index(drop=True), take_rows(self.succession, rows)
        return type(self)(keys, drivers=drivers, lines=lines, succession=succession, **arrays)

    def widened(
        self, keys: pd.DataFrame, hashes: np.ndarray, drivers: Sequence[Driver], size: Extent, offset: int = 0
    ) -> Self:
        """A copy with room for more series and periods. Its own periods begin at `offset`."""
        rows = places(hashes, self.hashes)
        own = slice(None) if len(rows) == len(hashes) else rows

        def wider(values: np.ndarray, periods: int) -> np.ndarray:
            shape = len(hashes), periods
            grown = np.zeros(shape, bool) if values.dtype == bool else np.full(shape, np.nan, values.dtype)
            # A flag that is never set is a broadcast False, with nothing to copy.
            if any(values.strides):
                grown[own, offset : offset + values.shape[1]] = values[:, : periods - offset]
            return grown

        by_name = {driver.name: values for driver, values in self.drivers.items()}
        lines = self.lines and self.lines | {
            "series": rows[self.lines["series"]].astype(np.int32),
            "period": self.lines["period"] + offset,
        }
        return type(self)(
            keys=keys,
            hashes=hashes,
            **{name: wider(getattr(self, name), size.recorded) for name in ("sales", "blank")},
            **{name: wider(getattr(self, name), size.periods) for name in ("closed", "opened", "sold_out")},
            drivers={driver: wider(by_name[driver.name], size.periods) for driver in drivers},
            lines=lines,
            succession=None,
        )

    @property
    def extent(self) -> Extent:
        return Extent(self.sales.shape[1], self.closed.shape[1])

    @classmethod
    def stack(cls, panels: Sequence[Self]) -> Self:
        """One block from several, without their lines."""
        arrays = {name: np.concatenate([getattr(panel, name) for panel in panels]) for name in _ARRAYS}
        drivers = {driver: np.concatenate([panel.drivers[driver] for panel in panels]) for driver in panels[0].drivers}
        succession = None
        if any(panel.succession for panel in panels):
            succession = stack_rows([panel.succession or Succession.none(panel.closed.shape) for panel in panels])
        keys = pd.concat([panel.keys for panel in panels], ignore_index=True)
        return cls(keys, drivers=drivers, lines=None, succession=succession, **arrays)

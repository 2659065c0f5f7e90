"""Rows to dense arrays of series by periods."""

import numpy as np

from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Driver


class Grid:
    """Where each row falls in a (series, periods) array. Rows whose series or period is -1 fall nowhere."""

    def __init__(self, series: np.ndarray, periods: np.ndarray, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.size = shape[0] * shape[1]
        # NumPy writes through an index of its native width at twice the speed.
        cells = np.multiply(series, shape[1], dtype=np.intp)
        cells += periods
        everywhere = min(series.min(initial=0), periods.min(initial=0)) >= 0
        self.inside = slice(None) if everywhere else (series >= 0) & (periods >= 0)
        self.cells = cells[self.inside]

    @cached_property
    def occupied(self) -> np.ndarray:
        """Which cells have a row."""
        occupied = np.zeros(self.size, bool)
        occupied[self.cells] = True
        return occupied.reshape(self.shape)

    @cached_property
    def crowded(self) -> bool:
        """Whether any cell has several rows. If none has, nothing needs to be sorted or added."""
        return int(np.count_nonzero(self.occupied)) < len(self.cells)

    def put(self, dense: np.ndarray, values: np.ndarray | bool) -> None:
        """Write the rows' values into a contiguous array of this shape. Of several in a cell, only one is left."""
        dense.reshape(-1)[self.cells] = values if isinstance(values, bool) else values[self.inside]

    def sum(self, values: np.ndarray) -> np.ndarray:
        """The sum of each cell's rows. NaN where no row has a value."""
        return self._reduce(values, "sum", np.float64)

    def of_driver(self, driver: Driver, values: np.ndarray) -> np.ndarray:
        """The mean of each cell's rows, or for a category the last of their levels."""
        return self._reduce(values, "max" if driver.kind == "category" else "mean", np.float32)

    def _reduce(self, values: np.ndarray, how: str, dtype: type) -> np.ndarray:
        dense: np.ndarray = np.full(self.size, np.nan, dtype)
        cells = self.cells
        values = values[self.inside]
        if not self.crowded:
            dense[cells] = values
            return dense.reshape(self.shape)
        given = ~np.isnan(values)
        cells = cells[given]
        values = values[given].astype(float)
        if how == "max":
            np.fmax.at(dense, cells, values.astype(dtype))
            return dense.reshape(self.shape)
        if (values != np.rint(values)).any() or np.abs(values).sum() >= 2**53:
            # Rounding depends on the order of addition, which must not be the order of the rows.
            order = np.argsort(values)
            cells, values = cells[order], values[order]
        sums = np.bincount(cells, values, self.size)
        counts = np.bincount(cells, minlength=self.size)
        np.divide(sums, counts if how == "mean" else 1, out=dense, where=counts > 0, casting="same_kind")
        return dense.reshape(self.shape)

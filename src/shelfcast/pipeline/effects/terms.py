"""The terms of the effects' regression. An effect is the exponential of their sum."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

LARGEST_COEFFICIENT = 6.0
DRIVER = "driver "
"""What the name of a driver's term starts with."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Periods sorted into levels that have an effect each: holidays, days of the month, a category."""

    name: str
    source: str
    """What users know it as: a driver's column, or a part of the calendar."""
    codes: np.ndarray
    """(calendars, history and horizon) int16: each period's level, or -1 for none."""
    levels: int
    rows: np.ndarray
    """(series,): each series' row of `codes`."""
    explains: bool = False
    """Whether an extreme value on a period with a strong effect is expected, and no outlier."""
    bounds = (-LARGEST_COEFFICIENT - 1, LARGEST_COEFFICIENT)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])


@dataclass(frozen=True, eq=False)
class Slope:
    """A number with one coefficient: a promotion flag, a relative price, last year's shape."""

    name: str
    source: str
    values: np.ndarray
    """(series, history and horizon) float32, of the order of 1."""
    expected: float | None = None
    """The coefficient to assume until there is evidence. With None, the term needs evidence to count at all."""
    bounds: tuple[float, float] = (-LARGEST_COEFFICIENT, LARGEST_COEFFICIENT)
    explains: bool = False
    levels = 1

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])


Term = Factor | Slope


def shared_factor(name: str, source: str, codes: np.ndarray, levels: int, series: int) -> Factor:
    """A factor that is the same for all series."""
    return Factor(name, source, codes.astype(np.int16)[None], levels, np.zeros(series, np.int64))

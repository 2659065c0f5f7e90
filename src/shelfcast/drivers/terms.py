"""The terms of the effects' regression. An effect is the exponential of their sum."""

from dataclasses import dataclass

import numpy as np

LARGEST_COEFFICIENT = 5.0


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
    bounds = (-LARGEST_COEFFICIENT - 2, LARGEST_COEFFICIENT)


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


Term = Factor | Slope


def shared_factor(name: str, source: str, codes: np.ndarray, levels: int, series: int) -> Factor:
    """A factor that is the same for all series."""
    return Factor(name, source, codes.astype(np.int16)[None], levels, np.zeros(series, np.int64))

"""The terms of the effects' regression. An effect is the exponential of their sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.pipeline.effects.backfit import scale_by_level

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

    def during(self, periods: slice) -> Self:
        return replace(self, codes=np.ascontiguousarray(self.codes[:, periods]))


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

    def during(self, periods: slice) -> Self:
        return replace(self, values=self.values[:, periods])


Term = Factor | Slope


def multiplier(terms: Sequence[Term], coefficients: Mapping[str, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """(series, periods): what the terms do together in their first periods. Coefficients go by the terms' names."""
    logs = np.zeros(shape, np.float32)
    slopes = [term for term in terms if isinstance(term, Slope)]
    for slope in slopes:
        logs += coefficients[slope.name].astype(np.float32) * slope.values[:, : shape[1]]
    product = np.exp(logs.clip(-10, 10)) if slopes else logs + 1
    for term in terms:
        if isinstance(term, Factor):
            scale_by_level(product, term.codes, term.rows, np.exp(coefficients[term.name]))
    return product


def shared_factor(name: str, source: str, codes: np.ndarray, levels: int, series: int) -> Factor:
    """A factor that is the same for all series."""
    return Factor(name, source, codes.astype(np.int16)[None], levels, np.zeros(series, np.int64))
